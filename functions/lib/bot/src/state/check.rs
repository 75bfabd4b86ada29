//! Our check run, and what it shows.

use nitless_forge::{CheckId, CheckStatus, Conclusion, Sha};
use serde::{Deserialize, Serialize};

use super::Skip;
use crate::settings::{Mode, VerdictSettings};
use crate::verdict::Facts;

/// A check run of ours.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct OwnCheck {
    pub head: Sha,
    pub generation: u64,
    /// None if the forge would not create it.
    pub id: Option<CheckId>,
    #[serde(rename = "face")]
    pub check_state: CheckState,
}

/// What a check run shows.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum CheckState {
    Queued,
    /// Queued, until CI has given its evidence.
    AwaitingCi,
    InProgress,
    /// In progress, and taking turns at the model with other reviews.
    Waiting,
    /// A draft is waiting for a person.
    Drafted,
    Superseded,
    Closed,
    Skipped(Skip),
    /// Not read, because of `/pause`.
    Paused,
    /// Not read because of `/pause`, and passed by another writer.
    PauseOverridden,
    /// Skipped, while a blocker from an earlier push is open.
    StillBlocked(Skip),
    /// Skipped, on a head whose review fell short.
    #[serde(rename = "still_short")]
    StillIncomplete(Skip),
    /// Skipped, after a draft that would not have passed.
    StillDrafted(Skip),
    Verdict(Facts),
}

impl CheckState {
    /// Whether a check that shows this has yet to conclude.
    pub(crate) fn is_pending(&self) -> bool {
        matches!(self, Self::Queued | Self::AwaitingCi | Self::InProgress | Self::Waiting)
    }

    /// The status that goes with it.
    pub(crate) fn status(&self, settings: &VerdictSettings) -> CheckStatus {
        CheckStatus::Completed(match self {
            Self::Queued | Self::AwaitingCi => return CheckStatus::Queued,
            Self::InProgress | Self::Waiting => return CheckStatus::InProgress,
            Self::Superseded | Self::Closed => Conclusion::Cancelled,
            Self::Drafted | Self::Paused | Self::Skipped(Skip::Discarded { passes: false, .. }) => {
                if settings.mode == Mode::Verdict {
                    Conclusion::ActionRequired
                } else {
                    Conclusion::Neutral
                }
            }
            Self::PauseOverridden => Conclusion::Neutral,
            Self::Skipped(_) => Conclusion::Skipped,
            Self::StillBlocked(_) => Conclusion::Failure,
            Self::StillIncomplete(_) | Self::StillDrafted(_) => Conclusion::ActionRequired,
            Self::Verdict(facts) => facts.verdict(settings).conclusion,
        })
    }
}
