//! However GitHub answers a post, there is one review, and the model is paid once.

use std::time::Duration;

use nitless_tests::github::{BOT, Pull};
use nitless_tests::model::{Reply, Stage, finding};
use nitless_tests::scenario::{Scenario, partition, posts, summary};

use super::{
    BUG, CREATES, FINE, FLAW, MINUTE, PAY, SECOND, assert_contains, bug, call_counts, fake_token,
    pay, push, reviewed, shop, unreviewed,
};

#[track_caller]
fn assert_posted_once(bot: &Scenario, pull: &Pull) {
    assert_eq!(posts(pull), "CHANGES_REQUESTED+1, summary, check failure");
    assert_eq!(call_counts(bot), (1, 1));
}

#[tokio::test]
async fn a_defect_in_two_files_gets_one_comment_that_shows_both_edits() {
    let (bot, repo) = shop(&[]).await;
    let text = format!("{BUG}\n");
    let pull = repo.open([(PAY, &*text), ("src/refund.rs", &text)]);
    let found = bug().replacement(FINE).also_at("src/refund.rs", BUG, FINE);
    bot.model.always(Stage::Review, Reply::review([found]));
    bot.notify_and_settle(&pull, "opened").await;
    assert_posted_once(&bot, &pull);
    let comment = pull.inline_comments().remove(0).body;
    assert_contains(&comment, "Also at:\n\n- [`src/refund.rs:1`](");
    assert_contains(&comment, "Suggested fix, in place of `src/refund.rs:1`");
    assert_eq!(comment.matches(FINE).count(), 2, "{comment}");
}

#[tokio::test]
async fn findings_that_cannot_go_inline_go_in_the_summary() {
    let (bot, repo) = shop(&[]).await;
    let file = |line: &str| format!("{line}\n{}let far = 1;\n", "// Filler.\n".repeat(30));
    repo.commit([(PAY, &*file(FINE))]);
    let pull = repo.open([(PAY, &*file(BUG))]);
    let outside = finding(PAY, 32, "let far = 1;").title("Outside any hunk").risk("medium");
    let unknown = finding("src/gone.rs", 1, "x();").title("On an unknown path").risk("low");
    bot.model.always(Stage::Review, Reply::review([bug(), outside, unknown]));
    bot.notify_and_settle(&pull, "opened").await;
    assert_eq!(posts(&pull), "CHANGES_REQUESTED+1, summary, check failure");
    assert_contains(&summary(&pull), "Unconfirmed claims (1)");
    assert_contains(&summary(&pull), "Outside any hunk");
    assert_contains(&summary(&pull), "On an unknown path");
}

#[tokio::test]
async fn a_create_that_was_stored_despite_its_502_is_found_at_once() {
    for path in CREATES {
        let (bot, pull) = unreviewed(&[], &[BUG]).await;
        bot.github.on("POST", path).store_then_fail(502);
        bot.notify(&pull, "opened").await;
        bot.wait(Duration::ZERO).await;
        assert_posted_once(&bot, &pull);
    }
}

#[tokio::test]
async fn a_create_that_is_stored_only_after_its_timeout_is_found_a_minute_later() {
    for path in CREATES {
        let (bot, pull) = unreviewed(&[], &[BUG]).await;
        let late = bot.github.on("POST", path).fail_then_store(504);
        bot.notify(&pull, "opened").await;
        bot.wait(59 * SECOND).await;
        bot.notify(&pull, "synchronize").await;
        late.release().await;
        bot.settle().await;
        assert_posted_once(&bot, &pull);
    }
}

#[tokio::test]
async fn a_create_that_was_not_stored_is_repeated() {
    for path in CREATES {
        let (bot, pull) = unreviewed(&[], &[BUG]).await;
        bot.github.on("POST", path).times(2).fail(503);
        bot.notify_and_settle(&pull, "opened").await;
        assert_posted_once(&bot, &pull);
    }
}

#[tokio::test]
async fn a_review_that_github_always_refuses_goes_in_the_summary() {
    let (bot, pull) = unreviewed(&[], &[BUG]).await;
    bot.github.on("POST", "/reviews").always().fail(502);
    bot.notify_and_settle(&pull, "opened").await;
    assert_eq!(posts(&pull), "summary, check failure");
    assert_eq!(bot.github.count("POST", "/reviews"), 10);
    assert_contains(&summary(&pull), "The review could not be submitted");
    assert_contains(&summary(&pull), "An empty input reaches this line");
}

