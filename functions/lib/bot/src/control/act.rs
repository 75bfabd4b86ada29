//! Carries out the one action that a plan names. It decides nothing.

use std::sync::LazyLock;
use std::time::Duration;

use jiff::Timestamp;
use nitless_core::Redactor;
use nitless_engine::Report;
use nitless_events::{CHECK_NAME, Work};
use nitless_forge::{CommentId, ForgeError, InstalledRepo, PullRequest, ReviewState};
use nitless_store::Store;

use super::Control;
use crate::error::Error;
use crate::plan::{Action, Done, Search, request_label_on};
use crate::publish::{AccountKind, OwnPosts, Publisher, drafted};
use crate::records::Record;
use crate::render::{Channel, Dismissal, Marker, Notice};
use crate::settings::ControlSettings;
use crate::state::{Create, Publication, RunResult, State};

/// The greatest age of a forge token at which a worker may start with it. A token lasts an hour, an attempt 15 minutes.
const TOKEN_IS_FRESH_FOR: Duration = Duration::from_mins(45);

static REDACTOR: LazyLock<Redactor> = LazyLock::new(Redactor::default);

/// Why control could not carry out an action.
#[derive(Debug, thiserror::Error)]
pub(super) enum ActionError {
    /// The forge failed. The plan decides whether to try again.
    #[error(transparent)]
    Forge(#[from] ForgeError),
    /// The action cannot run yet, and is tried again after this long.
    #[error("postponed")]
    Postponed(Duration),
    /// The store or a queue failed, so the event has to be delivered again.
    #[error(transparent)]
    Own(#[from] Error),
}

/// Carries out actions on one pull request.
pub(super) struct Executor<'a> {
    pub control: &'a Control,
    /// Control's settings, overridden by the repository's own settings.
    pub settings: &'a ControlSettings,
    pub repo: &'a InstalledRepo,
    pub posts: OwnPosts<'a>,
    pub pull: &'a PullRequest,
    pub state: &'a State,
}

impl Executor<'_> {
    pub(super) async fn act(&self, action: Action) -> Result<Done, ActionError> {
        let (forge, pull) = (self.posts.forge, self.pull);
        Ok(match action {
            Action::LookFor(create) => Done::LookFor(create.clone(), self.look_for(&create).await?),
            Action::WithdrawApproval => {
                self.posts.dismiss_all(ReviewState::Approved, Dismissal::Moved).await?;
                Done::WithdrawApproval { is_withdrawn: true }
            }
            Action::CreateCheck(check) => {
                Done::CreateCheck(check.clone(), Some(self.create_check(&check).await?))
            }
            Action::UpdateCheck(id, check) => {
                self.update_check(id, &check).await.map(|()| Done::UpdateCheck(check))?
            }
            Action::Dispatch { attempt, delay } => {
                Done::Dispatch(Ok(self.dispatch(None, attempt, delay).await?))
            }
            Action::LookForEvidence => Done::LookForEvidence(self.look_for_evidence().await?),
            Action::ReadCi => {
                Done::ReadCi(forge.ci(&pull.head, &pull.base_ref, CHECK_NAME).await?.into())
            }
            Action::ReadPermission => match &pull.author {
                Some(author) => Done::ReadPermission { can_push: forge.can_push(author).await? },
                None => Done::ReadPermission { can_push: false },
            },
            Action::CompareUnreadFiles => {
                Done::CompareUnreadFiles { is_covered: self.is_covered_by_override().await? }
            }
            Action::PostReview => {
                let (report, records) = self.report().await?;
                Done::PostReview(self.publisher(&report, &records).review().await?)
            }
            Action::PostFailedFix(id) => {
                let (report, records) = self.report().await?;
                // With `REVIEW_HOLD`, the model's words are posted only if a person could edit them first.
                let has_reason = self.state.editor().is_none();
                self.publisher(&report, &records).failed_fix(&id, has_reason).await?;
                Done::PostFailedFix
            }
            Action::PostSummary => {
                let (report, records) = self.report().await?;
                let warnings = &self.publication().warnings;
                Done::PostSummary(Ok(self.publisher(&report, &records).summary(warnings).await?))
            }
            Action::PostDelta => self.post_delta().await.map(|()| Done::PostDelta)?,
            Action::CheckGroup(commit) => {
                self.check_group(&commit).await.map(|()| Done::CheckGroup(commit))?
            }
            Action::UpdateLedger => Done::UpdateLedger(self.update_ledger().await?),
            Action::RefreshComments => {
                self.refresh_comments().await.map(|()| Done::RefreshComments)?
            }
            Action::Archive => self.archive().await.map(|()| Done::Archive)?,
            Action::ReadThreads => self.read_threads().await.map(|()| Done::ReadThreads)?,
            Action::RemoveLabel => {
                let triggers = &self.settings.triggers;
                let label = request_label_on(pull, triggers).unwrap_or(&triggers.request_label);
                forge.remove_label(self.posts.number, label).await?;
                Done::RemoveLabel { is_removed: true }
            }
            Action::AddLabels => self.add_labels().await.map(|()| Done::AddLabels)?,
            Action::ReadReviews => self.read_reviews().await.map(|()| Done::ReadReviews)?,
            Action::LookForPause => Done::LookForPause(self.look_for_pause().await?),
            Action::PickComment => {
                Done::PickComment(self.waiting_comments().await?.first().copied())
            }
            Action::HandleComment(comment) => {
                Done::HandleComment(self.handle_comment(comment).await?)
            }
            Action::DispatchComment { comment, attempt, delay } => {
                Done::DispatchComment(Ok(self.dispatch(Some(comment), attempt, delay).await?))
            }
            Action::PostReply { to, thread, body } => {
                self.posts.post_once(Marker::Reply(to.0), thread, &body).await?;
                Done::PostReply
            }
            Action::PostReplyFix { to, fix } => {
                self.post_reply_fix(to, &fix).await.map(|()| Done::PostReplyFix)?
            }
            Action::PostTaskResult { to, attempt } => {
                Done::PostTaskResult(Ok(self.post_task_result(to, attempt).await?))
            }
            Action::HideOldResults => {
                self.hide_old_results().await.map(|()| Done::HideOldResults)?
            }
            Action::CloseComment(comment) => {
                self.close_comment(comment).await.map(|()| Done::CloseComment)?
            }
        })
    }

