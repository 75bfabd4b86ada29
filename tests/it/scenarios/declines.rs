//! Writers who turn a finding down, in its thread or by a directive.

use nitless_tests::github::AUTHOR;
use nitless_tests::model::{Gate, Reply, Stage};
use nitless_tests::scenario::{posts, summary};

use super::{
    ALWAYS, BUG, FLAW, MAINTAINER, MINUTE, PAY, assert_contains, assert_snapshot, bug, call_counts,
    conclusion, fake_token, pay, push, reviewed, thread,
};

const BLOCKED: &str = "CHANGES_REQUESTED+1, summary, check failure";
const LIFTED: &str = "DISMISSED+1, summary, check success";

#[tokio::test]
async fn a_decline_settles_the_finding_permanently_without_a_push() {
    let (bot, pull) = reviewed(&[ALWAYS], &[BUG]).await;
    bot.model.always(Stage::Reply, Reply::intent("decline", None));
    let reply =
        bot.comment_in_thread(&pull, thread(&pull, 0).0, MAINTAINER, "Das ist so gewollt.").await;
    assert_eq!(posts(&pull), "DISMISSED+1, APPROVED, summary, check success");
    assert_snapshot("a_decline", &format!("{reply}----\n{}", summary(&pull)));

    bot.model.always(Stage::Review, Reply::review([bug().title("Customers pay double")]));
    bot.model.script(Stage::Verify, |call| Reply::matching_earlier(call, "pay double"));
    push(&bot, &pull, &["// Twice, by contract.", BUG]).await;
    bot.comment(&pull, MAINTAINER, "/review").await;
    assert_eq!(
        posts(&pull),
        "DISMISSED+1, DISMISSED, APPROVED, summary, check success, check success"
    );
}

