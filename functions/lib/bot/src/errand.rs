//! What people have asked of a pull request's state, and the one comment that is being seen to.

use std::time::Duration;

use jiff::Timestamp;
use nitless_core::model::Task;
use nitless_engine::Proposal;
use nitless_engine::tasks::reply::Response;
use nitless_forge::{CommentId, CommentRef, Login, Sha};
use serde::{Deserialize, Serialize};

use crate::state::{Attempt, Override};

/// The most that is kept of a focus, or of the reason for an override.
pub(crate) const MAX_WORDS_CHARS: usize = 2_000;

/// What people want of a pull request.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Wishes {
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

impl Wishes {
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
    pub words: Option<String>,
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
        Self { salt: salt.to_owned(), words: Some(String::new()), is_draft: false }
    }
}

/// What has become of the label that asks for a review.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Label {
    #[default]
    Absent,
    /// It has had its effect, and is to be taken off.
    Heeded,
    /// It has had its effect, and stays on.
    Stuck,
}

/// A comment that is being seen to. They are taken one at a time, in the order of their ids.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Errand {
    pub comment: CommentRef,
    pub stage: Stage,
    /// The task that it has been found to ask for.
    #[serde(default)]
    pub task: Option<Task>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Stage {
    /// It is read and obeyed: first by itself, and again with the model's reading if it needed one.
    Obey(Option<Reading>),
    /// A worker has it, or soon will.
    Asking(Attempt),
    /// It gets this reply, in a thread or else in the conversation.
    Reply { thread: Option<CommentId>, body: String },
    /// It gets the offer that this attempt has stored.
    Deliver { attempt: u32 },
    /// Earlier answers to its task are taken back.
    Retire,
    /// It is marked as done.
    Close,
}

/// What a task has come to.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Offer {
    pub proposal: Proposal,
    /// The commit that was read.
    pub head: Sha,
    pub elapsed: Duration,
}

/// What the model made of a comment.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Reading {
    /// Each with the id of the finding that it is about.
    pub responses: Vec<(Option<String>, Response)>,
    /// Why any is missing.
    pub failure: Option<String>,
}

impl Reading {
    pub(crate) fn failed(cause: String) -> Self {
        Self { responses: Vec::new(), failure: Some(cause) }
    }

    pub(crate) fn on(&self, finding: Option<&str>) -> Result<&Response, &str> {
        let own = self.responses.iter().find(|(id, _)| id.as_deref() == finding);
        let failure = self.failure.as_deref().unwrap_or("the comment was edited meanwhile");
        own.map(|(_, response)| response).ok_or(failure)
    }
}

/// What obeying a comment comes to.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Obeyed {
    /// What is left to do for it.
    pub stage: Stage,
    pub wish: Option<Wish>,
    /// Whether the ledger may have changed.
    pub may_have_decided: bool,
}

/// What a comment changes in the state.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Wish {
    Review(Request),
    Task(Task),
    /// A comment of this time pauses, or resumes.
    Pause(Timestamp, bool),
    /// The summary is to be posted again.
    Summary,
    /// A writer passes the check, for a reason.
    Override(Override),
    /// It has used up one of the answers.
    Answer,
    /// It has used up one of the replies to strangers.
    Help,
}
