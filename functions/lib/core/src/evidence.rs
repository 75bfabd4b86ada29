//! The CI evidence for a review: the artifacts that a repository asks for, and what they report.

use std::collections::BTreeMap;
use std::time::Duration;

use nitless_settings::choice;
use serde::{Deserialize, Serialize};

use crate::RepoPath;
use crate::globs::{Glob, Globs};

/// The largest archive of a CI artifact that is downloaded, in bytes.
pub const MAX_ARCHIVE_BYTES: usize = 32 << 20;

/// The CI results and documents that a repository wants a review to read.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct EvidenceConfig {
    /// The workflow artifacts to read.
    pub artifacts: Vec<Artifact>,
    /// Whether to read the output of failed checks.
    pub failing_checks: bool,
    /// How long a review waits for CI's results before it starts. `None` if it does not wait.
    pub wait: Option<Duration>,
}

impl EvidenceConfig {
    /// Whether the repository asks for no artifacts and no output of failed checks.
    pub fn is_empty(&self) -> bool {
        self.artifacts.is_empty() && !self.failing_checks
    }
}

/// A workflow artifact to read, or several that one glob matches.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Artifact {
    /// The name of the CI artifact, or a glob that matches the names of several.
    pub name: String,
    /// What the artifact's files hold, such as coverage or lint results, if their names and content do not show it.
    pub kind: Option<Kind>,
    /// Whether the artifact is optional: a review does not wait for it, or report it as missing.
    pub is_optional: bool,
}

impl Artifact {
    /// Whether a CI artifact called `name` matches this configured name or glob.
    pub fn names(&self, name: &str) -> bool {
        let globs = Glob::new(&self.name).and_then(|glob| Globs::of_files(&[glob]));
        self.name == name || globs.is_ok_and(|globs| globs.first_match(&name.into()).is_some())
    }
}

/// What a file in a CI artifact holds: a tool's report, such as test results, or a document, such as a plan.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[derive(strum::Display, strum::EnumString, strum::VariantNames)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Kind {
    /// A report of which lines the tests ran.
    Coverage,
    /// The results of tests, in XML.
    Junit,
    /// Any tool's results in SARIF.
    Sarif,
    /// A linter's output.
    Lint,
    /// The output of a compiler or a type checker.
    Typecheck,
    /// A document with the requirements for the change. PBI means "product backlog item".
    PbiInput,
    /// A document with the plan for implementing the change.
    Plan,
    /// A document with the to-do list for the change.
    Todo,
    /// A document that lists the test cases for the change.
    TestCases,
    /// A document with the author's own review of the change.
    ReviewSelf,
    /// A document with a review of the change by someone other than its author.
    ReviewExternal,
    /// A document with the findings of earlier reviews.
    FindingsPool,
}

choice!(Kind);

impl Kind {
    /// Whether this kind is text for people, and not a tool's report.
    pub fn is_document(self) -> bool {
        !matches!(self, Self::Coverage | Self::Junit | Self::Sarif | Self::Lint | Self::Typecheck)
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FailedCheck {
    pub name: String,
    /// The text that the failed CI check reported. It may be empty.
    pub output: String,
    /// The file, the line and the message of each error that has a position.
    pub errors: Vec<(RepoPath, u32, String)>,
}

/// What CI has found out about a change. All of it is redacted and limited in size.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Evidence {
    /// For each changed file, the messages from CI's reports about its added lines.
    pub by_file: BTreeMap<RepoPath, Vec<String>>,
    /// The CI checks and tests that fail, and the type errors on lines that the change did not add.
    pub failures: Vec<String>,
    /// The documents among CI's artifacts, such as a plan or the requirements, each with its kind.
    pub documents: Vec<(Kind, String)>,
    /// Sentences about the CI results, for the review's summary comment.
    pub notes: Vec<String>,
}
