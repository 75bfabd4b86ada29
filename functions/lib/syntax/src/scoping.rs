//! Each language's rules on which names a file can use.

use crate::Language;

/// How the names of a language are found.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Scoping {
    /// The files whose names need no import.
    pub visibility: Visibility,
    /// Whether a method can use its type's members without a receiver such as `this`.
    pub has_implicit_self: bool,
    /// Whether a type's methods may be defined in other files than the type.
    pub has_open_types: bool,
    /// How many leading parts of an imported path may be no folders, being a host or an alias.
    pub virtual_parts: usize,
}

/// The files whose names a file can use without importing them.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Visibility {
    /// Only its own.
    File,
    /// Those in its folder, which is a package.
    Folder,
    /// Any file's. Imports are either absent or name no file.
    Repository,
}

impl Scoping {
    /// The rules for the file at a path. An unknown language gets the loosest.
    pub fn of(path: &str) -> Self {
        use Visibility::{File, Folder, Repository};
        let (visibility, has_implicit_self, has_open_types, virtual_parts) =
            match Language::of(path) {
                Some(Language::Go) => (Folder, false, true, 4),
                Some(Language::Java) => (Folder, true, false, 0),
                Some(Language::JavaScript | Language::Tsx | Language::TypeScript) => {
                    (File, false, false, 1)
                }
                Some(Language::Php) => (Folder, false, false, 2),
                Some(Language::Python) => (File, false, false, 0),
                Some(Language::Rust) => (File, false, true, 0),
                _ => (Repository, true, true, 0),
            };
        Self { visibility, has_implicit_self, has_open_types, virtual_parts }
    }
}
