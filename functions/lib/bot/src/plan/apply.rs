//! Applies the result of an action to the state.

use std::time::Duration;

use jiff::Timestamp;
use nitless_engine::CiGating;

use super::action::{MANY_TRIES, TRIES};
use super::observe::undispatched;
use super::{Action, Done, EvidenceStatus, Failure, LedgerSummary, Search, comment_jobs};
use crate::clock::between;
use crate::settings::{Mode, VerdictSettings};
use crate::state::{
    CheckState, CiWait, CommentStage, Create, OwnCheck, PendingWork, Phase, Publication,
    RequestLabel, Retention, State, Step, UnconfirmedWrite,
};
use crate::verdict::CiState;

const SHORTEST_PAUSE: Duration = Duration::from_secs(10);
const LONGEST_PAUSE: Duration = Duration::from_hours(1);
/// How long a post or a check has to appear on the forge, after the request to create it got no answer.
const LATE_ARRIVAL: Duration = Duration::from_mins(1);
/// How long after a generation begins CI may report nothing, before control concludes that there is no CI.
const CI_GRACE: Duration = Duration::from_secs(10);
const SHORTEST_CI_POLL: Duration = Duration::from_secs(30);
const EVIDENCE_POLL: Duration = Duration::from_mins(1);
/// How long CI is polled while a clean review's verdict waits for it to pass.
const LONGEST_HOLD: Duration = Duration::from_hours(24);

/// Records an action's result in the state. After a failure, control waits and tries again. After the last try, it goes
/// on without the action.
pub(crate) fn apply_result(
    state: &mut State,
    action: &Action,
    result: Result<Done, Failure>,
    settings: &VerdictSettings,
    now: Timestamp,
) {
    let is_search = matches!(action, Action::LookFor(_));
    if !is_search && !matches!(result, Err(Failure::Ambiguous(_))) {
        state.unconfirmed = None;
    }
    let done = match result {
        Ok(done) => Some(done),
        Err(failure) => give_up(state, action, failure, now),
    };
    let Some(done) = done else { return };
    // A search is part of the create's try. If it reset the count, the tries would never run out.
    if !is_search {
        (state.failed_actions, state.rate_limited) = (0, 0);
    }
    apply(state, done, settings, now);
}

/// Handles a failed action: schedules another try and returns `None`, or gives up and returns the result to record.
fn give_up(state: &mut State, action: &Action, failure: Failure, now: Timestamp) -> Option<Done> {
    // A review with many comments can meet the rate limit every time, and a plainer post can replace it.
    let can_be_replaced = matches!(action, Action::PostReview | Action::PostTaskResult { .. });
    let (cause, may_retry) = match failure {
        Failure::Postponed(wait) => {
            state.paused_until = Some(now + wait);
            return None;
        }
        Failure::RateLimited(_) if can_be_replaced && state.rate_limited >= TRIES => {
            ("its rate limit did not end in time".into(), false)
        }
        Failure::RateLimited(wait) => {
            state.rate_limited += 1;
            state.paused_until = Some(now + wait.max(pause(state.rate_limited)));
            return None;
        }
        Failure::Ambiguous(cause) | Failure::Transient(cause) => (cause, true),
        Failure::Permanent(cause) => (cause, false),
    };
    let (tries, done) = action.on_failure(cause)?;
    if !may_retry || state.failed_actions + 1 >= tries {
        return Some(done);
    }
    state.failed_actions += 1;
    // The first search for a write that got no answer starts at once.
    if matches!(action, Action::LookFor(_)) || state.unconfirmed.is_none() {
        state.paused_until = Some(now + pause(state.failed_actions));
    }
    None
}

