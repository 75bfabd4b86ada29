//! The parts of a review that the forge did not accept, as the history keeps them.

use serde::{Deserialize, Serialize};

use crate::state::{PublishWarning, State};

/// A part of a review that control could not post, and no longer tries to.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct FailedPost {
    pub post: Post,
    /// The forge's error message, redacted, if it was recorded.
    pub cause: Option<String>,
}

/// One of the writes to the forge that publish a review.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Post {
    /// The review itself, with its verdict and its inline comments.
    Review,
    InlineComments,
    Summary,
    Check,
    /// The dismissal of the bot's earlier approval.
    ApprovalDismissal,
    /// The dismissal of the bot's earlier request for changes.
    BlockDismissal,
}

/// Lists what the forge has not accepted of the pull request's current review.
pub(super) fn failed_posts(state: &State) -> Vec<FailedPost> {
    let Some(publication) = state.publication() else { return Vec::new() };
    let refused = publication.warnings.iter().filter_map(|warning| match warning {
        PublishWarning::ReviewRefused(cause) => Some((Post::Review, cause)),
        PublishWarning::CommentsRefused(cause) => Some((Post::InlineComments, cause)),
        PublishWarning::ApprovalStands(cause) => Some((Post::ApprovalDismissal, cause)),
        PublishWarning::BlockStands(cause) => Some((Post::BlockDismissal, cause)),
        PublishWarning::OwnPullRequest | PublishWarning::JobMayNotApprove => None,
    });
    let summary = publication.summary_error.as_ref().map(|cause| (Post::Summary, cause));
    let check = publication.check_error.as_ref().map(|cause| (Post::Check, cause));
    let mut failed: Vec<_> = refused
        .chain(summary)
        .chain(check)
        .map(|(post, cause)| FailedPost { post, cause: Some(cause.clone()) })
        .collect();
    if state.current_check().is_some_and(|check| check.id.is_none()) {
        failed.push(FailedPost { post: Post::Check, cause: None });
    }
    failed
}
