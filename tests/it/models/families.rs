//! What each family of models is sent. The scripted server refuses what these models refuse.

use std::sync::Arc;

use nitless_core::Model;
use nitless_core::model::{Request, Tools, Turn};
use nitless_engine::tasks::probe::{ToolUse, probe};
use nitless_tests::model::{
    AWS_KEYS, Call, HAIKU_PROFILE, MODEL, NOVA_PROFILE, Protocol, Quirks, Reply, SONNET_PROFILE,
    ScriptedModel, Stage,
};
use serde_json::{Value, json};

use super::{ANSWER, answering, request};

/// The settings that choose a model and the protocol that its own host speaks.
pub(super) type Choice = [(&'static str, &'static str); 3];

const fn choice(provider: &'static str, protocol: &'static str, model: &'static str) -> Choice {
    [("AI_PROVIDER", provider), ("AI_PROTOCOL", protocol), ("AI_MODEL", model)]
}

const fn claude(model: &'static str) -> Choice {
    choice("anthropic", "messages", model)
}

const fn bedrock(model: &'static str) -> Choice {
    choice("bedrock", "converse", model)
}

pub(super) const CLAUDE: Choice = claude("claude-sonnet-5-6");
pub(super) const BEDROCK: Choice = bedrock("global.anthropic.claude-opus-5-6");
pub(super) const GPT: Choice = choice("openai", "responses", "gpt-5.6-terra");
pub(super) const GEMINI: Choice = choice("gemini", "chat", "gemini-4-hydrogen");
pub(super) const DEEPSEEK: Choice = choice("deepseek", "chat", "deepseek-v4-pro");

/// A server that has the chosen model, and answers every call that it accepts.
pub(super) fn serving([(_, provider), _, (_, model)]: Choice) -> ScriptedModel {
    answering(Quirks {
        models: vec![model].leak(),
        has_schema: provider == "openai",
        extras: &["thinking", "cache_control"],
        ..Quirks::default()
    })
}

async fn connect(choice: Choice, more: &[(&str, &str)]) -> (ScriptedModel, Arc<dyn Model>) {
    let server = serving(choice);
    let model = server.connect(&[more, &choice].concat()).await;
    (server, model)
}

async fn ask(server: &ScriptedModel, model: &dyn Model, request: &Request) -> Call {
    let answer = model.complete(request).await.0.expect("an answer");
    assert_eq!((answer.text.as_str(), answer.lacked_tools), (ANSWER, false));
    server.calls().pop().expect("a call")
}

/// Has the model think and call a tool, and adds that round to the request.
async fn add_round(server: &ScriptedModel, model: &dyn Model, request: &mut Request) -> Call {
    server.once(Stage::Review, Reply::calls([("list_folder", "{}")]).reasoning("Look first."));
    let lookup =
        model.complete(request).await.0.expect("a reply").lookup.expect("a call of a tool");
    let result = format!("result {}", request.turns.len());
    request.turns.push(Turn { lookup, results: vec![result] });
    server.calls().pop().expect("a call")
}

fn with_tools() -> Request {
    Request { tools: Tools::Offered, ..request(Stage::Review) }
}

fn first_of(call: &Call, pointers: &[&str]) -> Value {
    pointers.iter().find_map(|it| call.parameters.pointer(it)).cloned().unwrap_or_default()
}

pub(super) fn output_limit(call: &Call) -> u64 {
    let names = [
        "/max_tokens",
        "/max_completion_tokens",
        "/max_output_tokens",
        "/inferenceConfig/maxTokens",
    ];
    first_of(call, &names).as_u64().expect("a limit")
}

pub(super) fn effort(call: &Call) -> Value {
    let names =
        ["/reasoning_effort", "/reasoning/effort", "/output_config/effort", "/outputConfig/effort"];
    first_of(call, &names)
}

