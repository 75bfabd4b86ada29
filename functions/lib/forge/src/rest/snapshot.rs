//! The files of one commit on a forge, as a [`Source`].
//!
//! Git's tree says which files there are. Their content comes from the commit's archive once that has been
//! downloaded, and otherwise from one request for each file. Each forge supplies the requests, as [`RemoteFiles`].

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use async_trait::async_trait;
use futures::future::join_all;
use nitless_core::content::decode;
use nitless_core::source::{
    Inventory, MAX_FILE_BYTES, MAX_RULE_BYTES, Shortfall, SourceError, Text, Visitor,
};
use nitless_core::{RepoPath, Source};
use tokio::sync::OnceCell;
use tokio::task::coop::consume_budget;

use super::archive::Archive;
use super::tree::{Entry, Listing, Mode};
use crate::{Result, Sha};

/// The most changed files that are fetched one by one because the archive lacks them.
pub(crate) const MAX_FETCHED_FILES: usize = 300;
/// The most bytes that one download or bulk read fetches as separate files, outside the repository's archive.
pub(crate) const MAX_FETCHED_BYTES: usize = 32 << 20;
pub(crate) const CONCURRENT_READS: usize = 8;

/// Reads the files of one commit from a forge. Each kind of forge has its own implementation.
#[async_trait]
pub(crate) trait RemoteFiles: Send + Sync {
    /// The git tree entry of the regular file at a path in the commit, if there is such a file.
    async fn file(&self, path: &RepoPath) -> Result<Option<Entry>>;

    async fn fetch(&self, path: &RepoPath, entry: &Entry) -> Result<Vec<u8>>;

    /// Downloads the commit's archive, and separately the `changed` files that it lacks, within limits. A repository's
    /// `.gitattributes` can make the archive omit or alter any file, which must not hide a change.
    async fn download(&self, changed: &[&RepoPath]) -> Result<Download>;

    /// Reads many small files in a few requests. `None` if the forge's API cannot do that.
    async fn read_in_bulk(&self, _paths: &[RepoPath]) -> Option<Vec<Text>> {
        None
    }

    /// Reads the target of each of `paths`, in order. A path that is not a symbolic link gives `Ok(None)`.
    async fn read_links(&self, paths: &[RepoPath]) -> Vec<Text>;

    /// The regular files and the symbolic links at any depth in a folder.
    async fn list(&self, folder: &RepoPath) -> Result<Vec<RepoPath>>;
}

/// The downloaded files of a commit.
pub(crate) struct Download {
    pub(crate) root: Arc<Listing>,
    pub(crate) archive: Option<Arc<Archive>>,
    /// The files that were fetched one by one, because the archive does not have them as committed.
    pub(crate) fetched: HashMap<RepoPath, Vec<u8>>,
    pub(crate) shortfall: Option<Shortfall>,
}

impl Download {
    fn get(&self, path: &RepoPath) -> Result<Option<Vec<u8>>, SourceError> {
        if let Some(bytes) = self.fetched.get(path) {
            return Ok(Some(bytes.clone()));
        }
        let Some(archive) = &self.archive else { return Ok(None) };
        // If the tree is too large to list, only the archive says what a file holds.
        let hash = if self.root.recursive {
            self.root.get(path, Mode::File).map(|entry| &entry.sha)
        } else {
            archive.hash_at(path)
        };
        hash.map_or(Ok(None), |hash| archive.get(hash)).map_err(SourceError::unavailable)
    }

    fn inventory(&self) -> Inventory {
        let mut paths: HashSet<RepoPath> = self.root.files().map(|(path, _)| path.into()).collect();
        if !self.root.recursive {
            paths.extend(self.archive.iter().flat_map(|archive| archive.paths.keys()).cloned());
            paths.extend(self.fetched.keys().cloned());
        }
        Inventory { paths: paths.into_iter().collect(), shortfall: self.shortfall.clone() }
    }
}

pub(crate) struct Snapshot<R> {
    remote: R,
    commit: Sha,
    download: OnceCell<Download>,
}

impl<R> Snapshot<R> {
    pub(crate) fn new(remote: R, commit: Sha) -> Self {
        Self { remote, commit, download: OnceCell::new() }
    }

    /// A file's content, if it has been downloaded.
    fn downloaded(&self, path: &RepoPath) -> Result<Option<Vec<u8>>, SourceError> {
        self.download.get().map_or(Ok(None), |download| download.get(path))
    }
}

#[async_trait]
impl<R: RemoteFiles> Source for Snapshot<R> {
    async fn read(&self, path: &RepoPath) -> Text {
        consume_budget().await;
        if let Some(bytes) = self.downloaded(path)? {
            return Ok(Some(decode(&bytes).into_owned()));
        }
        let Some(file) = self.remote.file(path).await.map_err(SourceError::unavailable)? else {
            return Ok(None);
        };
        if file.size > MAX_FILE_BYTES {
            return Err(SourceError::TooLarge);
        }
        let bytes = self.remote.fetch(path, &file).await.map_err(SourceError::unavailable)?;
        Ok(Some(decode(&bytes).into_owned()))
    }

    async fn read_all(&self, paths: &[RepoPath]) -> Vec<Text> {
        if let Some(texts) = self.remote.read_in_bulk(paths).await {
            return texts;
        }
        let read = async |path| match self.read(path).await {
            Ok(Some(text)) if text.len() > MAX_RULE_BYTES => Err(SourceError::TooLarge),
            other => other,
        };
        join_all(paths.iter().map(read)).await
    }

    async fn read_links(&self, paths: &[RepoPath]) -> Vec<Text> {
        self.remote.read_links(paths).await
    }

    async fn list(&self, folder: &RepoPath) -> Result<Vec<RepoPath>, SourceError> {
        self.remote.list(folder).await.map_err(SourceError::unavailable)
    }

    async fn open(&self, changed: &[&RepoPath]) -> Result<Inventory, SourceError> {
        let download = self.download.get_or_try_init(|| self.remote.download(changed)).await;
        download.map(Download::inventory).map_err(SourceError::unavailable)
    }

    async fn scan(&self, paths: &[&RepoPath], visit: &mut Visitor<'_>) -> Result<(), SourceError> {
        for (index, path) in paths.iter().enumerate() {
            // Yield now and then, because the worker renews its lease on this same task.
            consume_budget().await;
            if let Some(bytes) = self.downloaded(path)? {
                visit(index, &bytes);
            }
        }
        Ok(())
    }

    fn commit(&self) -> Option<&str> {
        Some(self.commit.as_str())
    }
}
