//! What a review can take from CI: the artifacts that a repository asks for, and what they say.

use std::collections::BTreeMap;
use std::time::Duration;

use nitless_settings::choice;
use serde::{Deserialize, Serialize};

use crate::RepoPath;
use crate::globs::{Glob, Globs};

/// The largest archive that is downloaded.
pub const MAX_ARCHIVE_BYTES: usize = 32 << 20;

/// What a repository wants its reviews to take from CI.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Wanted {
    /// These workflow artifacts.
    pub artifacts: Vec<Artifact>,
    /// What the checks that have failed say.
    pub failing_checks: bool,
    /// How long to wait for them, if at all.
    pub wait: Option<Duration>,
}

impl Wanted {
    /// Whether it wants nothing.
    pub fn is_empty(&self) -> bool {
        self.artifacts.is_empty() && !self.failing_checks
    }
}

/// One artifact, or all that a glob names.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Artifact {
    /// Its name, or the glob.
    pub name: String,
    /// What its files are, where their names and content do not tell.
    pub kind: Option<Kind>,
    /// Whether a review neither waits for it nor misses it.
    pub is_optional: bool,
}

impl Artifact {
    /// Whether it stands for the artifact with a name.
    pub fn names(&self, name: &str) -> bool {
        let globs = Glob::new(&self.name).and_then(|glob| Globs::of_files(&[glob]));
        self.name == name || globs.is_ok_and(|globs| globs.first_match(&name.into()).is_some())
    }
}

/// What a file of evidence is.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::VariantNames,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Kind {
    /// Which lines the tests ran.
    Coverage,
    /// The results of tests, in XML.
    Junit,
    /// Any tool's results in SARIF.
    Sarif,
    /// A linter's output.
    Lint,
    /// A compiler's or a type checker's.
    Typecheck,
    /// The requirements.
    PbiInput,
    /// The plan for the work.
    Plan,
    /// Its list of tasks.
    Todo,
    /// The cases that are to be tested.
    TestCases,
    /// The author's own review.
    ReviewSelf,
    /// Somebody else's.
    ReviewExternal,
    /// The findings of earlier reviews.
    FindingsPool,
}

choice!(Kind);

impl Kind {
    /// Whether it is text for people, and not a tool's report.
    pub fn is_document(self) -> bool {
        !matches!(self, Self::Coverage | Self::Junit | Self::Sarif | Self::Lint | Self::Typecheck)
    }
}

/// A check that has failed.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FailedCheck {
    /// Its name.
    pub name: String,
    /// What it says, or nothing.
    pub output: String,
    /// The file, the line and the words of each error that it has placed.
    pub errors: Vec<(RepoPath, u32, String)>,
}

/// What CI has found out about a change. All of it is redacted and bounded.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Evidence {
    /// What is said of the added lines of each file.
    pub by_file: BTreeMap<RepoPath, Vec<String>>,
    /// The checks and tests that fail, and the type errors on other lines.
    pub failures: Vec<String>,
    /// Each under its kind.
    pub documents: Vec<(Kind, String)>,
    /// What the summary should say of it, a sentence each.
    pub notes: Vec<String>,
}
