//! A review that has ended, and the steps of publishing it.

use std::time::Duration;

use jiff::Timestamp;
use nitless_forge::{Login, Sha};
use serde::{Deserialize, Serialize};
use url::Url;

use super::Id;
use crate::render::Delta;
use crate::settings::VerdictSettings;
use crate::verdict::Facts;

/// A review that has ended, on its way to the pull request.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Publication {
    #[serde(rename = "ending")]
    pub result: RunResult,
    pub ended_at: Timestamp,
    pub facts: Facts,
    /// What is posted next. It goes back to the start when the facts change.
    pub step: Step,
    /// When CI is read again for a held verdict.
    pub reread_ci_at: Option<Timestamp>,
    /// When a review that fell short is made again.
    #[serde(rename = "again")]
    pub retry: Option<Retry>,
    #[serde(rename = "mishaps")]
    pub warnings: Vec<PublishWarning>,
    pub summary: Option<Url>,
    /// How often a decision has changed its findings. Each may call for another review.
    pub edition: u32,
    /// The comment of counts that is yet to be posted.
    pub delta: Option<Delta>,
    /// Who has passed its check, and why.
    #[serde(rename = "waiver")]
    pub overridden_by: Option<(Login, String)>,
    /// Whether its unread files have been compared with those of an earlier override.
    #[serde(default)]
    pub has_compared_unread_files: bool,
}

impl Publication {
    /// Passes its check, and has the summary say so.
    pub(crate) fn take_override(&mut self, Override { by, reason }: Override) {
        (self.overridden_by, self.retry) = (Some((by, reason)), None);
        self.facts.is_overridden = true;
        self.step = self.step.min(Step::Summary);
    }

    /// Whether CI has been read, and holds the verdict.
    pub(crate) fn is_held(&self, settings: &VerdictSettings) -> bool {
        self.facts.ci.is_some() && self.facts.verdict(settings).hold.is_some()
    }
}

/// The plan to make a review again.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Retry {
    pub at: Timestamp,
    /// The limits on spending, if one of them stopped it. It is made sooner if they change.
    pub limits: Option<[usize; 2]>,
    /// What has been used of the ceiling on tokens.
    pub tokens_used: usize,
}

/// Where a review's report is.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum RunResult {
    /// This attempt stored it, this long after the first one began.
    Reported { attempt: u32, elapsed: Duration },
    /// There is none: the attempts ran out, the last for this cause.
    GaveUp(String),
}

/// The steps of publishing, in order. The check run concludes once they are done.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Step {
    /// The round is taken into the ledger. From then on its findings outlast it.
    Ledger,
    Review,
    Summary,
    Delta,
    Done,
}

/// Something that the forge would not do in publishing, with its words.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum PublishWarning {
    ApprovalStands(String),
    BlockStands(String),
    CommentsRefused(String),
    ReviewRefused(String),
    /// The pull request is our own, so the review could only comment.
    OwnPullRequest,
    /// The repository does not let a CI job approve, so the review could only comment.
    JobMayNotApprove,
}

impl PublishWarning {
    /// Whether the forge did not take the review's approval or request for changes.
    pub(crate) fn is_refused_verdict(&self) -> bool {
        matches!(self, Self::ReviewRefused(_) | Self::OwnPullRequest | Self::JobMayNotApprove)
    }
}

/// A writer's `/override`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Override {
    pub by: Login,
    pub reason: String,
}

/// The override of a review, with what it takes to find the files that were left unread.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct ReviewOverride {
    pub given: Override,
    /// The review, and the attempt that stored its report.
    pub review: Id,
    pub attempt: u32,
    pub head: Sha,
    pub base_commit: Sha,
}
