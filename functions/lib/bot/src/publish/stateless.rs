//! Publishes a report once, with a user's token and no store.

use std::time::Duration;

use nitless_core::journal::Key;
use nitless_core::redact::Redactor;
use nitless_engine::Report;
use nitless_engine::config::policy::CiGating;
use nitless_events::CHECK_NAME;
use nitless_forge::{Forge, ForgeError, PullNumber, PullRequest, ReviewEvent};
use url::Url;

use crate::publish::{Account, EmbeddedState, OwnPosts, Publisher, Roots, stale_comments};
use crate::records::ledger::Record;
use crate::render::Dismissal;
use crate::settings::{Mode, VerdictSettings};
use crate::state::PublishWarning;
use crate::verdict::{CiState, Facts, Verdict};

/// A report to publish as whoever holds the forge's token. There is no check run, and publishing
/// it again repeats nothing.
pub struct StatelessPublisher<'a> {
    /// The repository.
    pub forge: &'a dyn Forge,
    /// The pull request's number.
    pub number: PullNumber,
    /// The pull request as it was when its change was read.
    pub pull: &'a PullRequest,
    /// The review of that change.
    pub report: &'a Report,
    /// How long the review took.
    pub elapsed: Duration,
    /// What the review may do.
    pub settings: &'a VerdictSettings,
    /// Covers the forge's words where the summary quotes them.
    pub redactor: &'a Redactor,
    /// The ledger after the review, which the summary then carries.
    pub embedded: &'a EmbeddedState,
    /// Sets this reviewer apart from others on the same account.
    pub name: Option<&'a str>,
    /// Whether the report is trusted enough to approve on.
    pub may_approve: bool,
}

/// What has been posted.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Posted {
    /// The summary, if one was called for.
    pub summary: Option<Url>,
    /// The forge's words, if it would not take the review. The summary then has all of it.
    pub refusal: Option<String>,
}

