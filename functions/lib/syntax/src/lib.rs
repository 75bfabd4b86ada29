//! Finds the definitions, the imports and the names in source code.
//!
//! [`mentions`] reads one line of any language and is quick enough to search a repository with.
//! [`Outline`] parses a file that such a search has turned up. This crate knows nothing of reviews,
//! and reads no file itself.

mod chain;
mod component;
mod definition;
mod errors;
mod grammar;
mod import;
mod mention;
mod outline;
mod plain;
mod sameness;
mod scoping;
mod tree;
mod variable;
mod walk;

pub use chain::Chain;
pub use errors::syntax_errors;
pub use import::{Import, Imported};
pub use mention::{Likeness, Mention, is_comment, is_import, mentions};
pub use outline::{Definition, Kind, Outline};
pub use sameness::is_same_code;
pub use scoping::{Scoping, Visibility};
pub use variable::{Origin, Variable};
