//! What is sent, and how that changes when a server refuses it.

use futures::future::join_all;
use nitless_core::model::{ErrorKind, Request, Spend};
use nitless_models::ConnectError;
use nitless_tests::model::{Gate, MODEL, Quirks, Reply, ScriptedModel, Stage};
use serde_json::{Value, json};

use super::{ANSWER, SCHEMA, answering, ask, request};

/// One parameter's value in each request so far, as a JSON array.
fn sent(server: &ScriptedModel, pointer: &str) -> Value {
    let calls = server.calls();
    calls.iter().map(|call| call.parameters.pointer(pointer).cloned()).collect()
}

async fn ask_each_stage(settings: &[(&str, &str)]) -> ScriptedModel {
    let server = answering(Quirks::default());
    let model = server.connect(settings).await;
    for stage in [Stage::Review, Stage::Verify, Stage::Summary] {
        model.complete(&request(stage)).await.0.expect("an answer");
    }
    server
}

#[tokio::test]
async fn a_default_request_has_only_the_needed_parameters() {
    let server = answering(Quirks::default());
    ask(&server, &[]).await.0.unwrap();
    let (call, asked) = (server.calls().remove(0), request(Stage::Review));
    assert_eq!(
        (call.stage.as_str(), call.system, call.user.into()),
        ("review", asked.system, asked.user)
    );
    let schema: Value = serde_json::from_str(SCHEMA).unwrap();
    assert_eq!(
        call.parameters,
        json!({
            "model": MODEL,
            "stream": true,
            "stream_options": {"include_usage": true},
            "response_format": {
                "type": "json_schema",
                "json_schema": {"name": "review", "strict": true, "schema": schema},
            },
            "max_tokens": 8192,
        })
    );
    assert_eq!(server.listings(), 0);
}

#[tokio::test]
async fn each_provider_gets_its_own_dialect() {
    for (provider, key_header, limit, store, format) in [
        ("openai", "authorization", "max_completion_tokens", json!(false), "json_schema"),
        ("azure", "api-key", "max_completion_tokens", json!(false), "json_schema"),
        ("gemini", "authorization", "max_tokens", Value::Null, "json_schema"),
        ("deepseek", "authorization", "max_tokens", Value::Null, "json_object"),
        ("openrouter", "authorization", "max_tokens", Value::Null, "json_schema"),
        ("ollama", "authorization", "max_tokens", Value::Null, "json_schema"),
    ] {
        let server = answering(Quirks { key_header: Some(key_header), ..Quirks::default() });
        let (answer, spend) = ask(&server, &[("AI_PROVIDER", provider)]).await;
        assert_eq!((answer.unwrap().text.as_str(), spend.calls), (ANSWER, 1), "{provider}");
        let body = server.calls().remove(0).parameters;
        assert!(body[limit].is_u64(), "{provider}");
        assert_eq!((&body["store"], &body["response_format"]["type"]), (&store, &json!(format)));
    }
}

#[tokio::test]
async fn a_server_that_needs_no_key_is_sent_none() {
    let server = answering(Quirks { key_header: None, ..Quirks::default() });
    ask(&server, &[("AI_API_KEY", "")]).await.0.unwrap();
    assert!(!server.calls()[0].headers.contains_key("authorization"));
}

#[tokio::test]
async fn the_chosen_models_sampling_goes_with_every_stage() {
    let models = "{scripted-model: {temperature: 0, top-p: 0.95, frequency-penalty: 0.1, \
                  presence-penalty: -0.5, seed: 42}, other: {temperature: 2}}";
    let server = ask_each_stage(&[("AI_MODELS", models)]).await;
    for (name, value) in [
        ("/temperature", json!(0.0)),
        ("/top_p", json!(0.95)),
        ("/frequency_penalty", json!(0.1)),
        ("/presence_penalty", json!(-0.5)),
        ("/seed", json!(42)),
    ] {
        assert_eq!(sent(&server, name), json!([value, value, value]));
    }
}

#[tokio::test]
async fn the_short_stages_have_their_own_output_limit() {
    for (setting, limits) in [
        (("REVIEW_CONCISE_MAX_OUTPUT_TOKENS", "500"), json!([8192, 500, 500])),
        (("REVIEW_CONCISE_MAX_OUTPUT_TOKENS", "0"), json!([8192, null, null])),
        (("AI_MODELS", "scripted-model: {max-output-tokens: 700}"), json!([700, 8192, 8192])),
        (("AI_MODELS", "scripted-model: {context-tokens: 8192}"), json!([2048, 2048, 2048])),
    ] {
        assert_eq!(sent(&ask_each_stage(&[setting]).await, "/max_tokens"), limits);
    }
}

#[tokio::test]
async fn the_short_stages_have_their_own_reasoning_effort() {
    for (enabled, main, concise, efforts) in [
        ("", "high", "high", json!([null, null, null])),
        ("true", "", "", json!(["medium", "medium", "medium"])),
        ("true", "XHIGH", "", json!(["xhigh", "medium", "medium"])),
        ("true", "none", "", json!(["none", "none", "none"])),
        ("true", "low", "medium", json!(["low", "medium", "medium"])),
    ] {
        let settings = [
            ("AI_REASONING_ENABLED", enabled),
            ("AI_REASONING_EFFORT", main),
            ("AI_REASONING_EFFORT_CONCISE", concise),
        ];
        assert_eq!(sent(&ask_each_stage(&settings).await, "/reasoning_effort"), efforts);
    }
}

