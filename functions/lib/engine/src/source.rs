//! Read access to one pinned revision of a repository.

use async_trait::async_trait;

use crate::RepoPath;

/// The largest file that a [`Source`] reads.
pub const MAX_FILE_BYTES: usize = 16 << 20;

/// The files of one revision.
#[async_trait]
pub trait Source: Send + Sync {
    /// A file's text, with bytes that are not UTF-8 replaced. `None` means that the revision has
    /// no regular file there: a folder, a submodule or a link is not read.
    async fn read(&self, path: &RepoPath) -> Result<Option<String>, SourceError>;
}

/// Why a file that may exist was not read.
#[derive(Debug, Clone, thiserror::Error)]
pub enum SourceError {
    /// The file is over [`MAX_FILE_BYTES`].
    #[error("it is larger than {} MiB", MAX_FILE_BYTES >> 20)]
    TooLarge,
    /// Git or the forge failed, in these words.
    #[error("{0}")]
    Unavailable(String),
}
