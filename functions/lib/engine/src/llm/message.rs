//! A person's comment that the model is asked to read.

use nitless_core::RepoPath;
use serde::{Deserialize, Serialize};

use crate::report::Finding;

/// Something that a writer has said. All text in it is redacted.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Message {
    /// Their words.
    pub text: String,
    /// The finding that it is about.
    pub finding: Option<Finding>,
    /// The file and the line of its thread, if it has one.
    pub place: Option<(RepoPath, u32)>,
    /// What was said before it there, oldest first, each with its author's login.
    pub thread: Vec<(String, String)>,
}
