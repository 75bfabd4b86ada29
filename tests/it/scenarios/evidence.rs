//! A review that waits for what CI finds, and reads it.

use nitless_tests::scenario::{posts, summary};

use super::{FINE, MINUTE, assert_contains, call_counts, configured, prompt};

const COVERAGE: (&str, &str) = ("REVIEW_PATCH_COVERAGE_ENABLED", "true");
const NAMES_ONE: &str = "review: {coverage-artifact: coverage-report}";
const REPORT: [(&str, &str); 1] =
    [("out/lcov.info", "SF:/build/shop/src/pay.rs\nDA:1,4\nDA:2,0\nend_of_record\n")];
const CLEAN: &str = "summary, check success";

#[tokio::test]
async fn a_review_waits_for_its_artifact_across_a_restart() {
    let (bot, pull) = configured(&[COVERAGE], NAMES_ONE, &[FINE]).await;
    pull.start_workflow();
    bot.notify(&pull, "opened").await;
    bot.wait(5 * MINUTE).await;
    assert_eq!(
        (pull.checks()[0].title.as_str(), call_counts(&bot)),
        ("Waiting for CI's results", (0, 0))
    );

    let bot = bot.restart(&[COVERAGE]).await;
    pull.upload("coverage-report", &REPORT);
    bot.wait(2 * MINUTE).await;
    assert_eq!((posts(&pull).as_str(), call_counts(&bot)), (CLEAN, (1, 0)));
    assert_contains(&prompt(&bot), "=== src/pay.rs\nNo test ran these added lines: 2\n");
    assert_contains(&summary(&pull), "the tests ran 0 of the 1 added lines");
}

/// Also checks that the summary says what was missing.
#[tokio::test]
async fn the_wait_ends_at_the_earlier_deadline() {
    for (wait, minutes) in [("3m", 3), ("2h", 20)] {
        let (bot, pull) =
            configured(&[], &format!("evidence: {{artifacts: tests, wait: {wait}}}"), &[FINE])
                .await;
        pull.start_workflow();
        bot.notify(&pull, "opened").await;
        bot.wait((2 * minutes - 1) * MINUTE / 2).await;
        assert_eq!(call_counts(&bot), (0, 0));
        bot.wait(MINUTE).await;
        assert_contains(
            &summary(&pull),
            "The evidence in `tests` was not read: CI had not uploaded it in time.",
        );
    }
}

#[tokio::test]
async fn a_review_does_not_wait_for_an_artifact_that_is_impossible_or_unneeded() {
    for (settings, file, is_running, note) in [
        (&[COVERAGE][..], NAMES_ONE, false, "this commit has no such artifact"),
        (&[], NAMES_ONE, true, "No findings"),
        (&[], "evidence: {artifacts: [{name: a, optional: true}]}", true, "No findings"),
    ] {
        let (bot, pull) = configured(settings, file, &[FINE]).await;
        pull.start_workflow();
        if !is_running {
            pull.end_workflow();
        }
        bot.notify_and_wait(&pull, "opened").await;
        assert_contains(&summary(&pull), note);
    }
}

#[tokio::test]
async fn a_glob_takes_every_artifact_of_the_current_head_only() {
    let (bot, pull) =
        configured(&[], "evidence: {artifacts: [{name: 'lint-*', kind: lint}]}", &[FINE]).await;
    pull.start_workflow();
    pull.upload("lint-old", &[("a.txt", "src/pay.rs:2:1: stale")]);
    pull.push([("README.md", "A shop.\n")]);
    pull.start_workflow();
    pull.upload("lint-a", &[("a.txt", "src/pay.rs:2:1: first")]);
    bot.notify_and_wait(&pull, "opened").await;
    pull.upload("lint-b", &[("b.txt", "src/pay.rs:2:1: second")]);
    pull.end_workflow();
    bot.settle().await;
    assert_contains(&prompt(&bot), "=== src/pay.rs\nLine 2: first\nLine 2: second\n<<<end");
}

/// Also checks that their text is redacted.
#[tokio::test]
async fn a_review_waits_for_failing_checks() {
    let (bot, pull) = configured(&[], "evidence: {failing-checks: true}", &[FINE]).await;
    pull.set_check("test", "in_progress");
    bot.notify_and_wait(&pull, "opened").await;
    assert_eq!(call_counts(&bot), (0, 0));
    pull.fail_job("test", &format!("expected 12, with {}", super::fake_token()));
    bot.wait(2 * MINUTE).await;
    assert_contains(
        &prompt(&bot),
        "The check `test` failed: .github:1: expected 12, with <REDACTED:",
    );
}

#[tokio::test]
async fn a_missing_permission_to_read_artifacts_is_named_in_the_summary() {
    let (bot, pull) = configured(&[COVERAGE], NAMES_ONE, &[FINE]).await;
    bot.github.revoke("actions");
    bot.notify_and_wait(&pull, "opened").await;
    assert_contains(&summary(&pull), "needs the permission to read Actions");
}

#[tokio::test]
async fn a_download_that_fails_for_a_while_is_tried_again_before_the_model_is_paid() {
    let (bot, pull) = configured(&[COVERAGE], NAMES_ONE, &[FINE]).await;
    pull.start_workflow();
    pull.upload("coverage-report", &REPORT);
    bot.github.on("GET", "/zip").times(3).fail(502);
    bot.notify_and_settle(&pull, "opened").await;
    assert_eq!(call_counts(&bot), (1, 0));
    assert_contains(&prompt(&bot), "No test ran");
}

#[tokio::test]
async fn a_requested_review_uses_the_current_evidence_settings() {
    let (bot, pull) = configured(&[COVERAGE], "", &[FINE]).await;
    pull.start_workflow();
    pull.upload("coverage-report", &REPORT);
    bot.notify_and_settle(&pull, "opened").await;
    pull.repo().commit([(super::FILE, NAMES_ONE)]);
    bot.comment(&pull, super::MAINTAINER, "/review").await;
    assert_contains(&prompt(&bot), "No test ran");
}
