//! Shows what a review would send and why, without calling the model.

use nitless_core::{Change, RepoPath};
use serde::Serialize;

use super::conclude::sentence;
use super::{Pipeline, add_missing};
use crate::config::Strictness;
use crate::ledger::Past;
use crate::llm::Engine;
use crate::report::FileReport;
use crate::scope::coverage;

/// A preview of a review: the prompts that it would start with, and how it would treat each file.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Explanation {
    pub files: Vec<ExplainedFile>,
    /// The prompt of each batch, as it would be sent.
    pub prompts: Vec<ExplainedPrompt>,
    /// The notes that the review would have about its rules and limits.
    pub notes: Vec<String>,
}

/// How a review would treat one file.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct ExplainedFile {
    /// The status that the review's report would give the file, and the reason if it would not be read.
    #[serde(flatten)]
    pub file: FileReport,
    /// Which findings in the file would block the merge.
    pub strictness: Strictness,
    /// The reviewers that would read the file.
    pub reviewers: Vec<String>,
    /// The names of the sets of review rules that the file's reviewers would apply to it.
    pub rules: Vec<String>,
    /// The other files from which the file's prompts would show code.
    pub context: Vec<RepoPath>,
    /// The numbers of the prompts that contain the file, counted from 1.
    pub prompts: Vec<usize>,
}

/// One prompt that a review would send to the model.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct ExplainedPrompt {
    pub reviewer: String,
    /// The model that would get the prompt.
    pub model: String,
    pub tokens: usize,
    pub system: String,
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
        let bare = |file: FileReport| ExplainedFile {
            strictness: engine.rules.strictness(&file.path),
            file,
            reviewers: Vec::new(),
            rules: Vec::new(),
            context: Vec::new(),
            prompts: Vec::new(),
        };
        let mut files: Vec<_> =
            coverage::file_reports(scope, &passes.general.gaps).0.into_iter().map(bare).collect();
        let (mut prompts, mut notes) = (Vec::new(), scope.evidence.notes.clone());
        for pass in passes.all() {
            let reviewer = pass.prompts.display_name();
            for batch in &pass.batches {
                let prompt = self.session.context.review_prompt(&pass.prompts, batch).await;
                for piece in batch {
                    let ExplainedFile { file, reviewers, rules, context, prompts: numbers, .. } =
                        &mut files[piece.file];
                    let sources = pass.prompts.prompt_rules.all().iter();
                    let applying = sources.filter(|it| it.applies_to.has(&file.path));
                    add_missing(reviewers, [reviewer.clone()]);
                    add_missing(rules, applying.map(|source| source.name.clone()));
                    add_missing(context, prompt.context.paths.iter().cloned());
                    add_missing(numbers, [prompts.len() + 1]);
                }
                let choice = prompt.call_options.choice.as_ref();
                let model = choice.map_or(&engine.model.profile().name, |it| &it.name).clone();
                prompts.push(ExplainedPrompt {
                    reviewer: reviewer.clone(),
                    model,
                    tokens: prompt.tokens(),
                    system: engine.dated(&prompt.system),
                    user: prompt.user.to_string(),
                });
            }
            add_missing(&mut notes, pass.prompts.notes.iter().cloned());
            let warnings = pass.specialist.map(|_| pass.warnings(&pass.gaps)).unwrap_or_default();
            notes.extend(warnings.iter().map(|(clause, _)| sentence(clause)));
        }
        Explanation { files, prompts, notes: self.session.all_notes(notes) }
    }
}
