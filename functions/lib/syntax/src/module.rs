//! The names by which imports refer to files.

use nitless_core::RepoPath;

/// The stems of files that are imported by their folder's name, such as `index.ts` or `mod.rs`.
pub const FOLDER_FILES: [&str; 5] = ["index", "mod", "lib", "main", "__init__"];

/// The name of the folder that directly holds a file. It is empty at the root.
pub fn folder_name(path: &RepoPath) -> &str {
    path.folder().rsplit('/').next().unwrap_or_default()
}

/// The name by which other files import a file: its name without the extension, or its folder's name for a file such as
/// `index.ts` or `mod.rs`.
pub fn module_name(path: &RepoPath) -> &str {
    let stem = path.file_name().rsplit_once('.').map_or(path.file_name(), |(stem, _)| stem);
    if FOLDER_FILES.contains(&stem) { folder_name(path) } else { stem }
}
