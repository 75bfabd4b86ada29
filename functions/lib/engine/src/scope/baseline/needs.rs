//! Finds the lines that need a definition which an earlier version of the change added, and which has since moved or
//! gone. Such a line has not changed, but it may be broken now.

use std::collections::{BTreeSet, HashMap};

use nitless_core::journal::Key;
use nitless_core::{ChangeKind, FileChange, Language, Line, Place, RepoPath};
use nitless_syntax::{Mention, folder_name, is_comment, mentions, module_name};

use crate::scope::Scope;

/// How many hexadecimal digits the baseline stores of the hash of an identifier, and of its defining file's path.
const HASH_DIGITS: usize = 6;
/// The most identifiers that the baseline records one file as depending on.
const MAX_NAMES: usize = 200;

/// The identifiers that a change newly defines, each with the files that define it. A new file's module name counts as
/// one too.
#[derive(Default)]
pub(super) struct NewNames<'s>(HashMap<&'s str, BTreeSet<&'s RepoPath>>);

impl<'s> NewNames<'s> {
    pub(super) fn of(scope: &'s Scope) -> Self {
        let mut names = HashMap::<_, BTreeSet<_>>::new();
        for (_, file) in scope.readable() {
            let added = file.lines().filter(|line| matches!(line.place, Place::Added(_)));
            let defined = added.flat_map(code_mentions).filter(Mention::is_definition);
            for name in defined.map(|it| it.name).chain(name_in_imports(file)) {
                names.entry(name).or_default().insert(&file.path);
            }
        }
        Self(names)
    }

    /// Lists for the baseline the identifiers that `file` depends on and that the change newly defines. For each, the
    /// string has the identifier's hash and then the hash of the path of a file that defines it.
    pub(super) fn needed_by(&self, file: &FileChange) -> String {
        let entry = |name| Some(hash(name) + &hash(self.0.get(name)?.first()?.as_str()));
        needs_of_file(file).into_iter().filter_map(entry).take(MAX_NAMES).collect()
    }

    /// The identifiers that `file` still depends on, but that the change no longer defines in the same file as in the
    /// last round. `needed` is what [`Self::needed_by`] returned for `file` in that round.
    pub(super) fn lost_by(&self, file: &FileChange, needed: &str) -> BTreeSet<String> {
        let entries = needed.as_bytes().chunks_exact(2 * HASH_DIGITS);
        let origins: HashMap<_, _> = entries.map(|entry| entry.split_at(HASH_DIGITS)).collect();
        if origins.is_empty() {
            return BTreeSet::new();
        }
        let is_lost = |name: &&str| {
            let mut paths = self.0.get(name).into_iter().flatten();
            let origin = origins.get(hash(name).as_bytes());
            origin.is_some_and(|origin| paths.all(|it| hash(it.as_str()).as_bytes() != *origin))
        };
        needs_of_file(file).into_iter().filter(is_lost).map(str::to_owned).collect()
    }
}

/// The identifiers whose definitions a diff line depends on. For an added line, these are the ones that it uses. For a
/// deleted line, they are the ones that it defined, since their users now depend on another definition.
pub(super) fn needs_of_line(line: &Line) -> impl Iterator<Item = &str> {
    let is_needed = |mention: &Mention<'_>| match line.place {
        Place::Added(_) => !mention.is_definition(),
        Place::Deleted(_) => mention.is_definition(),
        Place::Context { .. } => false,
    };
    code_mentions(line).filter(is_needed).map(|it| it.name)
}

fn needs_of_file(file: &FileChange) -> BTreeSet<&str> {
    file.lines().flat_map(needs_of_line).collect()
}

/// For a new file, the word that every import of it contains: its module's name, or in Go its folder's. `None` if the
/// change does not add the file.
fn name_in_imports(file: &FileChange) -> Option<&str> {
    let is_go = Language::of(file.path.as_str()) == Some(Language::Go);
    let name = if is_go { folder_name(&file.path) } else { module_name(&file.path) };
    if file.kind == ChangeKind::Added { mentions(name).next().map(|it| it.name) } else { None }
}

fn code_mentions(line: &Line) -> impl Iterator<Item = Mention<'_>> {
    mentions(if is_comment(&line.text) { "" } else { &line.text })
}

fn hash(text: &str) -> String {
    Key::of([text]).short(HASH_DIGITS)
}
