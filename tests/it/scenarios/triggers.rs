//! What starts a review, and what is skipped.

use nitless_tests::scenario::posts;

use super::{
    BUG, FINE, FLAW, MAINTAINER, MINUTE, assert_snapshot, call_counts, pay, push, reviewed, shop,
    unreviewed,
};

#[tokio::test]
async fn each_filter_skips_with_its_reason_until_a_review_is_requested() {
    let mut reasons = Vec::new();
    for (setting, value) in [
        ("WEBHOOK_EXCLUDED_LABELS", "wip, other"),
        ("WEBHOOK_REQUIRED_LABELS", "ready"),
        ("WEBHOOK_BASE_BRANCHES", "left-pad, deps/*"),
        ("WEBHOOK_IGNORED_BASE_BRANCHES", "deps/**"),
        ("WEBHOOK_SKIP_FORKS", "true"),
        ("REVIEW_TRIGGER", "request"),
    ] {
        let (bot, repo) = shop(&[(setting, value)]).await;
        repo.commit_to("deps/npm/left-pad", [("VERSION", "1\n")]);
        let pull = repo.pull().fork().base("deps/npm/left-pad").open(pay(&[FINE]));
        pull.set_labels(&["WIP"]);
        bot.notify_and_settle(&pull, "opened").await;
        assert_eq!(
            (posts(&pull).as_str(), call_counts(&bot)),
            ("check skipped", (0, 0)),
            "{setting}"
        );
        reasons.extend(pull.checks().pop().map(|it| format!("{}: {}", it.title, it.summary)));

        bot.comment(&pull, MAINTAINER, "/review").await;
        assert_eq!(posts(&pull), "summary, check skipped, check success", "{setting}");
    }
    assert_snapshot("skips", &reasons.join("\n"));
}

/// Also checks that an excluded label does not clear a blocker.
#[tokio::test]
async fn a_label_that_ends_a_skip_starts_the_review() {
    let settings = [
        ("WEBHOOK_REQUIRED_LABELS", "ready"),
        ("WEBHOOK_EXCLUDED_LABELS", "wip"),
        ("WEBHOOK_BASE_BRANCHES", "main"),
    ];
    let (bot, pull) = reviewed(&settings, &[BUG]).await;
    pull.set_labels(&["Ready"]);
    bot.notify_and_settle(&pull, "labeled").await;
    pull.set_labels(&["Ready", "wip"]);
    push(&bot, &pull, &[FINE]).await;
    assert_eq!(
        (posts(&pull).as_str(), call_counts(&bot)),
        ("CHANGES_REQUESTED+1, summary, check failure", (1, 1))
    );
}

#[tokio::test]
async fn the_request_label_starts_exactly_one_review() {
    let (bot, pull) =
        reviewed(&[("REVIEW_TRIGGER", "open"), ("REVIEW_REQUEST_LABEL", "look again")], &[FINE])
            .await;
    push(&bot, &pull, &[FLAW]).await;
    assert_eq!(posts(&pull), "summary, check skipped");
    for reviews in [2, 3] {
        pull.set_labels(&["bug", "Look again"]);
        bot.notify_and_settle(&pull, "labeled").await;
        assert_eq!((pull.labels(), call_counts(&bot).0), (vec!["bug".to_owned()], reviews));
    }

    bot.github.on("DELETE", "/labels/*").always().fail(403);
    pull.set_labels(&["look again"]);
    bot.notify_and_settle(&pull, "labeled").await;
    bot.notify_and_settle(&pull, "labeled").await;
    assert_eq!(call_counts(&bot).0, 4);
}

#[tokio::test]
async fn the_last_push_inside_the_interval_is_reviewed_when_it_ends() {
    let (bot, pull) = unreviewed(&[("AUTO_REVIEW_MIN_INTERVAL", "30m")], &[FINE]).await;
    bot.notify(&pull, "opened").await;
    for line in [FLAW, BUG] {
        bot.wait(10 * MINUTE).await;
        pull.push(pay(&[line]));
        bot.notify(&pull, "synchronize").await;
    }
    bot.wait(9 * MINUTE).await;
    assert_eq!((posts(&pull).as_str(), call_counts(&bot)), ("summary, check queued", (1, 0)));
    bot.wait(2 * MINUTE).await;
    assert_eq!(posts(&pull), "CHANGES_REQUESTED+1, summary, check failure");

    pull.push(pay(&[FINE]));
    bot.comment(&pull, MAINTAINER, "/review").await;
    assert_eq!(call_counts(&bot).0, 3, "a request does not wait");
}

#[tokio::test]
async fn leaving_draft_ends_the_interval() {
    for skips_drafts in ["true", "false"] {
        let settings = [("AUTO_REVIEW_MIN_INTERVAL", "30m"), ("WEBHOOK_SKIP_DRAFTS", skips_drafts)];
        let (bot, pull) = unreviewed(&settings, &[FINE]).await;
        bot.notify_and_wait(&pull, "opened").await;
        pull.set_draft(true);
        pull.push(pay(&[BUG]));
        bot.notify(&pull, "synchronize").await;
        bot.wait(MINUTE).await;
        assert_eq!(call_counts(&bot), (1, 0));

        pull.set_draft(false);
        bot.notify(&pull, "ready_for_review").await;
        bot.wait(MINUTE).await;
        assert_eq!(call_counts(&bot), (2, 1), "{skips_drafts}");
    }
}

#[tokio::test]
async fn the_rerun_button_asks_for_a_review_on_our_check_only() {
    let (bot, pull) = reviewed(&[], &[FINE]).await;
    let mut check = pull.checks().remove(0);
    bot.deliver_and_wait(&pull.repo().check_webhook(&check, "completed")).await;
    bot.deliver_and_wait(&pull.repo().check_webhook(&check, "rerequested")).await;
    check.app += 1;
    bot.deliver_and_wait(&pull.repo().check_webhook(&check, "rerequested")).await;
    assert_eq!(
        (posts(&pull).as_str(), call_counts(&bot)),
        ("summary, check success, check success", (2, 0))
    );
}

#[tokio::test]
async fn a_merge_group_takes_its_pull_requests_conclusion_once_there_is_one() {
    for (line, conclusion) in [(FINE, "success"), (BUG, "failure")] {
        let (bot, pull) = unreviewed(&[], &[line]).await;
        bot.notify(&pull, "opened").await;
        let (commit, webhook) = pull.enqueue();
        bot.deliver_and_wait(&webhook).await;
        bot.deliver_and_wait(&webhook).await;
        let [check] = pull.repo().checks(&commit).try_into().unwrap();
        assert_eq!((check.conclusion.unwrap().as_str(), call_counts(&bot).0), (conclusion, 1));
    }
}

/// Also checks that it reviews only what is new.
#[tokio::test]
async fn shadow_mode_answers_no_command() {
    let (bot, pull) = reviewed(&[("REVIEW_EVENT", "shadow")], &[BUG]).await;
    assert_eq!(bot.comment(&pull, MAINTAINER, "/help").await, "");
    pull.force_push(pay(&[BUG]));
    bot.notify_and_settle(&pull, "synchronize").await;
    assert_eq!((posts(&pull).as_str(), call_counts(&bot), pull.eye_reactions()), ("", (1, 1), 0));
}
