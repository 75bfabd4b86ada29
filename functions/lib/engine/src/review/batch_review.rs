//! Takes one batch through review, grounding and verification.

mod requote;

use futures::future::join_all;

use crate::answer::ReviewAnswer;
use crate::ground;
use crate::ledger::matching::weigh;
use crate::ledger::{Harvest, Ledger, Sighting};
use crate::llm::Engine;
use crate::llm::batch_runner::{Answers, Asker, Part};
use crate::llm::calls::Calls;
use crate::llm::context_builder::Research;
use crate::llm::history::Precedents;
use crate::llm::prompt::Prompts;
use crate::report::{Confidence, Finding};
use crate::scope::Scope;

/// What the batches of one review share.
pub(crate) struct Reader<'a> {
    pub(crate) review: &'a Engine<'a>,
    pub(crate) scope: &'a Scope,
    pub(crate) prompts: &'a Prompts<'a>,
    pub(crate) calls: &'a Calls<'a>,
    pub(crate) research: &'a Research<'a>,
    /// How many batches there are.
    pub(crate) peers: usize,
    pub(crate) ledger: &'a Ledger<'a>,
    pub(crate) precedents: &'a Precedents<'a>,
}

/// What a change, or a part of it, comes to.
#[derive(Default)]
pub(crate) struct Gist {
    pub(crate) summary: Option<String>,
    /// How it differs from what its author says.
    pub(crate) mismatch: Option<String>,
}

impl Answers<ReviewAnswer> {
    /// What each part that was read does.
    pub(crate) fn gists(&self) -> Vec<Gist> {
        let gist = |ReviewAnswer { summary, mismatch, .. }: &ReviewAnswer| Gist {
            summary: Some(summary.clone()).filter(|summary| !summary.is_empty()),
            mismatch: mismatch.clone(),
        };
        self.parts.iter().map(|part| gist(&part.answer)).collect()
    }
}

impl<'a> Reader<'a> {
    pub(crate) fn asker(&self) -> Asker<'a> {
        let Self { prompts, calls, research, peers, .. } = *self;
        Asker { prompts, calls, research, peers }
    }

    /// Checks all that was said of a batch.
    pub(crate) async fn harvest(&self, Answers { parts, gaps }: Answers<ReviewAnswer>) -> Harvest {
        let sifted = parts.into_iter().map(|part| self.sift(part));
        join_all(sifted).await.into_iter().chain([Harvest { gaps, ..Harvest::default() }]).collect()
    }

    /// Names a candidate's reviewer, and its rule if that says what the model says it does.
    fn sign(&self, candidate: &mut Finding, rule: Option<(String, String)>) {
        candidate.reviewer = self.prompts.signature();
        let Some((source, quote)) = rule else { return };
        candidate.rule = self.prompts.rulebook.cite(&candidate.path, &source, &quote);
        if candidate.rule.is_none() {
            candidate.confidence = candidate.confidence.min(Confidence::Medium);
            let Finding { path, line, .. } = candidate;
            self.calls.note(format!("A claim about `{path}:{line}` cited words that no rule for that file has, so it lost the citation and any high confidence."));
        }
    }

    /// Grounds and verifies what an answer claims.
    async fn sift(&self, Part { pieces: batch, material, answer }: Part<ReviewAnswer>) -> Harvest {
        let ReviewAnswer { mut claims, unreadable, has_lost_serious, files, fixes, .. } = answer;
        let claimed = claims.len();
        claims.retain(|claim| claim.risk >= self.review.settings.min_risk);
        let below_min_risk = claimed - claims.len();
        self.repair_quotes(&batch, &mut claims).await;
        let rules: Vec<_> = claims.iter_mut().map(|claim| claim.rule.take()).collect();
        let mut candidates = ground::ground(self.research.codebase, self.scope, &claims).await;
        for (candidate, rule) in candidates.iter_mut().zip(rules) {
            self.sign(candidate, rule);
            weigh(candidate, self.review.rules);
        }
        let mut sightings = self.ledger.confirm(&fixes);
        candidates.retain(|candidate| {
            let repeat = self.ledger.repeated_by(candidate);
            repeat.map(|repeat| sightings.push((repeat, Sighting::Repeated))).is_none()
        });
        let too_late = candidates.extract_if(.., |it| self.ledger.is_too_late(it)).collect();
        for candidate in &mut candidates {
            if ground::syntax::is_broken_by(candidate, self.scope, self.research.codebase).await {
                candidate.withhold_fix();
                let Finding { path, line, .. } = candidate;
                self.calls.note(format!(
                    "A fix for `{path}:{line}` was withheld, since it does not parse."
                ));
            }
        }
        let walkthrough =
            files.into_iter().filter_map(|(path, text)| Some((self.scope.find(&path)?, text)));
        Harvest {
            sightings,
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
