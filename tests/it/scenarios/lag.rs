//! GitHub's API can lag behind its webhooks, and behind the tokens that it has just made.

use nitless_tests::github::Pull;
use nitless_tests::scenario::{Scenario, posts};
use nitless_tests::shop::REVIEWED;

use super::{
    BUG, FINE, FLAW, MINUTE, SECOND, call_counts, conclusion, pay, reviewed, shop, unreviewed,
};

/// Somebody pushes, and the API gives the former head for two minutes after the webhook.
async fn push_with_lag(bot: &Scenario, pull: &Pull, line: &str) {
    let (old, new) = (pull.head(), pull.push(pay(&[line])));
    let webhook = pull.webhook("synchronize");
    pull.show_head(&old);
    bot.deliver(&webhook).await;
    bot.wait(2 * MINUTE).await;
    pull.show_head(&new);
    bot.settle().await;
}

#[tokio::test]
async fn a_head_that_the_api_shows_late_is_reviewed() {
    let (bot, pull) = reviewed(&[], &[FINE]).await;
    push_with_lag(&bot, &pull, BUG).await;
    assert_eq!(posts(&pull), REVIEWED);
}

#[tokio::test]
async fn a_head_that_the_api_shows_late_is_reviewed_after_a_failed_read() {
    let (bot, pull) = reviewed(&[], &[FINE]).await;
    bot.github.on("GET", "/pulls/1").times(3).fail(502);
    push_with_lag(&bot, &pull, BUG).await;
    assert_eq!(posts(&pull), REVIEWED);
}

#[tokio::test]
async fn an_older_webhook_that_the_api_agrees_with_does_not_end_the_wait() {
    let (bot, pull) = reviewed(&[], &[FINE]).await;
    let (older, older_webhook) = (pull.push(pay(&[FLAW])), pull.webhook("synchronize"));
    let (newer, newer_webhook) = (pull.push(pay(&[BUG])), pull.webhook("synchronize"));
    pull.show_head(&older);
    bot.deliver_and_wait(&newer_webhook).await;
    bot.deliver_and_wait(&older_webhook).await;
    pull.show_head(&newer);
    bot.settle().await;
    assert_eq!(conclusion(&pull), "failure");
}

#[tokio::test]
async fn a_late_webhook_costs_only_four_more_reads() {
    let (bot, pull) = reviewed(&[], &[FINE]).await;
    pull.push(pay(&[FLAW]));
    let late = pull.webhook("synchronize");
    super::push(&bot, &pull, &[BUG]).await;
    let (reads, paid) = (bot.github.count("GET", "/pulls/1"), call_counts(&bot));
    bot.deliver(&late).await;
    bot.settle().await;
    assert_eq!((bot.github.count("GET", "/pulls/1") - reads, call_counts(&bot)), (1 + 4, paid));
}

#[tokio::test]
async fn a_webhook_that_the_api_agrees_with_is_read_once() {
    let (bot, pull) = reviewed(&[], &[FINE]).await;
    let reads = bot.github.count("GET", "/pulls/1");
    bot.notify_and_settle(&pull, "reopened").await;
    assert_eq!(bot.github.count("GET", "/pulls/1") - reads, 1);
}

#[tokio::test]
async fn a_pull_request_that_the_api_shows_late_as_ready_or_open_is_reviewed() {
    for action in ["ready_for_review", "reopened"] {
        let (bot, pull) = unreviewed(&[("WEBHOOK_SKIP_DRAFTS", "true")], &[BUG]).await;
        if action == "reopened" {
            pull.close();
        } else {
            pull.set_draft(true);
        }
        bot.notify_and_wait(&pull, action).await;
        pull.reopen();
        pull.set_draft(false);
        bot.settle().await;
        assert_eq!(call_counts(&bot), (1, 1), "{action}");
    }
}

#[tokio::test]
async fn a_base_that_the_api_shows_late_starts_a_round() {
    let (bot, pull) = reviewed(&[], &[FINE]).await;
    pull.repo().commit_to("release", [("notes.txt", "Notes.\n")]);
    pull.retarget("release");
    let webhook = pull.webhook("edited");
    pull.retarget("main");
    bot.deliver_and_wait(&webhook).await;
    pull.retarget("release");
    bot.settle().await;
    assert_eq!(pull.checks().len(), 2);
}

#[tokio::test]
async fn an_ignored_authors_former_head_is_not_reviewed_while_the_api_lags() {
    let (bot, repo) = shop(&[]).await;
    let pull = repo.pull().author("dependabot[bot]").open(pay(&[FINE]));
    bot.notify_and_settle(&pull, "opened").await;
    push_with_lag(&bot, &pull, FLAW).await;
    assert_eq!((posts(&pull).as_str(), call_counts(&bot)), ("check skipped", (0, 0)));
}

#[tokio::test]
async fn a_review_is_made_at_once_with_tokens_that_are_refused_at_first() {
    for status in [401, 403] {
        let (bot, pull) = unreviewed(&[], &[BUG]).await;
        bot.github.refuse_new_tokens(status, 2);
        bot.notify(&pull, "opened").await;
        bot.wait(SECOND).await;
        assert_eq!(posts(&pull), REVIEWED, "{status}");
    }
}

#[tokio::test]
async fn a_review_whose_token_is_refused_for_longer_is_made_again() {
    let (bot, pull) = unreviewed(&[], &[BUG]).await;
    bot.github.on("GET", "/files").always().fail(403);
    bot.notify_and_wait(&pull, "opened").await;
    bot.github.clear_faults();
    bot.settle().await;
    assert_eq!(call_counts(&bot), (1, 1));
}
