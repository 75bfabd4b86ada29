//! Handles one piece of work: claim the attempt, review, store the report and wake control.

mod accounting;
mod attempt;
mod budget;
mod files;
mod inputs;
mod journal;
mod past;
mod probe;
mod reply;
mod review;
mod semaphore;
mod task;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use futures::FutureExt;
use jiff::Timestamp;
use nitless_core::Model;
use nitless_engine::ReviewSettings;
use nitless_events::{Cause, Event, Work};
use nitless_forge::{CommentId, Host};
use nitless_store::{Action, Condition, Key, StoreError};
use tokio::time::timeout;

use self::accounting::Accounting;
use self::attempt::AttemptContext;
#[cfg(test)]
pub(crate) use self::{budget::DailyTokens, inputs::FrozenInputs, semaphore::ModelSemaphore};
use crate::clock::between;
use crate::error::{Error, redacted_message};
use crate::platform::Platform;
use crate::records::{self, RETENTION, keys};
use crate::settings::LimitSettings;
use crate::state::run::{Run, RunStatus, RunTotals};
use crate::state::{Attempt, State, installed_repo};

/// How long a worker may go without renewing its lease before it counts as dead.
const LEASE: Duration = Duration::from_mins(1);
/// How long before its deadline a worker stops, so that it has time to store its status and wake control.
const HAND_OFF: Duration = Duration::from_secs(5);

/// Runs reviews, tasks and replies, and stores their results. It holds the model, and cannot write to the forge.
pub struct Worker {
    /// Which files a review reads, and how much one review may spend.
    pub settings: ReviewSettings,
    /// The spending limits that reviews share: a repository's daily tokens, and the monthly budget.
    pub limits: LimitSettings,
    /// Whether the operator has paused all reviews. Control may not have acted on that yet.
    pub is_paused: bool,
    /// The client for the forge. The worker reads with the token that comes in each [`Work`] message.
    pub host: Arc<dyn Host>,
    /// The model to ask. Where it would have to wait long, as after a rate limit, it returns an error instead.
    pub model: Arc<dyn Model>,
    /// The name of the group of workers that use the same models and API keys, and so share a rate limit. `None` if the
    /// worker uses the deployment-wide model settings.
    pub model_group: Option<String>,
    pub platform: Platform,
}

