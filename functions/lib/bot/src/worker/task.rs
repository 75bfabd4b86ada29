//! One attempt at a task, from fetching the change to storing the proposal.

use nitless_core::Task;
use nitless_engine::Engine;
use nitless_forge::CommentId;

use super::accounting::Accounting;
use super::attempt::AttemptContext;
use super::inputs::{self, EngineInputs};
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
    let Accounting { work, earlier_totals, call_log, .. } = context.accounting;
    let EngineInputs { change, rules, past, today } = match inputs::gather(context).await? {
        Ok(inputs) => inputs,
        Err(error) => return Ok(context.status_after(&error)),
    };
    let files = context.head();
    // Whoever gives the command again wants a new answer.
    let engine = Engine { salt: &comment.to_string(), ..context.engine(&rules, &files, today) };
    let mut proposal = engine.perform(task, change, &past).await;
    if let Some(status) = context.stopped() {
        return Ok(status);
    }
    if !proposal.is_an_answer() {
        let cause = redacted_message(&proposal.cause.unwrap_or_default());
        return Ok(RunStatus::Answered(CommentAnalysis::failed(cause)));
    }
    proposal.usage += earlier_totals.receipt_spend();
    let now = context.now();
    let task_result = TaskResult {
        proposal,
        head: context.current.subject.head.clone(),
        elapsed: between(call_log.started_at, now),
    };
    let key = keys::task_result(&work.pull, comment, work.attempt);
    pages::write(context.store(), &pages::split(&key, &task_result, now + RETENTION)).await?;
    Ok(RunStatus::Proposed)
}
