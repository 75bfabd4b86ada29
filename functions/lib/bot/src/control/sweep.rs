//! Turns the timers that have run out into events.

use std::time::Duration;

use futures::{StreamExt, stream};
use jiff::Timestamp;
use nitless_events::{About, Cause, Event};
use nitless_store::Item;
use nitless_telemetry::Measurement;

use super::redelivery::Cursor;
use crate::error::Error;
use crate::platform::Platform;
use crate::records::{self, keys};
use crate::state::{DashboardRequest, RepoIndexEntry, State};

/// The most expired timers that one call of [`wake_due`] handles. The rest wait for the next call.
const MAX_WAKES: usize = 1000;
const CONCURRENT_SENDS: usize = 16;
/// A timer that has been due for this long shows that control is not keeping up.
pub const OVERDUE: Duration = Duration::from_mins(10);

/// Sends control an event for each stored record whose timer has run out, and one to search for failed webhooks.
pub async fn sweep(platform: &Platform) -> Result<(), Error> {
    let woken = wake_due(platform).await;
    let cursor: Option<Cursor> = records::get(&*platform.store, &keys::cursor()).await?;
    let now = platform.now();
    if cursor.is_none_or(|cursor| cursor.next_pass_at <= now) {
        platform.queue.send_event(&Event::new(timer_id("", now), About::Deliveries)).await?;
    }
    woken
}

/// Sends control an event for each stored record whose timer has run out. One failure does not stop the others.
pub async fn wake_due(platform: &Platform) -> Result<(), Error> {
    let now = platform.now();
    let due = platform.store.due(now, MAX_WAKES).await?;
    let overdue = due.iter().filter(|item| item.content.due_at <= Some(now - OVERDUE)).count();
    if overdue > 0 {
        platform.metrics.record(Measurement::Overdue(overdue.try_into().unwrap_or(u32::MAX)));
    }
    let wakes = stream::iter(due).map(|item| wake(platform, item, now));
    let results: Vec<_> = wakes.buffer_unordered(CONCURRENT_SENDS).collect().await;
    results.into_iter().collect()
}

async fn wake(platform: &Platform, item: Item, now: Timestamp) -> Result<(), Error> {
    let about = if item.key.sort.starts_with(keys::REPOS) {
        let RepoIndexEntry { installation_id, repository_id, .. } = records::decode(&item)?;
        About::Repository { installation_id, repository_id }
    } else if item.key.sort == keys::DASHBOARD_REQUEST {
        let DashboardRequest { pull, .. } = records::decode(&item)?;
        About::Pull { pull, cause: Cause::Dashboard }
    } else {
        About::Pull { pull: records::decode::<State>(&item)?.pull, cause: Cause::Timer }
    };
    Ok(platform.queue.send_event(&Event::new(timer_id(item.revision.as_str(), now), about)).await?)
}

/// The ID of a timer's event, from the stored item's version tag (`revision`) and the minute. The queue drops a
/// repeated ID, so an unhandled timer is sent only once a minute, however often the sweep runs.
fn timer_id(revision: &str, now: Timestamp) -> String {
    format!("timer {} {revision}", now.as_second() / 60)
}
