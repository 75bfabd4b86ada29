//! Our check run, and what it shows.

use nitless_forge::{CheckId, CheckStatus, Conclusion, Sha};
use serde::{Deserialize, Serialize};

use super::Skip;
use crate::settings::{Mode, VerdictSettings};
use crate::verdict::Facts;

/// A check run that we created.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct OwnCheck {
    pub head: Sha,
    pub generation: u64,
    /// The check run's ID on the forge. `None` if the forge refused to create it, or if every try failed.
    pub id: Option<CheckId>,
    #[serde(rename = "face")]
    pub check_state: CheckState,
}

/// What a check run shows.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum CheckState {
    Queued,
    /// The review waits for the results from CI that it needs.
    AwaitingCi,
    InProgress,
    /// The review is running, and has had to wait for the model, which other reviews share.
    Waiting,
    /// The review has ended, and waits for a person with write access to publish or discard it.
    Drafted,
    Superseded,
    Closed,
    Skipped(Skip),
    /// The commit was not reviewed, because somebody has commented `/pause`.
    Paused,
    /// The commit was not reviewed because of `/pause`, and a writer has made the check pass with `/override`.
    PauseOverridden,
    /// The review is skipped, and a blocking finding from an earlier push is open.
    StillBlocked(Skip),
    /// The review is skipped, and the last review of the same commit was incomplete.
    #[serde(rename = "still_short")]
    StillIncomplete(Skip),
    /// The review is skipped, and an earlier review that nobody published would have failed the check.
    StillDrafted(Skip),
    Verdict(Facts),
}

impl CheckState {
    /// Whether a check in this state has no conclusion yet.
    pub(crate) fn is_pending(&self) -> bool {
        matches!(self, Self::Queued | Self::AwaitingCi | Self::InProgress | Self::Waiting)
    }

    /// Whether the check run still has to get its final result: it is pending, or its review is an unpublished draft.
    pub(crate) fn is_unfinished(&self) -> bool {
        self.is_pending() || *self == Self::Drafted
    }

    /// The status that the forge shows for a check in this state.
    pub(crate) fn status(&self, settings: &VerdictSettings) -> CheckStatus {
        CheckStatus::Completed(match self {
            Self::Queued | Self::AwaitingCi => return CheckStatus::Queued,
            Self::InProgress | Self::Waiting => return CheckStatus::InProgress,
            Self::Superseded | Self::Closed => Conclusion::Cancelled,
            Self::Drafted | Self::Paused | Self::Skipped(Skip::Discarded { passes: false, .. }) => {
                let can_block = settings.mode == Mode::Verdict;
                if can_block { Conclusion::ActionRequired } else { Conclusion::Neutral }
            }
            Self::PauseOverridden => Conclusion::Neutral,
            Self::Skipped(_) => Conclusion::Skipped,
            Self::StillBlocked(_) => Conclusion::Failure,
            Self::StillIncomplete(_) | Self::StillDrafted(_) => Conclusion::ActionRequired,
            Self::Verdict(facts) => facts.verdict(settings).conclusion,
        })
    }
}
