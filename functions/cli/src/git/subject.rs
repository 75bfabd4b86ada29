//! The input of a review or a task. It is made from git, a diff, a pull request or a case of `nitless eval`.

use std::fmt;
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
    /// Where the change starts, if that was chosen among copies of the default branch that differ.
    pub(crate) base: Option<Base>,
}

/// The commit that a change starts at.
pub(crate) struct Base {
    /// The branch that the commit is the merge base with.
    pub(crate) name: String,
    pub(crate) commit: String,
}

impl fmt::Display for Base {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}` at {:.7}", self.name, self.commit)
    }
}
