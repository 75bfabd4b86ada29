//! The [`Queue`] on SQS: a FIFO queue for events, and a standard one for work.

use std::error::Error;
use std::time::Duration;

use async_trait::async_trait;
use aws_config::SdkConfig;
use aws_sdk_sqs::Client;
use aws_sdk_sqs::error::ProvideErrorMetadata;
use nitless_events::{Event, MAX_DELAY, Message, ProbeWork, Queue, QueueError, Work};

/// Sends to the stack's queues. Lambda's event source mappings do the receiving.
pub struct SqsQueue {
    client: Client,
    events_url: String,
    work_url: Option<String>,
}

impl SqsQueue {
    /// A sender to the queues at these URLs. A function that never sends work needs no `work_url`.
    pub fn new(config: &SdkConfig, events_url: String, work_url: Option<String>) -> Self {
        Self { client: Client::new(config), events_url, work_url }
    }

    /// Sends a message to the SQS work queue. `group` is its message group, by which SQS keeps one group's backlog from
    /// delaying the others.
    async fn send_to_work_queue(
        &self,
        group: String,
        body: String,
        delay: Duration,
    ) -> Result<(), QueueError> {
        let url =
            self.work_url.as_ref().ok_or_else(|| QueueError::new("WORK_QUEUE_URL is unset"))?;
        let seconds = delay.min(MAX_DELAY).as_secs().try_into().map_err(QueueError::new)?;
        let request = self.client.send_message().queue_url(url).delay_seconds(seconds);
        let request = request.message_group_id(group).message_body(body);
        request.send().await.map(drop).map_err(queue_error)
    }
}

/// Converts an AWS SDK error to a queue error with its code and message. The SDK itself would print an error that it
/// has no type for, such as IAM's, as a Rust struct.
fn queue_error(error: impl ProvideErrorMetadata + Error + Send + Sync + 'static) -> QueueError {
    match (error.code(), error.message()) {
        (Some(code), Some(message)) => QueueError::new(format!("{code}: {message}")),
        _ => QueueError::new(error),
    }
}

#[async_trait]
impl Queue for SqsQueue {
    async fn send_event(&self, event: &Event) -> Result<(), QueueError> {
        let request = self
            .client
            .send_message()
            .queue_url(&self.events_url)
            .message_group_id(event.group_id())
            .message_deduplication_id(event.dedup_id())
            .message_body(event.encode());
        request.send().await.map(drop).map_err(queue_error)
    }

    async fn send_work(&self, work: &Work, delay: Duration) -> Result<(), QueueError> {
        self.send_to_work_queue(work.pull.repository_id.to_string(), work.encode(), delay).await
    }

    async fn send_probe(&self, probe: &ProbeWork) -> Result<(), QueueError> {
        self.send_to_work_queue("probe".into(), probe.encode(), Duration::ZERO).await
    }
}

/// The receiving side of the SQS queue that invokes a function.
pub struct SqsReceiver {
    client: Client,
    url: String,
}

impl SqsReceiver {
    pub(crate) fn new(config: &SdkConfig, url: String) -> Self {
        Self { client: Client::new(config), url }
    }

    /// Has SQS deliver a received message again after `delay`. Otherwise that would take the queue's visibility
    /// timeout, which must be as long as the Lambda function's timeout.
    pub async fn retry(&self, receipt: &str, delay: Duration) -> Result<(), QueueError> {
        let request = self
            .client
            .change_message_visibility()
            .queue_url(&self.url)
            .receipt_handle(receipt)
            .visibility_timeout(delay.as_secs().try_into().map_err(QueueError::new)?);
        request.send().await.map(drop).map_err(queue_error)
    }
}
