//! Exit statuses, and the flags that do not choose the change or the format.

use std::fs;
use std::process::Command;

use nitless_engine::report::Outcome;
use nitless_tests::model::Gate;
use serde_json::Value;

use super::*;

#[tokio::test]
async fn fail_on_sets_the_lowest_risk_that_fails() {
    for (risk, confidence, failing) in [
        ("critical", "high", "blocking critical high medium low"),
        ("high", "low", "high medium low"),
        ("medium", "high", "medium low"),
        ("low", "high", "low"),
    ] {
        let desk = Desk::with_bug();
        desk.finds([bug().risk(risk).confidence(confidence)]);
        for level in ["blocking", "critical", "high", "medium", "low", "never"] {
            let status = desk.review(&["--fail-on", level]).await.status;
            assert_eq!(status, i32::from(failing.contains(level)), "{risk} at {level}");
        }
        assert_eq!(desk.review(&[]).await.status, i32::from(failing.contains("blocking")));
    }
}

#[tokio::test]
async fn nothing_to_review_passes_with_no_call() {
    let desk = Desk::with(&[("a.rs", "a\n")]);
    for flags in [&[][..], &["--staged"], &["--diff", "-"]] {
        let run = desk.review(flags).await;
        assert_eq!(run.status, 0);
        assert_says(&run.stdout, "nothing to review");
    }
    assert!(desk.model.calls().is_empty());
}

#[tokio::test]
async fn an_unfinished_review_exits_3_with_its_report() {
    let check = |run: Run, outcome| assert_eq!((run.status, run.report().outcome), (3, outcome));
    let flags = ["--format", "json", "--fail-on", "never"];

    let desk = Desk::with_bug();
    desk.model.always(Stage::Review, Reply::outage());
    check(desk.review(&flags).await, Outcome::Failed);

    let desk = Desk::with_bug().env("REVIEW_MAX_CHANGED_LINES", "1");
    check(desk.review(&flags).await, Outcome::Declined);

    let desk = Desk::with_bug().env("AI_MODEL", "").env("AI_API_KEY", "wrong");
    check(desk.review(&flags).await, Outcome::Failed);

    let desk = Desk::with_bug().env("REVIEW_BLOCKING_STRICTNESS", "strict");
    desk.finds([bug()]);
    desk.model.always(Stage::Verify, Reply::outage());
    check(desk.review(&flags).await, Outcome::Partial);
    assert_eq!(desk.review(&[]).await.status, 1);
}

#[tokio::test]
async fn flags_that_contradict_each_other_are_refused() {
    let desk = Desk::with_bug();
    for (flags, words) in [
        ("--staged --head=HEAD", "cannot be used with"),
        ("--diff=- --base=main", "cannot be used with"),
        ("--diff=- --staged", "cannot be used with"),
        ("--pr=x --head=HEAD", "cannot be used with"),
        ("--pr=x .", "cannot be used with"),
        ("--pr=x --post --estimate", "cannot be used with"),
        ("--post --staged", "cannot be used with"),
        ("--post", "--pr [<URL>]"),
        ("--estimate --format=sarif", "--estimate prints text or json"),
        ("--fail-on=always", "possible values"),
    ] {
        assert_says(desk.review(&flags.split(' ').collect::<Vec<_>>()).await.refusal(), words);
    }
    assert!(desk.model.calls().is_empty());
}

#[tokio::test]
async fn one_message_names_every_wrong_setting() {
    let desk = Desk::with_bug().env("REVIEW_MIN_RISK", "some").env("AI_TIMEOUT", "soon");
    let run = desk.review(&["--pr", "https://github.com/a/b/pull/x"]).await;
    for name in ["REVIEW_MIN_RISK", "AI_TIMEOUT", "GITHUB_TOKEN", "--pr"] {
        assert_says(run.refusal(), name);
    }
}

#[tokio::test]
async fn an_env_file_in_the_checkout_is_read_only_if_it_is_named() {
    let desk = Desk::with_bug();
    let lines: Vec<_> = desk.model.env().iter().map(|(k, v)| format!("{k}={v}\n")).collect();
    desk.repo.write(".env", lines.concat());
    let user = Nitless::default().in_folder(desk.repo.path());
    assert_says(user.run(&["review"]).await.refusal(), "AI_BASE_URL");
    for args in [["review", "--env-file", ".env"], ["--env-file", ".env", "review"]] {
        assert_eq!(user.run(&args).await.status, 0);
    }
}

#[tokio::test]
async fn quiet_prints_the_result_alone() {
    let desk = Desk::with_bug();
    desk.model.once(Stage::Review, Reply::rate_limit());
    let quiet = desk.review(&["--quiet"]).await;
    assert_says(&quiet.stdout, "no findings");
    assert_eq!(quiet.stderr, "");
    // Standard error is no terminal here, so it gets no bar.
    assert_eq!(desk.review(&[]).await.stderr, "Reviewing 1 changed file with scripted-model\n");
}

#[tokio::test]
async fn an_estimate_makes_no_model_call() {
    let desk = Desk::with_bug();
    assert_says(&desk.review(&["--estimate"]).await.stdout, "Cost:     unknown");

    let desk = desk.env("AI_MODELS", "{scripted-model: {input-per-1m: 1, output-per-1m: 2}}");
    let run = desk.review(&["--estimate", "--format", "json"]).await;
    let estimate: Value = serde_json::from_str(&run.stdout).unwrap();
    assert_eq!(
        (run.status, &estimate["calls"], &estimate["max_calls"]),
        (0, &1.into(), &13.into())
    );
    assert!(estimate["min_cost_usd"].as_f64().unwrap() > 0.0);
    assert!(desk.model.calls().is_empty());
}

#[tokio::test]
async fn a_closed_pipe_does_not_change_the_exit_status() {
    let (desk, gate) = (Desk::with_bug(), Gate::default());
    desk.model.always(Stage::Review, Reply::review([bug()]).behind(&gate));
    let mut child = desk.user.command(&["review", "--quiet"]).spawn().unwrap();
    drop(child.stdout.take());
    gate.open();
    let output = child.wait_with_output().await.unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(1), Vec::new()));
}

#[tokio::test]
async fn an_interrupted_review_cleans_up() {
    let (desk, gate) = (Desk::with_bug(), Gate::default());
    desk.model.always(Stage::Review, Reply::clean().behind(&gate));
    let temporary = tempfile::tempdir().unwrap();
    let mut child = desk.user.command(&["review"]).env("TMPDIR", temporary.path()).spawn().unwrap();
    desk.model.wait_for_calls(1).await;
    assert_eq!(fs::read_dir(temporary.path()).unwrap().count(), 1);

    let interrupt = format!("kill -INT {}", child.id().unwrap());
    assert!(Command::new("sh").args(["-c", &interrupt]).status().unwrap().success());
    let status = child.wait().await.unwrap();
    assert_eq!(status.code(), Some(130), "{status}");
    assert_eq!(fs::read_dir(temporary.path()).unwrap().count(), 0);
}

#[tokio::test]
async fn a_key_in_the_wrong_setting_is_not_echoed() {
    let key = ["gh", "p_", "R8xQ2mVt7KbL4nZc9WdY3sHf6JgP1aUe5TiO"].concat();
    let user = Nitless::default().env("AI_PROVIDER", &key);
    let run = user.run(&["review"]).await;
    assert!(run.refusal().contains("AI_PROVIDER") && !run.stderr.contains(&key), "{run:#?}");
}
