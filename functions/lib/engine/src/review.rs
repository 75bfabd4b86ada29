//! One review, from a change to its report.

mod estimate;

use std::collections::HashSet;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use futures::FutureExt;
use futures::channel::oneshot;
use futures::future::{join, join_all};
use jiff::civil::Date;

pub use self::estimate::Estimate;
use crate::answer::SummaryAnswer;
use crate::baseline::{Baseline, Delta};
use crate::batch::Plan;
use crate::calls::{Calls, Extent, Reply};
use crate::change::Place;
use crate::checks::Checks;
use crate::codebase::Codebase;
use crate::coverage::{Gap, Why};
use crate::history::Precedents;
use crate::ledger::{Entry, Ledger};
use crate::listing::Piece;
use crate::memory::Memory;
use crate::past::{Past, Round};
use crate::prompt::Prompts;
use crate::reading::{Gist, Harvest, Reader};
use crate::research::Research;
use crate::scope::Scope;
use crate::{Change, Journal, Model, Report, ReviewSettings, Rules, Source, conclude};

/// Everything that a review needs besides the change.
pub struct Review<'a> {
    /// The operator's settings.
    pub settings: &'a ReviewSettings,
    /// The repository's rules, from its default branch.
    pub rules: &'a Rules,
    /// The revision under review, where there is one to read.
    pub head: Option<&'a dyn Source>,
    /// The model to ask.
    pub model: &'a dyn Model,
    /// The repository's journal.
    pub journal: &'a dyn Journal,
    /// Part of every journal key. A fresh one makes the review ask everything again.
    pub salt: &'a str,
    /// Names this run, for a review that may be taken up again. Unusable answers are then journalled
    /// too, and serve this run alone.
    pub run: Option<&'a str>,
    /// The tokens that earlier parts of the run used, which count against the ceiling.
    pub tokens_used: usize,
    /// The date that the model is told.
    pub today: Date,
    /// Told whenever a step ends.
    pub progress: &'a (dyn Fn(Progress) + Sync),
}

/// How far a review has come.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Progress {
    /// Steps ended: a batch's review, its verification, the summary.
    pub done: usize,
    /// Steps planned.
    pub total: usize,
}

