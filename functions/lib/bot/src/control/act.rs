//! Carries out the one action that a plan names. It decides nothing.

use std::sync::LazyLock;
use std::time::Duration;

use nitless_core::redact::Redactor;
use nitless_engine::Report;
use nitless_events::{CHECK_NAME, Work};
use nitless_forge::{CommentId, ForgeError, InstalledRepo, PullRequest};
use nitless_store::Store;

use super::Control;
use crate::plan::{Action, Done, label_among};
use crate::publish::{Account, Posts, Publisher};
use crate::records::ledger::Record;
use crate::render::{Dismissal, Marker};
use crate::state::{Create, Ending, Publication, State};
use crate::{ControlSettings, Error};

/// A token lasts an hour, and an attempt a quarter of that.
const TOKEN_IS_FRESH_FOR: Duration = Duration::from_mins(45);

static REDACTOR: LazyLock<Redactor> = LazyLock::new(Redactor::default);

/// Why an action did not end.
#[derive(Debug, thiserror::Error)]
pub(super) enum Fault {
    /// The plan deals with this.
    #[error(transparent)]
    Forge(#[from] ForgeError),
    /// The action has to wait this long.
    #[error("postponed")]
    Postponed(Duration),
    /// Control cannot go on.
    #[error(transparent)]
    Own(#[from] Error),
}

/// Control, at work on one pull request.
pub(super) struct Actor<'a> {
    pub control: &'a Control,
    /// Control's, as the repository has them.
    pub settings: &'a ControlSettings,
    pub repo: &'a InstalledRepo,
    pub posts: Posts<'a>,
    pub pull: &'a PullRequest,
    pub state: &'a State,
}

impl Actor<'_> {
    pub(super) async fn act(&self, action: &Action) -> Result<Done, Fault> {
        let forge = self.posts.forge;
        Ok(match action {
            Action::LookFor(create) => self.look_for(create).await?,
            Action::WithdrawApproval => {
                self.posts.withdraw_approvals(Dismissal::Moved).await.map(applied)?
            }
            Action::CreateCheck(face) => Done::Check(self.create_check(face).await?),
            Action::UpdateCheck(id, face) => self.update_check(*id, face).await.map(applied)?,
            Action::Dispatch { attempt, delay } => {
                self.dispatch(None, *attempt, *delay).await.map(applied)?
            }
            Action::Ask { attempt, delay } => self
                .dispatch(Some(self.errand().comment.id), *attempt, *delay)
                .await
                .map(applied)?,
            Action::LookForEvidence => self.look_for_evidence().await?,
            Action::AddLabels => self.add_labels().await.map(applied)?,
            Action::ReadCi => {
                Done::Ci(forge.ci(&self.pull.head, &self.pull.base_ref, CHECK_NAME).await?.into())
            }
            Action::ReadPermission => match &self.pull.author {
                Some(author) => Done::CanPush(forge.can_push(author).await?),
                None => Done::CanPush(false),
            },
            Action::CompareUnreadFiles => {
                if self.is_covered_by_override().await? {
                    Done::Applied
                } else {
                    Done::Missing
                }
            }
            Action::PostReview => {
                let (report, records) = self.report().await?;
                Done::Review(self.publisher(&report, &records).review().await?)
            }
            Action::PostSummary => {
                let (report, records) = self.report().await?;
                Done::Summary(
                    self.publisher(&report, &records).summary(&self.publication().mishaps).await?,
                )
            }
            Action::PostDelta => self.post_delta().await.map(applied)?,
            Action::CheckGroup(commit) => self.check_group(commit).await.map(applied)?,
            Action::Tally => Done::Tally(self.tally().await?),
            Action::Tidy => self.tidy().await.map(applied)?,
            Action::Archive => self.archive().await.map(applied)?,
            Action::ReadThreads => self.read_threads().await.map(applied)?,
            Action::RemoveLabel => {
                let wanted = &self.settings.triggers.request_label;
                let label = label_among(self.pull, std::slice::from_ref(wanted)).unwrap_or(wanted);
                forge.remove_label(self.posts.number, label).await.map(applied)?
            }
            Action::PickComment => self.pick_comment().await?.map_or(Done::Missing, Done::Comment),
            Action::Obey => Done::Obeyed(self.obey().await?),
            Action::PostReply => self.post_reply().await.map(applied)?,
            Action::Deliver => self.deliver().await.map(applied)?,
            Action::Retire => self.retire().await.map(applied)?,
            Action::CloseComment => self.close_comment().await.map(applied)?,
        })
    }

