//! The base branch is rewritten under a pull request whose head stays.

use nitless_tests::github::{AUTHOR, Pull};
use nitless_tests::model::{Reply, Stage};
use nitless_tests::scenario::{Scenario, seen};
use nitless_tests::webhook::Delivery;

use super::{ALWAYS, BUG, FINE, MINUTE, bill, conclusion, pay, reviewed, shop};

/// An approved pull request whose base held a bug, and has just been force-pushed to drop it. The
/// bug is then the pull request's. Gives the `push` event too.
async fn rewritten() -> (Scenario, Pull, Delivery) {
    let (bot, repo) = shop(&[ALWAYS]).await;
    let before = repo.head();
    repo.commit(pay(&[BUG]));
    let pull = repo.open([("src/tax.rs", "tax();\n")]);
    bot.model.once(Stage::Review, Reply::clean());
    bot.play(&pull, "opened").await;
    assert_eq!(seen(&pull), "APPROVED, summary, check success");
    (bot, pull, repo.reset("main", &before))
}

#[tokio::test]
async fn a_force_push_of_the_base_that_adds_a_file_to_the_diff_starts_a_round() {
    let (bot, pull, push) = rewritten().await;
    pull.repo().refresh_diffs();
    bot.hear(&push).await;
    assert_eq!(
        seen(&pull),
        "DISMISSED, CHANGES_REQUESTED+1, summary, check success, check failure"
    );
}

#[tokio::test]
async fn any_later_event_makes_up_for_a_lost_webhook_of_the_force_push() {
    let (bot, pull, _) = rewritten().await;
    pull.repo().refresh_diffs();
    bot.play(&pull, "labeled").await;
    assert_eq!(conclusion(&pull), "failure");
}

#[tokio::test]
async fn a_diff_that_gains_a_file_under_a_stale_base_commit_starts_a_round() {
    let (bot, pull, _) = rewritten().await;
    pull.freeze_base_sha();
    pull.repo().refresh_diffs();
    bot.play(&pull, "synchronize").await;
    assert_eq!(conclusion(&pull), "failure");
}

#[tokio::test]
async fn a_new_merge_base_starts_a_round_though_the_diff_has_the_same_files() {
    let (bot, repo) = shop(&[]).await;
    let before = repo.head();
    repo.commit(pay(&[FINE]));
    let pull = repo.open(pay(&[FINE, "done();"]));
    bot.play(&pull, "opened").await;
    let _lost = repo.reset("main", &before);
    repo.refresh_diffs();
    bot.play(&pull, "labeled").await;
    assert_eq!(bill(&bot), (2, 0));
}

#[tokio::test]
async fn a_diff_that_follows_the_force_push_late_is_reviewed() {
    let (bot, pull, push) = rewritten().await;
    bot.hear(&push).await;
    pull.repo().refresh_diffs();
    bot.wait(5 * MINUTE).await;
    assert_eq!(conclusion(&pull), "failure");
}

#[tokio::test]
async fn a_force_push_of_the_base_during_a_pause_needs_action() {
    let (bot, pull, push) = rewritten().await;
    bot.say(&pull, AUTHOR, "/pause").await;
    pull.repo().refresh_diffs();
    bot.hear(&push).await;
    assert_eq!(conclusion(&pull), "action_required");
}

#[tokio::test]
async fn new_commits_on_the_base_start_no_round() {
    let (bot, pull) = reviewed(&[ALWAYS], &[FINE]).await;
    pull.repo().commit([("VERSION", "2\n")]);
    pull.repo().refresh_diffs();
    bot.play(&pull, "labeled").await;
    assert_eq!(seen(&pull), "APPROVED, summary, check success");
}

#[tokio::test]
async fn a_force_push_of_another_branch_starts_no_round() {
    let (bot, pull) = reviewed(&[ALWAYS], &[FINE]).await;
    pull.repo().commit_to("other", [("VERSION", "2\n")]);
    bot.hear(&pull.repo().reset("other", &pull.repo().head())).await;
    assert_eq!(seen(&pull), "APPROVED, summary, check success");
}

#[tokio::test]
async fn a_force_push_of_the_base_that_leaves_the_diff_alone_costs_no_call() {
    let (bot, pull) = reviewed(&[], &[FINE]).await;
    let before = pull.repo().head();
    pull.repo().commit([("VERSION", "2\n")]);
    bot.hear(&pull.repo().reset("main", &before)).await;
    bot.settle().await;
    assert_eq!((conclusion(&pull).as_str(), bill(&bot)), ("success", (1, 0)));
}

#[tokio::test]
async fn a_comparison_that_always_fails_counts_as_a_new_merge_base() {
    let (bot, pull) = reviewed(&[], &[FINE]).await;
    let old_base = pull.repo().head();
    pull.repo().commit([("README.md", "A shop.\n")]);
    pull.repo().refresh_diffs();
    bot.github.on("GET", &format!("/compare/{old_base}...{}", pull.head())).always().fail(500);
    bot.play(&pull, "labeled").await;
    assert_eq!(seen(&pull), "summary, check success, check success");
}
