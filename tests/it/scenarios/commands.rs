//! Commands and mentions, and who may give them.

use nitless_tests::github::AUTHOR;
use nitless_tests::model::{Reply, Stage};
use nitless_tests::scenario::{posts, summary};

use super::{
    ALWAYS, BUG, FINE, MAINTAINER, MINUTE, assert_contains, assert_snapshot, call_counts, pay,
    push, reviewed, shop, thread, unreviewed,
};

#[tokio::test]
async fn the_review_command_takes_optional_files_or_a_focus() {
    let (bot, repo) = shop(&[]).await;
    let pull = repo.open([("src/a.rs", "a();\n"), ("lib/b.rs", "b();\n")]);
    bot.notify_and_settle(&pull, "opened").await;
    for (text, reads_b, has_focus) in
        [("", true, false), ("src/**", false, false), ("the locking", true, true)]
    {
        assert_eq!(bot.comment(&pull, MAINTAINER, &format!("/review {text}")).await, "");
        let asked = bot.model.calls().pop().unwrap().user;
        assert_eq!(
            (asked.contains("b();"), asked.contains("# The focus")),
            (reads_b, has_focus),
            "{text}"
        );
    }
    assert_eq!((call_counts(&bot), pull.eye_reactions()), ((4, 0), 3));
}

/// Also checks that a late `/pause` does not undo a newer `/resume`.
#[tokio::test]
async fn a_command_that_is_delivered_twice_runs_once() {
    let (bot, pull) = reviewed(&[("WEBHOOK_DEDUP_TTL", "1s")], &[FINE]).await;
    let review = pull.comment(MAINTAINER, "/review");
    bot.deliver_and_wait(&review).await;
    bot.deliver_and_wait(&review).await;
    assert_eq!(call_counts(&bot), (2, 0));

    let (pause, resume) = (pull.comment(AUTHOR, "/pause"), pull.comment(AUTHOR, "/resume"));
    bot.deliver_and_wait(&resume).await;
    bot.deliver_and_wait(&pause).await;
    push(&bot, &pull, &[BUG]).await;
    assert_eq!(call_counts(&bot), (3, 1));
}

/// Ids do not order a comment in a thread against one in the conversation.
#[tokio::test]
async fn a_pause_in_a_thread_is_ordered_by_time_not_by_id() {
    let (bot, pull) = reviewed(&[], &[BUG]).await;
    let resume = pull.comment(AUTHOR, "/resume");
    pull.set_last_comment_time(bot.now());
    let older_pause = pull.reply(AUTHOR, thread(&pull, 0).0, "/pause");
    bot.deliver_and_wait(&resume).await;
    bot.deliver_and_wait(&older_pause).await;
    push(&bot, &pull, &[FINE]).await;
    assert_eq!(posts(&pull), "DISMISSED+1, summary, check success");
}

#[tokio::test]
async fn a_pause_skips_pushes_until_resume_reviews_the_last() {
    let (bot, pull) = reviewed(&[ALWAYS], &[FINE]).await;
    assert_contains(&bot.comment(&pull, AUTHOR, "@nitless pause").await, "paused");
    push(&bot, &pull, &[BUG]).await;
    assert_contains(&bot.comment(&pull, AUTHOR, "/review").await, "Comment `/resume`");
    assert_eq!(bot.comment(&pull, AUTHOR, "@nitless why?").await, "");
    assert_eq!(posts(&pull), "DISMISSED, summary, check action_required");
    bot.comment(&pull, AUTHOR, "/resume").await;
    assert_eq!(
        posts(&pull),
        "DISMISSED, CHANGES_REQUESTED+1, summary, check action_required, check failure"
    );
}

#[tokio::test]
async fn the_summary_command_links_to_the_summary_or_posts_it_again() {
    let (bot, pull) = reviewed(&[], &[FINE]).await;
    let first = pull.comments()[0].id;
    assert_contains(
        &bot.comment(&pull, AUTHOR, "/summary").await,
        &format!("issuecomment-{first}"),
    );
    pull.delete_comment(first);
    bot.comment(&pull, AUTHOR, "/summary").await;
    assert_eq!((posts(&pull).as_str(), call_counts(&bot)), ("summary, check success", (1, 0)));
}

#[tokio::test]
async fn another_writer_can_override_a_failed_check_with_a_reason() {
    let (bot, pull) = unreviewed(&[ALWAYS], &[FINE]).await;
    bot.model.always(Stage::Review, Reply::spend_limit());
    let early = pull.comment(MAINTAINER, "/override For an older head.");
    pull.set_last_comment_time(bot.now() - MINUTE);
    bot.notify_and_settle(&pull, "opened").await;
    bot.deliver_and_wait(&early).await;
    let mut replies = pull.comments().pop().unwrap().body;
    replies += &bot.comment(&pull, AUTHOR, "/override Urgent.").await;
    replies += &bot.comment(&pull, MAINTAINER, "/override").await;
    assert_eq!(posts(&pull), "summary, check failure");

    replies += &bot.comment(&pull, MAINTAINER, "/override Read it myself, @ada.").await;
    assert_eq!(posts(&pull), "summary, check neutral");
    assert_snapshot("an_override", &format!("{replies}----\n{}", summary(&pull)));
    push(&bot, &pull, &[BUG]).await;
    assert_eq!(posts(&pull), "summary, check failure");
}

