//! Takes each batch through review, grounding and verification.

mod requote;

use futures::future::join_all;

use super::Pipeline;
use super::passes::Passes;
use crate::answer::{FixStatus, ReviewAnswer, RuleQuote};
use crate::ground;
use crate::ledger::{BatchResult, apply_rating};
use crate::llm::{Answers, BatchRunner, Part, Precedents, Prompts, Session};
use crate::report::{Confidence, Finding};
use crate::scope::Scope;

/// The results of the batches of a round.
pub(super) struct Reviewed {
    /// For each reviewer, the result of each of its batches.
    pub(super) results: Vec<Vec<BatchResult>>,
    /// The general reviewer's summaries of the change: one for each batch, or for each part of a batch that was split.
    pub(super) summaries: Vec<Summary>,
}

impl Pipeline<'_> {
    /// Reviews, grounds and verifies the batches of all reviewers concurrently.
    pub(super) async fn review_batches(&self, passes: &Passes<'_>) -> Reviewed {
        let end_step = &self.engine.start_progress(passes.steps());
        let mut reviews = Vec::new();
        for pass in passes.all() {
            let mut batches = Vec::new();
            for batch in &pass.batches {
                let reviewer = self.batch_reviewer(&pass.prompts, passes);
                batches.push(async move {
                    let answers = reviewer.runner().read::<ReviewAnswer>(batch).await;
                    let summaries = answers.summaries();
                    end_step();
                    let result = reviewer.check(answers).await;
                    end_step();
                    (result, summaries)
                });
            }
            reviews.push(join_all(batches));
        }

        let mut reviewed = Reviewed { results: Vec::new(), summaries: Vec::new() };
        for (pass, batches) in passes.all().zip(join_all(reviews).await) {
            let (results, summaries): (_, Vec<_>) = batches.into_iter().unzip();
            reviewed.results.push(results);
            if pass.specialist.is_none() {
                reviewed.summaries.extend(summaries.into_iter().flatten());
            }
        }
        reviewed
    }

    pub(super) fn batch_reviewer<'r>(
        &'r self,
        prompts: &'r Prompts<'r>,
        passes: &Passes<'_>,
    ) -> BatchReviewer<'r> {
        let Self { session, scope, unshortened, past, suppressions, ledger, .. } = self;
        let precedents = Precedents { remarks: &past.remarks, suppressions, ledger };
        let batch_count = passes.batch_count();
        BatchReviewer { session, scope, unshortened, prompts, batch_count, precedents }
    }
}

/// Takes the batches of one reviewer through review, grounding and verification.
pub(super) struct BatchReviewer<'a> {
    pub(super) session: &'a Session<'a>,
    pub(super) scope: &'a Scope,
    /// The change under review, including the lines that prompts omit: the text of long deleted files and the middle of
    /// moved code. The model can read those lines with a tool, and quote them.
    pub(super) unshortened: &'a Scope,
    pub(super) prompts: &'a Prompts<'a>,
    /// How many batches all reviewers have in this round. Each batch gets an equal share of the token limit for tool
    /// calls.
    pub(super) batch_count: usize,
    pub(super) precedents: Precedents<'a>,
}

/// The model's summary of a change or of one batch, and any difference from the author's description.
#[derive(Default)]
pub(super) struct Summary {
    pub(super) summary: Option<String>,
    /// How the change differs from its description, according to the model. `None` if it names no difference.
    pub(super) mismatch: Option<String>,
}

impl Answers<ReviewAnswer> {
    /// The model's summary from each answer. A batch that had to be split has several answers.
    pub(super) fn summaries(&self) -> Vec<Summary> {
        let summary = |ReviewAnswer { summary, mismatch, .. }: &ReviewAnswer| Summary {
            summary: Some(summary.clone()).filter(|summary| !summary.is_empty()),
            mismatch: mismatch.clone(),
        };
        self.parts.iter().map(|part| summary(&part.answer)).collect()
    }
}

