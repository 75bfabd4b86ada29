//! Each row of the verdict table, and the settings that change it.

use nitless_tests::model::{Reply, Stage};
use nitless_tests::scenario::{history, posts, summary};

use super::{
    ALWAYS, BUG, FINE, FLAW, MAINTAINER, MINUTE, PAY, SECOND, assert_contains, call_counts, flaw,
    pay, reviewed, shop, unreviewed,
};

/// Also checks that the check concludes after everything else is posted.
#[tokio::test]
async fn a_blocker_requests_changes() {
    let (bot, pull) = unreviewed(&[], &[BUG, FINE, FLAW]).await;
    bot.notify(&pull, "opened").await;
    assert_eq!(posts(&pull), "check in_progress");

    bot.settle().await;
    assert_eq!(posts(&pull), "CHANGES_REQUESTED+2, summary, check failure");
    let inline = &pull.inline_comments()[0];
    assert_eq!((inline.path.as_str(), inline.line, inline.code.trim()), (PAY, 2, BUG));
    assert_contains(&summary(&pull), &inline.id.to_string());
    assert_eq!(pull.checks()[0].name, "Nitless");
    assert!(bot.github.requests().last().unwrap().matches("PATCH", "/check-runs/*"));
}

#[tokio::test]
async fn nothing_to_review_is_skipped_without_a_comment() {
    let (bot, repo) = shop(&[ALWAYS]).await;
    let pull = repo.open([("Cargo.lock", "version = 4\n")]);
    bot.notify_and_settle(&pull, "opened").await;
    assert_eq!(posts(&pull), "check skipped");
    assert_contains(&pull.checks()[0].title, "Nothing to review");
    assert_eq!(call_counts(&bot), (0, 0));
}

#[tokio::test]
async fn a_model_error_fails_the_check_with_its_message() {
    let (bot, pull) = unreviewed(&[ALWAYS], &[FINE]).await;
    bot.model.always(Stage::Review, Reply::spend_limit());
    bot.notify_and_settle(&pull, "opened").await;
    assert_eq!(posts(&pull), "summary, check failure");
    assert_contains(&summary(&pull), "used up its quota");
}

#[tokio::test]
async fn a_change_that_is_declined_for_its_size_needs_action() {
    let (_bot, pull) = reviewed(&[ALWAYS, ("REVIEW_MAX_CHANGED_LINES", "1")], &[FINE, FINE]).await;
    assert_eq!(posts(&pull), "summary, check action_required");
    assert_contains(&summary(&pull), "REVIEW_MAX_CHANGED_LINES");
}

#[tokio::test]
async fn a_serious_finding_that_was_not_verified_needs_action() {
    let (bot, pull) = unreviewed(&[ALWAYS], &[BUG]).await;
    bot.model.always(Stage::Verify, Reply::outage());
    bot.notify_and_wait(&pull, "opened").await;
    assert_eq!(posts(&pull), "COMMENTED+1, summary, check action_required");
}

#[tokio::test]
async fn findings_that_do_not_block_are_neutral() {
    let (_bot, pull) = reviewed(&[ALWAYS], &[FLAW]).await;
    assert_eq!(posts(&pull), "COMMENTED+1, summary, check neutral");
}

/// Also checks that it can be declined.
#[tokio::test]
async fn a_minor_finding_goes_only_in_the_summary() {
    let (bot, pull) = unreviewed(&[ALWAYS], &[BUG, FLAW]).await;
    bot.model.always(Stage::Review, Reply::review([flaw().risk("low")]));
    bot.notify_and_settle(&pull, "opened").await;
    assert_eq!(posts(&pull), "APPROVED, summary, check success");
    assert_contains(&summary(&pull), "Nitless · 1 minor finding; approved");
    assert_contains(&summary(&pull), "<summary>Minor findings (1)</summary>");

    let declined = "@nitless declined src/pay.rs:3 The logged total wraps";
    assert_contains(&bot.comment(&pull, MAINTAINER, declined).await, "Dismissed");
    assert_contains(&summary(&pull), "No open findings; approved; 1 dismissed by maintainer");
    assert_contains(&summary(&pull), "<summary>Closed findings (1)</summary>");
}

