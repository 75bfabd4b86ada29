//! One attempt at analysing a comment, from fetching the change to the model's response.

use std::collections::BTreeMap;

use nitless_engine::Message;
use nitless_forge::CommentId;

use super::attempt::AttemptContext;
use super::inputs::rules;
use crate::clock::day_of;
use crate::error::{Error, redacted_message};
use crate::records::{keys, pages};
use crate::state::CommentAnalysis;
use crate::state::run::RunStatus;

pub(super) async fn run(
    context: &AttemptContext<'_>,
    comment: CommentId,
) -> Result<RunStatus, Error> {
    let key = keys::question(&context.work.pull, comment);
    let messages: Vec<Message> =
        pages::get(context.store(), &key).await?.ok_or(Error::BadRecord(key))?;
    let (change, default_head) = match context.change(None).await {
        Ok(fetched) => fetched,
        Err(error) => return Ok(context.status_after(&error)),
    };
    let (rules, ..) = rules(context, &default_head, BTreeMap::new(), &change).await?;
    let head = context.head();
    let engine = context.engine(&rules, &head, day_of(context.now()));
    let commit = Some(context.current.subject.head.clone());
    let mut analysis = CommentAnalysis { head: commit, ..CommentAnalysis::default() };
    for (message, response) in messages.iter().zip(engine.respond(change, &messages).await) {
        let finding = message.finding.as_ref().map(|finding| finding.id.clone());
        match response {
            Ok(mut response) => {
                // Only a lone message is ever answered, and the state has room for one answer.
                if messages.len() > 1 {
                    (response.answer, response.fix) = (None, None);
                }
                analysis.responses.push((finding, response));
            }
            Err(cause) => analysis.failure = Some(redacted_message(&cause)),
        }
    }
    Ok(context.stopped().unwrap_or(RunStatus::Answered(analysis)))
}
