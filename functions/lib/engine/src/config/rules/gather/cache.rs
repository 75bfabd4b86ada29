//! Reads and caches the rule files of one revision, and records what could not be read.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use nitless_core::source::{MAX_RULE_BYTES, SourceError};
use nitless_core::{RepoPath, Source};

use crate::config::rules::links::{LinkError, Links, Resolved, leads_to_nothing};
use crate::config::rules::{Mistake, Rules, list_names, quote};

/// The most files that one call of [`FileCache::fetch`] reads.
const MAX_FILES: usize = 1000;

pub(super) struct FileCache<'a> {
    source: &'a dyn Source,
    rules: &'a Rules,
    links: Links<'a>,
    /// Every path of the revision, once it has been listed. A very large revision cannot be listed.
    listing: Option<Result<Arc<BTreeSet<RepoPath>>, SourceError>>,
    folders: HashMap<RepoPath, Vec<RepoPath>>,
    /// The path that each fetched path leads to through symbolic links. `None` if its link is not followed.
    real_paths: HashMap<RepoPath, Option<RepoPath>>,
    /// The text of each file, by its real path. `None` if the file does not exist.
    texts: HashMap<RepoPath, Option<String>>,
    /// Each file or folder that may exist and could not be read, with the cause.
    failures: BTreeMap<RepoPath, SourceError>,
    skipped: usize,
    /// The symbolic links that lead nowhere.
    pub(super) broken_links: Vec<Mistake>,
    /// The symbolic links that lead to something that a review may not read.
    pub(super) forbidden_links: Vec<Mistake>,
}

impl<'a> FileCache<'a> {
    pub(super) fn new(source: &'a dyn Source, rules: &'a Rules) -> Self {
        Self {
            source,
            rules,
            links: Links::new(source),
            listing: None,
            folders: HashMap::new(),
            real_paths: HashMap::new(),
            texts: HashMap::new(),
            failures: BTreeMap::new(),
            skipped: 0,
            broken_links: Vec::new(),
            forbidden_links: Vec::new(),
        }
    }

    /// The paths of all files and symbolic links in the revision. `None` if it cannot be listed completely.
    pub(super) async fn all_paths(&mut self) -> Option<Arc<BTreeSet<RepoPath>>> {
        if self.listing.is_none() {
            let listed = self.source.list(&"".into()).await;
            self.listing = Some(listed.map(|paths| Arc::new(BTreeSet::from_iter(paths))));
        }
        self.listing.clone()?.ok()
    }

    /// Whether the revision is known to have a file or a symbolic link at a path.
    pub(super) async fn is_listed(&mut self, path: &RepoPath) -> bool {
        self.all_paths().await.is_some_and(|all| all.contains(path))
    }

    /// The files and symbolic links at any depth in `folder`. The path `folder` must contain no symbolic link.
    async fn list(&mut self, folder: &RepoPath) -> Result<Vec<RepoPath>, SourceError> {
        let Some(all) = self.all_paths().await else { return self.source.list(folder).await };
        let slash = if folder.as_str().is_empty() { "" } else { "/" };
        let first = RepoPath::from(format!("{folder}{slash}"));
        Ok(all.range(first..).take_while(|path| path.is_under(folder)).cloned().collect())
    }

    /// The Markdown files at any depth in `folder`, sorted. Symbolic links to folders are followed, but the returned
    /// paths keep the links' names.
    pub(super) async fn pages_in(&mut self, folder: &RepoPath) -> Vec<RepoPath> {
        if let Some(pages) = self.folders.get(folder) {
            return pages.clone();
        }
        let (mut pages, mut seen, mut pending) = (Vec::new(), HashSet::new(), vec![folder.clone()]);
        while !pending.is_empty() {
            let names = std::mem::take(&mut pending);
            for (name, real) in names.iter().zip(self.resolve(&names).await) {
                // Inside the folder, a path without a link is a file that is not Markdown.
                let is_folder = |real: &RepoPath| name == folder || real != name;
                let Some(real) = real.filter(|it| is_folder(it) && seen.insert(it.clone())) else {
                    continue;
                };
                let listed = self.list(&real).await;
                let listed = listed.map_err(|error| self.failures.insert(name.clone(), error));
                for path in listed.unwrap_or_default() {
                    let inner = path.as_str()[real.as_str().len()..].trim_start_matches('/');
                    let list = if is_page(&path) { &mut pages } else { &mut pending };
                    list.push(RepoPath::from(format!("{name}/{inner}")));
                }
            }
            pending.truncate(MAX_FILES.saturating_sub(seen.len()));
        }
        pages.sort();
        self.folders.insert(folder.clone(), pages.clone());
        pages
    }

    /// The Markdown files under a path if it is a folder that has some, or else the path itself.
    pub(super) async fn at(&mut self, path: &RepoPath) -> Vec<RepoPath> {
        let pages = self.pages_in(path).await;
        if pages.is_empty() { vec![path.clone()] } else { pages }
    }

    /// Resolves the symbolic links in `path`, and records no warning. The target may not exist. Returns `None` if a
    /// link leaves the repository, cannot be read, or is part of a cycle or of too long a chain.
    pub(super) async fn follow(&mut self, path: &RepoPath) -> Option<RepoPath> {
        Some(self.links.resolve(std::slice::from_ref(path)).await.pop()?.ok()?.real)
    }