#[tokio::test]
async fn an_override_does_not_pass_a_blocker() {
    let (bot, pull) = reviewed(&[], &[BUG]).await;
    assert_contains(
        &bot.comment(&pull, MAINTAINER, "/override Urgent.").await,
        "A blocking finding is open",
    );
    assert_eq!(posts(&pull), "CHANGES_REQUESTED+1, summary, check failure");
}

#[tokio::test]
async fn commands_from_accounts_without_write_access_are_ignored() {
    let (bot, pull) = reviewed(&[], &[BUG]).await;
    pull.repo().grant("triager", "triage");
    let (root, id) = thread(&pull, 0);
    let resolved = format!("@nitless resolved {id}");
    for login in ["stranger", "triager", "other[bot]"] {
        for comment in
            ["/review", "/pause", "/remember x", "/learnings", "@nitless why?", &resolved]
        {
            assert_eq!(bot.comment(&pull, login, comment).await, "", "{login}: {comment}");
        }
        assert_eq!(bot.comment_in_thread(&pull, root, login, "Intended.").await, "");
    }
    bot.github.on("GET", "/permission").always().fail(403);
    assert_eq!(bot.comment(&pull, MAINTAINER, &resolved).await, "");
    assert_eq!(posts(&pull), "CHANGES_REQUESTED+1, summary, check failure");
    assert_eq!((bot.model.calls().len(), pull.eye_reactions()), (2, 0));
}

#[tokio::test]
async fn a_strangers_comment_starts_no_review_of_an_old_or_a_failed_pull_request() {
    let (bot, pull) = unreviewed(&[], &[FINE]).await;
    bot.model.always(Stage::Review, Reply::spend_limit());
    bot.comment(&pull, "stranger", "/review").await;
    assert_eq!((posts(&pull).as_str(), call_counts(&bot)), ("", (0, 0)));
    bot.notify_and_settle(&pull, "opened").await;
    bot.comment(&pull, "stranger", "/review").await;
    assert_eq!((posts(&pull).as_str(), call_counts(&bot)), ("summary, check failure", (1, 0)));
}

#[tokio::test]
async fn anyone_gets_the_help_a_few_times() {
    let (bot, pull) = reviewed(&[("MENTION_TRIGGER", "@critic")], &[FINE]).await;
    assert_snapshot("the_help", &bot.comment(&pull, "stranger", "@critic help").await);
    assert_eq!(bot.comment(&pull, AUTHOR, "@nitless help").await, "");
    for is_answered in [true, true, false] {
        assert_eq!(!bot.comment(&pull, "stranger", "/help").await.is_empty(), is_answered);
    }
}

#[tokio::test]
async fn a_listed_login_can_only_ask_for_a_review() {
    let (bot, pull) = reviewed(&[("REVIEW_MANUAL_TRIGGER_ALLOWED_LOGINS", "Guest")], &[BUG]).await;
    bot.comment(&pull, "guest", "/review").await;
    assert_eq!(call_counts(&bot), (2, 1));
    for comment in ["/remember x", &format!("@nitless resolved {}", thread(&pull, 0).1)] {
        assert_contains(&bot.comment(&pull, "guest", comment).await, "needs write access");
    }
}

#[tokio::test]
async fn the_operator_can_cap_answers_or_switch_them_off() {
    let (bot, pull) = reviewed(&[("REVIEW_MAX_REPLIES", "1")], &[FINE]).await;
    bot.model.always(Stage::Reply, Reply::intent("other", None));
    assert_contains(&bot.comment(&pull, AUTHOR, "@nitless one?").await, "Because of line 2");
    assert_contains(&bot.comment(&pull, AUTHOR, "@nitless two?").await, "REVIEW_MAX_REPLIES");
    assert_eq!(bot.comment(&pull, AUTHOR, "@nitless three?").await, "");

    let bot = bot.restart(&[("REVIEW_CONVERSATIONAL_REPLIES_ENABLED", "false")]).await;
    let other = pull.repo().open(pay(&[FINE, FINE]));
    bot.notify_and_settle(&other, "opened").await;
    assert_eq!(bot.comment(&other, AUTHOR, "@nitless four?").await, "");
    assert_eq!(bot.model.calls_to(Stage::Reply).len(), 1);
}

#[tokio::test]
async fn a_command_during_an_outage_gets_exactly_one_reply() {
    let (bot, pull) = reviewed(&[], &[FINE]).await;
    bot.github.on("GET", "/pulls/1").always().fail(502);
    assert_eq!(bot.comment(&pull, AUTHOR, "/help").await, "");
    bot.github.clear_faults();
    bot.github.on("POST", "/issues/*/comments").store_then_fail(502);
    bot.settle().await;
    assert_eq!(pull.comments().iter().filter(|it| it.body.contains("| Write |")).count(), 1);
}

#[tokio::test]
async fn a_skip_does_not_pass_a_head_whose_review_was_incomplete() {
    let (bot, pull) = reviewed(&[("REVIEW_MAX_CHANGED_LINES", "1")], &[FINE, FINE]).await;
    for command in ["/review", "/pause"] {
        bot.deliver(&pull.comment(AUTHOR, command)).await;
    }
    bot.settle().await;
    assert_eq!(
        posts(&pull),
        "summary, check action_required, check cancelled, check action_required"
    );
}