/// Records the final result of an action in the state, so that the plan goes on to the next one.
fn apply(state: &mut State, done: Done, settings: &VerdictSettings, now: Timestamp) {
    let subject = state.subject().cloned();
    match done {
        Done::LookFor(create, search) => apply_search(state, create, search, now),
        // An approval that the forge keeps now applies to the new subject. The next review tries again to withdraw it,
        // and says so if it cannot.
        Done::WithdrawApproval { is_withdrawn } => {
            state.may_have_old_approvals = false;
            state.approved = if is_withdrawn { None } else { subject };
        }
        Done::CreateCheck(check_state, id) => {
            let generation = state.generation;
            state.check = subject.map(|it| OwnCheck { head: it.head, generation, id, check_state });
        }
        Done::UpdateCheck(check_state) => apply_check_update(state, check_state, None),
        Done::AbandonCheckUpdate(check_state, cause) => {
            apply_check_update(state, check_state, Some(cause));
        }
        Done::Dispatch(result) => apply_dispatch(state, result, now),
        Done::LookForEvidence(evidence) => poll_ci_wait(state, evidence, now),
        Done::ReadCi(ci) => apply_ci(state, ci, settings, now),
        Done::ReadPermission { can_push } => {
            update_publication(state, |it| it.facts.author_can_push = Some(can_push));
        }
        Done::CompareUnreadFiles { is_covered } => {
            let earlier = state.last_override.clone();
            update_publication(state, |publication| {
                publication.has_compared_unread_files = true;
                if is_covered && let Some(earlier) = earlier {
                    publication.take_override(earlier.given);
                }
            });
        }
        Done::PostReview(warnings) => {
            update_publication(state, |it| (it.step, it.warnings) = (Step::Summary, warnings));
        }
        Done::PostFailedFix => update_publication(state, |it| drop(it.failed_fixes.pop())),
        // If the summary is refused, the check run still carries the same text.
        Done::PostSummary(posted) => update_publication(state, |publication| {
            publication.step = if publication.delta.is_some() { Step::Delta } else { Step::Done };
            publication.summary_error = posted.as_ref().err().cloned();
            if let Ok(url) = posted {
                publication.summary = url;
            }
        }),
        Done::PostDelta => update_publication(state, |it| (it.step, it.delta) = (Step::Done, None)),
        Done::CheckGroup(commit) => state.merge_groups.retain(|waiting| *waiting != commit),
        Done::UpdateLedger(summary) => apply_ledger(state, summary, settings),
        Done::RefreshComments => drop(state.pending.remove(&PendingWork::RefreshComments)),
        Done::Archive if subject.is_some() => state.ledger = Retention::Live,
        Done::Archive => state.ledger = Retention::Archived,
        Done::ReadThreads => {
            state.pending.remove(&PendingWork::Threads);
            state.pending.insert(PendingWork::Ledger);
        }
        Done::RemoveLabel { is_removed: true } => state.requests.label = RequestLabel::Absent,
        Done::RemoveLabel { is_removed: false } => state.requests.label = RequestLabel::Stuck,
        Done::AddLabels => drop(state.pending.remove(&PendingWork::Labels)),
        Done::ReadReviews => state.requests.reviews.clear(),
        Done::LookForPause(pause) => comment_jobs::pause_early(state, pause),
        Done::PickComment(comment) => comment_jobs::start(state, comment),
        Done::HandleComment(outcome) => comment_jobs::apply_outcome(state, outcome),
        Done::DispatchComment(Ok(())) => comment_jobs::mark_sent(state, now),
        Done::PostTaskResult(Ok(())) => {
            comment_jobs::set_stage(state, CommentStage::HideOldResults);
        }
        Done::DispatchComment(Err(cause)) | Done::PostTaskResult(Err(cause)) => {
            comment_jobs::set_stage(state, CommentStage::failed(cause));
        }
        Done::PostReply => comment_jobs::finish_reply(state),
        Done::PostReplyFix | Done::HideOldResults => {
            comment_jobs::set_stage(state, CommentStage::Close);
        }
        Done::CloseComment => state.comment_job = None,
    }
}

fn update_publication(state: &mut State, update: impl FnOnce(&mut Publication)) {
    if let Some(publication) = state.publication_mut() {
        update(publication);
    }
}

/// Records that a check run needs no more updates to show `check_state`. `error` is set if control gave up.
fn apply_check_update(state: &mut State, check_state: CheckState, error: Option<String>) {
    if let Some(check) = &mut state.check {
        check.check_state = check_state;
    }
    if state.current_check().is_some() {
        update_publication(state, |publication| publication.check_error = error);
    }
}

/// Records the result of searching the forge for an unconfirmed write. If the first search found nothing, schedules a
/// second. Remembers a check run that was found; a post is found again when its step is repeated.
fn apply_search(state: &mut State, create: Create, search: Search, now: Timestamp) {
    let is_first = state.unconfirmed.take().is_some_and(|write| write.look_again_at.is_none());
    if is_first && search == Search::NotFound {
        let look_again_at = Some(now + pause(state.failed_actions).max(LATE_ARRIVAL));
        state.unconfirmed = Some(UnconfirmedWrite { create, look_again_at });
    } else if let Create::Check { head, generation, check_state } = create
        && let Search::FoundCheck(id) = search
    {
        state.check = Some(OwnCheck { head, generation, id: Some(id), check_state });
        state.failed_actions = 0;
    }
}

