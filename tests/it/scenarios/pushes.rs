//! Pull requests that change: pushes, drafts, new bases, closing and reopening.

use std::time::Duration;

use nitless_tests::model::{Gate, Reply, Stage};
use nitless_tests::scenario::{posts, summary};

use super::{
    ALWAYS, BUG, FINE, FLAW, MINUTE, SECOND, assert_contains, bug, call_counts, pay, push,
    reviewed, shop, unreviewed,
};

/// Also checks that a fix lifts the block.
#[tokio::test]
async fn a_later_push_posts_only_new_findings() {
    let (bot, pull) = reviewed(&[], &[BUG]).await;

    bot.model.once(Stage::Review, Reply::review([bug().title("Customers pay double")]));
    bot.model.script(Stage::Verify, |call| Reply::matching_earlier(call, "pay double"));
    push(&bot, &pull, &["// Take the fee.", BUG]).await;
    assert_eq!(posts(&pull), "CHANGES_REQUESTED+1, summary, check failure");
    assert_contains(&summary(&pull), pull.head().short());

    push(&bot, &pull, &[BUG, FINE, FLAW]).await;
    assert_eq!(posts(&pull), "CHANGES_REQUESTED+1, CHANGES_REQUESTED+1, summary, check failure");

    push(&bot, &pull, &[FINE, FLAW]).await;
    assert_eq!(posts(&pull), "DISMISSED+1, DISMISSED+1, summary, check neutral");
}

#[tokio::test]
async fn a_failed_review_does_not_lift_the_block() {
    let (bot, pull) = reviewed(&[], &[BUG]).await;
    bot.model.always(Stage::Review, Reply::outage());
    pull.push(pay(&[FINE]));
    bot.notify_and_wait(&pull, "synchronize").await;
    assert_eq!(posts(&pull), "CHANGES_REQUESTED+1, summary, check failure");
}

#[tokio::test]
async fn a_burst_of_pushes_costs_one_review_after_the_debounce() {
    let (bot, pull) = unreviewed(&[("REVIEW_DEBOUNCE", "2m")], &[FINE]).await;
    bot.notify(&pull, "opened").await;
    bot.wait(Duration::ZERO).await;
    assert_eq!(call_counts(&bot), (1, 0), "the first review does not wait");

    let passed_over = pull.push(pay(&[FLAW]));
    bot.notify(&pull, "synchronize").await;
    bot.wait(MINUTE).await;
    pull.push(pay(&[BUG]));
    bot.notify(&pull, "synchronize").await;
    bot.wait(119 * SECOND).await;
    assert_eq!(posts(&pull), "check queued");
    assert_eq!(pull.repo().checks(&passed_over)[0].conclusion.as_deref(), Some("cancelled"));

    bot.wait(SECOND).await;
    assert_eq!(posts(&pull), "CHANGES_REQUESTED+1, summary, check failure");
    assert_eq!(call_counts(&bot), (2, 1));
}

#[tokio::test]
async fn a_push_stops_the_older_run_at_its_next_call() {
    let (bot, pull) = unreviewed(&[], &[BUG]).await;
    let gate = Gate::default();
    bot.model.once(Stage::Review, Reply::review([bug()]).behind(&gate));
    bot.notify(&pull, "opened").await;
    let work = bot.take_work();
    let (older, ()) = tokio::join!(bot.worker.handle(&work, None), async {
        bot.model.wait_for_calls(1).await;
        pull.push(pay(&[FINE]));
        bot.notify(&pull, "synchronize").await;
        gate.open();
    });
    older.unwrap();
    bot.settle().await;
    assert_eq!(posts(&pull), "summary, check success");
    assert_eq!(call_counts(&bot), (2, 0));
}

#[tokio::test]
async fn a_finished_review_is_not_published_over_a_push_whose_webhook_never_came() {
    let (bot, pull) = unreviewed(&[ALWAYS], &[FINE]).await;
    bot.notify(&pull, "opened").await;
    bot.worker.handle(&bot.take_work(), None).await.unwrap();
    pull.push(pay(&[BUG]));
    bot.settle().await;
    assert_eq!(posts(&pull), "CHANGES_REQUESTED+1, summary, check failure");
}

#[tokio::test]
async fn an_approval_is_dismissed_as_soon_as_the_head_or_the_base_moves() {
    let (bot, pull) = reviewed(&[ALWAYS], &[FINE]).await;
    pull.push(pay(&[FINE, FINE]));
    bot.notify(&pull, "synchronize").await;
    assert_eq!(posts(&pull), "DISMISSED, summary, check queued");
    bot.settle().await;
    assert_eq!(posts(&pull), "DISMISSED, APPROVED, summary, check success");

    pull.repo().commit_to("release", [("VERSION", "1\n")]);
    pull.retarget("release");
    bot.notify(&pull, "edited").await;
    assert_eq!(posts(&pull), "DISMISSED, DISMISSED, summary, check success, check in_progress");
}

