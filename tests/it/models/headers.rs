//! `AI_HEADERS`.

use nitless_core::model::{Request, Tools};
use nitless_tests::cli::Nitless;
use nitless_tests::model::{Quirks, Reply, ScriptedModel, Stage};

use super::{ANSWER, answering, ask, request, with_protocol};

const WORKSPACE: &str = "wrkspc_0123456789";

/// The setting that names the workspace to one server.
fn headers_for(server: &ScriptedModel) -> String {
    let host = server.url().split('/').nth(2).expect("a host");
    format!("{{{host}: {{Anthropic-Workspace-Id: {WORKSPACE}}}}}")
}

#[tokio::test]
async fn a_key_for_several_workspaces_fails_at_once_with_advice() {
    let server = answering(Quirks { workspace: Some(WORKSPACE), ..Quirks::default() });
    let model = server.connect(&with_protocol("messages", &[])).await;
    let (answer, spend) =
        model.complete(&Request { tools: Tools::Offered, ..request(Stage::Review) }).await;
    let error = answer.unwrap_err();
    assert!(error.message.contains("AI_HEADERS") && spend.calls == 1, "{error} {spend:?}");
}

#[tokio::test]
async fn headers_go_only_to_the_host_that_they_are_for() {
    let fallback =
        answering(Quirks { workspace: Some(WORKSPACE), key_header: None, ..Quirks::default() });
    let first = ScriptedModel::start();
    let settings = [
        ("AI_HEADERS", &*headers_for(&fallback)),
        ("AI_FALLBACK_BASE_URL", fallback.url()),
        ("AI_FALLBACK_MODEL", "scripted-model"),
    ];
    let model = first.always(Stage::Review, Reply::spend_limit()).connect(&settings).await;
    assert_eq!(model.complete(&request(Stage::Review)).await.0.unwrap().text, ANSWER);
    assert!(!first.calls()[0].headers.contains_key("anthropic-workspace-id"));
}

#[tokio::test]
async fn a_header_does_not_replace_the_key() {
    let server = answering(Quirks { workspace: Some(WORKSPACE), ..Quirks::default() });
    let headers = headers_for(&server).replace("}}", ", Authorization: Bearer another}}");
    assert_eq!(ask(&server, &[("AI_HEADERS", &headers)]).await.0.unwrap().text, ANSWER);
}

#[tokio::test]
async fn an_error_does_not_repeat_a_headers_value() {
    let server = ScriptedModel::start();
    server.always(Stage::Review, Reply::error(403, "denied", &format!("No '{WORKSPACE}' here.")));
    let error = ask(&server, &[("AI_HEADERS", &headers_for(&server))]).await.0.unwrap_err();
    assert!(error.message.contains("No '<REDACTED:header>' here."), "{error}");
}

#[tokio::test]
async fn a_mistake_in_the_headers_is_named_without_their_values() {
    for (headers, why) in [
        ("{x-token: hunter2}", "is not YAML that maps hosts"),
        ("{'https://api.example/v1': {x-token: hunter2}}", "is not a host"),
        ("{api.example: {'x token hunter2': a}}", "name is not valid"),
        ("{api.example: {x-token: \"hunter2\\n!\"}}", "x-token"),
        ("{api.example: {Content-Length: hunter2}}", "content-length cannot be set"),
    ] {
        let user = Nitless::default().envs(ScriptedModel::start().env()).env("AI_HEADERS", headers);
        let run = user.run(&["review", "--diff=-"]).await;
        let message = run.refusal();
        assert!(message.contains(why) && !message.contains("hunter2"), "{message}");
    }
}
