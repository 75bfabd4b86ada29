//! The state machine. It is pure: [`plan`] names an action, control does it, and [`apply_result`] stores the result.
//!
//! No rule depends on which event woke control. [`observe`] brings the state up to date with the
//! forge and the worker, and then the first rule that finds work to do names one action.

mod action;
mod apply;
mod comment_jobs;
mod drafts;
mod generations;
mod lag;
mod observe;
#[cfg(test)]
mod tests;
mod triggers;

use std::time::Duration;

use jiff::Timestamp;
use nitless_events::MAX_DELAY;
use nitless_forge::{CommentId, PullRequest, ReviewEvent};

pub(crate) use self::action::{Action, Done, EvidenceStatus, Failure, LedgerSummary, Search};
pub(crate) use self::apply::{apply_failed_read, apply_result};
pub(crate) use self::lag::note_lag;
pub(crate) use self::triggers::{
    filter, record_event, record_merge_group, record_push, request_label_on, skip_unless_requested,
};
use crate::clock::between;
use crate::settings::{ControlSettings, Mode, VerdictSettings};
use crate::state::run::{Run, RunStatus};
use crate::state::{
    Attempt, CheckState, CiWait, Create, Generation, PendingWork, Phase, Publication, RequestLabel,
    Retention, Retry, Skip, State, Step, UnconfirmedWrite,
};

/// The shortest wait before control checks again whether a worker has started a queued attempt.
const SHORTEST_POLL: Duration = Duration::from_mins(1);
/// An attempt that no worker has started after this long is queued again with a fresh forge token, in case its message
/// was lost.
const RESEND_AFTER: Duration = Duration::from_mins(30);
/// How often control checks whether the operator has switched `REVIEW_PAUSED` off.
const PAUSED_POLL: Duration = Duration::from_mins(15);
/// How often control checks whether the operator has changed a spending limit.
const LIMITS_POLL: Duration = Duration::from_hours(1);

/// What control has read from the forge and the store before it plans.
#[derive(Debug, Clone)]
pub(crate) struct Observed {
    pub pull: PullRequest,
    /// The worker's record of its current attempt at the review.
    pub run: Option<Run>,
    /// The comment that a worker is answering, and the worker's record of that attempt.
    pub comment_run: Option<(CommentId, Run)>,
    /// The ID of the event that woke control.
    pub delivery: String,
    /// What the webhook that woke control says happened to the pull request, such as a push. `None` for a repeated
    /// webhook or another kind of event.
    pub webhook_action: Option<nitless_events::Action>,
}

/// Control's next step for a pull request: do an action, wait until a given time, or do nothing.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Next {
    Act(Action),
    WakeAt(Timestamp),
    /// Nothing is left to do, so no timer is needed.
    Idle,
}

impl Next {
    /// Combines two next steps of control: the first action if either is one, or else the earlier timer.
    fn or(self, other: impl FnOnce() -> Self) -> Self {
        match self {
            Self::Act(_) => self,
            Self::Idle => other(),
            Self::WakeAt(at) => match other() {
                Self::WakeAt(other) => Self::WakeAt(at.min(other)),
                Self::Idle => self,
                act @ Self::Act(_) => act,
            },
        }
    }
}

/// Decides what control does next for a pull request. The returned state records the intent to do it.
pub(crate) fn plan(
    mut state: State,
    observed: &Observed,
    settings: &ControlSettings,
    now: Timestamp,
) -> (State, Next) {
    observe::observe(&mut state, observed, settings, now);
    comment_jobs::observe(&mut state, observed, now);
    let next = next(&state, observed, settings, now);
    if let Next::Act(action) = &next {
        record_intent(&mut state, action, &settings.verdicts);
    }
    (state, next)
}

