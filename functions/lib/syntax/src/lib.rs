//! Finds the definitions, the imports and the names in source code.
//!
//! [`mentions`] reads one line of any language and is fast enough to search a repository. [`Outline`] parses a
//! file that such a search has found. This crate knows nothing of reviews, and reads no file itself.

mod chain;
mod compare;
mod component;
mod definition;
mod errors;
mod fallback;
mod grammar;
mod import;
mod mention;
mod module;
mod outline;
mod scoping;
mod strings;
mod tree;
mod variable;
mod walk;

pub use chain::Chain;
pub use compare::is_same_code;
pub use errors::syntax_errors;
pub use grammar::is_keyword;
pub use import::{Import, Imported};
pub use mention::{Likelihood, Mention, is_comment, is_import, mentions};
pub use module::{FOLDER_FILES, folder_name, module_name};
pub use outline::{Definition, Kind, Outline};
pub use scoping::{Scoping, Visibility};
pub use strings::lines_in_strings;
pub use variable::{Origin, Variable};
