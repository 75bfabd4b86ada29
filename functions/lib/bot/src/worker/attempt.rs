//! Wraps the model for the engine, and stops an attempt that should not go on.

use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock};
use std::time::Duration;

use async_trait::async_trait;
use futures::future::{Either, select};
use jiff::Timestamp;
use jiff::civil::Date;
use nitless_core::model::{Completion, ErrorKind, ModelError, Profile, Request, Spend};
use nitless_core::{Change, Model};
use nitless_engine::{Engine, Rules};
use nitless_events::Work;
use nitless_forge::{Forge, ForgeError, PullNumber, Sha};
use nitless_settings::Cap;
use nitless_store::Store;
use nitless_telemetry::{Call, Measurement};
use tokio::sync::{Mutex as AsyncMutex, OnceCell};
use tokio::time::{sleep, timeout};

use super::accounting::{Accounting, Admission, EndedCall, Obstacle};
use super::budget::Refusal;
use super::files::WatchedFiles;
use super::semaphore::Wait;
use super::{HAND_OFF, Worker, lock};
use crate::clock::between;
use crate::error::{Error, redacted_message};
use crate::inputs::PullReader;
use crate::records::{self, RETENTION};
use crate::state::run::{RetryReason, RunStatus};
use crate::state::{Generation, State, Subject};

/// The longest time for which an attempt starts model calls; then its work is queued again, so that smaller reviews can
/// run. The limit is two thirds of the time to the attempt's deadline if that is less.
const LONGEST_TURN: Duration = Duration::from_mins(10);
/// For this long after an attempt's first model call, more calls may start even near the deadline, because a new
/// attempt would give them no more time.
const FIRST_CALLS_WITHIN: Duration = Duration::from_secs(30);
/// How long an attempt with no model call in flight waits to start one. Then it ends, and is queued for later.
pub(super) const MAX_IDLE_WAIT: Duration = Duration::from_secs(5);
pub(super) const POLL: Duration = Duration::from_secs(1);
/// How long an attempt is postponed when other reviews have reserved the rest of the budget.
const DEFER_WHILE_BUSY: Duration = Duration::from_mins(1);
const LONGEST_BACK_OFF: Duration = Duration::from_hours(1);
/// How often a worker checks, during a model call, whether the pull request has closed.
const CLOSE_POLL: Duration = Duration::from_secs(3);

/// What a worker needs during one attempt. It also wraps the [`Model`], and refuses new calls once the attempt is
/// stopped. Calls in flight go on, so that their answers reach the journal, unless the pull request has closed or the
/// time is up.
pub(super) struct AttemptContext<'a> {
    pub worker: &'a Worker,
    pub work: &'a Work,
    pub accounting: &'a Accounting<'a>,
    pub forge: &'a dyn Forge,
    /// The pull request's state when the attempt began.
    pub state: &'a State,
    pub current: &'a Generation,
    /// How many attempts at the same work have failed.
    pub failures: u32,
    /// No model call starts after this time.
    last_call_at: Timestamp,
    deadline: Option<Timestamp>,
    /// The least time that must be left to start a model call (except the first few), since it may be far slower than
    /// earlier ones. On Lambda it is 10 of 15 minutes, so calls after minute 5 go to the next worker.
    call_time: Duration,
    first_call_at: OnceLock<Timestamp>,
    /// Held by the model call that is waiting for permission to start, so that calls start in order of arrival.
    admission_lock: AsyncMutex<()>,
    is_outsider: OnceCell<bool>,
    stop: OnceLock<RunStatus>,
    retry_reason: Mutex<Option<RetryReason>>,
    has_journalled: AtomicBool,
}

impl<'a> AttemptContext<'a> {
    pub(super) fn new(
        accounting: &'a Accounting<'a>,
        forge: &'a dyn Forge,
        state: &'a State,
        deadline: Option<Timestamp>,
    ) -> Self {
        let now = accounting.worker.platform.now();
        let turn = deadline.map_or(LONGEST_TURN, |at| between(now, at) * 2 / 3).min(LONGEST_TURN);
        Self {
            worker: accounting.worker,
            work: accounting.work,
            accounting,
            forge,
            state,
            current: state.current.as_ref().expect("work is wanted only for an open pull request"),
            failures: super::awaited(state, accounting.work).map_or(0, |attempt| attempt.failures),
            deadline,
            call_time: turn,
            first_call_at: OnceLock::new(),
            last_call_at: now + turn,
            admission_lock: AsyncMutex::new(()),
            is_outsider: OnceCell::new(),
            stop: OnceLock::new(),
            retry_reason: Mutex::new(None),
            has_journalled: AtomicBool::new(false),
        }
    }

