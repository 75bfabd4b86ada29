//! The prompts of the tasks.

use askama::Template;
use nitless_core::model::{Stage, Task, UntrustedText, render};
use nitless_core::{RepoPath, tokens};

use super::{FILE_LIST_SHARE, HISTORY_SHARE, Prompt, Prompts};
use crate::report::Finding;

/// The most tokens that a task's prompt shows of an example file, if only the file's start is needed.
const SAMPLE_TOKENS: usize = 1_500;

/// The system prompt of a task.
#[derive(Template)]
#[template(path = "tasks/system.md")]
pub(crate) struct TaskInstructions {
    pub(crate) task: Task,
    pub(crate) instructions: String,
    /// Whether the task's result is one text, so that the model may have to merge the texts of several batches.
    pub(crate) is_prose: bool,
}

/// Existing files that a task's prompt shows to the model, as examples of the style to follow.
#[derive(Default)]
pub(crate) struct ExampleFiles {
    pub(crate) heading: &'static str,
    /// Whether the prompt shows each example file whole if it fits. If false, it shows only the start of each.
    pub(crate) is_needed_whole: bool,
    /// The path and the redacted text of each existing file, such as a test, that a task's prompt shows as the style to
    /// follow.
    pub(crate) files: Vec<(RepoPath, String)>,
}

/// The text, such as a description, that the model wrote for one batch of a task, before the texts are merged.
pub(crate) struct Draft {
    pub(crate) title: Option<String>,
    pub(crate) text: String,
}

#[derive(Template)]
#[template(path = "tasks/brief.md")]
struct Brief {
    heading: &'static str,
    examples: UntrustedText,
    raised: UntrustedText,
}

#[derive(Template)]
#[template(path = "tasks/user.md")]
struct User<'a> {
    preamble: &'a str,
    brief: &'a str,
    commits: &'a str,
    diff: String,
    /// The texts that the model wrote for several batches, and now has to merge. They are shown instead of a diff.
    drafts: UntrustedText,
}

impl Prompts<'_> {
    /// Makes each batch's prompt ask for `task` instead of a review. The prompt shows the `examples`, and tells the
    /// model not to repeat the existing findings in `raised`.
    pub(crate) fn set_task(
        &mut self,
        task: TaskInstructions,
        examples: &ExampleFiles,
        raised: &[&Finding],
    ) {
        let ExampleFiles { heading, is_needed_whole, files } = examples;
        let each = self.room / HISTORY_SHARE / files.len().max(1);
        let each = if *is_needed_whole { each } else { each.min(SAMPLE_TOKENS) };
        let mut shown = Vec::new();
        for (path, text) in files {
            let kept = tokens::clip(text, each);
            let is_cut = kept.len() < text.len();
            shown.push(format!("--- {path}\n{kept}{}", if is_cut { "\n(cut short)" } else { "" }));
            if is_cut && *is_needed_whole {
                self.notes.push(format!(
                    "The model read only the start of `{path}`, because of the length."
                ));
            }
        }
        let raised: Vec<_> =
            raised.iter().map(|it| format!("{}:{}: {}", it.path, it.line, it.title)).collect();
        let raised =
            UntrustedText(tokens::clip(&raised.join("\n"), self.room / FILE_LIST_SHARE).to_owned());
        self.brief =
            render(&Brief { heading, examples: UntrustedText(shown.join("\n\n")), raised });
        self.task = Some(task);
    }

    pub(super) fn for_task(
        &self,
        system: &TaskInstructions,
        commits: &str,
        diff: String,
        drafts: UntrustedText,
    ) -> Prompt {
        let user = User { preamble: &self.preamble, brief: &self.brief, commits, diff, drafts };
        Prompt::new(Stage::Task(system.task), system, &user)
    }

    /// The prompt that asks the model to merge the drafts of several batches into one text.
    pub(crate) fn merging(&self, drafts: &[Draft]) -> Prompt {
        let task = self.task.as_ref().expect("only a task has drafts");
        let build =
            |drafts| self.for_task(task, &self.commits, String::new(), UntrustedText(drafts));
        let each = self.room.saturating_sub(build(" ".into()).tokens()) / (drafts.len() + 1);
        let numbered = (1..).zip(drafts).map(|(number, Draft { title, text })| {
            let title = title.as_deref().unwrap_or_default();
            format!("=== Draft {number}\n{title}\n{}", tokens::clip(text, each))
        });
        build(numbered.collect::<Vec<_>>().join("\n\n"))
    }
}
