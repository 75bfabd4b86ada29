//! A git tree, as a forge lists it.

use std::collections::HashMap;

use nitless_core::RepoPath;
use nitless_core::source::MAX_SCANNED_BYTES;
use serde::Deserialize;

use crate::Sha;

/// The entries of a git tree, by path.
pub(crate) struct Listing {
    pub(crate) entries: HashMap<String, Entry>,
    /// Whether the listing includes the contents of all subfolders, and not only the tree's direct children.
    pub(crate) recursive: bool,
}

/// What a git tree holds at one path.
#[derive(Debug, Clone, Deserialize)]
pub(crate) struct Entry {
    pub(crate) mode: Mode,
    pub(crate) sha: Sha,
    #[serde(default)]
    pub(crate) size: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
pub(crate) enum Mode {
    #[serde(rename = "040000")]
    Folder,
    #[serde(rename = "120000")]
    Link,
    #[serde(rename = "160000")]
    Submodule,
    #[serde(other)]
    File,
}

impl Listing {
    /// The entry at a path, if it is of the kind `mode`, such as a regular file.
    pub(crate) fn get(&self, path: &RepoPath, mode: Mode) -> Option<&Entry> {
        self.entries.get(path.as_str()).filter(|entry| entry.mode == mode)
    }

    /// The regular files, with their paths.
    pub(crate) fn files(&self) -> impl Iterator<Item = (&String, &Entry)> {
        self.entries.iter().filter(|(_, entry)| entry.mode == Mode::File)
    }
}

impl Entry {
    /// Whether the entry is a regular file that is small enough to be searched.
    pub(crate) fn is_scannable(&self) -> bool {
        self.mode == Mode::File && self.size <= MAX_SCANNED_BYTES
    }
}
