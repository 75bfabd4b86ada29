//! What starts a review, and what is skipped.

use nitless_tests::scenario::seen;

use super::{
    BUG, FINE, FLAW, MAINTAINER, MINUTE, assert_reads, bill, pay, proposal, push, reviewed, shop,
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
        bot.play(&pull, "opened").await;
        assert_eq!((seen(&pull).as_str(), bill(&bot)), ("check skipped", (0, 0)), "{setting}");
        reasons.extend(pull.checks().pop().map(|it| format!("{}: {}", it.title, it.summary)));

        bot.say(&pull, MAINTAINER, "/review").await;
        assert_eq!(seen(&pull), "summary, check skipped, check success", "{setting}");
    }
    assert_reads("skips", &reasons.join("\n"));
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
    bot.play(&pull, "labeled").await;
    pull.set_labels(&["Ready", "wip"]);
    push(&bot, &pull, &[FINE]).await;
    assert_eq!(
        (seen(&pull).as_str(), bill(&bot)),
        ("CHANGES_REQUESTED+1, summary, check failure", (1, 1))
    );
}

#[tokio::test]
async fn the_request_label_starts_exactly_one_review() {
    let (bot, pull) =
        reviewed(&[("REVIEW_TRIGGER", "open"), ("REVIEW_REQUEST_LABEL", "look again")], &[FINE])
            .await;
    push(&bot, &pull, &[FLAW]).await;
    assert_eq!(seen(&pull), "summary, check skipped");
    for reviews in [2, 3] {
        pull.set_labels(&["bug", "Look again"]);
        bot.play(&pull, "labeled").await;
        assert_eq!((pull.labels(), bill(&bot).0), (vec!["bug".to_owned()], reviews));
    }

    bot.github.on("DELETE", "/labels/*").always().fail(403);
    pull.set_labels(&["look again"]);
    bot.play(&pull, "labeled").await;
    bot.play(&pull, "labeled").await;
    assert_eq!(bill(&bot).0, 4);
}

#[tokio::test]
async fn the_last_push_inside_the_interval_is_reviewed_when_it_ends() {
    let (bot, pull) = proposal(&[("AUTO_REVIEW_MIN_INTERVAL", "30m")], &[FINE]).await;
    bot.tell(&pull, "opened").await;
    for line in [FLAW, BUG] {
        bot.wait(10 * MINUTE).await;
        pull.push(pay(&[line]));
        bot.tell(&pull, "synchronize").await;
    }
    bot.wait(9 * MINUTE).await;
    assert_eq!((seen(&pull).as_str(), bill(&bot)), ("summary, check queued", (1, 0)));
    bot.wait(2 * MINUTE).await;
    assert_eq!(seen(&pull), "CHANGES_REQUESTED+1, summary, check failure");

    pull.push(pay(&[FINE]));
    bot.say(&pull, MAINTAINER, "/review").await;
    assert_eq!(bill(&bot).0, 3, "a request does not wait");
}

#[tokio::test]
async fn leaving_draft_ends_the_interval() {
    for skips_drafts in ["true", "false"] {
        let settings = [("AUTO_REVIEW_MIN_INTERVAL", "30m"), ("WEBHOOK_SKIP_DRAFTS", skips_drafts)];
        let (bot, pull) = proposal(&settings, &[FINE]).await;
        bot.play_once(&pull, "opened").await;
        pull.set_draft(true);
        pull.push(pay(&[BUG]));
        bot.tell(&pull, "synchronize").await;
        bot.wait(MINUTE).await;
        assert_eq!(bill(&bot), (1, 0));

        pull.set_draft(false);
        bot.tell(&pull, "ready_for_review").await;
        bot.wait(MINUTE).await;
        assert_eq!(bill(&bot), (2, 1), "{skips_drafts}");
    }
}

#[tokio::test]
async fn the_rerun_button_asks_for_a_review_on_our_check_only() {
    let (bot, pull) = reviewed(&[], &[FINE]).await;
    let mut check = pull.checks().remove(0);
    bot.hear(&pull.repo().check_webhook(&check, "completed")).await;
    bot.hear(&pull.repo().check_webhook(&check, "rerequested")).await;
    check.app += 1;
    bot.hear(&pull.repo().check_webhook(&check, "rerequested")).await;
    assert_eq!(
        (seen(&pull).as_str(), bill(&bot)),
        ("summary, check success, check success", (2, 0))
    );
}

#[tokio::test]
async fn a_merge_group_takes_its_pull_requests_conclusion_once_there_is_one() {
    for (line, conclusion) in [(FINE, "success"), (BUG, "failure")] {
        let (bot, pull) = proposal(&[], &[line]).await;
        bot.tell(&pull, "opened").await;
        let (commit, webhook) = pull.enqueue();
        bot.hear(&webhook).await;
        bot.hear(&webhook).await;
        let [check] = pull.repo().checks(&commit).try_into().unwrap();
        assert_eq!((check.conclusion.unwrap().as_str(), bill(&bot).0), (conclusion, 1));
    }
}

/// Also checks that it reviews only what is new.
#[tokio::test]
async fn shadow_mode_answers_no_command() {
    let (bot, pull) = reviewed(&[("REVIEW_EVENT", "shadow")], &[BUG]).await;
    assert_eq!(bot.say(&pull, MAINTAINER, "/help").await, "");
    pull.force_push(pay(&[BUG]));
    bot.play(&pull, "synchronize").await;
    assert_eq!((seen(&pull).as_str(), bill(&bot), pull.eyes()), ("", (1, 1), 0));
}