#[tokio::test]
async fn only_a_round_that_does_not_approve_dismisses_an_unchanged_heads_approval() {
    let (bot, pull) = reviewed(&[ALWAYS], &[FINE]).await;
    pull.close();
    bot.notify_and_settle(&pull, "closed").await;
    assert_eq!(posts(&pull), "APPROVED, summary, check success");

    pull.reopen();
    pull.set_check("test", "failure");
    bot.notify(&pull, "reopened").await;
    bot.wait(SECOND).await;
    assert_eq!(posts(&pull), "DISMISSED, summary, check success, check neutral");

    pull.set_check("test", "success");
    bot.settle().await;
    pull.merge();
    bot.notify_and_settle(&pull, "closed").await;
    assert_eq!(posts(&pull), "DISMISSED, APPROVED, summary, check success, check success");
    assert_eq!(call_counts(&bot), (1, 0));
}

#[tokio::test]
async fn the_summary_says_when_github_will_not_dismiss() {
    for (before, state, phrase) in [
        (FINE, "APPROVED", "Do not rely on the earlier approval"),
        (BUG, "CHANGES_REQUESTED+1", "request for changes by Nitless no longer applies"),
    ] {
        let (bot, pull) = reviewed(&[ALWAYS], &[before]).await;
        bot.github.on("PUT", "/dismissals").always().refuse(403, "Dismissals are restricted");
        push(&bot, &pull, &[FINE, FLAW, "done();"]).await;
        assert_eq!(posts(&pull), format!("{state}, COMMENTED+1, summary, check neutral"));
        assert_contains(&summary(&pull), phrase);
        assert_contains(&summary(&pull), "Dismissals are restricted");
    }
}

#[tokio::test]
async fn closing_cancels_the_review() {
    let (bot, pull) = unreviewed(&[], &[BUG]).await;
    bot.notify(&pull, "opened").await;
    pull.close();
    bot.notify_and_settle(&pull, "closed").await;
    assert_eq!(posts(&pull), "check cancelled");
    assert_eq!(call_counts(&bot), (0, 0));
}

#[tokio::test]
async fn a_draft_is_reviewed_once_it_is_marked_ready() {
    let (bot, repo) = shop(&[]).await;
    let pull = repo.pull().draft().open(pay(&[FINE]));
    bot.notify_and_settle(&pull, "opened").await;
    assert_eq!((posts(&pull).as_str(), call_counts(&bot)), ("check skipped", (0, 0)));

    pull.set_draft(false);
    bot.notify_and_settle(&pull, "ready_for_review").await;
    assert_eq!(posts(&pull), "summary, check skipped, check success");
}

#[tokio::test]
async fn a_draft_is_reviewed_if_the_operator_wants_that() {
    let (bot, repo) = shop(&[("WEBHOOK_SKIP_DRAFTS", "false")]).await;
    let pull = repo.pull().draft().open(pay(&[FINE]));
    bot.notify_and_settle(&pull, "opened").await;
    assert_eq!(posts(&pull), "summary, check success");
}

#[tokio::test]
async fn a_skipped_push_does_not_clear_a_blocker() {
    let (bot, pull) = reviewed(&[("WEBHOOK_SKIP_DRAFTS", "true")], &[BUG]).await;
    pull.set_draft(true);
    bot.notify_and_settle(&pull, "converted_to_draft").await;
    push(&bot, &pull, &[FINE]).await;
    assert_eq!(posts(&pull), "CHANGES_REQUESTED+1, summary, check failure");
    assert_contains(&pull.checks()[0].summary, "Drafts are not reviewed");

    pull.set_draft(false);
    bot.notify_and_settle(&pull, "ready_for_review").await;
    assert_eq!(posts(&pull), "DISMISSED+1, summary, check failure, check success");
}

#[tokio::test]
async fn ignored_authors_get_a_skipped_check_that_says_why() {
    for (setting, author, expected) in [
        ("", "dependabot[bot]", "check skipped"),
        ("Ada, bob", "ada", "check skipped"),
        ("Ada, bob", "dependabot[bot]", "summary, check success"),
    ] {
        let (bot, repo) = shop(&[("WEBHOOK_IGNORED_AUTHORS", setting)]).await;
        let pull = repo.pull().author(author).open(pay(&[FINE]));
        bot.notify_and_settle(&pull, "opened").await;
        assert_eq!(posts(&pull), expected);
        assert_eq!(pull.checks()[0].summary.contains(author), expected == "check skipped");
    }
}

#[tokio::test]
async fn a_temporary_base_is_not_reviewed() {
    let (bot, pull) = unreviewed(&[ALWAYS], &[BUG]).await;
    pull.repo().commit_to("elsewhere", [("VERSION", "1\n")]);
    bot.notify(&pull, "opened").await;
    pull.retarget("elsewhere");
    bot.worker.handle(&bot.take_work(), None).await.unwrap();
    assert_eq!(call_counts(&bot), (0, 0));
    pull.retarget("main");
    bot.settle().await;
    assert_eq!(posts(&pull), "CHANGES_REQUESTED+1, summary, check failure");
}
