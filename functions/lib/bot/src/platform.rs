//! What control, the worker and the sweep run on.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use nitless_events::Queue;
use nitless_store::Store;
use nitless_telemetry::Metrics;

use crate::clock::Clock;
use crate::settings::HistorySettings;

/// Longer than any run, whose records must not expire under it.
const SHORTEST_HISTORY: Duration = Duration::from_hours(24);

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
    /// What is kept for the dashboard.
    pub history: HistorySettings,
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
            history: HistorySettings::default(),
            alone_since: None,
        }
    }

    pub(crate) fn now(&self) -> Timestamp {
        self.clock.now()
    }

    /// When something expires that joins the history now, and is needed for a time in any case.
    pub(crate) fn kept_until(&self, at_least: Duration) -> Option<Timestamp> {
        let kept_for = Some(self.history.retention).filter(|time| !time.is_zero())?;
        Some(self.now() + kept_for.max(at_least).max(SHORTEST_HISTORY))
    }
}
