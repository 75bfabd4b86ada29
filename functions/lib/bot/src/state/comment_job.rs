//! The handling of one comment, from reading it to replying.

use std::time::Duration;

use nitless_core::Task;
use nitless_engine::Proposal;
use nitless_engine::tasks::reply::Response;
use nitless_forge::{CommentId, CommentRef, Sha};
use serde::{Deserialize, Serialize};

use super::{Attempt, Override, PauseCommand, ReviewRequest};

/// A comment that control is handling. Comments are handled one at a time, in the order of their IDs.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct CommentJob {
    pub comment: CommentRef,
    pub stage: CommentStage,
    /// The task that the comment asks for, such as `/describe`, once that is known.
    #[serde(default)]
    pub task: Option<Task>,
}

/// The next step in handling a comment.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum CommentStage {
    /// Control reads the comment and acts on it. If that needs the model, this stage runs again with the model's
    /// analysis, which is `None` the first time.
    #[serde(rename = "obey")]
    Handle(Option<CommentAnalysis>),
    /// A worker is running the comment's question or task, or soon will.
    #[serde(rename = "asking")]
    Running(Attempt),
    /// Control posts `body` as a reply to the inline comment `thread`, or, for `None`, in the pull request's
    /// conversation.
    Reply { thread: Option<CommentId>, body: String },
    /// Control posts the task's result. `attempt` is the number of the worker's attempt that stored it.
    #[serde(rename = "deliver")]
    PostResult { attempt: u32 },
    /// Control replaces the text of earlier posted results of the same task with a note that there is a newer one.
    #[serde(rename = "retire")]
    HideOldResults,
    /// Control marks the comment as handled.
    Close,
}

impl CommentStage {
    /// The stage for a comment whose question or task failed. In it, control handles the comment again, to report
    /// `cause`.
    pub(crate) fn failed(cause: String) -> Self {
        Self::Handle(Some(CommentAnalysis::failed(cause)))
    }
}

/// The result of a task such as `/describe`, which a worker stores and control posts.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct TaskResult {
    pub proposal: Proposal,
    /// The head commit that the task read.
    pub head: Sha,
    pub elapsed: Duration,
}

/// The model's responses to a person's comment, such as an answer or a check of a reason for declining a finding.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct CommentAnalysis {
    /// The model's responses to a comment, each with the ID of the finding that it is about, or `None` if about no
    /// finding.
    pub responses: Vec<(Option<String>, Response)>,
    /// Why the model gave no response to some or all of the comment, if that happened.
    pub failure: Option<String>,
}

impl CommentAnalysis {
    pub(crate) fn failed(cause: String) -> Self {
        Self { responses: Vec::new(), failure: Some(cause) }
    }

    /// The model's response about the finding with this ID, or, for `None`, the one that concerns no finding. The error
    /// says why there is no such response.
    pub(crate) fn on(&self, finding: Option<&str>) -> Result<&Response, &str> {
        let own = self.responses.iter().find(|(id, _)| id.as_deref() == finding);
        let failure = self.failure.as_deref().unwrap_or("the comment was edited meanwhile");
        own.map(|(_, response)| response).ok_or(failure)
    }
}

/// The result of handling a person's comment: its next stage, and what it changes in the pull request's state.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct CommentOutcome {
    pub stage: CommentStage,
    pub effect: Option<CommentEffect>,
    /// Whether the comment may have changed a finding's status, so that control has to read the ledger again.
    pub may_have_decided: bool,
}

/// What a person's comment changes in the pull request's state.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum CommentEffect {
    Review(ReviewRequest),
    Task(Task),
    Pause(PauseCommand),
    /// A `/summary` command found no summary comment, so control has to post the summary again.
    Summary,
    /// A person with write access passes the check with `/override`, and gives a reason.
    Override(Override),
    /// The comment asks the model for an answer, which counts toward `REVIEW_MAX_REPLIES`.
    Answer,
    /// The bot answered `/help` from a person with no permission. A pull request gets a limited number of such replies.
    Help,
}
