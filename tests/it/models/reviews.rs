//! Whole reviews by reasoning models, with the default settings.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use nitless_engine::report::{Outcome, Report};
use nitless_tests::cli::Nitless;
use nitless_tests::git::Repo;
use nitless_tests::model::{Call, Reply, ScriptedModel, Stage, finding};
use serde_json::json;

use super::families::{
    BEDROCK, CLAUDE, Choice, DEEPSEEK, GEMINI, GPT, effort, output_limit, serving,
};

const BUG: &str = "total = price - fee()";

fn shop() -> Repo {
    let long = (1..=4_000).map(|n| format!("long_{n} = {n}\n")).collect::<Vec<_>>().concat();
    let repo =
        Repo::branched_from(&[("fees.py", "def fee():\n    return 3\n"), ("long.py", &long)]);
    repo.write("pay.py", format!("{BUG}\n"));
    repo
}

async fn review(
    repo: &Repo,
    server: &ScriptedModel,
    choice: Choice,
    more: &[(&str, &str)],
) -> Report {
    let user = Nitless::default().in_folder(repo.path()).envs(server.env()).envs(choice);
    user.envs(more.iter().copied()).run(&["review", "--format=json"]).await.report()
}

fn limits(calls: &[Call]) -> Vec<u64> {
    calls.iter().map(output_limit).collect()
}

#[tokio::test]
async fn the_request_after_a_round_of_tools_matches_its_snapshot() {
    for (name, choice) in [
        ("claude", CLAUDE),
        ("claude_on_bedrock", BEDROCK),
        ("gpt", GPT),
        ("gemini", GEMINI),
        ("deepseek", DEEPSEEK),
    ] {
        let server = serving(choice);
        let calls = Reply::calls([("read_file", json!({"path": "fees.py"}))]);
        let reasoning = if choice == GEMINI { "" } else { "The fee matters." };
        server
            .once(Stage::Review, calls.reasoning(reasoning))
            .always(Stage::Review, Reply::clean());
        assert_eq!(review(&shop(), &server, choice, &[]).await.outcome, Outcome::Reviewed);

        let [_, Call { mut parameters, messages, protocol, .. }] =
            server.calls().try_into().unwrap();
        parameters[protocol.messages()] = messages;
        let filters = vec![
            (r"Today is [\d-]+", "Today is [date]"),
            // The scripted server's signature covers the date.
            (r"c2lnbmVk\w*", "[signature]"),
        ];
        insta::with_settings!({filters => filters, omit_expression => true}, {
            insta::assert_snapshot!(name, format!("{parameters:#}"));
        });
    }
}

#[tokio::test]
async fn the_verifiers_request_starts_like_the_reviewers_for_the_cache() {
    for choice in [CLAUDE, BEDROCK, GPT, GEMINI, DEEPSEEK] {
        let server = serving(choice);
        server.always(Stage::Review, Reply::review([finding("pay.py", 1, BUG)]));
        server.always(Stage::Verify, Reply::confirm(1));
        review(&shop(), &server, choice, &[]).await;
        let [review, verify] = server.calls().try_into().unwrap();
        assert_eq!((&review.parameters, &review.system), (&verify.parameters, &verify.system));
        let material = review.user.split("# Your job").next().unwrap();
        assert!(material.contains(BUG) && verify.user.starts_with(material), "{choice:?}");
    }
}

#[tokio::test]
async fn both_stages_of_a_review_are_asked_to_think() {
    let server = serving(CLAUDE);
    server.always(Stage::Review, Reply::review([finding("pay.py", 1, BUG)]));
    server.always(Stage::Verify, Reply::confirm(1));
    review(&shop(), &server, CLAUDE, &[]).await;
    let asks = |call: &Call| call.user.contains("Think before you answer");
    assert_eq!(server.calls().iter().map(asks).collect::<Vec<_>>(), [true, true]);
}

