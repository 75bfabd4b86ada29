//! The handling of one comment, from reading it to replying.

use std::time::Duration;

use jiff::Timestamp;
use nitless_core::model::Task;
use nitless_engine::Proposal;
use nitless_engine::tasks::reply::Response;
use nitless_forge::{CommentId, CommentRef, Sha};
use serde::{Deserialize, Serialize};

use super::{Attempt, Override, Request};

/// A comment that is being seen to. They are taken one at a time, in the order of their ids.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct CommentJob {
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
    #[serde(rename = "obey")]
    Handle(Option<CommentAnalysis>),
    /// A worker has it, or soon will.
    Asking(Attempt),
    /// It gets this reply, in a thread or else in the conversation.
    Reply { thread: Option<CommentId>, body: String },
    /// It gets the offer that this attempt has stored.
    #[serde(rename = "deliver")]
    PostResult { attempt: u32 },
    /// Earlier answers to its task are taken back.
    #[serde(rename = "retire")]
    HideOldResults,
    /// It is marked as done.
    Close,
}

impl Stage {
    /// The stage of a job whose question or task failed. The comment is handled again, to report the `cause`.
    pub(crate) fn failed(cause: String) -> Self {
        Self::Handle(Some(CommentAnalysis::failed(cause)))
    }
}

/// What a task has come to.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct TaskResult {
    pub proposal: Proposal,
    /// The commit that was read.
    pub head: Sha,
    pub elapsed: Duration,
}

/// What the model made of a comment.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct CommentAnalysis {
    /// Each with the id of the finding that it is about.
    pub responses: Vec<(Option<String>, Response)>,
    /// Why any is missing.
    pub failure: Option<String>,
}

impl CommentAnalysis {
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
pub(crate) struct CommentOutcome {
    /// What is left to do for it.
    pub stage: Stage,
    pub effect: Option<CommentEffect>,
    /// Whether the ledger may have changed.
    pub may_have_decided: bool,
}

/// What a comment changes in the state.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum CommentEffect {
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
