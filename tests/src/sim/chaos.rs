//! Decides how long each call to the outside takes, whether it fails, and whether its process
//! lives to see the answer.

use std::future::pending;
use std::ops::Range;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use fastrand::Rng;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep};

use super::lock;

/// The cause that an injected fault of the store or of a queue gives.
pub(super) const NO_ANSWER: &str = "no answer";

tokio::task_local! {
    static PROCESS: (Instant, Arc<Notify>);
}

/// Whether a failure or a kill comes before or after an effect.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Moment {
    /// The effect has not happened.
    Before,
    /// The effect has happened, but its process does not know that.
    After,
}

/// The source of all chance in a simulation.
pub struct Chaos(Mutex<State>);

struct State {
    rng: Rng,
    failure_rate: f64,
    effects: Vec<&'static str>,
    crash: Option<(usize, Moment)>,
    kills: usize,
    drops_timers: bool,
}

/// Runs one invocation of a function. Returns `None` if the process was killed.
pub(super) async fn process<T>(invocation: impl Future<Output = T>) -> Option<T> {
    let killed = Arc::new(Notify::new());
    tokio::select! {
        biased;
        () = killed.notified() => None,
        result = PROCESS.scope((Instant::now(), killed.clone()), invocation) => Some(result),
    }
}

/// When the running process began.
pub(super) fn process_start() -> Instant {
    PROCESS.with(|(started, _)| *started)
}

impl Chaos {
    pub(super) fn new(seed: u64) -> Self {
        let (rng, effects) = (Rng::with_seed(seed), Vec::new());
        Self(Mutex::new(State {
            rng,
            failure_rate: 0.0,
            effects,
            crash: None,
            kills: 0,
            drops_timers: false,
        }))
    }

    /// From now on this share of calls fails, and a quarter as many effects kill their process.
    pub fn set_failure_rate(&self, rate: f64) {
        lock(&self.0).failure_rate = rate;
    }

    /// Kills whichever process makes the effect with this index.
    pub fn crash_at(&self, effect: usize, moment: Moment) {
        lock(&self.0).crash = Some((effect, moment));
    }

    /// Has the store drop each `due_at`, as if the bot never wrote one.
    pub fn drop_timers(&self) {
        lock(&self.0).drops_timers = true;
    }

    pub(super) fn drops_timers(&self) -> bool {
        lock(&self.0).drops_timers
    }

    /// The kind of each effect so far.
    pub fn effects(&self) -> Vec<&'static str> {
        lock(&self.0).effects.clone()
    }

    /// How many processes have been killed.
    pub fn kills(&self) -> usize {
        lock(&self.0).kills
    }

    /// A random number in a range.
    pub fn pick(&self, range: Range<u64>) -> u64 {
        lock(&self.0).rng.u64(range)
    }

    /// Decides at random whether an event happens that is `times` as likely as a failure.
    pub(super) fn happens(&self, times: f64) -> bool {
        let mut state = lock(&self.0);
        state.rng.f64() < state.failure_rate * times
    }

    /// Makes a call that changes nothing, and says whether it was answered.
    pub(super) async fn read(&self) -> bool {
        self.network_delay().await;
        !self.happens(1.0)
    }

    /// Makes a call that changes something. The error says whether the failure came before or after the change.
    pub(super) async fn effect<T>(
        &self,
        kind: &'static str,
        apply: impl Future<Output = T>,
    ) -> Result<T, Moment> {
        let index = {
            let mut state = lock(&self.0);
            state.effects.push(kind);
            state.effects.len() - 1
        };
        self.maybe_fail(index, Moment::Before).await?;
        let result = apply.await;
        self.maybe_fail(index, Moment::After).await?;
        Ok(result)
    }

    async fn maybe_fail(&self, index: usize, moment: Moment) -> Result<(), Moment> {
        self.network_delay().await;
        if self.happens(0.125) || lock(&self.0).crash == Some((index, moment)) {
            lock(&self.0).kills += 1;
            PROCESS.with(|(_, killed)| killed.notify_one());
            pending::<()>().await;
        }
        if self.happens(0.5) { Err(moment) } else { Ok(()) }
    }

    async fn network_delay(&self) {
        sleep(Duration::from_millis(self.pick(1..10))).await;
    }
}