#[tokio::test]
async fn a_clean_review_approves_only_whom_the_operator_allows() {
    for (approve, author, expected) in [
        ("", "author", "summary, check success"),
        ("writers", "author", "APPROVED, summary, check success"),
        ("writers", "stranger", "summary, check success"),
        ("always", "stranger", "APPROVED, summary, check success"),
    ] {
        let (bot, repo) = shop(&[("REVIEW_APPROVE", approve)]).await;
        let pull = repo.pull().author(author).open(pay(&[FINE]));
        bot.notify_and_settle(&pull, "opened").await;
        assert_eq!(posts(&pull), expected, "{approve} {author}");
    }
}

#[tokio::test]
async fn content_that_nobody_read_is_never_approved() {
    let (bot, repo) = shop(&[ALWAYS]).await;
    let code = || pay(&[FINE]);
    for files in [
        code().write("Cargo.lock", "version = 4\n"),
        code().write("logo.png", b"\x89PNG\0\0"),
        code().link("latest", "src"),
        code().submodule("lib", &"a".repeat(40)),
    ] {
        let pull = repo.open(files);
        bot.notify_and_settle(&pull, "opened").await;
        assert_eq!(posts(&pull), "summary, check success");
    }
}

#[tokio::test]
async fn a_clean_review_is_held_until_ci_is_green_even_across_a_restart() {
    let (bot, pull) = unreviewed(&[ALWAYS], &[FINE]).await;
    pull.set_check("test", "in_progress");
    bot.notify(&pull, "opened").await;
    bot.wait(5 * MINUTE).await;
    assert_eq!(posts(&pull), "summary, check neutral");
    assert_contains(&pull.checks()[0].title, "waiting for CI");

    pull.set_check("test", "failure");
    bot.wait(5 * MINUTE).await;
    assert_eq!(posts(&pull), "summary, check neutral");
    assert_contains(&summary(&pull), "CI is failing");

    let bot = bot.restart(&[ALWAYS]).await;
    pull.set_check("test", "success");
    bot.settle().await;
    assert_eq!(posts(&pull), "APPROVED, summary, check success");
    assert_eq!(call_counts(&bot), (1, 0));
}

/// CI is polled for a day.
#[tokio::test]
async fn unreadable_ci_holds_the_verdict() {
    let (bot, pull) = unreviewed(&[ALWAYS], &[FINE]).await;
    bot.github.on("GET", "/status").always().fail(403);
    let start = bot.now();
    bot.notify_and_settle(&pull, "opened").await;
    assert_eq!(posts(&pull), "summary, check neutral");
    assert_eq!(bot.now().duration_since(start).as_hours(), 24);
    assert!(bot.github.count("GET", "/status") < 60);
}

#[tokio::test]
async fn ci_has_a_short_grace_period_to_start() {
    let (bot, repo) = shop(&[]).await;
    let (without, slow) = (repo.open(pay(&[FINE])), repo.open(pay(&[FINE, FINE])));
    bot.notify(&without, "opened").await;
    bot.notify(&slow, "opened").await;
    bot.wait(9 * SECOND).await;
    assert_eq!(posts(&without), "check in_progress");

    slow.set_check("test", "queued");
    bot.wait(SECOND).await;
    assert_eq!(posts(&without), "summary, check success");
    assert_eq!(posts(&slow), "summary, check neutral");
}

#[tokio::test]
async fn gating_can_warn_of_failing_ci_or_ignore_it() {
    for (gating, warns) in [("warn", true), ("off", false)] {
        let (bot, pull) = unreviewed(&[ALWAYS, ("REVIEW_CI_GATING", gating)], &[FINE]).await;
        pull.set_check("test", "failure");
        bot.notify_and_settle(&pull, "opened").await;
        assert_eq!(posts(&pull), "APPROVED, summary, check success");
        assert_eq!(summary(&pull).contains("CI was failing"), warns);
        assert_eq!(bot.github.count("GET", "/status"), usize::from(warns));
    }
}

