//! The whole service on virtual time, in a world that fails and kills its processes by a seed.
//!
//! Ingress, control, the worker, the sweep and the engine are the real ones, and run side by side as
//! the stack's functions do. The store, the queues, the forge and the model are held in memory, so
//! that days take milliseconds.

mod chaos;
mod code;
mod forge;
mod history;
mod invariants;
mod model;
mod queue;
mod service;
mod store;
pub mod story;
mod talk;
mod truth;
mod world;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use jiff::Timestamp;
use nitless_bot::Clock;
use nitless_store::Store;
use tokio::runtime;
use tokio::time::{Instant, sleep};

pub use self::chaos::{Chaos, Moment};
pub use self::code::Commit;
pub use self::model::{Behaviour, ModelState};
use self::queue::Queues;
pub use self::service::ROOM_FOR_TOOLS;
use self::service::Service;
pub use self::store::MemoryStore;
pub use self::talk::CommentPlace;
pub use self::world::{Check, Pull, Review, World};

/// When every simulation starts.
pub const START: Timestamp = Timestamp::constant(1_930_392_000, 0);
/// The time within which the service must become idle. It is longer than any timer but the monthly budget's.
const SETTLING_TIME: Duration = Duration::from_hours(72);

/// How a simulation is set up.
#[derive(Default)]
pub struct Setup<'a> {
    /// Decides every delay and every fault.
    pub seed: u64,
    /// The operator's settings.
    pub settings: &'a [(&'a str, &'a str)],
    /// A store in place of the one in memory.
    pub store: Option<Arc<dyn Store>>,
}

/// A running simulation.
pub struct Sim {
    pub chaos: Chaos,
    /// The store, without injected faults.
    pub store: Arc<dyn Store>,
    clock: Clock,
    world: Mutex<World>,
    queues: Queues,
    model: Mutex<ModelState>,
    service: Service,
}

/// Plays a story in a new simulation.
pub fn run<T>(setup: Setup<'_>, story: impl AsyncFnOnce(&Arc<Sim>) -> T) -> T {
    let runtime = runtime::Builder::new_current_thread().enable_time().start_paused(true).build();
    runtime.expect("a runtime").block_on(async {
        let started = Instant::now();
        let clock = Clock::new(move || START + started.elapsed());
        let sim = Arc::new(Sim {
            chaos: Chaos::new(setup.seed),
            store: setup.store.unwrap_or_else(|| Arc::new(MemoryStore::new(clock.clone()))),
            clock,
            world: Mutex::default(),
            queues: Queues::default(),
            model: Mutex::default(),
            service: Service::default(),
        });
        sim.configure(setup.settings);
        sim.start_functions();
        let result = story(&sim).await;
        sim.service.stop();
        result
    })
}

impl Sim {
    /// The virtual time.
    pub fn now(&self) -> Timestamp {
        self.clock.now()
    }

    /// The state of the simulated forge.
    pub fn world(&self) -> MutexGuard<'_, World> {
        lock(&self.world)
    }

    /// The simulated model's behaviour, and its counts of calls.
    pub fn model(&self) -> MutexGuard<'_, ModelState> {
        lock(&self.model)
    }

    /// Lets time pass until no message or timer is left.
    pub async fn settle(&self) -> Result<(), String> {
        let end = self.now() + SETTLING_TIME;
        while self.now() < end {
            // Not a whole minute, so that the sweep's own event is not in the queue.
            sleep(Duration::from_secs(61)).await;
            let timers = self.store.due(Timestamp::MAX, 1).await.expect("the store is there");
            if timers.is_empty() && self.queues.are_empty() && self.world().is_idle() {
                return Ok(());
            }
        }
        Err("the service never comes to rest".into())
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
