//! The part of the plan that handles comments. It runs beside a review, whose actions come first.

use jiff::Timestamp;
use nitless_forge::CommentRef;

use super::observe::{Progress, follow_run};
use super::{Action, Next, Observed, PAUSED_POLL};
use crate::settings::ControlSettings;
use crate::state::run::{Run, RunStatus};
use crate::state::{
    CommentEffect, CommentJob, CommentOutcome, CommentStage, Override, PauseCommand, PendingWork,
    Phase, ReviewOverride, RunResult, State, Step,
};

/// The worker's record of its current attempt at the comment that is being handled.
fn current_run<'a>(comment_job: &CommentJob, observed: &'a Observed) -> Option<&'a Run> {
    let CommentStage::Running(attempt) = &comment_job.stage else { return None };
    let (comment, run) = observed.comment_run.as_ref()?;
    (*comment == comment_job.comment.id && run.attempt == attempt.number).then_some(run)
}

/// Moves the comment that control is handling to its next stage, according to the worker's record of its attempt.
pub(super) fn observe(state: &mut State, observed: &Observed, now: Timestamp) {
    let Some(comment_job) = &mut state.comment_job else { return };
    let CommentStage::Running(attempt) = comment_job.stage else { return };
    comment_job.stage = match current_run(comment_job, observed) {
        Some(Run { status: RunStatus::Answered(analysis), .. }) => {
            CommentStage::Handle(Some(analysis.clone()))
        }
        Some(Run { status: RunStatus::Proposed, .. }) => {
            CommentStage::PostResult { attempt: attempt.number }
        }
        _ if state.current.is_none() => CommentStage::Close,
        run => match follow_run(attempt, run, now) {
            Progress::Running(attempt) => CommentStage::Running(attempt),
            Progress::Ended(RunResult::GaveUp(cause), ..) => CommentStage::failed(cause),
            Progress::Ended(..) => CommentStage::Close,
        },
    };
}

/// Plans the next step for the comment that is being handled, or picks the next comment.
pub(super) fn next(
    state: &State,
    observed: &Observed,
    settings: &ControlSettings,
    now: Timestamp,
) -> Next {
    let action = match state.comment_job.as_ref() {
        None if !state.pending.contains(&PendingWork::Comments) => return Next::Idle,
        _ if settings.triggers.paused => return Next::WakeAt(now + PAUSED_POLL),
        None => Action::PickComment,
        Some(job @ &CommentJob { comment, .. }) => match job.stage.clone() {
            CommentStage::Handle(_) => Action::HandleComment(comment),
            CommentStage::Running(_) if state.pending.contains(&PendingWork::Pause) => {
                Action::LookForPause
            }
            CommentStage::Running(attempt) => {
                let dispatch = |attempt, delay| Action::DispatchComment {
                    comment: comment.id,
                    attempt,
                    delay,
                };
                return super::run_attempt(attempt, current_run(job, observed), dispatch, now);
            }
            CommentStage::Reply { thread, body, .. } => {
                Action::PostReply { to: comment.id, thread, body }
            }
            CommentStage::PostFix(fix) => Action::PostReplyFix { to: comment.id, fix },
            CommentStage::PostResult { attempt } => {
                Action::PostTaskResult { to: comment.id, attempt }
            }
            CommentStage::HideOldResults => Action::HideOldResults,
            CommentStage::Close => Action::CloseComment(comment),
        },
    };
    Next::Act(action)
}

/// Records `comment` as the one that control now handles, or, for `None`, that no comment is waiting.
pub(super) fn start(state: &mut State, comment: Option<CommentRef>) {
    state.comment_job = comment.map(|comment| CommentJob {
        comment,
        stage: CommentStage::Handle(None),
        task: None,
        applies: false,
    });
    if comment.is_none() {
        state.pending.remove(&PendingWork::Comments);
        state.pending.remove(&PendingWork::Pause);
    }
}

/// Makes a `/pause` take effect before its turn, and stops the running task. Control then handles the task's comment
/// again, and replies that reviews are paused. A question is short, so it still gets its answer.
pub(super) fn pause_early(state: &mut State, pause: Option<PauseCommand>) {
    state.pending.remove(&PendingWork::Pause);
    if pause <= state.requests.pause {
        return;
    }
    state.requests.pause = pause;
    if let Some(job) = &mut state.comment_job
        && job.task.take().is_some()
    {
        job.stage = CommentStage::Handle(None);
    }
}

/// Moves on after a reply was posted: to the fix that it offered, or else to closing the comment.
pub(super) fn finish_reply(state: &mut State) {
    let Some(job) = &mut state.comment_job else { return };
    job.stage = match &job.stage {
        CommentStage::Reply { fix: Some(fix), .. } => CommentStage::PostFix(fix.clone()),
        _ => CommentStage::Close,
    };
}

pub(super) fn set_stage(state: &mut State, next: CommentStage) {
    if let Some(job) = &mut state.comment_job {
        job.stage = next;
    }
}

/// Records when the attempt at the current comment's question or task was sent to the work queue.
pub(super) fn mark_sent(state: &mut State, now: Timestamp) {
    if let Some(CommentJob { stage: CommentStage::Running(attempt), .. }) = &mut state.comment_job {
        attempt.sent_at = Some(now);
    }
}

/// Makes the change to the state that a comment asks for, and sets the next step in handling the comment.
pub(super) fn apply_outcome(state: &mut State, outcome: CommentOutcome) {
    let Some(job) = &mut state.comment_job else { return };
    job.stage = outcome.stage;
    if outcome.may_have_decided {
        state.pending.insert(PendingWork::Ledger);
    }
    let requests = &mut state.requests;
    match outcome.effect {
        Some(CommentEffect::Review(request)) => requests.request = Some(request),
        Some(CommentEffect::Pause(command)) => requests.pause = Some(command),
        Some(CommentEffect::Task { task, applies }) => {
            (job.task, job.applies) = (Some(task), applies);
        }
        Some(CommentEffect::Answer) => requests.answers += 1,
        Some(CommentEffect::Help) => requests.helps += 1,
        Some(CommentEffect::Hint(name)) => requests.hinted.push(name),
        Some(CommentEffect::Summary) => post_summary_again(state),
        Some(CommentEffect::Override(given)) => take_override(state, given),
        None => {}
    }
}

fn post_summary_again(state: &mut State) {
    if let Some(publication) = state.publication_mut() {
        publication.step = publication.step.min(Step::Summary);
    }
}

/// Records an `/override` command, which makes the check run pass although the review was paused or incomplete.
fn take_override(state: &mut State, given: Override) {
    let (review, base_commit) = (state.id(), state.base.commit.clone());
    let Some(current) = &mut state.current else { return };
    let Phase::Reviewed(publication) = &mut current.phase else {
        current.pause_override = Some(given);
        return;
    };
    publication.take_override(given.clone());
    if let (RunResult::Reported { attempt, .. }, Some(review), Some(base_commit)) =
        (&publication.result, review, base_commit)
    {
        let (attempt, head) = (*attempt, current.subject.head.clone());
        state.last_override = Some(ReviewOverride { given, review, attempt, head, base_commit });
    }
}
