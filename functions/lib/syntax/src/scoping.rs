//! Each language's rules on which names a file can use.

use nitless_core::Language;

use crate::component::is_component;

/// A language's rules for finding the definition of a name.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Scoping {
    /// The other files whose names a file of this language can use without importing them.
    pub visibility: Visibility,
    /// Whether a method can use its type's members without a receiver such as `this`.
    pub has_implicit_self: bool,
    /// Whether a type's methods may be defined in other files than the type.
    pub has_open_types: bool,
    /// Whether `a.f()` may call a function that belongs to no type: one in the module `a`, or an extension function.
    pub has_loose_members: bool,
    /// How many leading parts of an import's path, such as a host in Go, may match no folder of the repository.
    pub virtual_parts: usize,
}

/// The files whose names a file can use without importing them.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Visibility {
    /// Without an import, a source file can use only the names that it defines itself.
    File,
    /// Without an import, a file can use the names of all files in its folder, which is a package.
    Folder,
    /// A file can use the names of every file, as the language has no imports or they do not name a file.
    Repository,
}

const STRICT: Scoping = Scoping {
    visibility: Visibility::File,
    has_implicit_self: false,
    has_open_types: false,
    has_loose_members: false,
    virtual_parts: 0,
};
const PACKAGES: Scoping = Scoping { visibility: Visibility::Folder, ..STRICT };
const LOOSE: Scoping = Scoping {
    visibility: Visibility::Repository,
    has_implicit_self: true,
    has_open_types: true,
    has_loose_members: true,
    virtual_parts: 0,
};

impl Scoping {
    /// The rules for finding a name's definition in the language of the file at `path`. An unknown language gets the
    /// most permissive rules.
    pub fn of(path: &str) -> Self {
        let language =
            if is_component(path) { Some(Language::TypeScript) } else { Language::of(path) };
        match language {
            Some(Language::Go) => Self { has_open_types: true, virtual_parts: 4, ..PACKAGES },
            Some(Language::Hcl) => PACKAGES,
            Some(Language::Kotlin | Language::Scala) => {
                Self { visibility: Visibility::Folder, virtual_parts: 3, ..LOOSE }
            }
            Some(Language::Java) => Self { has_implicit_self: true, ..PACKAGES },
            Some(Language::JavaScript | Language::Tsx | Language::TypeScript) => {
                Self { has_loose_members: true, virtual_parts: 1, ..STRICT }
            }
            Some(Language::Php) => Self { virtual_parts: 2, ..PACKAGES },
            Some(Language::Python) => STRICT,
            Some(Language::Rust) => Self { has_open_types: true, ..STRICT },
            _ => LOOSE,
        }
    }
}
