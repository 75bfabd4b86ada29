//! The bot answers people: questions, misspelt commands, and commands in reviews.

use nitless_core::Task;
use nitless_tests::github::AUTHOR;
use nitless_tests::model::Gate;
use serde_json::json;

use super::*;

const ANSWER: &str = "Because of line 2";

/// An answer that offers to put `replacement` in place of `quote`.
fn offering(quote: &str, replacement: &str) -> Reply {
    let fix = json!({"path": PAY, "line": 2, "quote": quote, "replacement": replacement, "title": "Take it once"});
    Reply::json(&json!({"intent": "other", "answer": "Like this.", "fix": fix}))
}

#[tokio::test]
async fn a_question_in_a_findings_thread_is_answered_without_a_mention() {
    let (bot, pull) = reviewed(&[], &[BUG]).await;
    bot.model.always(Stage::Reply, Reply::intent("other", None));
    let root = thread(&pull, 0).0;
    assert_contains(
        &bot.comment_in_thread(&pull, root, AUTHOR, "Why is this a problem?").await,
        ANSWER,
    );
    assert_eq!(conclusion(&pull), "failure");

    push(&bot, &pull, &[FINE]).await;
    assert_contains(&bot.comment_in_thread(&pull, root, AUTHOR, "Was it ever hit?").await, ANSWER);
}

#[tokio::test]
async fn a_reply_that_needs_no_answer_gets_none_and_uses_none_up() {
    let (bot, pull) = reviewed(&[("REVIEW_MAX_REPLIES", "1")], &[BUG]).await;
    bot.model.once(Stage::Reply, Reply::json(&json!({"intent": "other", "answer": null})));
    bot.model.always(Stage::Reply, Reply::intent("other", None));
    let root = thread(&pull, 0).0;
    assert_eq!(bot.comment_in_thread(&pull, root, AUTHOR, "Thanks, will fix.").await, "");
    assert_contains(&bot.comment_in_thread(&pull, root, AUTHOR, "But why?").await, ANSWER);
    assert_eq!(bot.comment_in_thread(&pull, root, AUTHOR, "And why that?").await, "");
}

#[tokio::test]
async fn ask_gets_an_answer_or_the_reason_for_none() {
    let (bot, pull) = reviewed(&[], &[BUG]).await;
    bot.model.always(Stage::Reply, Reply::intent("other", None));
    assert_contains(&bot.comment(&pull, AUTHOR, "/ask Is Vec<Fee> safe?").await, ANSWER);
    assert_contains(&bot.model.calls_to(Stage::Reply)[0].user, "Is Vec<Fee> safe?");
    assert_contains(&bot.comment(&pull, AUTHOR, "/ask").await, "Write your question");
    bot.comment(&pull, AUTHOR, "/pause").await;
    assert_contains(&bot.comment(&pull, AUTHOR, "/ask Why?").await, "`/resume`");
    assert_eq!(bot.model.calls_to(Stage::Reply).len(), 1);
}

#[tokio::test]
async fn a_question_in_the_conversation_comes_with_the_findings_and_the_named_one_first() {
    let (bot, pull) = reviewed(&[], &[BUG, FLAW]).await;
    bot.model.always(Stage::Reply, Reply::intent("decline", None));
    let id = thread(&pull, 1).1;
    assert_contains(
        &bot.comment(&pull, AUTHOR, &format!("/ask Why is {id} a problem?")).await,
        ANSWER,
    );
    let prompt = bot.model.calls_to(Stage::Reply).remove(0).user;
    let (_, rest) = prompt
        .split_once(&format!("{id}, medium risk, src/pay.rs:3: The logged total wraps\nOver 255"))
        .unwrap();
    assert_contains(rest, "The fee is taken twice");
}

#[tokio::test]
async fn ask_in_a_thread_never_dismisses_its_finding() {
    let (bot, pull) = reviewed(&[], &[BUG]).await;
    bot.model.always(Stage::Reply, Reply::intent("decline", None));
    let reply =
        bot.comment_in_thread(&pull, thread(&pull, 0).0, AUTHOR, "/ask Isn't it intended?").await;
    assert_contains(&reply, ANSWER);
    assert_eq!(conclusion(&pull), "failure");
}

#[tokio::test]
async fn an_unknown_command_of_a_writer_gets_one_hint() {
    let (bot, pull) = reviewed(&[], &[FINE]).await;
    assert_eq!(bot.comment(&pull, "stranger", "/reveiw").await, "");
    assert_eq!(bot.comment(&pull, AUTHOR, "/retest").await, "");
    assert_contains(&bot.comment(&pull, AUTHOR, "/reveiw").await, "Did you mean `/review`?");
    assert_eq!(bot.comment(&pull, AUTHOR, "/reveiw").await, "");
    assert_contains(
        &bot.comment(&pull, AUTHOR, "/explain").await,
        "no command `/explain`. Comment `/help`",
    );
    assert_eq!(bot.model.calls().len(), 1);
}

#[tokio::test]
async fn an_author_without_write_access_is_told_so_a_few_times() {
    let (bot, repo) = shop(&[]).await;
    let pull = repo.pull().author("stranger").fork().open(pay(&[BUG]));
    bot.notify_and_settle(&pull, "opened").await;
    let command = format!("/dismiss {}", thread(&pull, 0).1);
    for _ in 0..3 {
        assert_contains(&bot.comment(&pull, "stranger", &command).await, "Ask a maintainer");
    }
    assert_eq!(bot.comment(&pull, "stranger", &command).await, "");
    assert_eq!(conclusion(&pull), "failure");
}

