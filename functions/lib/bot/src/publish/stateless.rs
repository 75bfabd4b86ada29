//! Publishes a report once, with a user's token and no store.

use std::time::Duration;

use nitless_core::Redactor;
use nitless_core::journal::Key;
use nitless_engine::{CiGating, Report};
use nitless_events::CHECK_NAME;
use nitless_forge::{Forge, ForgeError, PullNumber, PullRequest, ReviewEvent, ReviewState};
use url::Url;

use crate::publish::{
    AccountKind, EmbeddedState, OwnPosts, Publisher, failed_fixes, stale_comments,
};
use crate::records::Record;
use crate::render::{Channel, Dismissal};
use crate::settings::{Mode, VerdictSettings};
use crate::state::PublishWarning;
use crate::verdict::{CiState, Facts, Verdict};

/// Posts a report on a pull request in CI mode, with no store, as the account that owns the forge token. It makes no
/// check run, and publishing the same report again posts nothing twice.
pub struct StatelessPublisher<'a> {
    pub forge: &'a dyn Forge,
    pub number: PullNumber,
    /// The pull request's details, such as its head commit, from the time when its diff was read for the review.
    pub pull: &'a PullRequest,
    pub report: &'a Report,
    pub elapsed: Duration,
    /// The settings that say whether the review may approve or block.
    pub settings: &'a VerdictSettings,
    /// Redacts the forge's messages where the summary quotes them.
    pub redactor: &'a Redactor,
    /// The ledger and baseline after the review, to hide in the summary comment for the next run.
    pub embedded: &'a EmbeddedState,
    /// The reviewer's name, which separates it from others on the same account.
    pub name: Option<&'a str>,
    /// Whether the report comes from a trusted source, so that it may lead to an approval.
    pub may_approve: bool,
}

/// The result of posting a report on a pull request in CI mode.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Posted {
    /// The URL of the summary comment, if the review needed one.
    pub summary: Option<Url>,
    /// The forge's message, if it refused the review. The summary then has every finding in full.
    pub refusal: Option<String>,
}

impl StatelessPublisher<'_> {
    /// Withdraws our approvals after a run that has no report to post, so that none applies to unread code. `name` is
    /// the reviewer's name. Does nothing in shadow mode.
    pub async fn withdraw(
        forge: &dyn Forge,
        number: PullNumber,
        name: Option<&str>,
        settings: &VerdictSettings,
    ) -> Result<(), ForgeError> {
        if settings.mode == Mode::Shadow {
            return Ok(());
        }
        let posts = OwnPosts { forge, number, name };
        posts.dismiss_all(ReviewState::Approved, Dismissal::NotRepeated).await
    }

    /// Posts the review and the summary, or does nothing in shadow mode. Fails with [`ForgeError::HeadMoved`] if the
    /// pull request's head or base branch has changed.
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
        let posts = OwnPosts { forge, number, name };
        let embedded = &mut embedded.clone();
        embedded.read_threads(posts, pull, Record::needs_thread_read).await?;
        let verdict = self.verdict(posts).await?;
        // A result can come back after another has overturned it, and must then be posted again.
        let generation =
            posts.first_undismissed_generation(&pull.head, digest(report, verdict.event)).await?;
        let mut publisher = Publisher {
            posts,
            account: AccountKind::User,
            channel: Channel::CiJob,
            pull,
            generation,
            edition: 0,
            report,
            records: &embedded.records,
            elapsed,
            verdict,
            notices: Vec::new(),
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
            // Another reviewer on our account may have requested changes meanwhile. Then the approval is withdrawn.
            publisher.verdict = self.verdict(posts).await?;
            if publisher.verdict.event != ReviewEvent::Approve {
                warnings = submit(&publisher).await?;
            }
        }
        let summary = summarise(&publisher, &warnings).await?;
        self.mark_closed(posts).await?;
        for id in failed_fixes(report) {
            // The summary already lists the finding as open, so a reply that fails must not fail the job.
            if let Err(error) = publisher.failed_fix(id, true).await {
                tracing::warn!(error = publisher.redact(&error), "a reply was not posted");
            }
        }
        let refusal =
            |it| if let PublishWarning::ReviewRefused(message) = it { Some(message) } else { None };
        Ok(Posted { summary, refusal: warnings.into_iter().find_map(refusal) })
    }

    /// Edits our earlier inline comments to show the current status of their findings.
    async fn mark_closed(&self, posts: OwnPosts<'_>) -> Result<(), ForgeError> {
        if self.embedded.records.is_empty() {
            return Ok(());
        }
        let root_comments = posts.root_comments().await?;
        for (_, root, body) in
            stale_comments(&self.embedded.records, &root_comments, Channel::CiJob, self.settings)
        {
            self.forge.edit_line_comment(root, &body).await?;
        }
        Ok(())
    }

    /// Works out the verdict in CI mode. It asks the forge about the author's permission, other reviewers and CI only
    /// while an approval is still possible. There is no check run, so CI that has not passed can only prevent the
    /// approval.
    async fn verdict(&self, posts: OwnPosts<'_>) -> Result<Verdict, ForgeError> {
        let ungated = VerdictSettings { ci_gating: CiGating::Off, ..*self.settings };
        let is_self_cleared =
            self.embedded.records.iter().any(|it| it.is_self_settled && it.finding().blocking);
        let mut facts =
            Facts { is_self_cleared, is_untrusted: !self.may_approve, ..Facts::of(self.report) };
        if let Some(author) = &self.pull.author
            && facts.lacks_permission(&ungated)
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
        let ci = self.forge.ci(&self.pull.head, &self.pull.base_ref, CHECK_NAME).await;
        facts.ci = Some(ci.map_or(CiState::Unreadable, Into::into));
        Ok(facts.verdict(self.settings))
    }
}

/// Posts the review in CI mode. If the request gets no answer, this looks once for the review on the forge and never
/// posts it again, because a CI job cannot wait.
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

/// Posts the summary comment in CI mode, and returns its URL, or `None` if the review needs no summary. If the request
/// gets no answer, this looks once for the comment on the forge and never posts it again.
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

/// A hash of a report's finding IDs and its review event (approve, request changes or comment). CI mode has no
/// generations, so the review's marker holds this hash in place of a generation number.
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
