//! Finds the files whose style a task's result should follow.
//!
//! The files come from the change's own branch, so the model gets them as data and not as instructions.

use std::cmp::Reverse;

use nitless_core::{Family, RepoPath, Role};

use crate::context::Codebase;
use crate::llm::prompt::ExampleFiles;
use crate::scope::Scope;

/// Where GitHub looks for a pull request's template, in order.
const TEMPLATE_FOLDERS: [&str; 3] = [".github", "", "docs"];
const TEMPLATE: &str = "pull_request_template";
const CHANGELOGS: [&str; 5] = ["changelog", "changes", "history", "news", "releases"];
const PROSE_EXTENSIONS: [&str; 5] = ["", "md", "rst", "txt", "adoc"];
/// The most changed files for which a task looks up an existing test file, as a style example for the model. At most
/// `MAX_TESTS` of those test files are shown.
const MAX_SUBJECTS: usize = 20;
const MAX_TESTS: usize = 3;

/// A kind of repository file that the model is shown as a style example, such as the changelog or existing tests.
pub(super) struct Examples {
    /// The heading under which a task's prompt shows these style examples.
    heading: &'static str,
    /// Picks the style examples, given all paths of the repository and the paths that the change touches.
    find: for<'p> fn(&'p [RepoPath], &[&RepoPath]) -> Vec<&'p RepoPath>,
    /// Whether a task's prompt shows each example file whole if it fits, and not only its start.
    is_needed_whole: bool,
}

pub(super) const PULL_REQUEST_TEMPLATE: Examples = Examples {
    heading: "The repository's template for a description",
    find: |paths, _| Vec::from_iter(template(paths)),
    is_needed_whole: true,
};

pub(super) const CHANGELOG: Examples = Examples {
    heading: "The start of the repository's changelog",
    find: |paths, changed| Vec::from_iter(changelog(paths, changed)),
    is_needed_whole: false,
};

pub(super) const NEAREST_TESTS: Examples =
    Examples { heading: "Tests that the repository has", find: tests, is_needed_whole: false };

impl Examples {
    /// Finds and reads the repository's files that a task shows to the model as style examples.
    pub(super) async fn read(&self, codebase: &Codebase<'_>, scope: &Scope) -> ExampleFiles {
        let changed: Vec<_> = scope.readable().map(|(_, file)| &file.path).collect();
        let mut files = Vec::new();
        if !changed.is_empty() {
            for path in (self.find)(codebase.paths().await, &changed) {
                if let Ok(document) = codebase.document(path).await {
                    files.push((path.clone(), document.text().to_owned()));
                }
            }
        }
        ExampleFiles { heading: self.heading, is_needed_whole: self.is_needed_whole, files }
    }
}

/// A file's name in lower case, as the parts before and after its first dot, such as `pay` and `test.js`.
fn name(path: &RepoPath) -> (String, String) {
    let (stem, rest) = path.file_name().split_once('.').unwrap_or((path.file_name(), ""));
    (stem.to_lowercase(), rest.to_lowercase())
}

/// Finds the default pull request template in `paths`, or else the first one in a folder of templates.
fn template(paths: &[RepoPath]) -> Option<&RepoPath> {
    let place = |path: &RepoPath| {
        let (folder, is_default) = (path.folder().to_lowercase(), name(path).0 == TEMPLATE);
        let home = if is_default { &folder } else { folder.strip_suffix(TEMPLATE)? };
        Some((
            !is_default,
            TEMPLATE_FOLDERS.iter().position(|it| *it == home.trim_end_matches('/'))?,
        ))
    };
    paths.iter().filter_map(|path| Some((place(path)?, path))).min().map(|(_, path)| path)
}

