//! The prompts of the tasks.

use askama::Template;
use nitless_core::model::{Data, Stage, Task, render};
use nitless_core::{RepoPath, tokens};

use super::{FILE_LIST_SHARE, HISTORY_SHARE, Prompt, Prompts};
use crate::report::Finding;

/// The most of one file that is shown for its form alone. A template is shown whole, if it fits.
const SAMPLE_TOKENS: usize = 1_500;

#[derive(Template)]
#[template(path = "tasks/system.md")]
struct System {
    task: Task,
}

#[derive(Template)]
#[template(path = "tasks/brief.md")]
struct Brief {
    task: Task,
    exemplars: Data,
    raised: Data,
}

#[derive(Template)]
#[template(path = "tasks/user.md")]
struct User<'a> {
    preamble: &'a str,
    brief: &'a str,
    commits: &'a str,
    diff: String,
    /// Those to merge, in place of a diff.
    drafts: Data,
}

impl Prompts<'_> {
    /// Has each batch's prompt ask for a task, with the files to take after and the findings to stay off.
    pub(crate) fn assign(
        &mut self,
        task: Task,
        exemplars: &[(RepoPath, String)],
        raised: &[&Finding],
    ) {
        let each = self.room / HISTORY_SHARE / exemplars.len().max(1);
        let each = if task == Task::Describe { each } else { each.min(SAMPLE_TOKENS) };
        let mut shown = Vec::new();
        for (path, text) in exemplars {
            let kept = tokens::clip(text, each);
            let is_cut = kept.len() < text.len();
            shown.push(format!("--- {path}\n{kept}{}", if is_cut { "\n(cut short)" } else { "" }));
            self.notes.extend(
                (is_cut && task == Task::Describe)
                    .then(|| format!("Only the start of `{path}` fitted the prompt.")),
            );
        }
        let raised = raised.iter().filter(|_| task == Task::Improve);
        let raised: Vec<_> =
            raised.map(|it| format!("{}:{}: {}", it.path, it.line, it.title)).collect();
        let raised = Data(tokens::clip(&raised.join("\n"), self.room / FILE_LIST_SHARE).to_owned());
        self.brief = render(&Brief { task, exemplars: Data(shown.join("\n\n")), raised });
        self.task = Some(task);
    }

    pub(super) fn for_task(&self, task: Task, commits: &str, diff: String, drafts: Data) -> Prompt {
        let user = User { preamble: &self.preamble, brief: &self.brief, commits, diff, drafts };
        Prompt::new(Stage::Task(task), &System { task }, &user)
    }

    /// Asks for one text in place of those of several batches, each of which may have a title.
    pub(crate) fn merging(&self, drafts: &[(Option<String>, String)]) -> Prompt {
        let task = self.task.expect("only a task has drafts");
        let build = |drafts| self.for_task(task, &self.commits, String::new(), Data(drafts));
        let each = self.room.saturating_sub(build(" ".into()).tokens()) / (drafts.len() + 1);
        let draft = |(number, (title, text)): (usize, &(Option<String>, String))| {
            format!(
                "=== Draft {number}\n{}\n{}",
                title.as_deref().unwrap_or_default(),
                tokens::clip(text, each)
            )
        };
        build((1..).zip(drafts).map(draft).collect::<Vec<_>>().join("\n\n"))
    }
}
