//! The requests for the files of one commit on Gitea.

use std::collections::HashMap;
use std::sync::Arc;

use async_trait::async_trait;
use futures::future::join_all;
use nitless_core::RepoPath;
use nitless_core::source::{MAX_RULE_BYTES, Shortfall, SourceError, Text};
use serde::Deserialize;
use tokio::sync::{OnceCell, Semaphore};

use super::repository::Repository;
use crate::rest::snapshot::{
    CONCURRENT_READS, Download, MAX_FETCHED_BYTES, MAX_FETCHED_FILES, RemoteFiles,
};
use crate::rest::tree::{Entry, Listing, Mode};
use crate::rest::{Archive, DownloadError, endpoint};
use crate::{Result, Sha};

pub(super) struct Files {
    repository: Repository,
    commit: Sha,
    /// The commit's file list. A failure is kept too, so that later reads do not wait for the same outage.
    tree: OnceCell<Result<Arc<Listing>>>,
    reads: Semaphore,
}

impl Files {
    pub(super) fn new(repository: Repository, commit: Sha) -> Self {
        Self { repository, commit, tree: OnceCell::new(), reads: Semaphore::new(CONCURRENT_READS) }
    }

    /// The commit's regular files and links, at every depth.
    async fn tree(&self) -> Result<Arc<Listing>> {
        self.tree.get_or_init(|| self.fetch_tree()).await.clone()
    }

    async fn fetch_tree(&self) -> Result<Arc<Listing>> {
        #[derive(Deserialize)]
        struct Page {
            tree: Option<Vec<Listed>>,
        }
        #[derive(Deserialize)]
        struct Listed {
            path: String,
            mode: String,
            sha: Sha,
            size: usize,
        }
        let mut url = endpoint!(self.repository, "git", "trees", self.commit);
        url.set_query(Some("recursive=true"));
        let listed = self.repository.api.list_in(url, |page: Page| page.tree).await?;
        let mut entries = HashMap::new();
        for Listed { path, mode, sha, size } in listed {
            let mode = match mode.as_str() {
                "120000" => Mode::Link,
                mode if mode.starts_with("100") => Mode::File,
                _ => continue,
            };
            entries.insert(path, Entry { mode, sha, size });
        }
        Ok(Arc::new(Listing { entries, recursive: true }))
    }

    async fn archive(&self, root: &Listing) -> Result<Arc<Archive>, DownloadError> {
        let api = &self.repository.api;
        let max_bytes = api.gitea.max_bytes;
        if root.files().map(|(_, entry)| entry.size as u64).sum::<u64>() > max_bytes {
            return Err(DownloadError::TooLarge(max_bytes));
        }
        let url = endpoint!(self.repository, "archive", format!("{}.tar.gz", self.commit));
        let response = api.gitea.transport.stream(url, &api.token).await?;
        Archive::receive(response, &self.commit, max_bytes).await.map(Arc::new)
    }

    async fn read_link(&self, path: &RepoPath) -> Text {
        let root = self.tree().await.map_err(SourceError::unavailable)?;
        let Some(link) = root.get(path, Mode::Link) else { return Ok(None) };
        if link.size > MAX_RULE_BYTES {
            return Err(SourceError::TooLarge);
        }
        let bytes = self.fetch(path, link).await.map_err(SourceError::unavailable)?;
        Ok(Some(String::from_utf8_lossy(&bytes).into_owned()))
    }
}

#[async_trait]
impl RemoteFiles for Files {
    async fn file(&self, path: &RepoPath) -> Result<Option<Entry>> {
        Ok(self.tree().await?.get(path, Mode::File).cloned())
    }

    async fn fetch(&self, path: &RepoPath, entry: &Entry) -> Result<Vec<u8>> {
        let _permit = self.reads.acquire().await;
        self.repository.raw(&self.commit, path.as_str(), entry.size + 1).await
    }

    async fn download(&self, changed: &[&RepoPath]) -> Result<Download> {
        let root = self.tree().await?;
        let (archive, mut failure) = match self.archive(&root).await {
            Ok(archive) => (Some(archive), None),
            Err(failure) => (None, Some(failure)),
        };
        let is_missing = |entry: &Entry| {
            entry.is_scannable() && !archive.as_ref().is_some_and(|it| it.holds(&entry.sha))
        };
        let mut fetched = HashMap::new();
        let mut bytes = 0;
        for path in changed {
            let Some(file) = root.get(path, Mode::File).filter(|it| is_missing(it)) else {
                continue;
            };
            bytes += file.size;
            if fetched.len() == MAX_FETCHED_FILES || bytes > MAX_FETCHED_BYTES {
                break;
            }
            match self.fetch(path, file).await {
                Ok(content) => drop(fetched.insert((*path).clone(), content)),
                Err(error) => {
                    failure = Some(error.into());
                    break;
                }
            }
        }
        if let Some(archive) = &archive {
            let omitted = root
                .files()
                .filter(|(_, file)| is_missing(file))
                .map(|(path, file)| (RepoPath::from(path), &file.sha))
                .filter(|(path, hash)| {
                    archive.omits_source(path, hash) && !fetched.contains_key(path)
                })
                .count();
            if omitted > 0 && failure.is_none() {
                failure = Some(DownloadError::Omitted(omitted));
            }
        }
        Ok(Download { root, archive, fetched, shortfall: failure.map(Shortfall::from) })
    }

    async fn read_links(&self, paths: &[RepoPath]) -> Vec<Text> {
        join_all(paths.iter().map(|path| self.read_link(path))).await
    }

    async fn list(&self, folder: &RepoPath) -> Result<Vec<RepoPath>> {
        let root = self.tree().await?;
        Ok(root.entries.keys().map(RepoPath::from).filter(|path| path.is_under(folder)).collect())
    }
}
