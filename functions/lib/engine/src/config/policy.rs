//! What a repository says of when it is reviewed. The engine only reads it, for the service.

use std::time::Duration;

use nitless_core::evidence::Wanted;
use nitless_core::globs::{Glob, Globs};
use nitless_settings::{Value, choice};
use serde::{Deserialize, Serialize};

/// What is absent is left to the operator.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Policy {
    /// Which pull requests are reviewed unasked.
    pub triggers: Triggers,
    /// What CI that is not green does to a clean review.
    pub ci_gating: Option<CiGating>,
    /// What a review takes from CI, and so waits for.
    pub evidence: Wanted,
}

/// Each stands in for the operator's setting of the same name.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Triggers {
    pub when: Option<Trigger>,
    pub min_interval: Option<Duration>,
    pub skip_drafts: Option<bool>,
    pub skip_forks: Option<bool>,
    pub ignored_authors: Option<Vec<String>>,
    pub required_labels: Option<Vec<String>>,
    pub excluded_labels: Option<Vec<String>>,
    pub base_branches: Option<Vec<Branches>>,
    pub ignored_base_branches: Option<Vec<Branches>>,
}

/// What starts a review that nobody asked for.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    strum::EnumString,
    strum::VariantNames,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Trigger {
    /// Every new head.
    Push,
    /// The first.
    Open,
    /// Nothing.
    Request,
}

/// What CI that is not green does to a clean review.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    strum::EnumString,
    strum::VariantNames,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum CiGating {
    /// It holds the verdict.
    Strict,
    /// It is noted.
    Warn,
    /// Nothing.
    Off,
}

choice!(Trigger);
choice!(CiGating);

/// A glob for the whole names of branches.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Branches(String);

impl Branches {
    /// Whether a branch is among them.
    pub fn include(&self, branch: &str) -> bool {
        self.compile().is_ok_and(|globs| globs.first_match(&branch.into()).is_some())
    }

    fn compile(&self) -> Result<Globs, nitless_core::globs::GlobError> {
        let root = if self.0.starts_with('!') { "" } else { "/" };
        Globs::of_files(&[Glob::new(&format!("{root}{}", self.0))?])
    }
}

impl Value for Branches {
    fn kind() -> String {
        "a glob in which only ** crosses a slash".into()
    }

    fn parse(text: &str) -> Result<Self, String> {
        let branches = Self(text.to_owned());
        branches.compile().map(|_| branches).map_err(|error| format!("`{text}` {error}"))
    }
}