#[tokio::test]
async fn comment_mode_neither_blocks_nor_approves() {
    let advise = [ALWAYS, ("REVIEW_EVENT", "comment")];
    assert_eq!(posts(&reviewed(&advise, &[BUG]).await.1), "COMMENTED+1, summary, check neutral");
    assert_eq!(posts(&reviewed(&advise, &[FINE]).await.1), "summary, check success");
}

#[tokio::test]
async fn shadow_mode_records_the_review_without_posting() {
    let (bot, pull) = reviewed(&[("REVIEW_EVENT", "shadow")], &[BUG]).await;
    assert_eq!(posts(&pull), "");
    let report = bot.store.query(&history(&pull), "report#").await.unwrap();
    assert_contains(&report[0].content.body, "The fee is taken twice");
}

#[tokio::test]
async fn a_second_pull_request_cannot_clear_the_blocker_on_a_shared_head() {
    for harmless_first in [true, false] {
        let (bot, repo) = shop(&[]).await;
        let blocked = repo.open(pay(&[BUG]));
        let harmless = repo.pull().author("renovate[bot]").open_from(&blocked.head());
        let order = if harmless_first { [&harmless, &blocked] } else { [&blocked, &harmless] };
        for pull in order {
            bot.notify_and_settle(pull, "opened").await;
        }
        assert_eq!(posts(&harmless), "check failure, check failure");
        assert_contains(&harmless.checks()[usize::from(!harmless_first)].title, "#1");
    }
}

#[tokio::test]
async fn a_shared_head_does_not_pass_while_one_of_its_pull_requests_is_being_reviewed() {
    let (bot, repo) = shop(&[]).await;
    let blocked = repo.open(pay(&[BUG]));
    let harmless = repo.pull().author("renovate[bot]").open_from(&blocked.head());
    bot.notify(&blocked, "opened").await;
    bot.notify(&harmless, "opened").await;
    assert_eq!(posts(&harmless), "check in_progress");
    bot.settle().await;
    assert_eq!(posts(&harmless), "check failure, check failure");
}

#[tokio::test]
async fn a_duplicate_that_is_closed_does_not_leave_a_shared_head_cancelled() {
    for first_has_concluded in [true, false] {
        let (bot, repo) = shop(&[]).await;
        let first = repo.open(pay(&[FINE]));
        let duplicate = repo.pull().open_from(&first.head());
        bot.notify(&first, "opened").await;
        if first_has_concluded {
            bot.settle().await;
        }
        bot.notify(&duplicate, "opened").await;
        duplicate.close();
        bot.notify_and_settle(&duplicate, "closed").await;
        assert_eq!(posts(&first), "summary, check success, check success");
    }
}

#[tokio::test]
async fn a_head_is_remembered_for_as_long_as_its_pull_request_is_open() {
    let (bot, pull) = reviewed(&[], &[BUG]).await;
    let partition =
        format!("repo#{}#{}", nitless_tests::github::INSTALLATION_ID, pull.repo().installed().id);
    let expiry = async || bot.store.query(&partition, "head#").await.unwrap()[0].content.expires_at;
    assert_eq!(expiry().await, None);
    pull.close();
    bot.notify_and_settle(&pull, "closed").await;
    assert!(expiry().await.is_some());
}

#[tokio::test]
async fn any_event_checks_an_expired_hold_again() {
    let (bot, pull) = unreviewed(&[], &[FINE]).await;
    pull.set_check("test", "queued");
    bot.notify_and_settle(&pull, "opened").await;
    pull.set_check("test", "success");
    bot.notify_and_settle(&pull, "reopened").await;
    assert_eq!(posts(&pull), "summary, check success");
}
