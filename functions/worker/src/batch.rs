//! Handles a batch from SQS, and reports which of its messages must be delivered again.

use std::error::Error;

use aws_lambda_events::sqs::{SqsBatchResponse, SqsEvent, SqsMessage};
use nitless_aws::SqsReceiver;
use nitless_events::{Message, retry_pause};
use tracing::{error, warn};

/// Whether any of the messages that SQS delivered together matches `predicate`. One that cannot be decoded does not.
pub(crate) fn contains<M: Message>(batch: &SqsEvent, predicate: impl Fn(M) -> bool) -> bool {
    let mut bodies = batch.records.iter().filter_map(|record| record.body.as_deref());
    bodies.any(|body| M::decode(body).is_ok_and(&predicate))
}

/// Handles a batch of SQS messages in order, and stops at the first that fails. Returns that message and all later
/// ones, since on a FIFO queue none of them may be handled before it.
pub(crate) async fn handle<M, E, F>(batch: SqsEvent, handler: impl Fn(M) -> F) -> Vec<SqsMessage>
where
    M: Message,
    E: Error + Send + Sync + 'static,
    F: Future<Output = Result<(), E>>,
{
    let mut records = batch.records.into_iter();
    while let Some(record) = records.next() {
        let body = record.body.as_deref().unwrap_or_default();
        if let Err(cause) = async { anyhow::Ok(handler(M::decode(body)?).await?) }.await {
            error!(message_id = record.message_id, "a message will be delivered again: {cause:#}");
            return [record].into_iter().chain(records).collect();
        }
    }
    Vec::new()
}

/// Asks SQS to deliver the failed messages again soon, and returns the response that lists them.
pub(crate) async fn report(failures: Vec<SqsMessage>, inbox: &SqsReceiver) -> SqsBatchResponse {
    let mut response = SqsBatchResponse::default();
    for record in failures {
        let receives = record.attributes.get("ApproximateReceiveCount");
        let pause = retry_pause(receives.and_then(|count| count.parse().ok()).unwrap_or(1));
        if let Err(cause) = inbox.retry(&record.receipt_handle.unwrap_or_default(), pause).await {
            warn!("it has to wait out the queue's timeout: {:#}", anyhow::Error::new(cause));
        }
        response.add_failure(record.message_id.unwrap_or_default());
    }
    response
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;
    use std::{fmt, future};

    use nitless_events::Event;
    use serde_json::json;

    use super::*;

    fn event(id: &str) -> String {
        json!({"version": 1, "id": id, "about": "deliveries"}).to_string()
    }

    /// The ids of the events that reached the handler, and the positions of those reported.
    async fn run(bodies: &[String]) -> (String, String) {
        let records = bodies.iter().enumerate();
        let records = records.map(|(n, body)| json!({"messageId": n.to_string(), "body": body}));
        let batch =
            serde_json::from_value(json!({"Records": records.collect::<Vec<_>>()})).unwrap();
        let seen = RefCell::new(String::new());
        let handler = |event: Event| {
            seen.borrow_mut().push_str(&event.id);
            future::ready(if event.id == "!" { Err(fmt::Error) } else { Ok(()) })
        };
        let failures = handle(batch, handler).await;
        (seen.take(), failures.into_iter().filter_map(|failure| failure.message_id).collect())
    }

    #[tokio::test]
    async fn a_batch_that_was_handled_reports_nothing() {
        assert_eq!(run(&["a", "b"].map(event)).await, ("ab".into(), String::new()));
    }

    #[tokio::test]
    async fn nothing_overtakes_a_failure() {
        assert_eq!(run(&["a", "!", "c", "d"].map(event)).await, ("a!".into(), "123".into()));
    }

    #[tokio::test]
    async fn an_unreadable_message_is_kept_for_a_release_that_can_read_it() {
        for body in [r#"{"version": 2}"#, "not JSON"] {
            assert_eq!(
                run(&[event("a"), body.into(), event("c")]).await,
                ("a".into(), "12".into())
            );
        }
    }
}
