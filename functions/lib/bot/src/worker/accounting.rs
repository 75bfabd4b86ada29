//! Keeps what an attempt holds in the store: its lease, its slots at the model and its reservations of budget.
//!
//! A model call is recorded before it is made. The heartbeat settles it afterwards, beside the review, so that nothing
//! delays an answer on its way to the journal.

use std::collections::BTreeSet;
use std::mem;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use jiff::Timestamp;
use nitless_core::model::{Spend, Stage};
use nitless_engine::Progress;
use nitless_events::Work;
use nitless_settings::Cap;
use nitless_store::{Action, Condition};
use tokio::sync::{Mutex as AsyncMutex, Notify};
use tokio::time::{sleep, timeout};

use super::budget::{Budget, Refusal, Reservation};
use super::semaphore::{Caller, ModelSemaphore, Wait};
use super::{LEASE, Worker, job};
use crate::error::Error;
use crate::history::{CallLog, LoggedCall};
use crate::records::{self, keys};
use crate::state::State;
use crate::state::run::{Run, RunStatus, Totals};

const RENEW_EVERY: Duration = Duration::from_secs(20);
/// The most pending journal keys in a run's record, which keeps it small. A run that supersedes this one may repeat the
/// calls beyond that.
const MAX_ASKING: usize = 200;
/// The waits before the last tries at counting calls in the history. They fit in the time reserved for a hand-off.
const COUNTING_PAUSES: [Duration; 2] = [Duration::from_millis(200), Duration::from_secs(1)];
const LINE_KEPT_FOR: Duration = Duration::from_hours(24);

/// The lease, the slots and the reservations of one attempt.
pub(super) struct Accounting<'a> {
    pub worker: &'a Worker,
    pub work: &'a Work,
    /// Identifies the generation or the comment, in the semaphore and in the journal.
    pub name: String,
    /// What the earlier attempts have used.
    pub opening: Totals,
    /// Writes the attempt's calls to the history.
    pub call_log: CallLog<'a>,
    /// Stays locked during each write, so that no write overwrites a later one.
    own: AsyncMutex<Own>,
    ended: Mutex<Vec<Ended>>,
    asking: Mutex<BTreeSet<String>>,
    progress: Mutex<(usize, usize)>,
    /// Tells [`Self::heartbeat`] that there is something to do.
    nudge: Notify,
    is_closing: AtomicBool,
    /// Tells a waiting call that another call of this attempt has been settled.
    pub settled: Notify,
}

struct Own {
    run: Run,
    leased_until: Timestamp,
    in_flight: usize,
    /// How many calls the attempt has begun.
    entered: usize,
    /// The calls that have ended, and that the history has not counted yet.
    uncounted: Vec<LoggedCall>,
}

/// A model call that has ended, and is not settled yet.
pub(super) struct Ended {
    pub reservation: Reservation,
    /// `None` if the call was never made.
    pub call: Option<LoggedCall>,
    pub spend: Spend,
    /// Whether the call was answered with no usage figures.
    pub is_unreported: bool,
    /// How often in a row the call has met the provider's rate limit.
    pub throttled: usize,
    pub duration: Duration,
}

/// Why a model call cannot begin.
pub(super) enum Obstacle {
    ModelSemaphore(Wait),
    Budget(Refusal),
}

impl<'a> Accounting<'a> {
    pub(super) fn open(worker: &'a Worker, work: &'a Work, state: &State, run: Run) -> Self {
        let id = state.id().expect("work is wanted only for an open pull request");
        let leased_until = worker.platform.now() + LEASE;
        Self {
            worker,
            work,
            name: format!("{} {}", keys::pull_partition(&work.pull), job(work)),
            opening: run.totals,
            call_log: CallLog {
                platform: &worker.platform,
                repo: (&work.pull).into(),
                id,
                started_at: run.started_at,
            },
            own: AsyncMutex::new(Own {
                run,
                leased_until,
                in_flight: 0,
                entered: 0,
                uncounted: Vec::new(),
            }),
            progress: Mutex::default(),
            ended: Mutex::default(),
            asking: Mutex::default(),
            nudge: Notify::new(),
            is_closing: AtomicBool::new(false),
            settled: Notify::new(),
        }
    }

