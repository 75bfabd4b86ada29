//! The records by which pull requests and repositories are found.

use nitless_events::PullRef;
use nitless_forge::{CheckId, Sha};
use serde::{Deserialize, Serialize};

/// A pull request's entry in the list of those that have, or had, a commit as their head.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct HeadIndexEntry {
    pub pull: PullRef,
    pub head: Sha,
    /// Its newest check on that commit.
    pub check: Option<CheckId>,
}

/// A repository's entry in the list of its installation's. It is due while it may have been lost.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct RepoIndexEntry {
    pub installation_id: u64,
    pub repository_id: u64,
    /// Whether all of its data has been deleted once.
    pub emptied: bool,
}