    /// Searches the forge for the post or check run of an unconfirmed write: a create request that got no answer.
    async fn look_for(&self, create: &Create) -> Result<Search, ForgeError> {
        let posts = self.posts;
        let found = match create {
            Create::Check { head, generation, .. } => {
                let check =
                    posts.forge.find_check(head, Some(&self.check_key(*generation))).await?;
                return Ok(check.map_or(Search::NotFound, |check| Search::FoundCheck(check.id)));
            }
            Create::GroupCheck(commit) => self.has_group_check(commit).await?,
            &Create::Review { ref head, generation, edition } => {
                let marker = Marker::Review { head: head.as_str(), generation, edition };
                posts.has_review(marker).await?
            }
            Create::Delta { generation } => {
                posts.has_comment(Marker::Delta(*generation), None).await?
            }
            Create::Reply { to, thread } => posts.has_comment(Marker::Reply(to.0), *thread).await?,
            &Create::Answer { task, to } => {
                posts.has_answer(Marker::Answer { task, to: to.0 }).await?
            }
            Create::ReplyFix { to } => posts.has_inline_comment(Marker::reply_fix(to.0)).await?,
            Create::FailedFix { finding, head } => {
                let marker = Marker::FailedFix { finding, head: head.as_str() };
                posts.has_inline_comment(marker).await? || posts.has_comment(marker, None).await?
            }
            Create::Summary => posts.summary().await?.is_some(),
        };
        Ok(if found { Search::Found } else { Search::NotFound })
    }

    async fn post_delta(&self) -> Result<(), ForgeError> {
        let marker = Marker::Delta(self.state.generation);
        let Some(delta) = self.publication().delta else { return Ok(()) };
        self.posts.post_once(marker, None, &delta.text(self.pull.head.short(), marker)).await
    }

    /// Queues an attempt for a worker. The work is a `comment`'s question or task (such as `/describe`), or the review
    /// if `comment` is `None`.
    async fn dispatch(
        &self,
        comment: Option<CommentId>,
        attempt: u32,
        delay: Duration,
    ) -> Result<(), ActionError> {
        let with_ci = comment.is_none()
            && self.state.policy.as_ref().is_some_and(|it| !it.evidence.is_empty());
        let passes = self.external_tokens().await?;
        let token = self.control.account.read_only_token(self.repo, with_ci).await?;
        let current = self.state.current.as_ref();
        let work = Work {
            pull: self.state.pull.clone(),
            generation: self.state.generation,
            comment: comment.map(|id| id.0),
            attempt,
            delivery: current.map(|current| current.delivery.clone()).unwrap_or_default(),
            stale_at: (self.now() + TOKEN_IS_FRESH_FOR).as_second(),
            token,
            passes,
        };
        Ok(self.control.platform.queue.send_work(&work, delay).await.map_err(Error::from)?)
    }

    pub(super) fn publication(&self) -> &Publication {
        self.state.publication().expect("the plan publishes only a review that has ended")
    }

    pub(super) fn channel(&self) -> Channel {
        Channel::Comments { in_threads: self.posts.forge.capabilities().talks_in_threads }
    }

    pub(super) fn now(&self) -> Timestamp {
        self.control.platform.now()
    }

    pub(super) fn store(&self) -> &dyn Store {
        &*self.control.platform.store
    }

    /// The current round's report with the findings that are open now, and the ledger's records of all findings.
    pub(super) async fn report(&self) -> Result<(Report, Vec<Record>), Error> {
        let records = self.ledger().await?.records;
        Ok((self.report_with(&records).await?, records))
    }

    pub(super) fn publisher<'a>(
        &'a self,
        report: &'a Report,
        records: &'a [Record],
    ) -> Publisher<'a> {
        let Publication { result, facts, retry, edition, overridden_by, .. } = self.publication();
        let notices = [
            retry.map(|retry| Notice::Retry(retry.at)),
            overridden_by.clone().map(|(by, reason)| Notice::Overridden(by.to_string(), reason)),
            self.state.editor().map(|by| drafted(by, records, self.state.generation)),
        ];
        Publisher {
            posts: self.posts,
            account: AccountKind::App,
            channel: self.channel(),
            pull: self.pull,
            generation: self.state.generation,
            edition: *edition,
            report,
            records,
            elapsed: match result {
                RunResult::Reported { elapsed, .. } => *elapsed,
                RunResult::GaveUp(_) => Duration::ZERO,
            },
            verdict: facts.verdict(&self.settings.verdicts),
            notices: notices.into_iter().flatten().collect(),
            redactor: &REDACTOR,
            embedded: None,
        }
    }
}
