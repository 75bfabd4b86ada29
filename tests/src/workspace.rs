//! Finds the workspace, and what `make test` puts in and around it.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::{env, io};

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

/// A file or folder of the outside data, which is no part of the repository. If it is absent, this
/// says that the test is skipped, and the test should return.
pub fn outside_data(path: &str) -> Option<PathBuf> {
    let path = root().join("../shared/data").join(path);
    if !path.exists() {
        // The harness would swallow `eprintln!` in a test that passes.
        let _ = writeln!(io::stderr(), "skipped: {} is absent", path.display());
        return None;
    }
    Some(path)
}

fn required(path: PathBuf) -> PathBuf {
    assert!(path.exists(), "{} is missing; `make test` provides it", path.display());
    path
}
