//! The files of one commit. Git's tree says what they are, and their content comes from the
//! tarball once that has been fetched, or else blob by blob.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use async_trait::async_trait;
use futures::{StreamExt, stream};
use nitless_core::content::decode;
use nitless_core::source::{
    Inventory, MAX_FILE_BYTES, MAX_RULE_BYTES, MAX_SCANNED_BYTES, Shortfall, SourceError, Text,
    Visitor,
};
use nitless_core::{RepoPath, Source};
use tokio::sync::OnceCell;
use tokio::task::coop::consume_budget;

use super::api::{Api, endpoint};
use super::graphql;
use super::trees::{Entry, Listing, Mode, Trees};
use crate::rest::archive::{Archive, Failure};
use crate::{Result, Sha};

/// An older archive serves a commit that has at most this many other files. As many source files are
/// fetched by blob where the archive leaves them out.
const MAX_NEWER_FILES: usize = 8;
/// How many changed files are fetched by blob to be searched, of what size in all, and how many at once.
const MAX_CHANGED_FILES: usize = 300;
const MAX_BLOB_BYTES: usize = 32 << 20;
const CONCURRENT_READS: usize = 8;
/// How much one query asks for. GitHub gives it ten seconds.
const QUERY_FILES: usize = 250;
const QUERY_BYTES: usize = 2 << 20;

pub(super) struct Snapshot {
    api: Arc<Api>,
    commit: Sha,
    trees: Trees,
    opened: OnceCell<Opened>,
}

struct Opened {
    root: Arc<Listing>,
    archive: Option<Arc<Archive>>,
    shortfall: Option<Shortfall>,
    /// The files that had to be at hand, where the archive does not have them as they are.
    blobs: HashMap<RepoPath, Vec<u8>>,
}

fn is_scanned(entry: &Entry) -> bool {
    entry.mode == Mode::File && entry.size <= MAX_SCANNED_BYTES
}

impl Listing {
    /// The files that an archive should hold and does not.
    fn beyond<'a>(&'a self, archive: &'a Archive) -> impl Iterator<Item = (&'a String, &'a Entry)> {
        let is_new = |sha| !archive.holds(sha) && !archive.passed_over.contains(sha);
        self.entries.iter().filter(move |(_, entry)| is_scanned(entry) && is_new(&entry.sha))
    }

    /// The source files that `export-ignore` or `export-subst` has taken from an archive.
    fn omitted_from(&self, archive: &Archive) -> Vec<RepoPath> {
        let lost =
            self.entries.iter().filter(|(_, entry)| archive.passed_over.contains(&entry.sha));
        let is_there = |path: &RepoPath, hash: &Sha| {
            archive.paths.get(path).is_some_and(|it| it.as_ref() == Some(hash))
        };
        (lost.map(|(path, entry)| (RepoPath::from(path), &entry.sha)))
            .filter(|(path, hash)| path.is_product_code() && !is_there(path, hash))
            .map(|(path, _)| path)
            .collect()
    }
}

impl Opened {
    fn get(&self, path: &RepoPath) -> Result<Option<Vec<u8>>, SourceError> {
        let (None, Some(archive)) = (self.blobs.get(path), &self.archive) else {
            return Ok(self.blobs.get(path).cloned());
        };
        // A tree that is too large to list leaves only the tarball's word for what a file holds.
        let hash = if self.root.recursive {
            self.root
                .entries
                .get(path.as_str())
                .filter(|it| it.mode == Mode::File)
                .map(|it| &it.sha)
        } else {
            archive.paths.get(path).and_then(Option::as_ref)
        };
        hash.map_or(Ok(None), |hash| archive.get(hash)).map_err(SourceError::unavailable)
    }
}

impl Snapshot {
    pub(super) fn new(api: Arc<Api>, commit: Sha) -> Self {
        Self {
            trees: Trees::new(api.clone(), commit.clone()),
            api,
            commit,
            opened: OnceCell::new(),
        }
    }

