//! An ignored account's pull request is skipped only while all of it is that account's work.

use nitless_tests::github::{AUTHOR, Pull};
use nitless_tests::scenario::Scenario;

use super::{BUG, FINE, FLAW, call_counts, conclusion, pay, push, shop};

const BOT: &str = "dependabot[bot]";

/// An ignored bot's pull request, after it was skipped. Without `has_record`, GitHub keeps no record of pushes, as in
/// older versions.
async fn skipped(has_record: bool) -> (Scenario, Pull) {
    let (bot, repo) = shop(&[]).await;
    if !has_record {
        bot.github.on("GET", "/activity").always().fail(404);
    }
    let pull = repo.pull().author(BOT).open(pay(&[FINE]));
    bot.notify_and_settle(&pull, "opened").await;
    assert_eq!(conclusion(&pull), "skipped");
    (bot, pull)
}

#[tokio::test]
async fn a_persons_push_is_reviewed() {
    for has_record in [true, false] {
        for push_as in [Pull::push_as, Pull::force_push_as] {
            let (bot, pull) = skipped(has_record).await;
            push_as(&pull, AUTHOR, pay(&[BUG]));
            bot.notify_and_settle(&pull, "synchronize").await;
            assert_eq!(conclusion(&pull), "failure");
        }
    }
}

#[tokio::test]
async fn the_bots_own_pushes_are_skipped() {
    for has_record in [true, false] {
        let (bot, pull) = skipped(has_record).await;
        push(&bot, &pull, &[FLAW]).await;
        pull.force_push(pay(&[FINE, FINE]));
        bot.notify_and_settle(&pull, "synchronize").await;
        assert_eq!((conclusion(&pull).as_str(), call_counts(&bot)), ("skipped", (0, 0)));
    }
}

#[tokio::test]
async fn a_persons_push_whose_webhook_was_lost_is_reviewed_at_the_bots_next_push() {
    for has_record in [true, false] {
        let (bot, pull) = skipped(has_record).await;
        pull.push_as(AUTHOR, pay(&[BUG]));
        pull.push([("VERSION", "2\n")]);
        bot.notify_and_settle(&pull, "synchronize").await;
        assert_eq!(conclusion(&pull), "failure");
    }
}

#[tokio::test]
async fn a_persons_push_that_overtakes_the_opening_webhook_is_reviewed() {
    let (bot, repo) = shop(&[]).await;
    let pull = repo.pull().author(BOT).open(pay(&[FINE]));
    let opened = pull.webhook("opened");
    pull.push_as(AUTHOR, pay(&[BUG]));
    bot.deliver_and_wait(&opened).await;
    assert_eq!(conclusion(&pull), "failure");
}

#[tokio::test]
async fn a_lost_webhook_of_the_bots_own_push_costs_no_review() {
    let (bot, pull) = skipped(true).await;
    pull.push(pay(&[FLAW]));
    push(&bot, &pull, &[FINE, FINE]).await;
    assert_eq!((conclusion(&pull).as_str(), call_counts(&bot)), ("skipped", (0, 0)));
}

#[tokio::test]
async fn an_outage_of_the_record_of_pushes_is_waited_out() {
    let (bot, pull) = skipped(true).await;
    bot.github.on("GET", "/activity").always().fail(502);
    pull.push(pay(&[FLAW]));
    bot.notify_and_wait(&pull, "synchronize").await;
    assert_eq!(pull.checks(), []);
    bot.github.clear_faults();
    bot.settle().await;
    assert_eq!(conclusion(&pull), "skipped");
}

#[tokio::test]
async fn a_new_base_that_brings_in_a_persons_code_is_reviewed() {
    let (bot, repo) = shop(&[]).await;
    repo.commit_to("feature", pay(&[BUG]));
    let pull = repo.pull().author(BOT).base("feature").open([("VERSION", "2\n")]);
    bot.notify_and_settle(&pull, "opened").await;
    pull.retarget("main");
    bot.notify_and_settle(&pull, "edited").await;
    assert_eq!(conclusion(&pull), "failure");
}
