//! One task, from a change to its proposal. Up to the model's answers it is a review with another
//! prompt; each module here then has an answer type and a way to merge those of several batches.

mod edits;
mod exemplars;
pub mod judge;
pub mod probe;
mod prose;
pub mod reply;
mod test_files;

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use futures::future::join_all;
use nitless_core::Change;
use nitless_core::change::{ChangeKind, FileChange};
use nitless_core::language::{Family, Language};
use nitless_core::model::Task;
use nitless_settings::Cap;

use self::prose::{Description, Entry};
use crate::answer::BatchAnswer;
use crate::ledger::Ledger;
use crate::ledger::past::Past;
use crate::llm::batch::Plan;
use crate::llm::batch_runner::{Answers, BatchRunner};
use crate::llm::prompt::Prompts;
use crate::llm::{Engine, Progress, Session};
use crate::report::Outcome;
use crate::report::proposal::Proposal;
use crate::review::conclude::{self, Incompleteness};
use crate::scope::Scope;
use crate::scope::baseline::Delta;
use crate::scope::coverage::{self, Gap};
use crate::scope::listing::Piece;

/// A task under way, and what has come of it so far.
struct TaskRun<'a> {
    runner: BatchRunner<'a>,
    batches: &'a [Vec<Piece>],
    gaps: Vec<Gap>,
    /// What else fell short, a clause each.
    warnings: Vec<String>,
    proposal: Proposal,
}

impl Engine<'_> {
    /// Does a task for all of a change. Of its past, only the findings matter: none is repeated.
    pub async fn perform(&self, task: Task, change: Change, past: &Past) -> Proposal {
        let mut scope = Scope::new(change, self.rules, self.head).await;
        scope.skip(|file| why_unsuited(task, file));
        let delta = Delta::new(&scope, &past.baseline, None);
        let ledger = Ledger::new(past, &scope, &delta, self.rules);
        let raised: Vec<_> = ledger.live().map(|entry| &entry.finding).collect();
        let session = Session::new(self, &scope);

        let mut prompts = Prompts::new(&scope, self.rules, None, self.model.profile());
        prompts.assign(task, &exemplars::gather(task, session.codebase(), &scope).await, &raised);
        // A plan keeps one call for merging, which only prose needs.
        let cap =
            Cap::at(self.settings.max_calls.or_max().saturating_add((!task.is_prose()).into()));
        let Plan { batches, gaps } = session.plan_if_allowed(&prompts, scope.changed_lines(), cap);
        prompts.plan_for(if task.is_prose() { batches.len() } else { usize::MAX });
        session.context.prepare(&scope, &batches).await;

        let runner = BatchRunner { prompts: &prompts, session: &session, peers: batches.len() };
        let proposal = Proposal::blank(task, &self.model.profile().name);
        let mut work = TaskRun { runner, batches: &batches, gaps, warnings: Vec::new(), proposal };
        match task {
            Task::Describe => work.write::<Description>().await,
            Task::Changelog => work.write::<Entry>().await,
            Task::Improve | Task::AddDocs => work.suggest(&raised).await,
            Task::GenerateTests => work.propose_tests().await,
        }

        let TaskRun { gaps, warnings, mut proposal, .. } = work;
        let (files, whys) = coverage::account(&scope, &gaps);
        let incompleteness = Incompleteness { whys, warnings, doubts: Vec::new() };
        (proposal.outcome, proposal.cause) =
            incompleteness.judge(&scope, &files, !proposal.is_empty());
        if proposal.outcome == Outcome::Declined && gaps.is_empty() {
            proposal.cause = Some(format!("No changed file is one that `{task}` reads."));
        }
        let receipt = session.calls.receipt();
        Proposal {
            files,
            notes: session.notes(prompts.notes.iter().chain(&proposal.notes).cloned()),
            model: receipt.name_or(&proposal.model),
            usage: receipt.spend,
            ..proposal
        }
    }
}

/// Why a task has no use for a file, if it has none.
fn why_unsuited(task: Task, file: &FileChange) -> Option<&'static str> {
    let path = file.path.as_str();
    match task {
        Task::Describe | Task::Changelog => None,
        _ if file.kind == ChangeKind::Deleted => Some("deleted"),
        Task::AddDocs | Task::GenerateTests if Family::of(path).is_none() => Some("not code"),
        Task::AddDocs if Language::of(path).is_none() => {
            Some("no parser for its language could confirm that only comments change")
        }
        Task::Improve | Task::AddDocs | Task::GenerateTests => None,
    }
}

impl<'a> TaskRun<'a> {
    /// Asks about every batch, side by side.
    async fn answers<A: BatchAnswer + 'a>(&mut self) -> Vec<A> {
        let (runner, progress) = (self.runner, self.runner.session.engine.progress);
        let (done, total) = (&AtomicUsize::new(0), self.batches.len());
        let mut reads = Vec::new();
        for batch in self.batches {
            reads.push(async move {
                let answers = runner.read::<A>(batch).await;
                progress(Progress { done: done.fetch_add(1, Relaxed) + 1, total });
                answers
            });
        }
        progress(Progress { done: 0, total });
        let Answers { parts, gaps } = join_all(reads).await.into_iter().collect();
        self.gaps.extend(gaps);
        let answers: Vec<A> = parts.into_iter().map(|part| part.answer).collect();
        let lost: usize = answers.iter().map(|answer| answer.tally().0).sum();
        self.proposal.notes.extend((lost > 0).then(|| {
            format!(
                "Left out: {} that the model gave in a form that could not be read.",
                conclude::count(lost, "item")
            )
        }));
        answers
    }

    /// Notes that something the model proposed is not passed on.
    fn leave_out(&mut self, what: &str, why: impl std::fmt::Display) {
        self.proposal.notes.push(format!("Left out, since {why}: {what}"));
    }
}
