//! Reviews and comments: those to be posted, and those read back.

use nitless_core::{RepoPath, Side};
use serde::{Deserialize, Serialize};
use url::Url;

use crate::{CommentId, ReviewId, Sha};

/// The longest text that a review or a comment may have.
pub const MAX_BODY_CHARS: usize = 65_536;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct NewReview {
    /// The commit that was reviewed, which the comments' line numbers refer to.
    pub commit: Sha,
    pub event: ReviewEvent,
    /// The review's text. Only an approval may have none.
    pub body: String,
    pub comments: Vec<NewInlineComment>,
}

/// Whether a review approves the pull request, requests changes, or only comments.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ReviewEvent {
    /// The pull request may be merged.
    Approve,
    /// The pull request should not be merged yet.
    RequestChanges,
    /// The review only comments. An earlier approval or request for changes stays in force.
    Comment,
}

/// A line comment to post with a new review. Its lines must all be in one hunk of the diff.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct NewInlineComment {
    /// The file, by its path after the change.
    pub path: RepoPath,
    /// The version of the file that `start_line` and `line` refer to.
    pub side: Side,
    /// The first line that the comment covers. It equals `line` if the comment is on one line.
    pub start_line: u32,
    pub line: u32,
    pub body: String,
}

/// A review, as read from the forge.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PostedReview {
    pub id: ReviewId,
    /// The review's GraphQL node id on GitHub. It is empty on Gitea.
    pub handle: String,
    pub state: ReviewState,
    /// The reviewed commit, unless the forge has since dropped it.
    pub commit: Option<Sha>,
    pub body: String,
    /// The review's page.
    pub url: Url,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ReviewState {
    /// The review was started and never submitted.
    Pending,
    /// The review only comments.
    Commented,
    Approved,
    ChangesRequested,
    /// The review's approval or request for changes was withdrawn.
    Dismissed,
}

/// A line comment, as read from the forge.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct InlineComment {
    pub id: CommentId,
    /// The review that the comment belongs to.
    pub review: Option<ReviewId>,
    pub path: RepoPath,
    /// The last line that the comment is on. `None` if the forge gives none, as GitHub does once a later push has made
    /// the comment outdated.
    pub line: Option<u32>,
    pub body: String,
    /// The comment's page.
    pub url: Url,
}

/// A comment in a pull request's conversation.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Comment {
    pub id: CommentId,
    pub body: String,
    /// The comment's page.
    pub url: Url,
}
