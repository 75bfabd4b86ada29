//! Errors, broken replies and silence.

use std::time::{Duration, Instant};

use nitless_core::model::ErrorKind::{
    ContextOverflow, RateLimited, Rejected, SpendLimit, Transient,
};
use nitless_models::Waiting;
use nitless_tests::model::{Gate, KEY, Protocol, Quirks, Reply, ScriptedModel, Stage};
use serde_json::json;

use super::{ANSWER, answering, ask, outcome, request, with_protocol};

/// Also checks that each error keeps the provider's message.
#[tokio::test]
async fn only_a_transient_error_is_retried() {
    let json = |status, body| Reply::raw(status, "application/json", body);
    let whole = || Reply::text(ANSWER);
    for (reply, kind, calls, phrase) in [
        (Reply::rate_limit(), Transient, 5, "429: Too many requests for now."),
        (Reply::outage(), Transient, 5, "500: The server fell over."),
        (Reply::raw(502, "text/html", "<h1>Bad\n gateway</h1>"), Transient, 5, "Bad gateway"),
        (Reply::raw(503, "text/plain", ""), Transient, 5, "503: Service Unavailable"),
        (Reply::spend_limit(), SpendLimit, 1, "used up its quota. (insufficient_quota)"),
        (Reply::overflow(), ContextOverflow, 1, "do not fit the context"),
        (Reply::error(403, "denied", "Not in your region."), Rejected, 1, "Not in your region."),
        (json(400, r#"[{"error": {"code": 400, "message": "Bad."}}]"#), Rejected, 1, "400: Bad."),
        (json(200, r#"{"error": {"code": 402, "message": "Pay."}}"#), SpendLimit, 1, "402: Pay."),
        (json(200, r#"{"choices": [{"error": {"message": "Gone."}}]}"#), Transient, 5, "Gone."),
        (json(200, r#"{"choices": []}"#), Transient, 5, "no answer"),
        (Reply::raw(200, "text/html", "<p>Log in</p>"), Rejected, 1, "check AI_BASE_URL"),
        (Reply::raw(200, "text/event-stream", "data: [DONE]\n\n"), Transient, 5, "no answer"),
        (whole().then_error("server_error", "Lost."), Transient, 5, "Lost."),
        (whole().then_error("insufficient_quota", "Spent."), SpendLimit, 1, "Spent."),
        (whole().then_close(), Transient, 5, "ended before it was done"),
        (whole().then_reset(), Transient, 5, "connection was lost"),
        (whole().finish("insufficient_system_resource"), Transient, 5, "stopped early"),
    ] {
        for streams in [true, false] {
            let (answer, spend) = outcome(reply.clone(), streams).await;
            let error = answer.unwrap_err();
            assert_eq!((error.kind, spend.calls), (kind, calls), "{error}");
            assert!(error.message.contains(phrase), "{error}");
        }
    }
}

#[tokio::test]
async fn the_spend_counts_every_try() {
    let server = ScriptedModel::start_with(Quirks { streams: false, ..Quirks::default() });
    server
        .once(Stage::Review, Reply::rate_limit())
        .once(Stage::Review, Reply::text("{\"sum").finish("error").usage(100, 0, 2))
        .once(Stage::Review, Reply::text(ANSWER).usage(100, 64, 20));
    let (answer, spend) = ask(&server, &[]).await;
    assert_eq!(answer.unwrap().text, ANSWER);
    assert_eq!((spend.calls, spend.input_tokens, spend.output_tokens), (3, 200, 22));
}

#[tokio::test]
async fn the_number_of_tries_is_a_setting() {
    let server = ScriptedModel::start();
    server.always(Stage::Review, Reply::outage());
    for (setting, calls) in [("0", 1), ("1", 1), ("3", 3)] {
        assert_eq!(ask(&server, &[("REVIEW_MAX_AI_RETRIES", setting)]).await.1.calls, calls);
    }
}

/// A busy machine can only lengthen a wait, so a lower bound is safe to check.
#[tokio::test]
async fn a_retry_waits_for_the_base_delay_or_as_long_as_the_server_asks() {
    for (base_delay, reply) in [
        ("200", Reply::rate_limit()),
        ("1", Reply::rate_limit().header("retry-after", "0.2")),
        ("1", Reply::rate_limit().header("retry-after-ms", "200").header("retry-after", "9999")),
    ] {
        let server = answering(Quirks::default());
        server.once(Stage::Review, reply);
        let start = Instant::now();
        ask(&server, &[("REVIEW_AI_RETRY_BASE_DELAY_MS", base_delay)]).await.0.unwrap();
        assert!(start.elapsed() >= Duration::from_millis(200));
    }
}

/// An invalid or past one is ignored.
#[tokio::test]
async fn a_long_retry_after_ends_the_call() {
    for (retry_after, calls) in [
        ("3600", 1),
        ("Fri, 01 Jan 2100 00:00:00 GMT", 1),
        ("Thu, 01 Jan 1970 00:00:00 GMT", 5),
        ("-1", 5),
        ("soon", 5),
    ] {
        let (answer, spend) =
            outcome(Reply::rate_limit().header("retry-after", retry_after), true).await;
        let error = answer.unwrap_err();
        assert_eq!((error.kind, spend.calls), (Transient, calls), "{retry_after}");
        assert_eq!(error.message.contains("asks to wait"), calls == 1, "{error}");
    }
}

#[tokio::test]
async fn silence_ends_a_call() {
    let settings = [("AI_TIMEOUT", "200ms"), ("REVIEW_MAX_AI_RETRIES", "2")];
    for (reply, streams) in [
        (Reply::text(ANSWER).behind(&Gate::default()), true),
        (Reply::text(ANSWER).then_repeat(""), true),
        (Reply::text(ANSWER).then_stall(), false),
    ] {
        let server = ScriptedModel::start_with(Quirks { streams, ..Quirks::default() });
        let model = server.always(Stage::Review, reply).connect(&settings).await;
        let (answer, spend) = model.complete(&request(Stage::Review)).await;
        let error = answer.unwrap_err();
        assert_eq!((error.kind, spend.calls), (Transient, 2));
        assert_eq!(error.message, "the model's server sent nothing for 200ms (AI_TIMEOUT)");
    }
}

#[tokio::test]
async fn an_answer_that_keeps_coming_may_outlast_the_timeout() {
    let server = ScriptedModel::start();
    // Some thirty events, so three seconds in all.
    let slow = Reply::text(ANSWER).reasoning(ANSWER).paced(Duration::from_millis(110));
    let (answer, _) = ask(server.always(Stage::Review, slow), &[("AI_TIMEOUT", "2s")]).await;
    assert_eq!(answer.unwrap().text, ANSWER);
}

#[tokio::test]
async fn an_answer_that_never_stops_growing_ends_at_a_deadline() {
    let endless = async |streams| {
        let server = ScriptedModel::start_with(Quirks { streams, ..Quirks::default() });
        server.always(Stage::Review, Reply::text(ANSWER).then_repeat("x"));
        let model = server.connect(&[("AI_TIMEOUT", "150ms")]).await;
        model.complete(&request(Stage::Review)).await.0.unwrap_err().message
    };
    // On a busy machine the server itself may fall silent first.
    for message in futures::future::join_all([true, false].map(endless)).await {
        assert!(message.contains("AI_TIMEOUT"), "{message}");
    }
}

#[tokio::test]
async fn a_timeout_of_zero_means_no_timeout() {
    let server = ScriptedModel::start();
    server.always(Stage::Review, Reply::text(ANSWER).after(Duration::from_millis(20)));
    assert_eq!(ask(&server, &[("AI_TIMEOUT", "0")]).await.0.unwrap().text, ANSWER);
}

#[tokio::test]
async fn a_server_that_is_not_listening_is_named_without_its_query() {
    // The port stays ours, but refuses connections.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let origin = format!("http://{}", socket.local_addr().unwrap());
    let url = format!("{origin}/v1?token=hunter2");
    let model = ScriptedModel::start().connect(&[("AI_BASE_URL", &url)]).await;
    let error = model.complete(&request(Stage::Review)).await.0.unwrap_err();
    assert_eq!(error.kind, Transient);
    assert!(error.message.contains(&origin) && !error.message.contains("hunter2"), "{error}");
}

#[tokio::test]
async fn a_redirect_is_not_followed() {
    let elsewhere = answering(Quirks::default());
    let target = format!("{}/chat/completions", elsewhere.url());
    for status in [301, 307, 308] {
        let reply = Reply::raw(status, "text/plain", "").header("location", &target);
        let error = outcome(reply, true).await.0.unwrap_err();
        assert_eq!(error.kind, Rejected);
        assert!(error.message.contains(&target), "{error}");
    }
    assert!(elsewhere.calls().is_empty());
}

#[tokio::test]
async fn an_error_message_is_made_safe_to_show() {
    let echo = format!("Wrong key: Bearer {KEY}. {}", "Sorry. ".repeat(10_000));
    for reply in [Reply::error(401, "invalid_api_key", &echo), Reply::raw(200, "text/plain", echo)]
    {
        let message = outcome(reply, true).await.0.unwrap_err().message;
        assert!(message.contains("Bearer <REDACTED:api-key>."), "{message}");
        assert_eq!(message.chars().count(), 601);
    }
}

#[tokio::test]
async fn a_stream_that_breaks_before_its_usage_is_not_free() {
    let (answer, spend) = outcome(Reply::text(ANSWER).no_usage().then_close(), true).await;
    assert!(answer.is_err() && spend.input_tokens > 0 && spend.output_tokens > 0, "{spend:?}");
}

/// Gemini's 429, which has no `Retry-After`. The delay is short even when the day's quota is spent.
fn gemini_quota(status: u16, quota: &str, delay: &str) -> Reply {
    let message = format!("You exceeded your current quota. {}", "See the docs. ".repeat(60));
    let details = json!([
        {"@type": "type.googleapis.com/google.rpc.QuotaFailure", "violations": [{"quotaId": quota}]},
        {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": delay},
    ]);
    let error = json!({"code": 429, "message": message, "status": "RESOURCE_EXHAUSTED", "details": details});
    Reply::raw(status, "application/json", json!([{"error": error}]).to_string())
}

#[tokio::test]
async fn geminis_retry_delay_is_read_from_the_body() {
    for (status, delay, millis) in
        [(429, "34s", 34_000), (429, "1.5s", 1_500), (200, "34s", 34_000), (429, "-1s", 0)]
    {
        let server = ScriptedModel::start();
        let quota = "GenerateRequestsPerMinutePerProjectPerModel-FreeTier";
        server.always(Stage::Review, gemini_quota(status, quota, delay));
        let model = server.config(&[]).connect(Waiting::ByCaller).await.unwrap();
        let error = model.complete(&request(Stage::Review)).await.0.unwrap_err();
        assert_eq!(error.kind, RateLimited(Duration::from_millis(millis)), "{status} {delay}");
    }
}

#[tokio::test]
async fn geminis_daily_quota_is_a_spend_limit() {
    for status in [429, 200] {
        let quota = "GenerateRequestsPerDayPerProjectPerModel-FreeTier";
        let (answer, spend) = outcome(gemini_quota(status, quota, "0s"), true).await;
        let error = answer.unwrap_err();
        assert_eq!((error.kind, spend.calls), (SpendLimit, 1));
        assert!(error.message.contains("daily quota"), "{error}");
    }
}

#[tokio::test]
async fn only_a_missing_marketplace_subscription_is_explained_as_one() {
    let role = format!("arn:aws:sts::123456789012:assumed-role/{}", "nitless-Review".repeat(40));
    for (message, is_explained) in [
        (
            "Model access is denied due to IAM user or service role is not authorized to perform the \
             required AWS Marketplace actions (aws-marketplace:ViewSubscriptions, \
             aws-marketplace:Subscribe) to enable access to this model."
                .to_owned(),
            true,
        ),
        (format!("User: {role} is not authorized to perform: aws-marketplace:Subscribe"), true),
        (format!("User: {role} is not authorized to perform: bedrock:InvokeModel"), false),
    ] {
        let server = ScriptedModel::start();
        server.always(Stage::Review, Protocol::Converse.error(403, "AccessDeniedException", &message));
        let (answer, spend) = ask(&server, &with_protocol("converse", &[])).await;
        let error = answer.unwrap_err();
        assert_eq!((error.kind, spend.calls), (Rejected, 1));
        assert_eq!(error.message.contains("call the model once"), is_explained, "{error}");
    }
}
