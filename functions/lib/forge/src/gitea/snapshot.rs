//! The files of one commit. Git's tree says what they are, and their content comes from the
//! archive once that has been fetched, or else file by file.

use std::collections::HashMap;

use async_trait::async_trait;
use futures::future::join_all;
use nitless_core::content::decode;
use nitless_core::source::{
    Inventory, MAX_FILE_BYTES, MAX_RULE_BYTES, MAX_SCANNED_BYTES, Shortfall, SourceError, Text,
    Visitor,
};
use nitless_core::{RepoPath, Source};
use serde::Deserialize;
use tokio::sync::{OnceCell, Semaphore};
use tokio::task::coop::consume_budget;

use super::api::endpoint;
use super::repository::Repository;
use crate::rest::archive::{Archive, Failure};
use crate::{Result, Sha};

const CONCURRENT_READS: usize = 8;
/// How many files that the archive lacks are fetched to be searched, and of what size in all.
const MAX_LOOSE_FILES: usize = 300;
const MAX_LOOSE_BYTES: usize = 32 << 20;

pub(super) struct Snapshot {
    repository: Repository,
    commit: Sha,
    /// A failure is kept too, so that each read does not wait out the same outage.
    tree: OnceCell<Result<Tree>>,
    opened: OnceCell<Opened>,
    reads: Semaphore,
}

#[derive(Default)]
struct Tree {
    files: HashMap<RepoPath, Blob>,
    links: HashMap<RepoPath, Blob>,
}

#[derive(Deserialize)]
struct Blob {
    sha: Sha,
    size: usize,
}

struct Opened {
    archive: Option<Archive>,
    loose: HashMap<RepoPath, Vec<u8>>,
    shortfall: Option<Shortfall>,
}

impl Snapshot {
    pub(super) fn new(repository: Repository, commit: Sha) -> Self {
        let (tree, opened) = Default::default();
        Self { repository, commit, tree, opened, reads: Semaphore::new(CONCURRENT_READS) }
    }

    /// The regular files.
    async fn tree(&self) -> Result<&HashMap<RepoPath, Blob>, SourceError> {
        Ok(&self.whole_tree().await?.files)
    }

    async fn whole_tree(&self) -> Result<&Tree, SourceError> {
        #[derive(Deserialize)]
        struct Page {
            tree: Option<Vec<Entry>>,
        }
        #[derive(Deserialize)]
        struct Entry {
            path: RepoPath,
            mode: String,
            #[serde(flatten)]
            blob: Blob,
        }
        let list = async || {
            let mut url = endpoint!(self.repository, "git", "trees", self.commit);
            url.set_query(Some("recursive=true"));
            let entries = self.repository.api.list_in(url, |page: Page| page.tree).await?;
            let mut tree = Tree::default();
            for Entry { path, mode, blob } in entries {
                if mode.starts_with("100") {
                    tree.files.insert(path, blob);
                } else if mode == "120000" {
                    tree.links.insert(path, blob);
                }
            }
            Ok(tree)
        };
        self.tree.get_or_init(list).await.as_ref().map_err(SourceError::unavailable)
    }

    /// Git's id for the content of a regular file.
    pub(super) async fn blob_id(&self, path: &RepoPath) -> Result<Option<Sha>, SourceError> {
        Ok(self.tree().await?.get(path).map(|blob| blob.sha.clone()))
    }

    async fn fetch(&self, path: &RepoPath, blob: &Blob) -> Result<Vec<u8>> {
        let _turn = self.reads.acquire().await;
        self.repository.raw(&self.commit, path.as_str(), blob.size + 1).await
    }

    async fn archive(&self, tree: &HashMap<RepoPath, Blob>) -> Result<Archive, Failure> {
        let api = &self.repository.api;
        if tree.values().map(|blob| blob.size as u64).sum::<u64>() > api.gitea.max_bytes {
            return Err(Failure::TooLarge(api.gitea.max_bytes));
        }
        let url = endpoint!(self.repository, "archive", format!("{}.tar.gz", self.commit));
        Archive::receive(
            api.gitea.transport.stream(url, &api.token).await?,
            &self.commit,
            api.gitea.max_bytes,
        )
        .await
    }

