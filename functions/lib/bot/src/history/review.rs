//! The history's records of a review and of its model calls.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use nitless_engine::{Finding, Outcome, Risk};
use nitless_forge::{Login, Sha};
use serde::{Deserialize, Serialize};

use super::{FailedPost, Usage};
use crate::render::{Check, CheckText};
use crate::state::{Id, Skip};

/// The state of a review in the dashboard's history, such as running or skipped, or how it ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[derive(strum::EnumString, strum::IntoStaticStr, strum::VariantArray)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Kind {
    /// The review read every part of the change that it was meant to read.
    Reviewed,
    /// Some of the change was not read.
    Partial,
    /// The review could read no part of the change.
    Failed,
    /// The review did not run: the change had nothing to read, or a limit prevented it.
    Declined,
    /// The review was skipped, because of the trigger settings or a pause.
    Skipped,
    /// A worker is running the review, or soon will.
    Running,
    /// The review has ended, and waits for a person with write access to publish or discard it.
    Draft,
    /// A person with write access has discarded the review instead of publishing it.
    Discarded,
    /// A newer generation began before the review was published.
    Superseded,
    /// The pull request closed before the review was published.
    Closed,
}

impl From<Outcome> for Kind {
    fn from(outcome: Outcome) -> Self {
        match outcome {
            Outcome::Reviewed => Self::Reviewed,
            Outcome::Partial => Self::Partial,
            Outcome::Declined => Self::Declined,
            Outcome::Failed => Self::Failed,
        }
    }
}

/// What the dashboard keeps of one generation's review. Its size does not depend on the size of the pull request.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Review {
    pub id: Id,
    pub kind: Kind,
    /// The pull request's title when the review began, redacted.
    pub title: String,
    /// Who opened the pull request.
    pub author: Option<Login>,
    /// The commit under review.
    pub head: Sha,
    /// When the review was first wanted or skipped, which is when its generation began.
    pub since: Timestamp,
    /// When a worker first started on the review.
    pub started_at: Option<Timestamp>,
    /// When the review ended, with a report or with a failure. `None` until then.
    pub ended_at: Option<Timestamp>,
    /// Whether the review has ever waited for a person to publish it.
    pub was_draft: bool,
    /// Who published or discarded the review's draft, and when.
    pub decided: Option<(Login, Timestamp)>,
    /// When the review's check run got its verdict. For a review that waited on the dashboard, when it was posted.
    pub published_at: Option<Timestamp>,
    /// The cause of the last failure, if control gave up on the review and it has no report.
    pub cause: Option<String>,
    /// The number of findings in the report, by risk.
    pub findings: BTreeMap<Risk, usize>,
    /// The tokens and cost of the review's model calls, and of calls for comments while it was the newest review.
    pub usage: Usage,
    /// The model that answered the review's first successful call.
    pub model: Option<String>,
    /// The parts of the review that the forge did not accept.
    #[serde(default)]
    pub failed_posts: Vec<FailedPost>,
    /// Whether the daily totals count the review under its present kind. False while it runs, and for a review that an
    /// earlier release has counted under its outcome.
    #[serde(default)]
    pub(crate) is_counted_by_kind: bool,
    pub(crate) skip: Option<Skip>,
    /// The number of the worker's attempt whose report is this review's result.
    pub(crate) attempt: Option<u32>,
}

impl Review {
    /// The title and text of the check run that say why the review was skipped, or that its draft was discarded. `None`
    /// for any other review.
    pub fn skipped_for(&self) -> Option<CheckText> {
        self.skip.as_ref().map(|skip| Check::Skipped(skip).text())
    }

    /// Whether the review is an unpublished draft, whose findings the pull request's readers have not seen.
    pub fn is_private(&self) -> bool {
        self.was_draft && self.published_at.is_none()
    }
}

pub(super) fn count_by_risk<'a>(
    findings: impl Iterator<Item = &'a Finding>,
) -> BTreeMap<Risk, usize> {
    let mut counts = BTreeMap::new();
    for finding in findings {
        *counts.entry(finding.risk).or_default() += 1;
    }
    counts
}

/// The dashboard's record of one call to a model.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Call {
    /// The model call's purpose, as sent in the `X-Nitless-Stage` request header.
    pub stage: String,
    /// The number of the worker's attempt that made this model call.
    pub attempt: u32,
    pub started_at: Timestamp,
    /// How the model call ended. `None` while it is running, and for ever if its worker died.
    pub end: Option<CallResult>,
}

/// How a model call ended.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CallResult {
    /// The name of the model that answered the call, or, without an answer, of the model that was asked.
    pub model: String,
    /// How long the call took, including its retries.
    pub duration: Duration,
    pub usage: Usage,
    /// The kind of the call's failure, such as `rate_limited`, if it failed.
    pub error: Option<String>,
}
