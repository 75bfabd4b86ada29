//! Reads a pull request again when the forge's API may lag behind a webhook.
//!
//! Just after a push, GitHub can still give the former head. No further webhook follows, so without a timer the new
//! head would never get a check. A webhook that arrives late looks the same, and costs only the further reads.

use std::time::Duration;

use jiff::Timestamp;
use nitless_events::{Action, Push};
use nitless_forge::{PullRequest, PullState};

use super::Next;
use crate::state::State;

/// The times after a webhook at which control reads the pull request again, if the forge's API did not show the
/// webhook's change.
const REREADS: [Duration; 4] = [
    Duration::from_secs(10),
    Duration::from_mins(1),
    Duration::from_mins(5),
    Duration::from_mins(30),
];
/// How long after a push to its base a pull request is read again. The forge updates the diff with a delay.
const BASE_REREADS: [Duration; 2] = [Duration::from_secs(10), Duration::from_mins(2)];

/// Makes control read the pull request again later, if `pull` does not yet show the change that a webhook reported
/// (`action` and `push`). `pull` is `None` if the read failed.
pub(crate) fn note_lag(
    state: &mut State,
    action: Action,
    push: Option<&Push>,
    pull: Option<&PullRequest>,
    now: Timestamp,
) {
    let shows_change = |pull: &PullRequest| match action {
        Action::Opened | Action::Synchronize => {
            push.is_none_or(|it| it.after == pull.head.as_str())
        }
        Action::Reopened => pull.state == PullState::Open,
        Action::Closed => pull.state != PullState::Open,
        Action::ReadyForReview => !pull.draft,
        Action::ConvertedToDraft => pull.draft,
        Action::Retargeted => state.subject().is_some_and(|it| it.base_ref != pull.base_ref),
        Action::Rerun => true,
    };
    if !pull.is_some_and(shows_change) {
        state.lagged_at = Some(now);
    }
}

/// The timer for reading the pull request again, after a push to its base or a webhook whose change the forge's API did
/// not show yet.
pub(super) fn next_read(state: &State, now: Timestamp) -> Next {
    let wake_after = |since: Option<Timestamp>, waits: &[Duration]| {
        let Some(since) = since else { return Next::Idle };
        let mut ends = waits.iter().map(|wait| since + *wait);
        ends.find(|at| *at > now).map_or(Next::Idle, Next::WakeAt)
    };
    let base_pushed_at = if state.current.is_some() { state.base.pushed_at } else { None };
    wake_after(base_pushed_at, &BASE_REREADS).or(|| wake_after(state.lagged_at, &REREADS))
}