    /// An archive can be made to leave out or alter any file, which must not hide a changed one.
    async fn gather(&self, tree: &HashMap<RepoPath, Blob>, changed: &[&RepoPath]) -> Opened {
        let (archive, mut failure) = match self.archive(tree).await {
            Ok(archive) => (Some(archive), None),
            Err(failure) => (None, Some(failure)),
        };
        let is_lacking = |blob: &Blob| {
            blob.size <= MAX_SCANNED_BYTES
                && !archive.as_ref().is_some_and(|it| it.holds(&blob.sha))
        };
        let (mut loose, mut bytes) = (HashMap::new(), 0);
        for path in changed {
            let Some(blob) = tree.get(path).filter(|blob| is_lacking(blob)) else { continue };
            bytes += blob.size;
            if loose.len() == MAX_LOOSE_FILES || bytes > MAX_LOOSE_BYTES {
                break;
            }
            match self.fetch(path, blob).await {
                Ok(content) => drop(loose.insert((*path).clone(), content)),
                Err(error) => {
                    failure = Some(error.into());
                    break;
                }
            }
        }
        if let Some(archive) = &archive {
            let is_omitted = |(path, blob): &(&RepoPath, &Blob)| {
                let is_there =
                    archive.paths.get(path).is_some_and(|it| it.as_ref() == Some(&blob.sha));
                is_lacking(blob) && !is_there && path.is_product_code() && !loose.contains_key(path)
            };
            let omitted = tree.iter().filter(is_omitted).count();
            failure = failure.or((omitted > 0).then_some(Failure::Omitted(omitted)));
        }
        Opened { archive, loose, shortfall: failure.map(Shortfall::from) }
    }

    /// A file's content, if opening has brought it.
    fn at_hand(&self, path: &RepoPath, blob: &Blob) -> Result<Option<Vec<u8>>, SourceError> {
        match self.opened.get() {
            Some(Opened { loose, .. }) if loose.contains_key(path) => Ok(loose.get(path).cloned()),
            Some(Opened { archive: Some(archive), .. }) => {
                archive.get(&blob.sha).map_err(SourceError::unavailable)
            }
            _ => Ok(None),
        }
    }
}

#[async_trait]
impl Source for Snapshot {
    async fn read(&self, path: &RepoPath) -> Text {
        consume_budget().await;
        let Some(blob) = self.tree().await?.get(path) else { return Ok(None) };
        let bytes = match self.at_hand(path, blob)? {
            Some(bytes) => bytes,
            None if blob.size > MAX_FILE_BYTES => return Err(SourceError::TooLarge),
            None => self.fetch(path, blob).await.map_err(SourceError::unavailable)?,
        };
        Ok(Some(decode(&bytes).into_owned()))
    }

    async fn read_links(&self, paths: &[RepoPath]) -> Vec<Text> {
        let target = async |path| {
            let Some(blob) = self.whole_tree().await?.links.get(path) else { return Ok(None) };
            if blob.size > MAX_RULE_BYTES {
                return Err(SourceError::TooLarge);
            }
            let bytes = self.fetch(path, blob).await.map_err(SourceError::unavailable)?;
            Ok(Some(String::from_utf8_lossy(&bytes).into_owned()))
        };
        join_all(paths.iter().map(target)).await
    }

    async fn list(&self, folder: &RepoPath) -> Result<Vec<RepoPath>, SourceError> {
        let Tree { files, links } = self.whole_tree().await?;
        Ok(files.keys().chain(links.keys()).filter(|path| path.lies_in(folder)).cloned().collect())
    }

    async fn open(&self, changed: &[&RepoPath]) -> Result<Inventory, SourceError> {
        let tree = self.tree().await?;
        let opened = self.opened.get_or_init(|| self.gather(tree, changed)).await;
        Ok(Inventory { paths: tree.keys().cloned().collect(), shortfall: opened.shortfall.clone() })
    }

    async fn scan(&self, paths: &[&RepoPath], visit: &mut Visitor<'_>) -> Result<(), SourceError> {
        let tree = self.tree().await?;
        for (at, path) in paths.iter().enumerate() {
            // The worker renews its lease on this same task.
            consume_budget().await;
            if let Some(bytes) = tree.get(path).map_or(Ok(None), |blob| self.at_hand(path, blob))? {
                visit(at, &bytes);
            }
        }
        Ok(())
    }

    fn commit(&self) -> Option<&str> {
        Some(self.commit.as_str())
    }
}
