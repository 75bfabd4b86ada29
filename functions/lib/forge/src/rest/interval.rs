//! Spaces the writes of one process.

use std::time::Duration;

use async_trait::async_trait;
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep_until};

use crate::{Pace, Result, WriteKind};

/// Keeps a fixed interval between writes to the forge, for a process that does not coordinate with other writers.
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
    /// Waits until the interval since the previous write has passed. Concurrent callers queue on the lock.
    async fn turn(&self, _: WriteKind) -> Result<()> {
        let mut next_write = self.next_write.lock().await;
        sleep_until(*next_write).await;
        *next_write = Instant::now() + self.length;
        Ok(())
    }
}
