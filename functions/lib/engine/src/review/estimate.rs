//! Estimates the calls and the cost of a review, without calling the model.

use nitless_core::{Change, Spend, Stage};
use serde::Serialize;

use super::Pipeline;
use super::conclude::sentence;
use crate::ledger::Past;
use crate::llm::Engine;
use crate::report::FileReport;
use crate::scope::coverage;

/// The mean tokens that tool results and findings add to one batch's requests, as measured on public pull requests.
const TYPICAL_ADDED_TOKENS: usize = 6_000;
/// The mean output tokens for one batch, as measured on public pull requests.
const TYPICAL_OUTPUT_TOKENS: usize = 2_600;

/// A forecast of a review, made with no model call: its files, its calls, and the bounds of its tokens and cost.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Estimate {
    /// The model that would be asked.
    pub model: String,
    /// How many batches would be reviewed.
    pub batches: usize,
    /// The number of model calls that are planned: the batches, and any summary and overview.
    pub calls: usize,
    /// The number of model calls if every batch is also verified and the model calls tools as often as it may. Retries
    /// are not counted.
    pub max_calls: usize,
    /// The input tokens of the batches, with the related code in their prompts.
    pub input_tokens: usize,
    /// The lowest cost of the review in US dollars: that of `input_tokens` alone. `None` if the price is unknown.
    pub min_cost_usd: Option<f64>,
    /// The cost of a typical review with these batches, without any reasoning, if the price is known.
    pub likely_cost_usd: Option<f64>,
    /// The highest cost of the review in US dollars: `max_calls` calls, with every answer and tool result as long as
    /// allowed. `None` if the price is unknown.
    pub max_cost_usd: Option<f64>,
    /// The status that each file would have.
    pub files: Vec<FileReport>,
    /// The notes that the review would have about its rules and limits.
    pub notes: Vec<String>,
}

impl Engine<'_> {
    /// Plans the next round of a change's review and returns a forecast of its calls and cost. It calls no model.
    pub async fn estimate(&self, change: Change, past: &Past) -> Estimate {
        self.with_pipeline(change, past, async |pipeline| pipeline.estimate().await).await
    }
}

impl Pipeline<'_> {
    async fn estimate(&self) -> Estimate {
        let (engine, scope, context) = (self.engine, self.scope, &self.session.context);
        let (profile, passes) = (engine.model.profile(), self.plan_passes().await);
        let (batches, mut input_tokens) = (passes.batch_count(), 0);
        for pass in passes.all() {
            for batch in &pass.batches {
                input_tokens += context.review_prompt(&pass.prompts, batch).await.tokens();
            }
        }

        let overviews = usize::from(batches > 0 && !engine.overview_fields(scope).is_empty());
        let rewrites = usize::from(self.needs_rewrite(passes.general.batches.len()));
        let summaries = usize::from(passes.has_summary_call()) + overviews + rewrites;
        let verifications = if engine.settings.verifier_enabled { batches } else { 0 };
        let least = Spend { input_tokens, ..Spend::default() };
        // Measured means: a verification, and one and a half turns of tools. Each repeats the batch's prompt.
        let turns = if context.rounds(Stage::Review) > 0 { input_tokens * 3 / 2 } else { 0 };
        let cached_input_tokens = turns + if verifications > 0 { input_tokens } else { 0 };
        let likely = Spend {
            input_tokens: input_tokens + cached_input_tokens + batches * TYPICAL_ADDED_TOKENS,
            cached_input_tokens,
            output_tokens: batches * TYPICAL_OUTPUT_TOKENS.min(profile.main.answer_tokens),
            ..least
        };
        // A verification or a summary reads the answers of the reviews, without their reasoning. A verification also
        // reads the diff again.
        let written = batches * profile.main.min_answer_tokens();
        let mut most = Spend {
            calls: batches + summaries + verifications,
            input_tokens: input_tokens
                + usize::from(verifications > 0) * (input_tokens + written)
                + summaries * written
                + overviews * input_tokens.min(profile.concise.prompt_tokens.or_max()),
            output_tokens: batches * profile.main.answer_tokens
                + (verifications + summaries) * profile.concise.answer_tokens,
            ..least
        };
        let ceiling = engine.settings.max_tokens.or_max();
        let tight = (likely.tokens_against_limit() > ceiling).then(|| {
            format!("The review may reach its limit of {ceiling} tokens, and then leave files unread. To prevent that, raise `REVIEW_MAX_TOKENS_PER_REVIEW`.")
        });
        for (stage, questions) in [(Stage::Review, batches), (Stage::Verify, verifications)] {
            let calls = questions.saturating_mul(context.rounds(stage));
            let limits = profile.limits(stage);
            let left = ceiling.saturating_sub(most.tokens());
            let output_tokens = calls.saturating_mul(limits.answer_tokens).min(left);
            let input_tokens =
                calls.saturating_mul(limits.prompt_tokens.or_max()).min(left - output_tokens);
            most += Spend { calls, input_tokens, output_tokens, ..Spend::default() };
        }
        let (files, unread) = coverage::file_reports(scope, &passes.general.gaps);
        let unread = unread.iter().map(|why| sentence(&why.to_string()));
        Estimate {
            model: profile.name.clone(),
            batches,
            calls: batches + summaries,
            max_calls: most.calls,
            input_tokens,
            min_cost_usd: profile.price.map(|price| price.of(least)),
            likely_cost_usd: profile.price.map(|price| price.of(likely)),
            max_cost_usd: profile.max_price.map(|price| price.of(most)),
            files,
            notes: self.session.all_notes(unread).into_iter().chain(tight).collect(),
        }
    }
}
