//! A person's comment that the model is asked to read.

use nitless_core::RepoPath;
use serde::{Deserialize, Serialize};

use crate::report::Finding;

/// A writer's comment to the reviewer. All text in it is redacted.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Message {
    /// The text of the comment.
    pub text: String,
    /// The finding that the comment is about.
    pub finding: Option<Finding>,
    /// The file and the line of the comment's thread, if it is in a thread.
    pub place: Option<(RepoPath, u32)>,
    /// The earlier comments of the thread, oldest first, each as its author's login and its text.
    pub thread: Vec<(String, String)>,
}
