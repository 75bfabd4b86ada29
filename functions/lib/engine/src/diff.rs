//! Reads unified diffs.

use crate::change::{Content, FileChange};

/// The largest diff that is read.
pub const MAX_DIFF_BYTES: usize = 256 << 20;

/// Why a diff cannot be read.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("line {line} of the diff: {why}")]
pub struct DiffError {
    /// Where, counting from 1.
    pub line: usize,
    /// What is wrong there.
    pub why: String,
}

/// Reads a whole diff, as git or another tool prints it.
pub fn parse(_diff: &[u8]) -> Result<Vec<FileChange>, DiffError> {
    todo!()
}

/// Reads the hunks of one file with no header, as a forge lists them.
pub fn parse_patch(_patch: &str) -> Result<Content, DiffError> {
    todo!()
}

/// Compares two versions of a file. An absent version is empty.
pub fn between(_old: &[u8], _new: &[u8]) -> Content {
    todo!()
}
