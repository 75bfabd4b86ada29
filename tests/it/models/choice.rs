//! Several models in one review, and a server that drops a part of its prompt.

use nitless_engine::Outcome;
use nitless_tests::cli::Nitless;
use nitless_tests::git::Repo;
use nitless_tests::model::{KEY, Quirks, Reply, ScriptedModel, Stage, finding};
use serde_json::json;

const BUG: &str = "total = price - fee";
const PRICES: &str = "{scripted-model: {input-per-1m: 1000, output-per-1m: 0}, \
                      other: {input-per-1m: 10, output-per-1m: 0}}";

fn shop(more: &str) -> Repo {
    let repo = Repo::branched_from(&[]);
    repo.write("pay.py", format!("{BUG}\n{more}"));
    repo
}

fn finder(quirks: Quirks) -> ScriptedModel {
    let server = ScriptedModel::start_with(quirks);
    server
        .always(Stage::Review, Reply::review([finding("pay.py", 1, BUG)]).usage(1_000, 0, 1))
        .always(Stage::Verify, Reply::confirm(1).usage(1_000, 0, 1));
    server
}

/// A user with a second server, whose settings start with `AI_` and a role.
fn with_two(repo: &Repo, role: &str) -> (ScriptedModel, ScriptedModel, Nitless) {
    let first = finder(Quirks::default());
    let second = finder(Quirks { models: &["other"], key_header: None, ..Quirks::default() });
    let user =
        (Nitless::default().in_folder(repo.path()).envs(first.env()).env("AI_MODELS", PRICES))
            .env(format!("AI_{role}_MODEL"), "other")
            .env(format!("AI_{role}_BASE_URL"), second.url());
    (first, second, user)
}

/// Also checks that it has its own price, and never gets the first model's key.
#[tokio::test]
async fn the_verifier_may_be_another_model() {
    for role in ["VERIFIER", "CONCISE"] {
        let repo = shop("");
        let (first, second, user) = with_two(&repo, role);
        let report = user.run(&["review", "--format=json"]).await.report();
        assert_eq!((&*report.model, report.usage.cost_usd), ("scripted-model, other", Some(1.01)));
        let [verification] = second.calls().try_into().unwrap();
        assert_eq!((&*verification.stage, first.calls().len()), ("verify", 1));
        assert!(!format!("{verification:?}").contains(KEY));
        assert_eq!(user.run(&["review", "--format=json"]).await.report().model, report.model);
    }
}

/// The fallback gets the first model's tool results, but not its reasoning.
#[tokio::test]
async fn the_fallback_takes_over_in_an_outage() {
    let repo = shop("");
    let (first, second, user) = with_two(&repo, "FALLBACK");
    let lookup = Reply::calls([("search", json!({"text": "fee"}))]).reasoning("My own.");
    first.once(Stage::Review, lookup).always(Stage::Review, Reply::outage());
    let report =
        user.env("REVIEW_MAX_AI_RETRIES", "2").run(&["review", "--format=json"]).await.report();
    assert_eq!((report.outcome, &*report.model), (Outcome::Reviewed, "other"));
    assert_eq!(
        (first.calls().len(), second.calls().len()),
        (3, 2),
        "it is not tried for the verifier"
    );
    let taken_over = second.calls().remove(0);
    assert!(
        taken_over.user.contains("A tool call and its result")
            && !format!("{taken_over:?}").contains("My own.")
    );
}

/// A spend limit does. If the fallback fails too, the report says so.
#[tokio::test]
async fn a_wrong_key_does_not_start_the_fallback() {
    for (failure, calls) in
        [(Reply::error(401, "invalid_api_key", "Wrong."), 0), (Reply::spend_limit(), 1)]
    {
        let repo = shop("");
        let (first, second, user) = with_two(&repo, "FALLBACK");
        first.always(Stage::Review, failure);
        second.always(Stage::Review, Reply::error(403, "forbidden", "Not you."));
        let report = user.run(&["review", "--format=json"]).await.report();
        assert_eq!((report.outcome, second.calls().len()), (Outcome::Failed, calls));
        assert_eq!(
            report
                .cause
                .unwrap()
                .contains("the fallback model also failed: the model's server answered 403"),
            calls > 0
        );
    }
}

/// Also checks that such an answer is not cached.
#[tokio::test]
async fn a_server_that_drops_part_of_the_prompt_gives_a_partial_review() {
    let repo = shop(&"total = add(total, 1)\n".repeat(600));
    for (window, outcome) in [(4_096, Outcome::Partial), (32_768, Outcome::Reviewed)] {
        let server = ScriptedModel::start_with(Quirks { window, ..Quirks::default() });
        server
            .once(Stage::Review, Reply::text("{").then_close())
            .always(Stage::Review, Reply::clean());
        let user = Nitless::default().in_folder(repo.path()).envs(server.env());
        for _ in 0..2 {
            let report = user.run(&["review", "--format=json"]).await.report();
            assert_eq!(report.outcome, outcome);
            assert!(
                report.cause.is_none_or(|cause| cause.contains("dropped a part of the prompt"))
            );
        }
        assert_eq!(server.calls().len(), if outcome == Outcome::Partial { 3 } else { 2 });
    }
}