impl<'a> BatchReviewer<'a> {
    pub(super) fn runner(&self) -> BatchRunner<'a> {
        BatchRunner { prompts: self.prompts, session: self.session, batch_count: self.batch_count }
    }

    /// Grounds and verifies the claims in all of the model's answers about one batch, and joins the results.
    async fn check(&self, Answers { parts, gaps }: Answers<ReviewAnswer>) -> BatchResult {
        let checked = parts.into_iter().map(|part| self.ground_and_verify(part));
        let unread = BatchResult { gaps, ..BatchResult::default() };
        join_all(checked).await.into_iter().chain([unread]).collect()
    }

    /// Sets a finding's reviewer, and its citation of the review `rule` that the model quoted, if any. If no rule for
    /// its file contains the quote, the finding gets no citation and at most medium confidence.
    fn attribute(&self, candidate: &mut Finding, rule: Option<RuleQuote>) {
        candidate.reviewer = self.prompts.display_name();
        let Some(RuleQuote { source, quote }) = rule else { return };
        candidate.rule = self.prompts.prompt_rules.cite(&candidate.path, &source, &quote);
        if candidate.rule.is_none() {
            candidate.confidence = candidate.confidence.min(Confidence::Medium);
            let Finding { path, line, .. } = candidate;
            self.session.calls.note(format!("The finding at `{path}:{line}` quoted a rule that was not found in the rules for that file. The quote was removed, and the confidence is at most medium."));
        }
    }

    /// Finds the code that each claim of an answer quotes, and has the model verify the new claims. Returns the
    /// findings, with the rest of the answer's results, such as confirmed fixes and file summaries.
    async fn ground_and_verify(
        &self,
        Part { pieces: batch, material, answer }: Part<ReviewAnswer>,
    ) -> BatchResult {
        let ReviewAnswer { mut claims, unreadable, has_lost_serious, files, fixes, .. } = answer;
        let (fixes, still_open): (Vec<_>, _) =
            fixes.into_iter().partition(|fix| fix.status == FixStatus::Fixed);
        let ledger = self.precedents.ledger;
        let claimed = claims.len();
        claims.retain(|claim| !self.session.engine.rules.is_below_min_risk(claim.risk));
        let below_min_risk = claimed - claims.len();
        self.repair_quotes(&batch, &mut claims).await;
        let rules: Vec<_> = claims.iter_mut().map(|claim| claim.rule.take()).collect();
        let mut candidates =
            ground::ground(self.session.codebase(), self.unshortened, &claims).await;
        for (candidate, rule) in candidates.iter_mut().zip(rules) {
            self.attribute(candidate, rule);
            apply_rating(candidate, self.session.engine.rules);
        }
        let mut repeated = Vec::new();
        candidates.retain(|candidate| {
            let Some(id) = ledger.repeated_by(candidate) else { return true };
            repeated.push(id);
            false
        });
        let too_late = candidates.extract_if(.., |it| ledger.is_too_late(it)).collect();
        for candidate in &mut candidates {
            if ground::syntax::is_broken_by(candidate, self.scope, self.session.codebase()).await {
                candidate.withhold_fix();
                let Finding { path, line, .. } = candidate;
                self.session.calls.note(format!(
                    "The suggested fix for `{path}:{line}` is not shown, because it has a syntax error."
                ));
            }
        }
        let walkthrough =
            files.into_iter().filter_map(|file| Some((self.scope.find(&file.path)?, file.summary)));
        BatchResult {
            fixed: ledger.confirm(&fixes),
            still_open,
            repeated,
            below_min_risk,
            too_late,
            unreadable,
            has_lost_serious,
            to_read_again: if unreadable > 0 { batch.clone() } else { Vec::new() },
            walkthrough: walkthrough.collect(),
            ..self.verify(&batch, Some(&material), candidates).await
        }
    }
}
