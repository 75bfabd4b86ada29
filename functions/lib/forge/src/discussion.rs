//! What people say on a pull request, and the threads that they say it in.

use async_trait::async_trait;
use jiff::Timestamp;
use nitless_core::RepoPath;
use nitless_core::change::Side;
use serde::{Deserialize, Serialize};

use crate::{CommentId, Login, PostedReview, PullNumber, Result};

/// The talk on a repository's pull requests.
#[async_trait]
pub trait Discussion: Send + Sync {
    /// One comment, by anyone, unless it has been deleted.
    async fn comment(&self, comment: CommentRef) -> Result<Option<UserComment>>;

    /// Everybody's comments on a pull request's lines, oldest first.
    async fn line_comments(&self, number: PullNumber) -> Result<Vec<UserComment>>;

    /// Who has given a comment on lines a thumbs-down.
    async fn dislikers(&self, comment: CommentId) -> Result<Vec<Login>>;

    /// Every thread on a pull request's lines.
    async fn threads(&self, number: PullNumber) -> Result<Vec<Thread>>;

    /// Shows that a comment has been seen. Doing so twice shows it once.
    async fn acknowledge(&self, comment: CommentRef) -> Result<()>;

    /// Adds to the thread that a comment on lines began.
    async fn create_reply(&self, number: PullNumber, thread: CommentId, body: &str) -> Result<()>;

    /// Replaces the text of a comment on lines.
    async fn edit_line_comment(&self, comment: CommentId, body: &str) -> Result<()>;

    /// Marks a thread as resolved. It is [`Forbidden`](crate::ForgeError::Forbidden) to an App that
    /// may not write to the repository's contents.
    async fn resolve_thread(&self, thread: &Thread) -> Result<()>;

    /// Folds a review away as outdated.
    async fn fold_review(&self, review: &PostedReview) -> Result<()>;

    /// The names of the repository's labels.
    async fn labels(&self) -> Result<Vec<String>>;

    /// Puts labels on a pull request, and creates any that the repository lacks.
    async fn add_labels(&self, number: PullNumber, labels: &[String]) -> Result<()>;

    /// Takes a label off a pull request. It is no error if it is not there.
    async fn remove_label(&self, number: PullNumber, label: &str) -> Result<()>;
}

/// Names a comment. The two kinds are numbered apart.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct CommentRef {
    /// Its id.
    pub id: CommentId,
    /// Whether it is on lines, and not in the conversation.
    pub is_on_lines: bool,
}

/// A comment, by anyone.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct UserComment {
    /// Its id.
    pub id: CommentId,
    /// Who wrote it, unless the account is gone.
    pub author: Option<Login>,
    /// Whether that is a bot, ourselves included.
    pub is_by_bot: bool,
    /// When it was written.
    pub at: Timestamp,
    /// Its text.
    pub body: String,
    /// How many have given it a thumbs-down.
    pub dislikes: u64,
    /// Its lines, if it is on any.
    pub place: Option<ThreadPlace>,
}

/// Where a comment on lines is.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ThreadPlace {
    /// The comment that began its thread, which may be itself.
    pub thread: CommentId,
    /// The file.
    pub path: RepoPath,
    /// The version of the file that the line counts in.
    pub side: Side,
    /// Its last line, unless a later push made it outdated.
    pub line: Option<u32>,
}

/// A thread of comments on lines.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Thread {
    /// What the forge knows it by.
    pub handle: String,
    /// The comment that began it.
    pub first: CommentId,
    /// Whether it is marked as resolved.
    pub is_resolved: bool,
    /// The person who marked it, if it was one.
    pub resolved_by: Option<Login>,
}
