//! One generation of a pull request, as the history has it.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use jiff::Timestamp;
use nitless_engine::report::{Outcome, Risk};
use nitless_forge::{Login, RepoName, Sha};
use serde::{Deserialize, Serialize};

use super::Usage;
use crate::render::{Check, CheckText};
use crate::state::Skip;

/// Names a review within its repository. Generations count from 1 again once a state has expired, so
/// its time is part of it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Id {
    /// The pull request's number.
    pub number: u64,
    millisecond: u64,
    pub(crate) generation: u64,
}

impl Id {
    pub(crate) fn new(number: u64, since: Timestamp, generation: u64) -> Self {
        Self { number, millisecond: since.as_millisecond().unsigned_abs(), generation }
    }

    /// The path of its page on the dashboard.
    pub fn page(self, repo: &RepoName) -> String {
        format!("/reviews/{repo}/{self}")
    }

    /// A text by which the newest of a repository's reviews sorts first.
    pub(crate) fn by_time(self) -> String {
        format!("{:016x}#{:x}#{}", !self.millisecond, !self.generation, self.number)
    }

    /// The same among those of one pull request.
    pub(crate) fn by_pull(self) -> String {
        format!("{}#{:016x}#{:x}", self.number, !self.millisecond, !self.generation)
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}-{}", self.number, self.millisecond, self.generation)
    }
}

impl FromStr for Id {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        let parts: Result<Vec<u64>, _> = text.splitn(3, '-').map(str::parse).collect();
        let [number, millisecond, generation] = parts.map_err(drop)?.try_into().map_err(drop)?;
        Ok(Self { number, millisecond, generation })
    }
}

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
