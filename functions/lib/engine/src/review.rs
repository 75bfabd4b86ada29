//! One review, from a change to its report. `Pipeline::run` names the stages in order.

mod batch_review;
mod combine;
pub(crate) mod conclude;
mod estimate;
mod explanation;
mod overview;
mod passes;
mod rewrite;
mod summary;
pub mod validation;
pub(crate) mod verify;

use futures::future::join3;
use nitless_core::Change;

use self::combine::Combined;
pub use self::estimate::Estimate;
pub use self::explanation::{ExplainedFile, ExplainedPrompt, Explanation};
use crate::ledger::past::{Past, Round};
use crate::ledger::{ActiveSuppressions, Checks, Entry, Ledger};
use crate::llm::{Engine, Progress, Session};
use crate::report::Report;
use crate::scope::Scope;
use crate::scope::baseline::{Baseline, Delta};

impl Engine<'_> {
    /// Reviews a change that has had no review.
    pub async fn run(&self, change: Change) -> Report {
        self.round(change, &Past::default()).await.report
    }

    /// Reviews what is new in a change since the rounds in `past`. Returns the report, the updated ledger and the new
    /// baseline.
    pub async fn round(&self, change: Change, past: &Past) -> Round {
        self.with_pipeline(change, past, async |pipeline| pipeline.run().await).await
    }

    /// Builds the pipeline of a round, which needs no model call, and returns what `then` makes of it. A review, an
    /// estimate and an explanation all start here, so they agree on what is read.
    async fn with_pipeline<T>(
        &self,
        change: Change,
        past: &Past,
        then: impl AsyncFnOnce(&Pipeline<'_>) -> T,
    ) -> T {
        let whole = &Scope::new(change, self.rules, self.head).await;
        let delta = &Delta::new(whole, &past.baseline, past.request.as_deref());
        let narrowed = delta.narrow(whole);
        let unshortened = narrowed.as_ref().unwrap_or(whole);
        let shortened = unshortened.shortened();
        let scope = shortened.as_ref().unwrap_or(unshortened);
        let suppressions =
            ActiveSuppressions::of(self.settings, self.rules, &past.lessons, self.today);
        let pipeline = Pipeline {
            engine: self,
            session: Session::new(self, whole),
            whole,
            scope,
            unshortened,
            specialist_scopes: passes::specialist_scopes(self.rules, scope),
            past,
            delta,
            ledger: Ledger::new(&past.ledger, whole, delta, self.rules),
            suppressions,
            checks: Checks::run(self.settings, self.head, whole).await,
        };
        then(&pipeline).await
    }
}

/// The inputs that all stages of one review round share. Each stage is a method of this type.
struct Pipeline<'a> {
    engine: &'a Engine<'a>,
    session: Session<'a>,
    whole: &'a Scope,
    /// The part of the change that this round reads.
    scope: &'a Scope,
    /// The part of the change that this round reads, including the lines that prompts omit: the text of long deleted
    /// files and the middle of moved code.
    unshortened: &'a Scope,
    /// For each specialist reviewer, the part of `scope` that is in the files that it applies to.
    specialist_scopes: Vec<Scope>,
    past: &'a Past,
    /// How the change differs from what earlier rounds read.
    delta: &'a Delta<'a>,
    /// The findings of earlier rounds.
    ledger: Ledger<'a>,
    suppressions: ActiveSuppressions,
    /// The results of the built-in checks that need no model, such as the secret scan.
    checks: Checks,
}

impl Pipeline<'_> {
    /// Runs one round: plans the batches, reviews and verifies them, updates the ledger, and writes the report.
    async fn run(&self) -> Round {
        let passes = self.plan_passes().await;
        let review = async {
            let mut reviewed = self.review_batches(&passes).await;
            let summary = self.summarise(&passes, &mut reviewed).await;
            (self.engine.progress)(Progress { done: passes.steps(), total: passes.steps() });
            (reviewed, summary)
        };
        let ((reviewed, summary), verified_again, overview) =
            join3(review, self.verify_again(&passes), self.overview(&passes)).await;
        let mut combined = self.combine(&passes, reviewed, summary, verified_again);
        Box::pin(self.rewrite_summary(&passes, &mut combined)).await;
        let ledger = self.update_ledger(&mut combined);
        let (unread, summary) = (self.unread_lines(&combined), combined.summary.summary.clone());
        let report = self.conclude(combined, overview, &ledger);
        Round { baseline: Baseline::of(self.whole, &unread, &report, summary), report, ledger }
    }

    /// Merges the new findings with each other and with those of earlier rounds, and returns the new ledger.
    fn update_ledger(&self, combined: &mut Combined) -> Vec<Entry> {
        let Self { ledger, checks, suppressions, .. } = self;
        ledger.end_round(&mut combined.result, checks, suppressions)
    }
}

/// Appends the items that the list does not have yet.
pub(crate) fn add_missing<T: PartialEq>(list: &mut Vec<T>, items: impl IntoIterator<Item = T>) {
    for item in items {
        if !list.contains(&item) {
            list.push(item);
        }
    }
}

#[cfg(test)]
mod tests;
