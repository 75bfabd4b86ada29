//! What control, the worker and the sweep run on.

use std::sync::Arc;

use jiff::Timestamp;
use nitless_events::Queue;
use nitless_store::Store;
use nitless_telemetry::Metrics;

use crate::Clock;

/// DynamoDB and SQS, or one SQLite file, with the time and the metrics.
#[derive(Clone)]
pub struct Platform {
    /// Where all state is kept.
    pub store: Arc<dyn Store>,
    /// Carries events and work.
    pub queue: Arc<dyn Queue>,
    /// The time.
    pub clock: Clock,
    /// Where measures go.
    pub metrics: Metrics,
    /// Since when this process has had the store to itself, if it has. A lease from before then is
    /// a dead process's, and need not be waited out.
    pub alone_since: Option<Timestamp>,
}

impl Platform {
    /// One on the system's clock that shares its store and measures nothing.
    pub fn new(store: Arc<dyn Store>, queue: Arc<dyn Queue>) -> Self {
        Self {
            store,
            queue,
            clock: Clock::default(),
            metrics: Metrics::default(),
            alone_since: None,
        }
    }

    pub(crate) fn now(&self) -> Timestamp {
        self.clock.now()
    }
}
