//! Finds the workspace, and what `make test` puts in and around it.

use std::path::{Path, PathBuf};
use std::{env, fs};

/// The workspace's root.
pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("this package is in the workspace")
}

/// A file or folder under `.tools`, such as `bin/sam`. A missing one fails the test.
pub fn tool(path: &str) -> PathBuf {
    required(root().join(".tools").join(path))
}

/// A binary of this workspace, built with the same profile as the running test. A missing one
/// fails the test.
pub fn binary(name: &str) -> PathBuf {
    let running = env::current_exe().expect("the running test has a path");
    let folder = running.parent().expect("a binary is in a folder");
    // Tests run from `deps`, one level below the binaries.
    let folder = if folder.ends_with("deps") { &folder.join("..") } else { folder };
    required(folder.join(name).with_extension(env::consts::EXE_EXTENSION))
}

/// The corpus of other projects' diffs, which is no part of the repository. A test that reads it is
/// ignored unless `cfg(has_outside_diffs)` is set.
pub fn outside_diffs() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(env!("OUTSIDE_DIFFS"))
}

/// Every file under a folder, at any depth.
pub fn files_under(folder: &Path) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder).expect("the folder can be listed") {
        let path = entry.expect("the folder's entry can be read").path();
        if path.is_dir() {
            files.extend(files_under(&path));
        } else {
            files.push(path);
        }
    }
    files
}

fn required(path: PathBuf) -> PathBuf {
    assert!(path.exists(), "{} is missing; `make test` provides it", path.display());
    path
}
