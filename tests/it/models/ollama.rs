//! An Ollama of the user's own.

use std::time::Duration;

use futures::future::join_all;
use nitless_models::Waiting;
use nitless_tests::cli::Nitless;
use nitless_tests::git::Repo;
use nitless_tests::model::{Ollama, Quirks, Reply, ScriptedModel, Stage};
use serde_json::{Value, json};

use super::{ANSWER, answering, ask, request};

const PROVIDER: (&str, &str) = ("AI_PROVIDER", "ollama");
const THINKER: Ollama = Ollama { thinks: true, parameters: "", is_remote: false };

fn serving(ollama: Ollama, window: usize) -> ScriptedModel {
    answering(Quirks { ollama: Some(ollama), window, ..Quirks::default() })
}

/// The most tokens that a review's prompt and its answer take together.
async fn call_size(server: &ScriptedModel, more: &[(&str, &str)]) -> usize {
    let limits = server.connect(&[more, &[PROVIDER]].concat()).await.profile().main;
    limits.prompt_tokens.or_max() + limits.answer_tokens
}

/// The body of a call of a stage.
async fn sent(server: &ScriptedModel, stage: Stage, more: &[(&str, &str)]) -> Value {
    let model = server.connect(&[more, &[PROVIDER]].concat()).await;
    model.complete(&request(stage)).await.0.expect("an answer");
    server.calls().pop().expect("a call").parameters
}

#[tokio::test]
async fn calls_fill_the_context_that_the_server_really_has() {
    for ollama in [Ollama::default(), THINKER] {
        for context in [2_048, 4_096, 16_384, 32_768] {
            let size = call_size(&serving(ollama, context), &[]).await;
            assert!((context * 8 / 10..=context).contains(&size), "{size} of {context}");
        }
    }
}

#[tokio::test]
async fn a_declared_context_applies_only_if_it_is_smaller() {
    let declared = [("AI_MODELS", "{scripted-model: {context-tokens: 16384}}")];
    for (real, used) in [(8_192, 8_192), (32_768, 16_384)] {
        let size = call_size(&serving(THINKER, real), &declared).await;
        assert!((used * 8 / 10..=used).contains(&size), "{size} of {real}");
    }
}

#[tokio::test]
async fn an_input_limit_above_the_real_context_is_refused() {
    let settings = [PROVIDER, ("REVIEW_MAX_INPUT_TOKENS", "20000")];
    let connect = async |context| {
        serving(Ollama::default(), context).config(&settings).connect(Waiting::InCall).await
    };
    assert!(connect(32_768).await.is_ok());
    let error = connect(8_192).await.err().unwrap().to_string();
    assert!(error.contains("REVIEW_MAX_INPUT_TOKENS") && error.contains("8192"), "{error}");
}

#[tokio::test]
async fn a_cloud_model_has_the_context_that_it_was_trained_with() {
    let server = serving(Ollama { is_remote: true, ..Ollama::default() }, usize::MAX);
    assert!(call_size(&server, &[]).await > 40_000);
}

#[tokio::test]
async fn a_server_that_reports_no_context_gets_the_smallest_default() {
    let server = answering(Quirks::default());
    assert!(call_size(&server, &[]).await <= 4_096);
    assert_eq!(ask(&server, &[PROVIDER]).await.0.unwrap().text, ANSWER);
}

#[tokio::test]
async fn a_thinking_model_gets_half_of_its_context_to_answer_in() {
    for stage in [Stage::Review, Stage::Verify] {
        for (ollama, room) in [(THINKER, 16_384), (Ollama::default(), 8_192)] {
            let body = sent(&serving(ollama, 32_768), stage, &[]).await;
            assert_eq!((&body["max_tokens"], body.get("reasoning_effort")), (&json!(room), None));
        }
    }
}

#[tokio::test]
async fn a_model_with_no_room_to_think_is_told_not_to_unless_the_operator_decides() {
    let insists = [("AI_REASONING_ENABLED", "true"), ("AI_REASONING_EFFORT", "high")];
    for (ollama, settings, effort) in [
        (THINKER, &[][..], json!("none")),
        (THINKER, &insists, json!("high")),
        (THINKER, &[("AI_REASONING_ENABLED", "false")], Value::Null),
        (Ollama::default(), &[], Value::Null),
    ] {
        let body = sent(&serving(ollama, 4_096), Stage::Review, settings).await;
        assert_eq!(body["reasoning_effort"], effort);
    }
}

#[tokio::test]
async fn a_model_that_has_to_think_in_a_small_context_gets_half_of_it() {
    let insists = [("AI_REASONING_ENABLED", "true")];
    // GPT-OSS cannot stop thinking: see `docs/capabilities/thinking.mdx` in Ollama's source.
    for (settings, effort) in [(&insists, "medium"), (&[("AI_MODEL", "gpt-oss:20b")], "low")] {
        let models = &["scripted-model", "gpt-oss:20b"];
        let quirks = Quirks { ollama: Some(THINKER), window: 8_192, models, ..Quirks::default() };
        let body = sent(&answering(quirks), Stage::Review, settings).await;
        assert_eq!(
            (&body["reasoning_effort"], &body["max_tokens"]),
            (&json!(effort), &json!(4_096))
        );
    }
}

/// Where a request has no `temperature` or `top_p`, Ollama's `openai/openai.go` sets each to 1.
#[tokio::test]
async fn a_model_samples_as_its_modelfile_or_the_operator_says() {
    let modelfile = "stop           \"<|im_end|>\"\ntemperature    0.6\ntop_p          0.95";
    for (parameters, entry, expected) in [
        (modelfile, "scripted-model: {}", [0.6, 0.95]),
        (modelfile, "scripted-model: {temperature: 0.1}", [0.1, 0.95]),
        ("", "scripted-model: {}", [0.8, 0.9]),
    ] {
        let server = serving(Ollama { parameters, ..THINKER }, 32_768);
        let body = sent(&server, Stage::Review, &[("AI_MODELS", entry)]).await;
        assert_eq!([&body["temperature"], &body["top_p"]].map(Value::as_f64), expected.map(Some));
    }
}

#[tokio::test]
async fn calls_go_one_at_a_time_unless_the_operator_allows_more() {
    for (setting, cap) in [("", 1), ("3", 3)] {
        let server = serving(THINKER, 32_768);
        server.always(Stage::Review, Reply::text(ANSWER).after(Duration::from_millis(50)));
        let model = server.connect(&[PROVIDER, ("AI_MAX_CONCURRENT_CALLS", setting)]).await;
        let asked = request(Stage::Review);
        join_all([(); 4].map(|()| model.complete(&asked))).await;
        assert!(server.most_in_flight() <= cap);
        assert_eq!(model.profile().retry_policy.max_concurrent_calls.get(), Some(cap));
    }
}

#[tokio::test]
async fn a_context_too_small_for_tools_gets_a_warning() {
    for (context, fits) in [(16_384, true), (4_096, false)] {
        let (repo, server) = (Repo::branched_from(&[]), serving(THINKER, context));
        repo.write("pay.py", "total = price + fee\n");
        server.always(Stage::Review, Reply::clean().no_usage());
        let user = Nitless::default().in_folder(repo.path()).envs(server.env()).envs([PROVIDER]);
        let run = user.run(&["review"]).await;
        assert!(run.status == 0 && (server.calls()[0].offers_tools() || !fits), "{run:?}");
        assert_eq!(run.stderr.contains("OLLAMA_CONTEXT_LENGTH"), !fits, "{run:?}");
    }
}