/// Chooses control's next step for a pull request: the most urgent action that is needed, or else a timer.
fn next(state: &State, observed: &Observed, settings: &ControlSettings, now: Timestamp) -> Next {
    if let Some(until) = state.paused_until {
        return Next::WakeAt(until);
    }
    // An unconfirmed write comes first even if its generation has ended: the rules below must see an approval or a
    // pending check that arrives late.
    if let Some(UnconfirmedWrite { create, look_again_at }) = &state.unconfirmed {
        return match *look_again_at {
            Some(at) if at > now => Next::WakeAt(at),
            _ => Next::Act(Action::LookFor(create.clone())),
        };
    }
    if let Some(subject) = state.subject()
        && (state.may_have_old_approvals || state.approved.as_ref().is_some_and(|it| it != subject))
    {
        return Next::Act(Action::WithdrawApproval);
    }
    let step = state.publication().map(|publication| publication.step);
    if state.pending.contains(&PendingWork::Ledger) || step == Some(Step::Ledger) {
        return Next::Act(Action::UpdateLedger);
    }
    if let Some(action) =
        sync_check(state, &settings.verdicts, now).or_else(|| pending_action(state, step))
    {
        return Next::Act(action);
    }
    let ci_wait = state.current.as_ref().and_then(|current| current.ci_wait);
    let round = match state.current.as_ref().map(|current| &current.phase) {
        Some(Phase::Running(_)) if let Some(CiWait { poll_at, .. }) = ci_wait => {
            if poll_at > now {
                Next::WakeAt(poll_at)
            } else {
                Next::Act(Action::LookForEvidence)
            }
        }
        Some(Phase::Running(attempt)) => {
            let dispatch = |attempt, delay| Action::Dispatch { attempt, delay };
            run_attempt(*attempt, observe::current_run(state, observed), dispatch, now)
        }
        Some(Phase::Reviewed(publication)) if may_keep_override(state, publication) => {
            Next::Act(Action::CompareUnreadFiles)
        }
        Some(Phase::Reviewed(publication)) => publish(publication, settings, now),
        Some(Phase::Skipped(Skip::Paused)) => Next::WakeAt(now + PAUSED_POLL),
        Some(Phase::Recorded(_, Some(it))) => await_retry(*it, settings, now),
        Some(Phase::Skipped(_) | Phase::Drafted { .. } | Phase::Recorded(_, None)) | None => {
            Next::Idle
        }
    };
    round
        .or(|| comment_jobs::next(state, observed, settings, now))
        .or(|| lag::next_read(state, now))
        .or(|| drafts::await_end_of_pause(state, settings, now))
}

/// Whether an earlier `/override` may also pass the check of this incomplete review, which is about to be posted.
fn may_keep_override(state: &State, publication: &Publication) -> bool {
    state.last_override.is_some()
        && publication.step == Step::Review
        && publication.facts.is_incomplete()
        && !publication.facts.is_overridden
        && !publication.has_compared_unread_files
}

/// The first side task of control that is due, such as reading comment threads or adding labels. Some of these tasks
/// wait for the review to be published: `step` is the next step of that, if any.
fn pending_action(state: &State, step: Option<Step>) -> Option<Action> {
    let is_open = state.current.is_some();
    let is_pending = |work| state.pending.contains(&work);
    let has_concluded = state.current_check().is_some_and(|it| !it.check_state.is_pending());
    let wrong_retention = if is_open { Retention::Archived } else { Retention::Live };
    if state.ledger == wrong_retention {
        Some(Action::Archive)
    } else if is_open && is_pending(PendingWork::Threads) {
        Some(Action::ReadThreads)
    } else if !state.requests.reviews.is_empty() {
        Some(Action::ReadReviews)
    } else if state.requests.label == RequestLabel::Consumed {
        Some(Action::RemoveLabel)
    } else if is_pending(PendingWork::Labels) && step.is_none_or(|it| it == Step::Done) {
        Some(Action::AddLabels)
    } else if is_pending(PendingWork::RefreshComments) && step != Some(Step::Review) {
        // The review goes first, because it has to dismiss the earlier reviews that it overturns.
        Some(Action::RefreshComments)
    } else if has_concluded {
        state.merge_groups.last().cloned().map(Action::CheckGroup)
    } else {
        None
    }
}

