//! Finds the lines that use a name which an earlier version of the change defined, and this version does not. Such a
//! line has not changed, but it may be broken now.

use std::collections::{BTreeSet, HashSet};

use nitless_core::journal::Key;
use nitless_core::{ChangeKind, FileChange, Line, Place};
use nitless_syntax::{Mention, is_comment, mentions};

use crate::scope::Scope;

/// The hexadecimal digits of a name's hash. Two names with one hash cost only a second reading of some lines.
const HASH_DIGITS: usize = 8;
/// The most names that the baseline keeps for one file.
const MAX_NAMES: usize = 200;

/// The names that a change adds to the repository: those that its added lines define, and those of its new files.
#[derive(Default)]
pub(super) struct NewNames<'s>(HashSet<&'s str>);

impl<'s> NewNames<'s> {
    pub(super) fn of(scope: &'s Scope) -> Self {
        let mut names = HashSet::new();
        for (_, file) in scope.readable() {
            if file.kind == ChangeKind::Added {
                names.extend(mentions(file.path.file_name()).next().map(|stem| stem.name));
            }
            let all = added_code(file).flat_map(|line| mentions(&line.text));
            names.extend(all.filter(Mention::is_definition).map(|it| it.name));
        }
        Self(names)
    }

    /// The hashes of the new names that a file's added lines use, joined into one string.
    pub(super) fn needed_by(&self, file: &FileChange) -> String {
        let needed: BTreeSet<_> = used_names(file).filter(|name| self.0.contains(name)).collect();
        needed.into_iter().take(MAX_NAMES).map(hash).collect()
    }

    /// The names that a file still uses, though the change no longer adds them. `needed` is what [`Self::needed_by`]
    /// gave for the file in the last round.
    pub(super) fn lost_by(&self, file: &FileChange, needed: &str) -> BTreeSet<String> {
        let needed: HashSet<_> = needed.as_bytes().chunks(HASH_DIGITS).collect();
        if needed.is_empty() {
            return BTreeSet::new();
        }
        let others: BTreeSet<_> = used_names(file).filter(|name| !self.0.contains(name)).collect();
        let lost = others.into_iter().filter(|name| needed.contains(hash(name).as_bytes()));
        lost.map(str::to_owned).collect()
    }
}

/// The names that a line of the diff uses, if it is an added line of code.
pub(super) fn uses(line: &Line) -> impl Iterator<Item = &str> {
    let text = if is_added_code(line) { line.text.as_str() } else { "" };
    mentions(text).filter(|it| !it.is_definition()).map(|it| it.name)
}

fn used_names(file: &FileChange) -> impl Iterator<Item = &str> {
    file.lines().flat_map(uses)
}

fn added_code(file: &FileChange) -> impl Iterator<Item = &Line> {
    file.lines().filter(|line| is_added_code(line))
}

fn is_added_code(line: &Line) -> bool {
    matches!(line.place, Place::Added(_)) && !is_comment(&line.text)
}

fn hash(name: &str) -> String {
    Key::of([name]).short(HASH_DIGITS)
}