    async fn archive(&self, root: &Listing) -> Result<Arc<Archive>, Failure> {
        let (cache, repo) = (&self.api.shelf, self.api.repo());
        if root.entries.values().map(|entry| entry.size as u64).sum::<u64>() > cache.max_bytes {
            return Err(Failure::TooLarge(cache.max_bytes));
        }
        let serves = |it: &Archive| {
            it.commit == self.commit
                || root.recursive && root.beyond(it).nth(MAX_NEWER_FILES).is_none()
        };
        if let Some(archive) = cache.archive(repo, serves) {
            return Ok(archive);
        }
        let download = self.api.download(endpoint!(self.api, "tarball", self.commit)).await?;
        let mut archive = Archive::receive(download, &self.commit, cache.max_bytes).await?;
        archive.passed_over = root.beyond(&archive).map(|(_, entry)| entry.sha.clone()).collect();
        let archive = Arc::new(archive);
        cache.keep_archive(repo, &archive);
        Ok(archive)
    }

    async fn fetch(&self, changed: &[&RepoPath]) -> Result<Opened> {
        let root = self.trees.listing(&self.commit).await?;
        let (archive, mut failure) = match self.archive(&root).await {
            Ok(archive) => (Some(archive), None),
            Err(failure) => (None, Some(failure)),
        };
        // A tarball can be made to leave out or alter any file, which must not hide a changed one.
        let mut wanted: BTreeSet<RepoPath> =
            changed.iter().take(MAX_CHANGED_FILES).map(|path| (*path).clone()).collect();
        if let Some(archive) = &archive {
            wanted.extend(root.beyond(archive).map(|(path, _)| path.into()));
            let mut omitted = root.omitted_from(archive);
            omitted.retain(|path| !wanted.contains(path));
            if omitted.len() > MAX_NEWER_FILES {
                failure = Some(Failure::Omitted(omitted.len()));
            } else {
                wanted.extend(omitted);
            }
        }

        let (mut reads, mut bytes) = (Vec::new(), 0);
        for path in wanted {
            let entry = self.lacking(archive.as_deref(), &root, &path).await?;
            if let Some(entry) = entry.filter(|it| bytes + it.size <= MAX_BLOB_BYTES) {
                bytes += entry.size;
                reads.push(async move { (path, entry.bytes(&self.api, MAX_SCANNED_BYTES).await) });
            }
        }
        let mut reads = stream::iter(reads).buffer_unordered(CONCURRENT_READS);
        let mut blobs = HashMap::new();
        while let Some((path, read)) = reads.next().await {
            match read {
                Ok(bytes) => drop(blobs.insert(path, bytes)),
                Err(error) => {
                    failure = Some(error.into());
                    break;
                }
            }
        }
        Ok(Opened { root, archive, shortfall: failure.map(Shortfall::from), blobs })
    }

    /// The text of each path that has this mode. A link's text is its target.
    ///
    /// One query gives hundreds of files, so the number of requests hardly depends on theirs.
    async fn texts(&self, paths: &[RepoPath], mode: Mode) -> Vec<Text> {
        let (mut texts, mut queries, mut total) =
            (Vec::new(), Vec::<Vec<(usize, Entry)>>::new(), 0);
        for (at, path) in paths.iter().enumerate() {
            let entry =
                self.trees.entry(path).await.map(|it| it.filter(|entry| entry.mode == mode));
            texts.push(match entry.map_err(SourceError::unavailable) {
                Ok(Some(file)) if file.size > MAX_RULE_BYTES => Err(SourceError::TooLarge),
                Ok(Some(file)) if total + file.size > MAX_BLOB_BYTES => {
                    Err(SourceError::unavailable(format!(
                        "the rule files have more than {} MiB together",
                        MAX_BLOB_BYTES >> 20
                    )))
                }
                Ok(Some(file)) => {
                    total += file.size;
                    match queries.last_mut() {
                        Some(query)
                            if query.len() < QUERY_FILES
                                && query.iter().map(|(_, it)| it.size).sum::<usize>()
                                    < QUERY_BYTES =>
                        {
                            query.push((at, file));
                        }
                        _ => queries.push(vec![(at, file)]),
                    }
                    Ok(None)
                }
                other => other.map(|_| None),
            });
        }
        for query in queries {
            let answer =
                graphql::texts(&self.api, query.iter().map(|(_, file)| file.sha.to_string())).await;
            for (index, (at, _)) in query.into_iter().enumerate() {
                // GitHub gives no text for a file that it takes for binary.
                texts[at] = match &answer {
                    Ok(all) if all[index].is_none() => {
                        Err(SourceError::unavailable("it is not text"))
                    }
                    Ok(all) => Ok(all[index].clone()),
                    Err(error) => Err(SourceError::unavailable(error)),
                };
            }
        }
        texts
    }