#[tokio::test]
async fn a_command_in_a_reviews_text_is_carried_out_once() {
    let (bot, pull) = reviewed(&[], &[FINE]).await;
    drop(pull.submit_review(MAINTAINER, "/pause"));
    bot.deliver_and_wait(&pull.submit_review("stranger", "/review")).await;
    assert_eq!(call_counts(&bot), (1, 0));
    bot.deliver_and_wait(&pull.submit_review(MAINTAINER, "Looks fine.\n\n/review")).await;
    assert_eq!(call_counts(&bot), (2, 0));
    bot.deliver_and_wait(&pull.submit_review(MAINTAINER, "/summary")).await;
    assert_contains(&pull.comments().pop().unwrap().body, "[the summary]");
    assert_eq!((call_counts(&bot), pull.comments().len()), ((2, 0), 2));
}

#[tokio::test]
async fn a_command_that_was_edited_into_a_review_does_not_count() {
    let (bot, pull) = reviewed(&[], &[BUG]).await;
    bot.deliver_and_wait(&pull.submit_review(MAINTAINER, "See src/pay.rs.")).await;
    pull.edit_last_review(&format!("/dismiss {}", thread(&pull, 0).1));
    bot.deliver_and_wait(&pull.submit_review(AUTHOR, "/summary")).await;
    assert_eq!((&*conclusion(&pull), pull.comments().len()), ("failure", 2));
}

#[tokio::test]
async fn a_fix_for_the_threads_lines_can_be_committed_from_the_reply() {
    let (bot, pull) = reviewed(&[], &[BUG]).await;
    bot.model.always(Stage::Reply, offering(BUG, FINE));
    let reply = bot.comment_in_thread(&pull, thread(&pull, 0).0, AUTHOR, "How do I fix it?").await;
    assert_eq!(reply, format!("Like this.\n\n```suggestion\n    {FINE}\n```\n"));
    assert_eq!(pull.inline_comments().len(), 1);
}

#[tokio::test]
async fn a_fix_for_other_lines_is_suggested_on_those_lines() {
    let (bot, pull) = reviewed(&[], &[BUG, "keep(total);"]).await;
    bot.model.always(Stage::Reply, offering("keep(total);", "keep(fee);"));
    let reply = bot.comment_in_thread(&pull, thread(&pull, 0).0, AUTHOR, "How do I fix it?").await;
    assert_contains(&reply, "in place of `src/pay.rs:3`");
    assert!(!reply.contains("```suggestion"));
    let fix = pull.inline_comments().pop().unwrap();
    assert_eq!((fix.start_line, fix.line), (None, 3));
    assert_contains(&fix.body, "```suggestion\n    keep(fee);\n```");
}

#[tokio::test]
async fn a_fix_that_fails_a_check_is_left_out_with_the_reason() {
    let (bot, pull) = reviewed(&[], &[BUG]).await;
    for (fix, why) in [
        (offering(BUG, "total -= (fee;"), "syntax error"),
        (offering("absent();", FINE), "was not found"),
    ] {
        bot.model.once(Stage::Reply, fix);
        let reply = bot.comment_in_thread(&pull, thread(&pull, 0).0, AUTHOR, "How?").await;
        assert!(reply.contains(why) && !reply.contains("```"), "{reply}");
    }
    assert_eq!(pull.inline_comments().len(), 1);
}

#[tokio::test]
async fn a_fix_for_an_older_commit_is_only_shown_to_copy() {
    let (bot, pull) = reviewed(&[], &[BUG]).await;
    bot.model.always(Stage::Reply, offering(BUG, FINE));
    let root = thread(&pull, 0).0;
    bot.deliver(&pull.reply(AUTHOR, root, "How do I fix it?")).await;
    bot.run_control().await;
    bot.worker.handle(&bot.take_work(), None).await.unwrap();
    push(&bot, &pull, &[BUG, "keep(total);"]).await;
    let reply = pull.replies(root).pop().unwrap();
    assert!(reply.contains(FINE) && !reply.contains("```suggestion"), "{reply}");
    assert_eq!(pull.inline_comments().len(), 1);
}

#[tokio::test]
async fn pause_stops_a_running_task_without_waiting_for_it() {
    let ((bot, pull), gate) = (reviewed(&[], &[FINE]).await, Gate::default());
    let answer = Reply::json(&json!({"title": "Take the fee", "body": "It was lost."}));
    bot.model.always(Stage::Task(Task::Describe), answer.behind(&gate));
    bot.deliver(&pull.comment(MAINTAINER, "/describe")).await;
    bot.run_control().await;
    let (work, says) =
        (bot.take_work(), |text| pull.comments().iter().any(|it| it.body.contains(text)));
    let pause = async {
        bot.model.wait_for_calls(2).await;
        bot.deliver(&pull.comment("stranger", "/pause")).await;
        bot.run_control().await;
        let was_stopped_by_a_stranger = says("are paused");
        bot.deliver(&pull.comment(AUTHOR, "/pause")).await;
        bot.run_control().await;
        let is_paused = says("paused until somebody");
        gate.open();
        assert!(is_paused && !was_stopped_by_a_stranger);
    };
    tokio::join!(bot.worker.handle(&work, None), pause).0.unwrap();
    bot.settle().await;
    assert!(says("`/describe` was stopped") && !says("It was lost."));
}

#[tokio::test]
async fn remember_keeps_angle_brackets() {
    let (bot, pull) = reviewed(&[], &[FINE]).await;
    bot.comment(&pull, MAINTAINER, "/remember Option<User> is never None here.").await;
    push(&bot, &pull, &[FINE, FLAW]).await;
    assert_contains(&bot.model.calls_to(Stage::Verify)[0].user, "Option<User> is never None here.");
}