/// The action that ends the check of an earlier generation, or brings the current generation's check up to date.
fn sync_check(state: &State, settings: &VerdictSettings, now: Timestamp) -> Option<Action> {
    let is_shadow = settings.mode == Mode::Shadow;
    if let Some(check) = &state.check
        && let Some(id) = check.id
        && check.check_state.is_unfinished()
        && (is_shadow || check.generation != state.generation)
    {
        let ended =
            if state.current.is_some() { CheckState::Superseded } else { CheckState::Closed };
        return Some(Action::UpdateCheck(id, ended));
    }
    if is_shadow {
        return None;
    }
    let wanted = check_state(state, state.current.as_ref()?, settings, now)?;
    match state.current_check() {
        None => Some(Action::CreateCheck(wanted)),
        Some(check) if check.check_state != wanted => Some(Action::UpdateCheck(check.id?, wanted)),
        Some(_) => None,
    }
}

/// What the current generation's check should show. `None` if it should stay as it is.
pub(crate) fn check_state(
    state: &State,
    current: &Generation,
    settings: &VerdictSettings,
    now: Timestamp,
) -> Option<CheckState> {
    let can_block = settings.mode == Mode::Verdict;
    let was_incomplete = state.incomplete_head.as_ref() == Some(&current.subject.head);
    Some(match &current.phase {
        Phase::Skipped(Skip::Unannounced) => return None,
        Phase::Skipped(skip) if can_block && state.blocked => {
            CheckState::StillBlocked(skip.clone())
        }
        Phase::Skipped(Skip::PausedHere) if current.pause_override.is_some() => {
            CheckState::PauseOverridden
        }
        Phase::Skipped(Skip::PausedHere) => CheckState::Paused,
        Phase::Skipped(skip) if can_block && was_incomplete => {
            CheckState::StillIncomplete(skip.clone())
        }
        Phase::Skipped(skip)
            if can_block
                && state.has_abandoned_draft
                && !matches!(skip, Skip::Discarded { .. }) =>
        {
            CheckState::StillDrafted(skip.clone())
        }
        Phase::Skipped(skip) => CheckState::Skipped(skip.clone()),
        Phase::Running(_) if current.ci_wait.is_some() => CheckState::AwaitingCi,
        Phase::Running(Attempt { number: 1, start_at, .. }) if *start_at > now => {
            CheckState::Queued
        }
        Phase::Running(Attempt { has_waited: true, .. }) => CheckState::Waiting,
        Phase::Running(_) => CheckState::InProgress,
        Phase::Drafted { .. } => CheckState::Drafted,
        Phase::Reviewed(Publication { step: Step::Done, facts, .. }) => CheckState::Verdict(*facts),
        Phase::Reviewed(_) | Phase::Recorded(..) => return None,
    })
}

/// Plans control's next step for a worker's attempt: queue it, or set a timer to check on it. `run` is the worker's
/// record of it. `dispatch` makes the queueing action from the attempt's number and a delay.
fn run_attempt(
    attempt: Attempt,
    run: Option<&Run>,
    dispatch: impl Fn(u32, Duration) -> Action,
    now: Timestamp,
) -> Next {
    if let Some(&Run { status: RunStatus::Leased { until }, .. }) = run {
        return Next::WakeAt(until);
    }
    let delay = between(now, attempt.start_at);
    let resend_at = attempt.sent_at.map_or(now, |sent| sent.max(attempt.start_at) + RESEND_AFTER);
    if resend_at <= now && delay <= MAX_DELAY {
        Next::Act(dispatch(attempt.number, delay))
    } else if attempt.start_at > now {
        Next::WakeAt(attempt.start_at)
    } else {
        // Each poll costs a request to the forge, so a long queue is polled less and less often.
        let poll = (between(attempt.start_at, now) / 2).max(SHORTEST_POLL);
        Next::WakeAt(resend_at.min(now + poll))
    }
}

