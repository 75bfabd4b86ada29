//! The types and traits that the engine, the forges and the model providers share.
//!
//! This crate parses no source code and does no I/O. I/O is behind the traits [`Model`], [`Source`] and [`Journal`].

pub mod change;
pub mod content;
pub mod diff;
pub mod edit;
pub mod evidence;
pub mod globs;
pub mod journal;
pub mod language;
pub mod model;
pub mod redact;
pub mod source;
pub mod text;
pub mod tokens;

pub use change::{
    Background, Change, ChangeKind, Content, FileChange, Hunk, Line, Place, RepoPath, Side,
};
pub use content::Role;
pub use edit::Edit;
pub use globs::{Glob, Globs};
pub use journal::Journal;
pub use language::{Family, Language};
pub use model::{
    Completion, Finish, Model, ModelError, Profile, Spend, Stage, Task, UntrustedText,
};
pub use redact::Redactor;
pub use source::{Source, SourceError};
