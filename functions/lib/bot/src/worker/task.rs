//! One attempt at a task, from fetching the change to storing the proposal.

use nitless_core::model::Task;
use nitless_engine::Engine;
use nitless_forge::CommentId;

use super::books::Books;
use super::files::Files;
use super::guard::Guard;
use super::inputs::{self, Material};
use crate::Error;
use crate::clock::between;
use crate::errand::{Offer, Reading};
use crate::error::words;
use crate::records::{RETENTION, keys, pages};
use crate::run::RunStatus;

pub(super) async fn run(
    guard: &Guard<'_>,
    task: Task,
    comment: CommentId,
) -> Result<RunStatus, Error> {
    let Books { worker, work, name, opening, meter, .. } = guard.books;
    let Material { change, rules, past, today } = match inputs::gather(guard).await? {
        Ok(material) => material,
        Err(error) => {
            return Ok(guard.stopped().unwrap_or_else(|| RunStatus::outage(words(&error))));
        }
    };
    let head = guard.open.subject.head.clone();
    let review = Engine {
        settings: &worker.settings,
        rules: &rules,
        head: Some(&Files::of(&head, guard)),
        model: guard,
        journal: guard,
        // Whoever asks again wants another answer.
        salt: &comment.to_string(),
        run: Some(name),
        tokens_used: opening.tokens(),
        today,
        progress: &|_| (),
    };
    let mut proposal = review.perform(task, change, &past).await;
    if let Some(status) = guard.stopped() {
        return Ok(status);
    }
    if !proposal.is_an_answer() {
        return Ok(RunStatus::Answered(Reading::failed(words(
            &proposal.cause.unwrap_or_default(),
        ))));
    }
    proposal.usage += opening.shown();
    let now = guard.now();
    let offer = Offer { proposal, head: head.clone(), elapsed: between(meter.started_at, now) };
    let key = keys::offer(&work.pull, comment, work.attempt);
    pages::write(&*worker.platform.store, &pages::split(&key, &offer, now + RETENTION)).await?;
    Ok(RunStatus::Proposed)
}
