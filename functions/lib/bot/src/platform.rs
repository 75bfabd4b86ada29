//! What control, the worker and the sweep run on.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use nitless_events::Queue;
use nitless_store::Store;
use nitless_telemetry::Metrics;

use crate::clock::Clock;
use crate::settings::HistorySettings;

/// The dashboard's records are kept at least this long, so that none expires while its review is running.
const SHORTEST_HISTORY: Duration = Duration::from_hours(24);

/// The store and the queues (DynamoDB and SQS, or one SQLite file), with the clock and the metrics.
#[derive(Clone)]
pub struct Platform {
    pub store: Arc<dyn Store>,
    pub queue: Arc<dyn Queue>,
    pub clock: Clock,
    pub metrics: Metrics,
    /// The address of the dashboard, and how long its records are kept.
    pub history: HistorySettings,
    /// When this process started, if no other process uses the store. An older lease then belongs to a dead process,
    /// and can be taken over at once.
    pub alone_since: Option<Timestamp>,
}

impl Platform {
    /// Makes a platform with the system's clock and no metrics. It assumes that other processes use the store too.
    pub fn new(store: Arc<dyn Store>, queue: Arc<dyn Queue>) -> Self {
        Self {
            store,
            queue,
            clock: Clock::default(),
            metrics: Metrics::default(),
            history: HistorySettings::default(),
            alone_since: None,
        }
    }

    pub(crate) fn now(&self) -> Timestamp {
        self.clock.now()
    }

    /// When a dashboard record that is written now expires, no sooner than `at_least` from now. `None` if such records
    /// are kept for ever.
    pub(crate) fn history_expiry(&self, at_least: Duration) -> Option<Timestamp> {
        let retention = self.history.retention;
        (!retention.is_zero()).then(|| self.now() + retention.max(at_least).max(SHORTEST_HISTORY))
    }
}
