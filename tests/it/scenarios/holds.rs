//! Which checks hold a verdict, and what releases it.

use nitless_tests::scenario::posts;

use super::{ALWAYS, BUG, FINE, MINUTE, call_counts, pay, push, shop, unreviewed};

const HELD: &str = "summary, check neutral";
const APPROVED: &str = "APPROVED, summary, check success";

#[tokio::test]
async fn a_forks_check_or_status_releases_a_hold_whose_timer_has_stopped() {
    for is_status in [false, true] {
        let (bot, repo) = shop(&[ALWAYS]).await;
        let pull = repo.pull().fork().open(pay(&[FINE]));
        let report = |running: bool| match (is_status, running) {
            (true, true) => repo.set_status(&pull.head(), "test", "pending"),
            (true, false) => repo.set_status(&pull.head(), "test", "success"),
            (false, true) => pull.set_check("test", "queued"),
            (false, false) => pull.set_check("test", "success"),
        };
        report(true);
        bot.notify_and_settle(&pull, "opened").await;
        assert_eq!(posts(&pull), HELD);
        let bot = bot.restart(&[ALWAYS]).await;
        bot.deliver_and_wait(&report(false)).await;
        assert_eq!((posts(&pull).as_str(), call_counts(&bot)), (APPROVED, (1, 0)));
    }
}

/// A required check that has not started counts as pending.
#[tokio::test]
async fn only_required_checks_hold_a_verdict() {
    let (bot, pull) = unreviewed(&[ALWAYS], &[FINE]).await;
    let repo = pull.repo();
    repo.require_by_ruleset("Nitless", None);
    repo.require_by_ruleset("test", None);
    repo.require_by_protection("lint");
    pull.set_check("optional", "failure");
    pull.set_check("test", "success");
    bot.notify_and_wait(&pull, "opened").await;
    assert_eq!(pull.checks()[0].title, "No findings; waiting for CI");
    bot.deliver_and_wait(&repo.set_status(&pull.head(), "lint", "success")).await;
    assert_eq!(posts(&pull), APPROVED);
}

#[tokio::test]
async fn a_suite_that_stays_queued_holds_nothing_unless_its_check_is_required() {
    for (is_required, expected) in [(false, APPROVED), (true, HELD)] {
        let (bot, pull) = unreviewed(&[ALWAYS], &[FINE]).await;
        if is_required {
            pull.repo().require_by_ruleset("deploy", Some(7));
        }
        pull.set_check("test", "success");
        bot.deliver_and_wait(&pull.queue_suite(7)).await;
        bot.notify_and_settle(&pull, "opened").await;
        assert_eq!(posts(&pull), expected);
    }
}

#[tokio::test]
async fn a_required_check_from_the_wrong_app_does_not_count() {
    let (bot, pull) = unreviewed(&[ALWAYS], &[FINE]).await;
    pull.repo().require_by_ruleset("test", Some(7));
    pull.set_check("test", "success");
    bot.notify_and_wait(&pull, "opened").await;
    assert_eq!(posts(&pull), HELD);
}

#[tokio::test]
async fn unreadable_branch_rules_hold_the_verdict_unless_the_plan_has_none() {
    for (status, expected) in [(403, APPROVED), (502, HELD)] {
        let (bot, pull) = unreviewed(&[ALWAYS], &[FINE]).await;
        bot.github.on("GET", "/rules/branches/main").always().fail(status);
        bot.notify(&pull, "opened").await;
        bot.wait(MINUTE / 3).await;
        assert_eq!(posts(&pull), expected);
    }
}

/// Results of CI then cost no request to GitHub.
#[tokio::test]
async fn a_push_ends_the_hold() {
    let (bot, pull) = unreviewed(&[ALWAYS], &[FINE]).await;
    let held = pull.head();
    pull.set_check("test", "queued");
    bot.notify_and_wait(&pull, "opened").await;
    push(&bot, &pull, &[BUG]).await;
    let requests = bot.github.requests().len();
    bot.deliver_and_wait(&pull.repo().set_check(&held, "test", "success")).await;
    bot.deliver_and_wait(&pull.set_check("test", "success")).await;
    assert_eq!(posts(&pull), "CHANGES_REQUESTED+1, summary, check failure");
    assert_eq!(bot.github.requests().len(), requests);
}
