//! What a review would take, found without calling the model.

use serde::Serialize;

use crate::batch::Plan;
use crate::checks::Checks;
use crate::codebase::Codebase;
use crate::model::{Spend, Stage};
use crate::prompt::Prompts;
use crate::report::FileReport;
use crate::research::Research;
use crate::scope::Scope;
use crate::{Change, Review, coverage};

/// The least and the most that a review would take.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Estimate {
    /// The model that would be asked.
    pub model: String,
    /// How many batches would be reviewed.
    pub batches: usize,
    /// The calls that are certain: the batches and any summary.
    pub calls: usize,
    /// The calls if every batch also needs verifying, and every round of tools is used.
    pub max_calls: usize,
    /// The input of the batches, with their context.
    pub input_tokens: usize,
    /// The cost of that input, if the price is known.
    pub min_cost_usd: Option<f64>,
    /// The cost of the most calls, if every answer and every tool's result fills its limit.
    pub max_cost_usd: Option<f64>,
    /// The fate that each file would have.
    pub files: Vec<FileReport>,
    /// What the review would say of its rules and limits, a sentence each.
    pub notes: Vec<String>,
}

impl Review<'_> {
    /// Plans the review of a change, and calls no model.
    pub async fn estimate(&self, change: Change) -> Estimate {
        let (profile, scope) = (self.model.profile(), Scope::new(change, self.rules));
        let codebase = Codebase::new(self.head, self.rules, &scope);
        let research = Research::new(self, &codebase, &scope);
        let (mut prompts, checks) =
            (Prompts::new(&scope, self.rules, profile), Checks::run(self, &scope).await);
        let Plan { batches, gaps } =
            self.plan(scope.changed_lines(), &scope, &mut prompts, &checks, &research);
        research.prepare(&scope, &batches).await;
        let mut input_tokens = 0;
        for batch in &batches {
            input_tokens += research.review_prompt(&prompts, &scope, batch).await.tokens();
        }

        let summaries = usize::from(batches.len() > 1);
        let verifications = if self.settings.verifier_enabled { batches.len() } else { 0 };
        let least = Spend { input_tokens, ..Spend::default() };
        // A verification or a summary reads what the reviews wrote, and the former the diff again.
        let written = batches.len() * profile.main.answer_tokens;
        let mut most = Spend {
            calls: batches.len() + summaries + verifications,
            input_tokens: input_tokens
                + usize::from(verifications > 0) * (input_tokens + written)
                + summaries * written,
            output_tokens: written + (verifications + summaries) * profile.concise.answer_tokens,
            ..least
        };
        let ceiling = self.settings.max_tokens.or_max();
        let tight = (most.tokens() > ceiling).then(|| {
            format!("It may take more than the {ceiling} tokens of REVIEW_MAX_TOKENS_PER_REVIEW, and then omit files.")
        });
        for (stage, questions) in [(Stage::Review, batches.len()), (Stage::Verify, verifications)] {
            let (calls, limits) =
                (questions.saturating_mul(research.rounds(stage)), profile.limits(stage));
            let left = ceiling.saturating_sub(most.tokens());
            let output_tokens = calls.saturating_mul(limits.answer_tokens).min(left);
            let input_tokens =
                calls.saturating_mul(limits.prompt_tokens.or_max()).min(left - output_tokens);
            most += Spend { calls, input_tokens, output_tokens, ..Spend::default() };
        }
        Estimate {
            model: profile.name.clone(),
            batches: batches.len(),
            calls: batches.len() + summaries,
            max_calls: most.calls,
            input_tokens,
            min_cost_usd: profile.price.map(|price| price.of(least)),
            max_cost_usd: profile.dearest.map(|price| price.of(most)),
            files: coverage::account(&scope, &gaps).0,
            notes: self.rules.notes().iter().cloned().chain(research.note()).chain(tight).collect(),
        }
    }
}
