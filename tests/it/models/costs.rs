//! What a call is said to cost when its server does not say.

use nitless_tests::cli::Nitless;
use nitless_tests::git::Repo;
use nitless_tests::model::{Gate, Reply, ScriptedModel, Stage};
use serde_json::Value;

const PRICES: &str = "{scripted-model: {input-per-1m: 100, output-per-1m: 100}}";

/// The JSON report's usage, and what a terminal and a Markdown summary show, where each call gets this reply.
async fn shown(reply: Reply, timeout: &str) -> (Value, [String; 2]) {
    let (repo, server) = (Repo::branched_from(&[]), ScriptedModel::start());
    repo.write("pay.py", "total = price + fee\n");
    let user = Nitless::default()
        .in_folder(repo.path())
        .envs(server.always(Stage::Review, reply).env())
        .envs([("AI_MODELS", PRICES), ("AI_TIMEOUT", timeout), ("REVIEW_MAX_AI_RETRIES", "1")]);
    let run = async |format| user.run(&["review", "--no-cache", "--format", format]).await.stdout;
    let (json, text, markdown) = tokio::join!(run("json"), run("text"), run("markdown"));
    (serde_json::from_str::<Value>(&json).expect("a report")["usage"].take(), [text, markdown])
}

#[tokio::test]
async fn a_call_that_timed_out_or_broke_off_shows_an_estimate() {
    for (reply, timeout) in
        [(Reply::clean().behind(&Gate::default()), "200ms"), (Reply::text("{").then_reset(), "0")]
    {
        let (usage, texts) = shown(reply, timeout).await;
        assert!(usage["cost_usd"].as_f64() > Some(0.1) && usage["estimated"] == true, "{usage}");
        assert!(texts.iter().all(|text| text.contains(" (estimated) · ")), "{texts:?}");
    }
}

#[tokio::test]
async fn tokens_that_the_server_did_not_report_show_as_an_estimate() {
    let (usage, texts) = shown(Reply::clean().no_usage(), "0").await;
    assert!(usage["cost_usd"].is_null() && usage["estimated"] == true, "{usage}");
    assert!(texts.iter().all(|text| text.contains(" · about ")), "{texts:?}");
}

#[tokio::test]
async fn a_call_that_was_answered_or_refused_shows_its_exact_cost() {
    for (reply, cost) in [(Reply::clean().usage(4_000, 0, 1_000), 0.5), (Reply::outage(), 0.0)] {
        let (usage, texts) = shown(reply, "0").await;
        assert!(usage["cost_usd"] == cost && usage["estimated"] == false, "{usage}");
        assert!(texts.iter().all(|it| !it.contains("estimated") && !it.contains(" · about ")));
    }
}