impl Worker {
    /// Runs one attempt at a review, a task or the analysis of a comment. Work that is unfinished at `deadline` is left
    /// to another attempt.
    #[tracing::instrument(
        name = "review",
        skip_all,
        fields(
            delivery = work.delivery,
            repository = work.pull.repository(),
            pull_request = work.pull.number,
            run = work.generation,
            attempt = work.attempt,
        )
    )]
    pub async fn handle(&self, work: &Work, deadline: Option<Timestamp>) -> Result<(), Error> {
        let Some(state) = self.wanted(work).await? else {
            tracing::info!("the work is no longer wanted");
            return Ok(());
        };
        let before = run_key(work, work.attempt.saturating_sub(1));
        let before: Option<Run> = records::get(&*self.platform.store, &before).await?;
        if let Some(run) = self.claim(work, before.as_ref()).await? {
            // Control rarely polls work that has waited long. It has to see the lease now, to notice if it expires.
            if awaited(&state, work).is_some_and(|it| it.start_at + LEASE * 2 < self.platform.now())
            {
                self.wake_control(work, "claimed").await.ok();
            }
            let was_deferred =
                matches!(before, Some(Run { status: RunStatus::Deferred { .. }, .. }));
            self.attempt(work, &state, run, was_deferred, deadline).await?;
        } else if !self.has_ended(work).await? {
            tracing::info!("the work is a repeat");
            return Ok(());
        }
        self.wake_control(work, "ended").await
    }

    /// Sends control an event about the work; `what` is the start of the event's id. If the event is lost, control's
    /// own timer wakes it later.
    async fn wake_control(&self, work: &Work, what: &str) -> Result<(), Error> {
        let id = format!("{what} {} {}", job_name(work), work.attempt);
        let event = Event::pull(id, work.pull.clone(), Cause::Worker);
        Ok(self.platform.queue.send_event(&event).await?)
    }

    /// Runs an attempt whose lease this worker holds, renews the lease meanwhile, and stores how the attempt ended.
    /// `was_deferred` says whether the previous attempt was postponed.
    async fn attempt(
        &self,
        work: &Work,
        state: &State,
        run: Run,
        was_deferred: bool,
        deadline: Option<Timestamp>,
    ) -> Result<(), Error> {
        let forge = self.host.forge(installed_repo(&work.pull)?.name, work.token.clone());
        let accounting = Accounting::open(self, work, state, run);
        let context = AttemptContext::new(&accounting, &*forge, state, deadline);
        let review = async {
            let left = deadline.map_or(Duration::MAX, |at| between(self.platform.now(), at));
            let performing = perform(&context, was_deferred).boxed();
            let status = match timeout(left.saturating_sub(HAND_OFF), performing).await {
                Ok(Ok(status)) => status,
                Ok(Err(error)) => RunStatus::outage(redacted_message(&error)),
                Err(_) => RunStatus::HandedOff,
            };
            accounting.stop_heartbeat();
            context.require_progress(status)
        };
        let (status, ()) = futures::join!(review, accounting.heartbeat());
        // The text of a comment and of its answer stays out of the log.
        let logged = Some(&status).filter(|it| !matches!(it, RunStatus::Answered(_)));
        tracing::info!(status = logged.map(tracing::field::debug), "the attempt has ended");
        accounting.close(status).await
    }

    /// Reads the pull request's stored state. `None` if control no longer waits for the attempt in `work`.
    async fn wanted(&self, work: &Work) -> Result<Option<State>, Error> {
        let state = records::state(&*self.platform.store, &work.pull).await?;
        Ok(state.filter(|state| awaited(state, work).is_some_and(|it| it.number == work.attempt)))
    }

    /// Takes the attempt's lease; `before` is the previous attempt's record. `None` if another delivery of the message
    /// has the lease, or if the forge token in `work` is too old (control then resends the work with a new token).
    async fn claim(&self, work: &Work, before: Option<&Run>) -> Result<Option<Run>, Error> {
        let now = self.platform.now();
        if work.stale_at <= now.as_second() {
            return Ok(None);
        }
        let run = Run {
            pending_keys: Vec::new(),
            progress: (0, 0),
            generation: work.generation,
            attempt: work.attempt,
            started_at: before.map_or(now, |run| run.started_at),
            totals: before.map_or_else(RunTotals::default, |run| run.totals),
            status: RunStatus::Leased { until: now + LEASE },
        };
        match self.record(work, &run, Condition::Absent).await {
            Err(Error::Store(StoreError::Conflict(_))) => Ok(None),
            other => other.map(|()| Some(run)),
        }
    }

    /// Whether the attempt in `work`, whose lease this worker could not take, has ended or its lease has expired. If
    /// the worker that holds the lease is known to be dead, this records the attempt as failed.
    async fn has_ended(&self, work: &Work) -> Result<bool, Error> {
        let run = records::get::<Run>(&*self.platform.store, &run_key(work, work.attempt)).await?;
        let Some(run) = run else { return Ok(false) };
        let RunStatus::Leased { until } = run.status else { return Ok(true) };
        let is_orphan = self.platform.alone_since.is_some_and(|since| until < since + LEASE);
        if is_orphan {
            self.record(work, &Run { status: RunStatus::died(), ..run }, Condition::Any).await?;
        }
        Ok(is_orphan || until <= self.platform.now())
    }

    async fn record(&self, work: &Work, run: &Run, condition: Condition) -> Result<(), Error> {
        self.platform.store.write(vec![self.record_action(work, run, condition)]).await?;
        Ok(())
    }

    fn record_action(&self, work: &Work, run: &Run, condition: Condition) -> Action {
        let content = records::encode(run, Some(self.platform.now() + RETENTION));
        Action::put(run_key(work, work.attempt), content, condition)
    }
}

/// Runs the review, task or reply of this attempt, and returns how it ended. If the previous attempt was postponed
/// (`was_deferred`), it first waits until a model call could start.
async fn perform(context: &AttemptContext<'_>, was_deferred: bool) -> Result<RunStatus, Error> {
    if context.worker.is_paused {
        return Ok(RunStatus::Deferred { until: context.now() + LEASE });
    }
    // Wait for a slot first, so that no reads of the forge are wasted if the model is still busy.
    if was_deferred {
        context.await_turn().await;
    }
    if let Some(status) = context.stopped() {
        return Ok(status);
    }
    let Some(comment) = context.work.comment.map(CommentId) else {
        return review::run(context).boxed().await;
    };
    match context.state.comment_job.as_ref().and_then(|job| job.task) {
        Some(task) => task::run(context, task, comment).boxed().await,
        None => reply::run(context, comment).boxed().await,
    }
}

/// Locks a mutex, even if a thread has panicked while holding it.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn run_key(work: &Work, attempt: u32) -> Key {
    match work.comment {
        Some(comment) => keys::comment_run(&work.pull, CommentId(comment), attempt),
        None => keys::run(&work.pull, work.generation, attempt),
    }
}

/// The attempt that control is waiting for, of the review or comment that `work` names. `None` if there is none.
fn awaited(state: &State, work: &Work) -> Option<Attempt> {
    state.current.as_ref()?;
    match work.comment {
        Some(id) => {
            state.comment_attempt().filter(|(comment, _)| comment.0 == id).map(|(_, it)| it)
        }
        None => state.attempt().filter(|_| state.generation == work.generation),
    }
}

/// A name for the review or the comment that the work is for. It is unique within the pull request.
fn job_name(work: &Work) -> String {
    work.comment.map_or_else(|| work.generation.to_string(), |id| format!("comment {id}"))
}
