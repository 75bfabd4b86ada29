//! The part of the plan that keeps a review as a draft, and applies a writer's decision on it.

use std::time::Duration;

use jiff::Timestamp;
use nitless_engine::{Outcome, Standing};

use super::{Next, PAUSED_POLL};
use crate::settings::{ControlSettings, Mode, VerdictSettings};
use crate::state::{DraftDecision, Generation, Phase, Publication, Skip, State};

/// After a person publishes an incomplete draft review, its retry waits at least this long, so that the draft is posted
/// first.
const POSTING_TIME: Duration = Duration::from_mins(2);

/// Turns a review that has just ended into a draft, if `REVIEW_HOLD` or its request asks for that and it has anything
/// to edit. Never in shadow mode. Returns true if it made a draft that has a blocking finding or is incomplete.
pub(super) fn hold(current: &mut Generation, settings: &VerdictSettings) -> bool {
    let Phase::Reviewed(publication @ Publication { facts, .. }) = &current.phase else {
        return false;
    };
    let is_wanted =
        settings.hold || current.request.as_ref().is_some_and(|request| request.is_draft);
    let is_empty = facts.standing == Standing::NothingToReview
        || facts.outcome == Outcome::Failed && !facts.has_news;
    if !is_wanted || is_empty || settings.mode == Mode::Shadow {
        return false;
    }
    let would_fail = facts.standing == Standing::Blocked || facts.is_incomplete();
    current.phase = Phase::Drafted {
        publication: publication.clone(),
        is_advisory: settings.mode == Mode::Comment,
    };
    would_fail
}

/// Sets control's timer while a request for a draft waits for `REVIEW_PAUSED` to be switched off, which no event
/// reports.
pub(super) fn await_end_of_pause(
    state: &State,
    settings: &ControlSettings,
    now: Timestamp,
) -> Next {
    let is_requested = state.requests.request.as_ref().is_some_and(|request| request.is_draft);
    if is_requested && settings.triggers.paused {
        Next::WakeAt(now + PAUSED_POLL)
    } else {
        Next::Idle
    }
}

/// Whether the current head already had a review before the current draft review, and `REVIEW_HOLD` is off. If so,
/// discarding the draft starts a new generation, which restores the earlier verdict.
pub(super) fn has_earlier_verdict(state: &State, settings: &VerdictSettings) -> bool {
    !settings.hold && state.subject().map(|it| &it.head) == state.reviewed_head.as_ref()
}

/// Publishes or discards a review that waits for a person's decision, unless it is no longer the current one.
pub(super) fn decide(
    state: &mut State,
    decision: DraftDecision,
    settings: &VerdictSettings,
    now: Timestamp,
) {
    let DraftDecision { generation, by, publishes } = decision;
    if generation != state.generation {
        return;
    }
    let restores_verdict = has_earlier_verdict(state, settings);
    let Some(current) = &mut state.current else { return };
    let Phase::Drafted { publication, .. } = &current.phase else { return };
    if publishes {
        let mut publication = publication.clone();
        if let Some(retry) = &mut publication.retry {
            retry.at = retry.at.max(now + POSTING_TIME);
        }
        current.phase = Phase::Reviewed(publication);
        current.editor = Some(by);
    } else {
        let is_own = current.author.as_ref() == Some(&by) || state.pushers.logins.contains(&by);
        state.has_abandoned_draft &= is_own;
        current.phase =
            Phase::Skipped(Skip::Discarded { by, passes: !is_own && !restores_verdict });
    }
}
