//! Reads the repository beyond the diff: the code that goes into a prompt, and the model's tools.

pub(crate) mod codebase;
mod index;
pub(crate) mod select;
pub(crate) mod tools;

pub(crate) use self::codebase::{Codebase, Document, ShownLines};
pub(crate) use self::select::{Focus, Selection};
