//! The part of the plan that holds a review for a person, and does as they decide.

use std::time::Duration;

use jiff::Timestamp;
use nitless_engine::report::{Outcome, Standing};

use crate::settings::{Mode, VerdictSettings};
use crate::state::{Decision, Generation, Phase, Publication, Skip, State};

/// The least time that a draft which fell short has for being posted, before its review is made again.
const POSTING_TIME: Duration = Duration::from_mins(2);

/// Makes a draft of a review that has just ended, if one is wanted and there is anything to edit.
/// Says whether that holds back a check which would not have passed.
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
    let would_fail = facts.standing == Standing::Blocked || facts.fell_short();
    current.phase = Phase::Drafted {
        publication: publication.clone(),
        is_advisory: settings.mode == Mode::Comment,
    };
    would_fail
}

/// Whether a draft that is discarded gives way to the verdict that its head had before.
pub(super) fn has_a_verdict_behind(state: &State, settings: &VerdictSettings) -> bool {
    !settings.hold
        && state.current.as_ref().map(|current| &current.subject.head)
            == state.reviewed_head.as_ref()
}

/// Carries out a decision, unless the draft that it is about has gone.
pub(super) fn decide(
    state: &mut State,
    decision: Decision,
    settings: &VerdictSettings,
    now: Timestamp,
) {
    let (Decision { generation, by, publishes }, gives_way) =
        (decision, has_a_verdict_behind(state, settings));
    let Some(current) = state.current.as_mut().filter(|_| state.generation == generation) else {
        return;
    };
    let Phase::Drafted { publication, .. } = &current.phase else { return };
    if publishes {
        let mut publication = publication.clone();
        publication.retry.iter_mut().for_each(|retry| retry.at = retry.at.max(now + POSTING_TIME));
        (current.phase, current.editor) = (Phase::Reviewed(publication), Some(by));
    } else {
        let is_own = current.author.as_ref() == Some(&by) || state.pushers.logins.contains(&by);
        state.has_left_a_draft &= is_own;
        current.phase = Phase::Skipped(Skip::Discarded { by, passes: !is_own && !gives_way });
    }
}
