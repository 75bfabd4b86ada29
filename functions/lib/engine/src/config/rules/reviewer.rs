//! A specialist: a focus, the files that it reads, its own rule sources, and maybe its own model.

use std::time::Duration;

use nitless_core::Globs;

use super::{FileSet, RuleSource};
use crate::report::Risk;

/// A specialist reviewer, which reads the change in addition to the general reviewer.
#[derive(Debug)]
pub(crate) struct Reviewer {
    pub(crate) persona: Persona,
    pub(crate) applies_to: FileSet,
    /// The texts of rules that only this reviewer gets.
    pub(crate) sources: Vec<RuleSource>,
    pub(crate) model: Option<String>,
    pub(crate) timeout: Option<Duration>,
    /// Whether `auto` in the `reviewers` list added the reviewer. The review is then complete even if its limit on
    /// model calls leaves none for this reviewer.
    pub(crate) is_optional: bool,
}

/// The description of a specialist reviewer: who it is and what it looks for.
#[derive(Debug, Default)]
pub(crate) struct Persona {
    pub(crate) name: String,
    /// The name that people see, if it differs from `name`.
    pub(crate) title: Option<String>,
    pub(crate) identity: String,
    pub(crate) focus: Vec<String>,
    pub(crate) ignored: Vec<String>,
    /// What each risk level means for this reviewer.
    pub(crate) risks: Vec<(Risk, String)>,
    /// Globs of the changed files for which `auto` in the `reviewers` list adds this reviewer.
    pub(crate) auto_paths: Option<Globs>,
}

impl Persona {
    /// The name that is shown with the persona's findings.
    pub(crate) fn display_name(&self) -> String {
        nitless_core::text::shorten(self.title.as_ref().unwrap_or(&self.name), 60)
    }
}
