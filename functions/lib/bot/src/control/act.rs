//! Carries out the one action that a plan names. It decides nothing.

use std::sync::LazyLock;
use std::time::Duration;

use nitless_engine::Report;
use nitless_engine::redact::Redactor;
use nitless_events::Work;
use nitless_forge::{ForgeError, InstalledRepo, PullRequest};

use super::Control;
use crate::Error;
use crate::plan::{Action, Done};
use crate::publish::{Account, Posts, Publisher};
use crate::records::{keys, reports};
use crate::state::{Create, Ending, Publication, State};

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
            Action::WithdrawApproval => self.posts.withdraw_approvals().await.map(applied)?,
            Action::CreateCheck(face) => Done::Check(self.create_check(face).await?),
            Action::UpdateCheck(id, face) => self.update_check(*id, face).await.map(applied)?,
            Action::Dispatch { attempt, delay } => {
                self.dispatch(*attempt, *delay).await.map(applied)?
            }
            Action::ReadCi => Done::Ci(forge.ci(&self.pull.head).await?.into()),
            Action::ReadPermission => match &self.pull.author {
                Some(author) => Done::CanPush(forge.can_push(author).await?),
                None => Done::CanPush(false),
            },
            Action::PostReview => {
                Done::Review(self.publisher(&self.report().await?).review().await?)
            }
            Action::PostSummary => {
                let report = self.report().await?;
                Done::Summary(self.publisher(&report).summary(&self.publication().mishaps).await?)
            }
        })
    }

    async fn look_for(&self, create: &Create) -> Result<Done, ForgeError> {
        let found = match create {
            Create::Check { head, generation, .. } => {
                let check =
                    self.posts.forge.find_check(head, Some(&self.check_key(*generation))).await?;
                return Ok(check.map_or(Done::Missing, |check| Done::Check(check.id)));
            }
            Create::Review { head, generation } => self.posts.has_review(head, *generation).await?,
            Create::Summary => self.posts.summary().await?.is_some(),
        };
        Ok(if found { Done::Applied } else { Done::Missing })
    }

    async fn dispatch(&self, attempt: u32, delay: Duration) -> Result<(), Fault> {
        let token = self.control.account.read_only_token(self.repo).await?;
        let (pull, generation) = (self.state.pull.clone(), self.state.generation);
        let delivery =
            self.state.open.as_ref().map(|open| open.delivery.clone()).unwrap_or_default();
        let stale_at = (self.control.platform.now() + TOKEN_IS_FRESH_FOR).as_second();
        let work = Work { pull, generation, attempt, delivery, stale_at, token };
        Ok(self.control.platform.queue.send_work(&work, delay).await.map_err(Error::from)?)
    }

    pub(super) fn publication(&self) -> &Publication {
        self.state.publication().expect("the plan publishes only a review that has ended")
    }

    pub(super) async fn report(&self) -> Result<Report, Error> {
        match &self.publication().ending {
            Ending::GaveUp(cause) => Ok(Report::failed("", cause)),
            Ending::Reported { attempt, .. } => {
                let key = keys::report(&self.state.pull, self.state.generation, *attempt);
                reports::load(&*self.control.platform.store, &key).await
            }
        }
    }

    pub(super) fn publisher<'a>(&'a self, report: &'a Report) -> Publisher<'a> {
        let Publication { ending, facts, again, .. } = self.publication();
        Publisher {
            posts: self.posts,
            account: Account::App,
            pull: self.pull,
            generation: self.state.generation,
            report,
            elapsed: match ending {
                Ending::Reported { elapsed, .. } => *elapsed,
                Ending::GaveUp(_) => Duration::ZERO,
            },
            verdict: facts.verdict(&self.control.settings.verdicts),
            again: again.map(|again| again.at),
            redactor: &REDACTOR,
        }
    }
}

fn applied((): ()) -> Done {
    Done::Applied
}