#[tokio::test]
async fn a_promise_or_a_question_settles_nothing_even_on_an_outdated_comment() {
    let (bot, pull) = reviewed(&[], &[BUG]).await;
    push(&bot, &pull, &["total -= fee * 3;"]).await;
    bot.model.always(Stage::Reply, Reply::intent("other", None));
    bot.model.once(Stage::Reply, Reply::text(r#"{"intent": "other", "answer": null}"#));
    let (root, _) = thread(&pull, 0);
    assert_eq!(bot.comment_in_thread(&pull, root, AUTHOR, "Will fix.").await, "");
    let answer = bot
        .comment_in_thread(&pull, root, AUTHOR, &format!("@nitless why? {}", fake_token()))
        .await;
    assert!(answer.contains("Because of line 2") && !answer.contains(" @all"), "{answer}");
    assert_eq!(posts(&pull), BLOCKED);

    let asked = bot.model.calls_to(Stage::Reply).pop().unwrap().user;
    for known in ["The fee is taken twice", "author: Will fix.", "total -= fee * 3;"] {
        assert_contains(&asked, known);
    }
    assert!(!asked.contains(&fake_token()));
}

#[tokio::test]
async fn the_bot_objects_once_to_a_reason_that_the_code_contradicts() {
    let (bot, pull) = reviewed(&[], &[BUG]).await;
    bot.model.always(Stage::Reply, Reply::intent("decline", Some((PAY, BUG))));
    let (root, id) = thread(&pull, 0);
    assert_snapshot(
        "a_push_back",
        &bot.comment_in_thread(&pull, root, MAINTAINER, "It is only taken once.").await,
    );
    assert_eq!(posts(&pull), BLOCKED);
    let asked = bot.model.calls().pop().unwrap();
    assert_snapshot(
        "a_replys_prompt",
        &format!("{}\n----\n{}", asked.system.split("Today is").next().unwrap(), asked.user),
    );

    assert_contains(
        &bot.comment(&pull, MAINTAINER, &format!("@nitless declined {id}\nReally.")).await,
        "Dismissed",
    );
    assert_eq!((posts(&pull).as_str(), bot.model.calls_to(Stage::Reply).len()), (LIFTED, 1));
}

#[tokio::test]
async fn a_contradiction_is_ignored_without_a_real_quote_or_without_the_recheck() {
    for (recheck, quote) in [("true", "total *= 2;"), ("false", BUG)] {
        let (bot, pull) = reviewed(&[("REVIEW_DECLINE_RECHECK_ENABLED", recheck)], &[BUG]).await;
        bot.model.always(Stage::Reply, Reply::intent("decline", Some((PAY, quote))));
        bot.comment_in_thread(&pull, thread(&pull, 0).0, MAINTAINER, "It is only taken once.")
            .await;
        assert_eq!(posts(&pull), LIFTED, "{recheck}");
    }
}

#[tokio::test]
async fn during_a_model_outage_only_a_directive_declines_a_finding() {
    let (bot, pull) = reviewed(&[], &[BUG]).await;
    bot.model.always(Stage::Reply, Reply::outage());
    let (root, _) = thread(&pull, 0);
    assert_contains(
        &bot.comment_in_thread(&pull, root, MAINTAINER, "Intended.").await,
        "could not answer this comment",
    );
    assert_eq!(posts(&pull), BLOCKED);
    assert_contains(
        &bot.comment_in_thread(&pull, root, MAINTAINER, "@nitless declined\n\nIt is\nintended.")
            .await,
        "not checked",
    );
    assert_eq!(posts(&pull), LIFTED);
}

/// The snapshot shows that each reply reports what really changed.
#[tokio::test]
async fn a_directive_applies_at_once() {
    let (bot, pull) = reviewed(&[], &[BUG, FLAW]).await;
    let mut replies = bot.comment(&pull, MAINTAINER, "@nitless resolved src/pay.rs:2").await;
    assert_eq!(posts(&pull), "CHANGES_REQUESTED+2, summary, check failure");

    let one = "@nitless resolved src/pay.rs:2 — The fee is taken twice";
    replies += &bot.comment(&pull, MAINTAINER, one).await;
    assert_eq!(
        (posts(&pull).as_str(), &*pull.checks()[0].title),
        (
            "DISMISSED+2, summary, check neutral",
            "1 finding, not blocking; 1 dismissed by maintainer (1 of high risk)"
        )
    );

    replies += &bot
        .comment(&pull, MAINTAINER, &format!("{one}\n@nitless declined {}", thread(&pull, 1).1))
        .await;
    assert_eq!(posts(&pull), "DISMISSED+2, summary, check success");
    assert_eq!((bot.model.calls().len(), pull.eye_reactions()), (2, 3));
    assert_snapshot("directives", &replies);
}

#[tokio::test]
async fn a_decision_made_while_a_round_runs_is_kept() {
    let (bot, pull) = reviewed(&[], &[BUG]).await;
    let gate = Gate::default();
    bot.model.once(Stage::Review, Reply::clean().behind(&gate));
    pull.push(pay(&["begin();", BUG]));
    bot.notify(&pull, "synchronize").await;
    let work = bot.take_work();
    let (round, ()) = tokio::join!(bot.worker.handle(&work, None), async {
        bot.model.wait_for_calls(3).await;
        bot.deliver(
            &pull.comment(MAINTAINER, &format!("@nitless resolved {}", thread(&pull, 0).1)),
        )
        .await;
        bot.run_control().await;
        gate.open();
    });
    round.unwrap();
    bot.settle().await;
    assert_eq!((posts(&pull).as_str(), call_counts(&bot)), (LIFTED, (2, 1)));
}

#[tokio::test]
async fn a_late_decision_does_not_settle_a_finding_whose_risk_was_raised() {
    for text in ["@nitless declined ID", "@nitless resolved ID", "/resolve"] {
        let (bot, pull) = reviewed(&[], &[BUG]).await;
        bot.github.grant_contents_write();
        let text = text.replace("ID", &thread(&pull, 0).1);
        let late = pull.comment(MAINTAINER, &text);
        pull.set_last_comment_time(bot.now());
        bot.advance_clock(MINUTE);
        bot.model.once(Stage::Review, Reply::review([bug().risk("critical")]));
        push(&bot, &pull, &[BUG, "done();"]).await;
        bot.deliver_and_wait(&late).await;
        assert_eq!(conclusion(&pull), "failure", "{text}");
        bot.comment(&pull, MAINTAINER, &text).await;
        assert_eq!(conclusion(&pull), "success", "{text}");
    }
}

#[tokio::test]
async fn a_directive_after_two_thousand_comments_is_not_lost() {
    let (bot, pull) = reviewed(&[], &[BUG]).await;
    for _ in 0..2000 {
        pull.comment("stranger", "Same here.");
    }
    let reply =
        bot.comment(&pull, MAINTAINER, &format!("@nitless resolved {}", thread(&pull, 0).1)).await;
    assert_contains(&reply, "Resolved");
    assert_eq!(posts(&pull), LIFTED);
}
