//! Sets `cfg(has_outside_diffs)` if the corpus of other projects' diffs is beside the repository.
//! Without it, the tests that read the corpus show as ignored.

use std::path::Path;

const DIFFS: &str = "../../shared/data/diffs";

fn main() {
    println!("cargo::rustc-check-cfg=cfg(has_outside_diffs)");
    println!("cargo::rustc-env=OUTSIDE_DIFFS={DIFFS}");
    println!("cargo::rerun-if-changed=build.rs");
    // Cargo would rebuild the tests on every run if it watched a path that does not exist.
    if Path::new(DIFFS).is_dir() {
        println!("cargo::rerun-if-changed={DIFFS}");
        println!("cargo::rustc-cfg=has_outside_diffs");
    }
}