    /// A file's entry, unless the archive has the file or it is not one to search.
    async fn lacking(
        &self,
        archive: Option<&Archive>,
        root: &Listing,
        path: &RepoPath,
    ) -> Result<Option<Entry>> {
        let is_held = |entry: &Entry| {
            archive.is_some_and(|it| {
                it.holds(&entry.sha)
                    && (root.recursive || it.paths.get(path) == Some(&Some(entry.sha.clone())))
            })
        };
        Ok(self.trees.entry(path).await?.filter(|entry| is_scanned(entry) && !is_held(entry)))
    }
}

#[async_trait]
impl Source for Snapshot {
    async fn read(&self, path: &RepoPath) -> Result<Option<String>, SourceError> {
        consume_budget().await;
        if let Some(bytes) = self.opened.get().map_or(Ok(None), |opened| opened.get(path))? {
            return Ok(Some(decode(&bytes).into_owned()));
        }
        let entry = self.trees.entry(path).await.map_err(SourceError::unavailable)?;
        let Some(file) = entry.filter(|entry| entry.mode == Mode::File) else { return Ok(None) };
        if file.size > MAX_FILE_BYTES {
            return Err(SourceError::TooLarge);
        }
        let bytes =
            file.bytes(&self.api, MAX_FILE_BYTES).await.map_err(SourceError::unavailable)?;
        Ok(Some(decode(&bytes).into_owned()))
    }

    async fn read_all(&self, paths: &[RepoPath]) -> Vec<Text> {
        self.texts(paths, Mode::File).await
    }

    async fn read_links(&self, paths: &[RepoPath]) -> Vec<Text> {
        self.texts(paths, Mode::Link).await
    }

    async fn list(&self, folder: &RepoPath) -> Result<Vec<RepoPath>, SourceError> {
        self.trees.files_in(folder).await.map_err(SourceError::unavailable)
    }

    async fn open(&self, changed: &[&RepoPath]) -> Result<Inventory, SourceError> {
        let opened = self
            .opened
            .get_or_try_init(|| self.fetch(changed))
            .await
            .map_err(SourceError::unavailable)?;
        let Opened { root, archive, shortfall, blobs } = opened;
        let listed = root.entries.iter().filter(|(_, entry)| entry.mode == Mode::File);
        let mut paths: HashSet<RepoPath> = listed.map(|(path, _)| path.into()).collect();
        if !root.recursive {
            paths
                .extend(archive.iter().flat_map(|it| it.paths.keys()).chain(blobs.keys()).cloned());
        }
        Ok(Inventory { paths: paths.into_iter().collect(), shortfall: shortfall.clone() })
    }

    async fn scan(&self, paths: &[&RepoPath], visit: &mut Visitor<'_>) -> Result<(), SourceError> {
        let Some(opened) = self.opened.get() else { return Ok(()) };
        for (at, path) in paths.iter().enumerate() {
            // The worker renews its lease on this same task.
            consume_budget().await;
            if let Some(bytes) = opened.get(path)? {
                visit(at, &bytes);
            }
        }
        Ok(())
    }

    fn commit(&self) -> Option<&str> {
        Some(self.commit.as_str())
    }
}
