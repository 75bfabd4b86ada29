//! Reads a change from a git repository as git would see it, and runs none of the user's programs.
//!
//! Git's output depends on dozens of settings, and several of them name programs to run. Listing them all would never
//! be complete, so the repository itself is asked only where it is, what its settings are and what its refs mean
//! ([`Repository`]). Everything else runs in a [`Sandbox`](sandbox::Sandbox): a temporary git folder with our own
//! configuration, which borrows the objects and copies the index.

mod changes;
mod command;
mod config;
mod default_branch;
mod filters;
mod history;
mod index;
mod repository;
mod sandbox;
mod selection;
mod source;

use std::sync::Arc;

use nitless_core::{Change, Source};

pub(crate) use self::history::Trace;
pub(crate) use self::repository::Repository;
pub(crate) use self::selection::{Head, Selection};
pub(crate) use self::source::read_regular_file;

/// The input of a review: a change, and access to the repository's files where that is possible. The default value has
/// no repository.
#[derive(Default)]
pub(crate) struct Subject {
    pub(crate) change: Change,
    /// The key under which the repository's model answers are cached.
    pub(crate) repository: String,
    /// The repository's files, at the version that the review rules are read from.
    pub(crate) default_branch: Option<Arc<dyn Source>>,
    /// The repository's files as they are after the change under review.
    pub(crate) head: Option<Arc<dyn Source>>,
    /// The commit under review. `None` if the review is of the work tree, the staged files or a diff.
    pub(crate) commit: Option<String>,
    /// Text for the user that names the base branch and the commit that the change starts at. `None` unless Nitless had
    /// to choose between local and remote default branches that are at different commits.
    pub(crate) base: Option<String>,
    /// The local branch that is checked out, even if `--head` names another. `None` if there is none, as for a diff, a
    /// pull request or a detached `HEAD`.
    pub(crate) branch: Option<Branch>,
}

/// The local branch under review: its name, and the commits that its change starts and ends at.
pub(crate) struct Branch {
    /// The key of the branch's cached review: its name, followed by the flags that select the change, such as `--base`.
    pub(crate) name: String,
    /// The commit that the local branch's change is compared with, such as its merge base.
    pub(crate) start: String,
    /// The last commit of the change. It equals `start` if there is only uncommitted work.
    pub(crate) tip: String,
}

/// The full hash of a git object, as git printed it.
#[derive(Debug, Clone, PartialEq, Eq)]
struct ObjectId(String);

impl ObjectId {
    fn as_str(&self) -> &str {
        &self.0
    }
}
