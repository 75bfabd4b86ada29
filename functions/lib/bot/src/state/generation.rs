//! One generation of an open pull request: what is to be reviewed, and how far that has come.

use jiff::Timestamp;
use nitless_forge::{Login, Sha};
use serde::{Deserialize, Serialize};

use super::{Override, Publication, Request, Retry};
use crate::render;
use crate::verdict::Facts;

/// An attempt that may still have calls in flight, whose answers are worth waiting for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct SupersededAttempt {
    pub generation: u64,
    pub attempt: u32,
    pub at: Timestamp,
}

/// A generation of an open pull request.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Generation {
    pub subject: Subject,
    /// When the generation began.
    pub since: Timestamp,
    /// The id of the event that began it.
    pub delivery: String,
    /// How many generations before it, in a row, fell short for an outage.
    pub retries: usize,
    /// What the generations that it follows by itself have used of the ceiling on tokens.
    pub tokens_used: usize,
    pub author: Option<Login>,
    /// What it was asked for by, if it was.
    pub request: Option<Request>,
    /// Who has published its draft, if it had one.
    pub editor: Option<Login>,
    /// Set while its review waits for evidence from CI.
    #[serde(default, rename = "vigil")]
    pub ci_wait: Option<CiWait>,
    /// The override of a head that `/pause` has left unread.
    #[serde(default)]
    pub pause_override: Option<Override>,
    pub phase: Phase,
}

/// A wait for the artifacts and checks that a repository names.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct CiWait {
    #[serde(rename = "look_at")]
    pub poll_at: Timestamp,
    /// Until when workflows may yet start. After that, none that is not running will upload anything.
    pub grace_ends: Timestamp,
    /// When the review starts without them.
    pub until: Timestamp,
}

/// What a review is of. New commits on the base branch do not change it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Subject {
    pub head: Sha,
    pub base_ref: String,
    /// The count in [`super::Base::rewrites`].
    #[serde(default)]
    pub base_rewrites: u32,
}

/// How far a generation has come.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Phase {
    /// It gets no review.
    Skipped(Skip),
    /// A worker has it, or soon will.
    Running(Attempt),
    /// Its review has ended, and waits for a person. The ledger knows nothing of it yet.
    Drafted { publication: Publication, is_advisory: bool },
    /// Its review has ended, and is published or being published.
    Reviewed(Publication),
    /// Its review has ended in shadow mode, and stays in the store.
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
    NotRequested,
    /// A writer has discarded its draft. As with an override, an author does not pass their own check.
    Discarded {
        by: Login,
        passes: bool,
    },
    /// Only talk has told us of it. It gets no check, as if we had not heard of it.
    Unannounced,
}

impl Skip {
    /// It, as it is put into words.
    pub(crate) fn reason(&self) -> render::Skip<'_> {
        match self {
            Self::Paused => render::Skip::Paused,
            Self::Draft => render::Skip::Draft,
            Self::IgnoredAuthor(login) => render::Skip::IgnoredAuthor(login.as_str()),
            Self::PausedHere => render::Skip::PausedHere,
            Self::ExcludedLabel(label) => render::Skip::ExcludedLabel(label),
            Self::MissingLabel => render::Skip::MissingLabel,
            Self::IgnoredBase => render::Skip::Base("WEBHOOK_IGNORED_BASE_BRANCHES"),
            Self::UnlistedBase => render::Skip::Base("WEBHOOK_BASE_BRANCHES"),
            Self::Discarded { by, .. } => render::Skip::Discarded(by.as_str()),
            Self::Fork => render::Skip::Fork,
            Self::NotRequested | Self::Unannounced => render::Skip::NotRequested,
        }
    }
}

/// The current try at a generation's review, or at reading a comment.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Attempt {
    /// Counts from 1, hand-offs included.
    pub number: u32,
    /// How many earlier attempts failed or died.
    pub failures: u32,
    /// How many others ran out of time or met the forge's rate limit.
    pub hand_offs: u32,
    /// Whether any has had to wait for the model.
    pub has_waited: bool,
    /// The earliest that a worker should take it up.
    pub start_at: Timestamp,
    /// When the queue last took it.
    pub sent_at: Option<Timestamp>,
}

impl Attempt {
    pub(crate) fn first(start_at: Timestamp) -> Self {
        Self { number: 1, failures: 0, hand_offs: 0, has_waited: false, start_at, sent_at: None }
    }
}