#[tokio::test]
async fn a_call_that_only_reasoned_is_repeated_with_a_higher_output_limit() {
    for choice in [CLAUDE, GPT] {
        let server = serving(choice);
        server.always(Stage::Review, Reply::review([finding("pay.py", 1, BUG)]));
        server.always(Stage::Verify, Reply::confirm(1));
        server
            .once(Stage::Review, Reply::all_reasoning())
            .once(Stage::Verify, Reply::all_reasoning());
        let report = review(&shop(), &server, choice, &[]).await;
        assert_eq!((report.outcome, report.findings[0].verified), (Outcome::Reviewed, true));
        let calls = server.calls();
        assert_eq!(limits(&calls), [32_000, 48_000, 32_000, 48_000]);
        assert!(calls.iter().all(|call| effort(call) == "medium" && call.offers_tools()));
    }
}

#[tokio::test]
async fn a_batch_that_only_got_reasoning_is_halved_where_the_operator_has_set_the_limit() {
    let (repo, server) = (shop(), serving(CLAUDE));
    repo.write("refund.py", "refund = price + fee()\n");
    server.once(Stage::Review, Reply::all_reasoning()).always(Stage::Review, Reply::clean());
    let entry = ("AI_MODELS", "claude-sonnet-5-6: {max-output-tokens: 9000}");
    assert_eq!(review(&repo, &server, CLAUDE, &[entry]).await.outcome, Outcome::Reviewed);
    let calls = server.calls_to(Stage::Review);
    let is_whole = |call: &Call| call.diff().contains(BUG) && call.diff().contains("refund =");
    assert_eq!(calls.iter().map(is_whole).collect::<Vec<_>>(), [true, false, false]);
    assert_eq!(limits(&calls), [9_000; 3]);
}

#[tokio::test]
async fn a_low_token_ceiling_lowers_the_output_limit() {
    let server = serving(CLAUDE);
    server.always(Stage::Review, Reply::clean());
    let ceiling = ("REVIEW_MAX_TOKENS_PER_REVIEW", "20000");
    assert_eq!(review(&shop(), &server, CLAUDE, &[ceiling]).await.outcome, Outcome::Reviewed);
    let [limit] = limits(&server.calls()).try_into().unwrap();
    assert!((16_000..19_000).contains(&limit), "{limit}");
}

#[tokio::test]
async fn a_high_output_limit_takes_no_rounds_from_the_tools() {
    let server = serving(CLAUDE);
    server.always(Stage::Review, Reply::clean());
    review(&shop(), &server, CLAUDE, &[("REVIEW_MAX_TOKENS_PER_REVIEW", "50000")]).await;
    let [call] = server.calls().try_into().unwrap();
    assert_eq!((output_limit(&call), call.offers_tools()), (32_000, true));
}

#[tokio::test]
async fn dropping_old_tool_results_keeps_claudes_thinking_valid() {
    for choice in [CLAUDE, BEDROCK] {
        let (server, rounds) = (serving(choice), AtomicUsize::new(0));
        server.script(Stage::Review, move |_| match rounds.fetch_add(1, Relaxed) {
            round @ ..8 => {
                let arguments = json!({"path": "long.py", "start_line": 400 * round + 1});
                Reply::calls([("read_file", arguments)]).reasoning("Read on.")
            }
            _ => Reply::clean(),
        });
        let budget = ("REVIEW_MAX_INPUT_TOKENS", "16000");
        let report = review(&shop(), &server, choice, &[budget]).await;
        assert_eq!((report.outcome, report.usage.calls), (Outcome::Reviewed, 9), "{report:?}");
        assert_eq!([report.notes, report.admin_notes].concat(), [""; 0]);
        // The prompt stays a block of its own, so its cache entry outlives the results.
        let calls = server.calls();
        let prompt = |call: &Call| call.messages[0]["content"][0].clone();
        assert!(calls.iter().all(|call| prompt(call) == prompt(&calls[0])));
        let last = calls[8].messages.to_string();
        assert!(last.contains("long_2801") && !last.contains("long_1 "), "{last}");
    }
}
