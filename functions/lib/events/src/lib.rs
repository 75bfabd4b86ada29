//! Webhook verification and queue messages.

mod message;
mod queue;

pub use message::{Action, Cause, Event, Message, MessageError, PullRef, Work};
pub use queue::{MAX_DELAY, Queue, QueueError};
