//! The requests for the files of one commit on GitHub.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use async_trait::async_trait;
use futures::{StreamExt, stream};
use nitless_core::RepoPath;
use nitless_core::source::{MAX_FILE_BYTES, MAX_RULE_BYTES, Shortfall, SourceError, Text};

use super::api::Api;
use super::graphql;
use super::trees::Trees;
use crate::rest::snapshot::{
    CONCURRENT_READS, Download, MAX_FETCHED_BYTES, MAX_FETCHED_FILES, RemoteFiles,
};
use crate::rest::tree::{Entry, Listing, Mode};
use crate::rest::{Archive, DownloadError, Site, endpoint};
use crate::{Result, Sha};

/// The most files that are fetched one by one to complete a repository's archive. It limits both the files that a
/// cached archive of another commit lacks, and the unchanged source files that `.gitattributes` omits.
const MAX_MISSING_FILES: usize = 8;
/// The most files that one GraphQL query asks for. GitHub gives a query ten seconds.
const QUERY_FILES: usize = 250;
const QUERY_BYTES: usize = 2 << 20;

pub(super) struct Files {
    api: Arc<Api>,
    commit: Sha,
    trees: Trees,
}

/// The searchable files of a git tree that the repository's archive lacks, except those that a new download would also
/// leave out.
fn missing_from<'a>(
    archive: &'a Archive,
    root: &'a Listing,
) -> impl Iterator<Item = (&'a String, &'a Entry)> {
    let is_new = |sha| !archive.holds(sha) && !archive.omitted.contains(sha);
    root.files().filter(move |(_, entry)| entry.is_scannable() && is_new(&entry.sha))
}

/// The source files of the git tree `root` that `.gitattributes` omits from `archive` or alters there, with
/// `export-ignore` or `export-subst`.
fn omitted_from(archive: &Archive, root: &Listing) -> Vec<RepoPath> {
    root.entries
        .iter()
        .filter(|(_, entry)| archive.omitted.contains(&entry.sha))
        .map(|(path, entry)| (RepoPath::from(path), &entry.sha))
        .filter(|(path, hash)| archive.omits_source(path, hash))
        .map(|(path, _)| path)
        .collect()
}

impl Files {
    pub(super) fn new(api: Arc<Api>, commit: Sha) -> Self {
        Self { trees: Trees::new(api.clone(), commit.clone()), api, commit }
    }

    async fn archive(&self, root: &Listing) -> Result<Arc<Archive>, DownloadError> {
        let (cache, repo) = (&self.api.github.cache, &self.api.repo);
        if root.entries.values().map(|entry| entry.size as u64).sum::<u64>() > cache.max_bytes {
            return Err(DownloadError::TooLarge(cache.max_bytes));
        }
        let is_usable = |archive: &Archive| {
            archive.commit == self.commit
                || root.recursive && missing_from(archive, root).nth(MAX_MISSING_FILES).is_none()
        };
        if let Some(archive) = cache.archive(repo, is_usable) {
            return Ok(archive);
        }
        let url = endpoint!(self.api, "tarball", self.commit);
        let download = self.api.download(url, Site::GitHub).await?;
        let mut archive = Archive::receive(download, &self.commit, cache.max_bytes).await?;
        archive.omitted =
            missing_from(&archive, root).map(|(_, entry)| entry.sha.clone()).collect();
        let archive = Arc::new(archive);
        cache.put_archive(repo, &archive);
        Ok(archive)
    }

