//! Reads a change from a git repository as git would see it, and runs none of the user's programs.
//!
//! Git's output depends on dozens of settings, and several of them name programs to run. Listing
//! them all would never be complete, so the repository itself is asked only where it is, what its
//! settings are and what its refs mean ([`Repository`]). Everything else runs in a
//! [`Sandbox`](sandbox::Sandbox): a temporary git folder with our own configuration, which borrows
//! the objects and copies the index.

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
mod subject;

pub(crate) use history::Trace;
pub(crate) use repository::Repository;
pub(crate) use selection::{Head, Selection};
pub(crate) use source::read_regular_file;
pub(crate) use subject::Subject;

/// The full hash of a git object, as git printed it.
#[derive(Debug, Clone, PartialEq, Eq)]
struct ObjectId(String);

impl ObjectId {
    fn as_str(&self) -> &str {
        &self.0
    }
}
