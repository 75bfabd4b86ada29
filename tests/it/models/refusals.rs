//! A model that declines to answer.

use std::sync::Arc;

use nitless_core::Model;
use nitless_core::model::{ErrorKind, Finish, Request, Tools, Turn};
use nitless_tests::model::{Quirks, Reply, ScriptedModel, Stage};

use super::{ANSWER, answering, request, with_protocol};

fn declined() -> Reply {
    Reply::text(r#"{"findings": []}"#).then_decline("cyber")
}

/// A Claude that gives this reply to its first call, and its fallback.
async fn with_fallback(protocol: &str, reply: Reply) -> (Arc<dyn Model>, [ScriptedModel; 2]) {
    let claude = answering(Quirks { models: &["claude"], ..Quirks::default() });
    let fallback = answering(Quirks { key_header: None, ..Quirks::default() });
    let settings = [
        ("AI_MODEL", "claude"),
        ("AI_FALLBACK_BASE_URL", fallback.url()),
        ("AI_FALLBACK_MODEL", "scripted-model"),
        ("REVIEW_MAX_AI_RETRIES", "1"),
    ];
    let model =
        claude.once(Stage::Review, reply).connect(&with_protocol(protocol, &settings)).await;
    (model, [claude, fallback])
}

#[tokio::test]
async fn a_refusal_keeps_its_category_in_place_of_the_half_written_answer() {
    for protocol in ["messages", "converse"] {
        for streams in ["true", "false"] {
            let server =
                ScriptedModel::start_with(Quirks { models: &["claude"], ..Quirks::default() });
            let settings =
                with_protocol(protocol, &[("AI_MODEL", "claude"), ("AI_STREAM", streams)]);
            let model = server.always(Stage::Review, declined()).connect(&settings).await;
            let answer = model.complete(&request(Stage::Review)).await.0.unwrap();
            assert_eq!(
                (answer.finish, &*answer.text),
                (Finish::Refused, "category cyber: This request was declined."),
                "{protocol}"
            );
        }
    }
}

#[tokio::test]
async fn only_the_refused_question_goes_to_the_fallback() {
    for reply in [declined(), Reply::refusal("No.")] {
        let (model, servers) = with_fallback("messages", reply).await;
        let (answer, spend) = model.complete(&request(Stage::Review)).await;
        assert_eq!((&*answer.unwrap().text, spend.calls), (ANSWER, 2));
        model.complete(&request(Stage::Review)).await.0.unwrap();
        assert_eq!(servers.map(|server| server.calls().len()), [2, 1]);
    }
}

#[tokio::test]
async fn the_fallback_finishes_the_rounds_of_tools_that_it_began() {
    let (model, [claude, fallback]) = with_fallback("messages", declined()).await;
    fallback.once(Stage::Review, Reply::calls([("list_folder", "{}")]));
    let mut asked = Request { tools: Tools::Offered, ..request(Stage::Review) };
    let lookup = model.complete(&asked).await.0.unwrap().lookup.unwrap();
    asked.turns.push(Turn { lookup, results: vec!["pay.py".into()] });
    model.complete(&asked).await.0.unwrap();
    assert_eq!((claude.calls().len(), fallback.calls().len()), (1, 2));
}

#[tokio::test]
async fn a_refusal_keeps_its_category_when_the_fallback_gives_no_answer() {
    for (reply, expected) in [
        (Reply::refusal("Nor I."), Ok(Finish::Refused)),
        (Reply::outage(), Err(ErrorKind::Transient)),
        (Reply::error(401, "invalid_api_key", "Wrong."), Err(ErrorKind::Rejected)),
    ] {
        let (model, [_claude, fallback]) = with_fallback("messages", declined()).await;
        fallback.once(Stage::Review, reply);
        let (end, text) = match model.complete(&request(Stage::Review)).await.0 {
            Ok(answer) => (Ok(answer.finish), answer.text),
            Err(error) => (Err(error.kind), error.message),
        };
        assert!(end == expected && text.contains("cyber") && text.contains("fallback"), "{text}");
    }
}

#[tokio::test]
async fn what_the_accounts_own_guardrail_blocked_goes_to_no_other_model() {
    let blocked = Reply::text("Blocked.").finish("guardrail_intervened");
    let (model, [_claude, fallback]) = with_fallback("converse", blocked).await;
    let asked = Request { tools: Tools::Offered, ..request(Stage::Review) };
    let (answer, spend) = model.complete(&asked).await;
    assert!(answer.unwrap_err().message.contains("guardrail"));
    assert_eq!((spend.calls, fallback.calls().len()), (1, 0));
}
