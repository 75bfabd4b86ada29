//! What a review would send, and why, found without calling the model.

use nitless_core::{Change, RepoPath};
use serde::Serialize;

use super::add;
use super::passes::Shift;
use crate::config::settings::Strictness;
use crate::llm::Engine;
use crate::llm::context_builder::Research;
use crate::report::FileReport;
use crate::scope::{Scope, coverage};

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
        let scope = &Scope::new(change, self.rules, self.head).await;
        self.rehearse(scope, async |shifts, research| self.lay_open(scope, shifts, research).await)
            .await
    }

    async fn lay_open(
        &self,
        scope: &Scope,
        shifts: &[Shift<'_>],
        research: &Research<'_>,
    ) -> Explanation {
        let bare = |file: FileReport| Treatment {
            strictness: self.rules.strictness(&file.path),
            file,
            reviewers: Vec::new(),
            rules: Vec::new(),
            context: Vec::new(),
            prompts: Vec::new(),
        };
        let mut files: Vec<_> =
            coverage::account(scope, &shifts[0].gaps).0.into_iter().map(bare).collect();
        let (mut prompts, mut notes) =
            (Vec::new(), [self.rules.notes(), &scope.evidence.notes].concat());
        for shift in shifts {
            let reviewer = shift.prompts.signature();
            for batch in &shift.batches {
                let prompt = research.review_prompt(&shift.prompts, batch).await;
                for piece in batch {
                    let Treatment { file, reviewers, rules, context, prompts: numbers, .. } =
                        &mut files[piece.file];
                    let governing =
                        shift.prompts.rulebook.all().iter().filter(|it| it.reach.has(&file.path));
                    add(reviewers, [reviewer.clone()]);
                    add(rules, governing.map(|source| source.name.clone()));
                    add(context, prompt.related.iter().cloned());
                    add(numbers, [prompts.len() + 1]);
                }
                let model = prompt
                    .terms
                    .choice
                    .as_ref()
                    .map_or(&self.model.profile().name, |it| &it.name)
                    .clone();
                let (tokens, system) = (prompt.tokens(), self.dated(&prompt.system));
                prompts.push(Sent {
                    reviewer: reviewer.clone(),
                    model,
                    tokens,
                    system,
                    user: prompt.user,
                });
            }
            add(&mut notes, shift.prompts.notes.iter().cloned());
            let lapses = shift.specialist.map(|_| shift.lapses(&shift.gaps)).unwrap_or_default();
            notes
                .extend(lapses.iter().map(|(clause, _)| crate::review::conclude::sentence(clause)));
        }
        notes.extend(research.note());
        let notes = notes.iter().map(|note| self.rules.redactor().text(note).into()).collect();
        Explanation { files, prompts, notes }
    }
}
