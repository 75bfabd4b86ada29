//! Our own check on a commit, and what everybody else's add up to.

use serde::{Deserialize, Serialize};
use url::Url;

use crate::{CheckId, Sha};

/// What a commit's checks and statuses add up to, leaving ours out.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Ci {
    /// Nothing has reported, which is also how CI looks just before it starts.
    None,
    /// Nothing has failed, and these have not finished, or are required and have not begun.
    Pending(Vec<String>),
    /// These have failed.
    Failing(Vec<String>),
    /// Everything that reported has passed.
    Green,
}

/// A check to put on a commit.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct NewCheck {
    /// The name that people see, and that branch rules require.
    pub name: String,
    /// The commit.
    pub commit: Sha,
    /// Our own key, by which [`Forge::find_check`](crate::Forge::find_check) finds it again.
    pub external_id: String,
    /// What it shows at first.
    pub report: CheckReport,
}

/// What a check shows.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct CheckReport {
    /// How far it has come.
    pub status: CheckStatus,
    /// One line of plain text.
    pub title: String,
    /// Markdown, of at most [`Self::MAX_SUMMARY_BYTES`].
    pub summary: String,
    /// Where its "Details" lead. With none, they lead where they did.
    pub details: Option<Url>,
}

impl CheckReport {
    /// The longest summary that a check may have.
    pub const MAX_SUMMARY_BYTES: usize = 65_535;
}

/// How far a check has come.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CheckStatus {
    /// It has not started.
    Queued,
    /// It is running.
    InProgress,
    /// It has ended.
    Completed(Conclusion),
}

/// How a check ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Conclusion {
    /// It passed.
    Success,
    /// It neither passed nor failed.
    Neutral,
    /// It had nothing to do.
    Skipped,
    /// Somebody has to act before it can pass.
    ActionRequired,
    /// It was stopped.
    Cancelled,
    /// It failed.
    Failure,
}

impl Conclusion {
    /// Whether a required check that ended this way lets the pull request merge.
    pub fn passes(self) -> bool {
        matches!(self, Self::Success | Self::Neutral | Self::Skipped)
    }
}

/// A check of ours that the forge holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Check {
    /// Its id.
    pub id: CheckId,
    /// How far it has come.
    pub status: CheckStatus,
}