fn apply_dispatch(state: &mut State, result: Result<(), String>, now: Timestamp) {
    let Some(current) = &mut state.current else { return };
    let Phase::Running(attempt) = &mut current.phase else { return };
    match result {
        Ok(()) => attempt.sent_at = Some(now),
        Err(cause) => current.phase = undispatched(cause, current, now),
    }
}

/// Schedules the next poll for the CI results that a review waits for. Ends the wait if they are complete, unreadable
/// or too late; the review then says what is missing.
fn poll_ci_wait(state: &mut State, evidence: EvidenceStatus, now: Timestamp) {
    let Some(current) = &mut state.current else { return };
    let may_come = |wait: &CiWait| match evidence {
        EvidenceStatus::Pending => true,
        EvidenceStatus::Missing => now < wait.grace_ends,
        EvidenceStatus::Complete | EvidenceStatus::Unreadable => false,
    };
    let wait = current.ci_wait.filter(|wait| may_come(wait) && now < wait.until);
    current.ci_wait = wait.map(|it| CiWait { poll_at: it.until.min(now + EVIDENCE_POLL), ..it });
    if let Phase::Running(attempt) = &mut current.phase {
        attempt.start_at = attempt.start_at.max(now);
    }
}

/// Records CI's state, and schedules the next read while the verdict waits for CI to pass.
fn apply_ci(state: &mut State, ci: CiState, settings: &VerdictSettings, now: Timestamp) {
    let Some(current) = &state.current else { return };
    let grace_ends = current.since + CI_GRACE;
    if ci == CiState::Silent && now < grace_ends && settings.ci_gating == CiGating::Strict {
        state.paused_until = Some(grace_ends);
        return;
    }
    let Some(publication) = state.publication_mut() else { return };
    if publication.facts.ci.replace(ci) != Some(ci) {
        publication.step = Step::Review;
    }
    let held_for = between(publication.ended_at, now);
    publication.reread_ci_at = (publication.is_held(settings) && held_for < LONGEST_HOLD)
        .then(|| now + (held_for / 4).clamp(SHORTEST_CI_POLL, LONGEST_PAUSE));
}

/// Copies the facts about the ledger into the state. If the ledger has changed, schedules an update of every post that
/// shows its findings.
fn apply_ledger(state: &mut State, summary: LedgerSummary, settings: &VerdictSettings) {
    let LedgerSummary {
        baseline,
        standing,
        digest,
        is_blocked,
        is_self_cleared,
        delta,
        failed_fixes,
        pending,
    } = summary;
    let has_changed = (digest, baseline) != (state.digest, state.baseline);
    state.pending.remove(&PendingWork::Ledger);
    if has_changed && state.digest.is_some() && settings.mode != Mode::Shadow {
        state.pending.insert(PendingWork::RefreshComments);
    }
    state.pending.extend(pending);
    (state.baseline, state.digest, state.blocked) = (baseline, digest, is_blocked);
    let Some((publication, standing)) = state.publication_mut().zip(standing) else { return };
    if publication.step == Step::Ledger {
        (publication.delta, publication.failed_fixes) = (delta, failed_fixes);
    } else if !has_changed {
        return;
    } else {
        // CI may have changed since it was read, and a finding that is back needs a review to carry it.
        (publication.facts.ci, publication.reread_ci_at) = (None, None);
        publication.edition += 1;
    }
    let facts = &mut publication.facts;
    (facts.standing, facts.is_self_cleared, facts.digest) = (standing, is_self_cleared, digest);
    publication.step = Step::Review;
}

/// Records a failure to read the pull request, and says when to read it again, if ever.
pub(crate) fn apply_failed_read(
    state: &mut State,
    failure: &Failure,
    now: Timestamp,
) -> Option<Timestamp> {
    if let Failure::RateLimited(wait) | Failure::Postponed(wait) = failure {
        return Some(now + *wait);
    }
    state.failed_reads += 1;
    let is_denied = matches!(failure, Failure::Permanent(_)) && state.failed_reads >= MANY_TRIES;
    (!is_denied).then(|| now + pause(state.failed_reads))
}

/// How long to wait after `failures` failed tries in a row. It doubles with each failure, up to an hour.
fn pause(failures: u32) -> Duration {
    let factor = 2_u32.saturating_pow(failures.saturating_sub(1));
    SHORTEST_PAUSE.saturating_mul(factor).min(LONGEST_PAUSE)
}
