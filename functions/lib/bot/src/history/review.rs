//! One generation of a pull request, as the history has it.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use nitless_engine::report::{Outcome, Risk};
use nitless_forge::{Login, Sha};
use serde::{Deserialize, Serialize};

use super::Usage;
use crate::render::{Check, CheckText};
use crate::state::{Id, Skip};

/// How a review stands, or how it ended.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    strum::EnumString,
    strum::IntoStaticStr,
    strum::VariantArray,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Kind {
    /// Everything that was meant to be read was read.
    Reviewed,
    /// Some of it was not.
    Partial,
    /// Nothing could be read.
    Failed,
    /// There was nothing to read, or a cap forbade it.
    Declined,
    /// It was not meant to be made.
    Skipped,
    /// A worker has it, or soon will.
    Running,
    /// It waits for a person.
    Draft,
    /// A person has thrown its draft away.
    Discarded,
    /// A newer generation came first.
    Superseded,
    /// Its pull request closed first.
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

/// A review. Its size does not depend on the pull request's.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Review {
    /// Which.
    pub id: Id,
    /// How it stands.
    pub kind: Kind,
    /// The pull request's title when it began, redacted.
    pub title: String,
    /// Who opened the pull request.
    pub author: Option<Login>,
    /// The commit that it is of.
    pub head: Sha,
    /// When it was called for.
    pub since: Timestamp,
    /// When a worker first took it up.
    pub started_at: Option<Timestamp>,
    /// When it had its result.
    pub ended_at: Option<Timestamp>,
    /// Whether it has been a draft.
    pub was_draft: bool,
    /// Who published or discarded that draft, and when.
    pub decided: Option<(Login, Timestamp)>,
    /// When its check concluded.
    pub published_at: Option<Timestamp>,
    /// Why it has no report, if its attempts ran out.
    pub cause: Option<String>,
    /// How many findings of each risk its report has.
    pub findings: BTreeMap<Risk, usize>,
    /// What its calls used, with those that answered comments while it was the newest.
    pub usage: Usage,
    /// The model that answered its first call.
    pub model: Option<String>,
    pub(crate) skip: Option<Skip>,
    /// The attempt whose report counts.
    pub(crate) attempt: Option<u32>,
}

impl Review {
    /// Why it was skipped, in the words of its check.
    pub fn skipped_for(&self) -> Option<CheckText> {
        self.skip.as_ref().map(|skip| Check::Skipped(skip.reason()).text())
    }

    /// Whether what it found has been kept from the pull request's readers.
    pub fn is_private(&self) -> bool {
        self.was_draft && self.published_at.is_none()
    }
}

/// One call to a model.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Call {
    /// What it was for, as in `X-Nitless-Stage`.
    pub stage: String,
    /// The worker's try that made it.
    pub attempt: u32,
    /// When it began.
    pub started_at: Timestamp,
    /// How it ended. None while it is in flight, and for good if its worker died.
    pub end: Option<Answered>,
}

/// The end of a call.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Answered {
    /// The model that answered, or else the one that was asked.
    pub model: String,
    /// How long it took, its retries included.
    pub duration: Duration,
    /// What it used.
    pub usage: Usage,
    /// The kind of its failure, such as `rate_limited`.
    pub error: Option<String>,
}
