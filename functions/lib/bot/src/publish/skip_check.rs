//! Applies the operator's pause and the triggers to a run in CI, which has no stored state.

use nitless_engine::report::{Outcome, Verdict};
use nitless_engine::{Report, Status, TitlePhrase};
use nitless_forge::{Forge, ForgeError, PullNumber, PullRequest};

use crate::plan::{filter, request_label_on, skip_unless_requested};
use crate::publish::EmbeddedState;
use crate::render::Check;
use crate::settings::TriggerSettings;
use crate::state::Skip;

/// Decides whether `nitless review --pr` skips its pull request, because of a pause or the trigger settings.
pub struct SkipCheck<'a> {
    pub forge: &'a dyn Forge,
    pub number: PullNumber,
    pub pull: &'a PullRequest,
    /// The operator's settings for when to review, overridden by the repository's own settings.
    pub triggers: &'a TriggerSettings,
    /// The phrases that make the repository skip a pull request, if its title has one.
    pub ignored_titles: &'a [TitlePhrase],
    /// The ledger and baseline that earlier CI runs have hidden in the summary comment.
    pub embedded: &'a EmbeddedState,
    /// Whether to review even if the trigger settings would skip the pull request. `REVIEW_PAUSED` still applies.
    pub is_requested: bool,
}

impl SkipCheck<'_> {
    /// The report to return if the CI job skips the review, or `None` if the review should run. The report keeps the
    /// open findings of earlier runs, so that a skip cannot hide a blocking finding.
    pub async fn skipped(&self) -> Result<Option<Report>, ForgeError> {
        let cause = match self.skip().await? {
            None => return Ok(None),
            Some(Skip::Paused) => {
                "Skipped: Nitless is paused. Ask the person who runs Nitless to unset `REVIEW_PAUSED`.".to_owned()
            }
            Some(skip) => {
                let own_step = match skip {
                    Skip::Draft => "mark the pull request as ready, or ",
                    Skip::IgnoredTitle(_) => "change the title, or ",
                    _ => "",
                };
                format!(
                    "{}. To get a review, {own_step}add the label `{}`. In a terminal, pass `--no-cache`.",
                    Check::Skipped(&skip).text().title,
                    self.triggers.request_label
                )
            }
        };
        let open = self.embedded.ledger().into_iter().filter(|entry| entry.status == Status::Open);
        let findings: Vec<_> = open.map(|entry| entry.finding).collect();
        Ok(Some(Report {
            outcome: Outcome::Declined,
            verdict: Verdict::of(Outcome::Declined, &findings, &[]),
            findings,
            ..Report::failed("", &cause)
        }))
    }

    async fn skip(&self) -> Result<Option<Skip>, ForgeError> {
        let Self { forge, number, pull, triggers, ignored_titles, embedded, is_requested } = *self;
        if triggers.paused {
            return Ok(Some(Skip::Paused));
        }
        let has_label = request_label_on(pull, triggers).is_some();
        // A filter does not replace the result of a head that has had a review.
        if is_requested || has_label || embedded.is_of(pull) {
            return Ok(None);
        }
        let mut pushers = None;
        if pull.author.as_ref().is_some_and(|author| triggers.ignores(author)) {
            pushers = Some(forge.pushers(number).await?);
        }
        Ok(filter(pull, pushers.as_ref(), triggers, ignored_titles)
            .or(skip_unless_requested(embedded.is_complete(), triggers)))
    }
}
