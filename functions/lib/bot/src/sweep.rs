//! Turns the timers that have run out into events.

use futures::{StreamExt, stream};
use jiff::Timestamp;
use nitless_events::{Cause, Event, Queue};
use nitless_store::{Item, Store};

use crate::state::State;
use crate::{Error, records};

/// The most pull requests that one sweep wakes. The rest wait for the next.
const MAX_WAKES: usize = 1000;
const CONCURRENT_SENDS: usize = 16;

/// Wakes control for each pull request that is due, and says how many there were. One that cannot
/// be woken does not hold up the others.
pub async fn sweep(store: &dyn Store, queue: &dyn Queue, now: Timestamp) -> Result<usize, Error> {
    let wakes = stream::iter(store.due(now, MAX_WAKES).await?).map(|item| wake(queue, item, now));
    let results: Vec<_> = wakes.buffer_unordered(CONCURRENT_SENDS).collect().await;
    results.into_iter().try_fold(0, |count, result| result.map(|()| count + 1))
}

async fn wake(queue: &dyn Queue, item: Item, now: Timestamp) -> Result<(), Error> {
    let State { pull, .. } = records::decode(&item)?;
    // The queue drops a repeated id, so a timer that control has yet to get to is sent only once a
    // minute however often the sweep runs.
    let id = format!("timer {} {}", item.revision.as_str(), now.as_second() / 60);
    Ok(queue.send_event(&Event { id, pull, cause: Cause::Timer }).await?)
}
