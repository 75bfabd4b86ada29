//! The input of a review or a task. It is made from git, a diff, a pull request or a case of `nitless eval`.

use std::sync::Arc;

use nitless_core::{Change, Source};

/// A change, with the versions of its repository that are available. The default has none.
#[derive(Default)]
pub(crate) struct Subject {
    pub(crate) change: Change,
    /// Identifies the repository in the cache.
    pub(crate) repository: String,
    /// The files that the rules are read from.
    pub(crate) default_branch: Option<Arc<dyn Source>>,
    /// The files after the change.
    pub(crate) head: Option<Arc<dyn Source>>,
    /// The commit of `head`. None for uncommitted work or a diff.
    pub(crate) commit: Option<String>,
    /// The branch and the commit that the change starts at, as text for the user. None unless the branch was chosen
    /// among copies of the default branch that differ.
    pub(crate) base: Option<String>,
}
