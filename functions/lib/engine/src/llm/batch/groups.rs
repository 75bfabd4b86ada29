//! Finds the changed files that use each other's names, so that they can be read in one batch.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};

use nitless_core::{Family, FileChange};
use nitless_syntax::{Likelihood, mentions};

/// An identifier with fewer bytes than this is too common to show that two changed files are related.
const MIN_NAME_BYTES: usize = 4;

/// Groups changed files for batching, and returns for each the index of its group's first file. Files that share the
/// most identifiers are joined first, up to `room` tokens a group. `files` has each file's size in tokens.
pub(super) fn leaders(files: &[(&FileChange, usize)], room: usize) -> Vec<usize> {
    let mut links: Vec<_> = shared_names(files).into_iter().collect();
    links.sort_by_key(|(_, names)| Reverse(*names));

    let mut parents: Vec<_> = (0..files.len()).collect();
    let mut sizes: Vec<_> = files.iter().map(|(_, size)| *size).collect();
    for ((a, b), _) in links {
        let (a, b) = (leader(&mut parents, a), leader(&mut parents, b));
        if a != b && sizes[a] + sizes[b] <= room {
            parents[a.max(b)] = a.min(b);
            sizes[a.min(b)] = sizes[a] + sizes[b];
        }
    }
    (0..files.len()).map(|file| leader(&mut parents, file)).collect()
}

/// The index of the first file in `file`'s group. This is the "find" of union-find, and it compresses `parents`.
fn leader(parents: &mut [usize], mut file: usize) -> usize {
    while parents[file] != file {
        parents[file] = parents[parents[file]];
        file = parents[file];
    }
    file
}

/// For each pair of file indices, how many identifiers one file's changed lines use that only the other's diff seems to
/// define. A file also counts as defining its own name, without the extension.
fn shared_names(files: &[(&FileChange, usize)]) -> BTreeMap<(usize, usize), usize> {
    let code = || {
        let files = files.iter().enumerate();
        files.filter_map(|(at, (file, _))| Some((at, Family::of(file.path.as_str())?, *file)))
    };
    // The value is `None` for a name that several files define.
    let mut definers = HashMap::new();
    for (at, family, file) in code() {
        let headings = file.hunks().iter().map(|hunk| &hunk.heading);
        let names = file.lines().map(|line| &line.text).chain(headings).flat_map(|it| mentions(it));
        let names = names.filter(|it| it.name.len() >= MIN_NAME_BYTES);
        let defined = names.filter(|it| it.likelihood() == Some(Likelihood::Likely));
        let stem = file.path.file_name().split('.').next();
        for name in defined.map(|it| it.name).chain(stem) {
            let known = definers.entry((family, name)).or_insert(Some(at));
            known.take_if(|other| *other != at);
        }
    }
    let mut shared = BTreeMap::new();
    for (at, family, file) in code() {
        let changed = file.lines().filter(|line| line.place.is_changed());
        let used: HashSet<_> =
            changed.flat_map(|it| mentions(&it.text)).map(|it| it.name).collect();
        let others = used.into_iter().filter_map(|name| *definers.get(&(family, name))?);
        for other in others.filter(|other| *other != at) {
            *shared.entry((at.min(other), at.max(other))).or_default() += 1;
        }
    }
    shared
}
