//! Later reviews of one branch.

use nitless_engine::Outcome;
use serde_json::{Value, json};

use super::*;

fn steps(count: usize) -> String {
    (0..count).map(|n| format!("const STEP_{n}: u32 = {n};\n")).collect::<Vec<_>>().concat()
}

#[tokio::test]
async fn a_reworded_commit_message_costs_no_call() {
    let project = Project::with_bug();
    project.finds([bug()]);
    let first = project.report(&[]).await;
    project.repo.git(&["commit", "--quiet", "--amend", "--message", "Take the fee"]);
    let again = project.report(&[]).await;
    assert_eq!((again.usage.calls, again.findings), (0, first.findings));
}

#[tokio::test]
async fn an_edit_is_read_without_the_rest_of_the_branch() {
    let project = Project::with(&[("README.md", "A shop.\n")]);
    project.repo.write("src/steps.rs", steps(200));
    project.report(&[]).await;
    project.repo.commit("Add steps");
    project.repo.write("src/steps.rs", steps(200).replace("= 100;", "= 101;"));
    assert_eq!(project.report(&[]).await.outcome, Outcome::Reviewed);
    let call = project.model.calls_to(Stage::Review).pop().unwrap();
    assert!(call.diff().contains("STEP_100: u32 = 101") && !call.diff().contains("STEP_20:"));
}

#[tokio::test]
async fn a_finding_stays_open_until_it_is_fixed() {
    let project = Project::with_bug();
    project.finds([bug()]);
    let id = project.report(&[]).await.findings[0].id.clone();

    project.finds([]);
    project.repo.write("src/steps.rs", steps(1));
    assert_eq!(project.review(&[]).await.status, 1);

    let fix = "let sum = price.saturating_add(fee);";
    project.repo.write("src/pay.rs", PAY.replace("let sum = price + fee;", fix));
    let fixed = json!([{"id": id, "status": "fixed", "path": "src/pay.rs", "quote": fix}]);
    let answer = json!({"summary": "Fixes the fee.", "findings": [], "previous": fixed});
    project.model.always(Stage::Review, Reply::json(&answer));
    let report = project.report(&[]).await;
    assert!(report.findings.is_empty());
    assert_contains(&report.notes.concat(), "Fixed since the last review: src/pay.rs");
}

#[tokio::test]
async fn each_review_under_a_limit_reads_more() {
    let project = Project::with(&[("README.md", "A shop.\n")])
        .env("REVIEW_MAX_INPUT_TOKENS", "10000")
        .env("REVIEW_MAX_AI_CALLS", "1");
    project.repo.write("src/a.rs", steps(200)).write("src/b.rs", steps(201));
    assert_eq!(project.report(&[]).await.outcome, Outcome::Partial);
    assert_eq!(project.report(&[]).await.outcome, Outcome::Reviewed);
}

#[tokio::test]
async fn other_conditions_start_the_review_again() {
    let project = Project::with_bug();
    project.finds([bug()]);
    project.report(&[]).await;
    project.finds([]);
    let project = project.env("REVIEW_LANGUAGE", "German");
    assert!(project.report(&[]).await.findings.is_empty());
}

#[tokio::test]
async fn no_cache_forgets_the_earlier_findings() {
    let project = Project::with_bug();
    project.finds([bug()]);
    project.report(&[]).await;
    project.finds([]);
    assert!(project.report(&["--no-cache"]).await.findings.is_empty());
    assert!(project.report(&[]).await.findings.is_empty());
}

#[tokio::test]
async fn the_findings_of_one_commit_do_not_hold_up_the_next() {
    let project = Project::with(&[("src/pay.rs", PAY)]);
    project.finds([bug()]);
    project.repo.write("src/pay.rs", PAY.replace('+', "-")).git(&["add", "--all"]);
    assert_eq!(project.review(&["--staged"]).await.status, 1);
    project.repo.commit("Charge the fee");

    project.finds([]);
    project.repo.write("src/pay.rs", PAY.replace('+', "-").replace("    sum\n", "    sum + 1\n"));
    project.repo.git(&["add", "--all"]);
    assert_eq!(project.review(&["--staged"]).await.status, 0);
}

#[tokio::test]
async fn an_estimate_is_of_what_is_left_to_read() {
    let prices = "{scripted-model: {input-per-1m: 2, output-per-1m: 10}}";
    let project = Project::with_bug().env("AI_MODELS", prices);
    let estimate = async || -> Value {
        let run = project.review(&["--estimate", "--format", "json"]).await;
        serde_json::from_str(&run.stdout).unwrap()
    };
    let first = estimate().await;
    let costs = ["min_cost_usd", "likely_cost_usd", "max_cost_usd"].map(|it| first[it].as_f64());
    assert!(costs[0].unwrap() < costs[1].unwrap() && costs[1] < costs[2], "{first}");
    project.report(&[]).await;
    assert_eq!(estimate().await["calls"], 0);
}

#[tokio::test]
async fn a_finding_opens_again_when_its_fix_in_another_file_is_undone() {
    let project = Project::with_bug();
    project.finds([bug()]);
    project.repo.write("src/steps.rs", steps(30));
    let id = project.report(&[]).await.findings[0].id.clone();

    let guard = "const NEGATES_FEES: bool = true;";
    project.repo.write("src/steps.rs", format!("{}{guard}\n", steps(30)));
    let fixed = json!([{"id": id, "status": "fixed", "path": "src/steps.rs", "quote": guard}]);
    let answer = json!({"summary": "Negates fees.", "findings": [], "previous": fixed});
    project.model.always(Stage::Review, Reply::json(&answer));
    assert_eq!(project.review(&[]).await.status, 0);

    project.finds([]);
    project.repo.write("src/steps.rs", steps(30));
    assert_eq!(project.review(&[]).await.status, 1);
}

#[tokio::test]
async fn everything_is_read_again_when_a_file_leaves_the_change() {
    let project = Project::with_bug();
    project.repo.write("src/steps.rs", steps(1));
    project.report(&[]).await;
    project.repo.remove("src/steps.rs");
    assert_eq!(project.report(&[]).await.usage.calls, 1);
    assert_contains(&project.prompt(), "price - fee");
}

#[tokio::test]
async fn a_finding_that_is_now_in_the_base_is_not_called_closed() {
    let project = Project::with_bug();
    project.finds([bug()]);
    project.report(&["--base", "HEAD~1"]).await;
    project.finds([]);
    project.repo.write("src/pay.rs", PAY.replace('+', "-") + &steps(1)).commit("Add a step");
    let report = project.report(&["--base", "HEAD~1"]).await;
    assert_eq!((report.findings.len(), report.notes.concat()), (0, String::new()));
}