impl StatelessPublisher<'_> {
    /// For a run that has no report to post: an earlier approval must not stand for what it did not read.
    pub async fn withdraw(
        forge: &dyn Forge,
        number: PullNumber,
        name: Option<&str>,
        settings: &VerdictSettings,
    ) -> Result<(), ForgeError> {
        if settings.mode == Mode::Shadow {
            return Ok(());
        }
        OwnPosts { forge, number, name }.withdraw_approvals(Dismissal::NotRepeated).await
    }

    /// Posts the review and the summary.
    /// Fails with [`ForgeError::HeadMoved`] if the pull request has moved on.
    pub async fn publish(&self) -> Result<Posted, ForgeError> {
        let Self {
            forge, number, pull, report, elapsed, settings, redactor, embedded, name, ..
        } = *self;
        if settings.mode == Mode::Shadow {
            return Ok(Posted::default());
        }
        let current = forge.pull_request(number).await?;
        if current.head != pull.head || current.base_ref != pull.base_ref {
            return Err(ForgeError::HeadMoved { now: current.head });
        }
        let (posts, account) = (OwnPosts { forge, number, name }, Account::User);
        let embedded = &mut embedded.clone();
        embedded.read_threads(posts, pull, Record::needs_thread_read).await?;
        let verdict = self.verdict(posts).await?;
        // A result can come back after another has overturned it, and must then be posted anew.
        let generation = posts.undismissed(&pull.head, digest(report, verdict.event)).await?;
        let mut publisher = Publisher {
            posts,
            account,
            pull,
            generation,
            edition: 0,
            report,
            records: &embedded.records,
            overridden_by: None,
            editor: None,
            elapsed,
            verdict,
            retry: None,
            redactor,
            embedded: Some(embedded),
        };

        // A run may die at any write, and the next must not forget a blocker that has been posted.
        if embedded.is_blocked() {
            let stored = posts.summary().await?.and_then(|it| EmbeddedState::read(&it.body));
            if !stored.is_some_and(|it| it.blockers().is_superset(&embedded.blockers())) {
                summarise(&publisher, &[]).await?;
            }
        }
        let mut warnings = submit(&publisher).await?;
        if verdict.event == ReviewEvent::Approve {
            // A sibling may have asked for changes since we looked, and then the approval goes again.
            publisher.verdict = self.verdict(posts).await?;
            if publisher.verdict.event != ReviewEvent::Approve {
                warnings = submit(&publisher).await?;
            }
        }
        let summary = summarise(&publisher, &warnings).await?;
        self.mark_closed(posts).await?;
        let refusal =
            |it| if let PublishWarning::ReviewRefused(words) = it { Some(words) } else { None };
        Ok(Posted { summary, refusal: warnings.into_iter().find_map(refusal) })
    }

    /// Shows on our earlier comments what has become of their findings.
    async fn mark_closed(&self, posts: OwnPosts<'_>) -> Result<(), ForgeError> {
        let roots =
            if self.embedded.records.is_empty() { Roots::new() } else { posts.roots().await? };
        for (_, root, body) in stale_comments(&self.embedded.records, &roots) {
            self.forge.edit_line_comment(root, &body).await?;
        }
        Ok(())
    }

    /// Reads what could stand against an approval for as long as the verdict is one. With no check run,
    /// CI has nothing else to hold.
    async fn verdict(&self, posts: OwnPosts<'_>) -> Result<Verdict, ForgeError> {
        let ungated = VerdictSettings { ci_gating: CiGating::Off, ..*self.settings };
        let is_self_cleared =
            self.embedded.records.iter().any(|it| it.is_self_settled && it.finding().blocking);
        let mut facts =
            Facts { is_self_cleared, is_untrusted: !self.may_approve, ..Facts::of(self.report) };
        if let Some(author) = self.pull.author.as_ref().filter(|_| facts.lacks_permission(&ungated))
        {
            facts.author_can_push = Some(self.forge.can_push(author).await?);
        }
        if facts.verdict(&ungated).event == ReviewEvent::Approve {
            facts.has_blocking_sibling = posts.is_blocked_by_a_sibling().await?;
        }
        let verdict = facts.verdict(&ungated);
        if verdict.event != ReviewEvent::Approve || !facts.lacks_ci(self.settings) {
            return Ok(verdict);
        }
        facts.ci = Some(
            self.forge
                .ci(&self.pull.head, &self.pull.base_ref, CHECK_NAME)
                .await
                .map_or(CiState::Unreadable, Into::into),
        );
        Ok(facts.verdict(self.settings))
    }
}

/// With nowhere to wait, a create that got no answer is looked for once and never repeated.
async fn submit(publisher: &Publisher<'_>) -> Result<Vec<PublishWarning>, ForgeError> {
    match publisher.review().await {
        Err(ForgeError::MaybeApplied(_))
            if publisher.posts.has_review(publisher.marker()).await? =>
        {
            publisher.review().await
        }
        other => other,
    }
}

/// The same for the summary.
async fn summarise(
    publisher: &Publisher<'_>,
    warnings: &[PublishWarning],
) -> Result<Option<Url>, ForgeError> {
    match publisher.summary(warnings).await {
        Err(error @ ForgeError::MaybeApplied(_)) => {
            Ok(Some(publisher.posts.summary().await?.ok_or(error)?.url))
        }
        other => other,
    }
}

/// Stands in for the generation: it is the same for reviews that say the same.
fn digest(report: &Report, event: ReviewEvent) -> u64 {
    let event = match event {
        ReviewEvent::Approve => "approve",
        ReviewEvent::RequestChanges => "request changes",
        ReviewEvent::Comment => "comment",
    };
    let mut ids: Vec<_> = report.findings.iter().map(|finding| finding.id.as_str()).collect();
    ids.sort_unstable();
    Key::of(ids.into_iter().chain([event])).number()
}
