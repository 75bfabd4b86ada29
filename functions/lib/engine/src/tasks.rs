//! Runs a task, from a change to its proposal. A task is a review with another prompt and another kind of answer.
//!
//! `table` defines the tasks. `prose`, `edits` and `test_files` each read and merge one kind of answer.

pub(crate) mod edits;
mod examples;
pub mod judge;
pub mod probe;
pub(crate) mod prose;
pub mod reply;
pub mod table;
pub(crate) mod test_files;

use futures::future::join_all;
use nitless_core::{Change, Task};
use nitless_settings::Cap;

use self::prose::{Description, TextEntry};
use self::table::{Output, TaskDefinition};
use crate::answer::BatchAnswer;
use crate::ledger::{Ledger, Past};
use crate::llm::prompt::{ExampleFiles, TaskInstructions};
use crate::llm::{Answers, BatchRunner, Engine, Plan, Session};
use crate::report::Outcome;
use crate::report::proposal::Proposal;
use crate::review::conclude::{self, Incompleteness};
use crate::scope::{Delta, Gap, Piece, Scope, coverage};

/// The state of a running task, such as writing tests: its batches, its problems and its result so far.
struct TaskRun<'a> {
    output: Output,
    runner: BatchRunner<'a>,
    batches: &'a [Vec<Piece>],
    gaps: Vec<Gap>,
    /// Problems, other than unread code, that make the task's result incomplete. Each is shown to the user.
    warnings: Vec<String>,
    proposal: Proposal,
}

impl Engine<'_> {
    /// Runs a task, such as writing tests, on a whole change. Of the earlier reviews (`past`), only the findings are
    /// used, so that the task does not repeat them.
    pub async fn perform(&self, task: Task, change: Change, past: &Past) -> Proposal {
        let is_prose = table::definition(task).is_prose();
        let TaskDefinition { instructions, output, skip, examples, lists_findings, .. } =
            table::definition(task);
        let mut scope = Scope::new(change, self.rules, self.head).await;
        scope.skip(skip);
        let delta = Delta::new(&scope, &past.baseline, None);
        let ledger = Ledger::new(&past.ledger, &scope, &delta, self.rules);
        let raised: Vec<_> = ledger.live().map(|entry| &entry.finding).collect();
        let session = Session::new(self, &scope);

        let mut prompts = session.prompts(&scope, None);
        let examples = match examples {
            Some(examples) => examples.read(session.codebase(), &scope).await,
            None => ExampleFiles::default(),
        };
        let listed = if lists_findings { &raised[..] } else { &[] };
        let system = TaskInstructions { task, instructions: instructions(), is_prose };
        prompts.set_task(system, &examples, listed);
        // A plan keeps one call for merging, which only prose needs.
        let cap = Cap::at(self.settings.max_calls.or_max().saturating_add(usize::from(!is_prose)));
        let Plan { batches, gaps } = session.plan_if_allowed(&prompts, scope.changed_lines(), cap);
        prompts.omits_commits = !is_prose || batches.len() > 1;
        session.context.prepare(&scope, &batches).await;

        let runner =
            BatchRunner { prompts: &prompts, session: &session, batch_count: batches.len() };
        let proposal = Proposal::blank(task, &self.model.profile().name);
        let mut work =
            TaskRun { output, runner, batches: &batches, gaps, warnings: Vec::new(), proposal };
        match output {
            Output::Description => work.propose_text::<Description>().await,
            Output::Entry => work.propose_text::<TextEntry>().await,
            Output::Edits | Output::CommentEdits => work.propose_edits(&raised).await,
            Output::Tests => work.propose_tests().await,
        }

        let TaskRun { gaps, warnings, mut proposal, .. } = work;
        let (files, unread_reasons) = coverage::file_reports(&scope, &gaps);
        let incompleteness =
            Incompleteness { unread_reasons, warnings, serious_warnings: Vec::new() };
        (proposal.outcome, proposal.cause) =
            incompleteness.outcome(&scope, &files, !proposal.is_empty());
        if proposal.outcome == Outcome::Declined && gaps.is_empty() {
            proposal.cause =
                Some(format!("This change has no file of a kind that `{task}` works on."));
        }
        Proposal {
            files,
            notes: session.notes(prompts.notes.iter().chain(&proposal.notes).cloned()),
            admin_notes: session.admin_notes(),
            model: session.calls.model_names(),
            usage: session.calls.spent(),
            ..proposal
        }
    }
}

impl TaskRun<'_> {
    /// Sends the task's prompt for each batch to the model, concurrently, and returns the answers.
    async fn answers<A: BatchAnswer>(&mut self) -> Vec<A> {
        let runner = self.runner;
        let end_step = &runner.session.engine.start_progress(self.batches.len());
        let mut reads = Vec::new();
        for batch in self.batches {
            reads.push(async move {
                let answers = runner.read::<A>(batch).await;
                end_step();
                answers
            });
        }
        let Answers { parts, gaps } = join_all(reads).await.into_iter().collect();
        self.gaps.extend(gaps);
        let answers: Vec<A> = parts.into_iter().map(|part| part.answer).collect();
        let lost: usize = answers.iter().map(A::unreadable).sum();
        if lost > 0 {
            self.proposal.notes.push(format!(
                "Left out: {} that the model wrote in an unreadable format. Run the command again to get a new answer.",
                conclude::count(lost, "item")
            ));
        }
        answers
    }

    /// Adds a note to the task's proposal that `what`, which the model proposed, is left out, and why.
    fn leave_out(&mut self, what: &str, why: impl std::fmt::Display) {
        self.proposal.notes.push(format!("Left out, because {why}: {what}"));
    }
}
