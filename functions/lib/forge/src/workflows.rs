//! The artifacts and failed checks of a repository's CI, which a review can read.

use async_trait::async_trait;
use nitless_core::evidence::FailedCheck;

use crate::{ArtifactId, Result, Sha};

/// Reads the artifacts and the failed checks of a repository's CI.
#[async_trait]
pub trait Workflows: Send + Sync {
    /// The artifacts that a commit's workflows have uploaded so far.
    async fn uploads(&self, commit: &Sha) -> Result<Uploads>;

    /// Downloads a CI artifact's ZIP archive. It stops one byte past [`nitless_core::evidence::MAX_ARCHIVE_BYTES`], so
    /// that the caller can tell that the archive is too large.
    async fn download(&self, artifact: ArtifactId) -> Result<Vec<u8>>;

    /// The checks and statuses that have failed on a commit, except ours, which has the name `own`.
    async fn failed_checks(&self, commit: &Sha, own: &str) -> Result<Vec<FailedCheck>>;
}

/// The artifacts that one commit's CI workflows have uploaded.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Uploads {
    /// For each name, the newest artifact that has not expired.
    pub artifacts: Vec<Upload>,
    /// Whether one of the commit's CI workflows is still running, and so may upload more artifacts.
    pub may_grow: bool,
}

/// An artifact that a CI workflow has uploaded.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Upload {
    pub id: ArtifactId,
    /// The artifact's name in the workflow.
    pub name: String,
    /// The size of the artifact's archive.
    pub bytes: usize,
}
