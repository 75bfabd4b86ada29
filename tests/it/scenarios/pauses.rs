//! `/pause` stops reviews, and never passes the check of a head that was not read.

use nitless_tests::github::{AUTHOR, Pull};
use nitless_tests::scenario::{Scenario, seen};

use super::{
    BUG, FINE, MAINTAINER, MINUTE, assert_says, bill, conclusion, pay, proposal, push, reviewed,
    shop,
};

/// A pull request that passed, was paused by its author, and then got a bug.
async fn paused_and_pushed() -> (Scenario, Pull) {
    let (bot, pull) = reviewed(&[], &[FINE]).await;
    bot.say(&pull, AUTHOR, "/pause").await;
    push(&bot, &pull, &[BUG]).await;
    (bot, pull)
}

#[tokio::test]
async fn a_push_during_a_pause_needs_action_whoever_paused() {
    for login in [AUTHOR, MAINTAINER, "guest"] {
        let settings = [("REVIEW_MANUAL_TRIGGER_ALLOWED_LOGINS", "guest")];
        let (bot, pull) = reviewed(&settings, &[FINE]).await;
        bot.say(&pull, login, "/pause").await;
        push(&bot, &pull, &[BUG]).await;
        assert_eq!(seen(&pull), "summary, check action_required", "{login}");
        assert_says(&pull.checks()[0].summary, "`/resume`");
    }
}

#[tokio::test]
async fn a_pause_that_stops_the_first_review_needs_action() {
    let (bot, pull) = proposal(&[], &[BUG]).await;
    bot.tell(&pull, "opened").await;
    bot.say(&pull, AUTHOR, "/pause").await;
    assert_eq!((conclusion(&pull).as_str(), bill(&bot)), ("action_required", (0, 0)));
}

#[tokio::test]
async fn reopening_does_not_pass_a_paused_head() {
    let (bot, pull) = paused_and_pushed().await;
    pull.close();
    bot.play(&pull, "closed").await;
    pull.reopen();
    bot.play(&pull, "reopened").await;
    assert_eq!(conclusion(&pull), "action_required");
}

#[tokio::test]
async fn a_new_base_during_a_pause_needs_action() {
    let (bot, pull) = reviewed(&[], &[FINE]).await;
    bot.say(&pull, AUTHOR, "/pause").await;
    pull.repo().commit_to("release", [("VERSION", "1\n")]);
    pull.retarget("release");
    bot.play(&pull, "edited").await;
    assert_eq!(conclusion(&pull), "action_required");
}

#[tokio::test]
async fn a_second_pull_request_does_not_pass_a_paused_head() {
    let (bot, pull) = paused_and_pushed().await;
    let second = pull.repo().pull().author("renovate[bot]").open_from(&pull.head());
    bot.play(&second, "opened").await;
    assert_eq!(seen(&second), "check action_required, check action_required");
}

#[tokio::test]
async fn the_merge_queue_does_not_pass_a_paused_head() {
    let (bot, pull) = paused_and_pushed().await;
    let (commit, webhook) = pull.enqueue();
    bot.hear(&webhook).await;
    assert_eq!(pull.repo().checks(&commit)[0].conclusion.as_deref(), Some("action_required"));
}

#[tokio::test]
async fn only_another_writer_can_override_a_paused_head() {
    let (bot, pull) = paused_and_pushed().await;
    for login in [AUTHOR, "stranger"] {
        bot.say(&pull, login, "/override Urgent.").await;
        assert_eq!(conclusion(&pull), "action_required", "{login}");
    }
    bot.say(&pull, MAINTAINER, "/override I read it.").await;
    assert_eq!(conclusion(&pull), "neutral");
    for words in [MAINTAINER, "I read it."] {
        assert_says(&pull.checks()[0].summary, words);
    }
}

#[tokio::test]
async fn the_override_of_a_paused_head_does_not_pass_the_next() {
    let (bot, pull) = paused_and_pushed().await;
    let late = pull.comment(MAINTAINER, "/override Again.");
    pull.date_last_comment(bot.now());
    bot.say(&pull, MAINTAINER, "/override I read it.").await;
    bot.wait(MINUTE).await;
    push(&bot, &pull, &[BUG, FINE]).await;
    bot.hear(&late).await;
    assert_eq!(conclusion(&pull), "action_required");
}

#[tokio::test]
async fn the_override_of_a_paused_head_does_not_pass_an_earlier_blocker() {
    let (bot, pull) = reviewed(&[], &[BUG]).await;
    bot.say(&pull, AUTHOR, "/pause").await;
    push(&bot, &pull, &[BUG, FINE]).await;
    let reply = bot.say(&pull, MAINTAINER, "/override Urgent.").await;
    assert_says(&reply, "A blocking finding is open");
    assert_eq!(conclusion(&pull), "failure");
}

#[tokio::test]
async fn a_head_that_the_operator_filters_out_is_skipped_during_a_pause_too() {
    let (bot, repo) = shop(&[("WEBHOOK_SKIP_DRAFTS", "true")]).await;
    let pull = repo.pull().draft().open(pay(&[FINE]));
    bot.play(&pull, "opened").await;
    bot.say(&pull, AUTHOR, "/pause").await;
    push(&bot, &pull, &[BUG]).await;
    assert_eq!(conclusion(&pull), "skipped");
    pull.set_draft(false);
    bot.play(&pull, "ready_for_review").await;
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
    bot.say(&pull, AUTHOR, "/resume").await;
    assert_eq!(conclusion(&pull), "failure");
}

#[tokio::test]
async fn a_paused_head_blocks_nothing_where_the_bot_only_advises() {
    let (bot, pull) = reviewed(&[("REVIEW_EVENT", "comment")], &[FINE]).await;
    bot.say(&pull, AUTHOR, "/pause").await;
    push(&bot, &pull, &[BUG]).await;
    assert_eq!(conclusion(&pull), "neutral");
}
