//! A review that has ended, and the steps of publishing it.

use std::time::Duration;

use jiff::Timestamp;
use nitless_forge::{Login, Sha};
use serde::{Deserialize, Serialize};
use url::Url;

use super::Id;
use crate::settings::VerdictSettings;
use crate::verdict::Facts;

/// A review that has ended, and how much of it is published.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Publication {
    #[serde(rename = "ending")]
    pub result: RunResult,
    pub ended_at: Timestamp,
    pub facts: Facts,
    /// The next step of publishing. It goes back to posting the review when CI's state or a finding's status changes.
    pub step: Step,
    /// When CI is read again, while the verdict waits for it to pass.
    pub reread_ci_at: Option<Timestamp>,
    /// The scheduled repeat of the review, if it was incomplete and gets one.
    #[serde(rename = "again")]
    pub retry: Option<Retry>,
    #[serde(rename = "mishaps")]
    pub warnings: Vec<PublishWarning>,
    /// The address of the summary comment, once it is posted.
    pub summary: Option<Url>,
    /// The forge's error, if control gave up its last attempt to post or update the summary comment.
    #[serde(default)]
    pub summary_error: Option<String>,
    /// The forge's error, if control gave up its last attempt to update the review's check run.
    #[serde(default)]
    pub check_error: Option<String>,
    /// How many times the findings have changed since the round, for example because a person closed one. Each change
    /// may need another review to be posted.
    pub edition: u32,
    /// How the round changed the findings, kept until the follow-up comment with these counts is posted.
    pub delta: Option<Delta>,
    /// The IDs of the findings that the round's push failed to fix, and that still need the reply that says so.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub failed_fixes: Vec<String>,
    /// Who has passed the check with `/override`, and why.
    #[serde(rename = "waiver")]
    pub overridden_by: Option<(Login, String)>,
    /// Whether the review's unread files have been compared with those that an earlier `/override` covered.
    #[serde(default)]
    pub has_compared_unread_files: bool,
}

impl Publication {
    /// Records an `/override`, which makes the review's check pass, and schedules an update of the summary to say so.
    pub(crate) fn take_override(&mut self, Override { by, reason }: Override) {
        self.overridden_by = Some((by, reason));
        self.retry = None;
        self.facts.is_overridden = true;
        self.step = self.step.min(Step::Summary);
    }

    /// Whether the review's verdict is waiting for CI to pass. False until CI has been read.
    pub(crate) fn is_held(&self, settings: &VerdictSettings) -> bool {
        self.facts.ci.is_some() && self.facts.verdict(settings).hold.is_some()
    }
}

/// The numbers of findings that are new, fixed and still open after a round, for the follow-up comment.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Delta {
    pub new: usize,
    pub fixed: usize,
    pub open: usize,
}

/// A scheduled repeat of an incomplete review.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Retry {
    pub at: Timestamp,
    /// The values of the daily token limit and the monthly budget when one of them stopped the review. The retry starts
    /// early if they change. `None` for a retry after an outage.
    pub limits: Option<[usize; 2]>,
    /// The tokens that the review has used before this retry. They count against the review's token limit.
    pub tokens_used: usize,
}

/// Whether a review ended with a stored report, or control gave up on it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum RunResult {
    /// The attempt with this number stored a report, `elapsed` after the first attempt began.
    Reported { attempt: u32, elapsed: Duration },
    /// There is no report, because control gave up on the review. The text is the cause of the last failure.
    GaveUp(String),
}

/// The steps of publishing a review, in order. The check run gets its conclusion after the last.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Step {
    /// Control adds the round's findings to the ledger. From then on, they stay even if a push starts a new generation.
    Ledger,
    Review,
    Summary,
    Delta,
    Done,
}

/// Something that the forge refused during publishing. The text is the forge's message.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PublishWarning {
    /// The forge refused to dismiss the bot's earlier approval.
    ApprovalStands(String),
    /// The forge refused to dismiss the bot's earlier request for changes.
    BlockStands(String),
    CommentsRefused(String),
    ReviewRefused(String),
    /// The bot's account opened the pull request, so the review could only comment.
    OwnPullRequest,
    /// The repository does not let a CI job approve, so the review could only comment.
    JobMayNotApprove,
}

impl PublishWarning {
    /// Whether this warning means that the forge refused the whole review, or its approval or request for changes.
    pub(crate) fn is_refused_verdict(&self) -> bool {
        matches!(self, Self::ReviewRefused(_) | Self::OwnPullRequest | Self::JobMayNotApprove)
    }
}

/// An `/override` command, with which a person with write access passes the check of a paused or incomplete review.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Override {
    pub by: Login,
    pub reason: String,
}

/// An `/override` of an incomplete review, with what is needed to find that review's unread files. A later review's
/// unread files are compared with them.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct ReviewOverride {
    pub given: Override,
    /// The ID of the overridden review. With `attempt`, it locates the stored report.
    pub review: Id,
    pub attempt: u32,
    pub head: Sha,
    pub base_commit: Sha,
}
