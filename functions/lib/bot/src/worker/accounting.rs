//! Keeps what an attempt holds in the store: its lease, its slots at the model and its reservations of budget.
//!
//! A model call is recorded before it is made. The heartbeat settles it afterwards, beside the review, so that nothing
//! delays an answer on its way to the journal.

use std::collections::BTreeSet;
use std::mem;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use jiff::Timestamp;
use nitless_core::{Spend, Stage};
use nitless_engine::Progress;
use nitless_events::Work;
use nitless_settings::Cap;
use nitless_store::{Action, Condition};
use tokio::sync::{Mutex as AsyncMutex, Notify};
use tokio::time::{sleep, timeout};

use super::budget::{Budget, Refusal, Reservation};
use super::semaphore::{Caller, ModelSemaphore, Wait};
use super::{LEASE, Worker, job_name, lock};
use crate::error::Error;
use crate::history::{CallLog, LoggedCall};
use crate::records::{self, keys};
use crate::state::State;
use crate::state::run::{Run, RunStatus, RunTotals};

const RENEW_EVERY: Duration = Duration::from_secs(20);
/// The most unanswered model calls whose journal keys an attempt's record lists, to keep it small. A newer generation
/// does not wait for an unlisted call, and so may repeat it.
const MAX_PENDING_KEYS: usize = 200;
/// The pauses before a finished attempt tries again to store its model calls in the history. They fit in the time that
/// a worker reserves before its deadline.
const COUNTING_PAUSES: [Duration; 2] = [Duration::from_millis(200), Duration::from_secs(1)];
const SEMAPHORE_KEPT_FOR: Duration = Duration::from_hours(24);

/// What one attempt holds in the store: its lease, its slots (one for each model call in flight), and the budget that
/// it has reserved for those calls.
pub(super) struct Accounting<'a> {
    pub worker: &'a Worker,
    pub work: &'a Work,
    /// A unique name for this review or comment. It is used in the queue for the model and in the journal.
    pub name: String,
    /// The tokens and cost that earlier attempts at the same review or comment have used.
    pub earlier_totals: RunTotals,
    /// Stores the attempt's model calls for the dashboard.
    pub call_log: CallLog<'a>,
    /// The attempt's record and counters. They stay locked during each store write, so that an older write cannot
    /// overwrite a newer one.
    inner: AsyncMutex<Inner>,
    ended: Mutex<Vec<EndedCall>>,
    pending_keys: Mutex<BTreeSet<String>>,
    progress: Mutex<(usize, usize)>,
    /// Wakes [`Self::heartbeat`] when a model call or a step of the review has ended, or when the attempt ends.
    wake_heartbeat: Notify,
    is_closing: AtomicBool,
    /// Wakes the model calls that wait to start, after [`Self::heartbeat`] has released the budget that any ended calls
    /// had reserved.
    pub settled: Notify,
}

struct Inner {
    run: Run,
    leased_until: Timestamp,
    in_flight: usize,
    /// How many model calls the attempt has begun.
    calls_begun: usize,
    /// The model calls that have ended, and are not in the dashboard's totals yet.
    uncounted: Vec<LoggedCall>,
}

/// A model call that the concurrency limit lets start, with its reserved budget and its record in the history.
pub(super) struct Admission {
    pub reservation: Reservation,
    pub call: LoggedCall,
}

/// A model call that has ended, and whose reserved budget has not been replaced with its real usage yet.
pub(super) struct EndedCall {
    pub reservation: Reservation,
    /// The model call's record for the history. `None` if the call was never made.
    pub call: Option<LoggedCall>,
    pub spend: Spend,
    /// Whether the model's server answered this call without reporting how many tokens it used.
    pub is_unreported: bool,
    /// How many model calls in a row, up to this one, the provider has refused because of its rate limit.
    pub throttled: usize,
    pub duration: Duration,
}

/// Why a model call cannot begin.
pub(super) enum Obstacle {
    Semaphore(Wait),
    Budget(Refusal),
}

impl<'a> Accounting<'a> {
    pub(super) fn open(worker: &'a Worker, work: &'a Work, state: &State, run: Run) -> Self {
        let id = state.id().expect("work is wanted only for an open pull request");
        let (totals, started_at) = (run.totals, run.started_at);
        let leased_until = worker.platform.now() + LEASE;
        let inner =
            Inner { run, leased_until, in_flight: 0, calls_begun: 0, uncounted: Vec::new() };
        let repo = (&work.pull).into();
        Self {
            worker,
            work,
            name: format!("{} {}", keys::pull_partition(&work.pull), job_name(work)),
            earlier_totals: totals,
            call_log: CallLog { platform: &worker.platform, repo, id, started_at },
            inner: AsyncMutex::new(inner),
            progress: Mutex::default(),
            ended: Mutex::default(),
            pending_keys: Mutex::default(),
            wake_heartbeat: Notify::new(),
            is_closing: AtomicBool::new(false),
            settled: Notify::new(),
        }
    }

