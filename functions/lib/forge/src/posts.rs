//! Reviews and comments: those to be posted, and those read back.

use nitless_core::RepoPath;
use nitless_core::change::Side;
use serde::{Deserialize, Serialize};
use url::Url;

use crate::{CommentId, ReviewId, Sha};

/// The longest text that a review or a comment may have.
pub const MAX_BODY_CHARS: usize = 65_536;

/// A review to submit.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct NewReview {
    /// The commit that was reviewed, which the comments' line numbers refer to.
    pub commit: Sha,
    /// What the review says about merging.
    pub event: ReviewEvent,
    /// Its text, which only an approval can do without.
    pub body: String,
    /// Its comments on lines.
    pub comments: Vec<NewInlineComment>,
}

/// What a review says about merging.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ReviewEvent {
    /// It may be merged.
    Approve,
    /// It should not be merged yet.
    RequestChanges,
    /// Nothing. An earlier approval or request for changes still stands.
    Comment,
}

/// A comment on lines that lie within one hunk.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct NewInlineComment {
    /// The file, by its path after the change.
    pub path: RepoPath,
    /// The version of the file that the numbers refer to.
    pub side: Side,
    /// The first line; equal to `line` for a single one.
    pub start_line: u32,
    /// The last line.
    pub line: u32,
    /// The text.
    pub body: String,
}

/// A review that the forge holds.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PostedReview {
    /// Its id.
    pub id: ReviewId,
    /// What the forge knows it by where the id will not do.
    pub handle: String,
    /// Where it stands.
    pub state: ReviewState,
    /// The commit it was made on, unless the forge has since dropped that commit.
    pub commit: Option<Sha>,
    /// Its text.
    pub body: String,
    /// Where people see it.
    pub url: Url,
}

/// Where a review stands.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ReviewState {
    /// It was started and never submitted.
    Pending,
    /// It only comments.
    Commented,
    /// It approves.
    Approved,
    /// It requests changes.
    ChangesRequested,
    /// Its approval or request was withdrawn.
    Dismissed,
}

/// A comment on lines that the forge holds.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct InlineComment {
    /// Its id.
    pub id: CommentId,
    /// The review that it came with.
    pub review: Option<ReviewId>,
    /// The file.
    pub path: RepoPath,
    /// Its last line, unless a later push made it outdated.
    pub line: Option<u32>,
    /// Its text.
    pub body: String,
    /// Where people see it.
    pub url: Url,
}

/// A comment in a pull request's conversation.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Comment {
    /// Its id.
    pub id: CommentId,
    /// Its text.
    pub body: String,
    /// Where people see it.
    pub url: Url,
}
