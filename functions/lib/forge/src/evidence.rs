//! What a repository's CI has left behind for a review to read.

use async_trait::async_trait;
use nitless_core::evidence::FailedCheck;

use crate::{ArtifactId, Result, Sha};

/// A repository's CI.
#[async_trait]
pub trait Workflows: Send + Sync {
    /// What the workflows that run for a commit have uploaded so far.
    async fn uploads(&self, commit: &Sha) -> Result<Uploads>;

    /// An artifact's ZIP archive, up to one byte past [`nitless_core::evidence::MAX_ARCHIVE_BYTES`].
    async fn download(&self, artifact: ArtifactId) -> Result<Vec<u8>>;

    /// The checks and statuses that have failed on a commit, but for ours, which has the name `own`.
    async fn failed_checks(&self, commit: &Sha, own: &str) -> Result<Vec<FailedCheck>>;
}

/// The artifacts of one commit.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Uploads {
    /// The newest of each name that has not expired.
    pub artifacts: Vec<Upload>,
    /// Whether a workflow is still running, and so may add to them.
    pub may_grow: bool,
}

/// One artifact.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Upload {
    /// Its id.
    pub id: ArtifactId,
    /// The name that its workflow gave it.
    pub name: String,
    /// The size of its archive.
    pub bytes: usize,
}