#[tokio::test]
async fn a_rate_limit_is_waited_out_on_the_timer() {
    for (method, path) in [("POST", "/reviews"), ("GET", "/pulls/1"), ("GET", "/files")] {
        let (bot, pull) = unreviewed(&[], &[BUG]).await;
        bot.github.on(method, path).rate_limit(600);
        bot.notify(&pull, "opened").await;
        bot.wait(9 * MINUTE).await;
        assert_eq!(pull.reviews(), [], "{path}");
        bot.wait(MINUTE).await;
        assert_posted_once(&bot, &pull);
    }
}

#[tokio::test]
async fn a_leftover_pending_review_is_deleted() {
    let (bot, pull) = unreviewed(&[], &[BUG]).await;
    pull.review(BOT, "PENDING", "");
    bot.notify_and_settle(&pull, "opened").await;
    assert_posted_once(&bot, &pull);
}

#[tokio::test]
async fn findings_with_refused_anchors_move_to_the_summary() {
    let (bot, pull) = unreviewed(&[], &[BUG]).await;
    bot.github.on("POST", "/reviews").refuse(422, "Line could not be resolved");
    bot.notify_and_settle(&pull, "opened").await;
    assert_eq!(posts(&pull), "CHANGES_REQUESTED, summary, check failure");
    assert_contains(&summary(&pull), "An empty input reaches this line");
    assert_contains(&summary(&pull), "Line could not be resolved");
}

#[tokio::test]
async fn on_its_own_pull_request_the_bot_only_comments() {
    let (bot, repo) = shop(&[("REVIEW_APPROVE", "always")]).await;
    let pull = repo.pull().author(BOT).open(pay(&[BUG]));
    bot.notify_and_settle(&pull, "opened").await;
    push(&bot, &pull, &[BUG, FINE]).await;
    assert_eq!(posts(&pull), "COMMENTED+1, summary, check failure");

    push(&bot, &pull, &[FINE]).await;
    assert_eq!(posts(&pull), "COMMENTED+1, summary, check success");
    assert!(!summary(&pull).contains("approved"));
}

#[tokio::test]
async fn a_person_who_copies_our_markers_is_not_mistaken_for_us() {
    let (bot, pull) = unreviewed(&[], &[BUG]).await;
    let marker = format!("<!-- nitless:review {} 1 0 -->", pull.head());
    pull.review("mallory", "CHANGES_REQUESTED", &marker);
    pull.comment("mallory", "<!-- nitless:summary -->");
    bot.notify_and_settle(&pull, "opened").await;
    assert_posted_once(&bot, &pull);
    assert!(pull.reviews()[1].body.starts_with(&marker));
    assert_eq!(pull.comments()[0].edits, 0);
}

#[tokio::test]
async fn a_deleted_summary_is_posted_again_in_the_next_round() {
    let (bot, pull) = reviewed(&[], &[FLAW]).await;
    pull.delete_comment(pull.comments()[0].id);
    push(&bot, &pull, &[FINE]).await;
    assert_eq!(posts(&pull), "COMMENTED+1, summary, check success");
}

#[tokio::test]
async fn a_key_in_an_error_is_neither_posted_nor_stored() {
    let key = fake_token();
    for (method, path) in [("POST", "/reviews"), ("GET", "/files")] {
        let (bot, pull) = unreviewed(&[], &[BUG]).await;
        bot.github.on(method, path).always().refuse(403, &format!("Blocked {key} here"));
        bot.notify_and_settle(&pull, "opened").await;
        assert_contains(&summary(&pull), "Blocked");
        let partition = partition(&pull);
        let stored = bot.store.query(&partition, "").await.unwrap();
        assert!(
            !format!("{stored:?} {:?} {:?}", pull.comments(), pull.checks()).contains(&key[4..])
        );
    }
}

#[tokio::test]
async fn a_review_that_is_always_rate_limited_goes_in_the_summary() {
    let (bot, pull) = unreviewed(&[], &[BUG]).await;
    bot.github.on("POST", "/reviews").always().rate_limit(60);
    bot.notify_and_settle(&pull, "opened").await;
    assert_eq!(posts(&pull), "summary, check failure");
    assert_eq!(bot.github.count("POST", "/reviews"), 11);
}
