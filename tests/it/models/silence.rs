//! A model that thinks unseen, and a stream that only looks like one.

use std::time::Duration;

use futures::future::join_all;
use nitless_core::model::ErrorKind;
use nitless_tests::model::{Reply, ScriptedModel, Stage};

use super::{ANSWER, ask, with_protocol};

const PROTOCOLS: [&str; 4] = ["chat", "responses", "messages", "converse"];

#[tokio::test]
async fn hidden_thinking_may_outlast_the_timeout() {
    let think = async |protocol| {
        let server = ScriptedModel::start();
        server
            .always(Stage::Review, Reply::text(ANSWER).thinking_for(Duration::from_millis(2_500)));
        let settings = [("AI_TIMEOUT", "2s"), ("REVIEW_MAX_AI_RETRIES", "1")];
        let answer = ask(&server, &with_protocol(protocol, &settings)).await.0;
        assert_eq!(answer.map(|it| it.text), Ok(ANSWER.into()), "{protocol}");
    };
    join_all(PROTOCOLS.map(think)).await;
}

#[tokio::test]
async fn bedrock_may_think_before_it_sends_its_headers() {
    let server = ScriptedModel::start();
    server.always(Stage::Review, Reply::text(ANSWER).after(Duration::from_millis(2_500)));
    let settings = [("AI_TIMEOUT", "2s"), ("REVIEW_MAX_AI_RETRIES", "1")];
    let answer = ask(&server, &with_protocol("converse", &settings)).await.0;
    assert_eq!(answer.map(|it| it.text), Ok(ANSWER.into()));
}

#[tokio::test]
async fn endless_thinking_fails_the_call_without_a_retry() {
    let think = async |protocol| {
        let server = ScriptedModel::start();
        server.always(Stage::Review, Reply::text("").then_stall());
        let settings = [("AI_TIMEOUT", "1s"), ("REVIEW_MAX_AI_RETRIES", "2")];
        let (answer, spend) = ask(&server, &with_protocol(protocol, &settings)).await;
        let error = answer.unwrap_err();
        assert!(error.message.contains("wrote nothing for 6s"), "{protocol}: {error}");
        assert_eq!((error.kind, spend.calls), (ErrorKind::Transient, 1));
        assert!(spend.output_tokens > 1_000, "the thinking is billed: {spend:?}");
    };
    join_all(PROTOCOLS.map(think)).await;
}
