//! `/pause` stops reviews, and never passes the check of a head that was not read.

use nitless_tests::github::{AUTHOR, Pull};
use nitless_tests::scenario::{Scenario, posts};

use super::{
    BUG, FINE, MAINTAINER, MINUTE, assert_contains, call_counts, conclusion, pay, push, reviewed,
    shop, unreviewed,
};

/// A pull request that passed, was paused by its author, and then got a bug.
async fn paused_and_pushed() -> (Scenario, Pull) {
    let (bot, pull) = reviewed(&[], &[FINE]).await;
    bot.comment(&pull, AUTHOR, "/pause").await;
    push(&bot, &pull, &[BUG]).await;
    (bot, pull)
}

#[tokio::test]
async fn a_push_during_a_pause_needs_action_whoever_paused() {
    for login in [AUTHOR, MAINTAINER, "guest"] {
        let settings = [("REVIEW_MANUAL_TRIGGER_ALLOWED_LOGINS", "guest")];
        let (bot, pull) = reviewed(&settings, &[FINE]).await;
        bot.comment(&pull, login, "/pause").await;
        push(&bot, &pull, &[BUG]).await;
        assert_eq!(posts(&pull), "summary, check action_required", "{login}");
        assert_contains(&pull.checks()[0].summary, "`/resume`");
    }
}

#[tokio::test]
async fn a_pause_that_stops_the_first_review_needs_action() {
    let (bot, pull) = unreviewed(&[], &[BUG]).await;
    bot.notify(&pull, "opened").await;
    bot.comment(&pull, AUTHOR, "/pause").await;
    assert_eq!((conclusion(&pull).as_str(), call_counts(&bot)), ("action_required", (0, 0)));
}

#[tokio::test]
async fn reopening_does_not_pass_a_paused_head() {
    let (bot, pull) = paused_and_pushed().await;
    pull.close();
    bot.notify_and_settle(&pull, "closed").await;
    pull.reopen();
    bot.notify_and_settle(&pull, "reopened").await;
    assert_eq!(conclusion(&pull), "action_required");
}

#[tokio::test]
async fn a_new_base_during_a_pause_needs_action() {
    let (bot, pull) = reviewed(&[], &[FINE]).await;
    bot.comment(&pull, AUTHOR, "/pause").await;
    pull.repo().commit_to("release", [("VERSION", "1\n")]);
    pull.retarget("release");
    bot.notify_and_settle(&pull, "edited").await;
    assert_eq!(conclusion(&pull), "action_required");
}

#[tokio::test]
async fn a_second_pull_request_does_not_pass_a_paused_head() {
    let (bot, pull) = paused_and_pushed().await;
    let second = pull.repo().pull().author("renovate[bot]").open_from(&pull.head());
    bot.notify_and_settle(&second, "opened").await;
    assert_eq!(posts(&second), "check action_required, check action_required");
}

#[tokio::test]
async fn the_merge_queue_does_not_pass_a_paused_head() {
    let (bot, pull) = paused_and_pushed().await;
    let (commit, webhook) = pull.enqueue();
    bot.deliver_and_wait(&webhook).await;
    assert_eq!(pull.repo().checks(&commit)[0].conclusion.as_deref(), Some("action_required"));
}

#[tokio::test]
async fn only_another_writer_can_override_a_paused_head() {
    let (bot, pull) = paused_and_pushed().await;
    for login in [AUTHOR, "stranger"] {
        bot.comment(&pull, login, "/override Urgent.").await;
        assert_eq!(conclusion(&pull), "action_required", "{login}");
    }
    bot.comment(&pull, MAINTAINER, "/override I read it.").await;
    assert_eq!(conclusion(&pull), "neutral");
    for phrase in [MAINTAINER, "I read it."] {
        assert_contains(&pull.checks()[0].summary, phrase);
    }
}

#[tokio::test]
async fn the_override_of_a_paused_head_does_not_pass_the_next() {
    let (bot, pull) = paused_and_pushed().await;
    let late = pull.comment(MAINTAINER, "/override Again.");
    pull.set_last_comment_time(bot.now());
    bot.comment(&pull, MAINTAINER, "/override I read it.").await;
    bot.wait(MINUTE).await;
    push(&bot, &pull, &[BUG, FINE]).await;
    bot.deliver_and_wait(&late).await;
    assert_eq!(conclusion(&pull), "action_required");
}

#[tokio::test]
async fn the_override_of_a_paused_head_does_not_pass_an_earlier_blocker() {
    let (bot, pull) = reviewed(&[], &[BUG]).await;
    bot.comment(&pull, AUTHOR, "/pause").await;
    push(&bot, &pull, &[BUG, FINE]).await;
    let reply = bot.comment(&pull, MAINTAINER, "/override Urgent.").await;
    assert_contains(&reply, "A blocking finding is open");
    assert_eq!(conclusion(&pull), "failure");
}

#[tokio::test]
async fn a_head_that_the_operator_filters_out_is_skipped_during_a_pause_too() {
    let (bot, repo) = shop(&[("WEBHOOK_SKIP_DRAFTS", "true")]).await;
    let pull = repo.pull().draft().open(pay(&[FINE]));
    bot.notify_and_settle(&pull, "opened").await;
    bot.comment(&pull, AUTHOR, "/pause").await;
    push(&bot, &pull, &[BUG]).await;
    assert_eq!(conclusion(&pull), "skipped");
    pull.set_draft(false);
    bot.notify_and_settle(&pull, "ready_for_review").await;
    assert_eq!(conclusion(&pull), "action_required");
}

#[tokio::test]
async fn a_pause_does_not_undo_a_review_that_a_maintainer_asked_for() {
    let (bot, pull) = reviewed(&[("REVIEW_TRIGGER", "request")], &[BUG]).await;
    for (login, command) in [(MAINTAINER, "/review"), (AUTHOR, "/pause")] {
        bot.deliver(&pull.comment(login, command)).await;
    }
    bot.settle().await;
    push(&bot, &pull, &[BUG, FINE]).await;
    assert_eq!(conclusion(&pull), "action_required");
    bot.comment(&pull, AUTHOR, "/resume").await;
    assert_eq!(conclusion(&pull), "failure");
}

#[tokio::test]
async fn a_paused_head_blocks_nothing_where_the_bot_only_advises() {
    let (bot, pull) = reviewed(&[("REVIEW_EVENT", "comment")], &[FINE]).await;
    bot.comment(&pull, AUTHOR, "/pause").await;
    push(&bot, &pull, &[BUG]).await;
    assert_eq!(conclusion(&pull), "neutral");
}
