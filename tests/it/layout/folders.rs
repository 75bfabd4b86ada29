//! The direction of imports between the folders of a crate.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use nitless_tests::workspace;
use regex::Regex;

/// The engine's folders. Each may import only those before it, so no cycle can cross a folder.
const ENGINE: &[&str] = &[
    "report",
    "answer",
    "config",
    "ci_reports",
    "scope",
    "context",
    "ground",
    "ledger",
    "llm",
    "review",
    "tasks",
];

/// The bot's folders, under the same rule.
const BOT: &[&str] = &[
    "clock",
    "error",
    "settings",
    "platform",
    "verdict",
    "state",
    "render",
    "plan",
    "records",
    "inputs",
    "history",
    "publish",
    "dashboard",
    "probe",
    "control",
    "worker",
];
/// The CLI's folders, under the same rule.
const CLI: &[&str] = &["system", "output", "settings", "git", "job", "deployment", "commands"];

/// The start of a path that begins at the crate's root or at a parent module, and its first name.
static PATH: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\b(crate::|(?:super::)+)(\w+|\{|\*)").unwrap());

/// The Rust files under a folder, without those of tests.
fn sources(folder: &Path) -> Vec<PathBuf> {
    let is_source = |path: &PathBuf| {
        let module = path.strip_prefix(folder).unwrap().with_extension("");
        path.extension().is_some_and(|it| it == "rs") && !module.iter().any(|it| it == "tests")
    };
    workspace::files_under(folder).into_iter().filter(is_source).collect()
}

/// The names at the crate's root that a file imports against the `order` of folders. A name that the
/// root re-exports is among them, since it hides its folder. `file` is relative to `src`.
fn wrong_imports(order: &[&str], file: &Path, text: &str) -> BTreeSet<String> {
    let module = file.with_extension("");
    let folder = module.iter().next().unwrap();
    let own = order.iter().position(|it| *it == folder);
    let allowed = &order[..=own.unwrap_or_else(|| panic!("{} is in no folder", file.display()))];

    let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
    let lines = code.lines().filter(|line| !line.trim_start().starts_with("//"));
    let paths = lines.flat_map(|line| PATH.captures_iter(line)).map(|found| found.extract().1);
    let starts_at_root =
        |start: &str| start == "crate::" || start.matches("super").count() >= module.iter().count();
    paths
        .filter(|[start, name]| starts_at_root(start) && !allowed.contains(name))
        .map(|[_, name]| name.to_owned())
        .collect()
}

/// Checks every file under a crate's `src` but the crate's root.
fn assert_imports_follow(order: &[&str], source: &str) {
    let source = workspace::root().join(source);
    let files = sources(&source);
    assert!(files.len() > order.len(), "{files:?}");
    for path in files.iter().filter(|path| !path.ends_with("lib.rs") && !path.ends_with("main.rs"))
    {
        let file = path.strip_prefix(&source).unwrap();
        let wrong = wrong_imports(order, file, &fs::read_to_string(path).unwrap());
        assert!(wrong.is_empty(), "{} imports {wrong:?}", file.display());
    }
}

#[test]
fn the_engines_folders_import_one_way() {
    assert_imports_follow(ENGINE, "functions/lib/engine/src");
}

#[test]
fn the_bots_folders_import_one_way() {
    assert_imports_follow(BOT, "functions/lib/bot/src");
}

#[test]
fn the_clis_folders_import_one_way() {
    assert_imports_follow(CLI, "functions/cli/src");
}

#[test]
fn an_import_against_the_order_is_found_however_it_is_written() {
    let finds = |file, text| !wrong_imports(&["low", "high"], Path::new(file), text).is_empty();
    assert!(finds("low/a.rs", "use crate::high::A;"));
    assert!(finds("low/a.rs", "use crate::{high::A, low::B};"));
    assert!(finds("low/a.rs", "let a = super::super::high::a();"));
    assert!(finds("low.rs", "use super::high::A;"));
    assert!(finds("low.rs", "use crate::ReExported;"));

    assert!(!finds("high/a.rs", "use crate::low::A;"));
    assert!(!finds("low/a.rs", "use super::B;"));
}
