//! What a review would send, and why, found without calling the model.

use nitless_core::{Change, RepoPath};
use serde::Serialize;

use super::{Pipeline, add_missing};
use crate::config::settings::Strictness;
use crate::ledger::past::Past;
use crate::llm::Engine;
use crate::report::FileReport;
use crate::scope::coverage;

/// The first prompts of a review, and what each file gets in them.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Explanation {
    /// Every changed file.
    pub files: Vec<Treatment>,
    /// The prompt of each batch, as it would be sent.
    pub prompts: Vec<Sent>,
    /// What the review would say of its rules and limits, a sentence each.
    pub notes: Vec<String>,
}

/// What one file gets.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Treatment {
    /// The fate that it would have.
    #[serde(flatten)]
    pub file: FileReport,
    /// Which of its findings would block.
    pub strictness: Strictness,
    /// Who would read it.
    pub reviewers: Vec<String>,
    /// The rule sources that any of them would hold it to.
    pub rules: Vec<String>,
    /// The files that its prompts would show code from, beyond the diff.
    pub context: Vec<RepoPath>,
    /// Those prompts, counted from 1.
    pub prompts: Vec<usize>,
}

/// One prompt.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Sent {
    /// Whose it is.
    pub reviewer: String,
    /// The model that would get it.
    pub model: String,
    /// Its length.
    pub tokens: usize,
    /// The instructions.
    pub system: String,
    /// The material.
    pub user: String,
}

impl Engine<'_> {
    /// Builds the prompts for a change, and sends none.
    pub async fn explain(&self, change: Change) -> Explanation {
        self.with_pipeline(change, &Past::default(), async |pipeline| pipeline.explain().await)
            .await
    }
}

impl Pipeline<'_> {
    async fn explain(&self) -> Explanation {
        let (engine, scope, passes) = (self.engine, self.scope, self.plan_passes().await);
        let bare = |file: FileReport| Treatment {
            strictness: engine.rules.strictness(&file.path),
            file,
            reviewers: Vec::new(),
            rules: Vec::new(),
            context: Vec::new(),
            prompts: Vec::new(),
        };
        let mut files: Vec<_> =
            coverage::account(scope, &passes.general.gaps).0.into_iter().map(bare).collect();
        let (mut prompts, mut notes) = (Vec::new(), scope.evidence.notes.clone());
        for pass in passes.all() {
            let reviewer = pass.prompts.signature();
            for batch in &pass.batches {
                let prompt = self.session.context.review_prompt(&pass.prompts, batch).await;
                for piece in batch {
                    let Treatment { file, reviewers, rules, context, prompts: numbers, .. } =
                        &mut files[piece.file];
                    let governing =
                        pass.prompts.rulebook.all().iter().filter(|it| it.reach.has(&file.path));
                    add_missing(reviewers, [reviewer.clone()]);
                    add_missing(rules, governing.map(|source| source.name.clone()));
                    add_missing(context, prompt.related.iter().cloned());
                    add_missing(numbers, [prompts.len() + 1]);
                }
                let model = prompt
                    .terms
                    .choice
                    .as_ref()
                    .map_or(&engine.model.profile().name, |it| &it.name)
                    .clone();
                let (tokens, system) = (prompt.tokens(), engine.dated(&prompt.system));
                prompts.push(Sent {
                    reviewer: reviewer.clone(),
                    model,
                    tokens,
                    system,
                    user: prompt.user.to_string(),
                });
            }
            add_missing(&mut notes, pass.prompts.notes.iter().cloned());
            let warnings = pass.specialist.map(|_| pass.warnings(&pass.gaps)).unwrap_or_default();
            notes.extend(
                warnings.iter().map(|(clause, _)| crate::review::conclude::sentence(clause)),
            );
        }
        Explanation { files, prompts, notes: self.session.notes(notes) }
    }
}
