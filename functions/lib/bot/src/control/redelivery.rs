//! Asks the forge to send again the webhooks that did not reach us. GitHub never does so by itself, and keeps
//! deliveries for 3 days.
//!
//! A pass reads the deliveries since the last pass, and stores a record for each webhook that failed. The records count
//! the attempts, so a delivery that is read twice does no harm.

use std::time::Duration;

use jiff::Timestamp;
use nitless_forge::{DeliveryAttempt, ForgeError};
use nitless_store::Key;
use serde::{Deserialize, Serialize};

use super::Control;
use crate::error::{Error, redacted_message};
use crate::records::{self, keys};

/// The time between passes, and before a webhook's second redelivery. Each further wait is twice
/// as long, so the attempts span ten hours.
const PERIOD: Duration = Duration::from_mins(5);
const MAX_ATTEMPTS: u32 = 8;
/// A delivery is listed only once it has ended, so a pass reads back this far beyond the last.
const OVERLAP: Duration = Duration::from_mins(10);
/// The limits of one pass. If there is more to do, the next pass follows at once.
const MAX_PAGES: usize = 10;
const MAX_REDELIVERIES: usize = 50;
/// Enterprise Server lists deliveries for seven days.
const KEPT_FOR: Duration = Duration::from_hours(8 * 24);

/// How far the deliveries have been read. Times of deliveries are by the forge's clock.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Cursor {
    pub next_pass_at: Timestamp,
    /// All deliveries before this time have been read.
    read_before: Timestamp,
    /// Set while a read has not reached `read_before` yet: its next page, and the time of the newest delivery it saw.
    unfinished: Option<(String, Timestamp)>,
}

/// A webhook that has failed.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Failed {
    /// The ID of a delivery attempt that the forge can repeat. `None` once the webhook has arrived.
    attempt: Option<u64>,
    has_arrived: bool,
    redeliveries: u32,
    next_at: Timestamp,
}

/// Why a pass ended early.
#[derive(Debug, thiserror::Error)]
enum Stop {
    #[error(transparent)]
    Forge(#[from] ForgeError),
    #[error(transparent)]
    Own(#[from] Error),
}

/// Runs one pass, if it is due.
pub(super) async fn look(control: &Control) -> Result<(), Error> {
    let (store, now) = (&*control.platform.store, control.platform.now());
    let mut cursor: Cursor = records::get(store, &keys::cursor()).await?.unwrap_or_default();
    if cursor.next_pass_at > now {
        return Ok(());
    }
    let is_done =
        async { Ok(read(control, &mut cursor).await? && redeliver(control).await?) }.await;
    let is_done = match is_done {
        Ok(is_done) => is_done,
        Err(Stop::Own(error)) => return Err(error),
        Err(Stop::Forge(error)) => {
            tracing::warn!(
                error = redacted_message(&error),
                "failed webhooks could not be seen to"
            );
            // A page's address may have gone stale.
            cursor.unfinished.take_if(|_| !error.is_transient());
            true
        }
    };
    cursor.next_pass_at = if is_done { now + PERIOD } else { now };
    records::put(store, keys::cursor(), records::encode(&cursor, None)).await
}

/// Reads deliveries from the cursor on, and returns whether it has read all new ones.
async fn read(control: &Control, cursor: &mut Cursor) -> Result<bool, Stop> {
    for _ in 0..MAX_PAGES {
        let (page, newest) = cursor.unfinished.clone().unzip();
        let listed = control.account.deliveries(page.as_deref()).await?;
        let is_new = |attempt: &&DeliveryAttempt| attempt.delivered_at >= cursor.read_before;
        for attempt in listed.attempts.iter().filter(is_new) {
            note(control, attempt).await?;
        }
        let Some(newest) = newest.or(listed.attempts.first().map(|it| it.delivered_at)) else {
            return Ok(true);
        };
        let next = listed.next.filter(|_| listed.attempts.iter().all(|it| is_new(&it)));
        cursor.unfinished = next.map(|next| (next, newest));
        if cursor.unfinished.is_none() {
            cursor.read_before = cursor.read_before.max(newest - OVERLAP);
            return Ok(true);
        }
    }
    Ok(false)
}

/// Records that a webhook has failed, or that its redelivery has arrived.
async fn note(control: &Control, attempt: &DeliveryAttempt) -> Result<(), Error> {
    let has_arrived = attempt.has_arrived();
    if has_arrived && !attempt.redelivery {
        return Ok(());
    }
    update(control, &keys::failed_webhook(&attempt.guid), |failed| {
        failed.has_arrived |= has_arrived;
        failed.attempt = Some(failed.attempt.unwrap_or(attempt.id)).filter(|_| !failed.has_arrived);
    })
    .await
}

/// Asks for the redeliveries that are due, and returns whether it asked for all of them.
async fn redeliver(control: &Control) -> Result<bool, Stop> {
    let (store, now) = (&*control.platform.store, control.platform.now());
    let mut asked = 0;
    for item in store.query(keys::WEBHOOKS, keys::FAILED_WEBHOOKS).await.map_err(Error::from)? {
        let Failed { attempt, redeliveries, next_at, .. } = records::decode(&item)?;
        let Some(attempt) = attempt.filter(|_| redeliveries < MAX_ATTEMPTS && next_at <= now)
        else {
            continue;
        };
        if asked == MAX_REDELIVERIES {
            return Ok(false);
        }
        asked += 1;
        let next_at = now + PERIOD * 2_u32.pow(redeliveries);
        update(control, &item.key, |it| {
            (it.redeliveries, it.next_at) = (redeliveries + 1, next_at);
        })
        .await?;
        tracing::info!(
            webhook = item.key.sort,
            number = redeliveries + 1,
            "asking for a redelivery"
        );
        match control.account.redeliver(attempt).await {
            Err(error) if !error.is_transient() => {
                tracing::warn!(error = redacted_message(&error), "it was refused");
            }
            result => result?,
        }
    }
    Ok(true)
}

async fn update(control: &Control, key: &Key, change: impl Fn(&mut Failed)) -> Result<(), Error> {
    records::update(&*control.platform.store, key, control.platform.now() + KEPT_FOR, change).await
}