/// This holds for reviewing and for verifying, and for releases that do not exist yet.
#[tokio::test]
async fn every_reasoning_model_gets_the_same_defaults() {
    let unreleased = [
        claude("claude-opus-7"),
        bedrock("eu.anthropic.claude-sonnet-5-10-20280101-v1:0"),
        choice("openai", "responses", "gpt-7.1-nimbus"),
        choice("gemini", "chat", "gemini-5-pro"),
        choice("deepseek", "chat", "deepseek-v5"),
        choice("openrouter", "chat", "anthropic/claude-haiku-6.5"),
    ];
    for choice in [CLAUDE, BEDROCK, GPT, GEMINI, DEEPSEEK].into_iter().chain(unreleased) {
        let (server, model) = connect(choice, &[]).await;
        for stage in [Stage::Review, Stage::Verify] {
            let call = ask(&server, &*model, &request(stage)).await;
            let prompt = model.profile().limits(stage).prompt_tokens.or_max();
            let found = (effort(&call), output_limit(&call), prompt);
            assert_eq!(found, (json!("medium"), 32_000, 35_827), "{choice:?}");
        }
    }
}

/// Also checks its lower output limit.
#[tokio::test]
async fn a_model_that_does_not_reason_gets_no_effort() {
    for name in [MODEL, "gpt-4.1", "gpt-35-turbo", "gpt-5.3-chat-latest", "claude-3-5-haiku"] {
        let (server, model) = connect(choice("openai", "chat", name), &[]).await;
        let call = ask(&server, &*model, &request(Stage::Review)).await;
        assert_eq!((effort(&call), output_limit(&call)), (Value::Null, 8192), "{name}");
    }
}

#[tokio::test]
async fn a_claude_from_before_adaptive_thinking_gets_a_budget() {
    for name in ["claude-haiku-4-5", "claude-sonnet-4-20250514", "claude-3-7-sonnet-latest"] {
        let (server, model) = connect(claude(name), &[]).await;
        let call = ask(&server, &*model, &request(Stage::Review)).await;
        let expected = json!({"type": "enabled", "budget_tokens": 16_000});
        assert_eq!(call.parameters["thinking"], expected, "{name}");
    }
}

#[tokio::test]
async fn an_effort_of_none_becomes_low_for_a_claude_that_always_thinks() {
    for (choice, thinking, sent) in [
        (CLAUDE, "adaptive", json!("low")),
        (BEDROCK, "adaptive", json!("low")),
        (claude("claude-fable-5"), "adaptive", json!("low")),
        (bedrock(SONNET_PROFILE), "adaptive", json!("low")),
        (claude("claude-opus-5"), "disabled", Value::Null),
        (DEEPSEEK, "disabled", Value::Null),
    ] {
        let (server, model) = connect(choice, &[("AI_REASONING_EFFORT", "none")]).await;
        let call = ask(&server, &*model, &request(Stage::Review)).await;
        let kind =
            first_of(&call, &["/thinking/type", "/additionalModelRequestFields/thinking/type"]);
        assert_eq!((kind, effort(&call)), (json!(thinking), sent), "{choice:?}");
    }
}

#[tokio::test]
async fn a_refused_effort_is_withdrawn_unless_the_operator_chose_it() {
    let refusal =
        "Unsupported value: 'reasoning.effort' does not support 'medium' with this model.";
    for (chosen, is_answered) in [("", true), ("medium", false)] {
        let (server, model) = connect(GPT, &[("AI_REASONING_EFFORT", chosen)]).await;
        server.once(Stage::Review, Protocol::Responses.refusal(refusal));
        assert_eq!(model.complete(&request(Stage::Review)).await.0.is_ok(), is_answered);
        assert_eq!(effort(&server.calls().pop().unwrap()).is_null(), is_answered);
    }
}

#[tokio::test]
async fn a_refused_output_limit_is_lowered_unless_the_operator_chose_it() {
    let refusal = "max_tokens is too large. This model supports at most 16384 completion tokens.";
    let chosen = "gemini-4-hydrogen: {max-output-tokens: 32000}";
    for (entry, limits) in [("", &[32_000, 16_000][..]), (chosen, &[32_000])] {
        let (server, model) = connect(GEMINI, &[("AI_MODELS", entry)]).await;
        server.once(Stage::Review, Protocol::Chat.refusal(refusal));
        assert_eq!(model.complete(&request(Stage::Review)).await.0.is_ok(), entry.is_empty());
        assert_eq!(server.calls().iter().map(output_limit).collect::<Vec<_>>(), limits);
    }
}

