//! Tells which file of the repository a report means.
//!
//! A report's path may be absolute, or relative to a source folder or a package, with either kind of slash. A path that
//! fits two files means neither.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use nitless_core::{Change, Place, RepoPath};
use regex::regex;

use crate::config::Rules;

pub(super) const MAX_PATH_BYTES: usize = 1024;
const MAX_LOOKUPS: usize = 500_000;
/// Folders of dependencies. A CI report's path through one of them is not matched to a shorter path in the repository,
/// so `node_modules/x/src/a.js` does not mean `src/a.js`.
const FOREIGN: [&str; 5] = ["site-packages", "dist-packages", "node_modules", ".cargo", "gems"];

pub(super) struct Paths {
    lookups: AtomicUsize,
    /// Every file of the repository, keyed by its path with the parts in reverse order.
    by_ending: BTreeMap<String, RepoPath>,
    /// For each reviewed file, the numbers of the lines that the change adds.
    added: HashMap<RepoPath, BTreeSet<u32>>,
}

/// Reverses the parts of a path (`src/a.rs` gives `a.rs/src/`), so that paths with the same ending sort together.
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
        let reviewed = change.files.iter().filter(|file| rules.exclusion(&file.path).is_none());
        let added = reviewed.map(|file| {
            let places = file.lines().map(|line| line.place);
            let added = places.filter(|place| matches!(place, Place::Added(_)));
            (file.path.clone(), added.map(Place::number).collect())
        });
        Self {
            lookups: AtomicUsize::new(0),
            by_ending: all.map(|path| (key(path.as_str()), path)).collect(),
            added: added.collect(),
        }
    }

    /// The file that a path in a CI report means: the one at exactly `written`, or else the one whose path ends with
    /// `written` (`None` if several do), or else the one with the longest path that `written` ends with.
    pub(super) fn find(&self, written: &str) -> Option<&RepoPath> {
        // GitHub's runners check `NAME` out in `work/NAME/NAME`.
        let checkout = regex!(r"[/\\](?:_?work|__w|a)[/\\]([^/\\]+)[/\\]([^/\\]+)[/\\](.+)");
        if self.lookups.fetch_add(1, Relaxed) >= MAX_LOOKUPS || written.len() > MAX_PATH_BYTES {
            return None;
        }
        if let Some((_, [_, _, inside])) =
            checkout.captures(written).filter(|it| it[1] == it[2]).map(|it| it.extract())
        {
            return self.by_ending.get(&key(inside));
        }
        let key = Some(key(written)).filter(|key| !key.is_empty())?;
        let mut longer =
            self.by_ending.range(key.clone()..).take_while(|(own, _)| own.starts_with(&key));
        match (longer.next(), longer.next()) {
            (Some((own, path)), other) => (*own == key || other.is_none()).then_some(path),
            (None, _) if key.split('/').any(|part| FOREIGN.contains(&part)) => None,
            (None, _) => {
                key.rmatch_indices('/').find_map(|(slash, _)| self.by_ending.get(&key[..=slash]))
            }
        }
    }

    /// Fails once the CI reports have needed more path lookups than one review allows.
    pub(super) fn check(&self) -> Result<(), String> {
        if self.lookups.load(Relaxed) > MAX_LOOKUPS {
            return Err(format!("a review looks up {MAX_LOOKUPS} paths at most"));
        }
        Ok(())
    }

    pub(super) fn is_added(&self, path: &RepoPath, line: u32) -> bool {
        self.added.get(path).is_some_and(|lines| lines.contains(&line))
    }
}
