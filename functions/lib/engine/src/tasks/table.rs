//! The table of tasks. `docs/dev/contributing.md` has the steps for adding one.

use askama::Template;
use nitless_core::model::{Task, render};
use nitless_core::{ChangeKind, Family, FileChange, Language};

use super::examples::{self, Examples};

/// Defines one task, such as writing tests: its prompt, its kind of result, and the files that it reads.
pub struct TaskDefinition {
    /// The heading of the comment in which the task's result is posted.
    pub heading: &'static str,
    /// The task's line in `nitless --help`.
    pub help: &'static str,
    /// Renders the start of the task's system prompt. The text has to describe the JSON fields of `output`.
    pub(super) instructions: fn() -> String,
    pub(super) output: Output,
    /// Returns the reason why the task does not read a changed file, or `None` if the task reads it.
    pub(super) skip: fn(&FileChange) -> Option<&'static str>,
    /// The files of the repository whose style the result should follow.
    pub(super) examples: Option<Examples>,
    /// Whether the prompt lists the findings of earlier reviews, so that the model does not repeat them.
    pub(super) lists_findings: bool,
}

/// The kind of result that a task produces. It decides the answer's schema, and how batches are merged.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Output {
    /// A title and a text, from the fields `title` and `body` of the model's answer.
    Description,
    /// A text such as a changelog entry, from the field `entry` of the model's answer. The model may give none.
    Entry,
    /// Suggested code edits, from the field `suggestions` of the model's answer.
    Edits,
    /// Suggested edits that may change only code comments, from the field `suggestions` of the model's answer.
    CommentEdits,
    /// Test files, from the field `files` of the model's answer.
    Tests,
}

impl TaskDefinition {
    /// Whether the task's result is one text, and not code. Merging the batches' texts takes a model call.
    pub fn is_prose(&self) -> bool {
        match self.output {
            Output::Description | Output::Entry => true,
            Output::Edits | Output::CommentEdits | Output::Tests => false,
        }
    }
}

/// Makes a function that renders the prompt template at `$path`, which must have no variables.
macro_rules! template {
    ($path:tt) => {{
        #[derive(Template)]
        #[template(path = $path)]
        struct Instructions;
        || render(&Instructions)
    }};
}

pub fn definition(task: Task) -> TaskDefinition {
    match task {
        Task::Describe => TaskDefinition {
            heading: "A title and a description",
            help: "Propose a title and a description for a change",
            instructions: template!("tasks/describe.md"),
            output: Output::Description,
            skip: |_| None,
            examples: Some(examples::PULL_REQUEST_TEMPLATE),
            lists_findings: false,
        },
        Task::Changelog => TaskDefinition {
            heading: "An entry for the changelog",
            help: "Propose a change's entry for the changelog",
            instructions: template!("tasks/changelog.md"),
            output: Output::Entry,
            skip: |_| None,
            examples: Some(examples::CHANGELOG),
            lists_findings: false,
        },
        Task::Improve => TaskDefinition {
            heading: "Improvements",
            help: "Suggest edits that make the changed code better",
            instructions: template!("tasks/improve.md"),
            output: Output::Edits,
            skip: deleted,
            examples: None,
            lists_findings: true,
        },
        Task::AddDocs => TaskDefinition {
            heading: "Documentation",
            help: "Suggest doc comments for the changed code",
            instructions: template!("tasks/add-docs.md"),
            output: Output::CommentEdits,
            skip: |file| deleted(file).or(not_code(file)).or(no_parser(file)),
            examples: None,
            lists_findings: false,
        },
        Task::GenerateTests => TaskDefinition {
            heading: "Tests",
            help: "Propose tests of the changed code, without running them",
            instructions: template!("tasks/generate-tests.md"),
            output: Output::Tests,
            skip: |file| deleted(file).or(not_code(file)),
            examples: Some(examples::NEAREST_TESTS),
            lists_findings: false,
        },
    }
}

fn deleted(file: &FileChange) -> Option<&'static str> {
    (file.kind == ChangeKind::Deleted).then_some("deleted")
}

fn not_code(file: &FileChange) -> Option<&'static str> {
    Family::of(file.path.as_str()).is_none().then_some("not code")
}

fn no_parser(file: &FileChange) -> Option<&'static str> {
    let reason = "no parser for its language could confirm that only comments change";
    Language::of(file.path.as_str()).is_none().then_some(reason)
}
