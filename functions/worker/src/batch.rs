//! Handles a batch from SQS, and reports which of its messages must be delivered again.

use std::error::Error;

use aws_lambda_events::sqs::{SqsBatchResponse, SqsEvent};
use nitless_events::Message;
use tracing::error;

/// Handles the messages in order, and stops at the first that fails. That one is reported together
/// with all that follow it: on a FIFO queue, none of them may overtake it.
pub(crate) async fn handle<M, E, F>(batch: SqsEvent, handler: impl Fn(M) -> F) -> SqsBatchResponse
where
    M: Message,
    E: Error + Send + Sync + 'static,
    F: Future<Output = Result<(), E>>,
{
    let mut response = SqsBatchResponse::default();
    for record in batch.records {
        let message_id = record.message_id.unwrap_or_default();
        if response.batch_item_failures.is_empty() {
            let body = record.body.unwrap_or_default();
            match async { anyhow::Ok(handler(M::decode(&body)?).await?) }.await {
                Ok(()) => continue,
                Err(cause) => error!(message_id, "a message will be delivered again: {cause:#}"),
            }
        }
        response.add_failure(message_id);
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
        let pull = json!({
            "installation_id": 1, "repository_id": 2, "owner": "o", "name": "r", "number": 3,
        });
        json!({"version": 1, "id": id, "pull": pull, "cause": "timer"}).to_string()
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
        let failures = handle(batch, handler).await.batch_item_failures;
        (seen.take(), failures.into_iter().map(|failure| failure.item_identifier).collect())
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
