//! Turns the timers that have run out into events.

use jiff::Timestamp;
use nitless_events::Queue;
use nitless_store::Store;

use crate::Error;

/// Wakes control for each pull request that is due, and says how many there were.
pub async fn sweep(
    _store: &dyn Store,
    _queue: &dyn Queue,
    _now: Timestamp,
) -> Result<usize, Error> {
    todo!()
}