    /// Whether any call is in flight or not settled yet.
    pub(super) async fn is_busy(&self) -> bool {
        self.own.lock().await.in_flight > 0
    }

    /// What the generation has used, according to the calls that are settled.
    pub(super) async fn totals(&self) -> Totals {
        self.own.lock().await.run.totals
    }

    /// Records that the model is about to be asked for a journal key, or that the key has its answer.
    pub(super) fn set_asking(&self, question: String, is_open: bool) {
        let mut asking = self.asking.lock().unwrap_or_else(PoisonError::into_inner);
        if !is_open {
            asking.remove(&question);
        } else if asking.len() < MAX_ASKING {
            asking.insert(question);
        }
    }

    /// Records the review's progress, for the dashboard.
    pub(super) fn set_progress(&self, Progress { done, total }: Progress) {
        tracing::debug!(done, total, "a step has ended");
        *self.progress.lock().unwrap_or_else(PoisonError::into_inner) = (done, total);
        self.nudge.notify_one();
    }

    /// Checks whether a call could start now. If not, the attempt waits in the semaphore's queue.
    pub(super) async fn peek(&self) -> Result<Result<(), Wait>, Error> {
        let own = self.own.lock().await;
        let caller = self.caller(&own);
        self.line(|line| line.ask(caller, self.cap(), self.worker.platform.now())).await
    }

    /// Takes a slot and a reservation for a call, and records the call as in flight.
    pub(super) async fn enter(
        &self,
        stage: Stage,
        most: Spend,
        is_outsider: bool,
    ) -> Result<Result<(Reservation, LoggedCall), Obstacle>, Error> {
        let mut own = self.own.lock().await;
        let (caller, cap) = (self.caller(&own), self.cap());
        let take = |line: &mut ModelSemaphore| {
            line.ask(caller, cap, self.worker.platform.now())?;
            if cap != Cap::NONE {
                line.take(caller);
            }
            Ok(())
        };
        if let Err(wait) = self.line(take).await? {
            return Ok(Err(Obstacle::ModelSemaphore(wait)));
        }
        let reservation = match self.allowance().reserve(most, is_outsider).await? {
            Ok(reservation) => reservation,
            Err(refusal) => {
                return self.renew_slots(&own).await.map(|()| Err(Obstacle::Budget(refusal)));
            }
        };
        own.in_flight += 1;
        own.run.totals.unsettled_tokens += most.tokens();
        own.entered += 1;
        let name = format!("{} {} {}", job(self.work), self.work.attempt, own.entered);
        let (call, beginning) = self.call_log.begin(&name, stage, self.work.attempt);
        if let Err(error) = self.record_with(&mut own, Some(beginning)).await {
            let throttled = own.run.totals.throttled;
            self.end(Ended {
                reservation,
                call: None,
                spend: Spend::default(),
                is_unreported: false,
                throttled,
                duration: Duration::ZERO,
            });
            return Err(error);
        }
        Ok(Ok((reservation, call)))
    }

    /// Hands a call that has ended to the heartbeat, which settles it.
    pub(super) fn end(&self, call: Ended) {
        self.ended.lock().unwrap_or_else(PoisonError::into_inner).push(call);
        self.nudge.notify_one();
    }

    /// Stops every worker that uses the same models from calling them before `until`.
    pub(super) async fn pause_all(&self, until: Timestamp) -> Result<(), Error> {
        self.line(|line| line.pause(self.worker.model_group.as_deref(), until)).await
    }

    /// Settles calls and renews the lease, until [`Self::stop_heartbeat`]. It must not be cancelled half-way, or a
    /// renewal could overwrite the final record.
    pub(super) async fn keep(&self) {
        loop {
            timeout(RENEW_EVERY, self.nudge.notified()).await.ok();
            if self.is_closing.load(Relaxed) {
                return;
            }
            let mut own = self.own.lock().await;
            self.settle(&mut own).await;
            own.leased_until = self.worker.platform.now() + LEASE;
            own.run.status = RunStatus::Leased { until: own.leased_until };
            warn(self.record(&mut own).await);
            warn(self.renew_slots(&own).await);
            self.settled.notify_waiters();
        }
    }