#[tokio::test]
async fn an_effort_that_converse_refuses_moves_to_claudes_own_fields() {
    for refusal in [
        "This model doesn't support the outputConfig.effort field",
        "Malformed input request: #: extraneous key [outputConfig] is not permitted",
    ] {
        let (server, model) = connect(BEDROCK, &[]).await;
        server.once(Stage::Review, Protocol::Converse.refusal(refusal));
        let call = ask(&server, &*model, &request(Stage::Review)).await;
        assert_eq!(
            (&call.parameters["additionalModelRequestFields"], effort(&call), server.calls().len()),
            (
                &json!({"thinking": {"type": "adaptive"}, "output_config": {"effort": "medium"}}),
                Value::Null,
                2
            )
        );
    }
}

#[tokio::test]
async fn a_current_claude_that_refuses_the_effort_everywhere_is_never_sent_a_budget() {
    let (server, model) = connect(BEDROCK, &[]).await;
    for _ in 0..2 {
        let refusal = "output_config.effort: Extra inputs are not permitted";
        server.once(Stage::Review, Protocol::Converse.refusal(refusal));
    }
    ask(&server, &*model, &request(Stage::Review)).await;
    assert_eq!((server.calls().len(), server.take_malformed()), (3, Vec::new()));
}

#[tokio::test]
async fn an_application_inference_profile_gets_its_models_options_at_the_first_try() {
    let signed = [&AWS_KEYS[..], &[("AI_API_KEY", "")]].concat();
    for (profile, thinking, sent) in
        [(SONNET_PROFILE, "adaptive", json!("medium")), (HAIKU_PROFILE, "enabled", Value::Null)]
    {
        for credentials in [&signed[..], &[]] {
            let (server, model) = connect(bedrock(profile), credentials).await;
            let call = ask(&server, &*model, &with_tools()).await;
            let kind = &call.parameters["additionalModelRequestFields"]["thinking"]["type"];
            assert_eq!((kind, &effort(&call)), (&json!(thinking), &sent));
            assert!(call.parameters["system"][1]["cachePoint"].is_object());
            assert_eq!((output_limit(&call), server.calls().len()), (32_000, 1));
        }
    }
}

#[tokio::test]
async fn a_profile_of_another_makers_model_is_never_sent_claudes_fields() {
    let (server, model) = connect(bedrock(NOVA_PROFILE), &[]).await;
    assert_eq!(output_limit(&ask(&server, &*model, &with_tools()).await), 8192);
    for call in server.calls() {
        assert!(
            effort(&call).is_null() && call.parameters["additionalModelRequestFields"].is_null()
        );
    }
}

#[tokio::test]
async fn the_options_of_an_unreadable_profile_are_learnt_once() {
    let budget = json!({"thinking": {"type": "enabled", "budget_tokens": 16_000}});
    for (profile, own_fields, limit) in [
        (SONNET_PROFILE, json!({"thinking": {"type": "adaptive"}}), 32_000),
        (HAIKU_PROFILE, budget, 32_000),
        (NOVA_PROFILE, Value::Null, 8192),
    ] {
        let (models, refuses) = (vec![profile].leak(), &["GetInferenceProfile"]);
        let server = answering(Quirks { models, refuses, ..Quirks::default() });
        let model = server.connect(&bedrock(profile)).await;
        ask(&server, &*model, &with_tools()).await;
        let tries = server.calls().len();
        let call = ask(&server, &*model, &with_tools()).await;
        assert_eq!(call.parameters["additionalModelRequestFields"], own_fields);
        assert_eq!((output_limit(&call), server.calls().len()), (limit, tries + 1));
    }
}

