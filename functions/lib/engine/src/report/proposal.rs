//! The result of a task. Its JSON form is the public format of a task command's `--format json`.

use nitless_core::{Edit, RepoPath, Side, Spend, Task};
use serde::{Deserialize, Serialize};

use crate::report::{self, FileReport, FileStatus, Finding, Outcome};

/// The result of a task other than a review, such as writing tests: what it proposes, and what it read, left unread and
/// spent. As in a report, all text is redacted and none is trusted.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Proposal {
    /// The version of the JSON format. It is always [`report::VERSION`].
    pub version: u32,
    pub task: Task,
    /// How much of the change was read.
    pub outcome: Outcome,
    /// Why the task failed or is incomplete, and what to do about it. `None` if it read the whole change.
    pub cause: Option<String>,
    pub title: Option<String>,
    /// The change's description, or its changelog entry.
    pub text: Option<String>,
    /// The suggested edits. No two of them share a line.
    pub suggestions: Vec<Suggestion>,
    /// The proposed tests. Nobody has run them.
    pub tests: Vec<TestFile>,
    /// The status of every changed file.
    pub files: Vec<FileReport>,
    /// What else a reader should know, such as what was left out and why.
    pub notes: Vec<String>,
    /// Sentences for the repository's admin or the operator, such as a rule file that was cut. They are never posted.
    #[serde(default)]
    pub admin_notes: Vec<String>,
    /// The models that answered. If none answered, the configured model.
    pub model: String,
    /// The tokens and money that this run spent.
    pub usage: Spend,
}

impl Proposal {
    /// The proposal of a task that could not even fetch its change.
    pub fn failed(task: Task, model: &str, cause: &str) -> Self {
        Self { cause: Some(cause.to_owned()), ..Self::blank(task, model) }
    }

    pub(crate) fn blank(task: Task, model: &str) -> Self {
        Self {
            version: report::VERSION,
            task,
            outcome: Outcome::Failed,
            cause: None,
            title: None,
            text: None,
            suggestions: Vec::new(),
            tests: Vec::new(),
            files: Vec::new(),
            notes: Vec::new(),
            admin_notes: Vec::new(),
            model: model.to_owned(),
            usage: Spend::default(),
        }
    }

    /// Whether the proposal has no text, suggestion or test.
    pub fn is_empty(&self) -> bool {
        self.text.is_none() && self.suggestions.is_empty() && self.tests.is_empty()
    }

    /// Whether the task has a valid result. An empty proposal is valid if the model read a file and had nothing to
    /// propose, or if no changed file is of a kind that the task reads.
    pub fn is_an_answer(&self) -> bool {
        let has = |is_so: fn(FileStatus) -> bool| self.files.iter().any(|file| is_so(file.status));
        !self.is_empty()
            || has(|status| status == FileStatus::Reviewed)
            || self.outcome == Outcome::Declined && !has(FileStatus::is_unread)
    }
}

/// A suggested replacement for some lines of a changed file.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Suggestion {
    pub path: RepoPath,
    /// The first replaced line, numbered as in the file after the change.
    pub start_line: u32,
    /// The number of the last line that the suggestion replaces, in the file after the change.
    pub line: u32,
    /// Whether the suggestion can be posted on its lines, which are then inside one hunk.
    pub inline: bool,
    /// What the suggestion does, in one line.
    pub title: String,
    /// The reason for the suggestion, in Markdown. It may be empty.
    pub body: String,
    /// The replaced lines, with LF between them and none at the end.
    pub original: String,
    /// The lines that the suggestion puts in place of `original`, with LF between them and none at the end.
    pub replacement: String,
    /// Whether the file's syntax was checked with the suggestion applied. That needs a parser and the whole file.
    pub parsed: bool,
}

impl Suggestion {
    pub fn edit(&self) -> Edit<'_> {
        Edit { lines: self.start_line..=self.line, text: &self.replacement }
    }

    /// Whether the suggestion shares a line with a finding.
    pub fn meets(&self, finding: &Finding) -> bool {
        finding.side == Side::New && self.touches(&finding.path, finding.start_line, finding.line)
    }

    pub(crate) fn touches(&self, path: &RepoPath, first: u32, last: u32) -> bool {
        self.path == *path && self.start_line <= last && first <= self.line
    }
}

/// The tests that the task `generate-tests` proposes for one test file.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct TestFile {
    pub path: RepoPath,
    /// Whether the file is known not to exist yet. If it exists, the code is to be added to it.
    pub is_new: bool,
    /// The behaviour that the tests check, in the model's words.
    pub covers: String,
    /// The source code of the proposed tests, with their imports.
    pub code: String,
    /// Whether the code's syntax was checked. That needs a parser for its language.
    pub parsed: bool,
}
