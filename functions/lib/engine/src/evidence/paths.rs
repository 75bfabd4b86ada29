//! Tells which file of the repository a report means.
//!
//! Tools write paths from the root of the runner, from a source folder or from a package, with either
//! kind of slash.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use crate::change::Place;
use crate::{Change, RepoPath, Rules};

pub(super) struct Paths {
    /// Every file, under its [`key`].
    by_ending: BTreeMap<String, RepoPath>,
    /// The added lines of each file that is reviewed.
    added: HashMap<RepoPath, BTreeSet<u32>>,
}

/// A path's parts from the last to the first, so that paths which end alike sort together.
fn key(path: &str) -> String {
    let parts = path
        .rsplit(['/', '\\'])
        .take_while(|part| *part != "..")
        .filter(|part| !matches!(*part, "" | "."));
    parts.flat_map(|part| [part, "/"]).collect()
}

impl Paths {
    pub(super) fn new(change: &Change, rules: &Rules, others: Vec<RepoPath>) -> Self {
        let all = others.into_iter().chain(change.files.iter().map(|file| file.path.clone()));
        let added =
            change.files.iter().filter(|file| rules.exclusion(&file.path).is_none()).map(|file| {
                let places =
                    file.hunks().iter().flat_map(|hunk| &hunk.lines).map(|line| line.place);
                (
                    file.path.clone(),
                    places
                        .filter(|place| matches!(place, Place::Added(_)))
                        .map(Place::number)
                        .collect(),
                )
            });
        Self {
            by_ending: all.map(|path| (key(path.as_str()), path)).collect(),
            added: added.collect(),
        }
    }

    /// The file at that very path, or else the only one that ends in it, or else the longest that it ends in.
    pub(super) fn find(&self, written: &str) -> Option<&RepoPath> {
        const MAX_PATH_BYTES: usize = 4096;
        let key = Some(written)
            .filter(|it| it.len() <= MAX_PATH_BYTES)
            .map(key)
            .filter(|key| !key.is_empty())?;
        let mut longer =
            self.by_ending.range(key.clone()..).take_while(|(own, _)| own.starts_with(&key));
        match (longer.next(), longer.next()) {
            (Some((own, path)), other) => (*own == key || other.is_none()).then_some(path),
            (None, _) => {
                key.rmatch_indices('/').find_map(|(slash, _)| self.by_ending.get(&key[..=slash]))
            }
        }
    }

    pub(super) fn is_added(&self, path: &RepoPath, line: u32) -> bool {
        self.added.get(path).is_some_and(|lines| lines.contains(&line))
    }
}
