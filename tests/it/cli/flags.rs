//! Exit statuses, and the flags that do not choose the change or the format.

use std::fs;
use std::process::Command;

use nitless_engine::Outcome;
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
        let project = Project::with_bug();
        project.finds([bug().risk(risk).confidence(confidence)]);
        for level in ["blocking", "critical", "high", "medium", "low", "never"] {
            let status = project.review(&["--fail-on", level]).await.status;
            assert_eq!(status, i32::from(failing.contains(level)), "{risk} at {level}");
        }
        assert_eq!(project.review(&[]).await.status, i32::from(failing.contains("blocking")));
    }
}

#[tokio::test]
async fn nothing_to_review_passes_with_no_call() {
    let project = Project::with(&[("a.rs", "a\n")]);
    for flags in [&[][..], &["--staged"], &["--diff", "-"]] {
        let run = project.review(flags).await;
        assert_eq!(run.status, 0);
        assert_contains(&run.stdout, "nothing to review");
    }
    assert!(project.model.calls().is_empty());
}

#[tokio::test]
async fn an_unfinished_review_exits_3_with_its_report() {
    let check = |run: Run, outcome| assert_eq!((run.status, run.report().outcome), (3, outcome));
    let flags = ["--format", "json", "--fail-on", "never"];

    let project = Project::with_bug();
    project.model.always(Stage::Review, Reply::outage());
    check(project.review(&flags).await, Outcome::Failed);

    let project = Project::with_bug().env("REVIEW_MAX_CHANGED_LINES", "1");
    check(project.review(&flags).await, Outcome::Declined);

    let project = Project::with_bug().env("AI_MODEL", "").env("AI_API_KEY", "wrong");
    check(project.review(&flags).await, Outcome::Failed);

    let project = Project::with_bug().env("REVIEW_BLOCKING_STRICTNESS", "strict");
    project.finds([bug()]);
    project.model.always(Stage::Verify, Reply::outage());
    check(project.review(&flags).await, Outcome::Partial);
    assert_eq!(project.review(&[]).await.status, 1);
}

#[tokio::test]
async fn flags_that_contradict_each_other_are_refused() {
    let project = Project::with_bug();
    for (flags, phrase) in [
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
        assert_contains(
            project.review(&flags.split(' ').collect::<Vec<_>>()).await.refusal(),
            phrase,
        );
    }
    assert!(project.model.calls().is_empty());
}

#[tokio::test]
async fn one_message_names_every_wrong_setting() {
    let project = Project::with_bug().env("REVIEW_MIN_RISK", "some").env("AI_TIMEOUT", "soon");
    let run = project.review(&["--pr", "https://github.com/a/b/pull/x"]).await;
    for name in ["REVIEW_MIN_RISK", "AI_TIMEOUT", "GITHUB_TOKEN", "--pr"] {
        assert_contains(run.refusal(), name);
    }
}

#[tokio::test]
async fn an_env_file_in_the_checkout_is_read_only_if_it_is_named() {
    let project = Project::with_bug();
    let lines: Vec<_> = project.model.env().iter().map(|(k, v)| format!("{k}={v}\n")).collect();
    project.repo.write(".env", lines.concat());
    let user = Nitless::default().in_folder(project.repo.path());
    assert_contains(user.run(&["review"]).await.refusal(), "AI_BASE_URL");
    for args in [["review", "--env-file", ".env"], ["--env-file", ".env", "review"]] {
        assert_eq!(user.run(&args).await.status, 0);
    }
}

#[tokio::test]
async fn quiet_prints_the_result_alone() {
    let project = Project::with_bug();
    project.model.once(Stage::Review, Reply::rate_limit());
    let quiet = project.review(&["--quiet"]).await;
    assert_contains(&quiet.stdout, "no findings");
    assert_eq!(quiet.stderr, "");
    // Standard error is no terminal here, so it gets no bar.
    assert_eq!(
        project.review(&["--no-cache"]).await.stderr,
        "Reviewing 1 changed file with scripted-model\n"
    );
}

#[tokio::test]
async fn an_estimate_makes_no_model_call() {
    let project = Project::with_bug();
    assert_contains(&project.review(&["--estimate"]).await.stdout, "Cost:     unknown");

    let project = project.env("AI_MODELS", "{scripted-model: {input-per-1m: 1, output-per-1m: 2}}");
    let run = project.review(&["--estimate", "--format", "json"]).await;
    let estimate: Value = serde_json::from_str(&run.stdout).unwrap();
    assert_eq!(
        (run.status, &estimate["calls"], &estimate["max_calls"]),
        (0, &1.into(), &13.into())
    );
    assert!(estimate["min_cost_usd"].as_f64().unwrap() > 0.0);
    assert!(project.model.calls().is_empty());
}

#[tokio::test]
async fn a_closed_pipe_does_not_change_the_exit_status() {
    let (project, gate) = (Project::with_bug(), Gate::default());
    project.model.always(Stage::Review, Reply::review([bug()]).behind(&gate));
    let mut child = project.user.command(&["review", "--quiet"]).spawn().unwrap();
    drop(child.stdout.take());
    gate.open();
    let output = child.wait_with_output().await.unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(1), Vec::new()));
}

#[tokio::test]
async fn an_interrupted_review_cleans_up() {
    let (project, gate) = (Project::with_bug(), Gate::default());
    project.model.always(Stage::Review, Reply::clean().behind(&gate));
    let temporary = tempfile::tempdir().unwrap();
    let mut child =
        project.user.command(&["review"]).env("TMPDIR", temporary.path()).spawn().unwrap();
    project.model.wait_for_calls(1).await;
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