    /// The path behind any symbolic links, for each path. A link that is not followed gives `None` and is reported.
    async fn resolve(&mut self, paths: &[RepoPath]) -> Vec<Option<RepoPath>> {
        let mistake = |link, why| Mistake { path: link, line: None, why };
        let mut real_paths = Vec::new();
        for (path, resolved) in paths.iter().zip(self.links.resolve(paths).await) {
            real_paths.push(match resolved {
                Ok(Resolved { real, link: Some(link) }) if self.is_nothing(&real).await => {
                    self.broken_links.push(mistake(link, leads_to_nothing(&real)));
                    None
                }
                Ok(Resolved { real, .. }) => Some(real),
                Err(error) => {
                    let why = error.to_string();
                    match error {
                        LinkError::Outside(link) => self.forbidden_links.push(mistake(link, why)),
                        LinkError::TooMany(link) => self.broken_links.push(mistake(link, why)),
                        LinkError::Source(error) => drop(self.failures.insert(path.clone(), error)),
                    }
                    None
                }
            });
        }
        real_paths
    }

    /// Whether the path `real` is known to be neither a file nor a folder. It must contain no symbolic link.
    async fn is_nothing(&mut self, real: &RepoPath) -> bool {
        let is_no_file = match self.all_paths().await {
            Some(all) => !all.contains(real),
            None => matches!(self.source.read(real).await, Ok(None)),
        };
        is_no_file && self.list(real).await.is_ok_and(|paths| paths.is_empty())
    }

    /// Reads rule files into the cache, through any symbolic links. Skips a file that may hold secrets or is encrypted,
    /// and a link to a file that the model may not see.
    pub(super) async fn fetch(&mut self, paths: &[RepoPath]) {
        let mut seen = HashSet::new();
        let is_new = |path: &&RepoPath| {
            !self.real_paths.contains_key(*path) && self.rules.why_secret(path).is_none()
        };
        let paths: Vec<_> =
            paths.iter().filter(is_new).filter(|path| seen.insert(*path)).cloned().collect();
        if paths.is_empty() {
            return;
        }
        let (all, mut wanted) = (self.all_paths().await, Vec::new());
        for (path, real) in paths.iter().zip(self.resolve(&paths).await) {
            let real = real.filter(|real| {
                let closed = if real == path { None } else { self.rules.why_not_opened(real) };
                if let Some(why) = &closed
                    && all.as_ref().is_none_or(|it| it.contains(real))
                {
                    let why = format!("the link leads to {}, which {why}", quote(real.as_str()));
                    self.forbidden_links.push(Mistake { path: path.clone(), line: None, why });
                }
                closed.is_none()
            });
            match &real {
                Some(real) if all.as_ref().is_some_and(|all| !all.contains(real)) => {
                    self.texts.insert(real.clone(), None);
                }
                Some(real) if !self.texts.contains_key(real) => wanted.push(real.clone()),
                _ => {}
            }
            self.real_paths.insert(path.clone(), real);
        }

        let mut seen = HashSet::new();
        wanted.retain(|path| seen.insert(path.clone()));
        self.skipped += wanted.len().saturating_sub(MAX_FILES);
        wanted.truncate(MAX_FILES);
        let texts = self.source.read_all(&wanted).await;
        for (path, text) in wanted.into_iter().zip(texts) {
            match text {
                Ok(Some(text)) if nitless_core::content::git_calls_binary(text.as_bytes()) => {
                    self.failures.insert(path, SourceError::unavailable("it is not text"));
                }
                Ok(text) => drop(self.texts.insert(path, text)),
                Err(error) => drop(self.failures.insert(path, error)),
            }
        }
    }

    /// The path that a fetched `path` leads to through symbolic links, or `path` itself if none was followed.
    pub(super) fn real_path<'p>(&'p self, path: &'p RepoPath) -> &'p RepoPath {
        self.real_paths.get(path).and_then(Option::as_ref).unwrap_or(path)
    }

    pub(super) fn text(&self, path: &RepoPath) -> Option<&str> {
        self.texts.get(self.real_paths.get(path)?.as_ref()?)?.as_deref()
    }

    /// Whether a fetched path is known not to exist.
    pub(super) fn is_absent(&self, path: &RepoPath) -> bool {
        let real = self.real_paths.get(path).and_then(Option::as_ref);
        real.is_some_and(|real| self.texts.get(real) == Some(&None)) && !self.has_failed(path)
    }

    pub(super) fn has_failed(&self, path: &RepoPath) -> bool {
        self.failure(path).is_some()
    }

    pub(super) fn failure(&self, path: &RepoPath) -> Option<&SourceError> {
        self.failures.get(path).or_else(|| self.failures.get(self.real_path(path)))
    }

    /// Sentences for the repository's admin about rule files that could not be read: one for each of the first four
    /// causes, and one that counts the files beyond [`MAX_FILES`].
    pub(super) fn notes(&self) -> Vec<String> {
        let mut by_cause = BTreeMap::<_, Vec<_>>::new();
        for (path, error) in &self.failures {
            let cause = match error {
                SourceError::TooLarge => {
                    format!("a rule file may have at most {} KiB", MAX_RULE_BYTES >> 10)
                }
                SourceError::Unavailable(words) => words.to_string(),
            };
            by_cause.entry(cause).or_default().push(path.as_str());
        }
        // In an outage each file may have a different message, so the number of notes is limited.
        let failures = by_cause.iter().take(4).map(|(cause, paths)| {
            format!("Any rules in {} were not read: {cause}.", list_names(paths))
        });
        let surplus = (self.skipped > 0).then(|| {
            format!("{} rule files after the first {MAX_FILES} were not read.", self.skipped)
        });
        failures.chain(surplus).collect()
    }
}

fn is_page(path: &RepoPath) -> bool {
    matches!(path.file_name().rsplit('.').next(), Some("md" | "mdc" | "mdx"))
}
