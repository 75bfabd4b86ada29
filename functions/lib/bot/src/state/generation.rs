//! One generation of an open pull request: what is to be reviewed, and how far that has come.

use jiff::Timestamp;
use nitless_forge::{Login, Sha};
use serde::{Deserialize, Serialize};

use super::{Override, Publication, Retry, ReviewRequest};
use crate::verdict::Facts;

/// An attempt of an earlier generation whose model calls may still be running. Waiting for their answers avoids paying
/// twice.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct SupersededAttempt {
    pub generation: u64,
    pub attempt: u32,
    pub at: Timestamp,
}

/// The period in which one review of an open pull request is wanted.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Generation {
    pub subject: Subject,
    pub since: Timestamp,
    /// The ID of the event that began the generation.
    pub delivery: String,
    /// How many generations in a row before this one were incomplete because of an outage.
    pub retries: usize,
    /// How many generations in a row, up to this one, began only to check an edited description.
    #[serde(default)]
    pub rechecks: usize,
    /// The tokens used by the earlier generations that this one retries. They count against the review's token limit.
    pub tokens_used: usize,
    pub author: Option<Login>,
    /// The person's request for a review that this generation serves, if any. It may be carried over from an earlier
    /// generation, as after a push or for a retry.
    pub request: Option<ReviewRequest>,
    /// Who published the generation's review, if it waited for a person to do so.
    pub editor: Option<Login>,
    /// Set while the review waits for results from CI.
    #[serde(default, rename = "vigil")]
    pub ci_wait: Option<CiWait>,
    /// The `/override` command that made the check pass although `/pause` prevented this head's review.
    #[serde(default)]
    pub pause_override: Option<Override>,
    /// A hash of the pull request's title and description when the generation began.
    #[serde(default)]
    pub description: Option<u64>,
    pub phase: Phase,
}

/// A review's wait for the CI artifacts and checks that the repository's settings name.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct CiWait {
    #[serde(rename = "look_at")]
    pub poll_at: Timestamp,
    /// Until this time, the review waits even if no CI workflow is running, since one may still start.
    pub grace_ends: Timestamp,
    /// When the review stops waiting and starts, even if CI results are still missing.
    pub until: Timestamp,
}

/// The head commit and the base branch that a review covers. Ordinary new commits on the base branch do not change this
/// value.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Subject {
    pub head: Sha,
    pub base_ref: String,
    /// How many times the base branch had been force-pushed, from [`super::Base::rewrites`].
    #[serde(default)]
    pub base_rewrites: u32,
}

/// The state of a generation's review: skipped, running, waiting as a draft, or ended.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Phase {
    /// The generation gets no review.
    Skipped(Skip),
    /// A worker is running the review, or soon will.
    Running(Attempt),
    /// The review has ended, and waits for a person to publish it. Its findings are not in the ledger yet.
    /// `is_advisory` says that it will only comment, and neither approve nor block.
    Drafted { publication: Publication, is_advisory: bool },
    /// The review has ended, and is published or being published.
    Reviewed(Publication),
    /// The review has ended in shadow mode, so it is stored and not posted. The values are the facts behind its
    /// verdict, and its scheduled retry, if any.
    Recorded(Facts, Option<Retry>),
}

/// Why a generation gets no review.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Skip {
    Paused,
    Draft,
    IgnoredAuthor(Login),
    /// A comment has paused this pull request.
    PausedHere,
    ExcludedLabel(String),
    MissingLabel,
    IgnoredBase,
    UnlistedBase,
    Fork,
    /// The title has this phrase of the repository's `triggers.ignored-titles`.
    IgnoredTitle(String),
    NotRequested,
    /// The person `by` discarded the draft review. `passes` says whether the check run then passes. It is false if `by`
    /// opened or pushed to the pull request (as with `/override`), or if an earlier verdict is to be restored.
    Discarded {
        by: Login,
        passes: bool,
    },
    /// The only events about the pull request were comments, which must not start a review. It gets no check run.
    Unannounced,
}

/// One worker's try at a generation's review, or at a comment's question or task (such as `/describe`).
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Attempt {
    /// The attempt's number, from 1. Earlier attempts count even if they only ran out of time.
    pub number: u32,
    /// How many earlier attempts failed or died.
    pub failures: u32,
    /// How many earlier attempts ran out of time or met the forge's rate limit.
    pub hand_offs: u32,
    /// Whether a worker has postponed this attempt or an earlier one, for example because the model was busy.
    pub has_waited: bool,
    /// The earliest time at which a worker should start the attempt.
    pub start_at: Timestamp,
    /// When the attempt was last sent to the work queue.
    pub sent_at: Option<Timestamp>,
}

impl Attempt {
    pub(crate) fn first(start_at: Timestamp) -> Self {
        Self { number: 1, failures: 0, hand_offs: 0, has_waited: false, start_at, sent_at: None }
    }
}
