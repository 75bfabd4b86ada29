//! Spaces the writes of one process.

use std::time::Duration;

use async_trait::async_trait;
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep_until};

use crate::{Pace, Result};

/// A fixed interval between writes, for a process that shares no store with other writers.
#[derive(Debug)]
pub(crate) struct Interval {
    pub(crate) length: Duration,
    next_write: Mutex<Instant>,
}

impl Interval {
    pub(crate) fn new(length: Duration) -> Self {
        Self { length, next_write: Mutex::new(Instant::now()) }
    }
}

#[async_trait]
impl Pace for Interval {
    /// Writers queue on the lock, and each leaves the interval to the next.
    async fn turn(&self) -> Result<()> {
        let mut next_write = self.next_write.lock().await;
        sleep_until(*next_write).await;
        *next_write = Instant::now() + self.length;
        Ok(())
    }
}
