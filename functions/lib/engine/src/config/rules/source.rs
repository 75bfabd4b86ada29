//! A rule source: a text, the files that it applies to, and its priority.

use std::collections::BTreeSet;

use nitless_core::{FileChange, Globs, RepoPath};

/// One text of rules, usually a file, that a reviewer checks the change against.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct RuleSource {
    /// The name by which a finding cites these rules. It is usually a file's path.
    pub(crate) name: String,
    /// The text of the rules, with secrets redacted.
    pub(crate) text: String,
    /// The changed files that the rules apply to.
    pub(crate) applies_to: FileSet,
    /// If the prompt cannot hold all rules, those with the higher priority are kept.
    pub(crate) priority: usize,
}

/// The changed files that something applies to, such as a source of review rules: either all of them, or a listed few.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum FileSet {
    All,
    Only(BTreeSet<RepoPath>),
}

/// The default priority of each kind of rule text. If a prompt cannot hold all rules, the higher ones are kept.
pub(super) mod priority {
    pub(in crate::config::rules) const HIGHEST: usize = 100;
    pub(in crate::config::rules) const INLINE: usize = 90;
    pub(in crate::config::rules) const INSTRUCTIONS: usize = 80;
    pub(in crate::config::rules) const NAMED: usize = 70;
    pub(in crate::config::rules) const AGENT_FILE: usize = 60;
    pub(in crate::config::rules) const DOC_MAP: usize = 50;
    pub(in crate::config::rules) const SKILL: usize = 40;
    pub(in crate::config::rules) const EXTERNAL: usize = 35;
    pub(in crate::config::rules) const SPEC: usize = 30;
    pub(in crate::config::rules) const PACK: usize = 20;
}

impl FileSet {
    /// The set of the changed `files` that `globs` match. A renamed file matches by its old or its new path.
    pub(super) fn of(globs: &Globs, files: &[&FileChange]) -> Self {
        Self::matching(files, |path| globs.first_match(path).is_some())
    }

    pub(super) fn matching(files: &[&FileChange], is_within: impl Fn(&RepoPath) -> bool) -> Self {
        let within = files.iter().filter(|it| it.old_path.iter().chain([&it.path]).any(&is_within));
        Self::Only(within.map(|file| file.path.clone()).collect())
    }

    pub(crate) fn has(&self, path: &RepoPath) -> bool {
        match self {
            Self::All => true,
            Self::Only(paths) => paths.contains(path),
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        matches!(self, Self::Only(paths) if paths.is_empty())
    }

    pub(super) fn widen(&mut self, other: Self) {
        match (&mut *self, other) {
            (Self::Only(paths), Self::Only(more)) => paths.extend(more),
            _ => *self = Self::All,
        }
    }
}

/// Merges the rule texts that are equal, drops those that are empty or apply to no changed file, and puts the highest
/// priority first.
pub(super) fn merge_duplicates(mut sources: Vec<RuleSource>) -> Vec<RuleSource> {
    sources.retain(|source| !source.text.is_empty() && !source.applies_to.is_empty());
    sources.sort_by_key(|source| std::cmp::Reverse(source.priority));
    let mut kept: Vec<RuleSource> = Vec::new();
    for source in sources {
        match kept.iter_mut().find(|known| known.text == source.text) {
            Some(known) => known.applies_to.widen(source.applies_to),
            None => kept.push(source),
        }
    }
    kept
}
