//! Our own check on a commit, and the combined result of all other checks.

use serde::{Deserialize, Serialize};
use url::Url;

use crate::{CheckId, Sha};

/// The combined result of a commit's checks and statuses, without Nitless's own check. If the base branch requires
/// other checks, only those count.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Ci {
    /// No check has reported, which is also how CI looks just before it starts.
    None,
    /// No check that counts has failed. The named ones have not finished, or are required and have not started.
    Pending(Vec<String>),
    /// CI has failed. The list has the names of the failed checks.
    Failing(Vec<String>),
    /// Every check that counts has passed. A check that the base branch does not require may have failed.
    Green,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct NewCheck {
    /// The name that people see, and that branch rules require.
    pub name: String,
    pub commit: Sha,
    /// An id that we choose, by which [`Forge::find_check`](crate::Forge::find_check) finds the check again.
    pub external_id: String,
    /// The status and text that the check shows until it is updated.
    pub report: CheckReport,
}

/// The status and text that our check shows on a commit.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct CheckReport {
    pub status: CheckStatus,
    /// The check's headline: one line of plain text.
    pub title: String,
    /// The check's details in Markdown, of at most [`Self::MAX_SUMMARY_BYTES`].
    pub summary: String,
    /// The target of the "Details" link. `None` keeps the current target.
    pub details: Option<Url>,
}

impl CheckReport {
    pub const MAX_SUMMARY_BYTES: usize = 65_535;
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CheckStatus {
    Queued,
    InProgress,
    Completed(Conclusion),
}

/// How a check ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Conclusion {
    Success,
    /// The check neither passed nor failed.
    Neutral,
    /// The check had nothing to do.
    Skipped,
    /// Somebody has to act before the check can pass.
    ActionRequired,
    Cancelled,
    Failure,
}

impl Conclusion {
    /// Whether a required check that ended this way lets the pull request merge.
    pub fn passes(self) -> bool {
        matches!(self, Self::Success | Self::Neutral | Self::Skipped)
    }
}

/// One of our checks, as read from the forge.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Check {
    pub id: CheckId,
    pub status: CheckStatus,
}
