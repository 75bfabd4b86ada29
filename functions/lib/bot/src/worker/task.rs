//! One attempt at a task, from fetching the change to storing the proposal.

use nitless_core::model::Task;
use nitless_engine::Engine;
use nitless_forge::CommentId;

use super::accounting::Accounting;
use super::attempt::AttemptContext;
use super::inputs::{self, Material};
use crate::clock::between;
use crate::error::{Error, redacted_message};
use crate::records::{RETENTION, keys, pages};
use crate::state::run::RunStatus;
use crate::state::{CommentAnalysis, TaskResult};

pub(super) async fn run(
    context: &AttemptContext<'_>,
    task: Task,
    comment: CommentId,
) -> Result<RunStatus, Error> {
    let Accounting { worker, work, opening, call_log, .. } = context.accounting;
    let Material { change, rules, past, today } = match inputs::gather(context).await? {
        Ok(material) => material,
        Err(error) => {
            return Ok(context
                .stopped()
                .unwrap_or_else(|| RunStatus::outage(redacted_message(&error))));
        }
    };
    let files = context.head();
    // Whoever gives the command again wants a new answer.
    let engine = Engine { salt: &comment.to_string(), ..context.engine(&rules, &files, today) };
    let mut proposal = engine.perform(task, change, &past).await;
    if let Some(status) = context.stopped() {
        return Ok(status);
    }
    if !proposal.is_an_answer() {
        return Ok(RunStatus::Answered(CommentAnalysis::failed(redacted_message(
            &proposal.cause.unwrap_or_default(),
        ))));
    }
    proposal.usage += opening.shown();
    let now = context.now();
    let task_result = TaskResult {
        proposal,
        head: context.current.subject.head.clone(),
        elapsed: between(call_log.started_at, now),
    };
    let key = keys::task_result(&work.pull, comment, work.attempt);
    pages::write(&*worker.platform.store, &pages::split(&key, &task_result, now + RETENTION))
        .await?;
    Ok(RunStatus::Proposed)
}