/// Plans the next step of publishing a review.
fn publish(publication: &Publication, settings: &ControlSettings, now: Timestamp) -> Next {
    Next::Act(match (publication.step, publication.reread_ci_at) {
        (Step::Ledger, _) => Action::UpdateLedger,
        (Step::Review, _) if publication.facts.lacks_ci(&settings.verdicts) => Action::ReadCi,
        (Step::Review, _) if publication.facts.lacks_permission(&settings.verdicts) => {
            Action::ReadPermission
        }
        (Step::Review, _) => Action::PostReview,
        (Step::Summary, _) if let Some(id) = publication.failed_fixes.last() => {
            Action::PostFailedFix(id.clone())
        }
        (Step::Summary, _) => Action::PostSummary,
        (Step::Delta, _) => Action::PostDelta,
        (Step::Done, Some(at)) if at <= now => Action::ReadCi,
        (Step::Done, Some(at)) => return Next::WakeAt(at),
        (Step::Done, None) => {
            return publication.retry.map_or(Next::Idle, |it| await_retry(it, settings, now));
        }
    })
}

/// Sets control's timer for the retry of an incomplete review, or for an earlier check of the spending limits. A retry
/// that is already due gets no timer, unless `REVIEW_PAUSED` is on.
fn await_retry(retry: Retry, settings: &ControlSettings, now: Timestamp) -> Next {
    let at = retry.at;
    Next::WakeAt(match retry.limits {
        // A retry that is due has started a new generation by now, unless a pause or a filter prevented that. An event
        // reports the end of either, except for the operator's pause.
        _ if at <= now && settings.triggers.paused => now + PAUSED_POLL,
        _ if at <= now => return Next::Idle,
        Some(_) => at.min(now + LIMITS_POLL),
        None => at,
    })
}

/// Notes in the state what an action is about to do, so that control can recover if the process dies during it.
fn record_intent(state: &mut State, action: &Action, settings: &VerdictSettings) {
    if let Some(create) = create_of(action, state) {
        state.unconfirmed = Some(UnconfirmedWrite { create, look_again_at: None });
    }
    let Some(Generation { subject, phase: Phase::Reviewed(publication), .. }) = &state.current
    else {
        return;
    };
    if *action == Action::PostReview
        && publication.facts.verdict(settings).event == ReviewEvent::Approve
    {
        state.approved = Some(subject.clone());
    }
    if *action == Action::UpdateLedger && state.ledger == Retention::Nothing {
        state.ledger = Retention::Live;
    }
}

/// The post or check run that an action creates on the forge. `None` if the action is safe to repeat.
fn create_of(action: &Action, state: &State) -> Option<Create> {
    let head = state.subject().map(|subject| subject.head.clone());
    let generation = state.generation;
    Some(match action.clone() {
        Action::CreateCheck(check_state) => Create::Check { head: head?, generation, check_state },
        Action::PostReview => {
            Create::Review { head: head?, generation, edition: state.publication()?.edition }
        }
        Action::PostFailedFix(finding) => Create::FailedFix { finding, head: head? },
        Action::PostSummary => Create::Summary,
        Action::PostDelta => Create::Delta { generation },
        Action::CheckGroup(commit) => Create::GroupCheck(commit),
        Action::PostReply { to, thread, .. } => Create::Reply { to, thread },
        Action::PostReplyFix { to, .. } => Create::ReplyFix { to },
        Action::PostTaskResult { to, .. } => {
            Create::Answer { task: state.comment_job.as_ref()?.task?, to }
        }
        Action::LookFor(_)
        | Action::WithdrawApproval
        | Action::UpdateCheck(..)
        | Action::Dispatch { .. }
        | Action::LookForEvidence
        | Action::ReadCi
        | Action::ReadPermission
        | Action::CompareUnreadFiles
        | Action::UpdateLedger
        | Action::RefreshComments
        | Action::Archive
        | Action::ReadThreads
        | Action::RemoveLabel
        | Action::AddLabels
        | Action::ReadReviews
        | Action::LookForPause
        | Action::PickComment
        | Action::HandleComment(_)
        | Action::DispatchComment { .. }
        | Action::HideOldResults
        | Action::CloseComment(_) => return None,
    })
}
