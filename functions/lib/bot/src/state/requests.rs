//! What people have asked for: by comment, by label or on the dashboard.

use jiff::Timestamp;
use nitless_events::{PullRef, ReviewDigest};
use nitless_forge::{CommentId, Login};
use serde::{Deserialize, Serialize};

/// The most characters kept of the text after `/review`, or of the reason after `/override`.
pub(crate) const MAX_ARGUMENT_CHARS: usize = 2_000;

/// What people have asked the bot to do on one pull request, such as to review it or to pause.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct UserRequests {
    /// A review that has been asked for, and has not begun.
    pub request: Option<ReviewRequest>,
    /// The newest `/pause` or `/resume`.
    pub pause: Option<PauseCommand>,
    pub label: RequestLabel,
    /// A person's choice to publish or discard a draft review. It takes effect once control has read the pull request
    /// from the forge.
    pub decision: Option<DraftDecision>,
    /// Whether Nitless has received only comment events for the pull request, for example because it was opened before
    /// the App was installed. No review starts automatically then.
    pub is_unannounced: bool,
    /// How many comments have got an answer from the model.
    pub answers: usize,
    /// How many times the bot has replied to people with no permission on this pull request.
    pub helps: usize,
    /// The names of the unknown commands that have got a hint on this pull request.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub hinted: Vec<String>,
    /// The reviews that people have just submitted, in whose texts control still has to look for commands.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub reviews: Vec<ReviewDigest>,
}

impl UserRequests {
    pub(crate) fn is_paused(&self) -> bool {
        self.pause.is_some_and(|command| command.pauses)
    }
}

/// A `/pause` or `/resume` comment. These are ordered by time before ID, because inline comments and conversation
/// comments have separate ID sequences.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(into = "(Timestamp, CommentId, bool)")]
pub(crate) struct PauseCommand {
    pub at: Timestamp,
    pub comment: CommentId,
    pub pauses: bool,
}

// The stored form is an array, which serde reads back into the fields in their order.
impl From<PauseCommand> for (Timestamp, CommentId, bool) {
    fn from(command: PauseCommand) -> Self {
        (command.at, command.comment, command.pauses)
    }
}

/// A person's request for a review. It overrules the settings for when to review, but not a pause.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct ReviewRequest {
    /// A text that is added to the journal's keys, so that the model is asked again and no stored answer is reused.
    pub salt: String,
    /// The paths or the topic that the person asked to review, redacted. An empty text asks for the whole change.
    /// `None` asks only for what no round has read yet.
    #[serde(rename = "words")]
    pub focus: Option<String>,
    /// Whether the review waits for a person to publish it, even if `REVIEW_HOLD` is off.
    #[serde(default)]
    pub is_draft: bool,
}

/// A person's decision to publish or discard one generation's draft review.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct DraftDecision {
    pub generation: u64,
    pub by: Login,
    pub publishes: bool,
}

impl ReviewRequest {
    /// A request to review the whole change again, including what earlier rounds have read. `salt` is added to the
    /// journal's keys, so that the model's earlier answers are not reused.
    pub(crate) fn full(salt: &str) -> Self {
        Self { salt: salt.to_owned(), focus: Some(String::new()), is_draft: false }
    }
}

/// Whether the label that asks for a review is on the pull request, and whether control still has to remove it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum RequestLabel {
    #[default]
    Absent,
    /// The request label has started a review, and control still has to remove it from the pull request.
    #[serde(rename = "heeded")]
    Consumed,
    /// The request label has started a review, and stays on because removing it failed or the bot is in shadow mode.
    Stuck,
}

/// A dashboard user's request to review a pull request, or to publish or discard its draft review. It is stored until
/// control reads it, and a pull request has at most one.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct DashboardRequest {
    pub pull: PullRef,
    #[serde(rename = "asks")]
    pub kind: DashboardCommand,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum DashboardCommand {
    Review(ReviewRequest),
    Decide(DraftDecision),
}
