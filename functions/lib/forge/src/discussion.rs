//! The comments, threads and labels of a pull request.

use async_trait::async_trait;
use jiff::Timestamp;
use nitless_core::{RepoPath, Side};
use serde::{Deserialize, Serialize};

use crate::{CommentId, Login, PostedReview, PullNumber, Result};

/// The comments, threads and labels of a repository's pull requests.
#[async_trait]
pub trait Discussion: Send + Sync {
    /// Reads one comment on a pull request, by any author. `None` if it has been deleted, and for any line comment on
    /// Gitea.
    async fn comment(&self, number: PullNumber, comment: CommentRef)
    -> Result<Option<UserComment>>;

    /// The texts of everybody's submitted reviews of a pull request, oldest first.
    async fn review_texts(&self, number: PullNumber) -> Result<Vec<UserComment>>;

    /// Replaces a pull request's description.
    async fn edit_description(&self, number: PullNumber, body: &str) -> Result<()>;

    /// Everybody's comments on a pull request's lines, oldest first.
    async fn line_comments(&self, number: PullNumber) -> Result<Vec<UserComment>>;

    /// The users who have given a line comment a thumbs-down.
    async fn dislikers(&self, comment: CommentId) -> Result<Vec<Login>>;

    /// Every thread on a pull request's lines. On Gitea, each line comment is returned as a thread of its own.
    async fn threads(&self, number: PullNumber) -> Result<Vec<Thread>>;

    /// Reacts to a comment, to show that we have seen it. A second call adds no second reaction. The text of a
    /// review gets none.
    async fn acknowledge(&self, comment: CommentRef) -> Result<()>;

    /// Replies in the thread that starts with the line comment `thread`.
    async fn create_reply(&self, number: PullNumber, thread: CommentId, body: &str) -> Result<()>;

    /// Replaces the text of a line comment.
    async fn edit_line_comment(&self, comment: CommentId, body: &str) -> Result<()>;

    /// Marks a thread as resolved. Fails with [`Forbidden`](crate::ForgeError::Forbidden) for an App that may
    /// not write to the repository's contents.
    async fn resolve_thread(&self, thread: &Thread) -> Result<()>;

    /// Collapses a review on the pull request's page, and marks it as outdated.
    async fn hide_review(&self, review: &PostedReview) -> Result<()>;

    async fn labels(&self) -> Result<Vec<String>>;

    /// Puts labels on a pull request, and creates any that the repository lacks.
    async fn add_labels(&self, number: PullNumber, labels: &[String]) -> Result<()>;

    /// Removes a label from a pull request. Succeeds if the label is not there.
    async fn remove_label(&self, number: PullNumber, label: &str) -> Result<()>;
}

/// Identifies a comment. Each kind of comment has its own sequence of ids.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "StoredCommentRef", into = "StoredCommentRef")]
pub struct CommentRef {
    pub id: CommentId,
    pub kind: CommentKind,
}

/// Where on a pull request a person wrote a text.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CommentKind {
    Conversation,
    /// A comment on lines of code.
    Lines,
    /// The text that was submitted with a review.
    Review,
}

#[derive(Serialize, Deserialize)]
struct StoredCommentRef {
    id: CommentId,
    is_on_lines: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    is_review: bool,
}

impl From<StoredCommentRef> for CommentRef {
    fn from(stored: StoredCommentRef) -> Self {
        let kind = match stored {
            StoredCommentRef { is_review: true, .. } => CommentKind::Review,
            StoredCommentRef { is_on_lines: true, .. } => CommentKind::Lines,
            StoredCommentRef { .. } => CommentKind::Conversation,
        };
        Self { id: stored.id, kind }
    }
}

impl From<CommentRef> for StoredCommentRef {
    fn from(CommentRef { id, kind }: CommentRef) -> Self {
        Self { id, is_on_lines: kind == CommentKind::Lines, is_review: kind == CommentKind::Review }
    }
}

/// A comment on a pull request, by any author.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct UserComment {
    pub id: CommentId,
    /// The comment's author. `None` if the account has been deleted, or if Gitea Actions wrote the comment.
    pub author: Option<Login>,
    /// Whether the forge shows the author as a bot. On Gitea, it is true only for a deleted account, Gitea Actions, and
    /// Nitless's own comments in the conversation and its reviews.
    pub is_by_bot: bool,
    pub at: Timestamp,
    pub body: String,
    /// The number of thumbs-down reactions. It is always 0 on Gitea.
    pub dislikes: u64,
    /// The position of a line comment. `None` for any other comment.
    pub place: Option<ThreadPosition>,
}

/// The thread, file and line that a comment on code belongs to.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ThreadPosition {
    /// The first comment of the thread. It may be this comment.
    pub thread: CommentId,
    pub path: RepoPath,
    /// The version of the file that `line` refers to.
    pub side: Side,
    /// The first line that the comment is on. `None` if it is on one line, or is outdated.
    pub start_line: Option<u32>,
    /// The last line that the comment is on. `None` if the forge gives none, as GitHub does once a later push has made
    /// the comment outdated.
    pub line: Option<u32>,
}

/// A thread of line comments.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Thread {
    /// The id by which the forge resolves the thread: GitHub's GraphQL node id. It is empty on Gitea.
    pub handle: String,
    /// The thread's first comment.
    pub first: CommentId,
    pub is_resolved: bool,
    /// Who resolved the thread, if a person did.
    pub resolved_by: Option<Login>,
}
