//! Finds the files and folders that an import names.
//!
//! Of the build configuration, only the names of crates are read. An alias such as `@/shop/till` is
//! matched by how the paths end.

use std::cmp::Reverse;
use std::ops::Range;

use foldhash::HashMap;
use nitless_core::{Family, Language, RepoPath};
use nitless_syntax::{FOLDER_FILES, Scoping};

use super::affinity::{Name, nearness};
use crate::context::Codebase;

/// The most modules that one import may resolve to.
const MAX_PLACES: usize = 4;
/// The usual folder of source code. It is in a file's path, but not in the module path that imports the file.
const SOURCES: &str = "src";

/// A module in the repository: the path of a folder, or of a file without its extension.
pub(super) type ModulePath = String;

/// The repository's modules, indexed so that an import can be resolved to files.
pub(super) struct Modules {
    /// Every module of the repository, by the last part of its path.
    places: HashMap<Name, Vec<Prefix>>,
    /// The source folders of the Rust crates, by the crates' names.
    crates: HashMap<Name, Vec<RepoPath>>,
}

/// A module's path, stored as the first `length` bytes of the path of the file with the index `file`.
struct Prefix {
    file: usize,
    length: usize,
}

impl Modules {
    /// Collects the modules of some files, which must be in order of their paths.
    pub(super) fn new(files: &[RepoPath]) -> Self {
        let (mut places, mut previous) = (HashMap::<_, Vec<_>>::default(), "");
        for (file, path) in files.iter().map(RepoPath::as_str).enumerate() {
            let folders = path.match_indices('/').map(|(at, _)| at);
            let new_folders = folders.filter(|at| !previous.starts_with(&path[..=*at]));
            for length in new_folders.chain([stem(path).len()]) {
                if let Some(last) = parts(&path[..length]).next_back() {
                    places.entry(Name::of(last)).or_default().push(Prefix { file, length });
                }
            }
            previous = path;
        }
        Self { places, crates: HashMap::default() }
    }

    /// Adds the Rust crates' names from each `Cargo.toml`, if any of `files` is Rust. A crate's name may differ from
    /// its folder's.
    pub(super) async fn with_crates(mut self, codebase: &Codebase<'_>, files: &[RepoPath]) -> Self {
        if files.iter().any(is_rust) {
            let paths = codebase.paths().await.iter();
            let manifests: Vec<_> = paths.filter(|it| it.file_name() == "Cargo.toml").collect();
            let note = |at: usize, text: &str| {
                if let Some(name) = package_name(text) {
                    let sources = inside(manifests[at].folder(), SOURCES);
                    self.crates.entry(Name::of(name)).or_default().push(sources.as_str().into());
                }
            };
            codebase.scan(&manifests, note).await;
        }
        self
    }

    /// The module that a Rust path names, if the path starts with one of the repository's crates.
    fn in_crate(&self, from: &RepoPath, module: &[&str]) -> Option<ModulePath> {
        if !is_rust(from) {
            return None;
        }
        let (name, rest) = module.split_first()?;
        let folders = self.crates.get(&Name::of(name))?.iter();
        let sources = folders.max_by_key(|folder| (nearness(from, folder), *folder))?;
        Some(rest.iter().fold(sources.to_string(), |place, part| inside(&place, part)))
    }

    /// The repository's modules that an import in the file `from` may mean, best first. `module` has the parts of the
    /// imported path. Empty for an external library. The module of a relative import may not exist.
    pub(super) fn locate(
        &self,
        files: &[RepoPath],
        from: &RepoPath,
        module: &[String],
    ) -> Vec<ModulePath> {
        let mut module: Vec<_> = module.iter().map(String::as_str).collect();
        if let Some(last) =
            module.last_mut().filter(|it| Family::of(it) == Family::of(from.as_str()))
        {
            *last = stem(last);
        }
        if let Some(place) = relative(from, &module).or_else(|| self.in_crate(from, &module)) {
            return vec![place];
        }
        let is_alias = module.first().is_some_and(|it| it.starts_with(['@', '~', '$', '#']));
        module.retain(|part| part.contains(char::is_alphanumeric) && *part != SOURCES);
        let virtual_parts = Scoping::of(from.as_str()).virtual_parts;
        let is_go = Language::of(from.as_str()) == Some(Language::Go);
        let has_host = module.first().is_some_and(|it| it.contains('.'));
        let named = module.last().and_then(|last| self.places.get(&Name::of(last)));
        let mut places = Vec::new();
        for Prefix { file, length } in named.into_iter().flatten() {
            let (path, place) = (&files[*file], &files[*file].as_str()[..*length]);
            let pairs = parts(place).rev().zip(module.iter().rev());
            let shared = pairs.take_while(|(own, part)| Name::of(own) == Name::of(part)).count();
            let fits = match module.len() - shared {
                0 if shared > 1 || is_alias => true,
                // A single name means a library, unless it is a crate or its parent folder contains the importing file.
                0 => {
                    let parent = RepoPath::from(RepoPath::from(place).folder());
                    !is_go && (place.ends_with("/src") || from.is_under(&parent))
                }
                left => left <= virtual_parts && (shared > 1 || has_host && !place.contains('/')),
            };
            if fits {
                places.push((Reverse((shared, nearness(from, path))), place));
            }
        }
        places.sort_unstable();
        places.dedup_by_key(|(_, place)| *place);
        places.into_iter().take(MAX_PLACES).map(|(_, place)| place.to_owned()).collect()
    }
}