#[tokio::test]
async fn a_claude_that_calls_a_closed_tool_still_passes_the_probe() {
    let (server, model) = connect(CLAUDE, &[]).await;
    server.script(Stage::Probe, |call| {
        if call.parameters["tools"].is_array() {
            return Reply::calls([("read_file", r#"{"path": "probe.txt"}"#)]);
        }
        Reply::json(&json!({"word": call.user.lines().last()}))
    });
    assert_eq!(probe(&*model).await.unwrap(), ToolUse::Works);
}

#[tokio::test]
async fn closing_the_tools_only_adds_to_what_claude_has_cached() {
    for choice in [CLAUDE, BEDROCK, choice("openrouter", "chat", "anthropic/claude-opus-5.6")] {
        let (server, model) = connect(choice, &[]).await;
        let mut request = with_tools();
        add_round(&server, &*model, &mut request).await;
        let before = add_round(&server, &*model, &mut request).await;
        let last = ask(&server, &*model, &Request { tools: Tools::Spent, ..request }).await;
        assert_eq!(
            (last.parameters, last.user.starts_with(&before.user)),
            (before.parameters, true)
        );
        assert_eq!(last.results, ["result 0", "result 1"]);
    }
}

#[tokio::test]
async fn thinking_that_was_made_under_other_instructions_is_left_out() {
    for choice in [CLAUDE, BEDROCK] {
        let (server, model) = connect(choice, &[]).await;
        let mut request = with_tools();
        add_round(&server, &*model, &mut request).await;
        // A round can come from the journal, and the instructions hold the date.
        request.system += " Today is a day later.";
        add_round(&server, &*model, &mut request).await;
        let last = ask(&server, &*model, &request).await;
        assert!(last.user.contains("result 0"), "{last:?}");
        assert_eq!((last.results, server.calls().len()), (vec!["result 1".into()], 3));
    }
}

#[tokio::test]
async fn refused_thinking_is_left_out_without_dropping_the_tools() {
    let (server, model) = connect(CLAUDE, &[]).await;
    let mut request = with_tools();
    add_round(&server, &*model, &mut request).await;
    request.user = format!("{} Edited.", request.user).into();
    let last = ask(&server, &*model, &request).await;
    assert!(last.offers_tools() && last.user.contains("result 0"), "{last:?}");
    let refusals = server.take_malformed();
    assert!(matches!(&refusals[..], [only] if only.contains("bound to a different conversation")));
}

/// The texts after which a request has OpenAI's cache breakpoints.
fn breakpoints(call: &Call) -> Vec<&str> {
    let contents = call
        .messages
        .as_array()
        .expect("a list")
        .iter()
        .flat_map(|it| [&it["content"], &it["output"]]);
    let parts = contents.filter_map(Value::as_array).flatten();
    let marked = parts.filter(|part| part["prompt_cache_breakpoint"]["mode"] == "explicit");
    marked.filter_map(|part| part["text"].as_str()).collect()
}

#[tokio::test]
async fn gpt_5_6_or_later_gets_cache_breakpoints() {
    for choice in [GPT, choice("openai", "chat", "gpt-6.2-sol")] {
        let (server, model) = connect(choice, &[]).await;
        let mut request = with_tools();
        let alone = ask(&server, &*model, &request.without_tools()).await;
        assert_eq!(breakpoints(&alone), [&request.system]);
        assert_eq!(alone.parameters["prompt_cache_options"], json!({"mode": "explicit"}));

        // Chat has no place for OpenAI's reasoning.
        for result in ["one", "two"] {
            server.once(Stage::Review, Reply::calls([("list_folder", "{}")]));
            let lookup = model.complete(&request).await.0.unwrap().lookup.unwrap();
            request.turns.push(Turn { lookup, results: vec![result.into()] });
        }
        let last = ask(&server, &*model, &request).await;
        assert_eq!(breakpoints(&last), [&*request.system, &request.user, "one", "two"]);
    }
}

#[tokio::test]
async fn an_older_gpt_gets_no_breakpoints() {
    let (server, model) = connect(choice("openai", "responses", "gpt-5.5"), &[]).await;
    assert_eq!(breakpoints(&ask(&server, &*model, &with_tools()).await), [""; 0]);
}

#[tokio::test]
async fn a_call_with_a_long_prompt_is_priced_at_the_higher_tier_as_a_whole() {
    let entry = "scripted-model: {input-per-1m: 1000, output-per-1m: 10000, \
                 long-prompt: {above-tokens: 2000, input-per-1m: 2000, output-per-1m: 15000}}";
    for (input, cost) in [(2_000, "3.000"), (2_001, "5.502")] {
        let server = ScriptedModel::start();
        server.always(Stage::Review, Reply::text(ANSWER).usage(input, 0, 100));
        let (_, spend) = super::ask(&server, &[("AI_MODELS", entry)]).await;
        assert_eq!(format!("{:.3}", spend.cost_usd.unwrap()), cost);
    }
}