    /// Builds the review engine for this attempt, with no progress callback and an empty `salt` (extra text that is
    /// hashed into the journal's keys).
    pub(super) fn engine<'e>(
        &'e self,
        rules: &'e Rules,
        head: &'e WatchedFiles<'e>,
        today: Date,
    ) -> Engine<'e> {
        Engine {
            settings: &self.worker.settings,
            rules,
            head: Some(head),
            model: self,
            journal: self,
            salt: "",
            run: Some(&self.accounting.name),
            tokens_used: self.accounting.earlier_totals.tokens(),
            today,
            progress: &|_| (),
        }
    }

    /// A reader for the commit under review, which fetches its change, CI results and comments from the forge.
    pub(super) fn reader(&self) -> PullReader<'_> {
        let Subject { head, base_ref, .. } = &self.current.subject;
        PullReader { forge: self.forge, number: PullNumber(self.work.pull.number), head, base_ref }
    }

    /// Reads the pull request's change, and returns it with the commit to read rules from: `rules_at`, or else the
    /// default branch's head. A forge error also goes to [`Self::note_failure`].
    pub(super) async fn change(&self, rules_at: Option<&Sha>) -> Result<(Change, Sha), ForgeError> {
        self.reader().change(rules_at).await.inspect_err(|error| self.note_failure(error))
    }

    /// The files of the commit under review.
    pub(super) fn head(&self) -> WatchedFiles<'_> {
        WatchedFiles::of(&self.current.subject.head, self)
    }

    /// The status with which the attempt was stopped, if it was. Whatever the engine reports after a stop is
    /// incomplete.
    pub(super) fn stopped(&self) -> Option<RunStatus> {
        self.stop.get().cloned()
    }

    /// Stops the attempt with a status, unless it is stopped already. Returns the error to give to the engine.
    pub(super) fn stop(&self, status: RunStatus) -> ModelError {
        self.stop.get_or_init(|| status);
        ModelError { kind: ErrorKind::Stopped, message: "the attempt was stopped".to_owned() }
    }

    /// Stops the attempt because the store has failed. Returns the error to give to the engine.
    pub(super) fn fail(&self, error: &Error) -> ModelError {
        self.stop(RunStatus::outage(redacted_message(error)))
    }

    /// Handles a failed forge request. A rate limit, a refused token or a new head commit stops the attempt, so that
    /// control can start another. Any other temporary failure is noted as a reason to retry.
    pub(super) fn note_failure(&self, error: &ForgeError) {
        match error {
            ForgeError::RateLimited { wait } => {
                self.stop(RunStatus::RateLimited { until: self.now() + (*wait).min(RETENTION) });
            }
            // GitHub can refuse a new token with 401 or 403 for longer than the forge's client waits.
            ForgeError::Unauthorized(_)
            | ForgeError::Forbidden(_)
            | ForgeError::HeadMoved { .. } => {
                self.stop(RunStatus::outage(redacted_message(error)));
            }
            _ if error.is_transient() => self.note_retry_reason(RetryReason::Outage),
            _ => {}
        }
    }

    /// The final status of an attempt at a reply or a task that could not read the change from the forge.
    pub(super) fn status_after(&self, error: &ForgeError) -> RunStatus {
        self.stopped().unwrap_or_else(|| RunStatus::outage(redacted_message(error)))
    }

    /// Records why a later retry of the review may succeed. A spending limit replaces an outage as the reason.
    pub(super) fn note_retry_reason(&self, retry_reason: RetryReason) {
        let mut noted = lock(&self.retry_reason);
        *noted = (*noted).max(Some(retry_reason));
    }

    /// The temporary problem that this attempt met, such as an outage or a spending limit. `None` if it met none.
    pub(super) fn retry_reason(&self) -> Option<RetryReason> {
        *lock(&self.retry_reason)
    }

    pub(super) fn note_progress(&self) {
        self.has_journalled.store(true, Relaxed);
    }

    /// Changes a [`RunStatus::HandedOff`] status to a failure if this attempt stored no model answer in the journal.
    /// Otherwise new attempts could follow for ever.
    pub(super) fn require_progress(&self, status: RunStatus) -> RunStatus {
        if status == RunStatus::HandedOff && !self.has_journalled.load(Relaxed) {
            let cause = "no model call was answered within the worker's time".into();
            return RunStatus::Failed { cause, retry_reason: self.retry_reason() };
        }
        status
    }

    /// Waits until a model call could start. If the wait would be long, it stops the attempt instead.
    pub(super) async fn await_turn(&self) {
        let ask = || async { Ok(self.accounting.peek().await?.map_err(Obstacle::Semaphore)) };
        // The reason is kept as the attempt's status.
        self.admit(ask).await.ok();
    }

    /// Waits until `ask` lets a model call start, and returns the value from `ask`. Fails if a spending limit is used
    /// up or the attempt stops. A long idle wait costs money, so it postpones the attempt instead.
    async fn admit<T, F>(&self, ask: impl Fn() -> F) -> Result<T, ModelError>
    where
        F: Future<Output = Result<Result<T, Obstacle>, Error>>,
    {
        let _turn = self.admission_lock.lock().await;
        let mut idle_since = self.now();
        loop {
            self.check().await?;
            let settled = self.accounting.settled.notified();
            let (back_at, is_far) = match ask().await.map_err(|error| self.fail(&error))? {
                Ok(admitted) => return Ok(admitted),
                Err(Obstacle::Semaphore(Wait::Until(at))) => (at, at > self.now() + MAX_IDLE_WAIT),
                Err(Obstacle::Semaphore(Wait::Turn(at))) => (at, false),
                Err(Obstacle::Budget(Refusal::Busy)) => (self.now() + DEFER_WHILE_BUSY, false),
                Err(Obstacle::Budget(Refusal::Spent { message, until })) => {
                    self.note_retry_reason(RetryReason::Budget(until));
                    return Err(ModelError { kind: ErrorKind::Allowance, message });
                }
            };
            if self.accounting.is_busy().await {
                idle_since = self.now();
            } else if is_far || self.now() >= idle_since + MAX_IDLE_WAIT {
                return Err(self.stop(RunStatus::Deferred { until: back_at }));
            }
            timeout(POLL.min(between(self.now(), back_at)), settled).await.ok();
        }
    }

    /// Reserves a slot and budget for a model call; `is_outsider` says that it is for an author who cannot push.
    /// Returns the request to send, with a lower output limit if the budget has no room for the usual one.
    async fn begin_call(
        &self,
        request: &Request,
        is_outsider: bool,
    ) -> Result<Result<(Request, Admission), Obstacle>, Error> {
        let mut request = request.clone();
        loop {
            let max_spend = request.most(self.profile());
            let least = *request.output_range(self.profile()).start();
            match self.accounting.begin_call(request.stage, max_spend, is_outsider).await? {
                Err(Obstacle::Budget(Refusal::Spent { .. })) if least < max_spend.output_tokens => {
                    request.output_limit = Some(least);
                }
                result => return Ok(result.map(|admission| (request, admission))),
            }
        }
    }

    /// Checks that the attempt is still wanted and has time for a model call. If not, it stops the attempt.
    async fn check(&self) -> Result<(), ModelError> {
        // A call that the deadline cuts off is paid for twice, so one that might be is left to the
        // next attempt, unless it would have no more time there.
        let needed = (self.accounting.totals().await.longest_call * 3 / 2).max(self.call_time);
        let gains_time =
            self.first_call_at.get().is_some_and(|&at| at + FIRST_CALLS_WITHIN < self.now());
        let is_late = gains_time && self.deadline.is_some_and(|at| self.now() + needed > at);
        if self.stop.get().is_some() || is_late || self.last_call_at <= self.now() {
            return Err(self.stop(RunStatus::HandedOff));
        }
        match self.worker.wanted(self.work).await {
            Ok(Some(_)) => Ok(()),
            Ok(None) => Err(self.stop(RunStatus::failed("the review was superseded"))),
            Err(error) => Err(self.fail(&error)),
        }
    }

    /// Whether the author cannot push, or their permission is unknown. Model calls then count against the part of the
    /// daily token limit for such authors. Always false if there is no daily limit.
    async fn is_outsider(&self) -> bool {
        let ask = || async {
            match &self.current.author {
                _ if self.worker.limits.daily_tokens == Cap::NONE => false,
                Some(author) => self.forge.can_push(author).await != Ok(true),
                None => true,
            }
        };
        *self.is_outsider.get_or_init(ask).await
    }

    /// Waits until the pull request has closed. A failed store read is ignored: it is no reason to cancel a model call.
    async fn until_closed(&self) {
        loop {
            sleep(CLOSE_POLL).await;
            let state = records::state(self.store(), &self.work.pull).await;
            if state.is_ok_and(|state| state.is_none_or(|state| state.current.is_none())) {
                return;
            }
        }
    }

    /// Waits until a model call in flight must be cancelled, because the pull request has closed or the deadline is
    /// near, and returns the attempt's status. It returns just before the attempt's own timeout, so that the call is
    /// still counted.
    async fn until_cut_off(&self) -> RunStatus {
        let left = self.deadline.map_or(Duration::MAX, |at| between(self.now(), at));
        match timeout(left.saturating_sub(HAND_OFF + POLL), self.until_closed()).await {
            Ok(()) => RunStatus::failed("the pull request was closed"),
            Err(_) => RunStatus::HandedOff,
        }
    }

    /// Makes a model call that has been allowed to start, records its result, and returns the answer and its usage.
    /// `throttled` is how many times in a row the provider's rate limit has refused the call so far.
    async fn call(
        &self,
        request: &Request,
        Admission { reservation, mut call }: Admission,
        throttled: usize,
    ) -> (Result<Completion, ModelError>, Spend) {
        let (worker, started_at) = (self.worker, self.now());
        self.first_call_at.get_or_init(|| started_at);
        let (answer, spend) =
            match select(worker.model.complete(request), pin!(self.until_cut_off())).await {
                Either::Left((ended, _)) => ended,
                // A cancelled call may be billed in full, and its server never reports the usage.
                Either::Right((status, _)) => {
                    (Err(self.stop(status)), Spend { calls: 1, ..reservation.max_spend })
                }
            };
        let duration = between(started_at, self.now());
        let kind = answer.as_ref().err().map(|error| error.kind);
        let throttled = if let Some(ErrorKind::RateLimited(asked)) = kind {
            // The pause is in place before the slot is free for anyone else.
            let doubling = 2_u32.saturating_pow(throttled.try_into().unwrap_or(u32::MAX));
            let wait = self.profile().retry_policy.first_wait.saturating_mul(doubling).max(asked);
            let until = self.now() + wait.min(LONGEST_BACK_OFF);
            if let Err(error) = self.accounting.pause_all(until).await {
                self.fail(&error);
            }
            throttled + 1
        } else {
            0
        };
        let is_unreported = answer.is_ok() && spend.tokens() == 0;
        let Profile { name, provider, .. } = self.profile();
        let name = answer.as_ref().ok().and_then(|it| it.model.as_ref()).unwrap_or(name);
        call.end(name, duration, spend, answer.as_ref().err());
        let call = Some(call);
        let ended = EndedCall { reservation, call, spend, is_unreported, throttled, duration };
        self.accounting.end(ended);
        worker.platform.metrics.record(Measurement::Call(Call {
            repository: &self.work.pull.repository(),
            stage: request.stage.into(),
            provider,
            model: name,
            duration,
            input_tokens: spend.input_tokens as u64,
            output_tokens: spend.output_tokens as u64,
            cost_usd: spend.cost_usd,
            is_estimated: spend.estimated,
            error: kind.map(Into::into),
        }));
        (answer, spend)
    }

    pub(super) fn store(&self) -> &dyn Store {
        &*self.worker.platform.store
    }

    pub(super) fn now(&self) -> Timestamp {
        self.worker.platform.now()
    }
}

#[async_trait]
impl Model for AttemptContext<'_> {
    fn profile(&self) -> &Profile {
        self.worker.model.profile()
    }

    async fn complete(&self, request: &Request) -> (Result<Completion, ModelError>, Spend) {
        let is_outsider = self.is_outsider().await;
        let (mut total, mut throttled) = (Spend::default(), 0);
        loop {
            let (request, admission) =
                match self.admit(|| self.begin_call(request, is_outsider)).await {
                    Ok(admitted) => admitted,
                    Err(error) => return (Err(error), total),
                };
            // The count goes on across attempts, and any other answer ends it.
            throttled = throttled.max(self.accounting.totals().await.throttled);
            let (answer, spend) = self.call(&request, admission, throttled).await;
            total += spend;
            throttled += 1;
            match answer.as_ref().map_err(|error| error.kind) {
                Err(ErrorKind::RateLimited(_)) if throttled < self.profile().retry_policy.tries => {
                    continue;
                }
                Err(ErrorKind::RateLimited(_) | ErrorKind::Transient) => {
                    self.note_retry_reason(RetryReason::Outage);
                }
                _ => {}
            }
            return (answer, total);
        }
    }
}
