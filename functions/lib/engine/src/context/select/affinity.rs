//! Guesses how closely two files are related, from their paths and from the names that one of them contains.
//!
//! The numbers decide which files are looked at first, and never what a name means.

use std::cmp::Reverse;

use foldhash::HashSet;
use nitless_core::{Family, RepoPath, Role};
use nitless_syntax::{folder_name, mentions, module_name};

use crate::context::Document;

/// The search for files near a given file takes this many candidates before it in path order, and as many after it. If
/// one side has fewer, the other side gets more.
const MAX_NEIGHBOURS: usize = 150;

/// A file's path and the words in its text, which are used to score how closely other files relate to it.
pub(super) struct FileAffinity {
    path: RepoPath,
    /// The hash of every identifier in the file, also of the words in its comments and strings.
    names: HashSet<Name>,
}

/// A name without case and separators, so that `user_store`, `userStore` and `user-store` are one.
pub(super) fn folded(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// A hash of an identifier that ignores ASCII case and separators such as `_`. Millions of names are compared, so a
/// hash is used to avoid allocating strings.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Name(u64);

impl Name {
    pub(super) fn of(name: &str) -> Self {
        let letters = name.bytes().filter(|byte| !byte.is_ascii_punctuation());
        // This is the FNV-1a hash, which is fast on short text that comes byte by byte.
        Self(letters.fold(0xcbf2_9ce4_8422_2325, |hash, byte| {
            (hash ^ u64::from(byte.to_ascii_lowercase())).wrapping_mul(0x0100_0000_01b3)
        }))
    }
}

fn points(holds: bool, points: i32) -> i32 {
    if holds { points } else { 0 }
}

/// The files of `hits` that are near `from` in the folder tree and in the same family of languages, nearest first.
/// `hits` must be sorted by path.
pub(super) fn nearest_files<'f, T>(
    from: &RepoPath,
    hits: &[T],
    path_of: impl Fn(&T) -> &'f RepoPath,
) -> Vec<&'f RepoPath> {
    let here = hits.partition_point(|hit| path_of(hit) < from);
    let start =
        here.saturating_sub(MAX_NEIGHBOURS).min(hits.len().saturating_sub(2 * MAX_NEIGHBOURS));
    let near = hits.iter().skip(start).take(2 * MAX_NEIGHBOURS).map(path_of);
    let family = Family::of(from.as_str());
    let mut near: Vec<_> = near.filter(|path| Family::of(path.as_str()) == family).collect();
    near.sort_by_cached_key(|path| Reverse(nearness(from, path)));
    near
}

/// A score for how close two files are in the folder tree; higher is closer. If `other` is a test and `from` is not,
/// they count as far apart.
pub(super) fn nearness(from: &RepoPath, other: &RepoPath) -> i32 {
    let (own, theirs) = (from.folder(), other.folder());
    let pairs = own.split('/').zip(theirs.split('/'));
    let shared = (1..=6).zip(pairs).take_while(|(_, (own, other))| own == other).last();
    shared.map_or(0, |(depth, _)| 2 * depth)
        + points(own == theirs, 20)
        + points(Role::of(other) == Role::Test && Role::of(from) != Role::Test, -40)
}

impl FileAffinity {
    pub(super) fn new(document: &Document) -> Self {
        let names = document.unredacted().lines().flat_map(mentions).map(|it| Name::of(it.name));
        Self { path: document.path.clone(), names: names.collect() }
    }

    /// Whether the file has the word `name`, even in a comment or a string, ignoring case and separators such as `_`.
    pub(super) fn names(&self, name: &str) -> bool {
        self.names.contains(&Name::of(name))
    }

    /// A score for how likely the `other` file is to define `name`, which this file uses; higher is more likely.
    /// `receiver` is the `x` of `x.name`.
    pub(super) fn to_file(&self, other: &RepoPath, name: &str, receiver: Option<&str>) -> i32 {
        let (module, folder) = (Name::of(module_name(other)), Name::of(folder_name(other)));
        let mut parts = module_name(other).split(['-', '.']);
        let is_named = self.names.contains(&module) || parts.all(|it| self.names(it));
        nearness(&self.path, other)
            + points(*other == self.path, 50)
            + points(receiver.map(Name::of).is_some_and(|it| it == module || it == folder), 60)
            + points(is_named, 25)
            + points(Name::of(name) == module, 15)
            + points(self.names.contains(&folder), 8)
    }
}
