//! The records by which pull requests and repositories are found.

use nitless_events::PullRef;
use nitless_forge::{CheckId, Sha};
use serde::{Deserialize, Serialize};

/// A pull request's entry in the index from a commit to the pull requests that have, or had, it as their head.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct HeadIndexEntry {
    pub pull: PullRef,
    pub head: Sha,
    /// The pull request's newest check on that commit.
    pub check: Option<CheckId>,
}

/// A repository's entry in its installation's list. The entry has a `due_at` time while the App may have lost access to
/// the repository.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct RepoIndexEntry {
    pub installation_id: u64,
    pub repository_id: u64,
    /// Whether the first of the two deletions of the repository's data is done.
    pub emptied: bool,
}
