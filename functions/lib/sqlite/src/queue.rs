//! Both queues, with the parts of SQS's behaviour that their users rely on.
//!
//! A received message stays in the table, hidden, until it is acknowledged. If it is not, it is delivered again. Until
//! then it blocks the later events of its group.

use std::time::Duration;

use async_trait::async_trait;
use nitless_events::{Event, MAX_DELAY, Message, ProbeWork, Queue, QueueError, Work};
use rusqlite::{OptionalExtension, Transaction, params};
use tracing::error;

use crate::{Database, DatabaseError};

/// How many times a message is delivered before it is set aside as a dead letter.
pub const MAX_RECEIVES: u32 = 10;

const DEDUP_WINDOW: Duration = Duration::from_mins(5);
const DEAD_LETTER_RETENTION: Duration = Duration::from_hours(14 * 24);
/// How often a receiver that waits on a queue checks whether a delayed or hidden message can now be delivered.
const POLL_INTERVAL: Duration = Duration::from_millis(500);

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::AsRefStr)]
#[strum(serialize_all = "lowercase")]
pub enum QueueKind {
    /// The queue of [`Event`]s for control. Each pull request's events are delivered in order.
    Events,
    /// The queue of [`Job`](nitless_events::Job)s for workers, such as reviews.
    Work,
}

/// A message that has been received and not yet acknowledged. It can hold a token, so it has no `Debug`.
pub struct Delivery {
    id: i64,
    /// How many times the message has been delivered, this time included.
    pub receives: u32,
    /// The queue's [`Message`], encoded as text.
    pub body: String,
}

#[async_trait]
impl Queue for Database {
    async fn send_event(&self, event: &Event) -> Result<(), QueueError> {
        let event = event.clone();
        self.change_queue(move |db, now| send_event(db, now, &event)).await.map_err(QueueError::new)
    }

    async fn send_work(&self, work: &Work, delay: Duration) -> Result<(), QueueError> {
        let work = work.clone();
        self.change_queue(move |db, now| send_work(db, now, &work, delay))
            .await
            .map_err(QueueError::new)
    }

    async fn send_probe(&self, probe: &ProbeWork) -> Result<(), QueueError> {
        let probe = probe.clone();
        let sent = self.change_queue(move |db, now| send_work(db, now, &probe, Duration::ZERO));
        sent.await.map_err(QueueError::new)
    }
}

impl Database {
    /// Waits for a message on the queue `lane`, and hides it from other receivers for the duration `visibility`.
    pub async fn receive(
        &self,
        lane: QueueKind,
        visibility: Duration,
    ) -> Result<Delivery, DatabaseError> {
        let mut changes = self.queues_changed.subscribe();
        loop {
            let received = self.transact(move |db, now| receive(db, now, lane, visibility));
            if let Some(delivery) = received.await? {
                return Ok(delivery);
            }
            tokio::time::timeout(POLL_INTERVAL, changes.changed()).await.ok();
        }
    }

    /// Deletes a message that has been handled. Does nothing if it has since been delivered again.
    pub async fn acknowledge(&self, delivery: Delivery) -> Result<(), DatabaseError> {
        self.change_queue(move |db, _| acknowledge(db, &delivery)).await
    }

    /// Returns a received message to its queue, to be delivered again after `delay`. Does nothing if it has since been
    /// delivered again.
    pub async fn retry(&self, delivery: Delivery, delay: Duration) -> Result<(), DatabaseError> {
        self.change_queue(move |db, now| retry(db, now, &delivery, delay)).await
    }

    /// Makes every queue message that was received but not acknowledged deliverable again at once. A process that is
    /// the database's only user calls this at its start, so as not to wait for the messages that an earlier one held.
    pub async fn reclaim(&self) -> Result<(), DatabaseError> {
        self.change_queue(reclaim).await
    }

    /// Runs a transaction that changes a queue, and wakes the waiting receivers. The `i64` that `run` gets is the
    /// current Unix time in milliseconds.
    async fn change_queue(
        &self,
        run: impl FnOnce(&Transaction, i64) -> rusqlite::Result<()> + Send + 'static,
    ) -> Result<(), DatabaseError> {
        self.transact(run).await?;
        self.queues_changed.send_replace(());
        Ok(())
    }
}