    /// Whether any model call is in flight, or has ended and is not accounted for yet.
    pub(super) async fn is_busy(&self) -> bool {
        self.inner.lock().await.in_flight > 0
    }

    /// The tokens and cost that all attempts at this review or comment have recorded so far. Model calls in flight
    /// count only in `unsettled_tokens`.
    pub(super) async fn totals(&self) -> RunTotals {
        self.inner.lock().await.run.totals
    }

    /// Adds a journal key to the list of model calls that wait for an answer, unless the list is full. If `is_pending`
    /// is false, it removes the key.
    pub(super) fn set_pending(&self, key: String, is_pending: bool) {
        let mut pending_keys = lock(&self.pending_keys);
        if !is_pending {
            pending_keys.remove(&key);
        } else if pending_keys.len() < MAX_PENDING_KEYS {
            pending_keys.insert(key);
        }
    }

    /// Records the review's progress, for the dashboard.
    pub(super) fn set_progress(&self, Progress { done, total }: Progress) {
        tracing::debug!(done, total, "a step has ended");
        *lock(&self.progress) = (done, total);
        self.wake_heartbeat.notify_one();
    }

    /// Checks whether the limit on concurrent calls and the provider's rate limit let a model call start now. If not,
    /// the inner error says how to wait, and the attempt may join the queue for the model.
    pub(super) async fn peek(&self) -> Result<Result<(), Wait>, Error> {
        let inner = self.inner.lock().await;
        let caller = self.caller(&inner);
        self.update_semaphore(|it| it.ask(caller, self.cap(), self.worker.platform.now())).await
    }

    /// Takes a slot for a model call, reserves `max_spend` of the budget, and records the call as in flight. The inner
    /// error says why it cannot begin. `is_outsider` says that it is for an author who cannot push.
    pub(super) async fn begin_call(
        &self,
        stage: Stage,
        max_spend: Spend,
        is_outsider: bool,
    ) -> Result<Result<Admission, Obstacle>, Error> {
        let mut inner = self.inner.lock().await;
        let (caller, cap) = (self.caller(&inner), self.cap());
        let take = |semaphore: &mut ModelSemaphore| {
            semaphore.ask(caller, cap, self.worker.platform.now())?;
            if cap != Cap::NONE {
                semaphore.take(caller);
            }
            Ok(())
        };
        if let Err(wait) = self.update_semaphore(take).await? {
            return Ok(Err(Obstacle::Semaphore(wait)));
        }
        let reservation = match self.budget().reserve(max_spend, is_outsider).await? {
            Ok(reservation) => reservation,
            Err(refusal) => {
                return self.renew_slots(&inner).await.map(|()| Err(Obstacle::Budget(refusal)));
            }
        };
        inner.in_flight += 1;
        inner.run.totals.unsettled_tokens += max_spend.tokens();
        inner.calls_begun += 1;
        let name = format!("{} {} {}", job_name(self.work), self.work.attempt, inner.calls_begun);
        let (call, beginning) = self.call_log.begin(&name, stage, self.work.attempt);
        if let Err(error) = self.record(&mut inner, Some(beginning)).await {
            let throttled = inner.run.totals.throttled;
            self.end(EndedCall {
                reservation,
                call: None,
                spend: Spend::default(),
                is_unreported: false,
                throttled,
                duration: Duration::ZERO,
            });
            return Err(error);
        }
        Ok(Ok(Admission { reservation, call }))
    }

    /// Hands an ended model call to [`Self::heartbeat`], which records what it used.
    pub(super) fn end(&self, call: EndedCall) {
        lock(&self.ended).push(call);
        self.wake_heartbeat.notify_one();
    }

    /// Stops every worker that uses the same models from calling them before `until`.
    pub(super) async fn pause_all(&self, until: Timestamp) -> Result<(), Error> {
        self.update_semaphore(|it| it.pause(self.worker.model_group.as_deref(), until)).await
    }

