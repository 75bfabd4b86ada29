//! Finds the lines that need a definition which an earlier version of the change added, and which has since moved or
//! gone. Such a line has not changed, but it may be broken now.

use std::collections::{BTreeSet, HashMap};

use nitless_core::journal::Key;
use nitless_core::{ChangeKind, FileChange, Language, Line, Place, RepoPath};
use nitless_syntax::{Mention, folder_name, is_comment, mentions, module_name};

use crate::scope::Scope;

/// How many hexadecimal digits the baseline stores of the hash of an identifier, and of its defining file's path.
const HASH_DIGITS: usize = 6;
/// The most pairs of a name and a file that defines it which the baseline keeps for one file.
const MAX_ENTRIES: usize = 400;
/// A name that more files of a change define than this, such as `new`, is not kept in the baseline.
const MAX_ORIGINS: usize = 4;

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

    /// The new names that a file needs, as one string for the baseline. For each name and each file that defines it, the
    /// string has the hash of the name and then that of the file's path.
    pub(super) fn needed_by(&self, file: &FileChange) -> String {
        let mut names = needs_of_file(file);
        names.retain(|name| self.0.get(name).is_some_and(|it| it.len() <= MAX_ORIGINS));
        let entries_of = |name| self.origins(name).map(move |origin| hash(name) + &origin);
        let entries = names.into_iter().flat_map(entries_of);
        entries.take(MAX_ENTRIES).collect()
    }

    /// The names that a file still needs, though a file of the change that defined them no longer does. `needed` is what
    /// [`Self::needed_by`] gave for the file in the last round.
    pub(super) fn lost_by(&self, file: &FileChange, needed: &str) -> BTreeSet<String> {
        if needed.is_empty() {
            return BTreeSet::new();
        }
        let mut earlier = HashMap::<_, Vec<_>>::new();
        for entry in needed.as_bytes().chunks_exact(2 * HASH_DIGITS) {
            let (name, origin) = entry.split_at(HASH_DIGITS);
            earlier.entry(name).or_default().push(origin);
        }
        let is_lost = |name: &&str| {
            let mut before = earlier.get(hash(name).as_bytes()).into_iter().flatten();
            before.any(|origin| self.origins(name).all(|now| now.as_bytes() != *origin))
        };
        needs_of_file(file).into_iter().filter(is_lost).map(str::to_owned).collect()
    }

    /// The hashes of the paths of the files that define a name.
    fn origins(&self, name: &str) -> impl Iterator<Item = String> {
        self.0.get(name).into_iter().flatten().map(|path| hash(path.as_str()))
    }
}

/// The names whose definitions a line of the diff needs. An added line needs all that it has, since a call can look like
/// a definition. A deleted line needs those that it defined, since their users now depend on another definition.
pub(super) fn needs_of_line(line: &Line) -> impl Iterator<Item = &str> {
    let is_needed = |mention: &Mention<'_>| match line.place {
        Place::Added(_) => true,
        Place::Deleted(_) => mention.is_definition(),
        Place::Context { .. } => false,
    };
    code_mentions(line).filter(is_needed).map(|it| it.name)
}

fn needs_of_file(file: &FileChange) -> BTreeSet<&str> {
    file.lines().flat_map(needs_of_line).collect()
}

/// For a new or renamed file, the word that every import of it contains: its module's name, or in Go its folder's.
/// `None` for any other file.
fn name_in_imports(file: &FileChange) -> Option<&str> {
    let is_go = Language::of(file.path.as_str()) == Some(Language::Go);
    let name = if is_go { folder_name(&file.path) } else { module_name(&file.path) };
    if file.kind == ChangeKind::Added || file.old_path.is_some() {
        mentions(name).next().map(|it| it.name)
    } else {
        None
    }
}

fn code_mentions(line: &Line) -> impl Iterator<Item = Mention<'_>> {
    mentions(if is_comment(&line.text) { "" } else { &line.text })
}

fn hash(text: &str) -> String {
    Key::of([text]).short(HASH_DIGITS)
}
