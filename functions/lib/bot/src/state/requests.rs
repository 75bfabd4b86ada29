//! What people have asked for: by comment, by label or on the dashboard.

use jiff::Timestamp;
use nitless_events::PullRef;
use nitless_forge::{CommentId, Login};
use serde::{Deserialize, Serialize};

/// The most that is kept of a focus, or of the reason for an override.
pub(crate) const MAX_ARGUMENT_CHARS: usize = 2_000;

/// What people want of a pull request.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct UserRequests {
    /// A review that has been asked for, and has not begun.
    pub request: Option<Request>,
    /// The newest comment to pause or resume it, and whether that pauses. Its time comes first, since
    /// comments in threads are numbered apart from the others.
    pub pause: Option<(Timestamp, CommentId, bool)>,
    pub label: Label,
    /// What is to become of a draft, once the pull request has been read.
    pub decision: Option<Decision>,
    /// Whether only talk has told us of it, as of one that was open before the App was installed.
    pub is_unannounced: bool,
    /// How many mentions the model has been asked to answer.
    pub answers: usize,
    /// How often somebody with no authority has been sent the help.
    pub helps: usize,
}

impl UserRequests {
    pub(crate) fn is_paused(&self) -> bool {
        self.pause.is_some_and(|(.., pauses)| pauses)
    }
}

/// Somebody's wish for a review, whatever the triggers say.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Request {
    /// Makes the model be asked afresh.
    pub salt: String,
    /// Paths or a focus, redacted. None for a review of only what has not been read.
    #[serde(rename = "words")]
    pub focus: Option<String>,
    /// Whether the review is to wait for a person, even where others do not.
    #[serde(default)]
    pub is_draft: bool,
}

/// A writer's word on the draft of one generation.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Decision {
    pub generation: u64,
    pub by: Login,
    pub publishes: bool,
}

impl Request {
    /// A request to read everything again.
    pub(crate) fn afresh(salt: &str) -> Self {
        Self { salt: salt.to_owned(), focus: Some(String::new()), is_draft: false }
    }
}

/// What has become of the label that asks for a review.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Label {
    #[default]
    Absent,
    /// It has had its effect, and is to be taken off.
    #[serde(rename = "heeded")]
    Consumed,
    /// It has had its effect, and stays on.
    Stuck,
}

/// A request from the dashboard that control has not read yet. A pull request has at most one.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Order {
    pub pull: PullRef,
    pub asks: Ask,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Ask {
    Review(Request),
    Decide(Decision),
}