    /// Records what ended model calls used and renews the lease, until [`Self::stop_heartbeat`]. It must not be
    /// cancelled half-way, or a renewal could overwrite the final record.
    pub(super) async fn heartbeat(&self) {
        loop {
            timeout(RENEW_EVERY, self.wake_heartbeat.notified()).await.ok();
            if self.is_closing.load(Relaxed) {
                return;
            }
            let mut inner = self.inner.lock().await;
            self.settle(&mut inner).await;
            inner.leased_until = self.worker.platform.now() + LEASE;
            inner.run.status = RunStatus::Leased { until: inner.leased_until };
            warn(self.record(&mut inner, None).await);
            warn(self.renew_slots(&inner).await);
            self.settled.notify_waiters();
        }
    }

    pub(super) fn stop_heartbeat(&self) {
        self.is_closing.store(true, Relaxed);
        self.wake_heartbeat.notify_one();
    }

    /// Records what the attempt's ended model calls used, frees its slots for concurrent model calls, and stores its
    /// final status.
    pub(super) async fn close(&self, status: RunStatus) -> Result<(), Error> {
        let mut inner = self.inner.lock().await;
        self.settle(&mut inner).await;
        for pause in COUNTING_PAUSES {
            if !inner.uncounted.is_empty() {
                sleep(pause).await;
                self.count(&mut inner).await;
            }
        }
        if self.cap() != Cap::NONE {
            let back_at =
                if let RunStatus::Deferred { until } = status { Some(until) } else { None };
            warn(self.update_semaphore(|it| it.leave(&self.name, back_at, LEASE)).await);
        }
        inner.run.status = status;
        self.record(&mut inner, None).await
    }

    /// Stores the attempt's record. `also` is another store write to make in the same transaction.
    async fn record(&self, inner: &mut Inner, also: Option<Action>) -> Result<(), Error> {
        inner.run.pending_keys = lock(&self.pending_keys).iter().cloned().collect();
        inner.run.progress = *lock(&self.progress);
        let run = self.worker.record_action(self.work, &inner.run, Condition::Any);
        self.worker.platform.store.write(also.into_iter().chain([run]).collect()).await?;
        Ok(())
    }

    /// Adds ended model calls to the history. A failed store write is tried again later, and cannot count a call twice.
    async fn count(&self, inner: &mut Inner) {
        while let Some(call) = inner.uncounted.last() {
            if let Err(error) = self.call_log.count(call).await {
                return warn(Err(error));
            }
            inner.uncounted.pop();
        }
    }

    /// Replaces the budget that was reserved for each ended model call with what the call really used. A call whose
    /// usage was not reported is charged all that it reserved.
    async fn settle(&self, inner: &mut Inner) {
        let ended = mem::take(&mut *lock(&self.ended));
        for EndedCall { reservation, call, spend, is_unreported, throttled, duration } in ended {
            inner.in_flight -= 1;
            let totals = &mut inner.run.totals;
            totals.spend += spend;
            totals.throttled = throttled;
            totals.longest_call = totals.longest_call.max(duration);
            if !is_unreported {
                totals.unsettled_tokens -= reservation.max_spend.tokens();
            }
            // A write that failed may have been applied, so it is not repeated.
            let charged = if is_unreported { reservation.max_spend } else { spend };
            warn(self.budget().settle(reservation, charged).await);
            inner.uncounted.extend(call);
        }
        self.count(inner).await;
    }

    async fn renew_slots(&self, inner: &Inner) -> Result<(), Error> {
        if self.cap() == Cap::NONE {
            return Ok(());
        }
        self.update_semaphore(|semaphore| semaphore.renew(self.caller(inner))).await
    }

    async fn update_semaphore<R>(
        &self,
        change: impl Fn(&mut ModelSemaphore) -> R,
    ) -> Result<R, Error> {
        records::update(&self.worker.platform, &keys::semaphore(), SEMAPHORE_KEPT_FOR, change).await
    }

    fn caller(&self, inner: &Inner) -> Caller<'_> {
        let (run, model_group) = (&self.name, self.worker.model_group.as_deref());
        Caller { run, model_group, in_flight: inner.in_flight, until: inner.leased_until }
    }

    fn cap(&self) -> Cap {
        self.worker.model.profile().retry_policy.max_concurrent_calls
    }

    fn budget(&self) -> Budget<'_> {
        Budget { worker: self.worker, pull: &self.work.pull }
    }
}

/// Logs a warning if `result` is a failed store write. The attempt can go on, because a lease or reservation that is
/// not renewed or released expires by itself.
fn warn(result: Result<(), Error>) {
    if let Err(error) = result {
        tracing::warn!(%error, "the attempt's records were not brought up to date");
    }
}
