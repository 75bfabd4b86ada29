//! A specialist: a focus, the files that it reads, its own rule sources, and maybe its own model.

use std::time::Duration;

use nitless_core::globs::Globs;

use super::{Reach, RuleSource};
use crate::report::Risk;

/// A reviewer that reads beside the general one.
#[derive(Debug)]
pub(crate) struct Reviewer {
    pub(crate) persona: Persona,
    pub(crate) reach: Reach,
    /// Those that it has besides everybody's.
    pub(crate) sources: Vec<RuleSource>,
    pub(crate) model: Option<String>,
    pub(crate) timeout: Option<Duration>,
    /// Whether `auto` added it, so that it is no shortfall if no call is left for it.
    pub(crate) is_optional: bool,
}

/// What a specialist looks for.
#[derive(Debug, Default)]
pub(crate) struct Persona {
    pub(crate) name: String,
    /// The name that people are shown, if it is another.
    pub(crate) title: Option<String>,
    pub(crate) identity: String,
    pub(crate) focus: Vec<String>,
    pub(crate) ignored: Vec<String>,
    /// What each risk means in its field.
    pub(crate) risks: Vec<(Risk, String)>,
    /// The files that `auto` has it read.
    pub(crate) auto_paths: Option<Globs>,
}

impl Persona {
    /// What its findings are signed with.
    pub(crate) fn signature(&self) -> String {
        nitless_core::text::shorten(self.title.as_ref().unwrap_or(&self.name), 60)
    }
}
