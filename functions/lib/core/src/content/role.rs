//! Classifies a file as source, test or documentation by its path.

use crate::RepoPath;
use crate::language::Family;

/// What a file is for: source, test or documentation. A review reads files in the order of these variants.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Role {
    /// Any file that is not a test or docs, even a `Makefile`. [`RepoPath::is_product_code`] is narrower.
    Source,
    Test,
    Docs,
}

impl Role {
    pub fn of(path: &RepoPath) -> Self {
        const TEST: &[&str] = &["test", "tests", "spec", "specs", "testdata", "fixtures", "e2e"];
        let (stem, extension) = path.file_name().rsplit_once('.').unwrap_or((path.file_name(), ""));
        let mut words = path.folder().split('/').chain(stem.split(['_', '-', '.']));
        if matches!(extension, "md" | "mdx" | "rst" | "adoc") || path.as_str().starts_with("docs/")
        {
            Self::Docs
        } else if words.any(|word| TEST.contains(&word.trim_matches('_')))
            || path.folder().split(['/', '.']).any(|word| word == "Tests")
            || stem.trim_end_matches('s').ends_with("Test")
        {
            Self::Test
        } else {
            Self::Source
        }
    }
}

impl RepoPath {
    /// Whether the path is source code that is neither a test nor documentation. An unknown extension counts as code.
    pub fn is_product_code(&self) -> bool {
        Role::of(self) == Role::Source && Family::of(self.as_str()).is_some()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_role_of_a_file_follows_from_its_path() {
        let check = |role, paths: &[&str]| {
            for path in paths {
                assert_eq!(Role::of(&(*path).into()), role, "{path}");
            }
        };
        check(Role::Source, &["src/latest.rs", "contest/a.py", "requirements.txt", "Makefile"]);
        check(
            Role::Test,
            &["tests/a.rs", "a_test.go", "a.spec.ts", "__tests__/a.js", "ATest.java"],
        );
        check(Role::Test, &["Tests/App/Helpers.swift", "Shop.Tests/Helpers.cs"]);
        check(Role::Docs, &["README.md", "docs/conf.py", "tests/notes.rst"]);
    }

    #[test]
    fn an_image_or_a_font_is_not_product_code() {
        let is_code = |path: &str| RepoPath::from(path).is_product_code();
        assert!(is_code("src/a.zig") && !is_code("assets/logo.png") && !is_code("a.woff2"));
    }
}