/// The changelog file in the deepest folder that contains every changed file, or else the one in `docs`.
fn changelog<'p>(paths: &'p [RepoPath], changed: &[&RepoPath]) -> Option<&'p RepoPath> {
    let place = |path: &RepoPath| {
        let ((stem, extension), folder) = (name(path), RepoPath::from(path.folder()));
        let rank = CHANGELOGS.iter().position(|it| *it == stem)?;
        let holds_all = changed.iter().all(|it| it.is_under(&folder));
        let is_one =
            PROSE_EXTENSIONS.contains(&&*extension) && (holds_all || folder.as_str() == "docs");
        is_one.then_some((!holds_all, Reverse(folder.as_str().len()), rank))
    };
    paths.iter().filter_map(|path| Some((place(path)?, path))).min().map(|(_, path)| path)
}

/// Picks existing test files as style examples, up to `MAX_TESTS`. For each changed code file, it takes the test file
/// in the same language that is named after it, or else the one in the nearest folder.
fn tests<'p>(paths: &'p [RepoPath], changed: &[&RepoPath]) -> Vec<&'p RepoPath> {
    let tests = paths.iter().filter(|path| Role::of(path) == Role::Test);
    let tests: Vec<_> = tests.map(|path| (path, path.file_name().to_lowercase())).collect();
    let mut nearest = Vec::new();
    for subject in changed.iter().filter(|it| it.is_product_code()).take(MAX_SUBJECTS) {
        let (family, (stem, _)) = (Family::of(subject.as_str()), name(subject));
        let nearness = |(path, name): &&(&RepoPath, String)| {
            let folders = path.folder().split('/').zip(subject.folder().split('/'));
            // A test folder also has files that are not tests, such as `__init__.py`.
            let says_so =
                name.contains("test") && !name.starts_with("conf") || name.contains("spec");
            Reverse((name.contains(&stem), says_so, folders.take_while(|(a, b)| a == b).count()))
        };
        let same_language = tests.iter().filter(|(path, _)| Family::of(path.as_str()) == family);
        let test = same_language.min_by_key(nearness).map(|(path, _)| *path);
        nearest.extend(test.filter(|test| !nearest.contains(test)));
    }
    nearest.truncate(MAX_TESTS);
    nearest
}

#[cfg(test)]
mod tests {
    use super::*;

    fn paths(names: &str) -> Vec<RepoPath> {
        names.split(' ').map(RepoPath::from).collect()
    }

    #[test]
    fn the_template_is_the_one_that_github_would_use() {
        for (all, expected) in [
            ("docs/pull_request_template.md .github/PULL_REQUEST_TEMPLATE.md", Some(1)),
            (".github/PULL_REQUEST_TEMPLATE/a.md pull_request_template.txt", Some(1)),
            (".github/PULL_REQUEST_TEMPLATE/a.md .github/PULL_REQUEST_TEMPLATE/b.md", Some(0)),
            ("vendor/x/pull_request_template.md README.md", None),
        ] {
            let all = paths(all);
            assert_eq!(template(&all), expected.map(|at| &all[at]));
        }
    }

    #[test]
    fn the_changelog_is_that_of_the_package_that_changed() {
        let all = paths("CHANGELOG.md a/CHANGELOG.md b/history.py docs/changes.rst");
        for (changed, expected) in [("a/x.rs", 1), ("a/x.rs b/y.rs", 0), ("b/y.rs", 0)] {
            let changed = paths(changed);
            assert_eq!(changelog(&all, &changed.iter().collect::<Vec<_>>()), Some(&all[expected]));
        }
        assert_eq!(changelog(&all[2..], &[&all[0]]), Some(&all[3]));
    }

    #[test]
    fn the_example_test_is_the_best_named_one_in_the_same_language() {
        let all = paths(
            "shop/tests/__init__.py shop/tests/conftest.py shop/tests/test_cart.py tests/test_pay.py web/pay.test.js",
        );
        let changed = paths("shop/pay.py shop/tax.py shop/fee.py cmd/main.go");
        assert_eq!(tests(&all, &changed.iter().collect::<Vec<_>>()), [&all[3], &all[2]]);
    }
}
