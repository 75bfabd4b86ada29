//! One attempt at reading a comment, from fetching the change to the model's word on it.

use std::collections::BTreeMap;

use nitless_engine::Engine;
use nitless_engine::Message;
use nitless_forge::CommentId;

use super::books::Books;
use super::files::Files;
use super::guard::Guard;
use super::inputs::{fetch, rules};
use crate::Error;
use crate::clock::day_of;
use crate::errand::Reading;
use crate::error::words;
use crate::records::{keys, pages};
use crate::run::RunStatus;

pub(super) async fn run(guard: &Guard<'_>, comment: CommentId) -> Result<RunStatus, Error> {
    let Books { worker, work, name, opening, .. } = guard.books;
    let (store, key) = (&*worker.platform.store, keys::question(&work.pull, comment));
    let messages: Vec<Message> =
        pages::read(store, &key).await?.pop().ok_or(Error::BadRecord(key))?;
    let (change, default_head) = match fetch(guard, None).await {
        Ok(fetched) => fetched,
        Err(error) => {
            guard.note_failure(&error);
            return Ok(guard.stopped().unwrap_or_else(|| RunStatus::outage(words(&error))));
        }
    };
    let (rules, ..) = rules(guard, &default_head, BTreeMap::new(), &change).await?;
    let review = Engine {
        settings: &worker.settings,
        rules: &rules,
        head: Some(&Files::of(&guard.open.subject.head, guard)),
        model: guard,
        journal: guard,
        salt: "",
        run: Some(name),
        tokens_used: opening.tokens(),
        today: day_of(guard.now()),
        progress: &|_| (),
    };
    let mut reading = Reading::default();
    for (message, response) in messages.iter().zip(review.respond(change, &messages).await) {
        let finding = message.finding.as_ref().map(|finding| finding.id.clone());
        match response {
            Ok(mut response) => {
                // Only a lone message is ever answered, and the state has room for one answer.
                response.answer.take_if(|_| messages.len() > 1);
                reading.responses.push((finding, response));
            }
            Err(cause) => reading.failure = Some(words(&cause)),
        }
    }
    Ok(guard.stopped().unwrap_or(RunStatus::Answered(reading)))
}
