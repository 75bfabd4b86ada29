//! What is reviewed, wherever it came from.

use std::fmt;
use std::sync::Arc;

use nitless_core::{Change, Source};

/// A change, with as much of its repository as is at hand. The default has none.
#[derive(Default)]
pub(crate) struct Subject {
    pub(crate) change: Change,
    /// Tells the repository from others in the cache.
    pub(crate) repository: String,
    /// Where the rules are read.
    pub(crate) default_branch: Option<Arc<dyn Source>>,
    /// The files after the change.
    pub(crate) head: Option<Arc<dyn Source>>,
    /// The commit that holds exactly those files, if one does.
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
