//! Reads from the forge what a review works from. The service and CI mode both read through here.

mod evidence;
mod remarks;

use nitless_core::Change;
use nitless_core::redact::Redactor;
use nitless_engine::ci_reports::Collector;
use nitless_engine::ledger::Entry;
use nitless_engine::{Past, Rules};
use nitless_forge::{Forge, PullNumber, Result, Sha};

/// One revision of a pull request, and the forge to read it from.
#[derive(Clone, Copy)]
pub struct PullReader<'a> {
    /// The pull request's repository.
    pub forge: &'a dyn Forge,
    pub number: PullNumber,
    /// The commit to review.
    pub head: &'a Sha,
    /// The branch that the commit is to be merged into.
    pub base_ref: &'a str,
}

impl PullReader<'_> {
    /// Reads the change, and returns it with the commit to read rules from: `rules_at`, or else the default branch's
    /// head.
    pub async fn change(self, rules_at: Option<&Sha>) -> Result<(Change, Sha)> {
        let rules_at = async {
            match rules_at {
                Some(commit) => Ok(commit.clone()),
                None => self.forge.default_head().await,
            }
        };
        // Both are awaited, so that the error does not depend on which request is faster.
        let (change, rules_at) =
            futures::join!(self.forge.change(self.number, self.head, self.base_ref), rules_at);
        Ok((change?, rules_at?))
    }

    /// The labels that a review may choose from. Empty if the rules want none, or if they cannot be read.
    pub async fn labels(self, rules: &Rules) -> Vec<String> {
        if rules.wants_labels() {
            self.forge.labels().await.unwrap_or_default()
        } else {
            Vec::new()
        }
    }

    /// Adds the CI results that the rules ask for to `into`, which also records what could not be read. Only a
    /// transient failure is also returned as an error.
    pub async fn evidence(self, rules: &Rules, into: &mut Collector<'_>) -> Result<()> {
        evidence::gather(self.forge, self.head, &rules.policy().evidence, into).await
    }

    /// Combines the earlier findings in a `ledger` with other people's inline comments.
    pub async fn past(self, ledger: Vec<Entry>, redactor: &Redactor) -> Past {
        let remarks = remarks::gather(self.forge, self.number, redactor).await;
        Past { ledger, remarks, ..Past::default() }
    }
}