fn after(now: i64, wait: Duration) -> i64 {
    now.saturating_add(wait.as_millis().try_into().unwrap_or(i64::MAX))
}

fn send_event(db: &Transaction, now: i64, event: &Event) -> rusqlite::Result<()> {
    let is_new = db.execute(
        "INSERT INTO recent_events (dedup_id, expires_at) VALUES (?1, ?2) \
         ON CONFLICT DO UPDATE SET expires_at = ?2 WHERE expires_at <= ?3",
        params![event.dedup_id(), after(now, DEDUP_WINDOW), now],
    )? == 1;
    if is_new {
        db.execute(
            "INSERT INTO messages (lane, group_id, body, visible_at) VALUES (?, ?, ?, ?)",
            params![QueueKind::Events.as_ref(), event.group_id(), event.encode(), now],
        )?;
    }
    Ok(())
}

fn send_work(
    db: &Transaction,
    now: i64,
    work: &impl Message,
    delay: Duration,
) -> rusqlite::Result<()> {
    let delay = Duration::from_secs(delay.min(MAX_DELAY).as_secs());
    db.execute(
        "INSERT INTO messages (lane, body, visible_at) VALUES (?, ?, ?)",
        params![QueueKind::Work.as_ref(), work.encode(), after(now, delay)],
    )?;
    Ok(())
}

fn receive(
    db: &Transaction,
    now: i64,
    lane: QueueKind,
    visibility: Duration,
) -> rusqlite::Result<Option<Delivery>> {
    let mut oldest_deliverable = db.prepare_cached(
        "SELECT id, receives + 1, body FROM messages AS this \
         WHERE lane = ? AND visible_at <= ? \
           AND NOT EXISTS (SELECT 1 FROM messages WHERE group_id = this.group_id AND id < this.id) \
         ORDER BY id LIMIT 1",
    )?;
    while let Some(delivery) = oldest_deliverable
        .query_one(params![lane.as_ref(), now], |row| {
            Ok(Delivery { id: row.get(0)?, receives: row.get(1)?, body: row.get(2)? })
        })
        .optional()?
    {
        if delivery.receives <= MAX_RECEIVES {
            db.execute(
                "UPDATE messages SET receives = ?, visible_at = ?, in_flight = TRUE WHERE id = ?",
                params![delivery.receives, after(now, visibility), delivery.id],
            )?;
            return Ok(Some(delivery));
        }
        error!(lane = lane.as_ref(), "a message failed {MAX_RECEIVES} times, and is a dead letter");
        db.execute(
            "INSERT INTO dead_letters (lane, body, expires_at) VALUES (?, ?, ?)",
            params![lane.as_ref(), delivery.body, after(now, DEAD_LETTER_RETENTION)],
        )?;
        db.execute("DELETE FROM messages WHERE id = ?", [delivery.id])?;
    }
    Ok(None)
}

// A message that has been delivered again belongs to its new receiver. That is why this and `retry` compare `receives`.
fn acknowledge(db: &Transaction, delivery: &Delivery) -> rusqlite::Result<()> {
    db.execute(
        "DELETE FROM messages WHERE id = ? AND receives = ?",
        params![delivery.id, delivery.receives],
    )?;
    Ok(())
}

fn retry(db: &Transaction, now: i64, delivery: &Delivery, delay: Duration) -> rusqlite::Result<()> {
    db.execute(
        "UPDATE messages SET visible_at = ?, in_flight = FALSE WHERE id = ? AND receives = ?",
        params![after(now, delay), delivery.id, delivery.receives],
    )?;
    Ok(())
}

fn reclaim(db: &Transaction, now: i64) -> rusqlite::Result<()> {
    db.execute("UPDATE messages SET visible_at = ?, in_flight = FALSE WHERE in_flight", [now])?;
    Ok(())
}

#[cfg(test)]
mod tests;