impl Review<'_> {
    /// Reviews a change that has no past.
    pub async fn run(&self, change: Change) -> Report {
        self.conduct(&Scope::new(change, self.rules), &Past::default()).await.0
    }

    /// Reviews what is new in a change, and says what has become of the earlier findings.
    pub async fn round(&self, change: Change, past: &Past) -> Round {
        let scope = Scope::new(change, self.rules);
        let (report, ledger, unread) = self.conduct(&scope, past).await;
        Round { baseline: Baseline::of(&scope, &unread, &report), report, ledger }
    }

    /// Gives the report, the ledger, and the lines that went unread with their files' indexes.
    async fn conduct(
        &self,
        whole: &Scope,
        past: &Past,
    ) -> (Report, Vec<Entry>, HashSet<(usize, Place)>) {
        let delta = Delta::new(whole, &past.baseline, past.request.as_deref());
        let narrowed = delta.narrow(whole);
        let scope = narrowed.as_ref().unwrap_or(whole);
        let (ledger, memory) = (Ledger::new(past, whole, &delta), self.memory(past));
        let checks = Checks::run(self, whole).await;
        let codebase = Codebase::new(self.head, self.rules, whole);
        let research = Research::new(self, &codebase, whole);
        let mut prompts = Prompts::new(scope, self.rules, self.model.profile());
        prompts.recall(&ledger, &delta);
        let Plan { batches, gaps } =
            self.plan(whole.changed_lines(), scope, &mut prompts, &checks, &research);
        research.prepare(scope, &batches).await;

        let (calls, precedents) =
            (Calls::new(self), Precedents { remarks: &past.remarks, memory: &memory });
        let reader = Reader {
            review: self,
            scope,
            prompts: &prompts,
            calls: &calls,
            research: &research,
            peers: batches.len(),
            ledger: &ledger,
            precedents: &precedents,
        };
        let standing_summary = delta.standing_summary(whole, scope);
        let (reading, again) =
            (self.read(&reader, &batches, standing_summary), self.verify_again(&reader, whole));
        let ((harvest, overall, parts), again) = join(reading, again).await;
        let mut harvest: Harvest =
            [harvest, again, Harvest { gaps, ..Harvest::default() }].into_iter().collect();

        // Only who has seen all of the change can say that something is missing from it.
        let has_seen_all = harvest.gaps.is_empty() && !delta.is_partial();
        let mismatch = match (overall.mismatch, parts.iter().all(|it| it.summary.is_none())) {
            (Some(mismatch), _) if has_seen_all => Some(mismatch),
            (_, true) => delta.standing_mismatch().map(str::to_owned),
            (_, false) => parts.into_iter().find_map(|part| part.mismatch),
        };
        let gist = Gist { mismatch: mismatch.filter(|_| whole.intent.is_stated()), ..overall };

        let entries = ledger.close(&mut harvest, &checks, &memory, self.settings);
        let places = |Gap { piece, .. }: &Gap| {
            piece.lines(scope).iter().map(|line| (piece.file, line.place)).collect::<Vec<_>>()
        };
        let unread = harvest.gaps.iter().flat_map(places).collect();
        // A file's earlier description is of all of it, and this round may have seen only a part.
        let described = scope.files.iter().enumerate().filter(|(at, _)| delta.is_part(*at));
        let described = described.filter_map(|(at, file)| {
            Some((at, past.baseline.summary_of(&file.change.path)?.clone()))
        });
        harvest.walkthrough.splice(..0, described);

        let (receipt, call_notes) = calls.finish();
        let notes = self.rules.notes().iter().cloned().chain(checks.notes).chain(prompts.notes);
        let unlinked = whole.intent.failure.as_ref().map(|why| {
            format!(
                "Not all of the commits and linked issues were read: {}.",
                why.trim_end_matches('.')
            )
        });
        let notes = notes.chain(research.note()).chain(unlinked).chain(call_notes);
        let notes = notes.map(|note| self.rules.redactor().text(&note).into());
        let report =
            conclude::report(self, scope, harvest, &entries, gist, notes.collect(), receipt);
        (report, entries, unread)
    }

    fn memory(&self, past: &Past) -> Memory {
        let file = self.rules.suppressions();
        let all = file.iter().flat_map(|file| &file.suppressions).chain(&past.lessons);
        // A file that cannot be read may be one that switches memory off.
        let is_on = self.settings.memory_enabled && file.is_some_and(|file| file.enabled);
        Memory::new(all.filter(|_| is_on), file.is_some(), self.rules.redactor(), self.today)
    }

    async fn verify_again(&self, reader: &Reader<'_>, whole: &Scope) -> Harvest {
        let findings = reader.ledger.unverified();
        if findings.is_empty() || self.rules.broken().is_some() {
            return Harvest::default();
        }
        let prompts = Prompts::new(whole, self.rules, self.model.profile());
        Reader { scope: whole, prompts: &prompts, ..*reader }.verify_again(findings).await
    }

    /// Has the batches reviewed and verified, and the change summed up unless a `summary` stands.
    /// Gives what the whole comes to, and what each part does.
    async fn read(
        &self,
        reader: &Reader<'_>,
        batches: &[Vec<Piece>],
        summary: Option<String>,
    ) -> (Harvest, Gist, Vec<Gist>) {
        let (done, total) =
            (AtomicUsize::new(0), 2 * batches.len() + usize::from(batches.len() > 1));
        let step = || (self.progress)(Progress { done: done.fetch_add(1, Relaxed) + 1, total });
        (self.progress)(Progress { done: 0, total });
        // The summary needs only the reviews, so it is written while they are verified.
        let (senders, parts): (Vec<_>, Vec<_>) = batches.iter().map(|_| oneshot::channel()).unzip();
        let step = &step;
        let read = batches.iter().zip(senders).map(|(batch, summaries)| async move {
            let answers = reader.read(batch).await;
            assert!(summaries.send(answers.gists()).is_ok(), "the summary waits for every batch");
            step();
            reader.harvest(answers).inspect(|_| step()).await
        });
        let summary = async {
            let parts: Vec<_> = join_all(parts).await.into_iter().flatten().flatten().collect();
            let overall = match summary {
                None => self.summarise(&parts, batches.len(), reader).await,
                summary => Gist { summary, mismatch: None },
            };
            (overall, parts)
        };
        let (harvests, (overall, parts)) = join(join_all(read), summary).await;
        (self.progress)(Progress { done: total, total });
        (harvests.into_iter().collect(), overall, parts)
    }

    /// Plans to read `scope`, which is all or part of a change of so many `lines`.
    fn plan(
        &self,
        lines: usize,
        scope: &Scope,
        prompts: &mut Prompts<'_>,
        checks: &Checks,
        research: &Research<'_>,
    ) -> Plan {
        let cap = self.settings.max_changed_lines.or_max();
        match self.rules.broken() {
            // Validation is all the review that a repair needs, and the only way out of this state.
            Some(_) if checks.sound_repository_files == scope.files.len() => Plan::default(),
            Some(why) => Plan::refusal(scope, &Why::Failed(why.to_owned())),
            None if lines > cap => Plan::refusal(scope, &Why::TooLarge { lines, cap }),
            None => {
                let budget = self.model.profile().main.prompt_tokens.or_max();
                let room = budget.saturating_sub(prompts.review(&[], "").tokens());
                let sizes = research.batch_sizes(room);
                let plan = Plan::new(scope, self.rules, &sizes, self.settings.max_calls);
                prompts.plan_for(plan.batches.len());
                plan
            }
        }
    }

    /// What the change does. Only a review that planned several batches planned a call for this.
    async fn summarise(&self, parts: &[Gist], batches: usize, reader: &Reader<'_>) -> Gist {
        let parts: Vec<_> = parts.iter().filter_map(|part| part.summary.clone()).collect();
        if batches < 2 || parts.len() < 2 {
            return Gist { summary: (!parts.is_empty()).then(|| parts.join(" ")), mismatch: None };
        }
        let prompt = reader.prompts.summary(&parts, self.model.profile());
        let is_whole = |reply: &Reply<SummaryAnswer>| reply.extent == Extent::Whole;
        let reply = reader.calls.ask(&prompt, None, is_whole).await.map_err(|why| why.to_string());
        let cut = "it was cut at REVIEW_CONCISE_MAX_OUTPUT_TOKENS";
        let why = match reply.and_then(|reply| reply.whole(cut)) {
            Ok(SummaryAnswer { summary, mismatch }) => {
                return Gist { summary: Some(summary), mismatch };
            }
            Err(why) => why,
        };
        reader.calls.note(format!("The change could not be summed up: {why}."));
        Gist::default()
    }
}

#[cfg(test)]
mod tests;
