//! The base branch is rewritten under a pull request whose head stays.

use nitless_tests::github::{AUTHOR, Pull};
use nitless_tests::model::{Reply, Stage};
use nitless_tests::scenario::{Scenario, posts};
use nitless_tests::webhook::Delivery;

use super::{ALWAYS, BUG, FINE, MINUTE, call_counts, conclusion, pay, reviewed, shop};

/// An approved pull request whose base held a bug, and has just been force-pushed to drop it. The
/// bug is then the pull request's. Gives the `push` event too.
async fn rewritten() -> (Scenario, Pull, Delivery) {
    let (bot, repo) = shop(&[ALWAYS]).await;
    let before = repo.head();
    repo.commit(pay(&[BUG]));
    let pull = repo.open([("src/tax.rs", "tax();\n")]);
    bot.model.once(Stage::Review, Reply::clean());
    bot.notify_and_settle(&pull, "opened").await;
    assert_eq!(posts(&pull), "APPROVED, summary, check success");
    (bot, pull, repo.reset("main", &before))
}

#[tokio::test]
async fn a_force_push_of_the_base_that_adds_a_file_to_the_diff_starts_a_round() {
    let (bot, pull, push) = rewritten().await;
    pull.repo().refresh_diffs();
    bot.deliver_and_wait(&push).await;
    assert_eq!(
        posts(&pull),
        "DISMISSED, CHANGES_REQUESTED+1, summary, check success, check failure"
    );
}

#[tokio::test]
async fn any_later_event_makes_up_for_a_lost_webhook_of_the_force_push() {
    let (bot, pull, _) = rewritten().await;
    pull.repo().refresh_diffs();
    bot.notify_and_settle(&pull, "labeled").await;
    assert_eq!(conclusion(&pull), "failure");
}

#[tokio::test]
async fn a_diff_that_gains_a_file_under_a_stale_base_commit_starts_a_round() {
    let (bot, pull, _) = rewritten().await;
    pull.freeze_base_sha();
    pull.repo().refresh_diffs();
    bot.notify_and_settle(&pull, "synchronize").await;
    assert_eq!(conclusion(&pull), "failure");
}

#[tokio::test]
async fn a_new_merge_base_starts_a_round_though_the_diff_has_the_same_files() {
    let (bot, repo) = shop(&[]).await;
    let before = repo.head();
    repo.commit(pay(&[FINE]));
    let pull = repo.open(pay(&[FINE, "done();"]));
    bot.notify_and_settle(&pull, "opened").await;
    let _lost = repo.reset("main", &before);
    repo.refresh_diffs();
    bot.notify_and_settle(&pull, "labeled").await;
    assert_eq!(call_counts(&bot), (2, 0));
}

#[tokio::test]
async fn a_diff_that_follows_the_force_push_late_is_reviewed() {
    let (bot, pull, push) = rewritten().await;
    bot.deliver_and_wait(&push).await;
    pull.repo().refresh_diffs();
    bot.wait(5 * MINUTE).await;
    assert_eq!(conclusion(&pull), "failure");
}

#[tokio::test]
async fn a_force_push_of_the_base_during_a_pause_needs_action() {
    let (bot, pull, push) = rewritten().await;
    bot.comment(&pull, AUTHOR, "/pause").await;
    pull.repo().refresh_diffs();
    bot.deliver_and_wait(&push).await;
    assert_eq!(conclusion(&pull), "action_required");
}

#[tokio::test]
async fn new_commits_on_the_base_start_no_round() {
    let (bot, pull) = reviewed(&[ALWAYS], &[FINE]).await;
    pull.repo().commit([("VERSION", "2\n")]);
    pull.repo().refresh_diffs();
    bot.notify_and_settle(&pull, "labeled").await;
    assert_eq!(posts(&pull), "APPROVED, summary, check success");
}

#[tokio::test]
async fn a_force_push_of_another_branch_starts_no_round() {
    let (bot, pull) = reviewed(&[ALWAYS], &[FINE]).await;
    pull.repo().commit_to("other", [("VERSION", "2\n")]);
    bot.deliver_and_wait(&pull.repo().reset("other", &pull.repo().head())).await;
    assert_eq!(posts(&pull), "APPROVED, summary, check success");
}

#[tokio::test]
async fn a_force_push_of_the_base_that_leaves_the_diff_alone_costs_no_call() {
    let (bot, pull) = reviewed(&[], &[FINE]).await;
    let before = pull.repo().head();
    pull.repo().commit([("VERSION", "2\n")]);
    bot.deliver_and_wait(&pull.repo().reset("main", &before)).await;
    bot.settle().await;
    assert_eq!((conclusion(&pull).as_str(), call_counts(&bot)), ("success", (1, 0)));
}

#[tokio::test]
async fn a_comparison_that_always_fails_counts_as_a_new_merge_base() {
    let (bot, pull) = reviewed(&[], &[FINE]).await;
    let old_base = pull.repo().head();
    pull.repo().commit([("README.md", "A shop.\n")]);
    pull.repo().refresh_diffs();
    bot.github.on("GET", &format!("/compare/{old_base}...{}", pull.head())).always().fail(500);
    bot.notify_and_settle(&pull, "labeled").await;
    assert_eq!(posts(&pull), "summary, check success, check success");
}
