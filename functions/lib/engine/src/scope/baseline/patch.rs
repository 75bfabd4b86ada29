//! Describes a baseline by how it differs from an earlier one, so that a small push stores little.

use std::collections::BTreeMap;

use nitless_core::RepoPath;
use serde::{Deserialize, Serialize};

use super::{Baseline, Read};

/// The difference between a baseline and an earlier one.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct BaselinePatch {
    /// The new baseline, reduced to the files that differ from the old one. Each file's string of line hashes lacks the
    /// unchanged start and end, whose lengths are in `kept`.
    changed: Baseline,
    /// For each file in `changed`, how many bytes at the start and at the end of its string of line hashes are the same
    /// as in the old baseline.
    kept: BTreeMap<RepoPath, (usize, usize)>,
    removed: Vec<RepoPath>,
}

impl BaselinePatch {
    /// The patch that turns the baseline `old` into `new`.
    pub fn between(old: &Baseline, new: &Baseline) -> Self {
        let (mut changed, mut kept) = (new.clone(), BTreeMap::new());
        changed.files.retain(|path, read| old.files.get(path) != Some(read));
        for (path, Read { lines, .. }) in &mut changed.files {
            let before = old.files.get(path).map_or("", |read| &read.lines);
            let is_same = |(old, new): &(u8, u8)| old == new && old.is_ascii();
            let start = before.bytes().zip(lines.bytes()).take_while(is_same).count();
            let ends = before[start..].bytes().rev().zip(lines[start..].bytes().rev());
            let end = ends.take_while(is_same).count();
            *lines = lines[start..lines.len() - end].to_owned();
            kept.insert(path.clone(), (start, end));
        }
        let removed = old.files.keys().filter(|path| !new.files.contains_key(path));
        Self { changed, kept, removed: removed.cloned().collect() }
    }

    /// Whether this patch has less than a quarter as many line hashes as `new`, the baseline that applying it gives.
    pub fn is_small_beside(&self, new: &Baseline) -> bool {
        let size = |it: &Baseline| it.files.values().map(|read| read.lines.len()).sum::<usize>();
        size(&self.changed) * 4 < size(new)
    }

    /// Rebuilds the new baseline from `old`. Returns `None` if the patch does not fit that baseline.
    pub fn apply(self, old: Baseline) -> Option<Baseline> {
        let mut files = old.files;
        for path in &self.removed {
            files.remove(path);
        }
        for (path, read) in self.changed.files {
            let before = files.get(&path).map_or("", |read| &read.lines);
            let (start, end) = self.kept.get(&path)?;
            let (start, end) =
                (before.get(..*start)?, before.get(before.len().checked_sub(*end)?..)?);
            let lines = [start, &read.lines, end].concat();
            files.insert(path, Read { lines, ..read });
        }
        Some(Baseline { files, ..self.changed })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn baseline(files: &[(&str, &str)]) -> Baseline {
        let read = |lines: &str| Read { lines: lines.into(), needs: String::new(), summary: None };
        let files = files.iter().map(|(path, lines)| ((*path).into(), read(lines))).collect();
        Baseline { files, ..Baseline::default() }
    }

    #[test]
    fn a_patch_rebuilds_the_new_baseline() {
        let versions = ["a", "aa", "ab", "aba", "abab", "ba", "acb"];
        for (old, new) in versions.iter().flat_map(|old| versions.map(|new| (old, new))) {
            let old = baseline(&[("edited", old), ("same", "abc"), ("gone", "abc")]);
            let new = baseline(&[("edited", new), ("same", "abc"), ("added", "abc")]);
            let new = Baseline { summary: "New.".into(), ..new };
            assert_eq!(BaselinePatch::between(&old, &new).apply(old), Some(new));
        }
    }

    #[test]
    fn a_patch_does_not_fit_a_baseline_that_has_expired() {
        let patch = BaselinePatch::between(&baseline(&[("a", "abc")]), &baseline(&[("a", "abd")]));
        assert_eq!(patch.apply(Baseline::default()), None);
    }
}
