//! The handling of one comment, from reading it to replying.

use std::time::Duration;

use nitless_core::Task;
use nitless_engine::Proposal;
use nitless_engine::report::proposal::Suggestion;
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
    /// Whether the task's result is written into the pull request's description, as `/describe apply` asks.
    #[serde(default)]
    pub applies: bool,
}

/// A fix that the bot offered in a reply, and that needs an inline comment of its own to be committed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct ReplyFix {
    pub suggestion: Suggestion,
    /// The commit whose lines the fix replaces.
    pub head: Sha,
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
    /// conversation. After that it posts `fix`, if there is one.
    Reply {
        thread: Option<CommentId>,
        body: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        fix: Option<Box<ReplyFix>>,
    },
    /// Control posts the fix that its reply offered, on the lines of that fix.
    PostFix(Box<ReplyFix>),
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
    /// The commit that the model read.
    #[serde(default)]
    pub head: Option<Sha>,
}

impl CommentAnalysis {
    pub(crate) fn failed(cause: String) -> Self {
        Self { failure: Some(cause), ..Self::default() }
    }

    /// The model's response about the finding with this ID, or, for `None`, the one that concerns no finding. The error
    /// says why there is no such response.
    pub(crate) fn on(&self, finding: Option<&str>) -> Result<&Response, &str> {
        let own = self.responses.iter().find(|(id, _)| id.as_deref() == finding);
        let failure =
            self.failure.as_deref().unwrap_or("the comment was edited while it was being read");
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
    /// The comment starts a task. With `applies`, its result is written into the pull request's description.
    Task {
        task: Task,
        applies: bool,
    },
    Pause(PauseCommand),
    /// A `/summary` command found no summary comment, so control has to post the summary again.
    Summary,
    /// A person with write access passes the check with `/override`, and gives a reason.
    Override(Override),
    /// The comment gets an answer from the model, which counts toward `REVIEW_MAX_REPLIES`.
    Answer,
    /// The bot replied to a person with no permission. A pull request gets a limited number of such replies.
    Help,
    /// The bot gave a hint about the unknown command with this name, which gets no second hint.
    Hint(String),
}
