//! The sending side of the two queues.

use std::time::Duration;

use async_trait::async_trait;

use crate::{Event, ProbeWork, Work};

/// How long a queue waits to deliver a message again after its handling has failed `failures` times. The wait doubles
/// each time, up to [`MAX_DELAY`], and ten tries take 36 minutes.
pub fn retry_pause(failures: u32) -> Duration {
    (Duration::from_secs(5) * 2_u32.pow(failures.saturating_sub(1).min(10))).min(MAX_DELAY)
}

/// The longest delay that a queue allows. For a longer wait, set a timer (`due_at`) on a record in the store.
pub const MAX_DELAY: Duration = Duration::from_mins(15);

/// Carries messages to control and to the workers. A sent message is durable, and is delivered at least once.
#[async_trait]
pub trait Queue: Send + Sync {
    /// Sends an event to control. One pull request's events are handled one at a time, in order.
    /// An event whose id was sent for that pull request in the last five minutes is dropped.
    async fn send_event(&self, event: &Event) -> Result<(), QueueError>;

    /// Sends work to a worker, after `delay` or [`MAX_DELAY`], whichever is shorter. It is rounded down to seconds.
    async fn send_work(&self, work: &Work, delay: Duration) -> Result<(), QueueError>;

    /// Sends a `nitless doctor` test to a worker, on the same queue as work.
    async fn send_probe(&self, probe: &ProbeWork) -> Result<(), QueueError>;
}

/// The queue could not be reached, or failed. It may or may not have the message.
#[derive(Debug, thiserror::Error)]
#[error("the queue failed")]
pub struct QueueError(#[source] Box<dyn std::error::Error + Send + Sync>);

impl QueueError {
    /// Wraps a failure of the service behind the queue.
    pub fn new(cause: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Self {
        Self(cause.into())
    }
}