    async fn look_for(&self, create: &Create) -> Result<Done, ForgeError> {
        let found = match create {
            Create::Check { head, generation, .. } => {
                let check =
                    self.posts.forge.find_check(head, Some(&self.check_key(*generation))).await?;
                return Ok(check.map_or(Done::Missing, |check| Done::Check(check.id)));
            }
            Create::GroupCheck(commit) => self.has_group_check(commit).await?,
            &Create::Review { ref head, generation, edition } => {
                self.posts
                    .has_review(Marker::Review { head: head.as_str(), generation, edition })
                    .await?
            }
            Create::Delta { generation } => {
                self.posts.has_said(Marker::Delta(*generation), None).await?
            }
            Create::Reply { to, thread } => {
                self.posts.has_said(Marker::Reply(to.0), *thread).await?
            }
            &Create::Answer { task, to } => {
                self.posts.has_answer(Marker::Answer { task, to: to.0 }).await?
            }
            Create::Summary => self.posts.summary().await?.is_some(),
        };
        Ok(if found { Done::Applied } else { Done::Missing })
    }

    async fn post_delta(&self) -> Result<(), ForgeError> {
        let marker = Marker::Delta(self.state.generation);
        let Some(delta) = self.publication().delta else { return Ok(()) };
        self.posts.say(marker, None, &delta.text(self.pull.head.short(), marker)).await
    }

    async fn dispatch(
        &self,
        comment: Option<CommentId>,
        attempt: u32,
        delay: Duration,
    ) -> Result<(), Fault> {
        let with_ci = comment.is_none()
            && self.state.policy.as_ref().is_some_and(|it| !it.evidence.is_empty());
        let passes = self.passes().await?;
        let token = self.control.account.read_only_token(self.repo, with_ci).await?;
        let (pull, generation) = (self.state.pull.clone(), self.state.generation);
        let delivery =
            self.state.open.as_ref().map(|open| open.delivery.clone()).unwrap_or_default();
        let stale_at = (self.control.platform.now() + TOKEN_IS_FRESH_FOR).as_second();
        let work = Work {
            pull,
            generation,
            comment: comment.map(|id| id.0),
            attempt,
            delivery,
            stale_at,
            token,
            passes,
        };
        Ok(self.control.platform.queue.send_work(&work, delay).await.map_err(Error::from)?)
    }

    pub(super) fn publication(&self) -> &Publication {
        self.state.publication().expect("the plan publishes only a review that has ended")
    }

    pub(super) fn store(&self) -> &dyn Store {
        &*self.control.platform.store
    }

    /// The current round's report as it stands, and every finding's record.
    pub(super) async fn report(&self) -> Result<(Report, Vec<Record>), Error> {
        let records = self.ledger().await?.records;
        Ok((self.report_with(&records).await?, records))
    }

    pub(super) fn publisher<'a>(
        &'a self,
        report: &'a Report,
        records: &'a [Record],
    ) -> Publisher<'a> {
        let Publication { ending, facts, again, edition, waiver, .. } = self.publication();
        Publisher {
            posts: self.posts,
            account: Account::App,
            pull: self.pull,
            generation: self.state.generation,
            edition: *edition,
            report,
            records,
            waiver: waiver.as_ref(),
            editor: self.state.open.as_ref().and_then(|open| open.editor.as_ref()),
            elapsed: match ending {
                Ending::Reported { elapsed, .. } => *elapsed,
                Ending::GaveUp(_) => Duration::ZERO,
            },
            verdict: facts.verdict(&self.settings.verdicts),
            again: again.map(|again| again.at),
            redactor: &REDACTOR,
            memo: None,
        }
    }
}

fn applied((): ()) -> Done {
    Done::Applied
}