#[tokio::test]
async fn a_refused_default_parameter_is_changed_without_using_a_retry() {
    for (provider, refuses, pointer, expected) in [
        ("", &["max_tokens"][..], "/max_completion_tokens", json!([null, 8192, 8192])),
        ("openai", &["max_completion_tokens"], "/max_tokens", json!([null, 8192, 8192])),
        ("openai", &["store"], "/store", json!([false, null, null])),
        ("", &["stream_options"], "/stream_options/include_usage", json!([true, null, null])),
        (
            "",
            &["response_format"],
            "/response_format/type",
            json!(["json_schema", "json_object", null, null]),
        ),
    ] {
        let server = answering(Quirks { refuses, ..Quirks::default() });
        let settings = [("AI_PROVIDER", provider), ("REVIEW_MAX_AI_RETRIES", "1")];
        let model = server.connect(&settings).await;
        let mut total = Spend::default();
        for _ in 0..2 {
            let (answer, spend) = model.complete(&request(Stage::Review)).await;
            assert_eq!(answer.unwrap().text, ANSWER);
            total += spend;
        }
        assert_eq!((sent(&server, pointer), total.calls), (expected, server.calls().len()));
    }
}

#[tokio::test]
async fn calls_that_are_refused_together_lower_the_format_by_one_step() {
    let server = answering(Quirks { formats: &["json_object"], ..Quirks::default() });
    let (model, request) = (server.connect(&[]).await, request(Stage::Review));
    for (answer, _) in join_all((0..4).map(|_| model.complete(&request))).await {
        answer.unwrap();
    }
    let formats = sent(&server, "/response_format/type");
    assert!(formats.as_array().unwrap().iter().all(Value::is_string), "{formats}");
}

#[tokio::test]
async fn a_refused_parameter_that_the_operator_set_fails_the_call() {
    for (refuses, setting) in [
        (&["temperature"], ("AI_MODELS", "scripted-model: {temperature: 0.2}")),
        (&["reasoning_effort"], ("AI_REASONING_ENABLED", "true")),
    ] {
        let server = answering(Quirks { refuses, ..Quirks::default() });
        let (answer, spend) = ask(&server, &[setting]).await;
        let error = answer.unwrap_err();
        assert_eq!((error.kind, spend.calls), (ErrorKind::Rejected, 1));
        assert!(error.message.contains(refuses[0]), "{error}");
    }
}

#[tokio::test]
async fn calls_run_together_up_to_the_cap() {
    for (cap, together) in [("", 5), ("2", 2), ("1", 1)] {
        let (server, gate) = (ScriptedModel::start(), Gate::default());
        // The delay keeps each call in flight long enough for any call past the cap to join it.
        let reply = Reply::text(ANSWER).behind(&gate).after(std::time::Duration::from_millis(20));
        server.always(Stage::Review, reply);
        let model = server.connect(&[("AI_MAX_CONCURRENT_CALLS", cap)]).await;
        let request = request(Stage::Review);
        let (answers, ()) =
            tokio::join!(join_all((0..5).map(|_| model.complete(&request))), async {
                server.wait_for_calls(together).await;
                gate.open();
            });
        assert!(answers.iter().all(|(answer, _)| answer.is_ok()));
        assert_eq!(server.most_in_flight(), together);
    }
}

#[tokio::test]
async fn a_servers_only_model_is_chosen() {
    let server = answering(Quirks { models: &["tiny.gguf"], ..Quirks::default() });
    let models = "{tiny.gguf: {context-tokens: 8192, input-per-1m: 1, output-per-1m: 2}}";
    let model = server.connect(&[("AI_MODEL", ""), ("AI_MODELS", models)]).await;
    model.complete(&request(Stage::Review)).await.0.unwrap();
    let profile = model.profile();
    assert_eq!((profile.name.as_str(), profile.main.answer_tokens), ("tiny.gguf", 2048));
    assert!(profile.price.is_some());
    assert_eq!((sent(&server, "/model"), server.listings()), (json!(["tiny.gguf"]), 1));
}

#[tokio::test]
async fn a_model_must_be_named_unless_the_server_has_exactly_one() {
    for (models, why) in [(&["a", "b"][..], r#"2 models: ["a", "b"]"#), (&[], "0 models")] {
        let server = answering(Quirks { models, ..Quirks::default() });
        let error = server
            .config(&[("AI_MODEL", "")])
            .connect(nitless_models::Waiting::InCall)
            .await
            .err()
            .unwrap();
        let message = error.to_string();
        assert!(matches!(error, ConnectError::Settings(_)));
        assert!(message.contains("AI_MODEL: is required") && message.contains(why), "{message}");
    }
}

#[tokio::test]
async fn a_refused_listing_gives_the_servers_reason() {
    let server = ScriptedModel::start();
    let config = server.config(&[("AI_MODEL", ""), ("AI_API_KEY", "another")]);
    let error = config.connect(nitless_models::Waiting::InCall).await.err().unwrap();
    assert!(matches!(error, ConnectError::Server(_)));
    assert!(error.to_string().contains("401: Wrong key."), "{error}");
}

#[tokio::test]
async fn the_scripted_server_checks_a_schema_by_the_strict_rules() {
    for (schema, why) in [
        (r#"{"type": "array"}"#, "root is not an object"),
        (r#"{"type": "object"}"#, "additionalProperties must be false"),
        (
            r#"{"type": "object", "additionalProperties": false, "properties": {"a": {}}}"#,
            "required must list",
        ),
        (r#"{"type": "object", "oneOf": []}"#, "'oneOf' is not permitted"),
    ] {
        let server = answering(Quirks::default());
        let request = Request { schema, ..request(Stage::Review) };
        server.connect(&[]).await.complete(&request).await.0.unwrap();
        let malformed = server.take_malformed();
        assert!(matches!(&malformed[..], [only] if only.contains(why)), "{malformed:?}");
    }
}