    /// The text of each path whose git tree entry has this `mode`. A symbolic link's text is its target.
    ///
    /// One query gives hundreds of files, so many paths need only a few requests.
    async fn texts(&self, paths: &[RepoPath], mode: Mode) -> Vec<Text> {
        let mut texts = vec![Ok(None); paths.len()];
        // Each query is a list of entries, with the index of each in `paths`.
        let mut queries: Vec<Vec<(usize, Entry)>> = Vec::new();
        let has_room = |query: &[(usize, Entry)]| {
            query.len() < QUERY_FILES
                && query.iter().map(|(_, file)| file.size).sum::<usize>() < QUERY_BYTES
        };
        let mut total = 0;
        for (at, path) in paths.iter().enumerate() {
            let entry = self.trees.entry(path).await;
            match entry.map(|entry| entry.filter(|entry| entry.mode == mode)) {
                Err(error) => texts[at] = Err(SourceError::unavailable(error)),
                Ok(None) => {}
                Ok(Some(file)) if file.size > MAX_RULE_BYTES => {
                    texts[at] = Err(SourceError::TooLarge);
                }
                Ok(Some(file)) if total + file.size > MAX_FETCHED_BYTES => {
                    texts[at] = Err(SourceError::unavailable(format!(
                        "the rule files have more than {} MiB together",
                        MAX_FETCHED_BYTES >> 20
                    )));
                }
                Ok(Some(file)) => {
                    total += file.size;
                    match queries.last_mut() {
                        Some(query) if has_room(query) => query.push((at, file)),
                        _ => queries.push(vec![(at, file)]),
                    }
                }
            }
        }
        for query in queries {
            let answer =
                graphql::texts(&self.api, query.iter().map(|(_, file)| file.sha.to_string())).await;
            for (index, (at, _)) in query.into_iter().enumerate() {
                // GitHub gives no text for a file that it considers binary.
                texts[at] = match &answer {
                    Ok(all) if all[index].is_none() => {
                        Err(SourceError::unavailable("it is not text"))
                    }
                    Ok(all) => Ok(all[index].clone()),
                    Err(error) => Err(SourceError::unavailable(error.clone())),
                };
            }
        }
        texts
    }
}

#[async_trait]
impl RemoteFiles for Files {
    async fn file(&self, path: &RepoPath) -> Result<Option<Entry>> {
        Ok(self.trees.entry(path).await?.filter(|entry| entry.mode == Mode::File))
    }

    async fn fetch(&self, _: &RepoPath, entry: &Entry) -> Result<Vec<u8>> {
        entry.bytes(&self.api, MAX_FILE_BYTES).await
    }

    async fn download(&self, changed: &[&RepoPath]) -> Result<Download> {
        let root = self.trees.listing(&self.commit).await?;
        let (archive, mut failure) = match self.archive(&root).await {
            Ok(archive) => (Some(archive), None),
            Err(failure) => (None, Some(failure)),
        };
        let mut wanted: BTreeSet<RepoPath> =
            changed.iter().take(MAX_FETCHED_FILES).map(|path| (*path).clone()).collect();
        if let Some(archive) = &archive {
            wanted.extend(missing_from(archive, &root).map(|(path, _)| path.into()));
            let mut omitted = omitted_from(archive, &root);
            omitted.retain(|path| !wanted.contains(path));
            if omitted.len() > MAX_MISSING_FILES {
                failure = Some(DownloadError::Omitted(omitted.len()));
            } else {
                wanted.extend(omitted);
            }
        }

        let mut reads = Vec::new();
        let mut bytes = 0;
        for path in wanted {
            let Some(file) = self.file(&path).await? else { continue };
            let is_in_archive = archive.as_ref().is_some_and(|archive| {
                archive.holds(&file.sha)
                    && (root.recursive || archive.hash_at(&path) == Some(&file.sha))
            });
            if file.is_scannable() && !is_in_archive && bytes + file.size <= MAX_FETCHED_BYTES {
                bytes += file.size;
                reads.push(async move { self.fetch(&path, &file).await.map(|it| (path, it)) });
            }
        }
        let mut reads = stream::iter(reads).buffer_unordered(CONCURRENT_READS);
        let mut fetched = HashMap::new();
        while let Some(read) = reads.next().await {
            match read {
                Ok((path, content)) => drop(fetched.insert(path, content)),
                Err(error) => {
                    failure = Some(error.into());
                    break;
                }
            }
        }
        Ok(Download { root, archive, fetched, shortfall: failure.map(Shortfall::from) })
    }

    async fn read_in_bulk(&self, paths: &[RepoPath]) -> Option<Vec<Text>> {
        Some(self.texts(paths, Mode::File).await)
    }

    async fn read_links(&self, paths: &[RepoPath]) -> Vec<Text> {
        self.texts(paths, Mode::Link).await
    }

    async fn list(&self, folder: &RepoPath) -> Result<Vec<RepoPath>> {
        self.trees.files_in(folder).await
    }
}
