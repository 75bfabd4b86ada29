//! The input of a review or a task. It is made from git, a diff, a pull request or a case of `nitless eval`.

use std::sync::Arc;

use nitless_core::{Change, Source};

/// The input of a review: a change, with the versions of its repository that are available. The default has none.
#[derive(Default)]
pub(crate) struct Subject {
    pub(crate) change: Change,
    /// Identifies the repository in the cache.
    pub(crate) repository: String,
    /// The repository's files, at the version that the review rules are read from.
    pub(crate) default_branch: Option<Arc<dyn Source>>,
    /// The files after the change.
    pub(crate) head: Option<Arc<dyn Source>>,
    /// The commit of `head`. None for uncommitted work or a diff.
    pub(crate) commit: Option<String>,
    /// The branch and the commit that the change starts at, as text for the user. None unless there was a choice,
    /// because the local and remote default branches are at different commits.
    pub(crate) base: Option<String>,
}
