//! What comes of a task. Its JSON form is the public format of those commands' `--format json`.

use nitless_core::RepoPath;
use nitless_core::change::Side;
use nitless_core::edit::Edit;
use nitless_core::model::{Spend, Task};
use serde::{Deserialize, Serialize};

use crate::report::{self, FileReport, FileStatus, Finding, Outcome};

/// All that a task proposes, read, left unread and spent. As in a report, all text is redacted and
/// none is trusted.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Proposal {
    /// Always [`report::VERSION`].
    pub version: u32,
    /// What was asked for.
    pub task: Task,
    /// How far the reading got.
    pub outcome: Outcome,
    /// Why the outcome is not `reviewed`, and what to do about it.
    pub cause: Option<String>,
    /// The title for the change.
    pub title: Option<String>,
    /// Its description, or its entry for the changelog.
    pub text: Option<String>,
    /// Edits, of which no two share a line.
    pub suggestions: Vec<Suggestion>,
    /// Tests, which nobody has run.
    pub tests: Vec<TestFile>,
    /// The fate of every changed file.
    pub files: Vec<FileReport>,
    /// What else a reader should know, such as what was left out and why.
    pub notes: Vec<String>,
    /// The models that answered, or else the one that was to be asked.
    pub model: String,
    /// What this run spent.
    pub usage: Spend,
}

impl Proposal {
    /// That of a task that could not even fetch its change.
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
            model: model.to_owned(),
            usage: Spend::default(),
        }
    }

    /// Whether it proposes nothing.
    pub fn is_empty(&self) -> bool {
        self.text.is_none() && self.suggestions.is_empty() && self.tests.is_empty()
    }

    /// Whether it answers what was asked, if only to say that some file needs nothing, or that none is
    /// of a kind to read.
    pub fn is_an_answer(&self) -> bool {
        let has = |is_so: fn(FileStatus) -> bool| self.files.iter().any(|file| is_so(file.status));
        !self.is_empty()
            || has(|status| status == FileStatus::Reviewed)
            || self.outcome == Outcome::Declined && !has(FileStatus::is_unread)
    }
}

/// Other lines for some of a changed file's.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Suggestion {
    /// The file.
    pub path: RepoPath,
    /// The first line that goes, as the file is after the change.
    pub start_line: u32,
    /// The last.
    pub line: u32,
    /// Whether it can be posted on its lines, which then lie inside one hunk.
    pub inline: bool,
    /// What it does, in one line.
    pub title: String,
    /// Why, in Markdown. It may be empty.
    pub body: String,
    /// The lines that go, with LF between them and none at the end.
    pub original: String,
    /// Those that come, likewise.
    pub replacement: String,
    /// Whether the file was parsed with it applied. That takes a parser and all of the file.
    pub parsed: bool,
}

impl Suggestion {
    /// What it does to its file.
    pub fn edit(&self) -> Edit<'_> {
        Edit { lines: self.start_line..=self.line, text: &self.replacement }
    }

    /// Whether it shares a line with a finding.
    pub fn meets(&self, finding: &Finding) -> bool {
        finding.side == Side::New && self.touches(&finding.path, finding.start_line, finding.line)
    }

    pub(crate) fn touches(&self, path: &RepoPath, first: u32, last: u32) -> bool {
        self.path == *path && self.start_line <= last && first <= self.line
    }
}

/// Tests that belong in one file.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct TestFile {
    /// The file.
    pub path: RepoPath,
    /// Whether the repository is known to have no such file. If it has, the code is to be added to it.
    pub is_new: bool,
    /// What the tests cover.
    pub covers: String,
    /// The tests with their imports.
    pub code: String,
    /// Whether the code was parsed, which takes a parser for its language.
    pub parsed: bool,
}
