//! Asks the forge to send again the webhooks that did not reach us. GitHub never does so by itself, and keeps
//! deliveries for 3 days.
//!
//! A pass reads the deliveries since the last pass, and stores a record for each webhook that failed. The records count
//! the attempts, so a delivery that is read twice does no harm.

use std::time::Duration;

use jiff::Timestamp;
use nitless_forge::{DeliveryAttempt, ForgeError};
use serde::{Deserialize, Serialize};

use super::Control;
use crate::error::{Error, redacted_message};
use crate::records::{self, keys};

/// The time between searches for failed webhooks, and before a webhook's second redelivery. Each further wait is twice
/// as long, so the attempts span ten hours.
const PERIOD: Duration = Duration::from_mins(5);
const MAX_ATTEMPTS: u32 = 8;
/// How far each search for failed webhooks overlaps the one before, since the forge lists a delivery only once it has
/// ended.
const OVERLAP: Duration = Duration::from_mins(10);
/// The most pages of deliveries that one search for failed webhooks reads. If there are more, the next search follows
/// at once.
const MAX_PAGES: usize = 10;
/// The most failed webhooks that one search asks the forge to send again. The next search follows at once.
const MAX_REDELIVERIES: usize = 50;
/// How long the record of a failed webhook is kept. GitHub Enterprise Server lists deliveries for seven days.
const KEPT_FOR: Duration = Duration::from_hours(8 * 24);

/// How far the forge's list of webhook deliveries has been read. Times of deliveries are by the forge's clock.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Cursor {
    pub next_pass_at: Timestamp,
    /// The search for failed webhooks has read every delivery that the forge lists before this time.
    read_before: Timestamp,
    /// Where an unfinished search of the webhook deliveries continues: the next page, and the time of the newest
    /// delivery seen. `None` once the search has gone back to `read_before`.
    unfinished: Option<(String, Timestamp)>,
}

/// The stored record of a webhook that did not reach the service, and of the requests to send it again.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct FailedWebhook {
    /// The ID of the failed delivery to ask the forge to send again. `None` once the webhook has arrived.
    attempt: Option<u64>,
    has_arrived: bool,
    redeliveries: u32,
    next_at: Timestamp,
}

/// Why a search for failed webhooks ended early.
#[derive(Debug, thiserror::Error)]
enum PassError {
    #[error(transparent)]
    Forge(#[from] ForgeError),
    #[error(transparent)]
    Own(#[from] Error),
}

/// Searches for failed webhooks and asks the forge to send them again, if it is time to.
pub(super) async fn run_pass(control: &Control) -> Result<(), Error> {
    let (store, now) = (&*control.platform.store, control.platform.now());
    let mut cursor: Cursor = records::get(store, &keys::cursor()).await?.unwrap_or_default();
    if cursor.next_pass_at > now {
        return Ok(());
    }
    let pass =
        async { Ok(read_deliveries(control, &mut cursor).await? && redeliver(control).await?) };
    let is_done = match pass.await {
        Ok(is_done) => is_done,
        Err(PassError::Own(error)) => return Err(error),
        Err(PassError::Forge(error)) => {
            let message = redacted_message(&error);
            tracing::warn!(error = message, "failed webhooks could not be seen to");
            // A page's address may have gone stale.
            if !error.is_transient() {
                cursor.unfinished = None;
            }
            true
        }
    };
    cursor.next_pass_at = if is_done { now + PERIOD } else { now };
    records::put(store, keys::cursor(), records::encode(&cursor, None)).await
}

/// Reads the forge's webhook deliveries that are new since `cursor`, and records those that failed. Returns false if it
/// stopped at the page limit.
async fn read_deliveries(control: &Control, cursor: &mut Cursor) -> Result<bool, PassError> {
    for _ in 0..MAX_PAGES {
        let (page, newest) = cursor.unfinished.clone().unzip();
        let listed = control.account.deliveries(page.as_deref()).await?;
        let is_new = |attempt: &&DeliveryAttempt| attempt.delivered_at >= cursor.read_before;
        for attempt in listed.attempts.iter().filter(is_new) {
            record_delivery(control, attempt).await?;
        }
        let Some(newest) = newest.or(listed.attempts.first().map(|it| it.delivered_at)) else {
            return Ok(true);
        };
        let is_all_new = listed.attempts.iter().all(|it| is_new(&it));
        cursor.unfinished = if is_all_new { listed.next.zip(Some(newest)) } else { None };
        if cursor.unfinished.is_none() {
            cursor.read_before = cursor.read_before.max(newest - OVERLAP);
            return Ok(true);
        }
    }
    Ok(false)
}

/// Records that a webhook has failed, or that its redelivery has arrived.
async fn record_delivery(control: &Control, attempt: &DeliveryAttempt) -> Result<(), Error> {
    let has_arrived = attempt.has_arrived();
    if has_arrived && !attempt.redelivery {
        return Ok(());
    }
    let change = |failed: &mut FailedWebhook| {
        failed.has_arrived |= has_arrived;
        failed.attempt =
            if failed.has_arrived { None } else { failed.attempt.or(Some(attempt.id)) };
    };
    records::update(&control.platform, &keys::failed_webhook(&attempt.guid), KEPT_FOR, change).await
}

/// Asks the forge to resend each failed webhook whose retry is due. Returns false if a limit stopped it early.
async fn redeliver(control: &Control) -> Result<bool, PassError> {
    let (store, now) = (&*control.platform.store, control.platform.now());
    let mut asked = 0;
    for item in store.query(keys::WEBHOOKS, keys::FAILED_WEBHOOKS).await.map_err(Error::from)? {
        let FailedWebhook { attempt, redeliveries, next_at, .. } = records::decode(&item)?;
        let Some(attempt) = attempt else { continue };
        if redeliveries >= MAX_ATTEMPTS || next_at > now {
            continue;
        }
        if asked == MAX_REDELIVERIES {
            return Ok(false);
        }
        asked += 1;
        let next_at = now + PERIOD * 2_u32.pow(redeliveries);
        let number = redeliveries + 1;
        let change = |it: &mut FailedWebhook| (it.redeliveries, it.next_at) = (number, next_at);
        records::update(&control.platform, &item.key, KEPT_FOR, change).await?;
        tracing::info!(webhook = item.key.sort, number, "asking for a redelivery");
        match control.account.redeliver(attempt).await {
            Err(error) if !error.is_transient() => {
                tracing::warn!(error = redacted_message(&error), "it was refused");
            }
            result => result?,
        }
    }
    Ok(true)
}