fn is_rust(path: &RepoPath) -> bool {
    Language::of(path.as_str()) == Some(Language::Rust)
}

/// The name in the `[package]` table of a `Cargo.toml`.
fn package_name(manifest: &str) -> Option<&str> {
    let entries = manifest.lines().skip_while(|line| line.trim() != "[package]").skip(1);
    let mut pairs = entries.filter_map(|line| line.split_once('='));
    let (_, value) = pairs.find(|(key, _)| key.trim() == "name")?;
    value.split(['"', '\'']).nth(1)
}

/// The module that an import names, if it starts with `.`, `..`, `self`, `super` or `crate`.
fn relative(from: &RepoPath, module: &[&str]) -> Option<ModulePath> {
    let own = stem(from.as_str());
    let stands_for_folder = FOLDER_FILES.contains(&stem(from.file_name()));
    let start = match *module.first()? {
        "." | ".." => from.folder(),
        "self" | "super" if stands_for_folder => from.folder(),
        "self" | "super" => own,
        "crate" => own.rfind("src/").map_or(from.folder(), |at| &own[..at + SOURCES.len()]),
        _ => return None,
    };
    let mut place: Vec<_> = start.split('/').filter(|part| !part.is_empty()).collect();
    for part in module {
        match *part {
            "" | "." | "self" | "crate" => {}
            ".." | "super" => place.truncate(place.len().saturating_sub(1)),
            _ => place.push(part),
        }
    }
    Some(place.join("/"))
}

fn parts(place: &str) -> impl DoubleEndedIterator<Item = &str> {
    place.split('/').filter(|part| *part != SOURCES)
}

fn stem(path: &str) -> &str {
    path.rsplit_once('.').map_or(path, |(stem, _)| stem.trim_end_matches(".d"))
}

/// The path of the submodule `name` of the module at `place`. An empty `place` is the repository's root.
pub(super) fn inside(place: &str, name: &str) -> ModulePath {
    if place.is_empty() { name.to_owned() } else { format!("{place}/{name}") }
}

/// The indices of the files whose paths start with `prefix`. `files` must be sorted by path.
pub(super) fn starting_with(files: &[RepoPath], prefix: &str) -> Range<usize> {
    let start = files.partition_point(|path| path.as_str() < prefix);
    start..start + files[start..].partition_point(|path| path.as_str().starts_with(prefix))
}

/// The source files of the module at `place`, such as `till.ts` or `till/index.ts` for `till`.
pub(super) fn files_at<'f>(files: &'f [RepoPath], place: &str) -> Vec<&'f RepoPath> {
    let stems = [place.to_owned()].into_iter().chain(FOLDER_FILES.map(|name| inside(place, name)));
    let with_stem = |own: ModulePath| {
        let near = &files[starting_with(files, &format!("{own}."))];
        near.iter().filter(move |path| stem(path.as_str()) == own)
    };
    stems.flat_map(with_stem).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check(from: &str, module: &str, file: &str, expected: Option<&str>) {
        let (files, module) = ([file.into()], module.split('/').map(str::to_owned));
        let places = Modules::new(&files).locate(&files, &from.into(), &module.collect::<Vec<_>>());
        assert_eq!(places.first().map(String::as_str), expected);
    }

    #[test]
    fn a_relative_module_starts_from_the_file_or_its_crate() {
        check("a/b/c.ts", "../till.js", "a/till.ts", Some("a/till"));
        check("a/src/b/c.rs", "super/till", "a/src/b/till.rs", Some("a/src/b/till"));
        check("a/src/b/c.rs", "crate/till", "a/src/till.rs", Some("a/src/till"));
    }

    #[test]
    fn an_alias_or_a_host_at_the_start_of_an_import_is_skipped() {
        check("web/a.ts", "@/shop/till", "src/shop/till.ts", Some("src/shop/till"));
        check("a.go", "acme.io/shop/pkg/till", "pkg/till/a.go", Some("pkg/till"));
        check("a/src/a.rs", "shop_core", "lib/shop-core/src/lib.rs", Some("lib/shop-core/src"));
    }

    #[test]
    fn a_library_is_not_taken_for_a_file_of_its_name() {
        check("app/a.py", "json", "utils/json.py", None);
        check("a.go", "errors", "errors/a.go", None);
        check("A.java", "org/spring/chat/model", "com/acme/chat/model/A.java", None);
    }
}
