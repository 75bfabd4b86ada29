//! A repository's settings for when it is reviewed. The engine only parses them, for the service.

use std::time::Duration;

use nitless_core::evidence::EvidenceConfig;
use nitless_core::{Glob, Globs};
use nitless_settings::{Value, choice};
use serde::{Deserialize, Serialize};
use strum::{EnumString, VariantNames};

/// A repository's settings for when it is reviewed. The operator's settings apply to whatever is absent.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Policy {
    /// Which pull requests are reviewed without a request.
    pub triggers: Triggers,
    /// How failing or pending CI affects a review that found nothing wrong.
    pub ci_gating: Option<CiGating>,
    /// The CI results that a review uses, and so waits for.
    pub evidence: EvidenceConfig,
}

/// A repository's settings for which pull requests are reviewed without a request. Each field replaces the operator's
/// setting of the same name.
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
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, EnumString, VariantNames)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Trigger {
    /// Every new head commit starts a review.
    Push,
    /// Only the pull request's first head commit starts a review.
    Open,
    /// Only a request starts a review.
    Request,
}

/// How failing or pending CI affects a review that found nothing wrong.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, EnumString, VariantNames)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum CiGating {
    /// The verdict waits for CI to pass.
    Strict,
    /// The verdict does not wait for CI, but the review warns if CI is failing or pending.
    Warn,
    /// CI is ignored.
    Off,
}

choice!(Trigger);
choice!(CiGating);

/// A glob that must match the whole name of a branch.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Branches(String);

impl Branches {
    /// Whether this glob matches the whole branch name `branch`.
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
