//! Guesses how closely two files are tied, from their paths and from the names that one holds.
//!
//! This stands in for each language's rules on imports and types, which would take its build system.
//! The numbers only have to put candidates in order.

use std::hash::{BuildHasher, Hasher};

use foldhash::HashSet;
use foldhash::fast::FixedState;
use nitless_syntax::{Family, Language, mentions};

use crate::RepoPath;
use crate::batch::Role;

/// From this score on, something besides the name ties a definition to its use.
pub(super) const TIED: i32 = 20;
/// Of the files that hold a name, how many on either side of the user are looked at.
const REACH: usize = 150;

/// The names of files that stand for their folder.
const FOLDER_FILES: [&str; 5] = ["index", "mod", "lib", "main", "__init__"];
/// The qualifiers that mean the code's own type.
const SELVES: [&str; 6] = ["self", "Self", "this", "static", "cls", "super"];

/// A changed file, from which others are judged.
pub(super) struct Vantage {
    path: RepoPath,
    is_test: bool,
    /// Every name in it.
    names: HashSet<Name>,
}

/// A name without case and separators, so that `user_store`, `userStore` and `user-store` are one.
pub(super) fn folded(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// A hash of a name without ASCII case and separators. Millions are compared, so none is allocated.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Name(u64);

impl Name {
    pub(super) fn of(name: &str) -> Self {
        let letters = name.bytes().filter(|byte| !byte.is_ascii_punctuation());
        let mut hasher = FixedState::default().build_hasher();
        letters.for_each(|byte| hasher.write_u8(byte.to_ascii_lowercase()));
        Self(hasher.finish())
    }
}

fn folder_name(path: &RepoPath) -> &str {
    path.folder().rsplit('/').next().unwrap_or_default()
}

/// What other files call this one.
pub(super) fn module_name(path: &RepoPath) -> &str {
    let stem = path.file_name().rsplit_once('.').map_or(path.file_name(), |(stem, _)| stem);
    if FOLDER_FILES.contains(&stem) { folder_name(path) } else { stem }
}

fn points(holds: bool, points: i32) -> i32 {
    if holds { points } else { 0 }
}

impl Vantage {
    pub(super) fn new<'t>(path: &RepoPath, texts: impl Iterator<Item = &'t str>) -> Self {
        let names =
            texts.flat_map(str::lines).flat_map(mentions).map(|it| Name::of(it.name)).collect();
        Self { path: path.clone(), is_test: Role::of(path) == Role::Test, names }
    }

    /// Those of some hits that are in reach and in this file's language. They are in order of path.
    pub(super) fn within_reach<'h, T>(
        &self,
        hits: &'h [T],
        path_of: impl Fn(&'h T) -> &'h RepoPath,
    ) -> impl Iterator<Item = (&'h RepoPath, &'h T)> {
        let here = hits.iter().take_while(|hit| *path_of(hit) < self.path).count();
        let start = here.saturating_sub(REACH).min(hits.len().saturating_sub(2 * REACH));
        let near = hits.iter().skip(start).take(2 * REACH).map(move |hit| (path_of(hit), hit));
        let family = Family::of(self.path.as_str());
        near.filter(move |(path, _)| Family::of(path.as_str()) == family)
    }

    /// How near another file is in the tree. A test is far from all but other tests.
    pub(super) fn nearness(&self, other: &RepoPath) -> i32 {
        let (own, theirs) = (self.path.folder(), other.folder());
        let pairs = own.split('/').zip(theirs.split('/'));
        let shared = (1..=6).zip(pairs).take_while(|(_, (own, other))| own == other).last();
        shared.map_or(0, |(depth, _)| 2 * depth)
            + points(own == theirs, 20)
            + points(!self.is_test && Role::of(other) == Role::Test, -40)
    }

    /// How likely a file is to hold what this one means by a name.
    pub(super) fn to_file(&self, other: &RepoPath, name: &str, qualifier: Option<&str>) -> i32 {
        if *other == self.path {
            return if qualifier.is_none_or(|it| SELVES.contains(&it)) { 120 } else { 50 };
        }
        let (module, folder) = (Name::of(module_name(other)), Name::of(folder_name(other)));
        let mut parts = module_name(other).split(['-', '.']);
        let is_named =
            self.names.contains(&module) || parts.all(|it| self.names.contains(&Name::of(it)));
        self.nearness(other)
            + points(qualifier.map(Name::of).is_some_and(|it| it == module || it == folder), 60)
            + points(is_named, 25)
            + points(Name::of(name) == module, 15)
            + points(self.names.contains(&folder), 8)
    }

    /// Whether a name that stands alone here may be a method of this owner's. Only Ruby calls one
    /// with neither a receiver nor brackets.
    pub(super) fn may_inherit(&self, owner: &str) -> bool {
        Language::of(self.path.as_str()) == Some(Language::Ruby)
            && self.names.contains(&Name::of(owner))
    }

    /// What it adds that the definition has this owner, or none.
    pub(super) fn to_owner(&self, owner: Option<&str>, qualifier: Option<&str>) -> i32 {
        let Some(owner) = owner.map(folded) else { return points(qualifier.is_none(), 10) };
        let qualifier = qualifier.map(folded).filter(|qualifier| qualifier.len() > 2);
        points(qualifier.is_some_and(|it| owner.contains(&it) || it.ends_with(&owner)), 40)
            + points(self.names.contains(&Name::of(&owner)), 20)
    }
}
