//! Read access to one pinned revision of a repository.

use std::collections::BTreeMap;
use std::error::Error;
use std::sync::Arc;

use async_trait::async_trait;
use futures::future::join_all;

use crate::RepoPath;

/// The largest file that a [`Source`] reads.
pub const MAX_FILE_BYTES: usize = 16 << 20;
/// The largest file that [`Source::scan`] visits in a search of the repository.
pub const MAX_SCANNED_BYTES: usize = 1 << 20;
/// The largest file that [`Source::read_all`] reads.
pub const MAX_RULE_BYTES: usize = 256 << 10;

/// The result of reading a file: its text, or none if there is no such file.
pub type Text = Result<Option<String>, SourceError>;

/// The callback of [`Source::scan`]. It gets a file's index among the requested paths, and its bytes.
pub type Visitor<'a> = dyn FnMut(usize, &[u8]) + Send + 'a;

/// The files of one revision.
#[async_trait]
pub trait Source: Send + Sync {
    /// Reads a file's text, as [`crate::content::decode`] gives it. `Ok(None)` means that the revision has no regular
    /// file there: a folder, a submodule or a link is not read.
    async fn read(&self, path: &RepoPath) -> Text;

    /// Reads many files, with one result for each path, in order. A file over [`MAX_RULE_BYTES`] is an error.
    async fn read_all(&self, paths: &[RepoPath]) -> Vec<Text> {
        let bounded = |text: Text| match text {
            Ok(Some(text)) if text.len() > MAX_RULE_BYTES => Err(SourceError::TooLarge),
            other => other,
        };
        join_all(paths.iter().map(|path| self.read(path))).await.into_iter().map(bounded).collect()
    }

    /// Reads where symbolic links point. There is one result for each path, in order, and it is `Ok(None)` if the path
    /// is not a link. Links are followed only to read a repository's review rules.
    async fn read_links(&self, paths: &[RepoPath]) -> Vec<Text> {
        vec![Ok(None); paths.len()]
    }

    /// The regular files and symbolic links at any depth in `folder`, in any order. An empty `folder` means the
    /// repository's root.
    async fn list(&self, folder: &RepoPath) -> Result<Vec<RepoPath>, SourceError> {
        Ok(self.open(&[]).await?.paths.into_iter().filter(|path| path.is_under(folder)).collect())
    }

    /// Lists the revision's files and prepares for [`Self::scan`], which may need a download of the repository. The
    /// `changed` files can then be scanned as committed, even if the download omits or alters them.
    async fn open(&self, changed: &[&RepoPath]) -> Result<Inventory, SourceError>;

    /// Calls `visit`, in order, for each of `paths` that has been downloaded and is within [`MAX_SCANNED_BYTES`].
    async fn scan(&self, paths: &[&RepoPath], visit: &mut Visitor<'_>) -> Result<(), SourceError>;

    /// The hash of the revision's commit. `None` if the files are not those of a commit.
    fn commit(&self) -> Option<&str> {
        None
    }
}

/// The other repositories on the forge of the one under review.
#[async_trait]
pub trait Neighbours: Send + Sync {
    /// The repository under review, as `owner/name`.
    fn home(&self) -> &str;

    /// The default branch of the repository `name`. `None` if that repository cannot be accessed, or is private while
    /// the repository under review is public.
    async fn visit<'a>(&'a self, name: &str) -> Result<Option<Arc<dyn Source + 'a>>, SourceError>;
}

/// The files of one revision of a repository, and whether all of them can be searched.
#[derive(Debug, Clone, Default)]
pub struct Inventory {
    /// The revision's regular files, in any order.
    pub paths: Vec<RepoPath>,
    /// Why the repository could not be fetched whole, so only changed files can be searched. `None` if it was.
    pub shortfall: Option<Shortfall>,
}

/// Why only some of a commit's files could be fetched for searching.
#[derive(Debug, Clone)]
pub struct Shortfall {
    /// The error that stopped the fetch. Its message is a phrase to put inside a longer sentence.
    pub why: SourceError,
    /// Whether fetching the revision again may succeed.
    pub is_transient: bool,
}

/// Why a file that may exist was not read.
#[derive(Debug, Clone, thiserror::Error)]
pub enum SourceError {
    /// The file is over [`MAX_FILE_BYTES`], or over [`MAX_RULE_BYTES`] if [`Source::read_all`] read it.
    #[error("it is larger than {} MiB", MAX_FILE_BYTES >> 20)]
    TooLarge,
    /// Git or the forge failed, with this error.
    #[error("{0}")]
    Unavailable(Arc<dyn Error + Send + Sync>),
}

impl SourceError {
    /// Creates a [`SourceError::Unavailable`] from an error or a message.
    pub fn unavailable(error: impl Into<Box<dyn Error + Send + Sync>>) -> Self {
        Self::Unavailable(error.into().into())
    }

    /// The wrapped error, if it is an `E`. The engine passes it on without knowing its type, so the code
    /// that made the source can still tell a rate limit from an outage.
    pub fn cause<E: Error + 'static>(&self) -> Option<&E> {
        match self {
            Self::TooLarge => None,
            Self::Unavailable(error) => error.downcast_ref(),
        }
    }
}

/// A revision that is held in memory.
#[derive(Debug, Clone, Default)]
pub struct InMemory(pub BTreeMap<RepoPath, String>);

#[async_trait]
impl Source for InMemory {
    async fn read(&self, path: &RepoPath) -> Result<Option<String>, SourceError> {
        Ok(self.0.get(path).cloned())
    }

    async fn open(&self, _: &[&RepoPath]) -> Result<Inventory, SourceError> {
        Ok(Inventory { paths: self.0.keys().cloned().collect(), shortfall: None })
    }

    async fn scan(&self, paths: &[&RepoPath], visit: &mut Visitor<'_>) -> Result<(), SourceError> {
        for (at, path) in paths.iter().enumerate() {
            if let Some(text) = self.0.get(path).filter(|text| text.len() <= MAX_SCANNED_BYTES) {
                visit(at, text.as_bytes());
            }
        }
        Ok(())
    }
}
