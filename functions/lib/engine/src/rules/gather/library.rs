//! The files of the default branch that have been asked for, and what could not be had.

use std::collections::{BTreeMap, HashMap, HashSet};

use crate::rules::{Rules, name_some};
use crate::source::SourceError;
use crate::{RepoPath, Source};

/// The most files that one round asks for.
const MAX_FILES: usize = 1000;

pub(super) struct Library<'a> {
    source: &'a dyn Source,
    rules: &'a Rules,
    folders: HashMap<RepoPath, Vec<RepoPath>>,
    /// None for one that is not there.
    texts: HashMap<RepoPath, Option<String>>,
    /// Each file or folder that may be there and was not read, with the cause.
    failures: BTreeMap<RepoPath, SourceError>,
    passed_over: usize,
}

impl<'a> Library<'a> {
    pub(super) fn new(source: &'a dyn Source, rules: &'a Rules) -> Self {
        Self {
            source,
            rules,
            folders: HashMap::new(),
            texts: HashMap::new(),
            failures: BTreeMap::new(),
            passed_over: 0,
        }
    }

    /// The Markdown files at any depth in a folder, in order.
    pub(super) async fn pages_in(&mut self, folder: &RepoPath) -> Vec<RepoPath> {
        if !self.folders.contains_key(folder) {
            let listed = self.source.list(folder).await;
            let mut paths = listed
                .map_err(|error| self.failures.insert(folder.clone(), error))
                .unwrap_or_default();
            paths.retain(|path| {
                matches!(path.file_name().rsplit('.').next(), Some("md" | "mdc" | "mdx"))
            });
            paths.sort();
            self.folders.insert(folder.clone(), paths);
        }
        self.folders[folder].clone()
    }

    /// The pages in a folder, or else the path itself.
    pub(super) async fn at(&mut self, path: &RepoPath) -> Vec<RepoPath> {
        let pages = self.pages_in(path).await;
        if pages.is_empty() { vec![path.clone()] } else { pages }
    }

    pub(super) async fn fetch(&mut self, paths: &[RepoPath]) {
        let mut seen = HashSet::new();
        let is_new =
            |path: &&RepoPath| !self.texts.contains_key(*path) && !self.rules.is_denied(path);
        let mut paths: Vec<_> =
            paths.iter().filter(is_new).filter(|path| seen.insert(*path)).cloned().collect();
        self.passed_over += paths.len().saturating_sub(MAX_FILES);
        paths.truncate(MAX_FILES);
        let texts = self.source.read_all(&paths).await;
        for (path, text) in paths.into_iter().zip(texts) {
            match text {
                Ok(text) => drop(self.texts.insert(path, text)),
                Err(error) => drop(self.failures.insert(path, error)),
            }
        }
    }

    pub(super) fn text(&self, path: &RepoPath) -> Option<&str> {
        self.texts.get(path)?.as_deref()
    }

    /// Whether it is known not to be there.
    pub(super) fn is_absent(&self, path: &RepoPath) -> bool {
        self.texts.get(path) == Some(&None) && !self.has_failed(path)
    }

    pub(super) fn has_failed(&self, path: &RepoPath) -> bool {
        self.failures.contains_key(path)
    }

    pub(super) fn failure(&self, path: &RepoPath) -> Option<&SourceError> {
        self.failures.get(path)
    }

    /// A sentence for each cause of a failure.
    pub(super) fn notes(&self) -> Vec<String> {
        let mut by_cause = BTreeMap::<_, Vec<_>>::new();
        for (path, error) in &self.failures {
            let cause = match error {
                SourceError::TooLarge => {
                    format!("a rule file may have {} KiB", crate::source::MAX_RULE_BYTES >> 10)
                }
                SourceError::Unavailable(words) => words.clone(),
            };
            by_cause.entry(cause).or_default().push(path.as_str());
        }
        // An outage can have other words for each file.
        let failures = by_cause.iter().take(2).map(|(cause, paths)| {
            format!("Any rules in {} were not read: {cause}.", name_some(paths))
        });
        let surplus = (self.passed_over > 0).then(|| {
            format!("{} rule files after the first {MAX_FILES} were not read.", self.passed_over)
        });
        failures.chain(surplus).collect()
    }
}
