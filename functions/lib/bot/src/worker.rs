//! Handles one piece of work: claim the attempt, review, store the report and wake control.

mod guard;
mod review;

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use nitless_engine::model::Spend;
use nitless_engine::redact::Redactor;
use nitless_engine::{Model, ReviewSettings};
use nitless_events::{Cause, Event, Queue, Work};
use nitless_forge::github::GitHub;
use nitless_store::{Action, Condition, Store, StoreError};
use tokio::sync::Notify;
use tokio::time::timeout;

use self::guard::Guard;
use crate::clock::between;
use crate::control::installed_repo;
use crate::error::cause;
use crate::records::{self, RETENTION};
use crate::run::{Run, RunStatus};
use crate::state::{Open, State, Subject};
use crate::{Clock, Error};

/// How long a worker may be silent before control takes it for dead.
const LEASE: Duration = Duration::from_mins(1);
const RENEW_EVERY: Duration = Duration::from_secs(20);
/// The time before the deadline that is kept for handing back to control.
const HAND_OFF: Duration = Duration::from_secs(5);

/// Runs reviews and stores their reports. It holds the model, and cannot write to the forge.
pub struct Worker {
    /// What is read, and how much may be spent on it.
    pub settings: ReviewSettings,
    /// The forge, which is read with the token that comes with the work.
    pub github: GitHub,
    /// The model to ask.
    pub model: Arc<dyn Model>,
    /// Where leases, journals and reports are kept.
    pub store: Arc<dyn Store>,
    /// Where control is woken.
    pub queue: Arc<dyn Queue>,
    /// Covers every error text that is stored or logged.
    pub redactor: Redactor,
    /// The time.
    pub clock: Clock,
}

impl Worker {
    /// Runs one attempt at a review. What is not done by `deadline` is handed back to control.
    #[tracing::instrument(
        skip_all,
        fields(pull = %work.pull, generation = work.generation, attempt = work.attempt)
    )]
    pub async fn handle(&self, work: &Work, deadline: Option<Timestamp>) -> Result<(), Error> {
        let forge = self.github.forge(installed_repo(&work.pull)?.name, work.token.clone());
        let Some(subject) = self.wanted(work).await? else {
            tracing::info!("the work is stale");
            return Ok(());
        };
        let Some(claim) = self.claim(work).await? else {
            tracing::info!("the work is a repeat");
            return Ok(());
        };
        let guard = Guard::new(self, work, &*forge, claim.spend, deadline);
        let run = |status| Run { status, spend: guard.spend(), ..claim.clone() };

        let ended = Notify::new();
        let review = async {
            let left = deadline.map_or(Duration::MAX, |at| between(self.clock.now(), at));
            let status =
                timeout(left.saturating_sub(HAND_OFF), review::run(&guard, &subject)).await;
            ended.notify_one();
            match status {
                Ok(Ok(status)) => status,
                Ok(Err(error)) => RunStatus::Failed(cause(&self.redactor, &error)),
                // Without an answer to show for it, the next attempt would fare no better.
                Err(_) if guard.spend() == claim.spend => {
                    RunStatus::Failed("no model call ended before the worker's deadline".into())
                }
                Err(_) => RunStatus::OutOfTime,
            }
        };
        // A renewal is never cancelled half-way, or it could land on top of the final record.
        let renewals = async {
            while timeout(RENEW_EVERY, ended.notified()).await.is_err() {
                if let Err(error) = self.record(work, &run(self.lease()), Condition::Any).await {
                    let error = cause(&self.redactor, &error);
                    tracing::warn!(error, "the lease was not renewed");
                }
            }
        };
        let (status, ()) = tokio::join!(review, renewals);
        tracing::info!(?status, "the attempt has ended");

        // If either of these is lost, control's own timer finds out when the lease runs out.
        self.record(work, &run(status), Condition::Any).await?;
        let id = format!("work {} {}", work.generation, work.attempt);
        let event = Event { id, pull: work.pull.clone(), cause: Cause::WorkFinished };
        Ok(self.queue.send_event(&event).await?)
    }

    /// What the work is to review, as long as control is waiting for this very attempt.
    async fn wanted(&self, work: &Work) -> Result<Option<Subject>, Error> {
        let state: Option<State> =
            records::get(&*self.store, &records::state_key(&work.pull)).await?;
        let current = state.filter(|state| {
            state.generation == work.generation
                && state.attempt().is_some_and(|attempt| attempt.number == work.attempt)
        });
        Ok(current.and_then(|state| state.open).map(|Open { subject, .. }| subject))
    }

    /// Takes the attempt's lease, unless another delivery of the same work has taken it.
    async fn claim(&self, work: &Work) -> Result<Option<Run>, Error> {
        let Work { generation, attempt, .. } = *work;
        let before = records::run_key(&work.pull, generation, attempt.saturating_sub(1));
        let (started_at, spend) = records::get(&*self.store, &before)
            .await?
            .map_or((self.clock.now(), Spend::default()), |run: Run| (run.started_at, run.spend));
        let run = Run { generation, attempt, started_at, spend, status: self.lease() };
        match self.record(work, &run, Condition::Absent).await {
            Err(Error::Store(StoreError::Conflict(_))) => Ok(None),
            other => other.map(|()| Some(run)),
        }
    }

    fn lease(&self) -> RunStatus {
        RunStatus::Leased { until: self.clock.now() + LEASE }
    }

    async fn record(&self, work: &Work, run: &Run, condition: Condition) -> Result<(), Error> {
        let key = records::run_key(&work.pull, work.generation, work.attempt);
        let content = records::encode(run, Some(self.clock.now() + RETENTION));
        self.store.write(vec![Action::put(key, content, condition)]).await?;
        Ok(())
    }
}