    pub(super) fn stop_keeping(&self) {
        self.is_closing.store(true, Relaxed);
        self.nudge.notify_one();
    }

    /// Releases everything that the attempt holds, and records how it ended.
    pub(super) async fn close(&self, status: RunStatus) -> Result<(), Error> {
        let mut own = self.own.lock().await;
        self.settle(&mut own).await;
        for pause in COUNTING_PAUSES {
            if !own.uncounted.is_empty() {
                sleep(pause).await;
                self.count(&mut own).await;
            }
        }
        if self.cap() != Cap::NONE {
            let back_at =
                if let RunStatus::Deferred { until } = status { Some(until) } else { None };
            warn(self.line(|line| line.leave(&self.name, back_at, LEASE)).await);
        }
        own.run.status = status;
        self.record(&mut own).await
    }

    async fn record(&self, own: &mut Own) -> Result<(), Error> {
        self.record_with(own, None).await
    }

    async fn record_with(&self, own: &mut Own, also: Option<Action>) -> Result<(), Error> {
        own.run.asking =
            self.asking.lock().unwrap_or_else(PoisonError::into_inner).iter().cloned().collect();
        own.run.progress = *self.progress.lock().unwrap_or_else(PoisonError::into_inner);
        let run = self.worker.recording(self.work, &own.run, Condition::Any);
        self.worker.platform.store.write(also.into_iter().chain([run]).collect()).await?;
        Ok(())
    }

    /// Counts ended calls in the history. A call that fails is tried again later, which cannot count it twice.
    async fn count(&self, own: &mut Own) {
        while let Some(call) = own.uncounted.last() {
            if let Err(error) = self.call_log.count(call).await {
                return warn(Err(error));
            }
            own.uncounted.pop();
        }
    }

    /// Replaces the reservation of each ended call with what the call really used.
    async fn settle(&self, own: &mut Own) {
        let ended = mem::take(&mut *self.ended.lock().unwrap_or_else(PoisonError::into_inner));
        for Ended { reservation, call, spend, is_unreported, throttled, duration } in ended {
            own.in_flight -= 1;
            let totals = &mut own.run.totals;
            totals.spend += spend;
            totals.throttled = throttled;
            totals.longest_call = totals.longest_call.max(duration);
            totals.unsettled_tokens -= if is_unreported { 0 } else { reservation.most.tokens() };
            // A write that failed may have been applied, so it is not repeated.
            let charged = if is_unreported { reservation.most } else { spend };
            warn(self.allowance().settle(reservation, charged).await);
            own.uncounted.extend(call);
        }
        self.count(own).await;
    }

    async fn renew_slots(&self, own: &Own) -> Result<(), Error> {
        if self.cap() == Cap::NONE {
            return Ok(());
        }
        self.line(|line| line.renew(self.caller(own))).await
    }

    async fn line<R>(&self, change: impl Fn(&mut ModelSemaphore) -> R) -> Result<R, Error> {
        let platform = &self.worker.platform;
        records::update(&*platform.store, &keys::line(), platform.now() + LINE_KEPT_FOR, change)
            .await
    }

    fn caller(&self, own: &Own) -> Caller<'_> {
        let model_group = self.worker.model_group.as_deref();
        Caller { run: &self.name, model_group, in_flight: own.in_flight, until: own.leased_until }
    }

    fn cap(&self) -> Cap {
        self.worker.model.profile().manners.max_concurrent_calls
    }

    fn allowance(&self) -> Budget<'_> {
        Budget { worker: self.worker, pull: &self.work.pull }
    }
}

/// Only logs a failed write, because whatever is not renewed or released expires by itself.
fn warn(result: Result<(), Error>) {
    if let Err(error) = result {
        tracing::warn!(%error, "the attempt's records were not brought up to date");
    }
}
