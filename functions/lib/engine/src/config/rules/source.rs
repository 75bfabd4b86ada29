//! A rule source: some text, the files that it governs, and its place in the budget.

use std::collections::BTreeSet;

use nitless_core::RepoPath;
use nitless_core::change::FileChange;
use nitless_core::globs::Globs;

/// Text for a reviewer to hold the change to.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct RuleSource {
    /// What a finding cites it by: for the most part, its file.
    pub(crate) name: String,
    /// The prose, redacted.
    pub(crate) text: String,
    /// The files that it is for.
    pub(crate) reach: Reach,
    /// Where room is short, the higher is kept.
    pub(crate) priority: usize,
}

/// Some of a change's files.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Reach {
    /// Every one.
    All,
    /// These.
    Only(BTreeSet<RepoPath>),
}

/// The priority that each kind of source has unless it says otherwise.
pub(super) mod priority {
    pub(in crate::config::rules) const HIGHEST: usize = 100;
    pub(in crate::config::rules) const INLINE: usize = 90;
    pub(in crate::config::rules) const INSTRUCTIONS: usize = 80;
    pub(in crate::config::rules) const NAMED: usize = 70;
    pub(in crate::config::rules) const AGENT_FILE: usize = 60;
    pub(in crate::config::rules) const DOC_MAP: usize = 50;
    pub(in crate::config::rules) const SKILL: usize = 40;
    pub(in crate::config::rules) const BORROWED: usize = 35;
    pub(in crate::config::rules) const SPEC: usize = 30;
    pub(in crate::config::rules) const PACK: usize = 20;
}

impl Reach {
    /// The files that some globs match. One that is moved is held to the rules of both its places.
    pub(super) fn of(globs: &Globs, files: &[&FileChange]) -> Self {
        Self::such_that(files, |path| globs.first_match(path).is_some())
    }

    pub(super) fn such_that(files: &[&FileChange], is_within: impl Fn(&RepoPath) -> bool) -> Self {
        let within = files.iter().filter(|it| it.old_path.iter().chain([&it.path]).any(&is_within));
        Self::Only(within.map(|file| file.path.clone()).collect())
    }

    /// Whether a changed file is among them.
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

/// Makes one source of those that say the same, and puts the most important first.
pub(super) fn settle(mut sources: Vec<RuleSource>) -> Vec<RuleSource> {
    sources.retain(|source| !source.text.is_empty() && !source.reach.is_empty());
    sources.sort_by_key(|source| std::cmp::Reverse(source.priority));
    let mut kept: Vec<RuleSource> = Vec::new();
    for source in sources {
        match kept.iter_mut().find(|known| known.text == source.text) {
            Some(known) => known.reach.widen(source.reach),
            None => kept.push(source),
        }
    }
    kept
}
