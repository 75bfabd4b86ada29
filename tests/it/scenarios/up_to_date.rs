//! What is posted is true of the newest commit and the newest description.

use nitless_tests::github::AUTHOR;
use nitless_tests::scenario::summary;
use serde_json::{Value, json};

use super::*;

const LOG: &str = "src/log.rs";

/// A review with no findings, which has this summary and describes files with these texts.
fn describing(summary: &str, files: &[(&str, &str)]) -> Reply {
    let files: Vec<_> =
        files.iter().map(|(path, text)| json!({"path": path, "summary": text})).collect();
    Reply::json(&json!({"summary": summary, "findings": [], "files": files}))
}

/// Forty calls, and then these lines.
fn long(last: &[&str]) -> Files {
    let calls: Vec<_> = (0..40).map(|at| format!("step{at}();")).collect();
    pay(&calls.iter().map(String::as_str).chain(last.iter().copied()).collect::<Vec<_>>())
}

/// A reviewed pull request that adds steps and a fee to [`PAY`], and adds [`LOG`].
async fn described() -> (Scenario, Pull) {
    let (bot, repo) = shop(&[]).await;
    let pull = repo.open(long(&[FINE]).write(LOG, "fn log() {}\n"));
    let files = [(PAY, "Adds steps and a fee"), (LOG, "Adds logging")];
    bot.model.once(Stage::Review, describing("Adds steps, a fee and logging.", &files));
    bot.notify_and_settle(&pull, "opened").await;
    (bot, pull)
}

#[tokio::test]
async fn the_review_of_a_small_push_updates_the_summary_in_its_own_call() {
    let (bot, pull) = described().await;
    let files = [(PAY, "Adds steps and a tax"), (LOG, "Not shown to the model")];
    bot.model.once(Stage::Review, describing("Adds steps, a tax and logging.", &files));
    pull.push(long(&["total -= tax;"]));
    bot.notify_and_settle(&pull, "synchronize").await;
    assert_contains(
        &prompt(&bot),
        "Adds steps, a fee and logging.\n\nsrc/pay.rs: Adds steps and a fee\n",
    );
    for text in ["Adds steps, a tax and logging.", "Adds steps and a tax", "Adds logging"] {
        assert_contains(&summary(&pull), text);
    }
    assert_eq!(bot.model.calls().len(), 2);
}

#[tokio::test]
async fn lines_that_a_push_takes_back_leave_the_summary_and_the_walkthrough() {
    let (bot, pull) = described().await;
    bot.model.once(Stage::Summary, describing("Adds steps and logging.", &[(PAY, "Adds steps")]));
    pull.push(long(&[]));
    bot.notify_and_settle(&pull, "synchronize").await;
    assert_contains(&bot.model.calls_to(Stage::Summary)[0].user, "step0();");
    let summary = summary(&pull);
    assert!(summary.contains("Adds steps and logging.") && summary.contains("Adds steps\n"));
    assert!(!summary.contains("fee"), "{summary}");
}

#[tokio::test]
async fn a_file_that_a_push_takes_back_leaves_the_summary() {
    let (bot, pull) = described().await;
    bot.model.once(Stage::Summary, Reply::summary("Adds steps and a fee."));
    pull.force_push(long(&[FINE]));
    bot.notify_and_settle(&pull, "synchronize").await;
    assert_contains(&summary(&pull), "Adds steps and a fee.");
    assert!(!summary(&pull).contains("logging"));
    assert_eq!(call_counts(&bot), (1, 0));
}

#[tokio::test]
async fn a_summary_that_cannot_be_updated_is_dropped_until_the_next_push() {
    let (bot, pull) = described().await;
    bot.model.once(Stage::Summary, Reply::error(400, "invalid_request", "No."));
    pull.push(long(&[]));
    bot.notify_and_settle(&pull, "synchronize").await;
    assert_contains(&summary(&pull), "The summary could not be updated");
    assert!(!summary(&pull).contains("fee") && conclusion(&pull) == "success");

    pull.push(long(&["done();"]));
    bot.notify_and_settle(&pull, "synchronize").await;
    assert_contains(&summary(&pull), "Changes many things.");
}

#[tokio::test]
async fn not_as_described_goes_when_the_description_is_corrected() {
    let (bot, pull) = unreviewed(&[], &[FINE]).await;
    let mismatch = json!({"summary": "Takes a fee.", "findings": [], "mismatch": "It takes a fee, not a tax."});
    bot.model
        .once(Stage::Review, Reply::json(&mismatch))
        .once(Stage::Summary, Reply::json(&mismatch));
    bot.notify_and_settle(&pull, "opened").await;
    bot.deliver_and_wait(&pull.describe("Takes a tax, really.")).await;
    assert_contains(&summary(&pull), "Not as described");

    bot.deliver_and_wait(&pull.describe("Takes a fee off the total.")).await;
    assert_contains(&bot.model.calls_to(Stage::Summary)[1].user, "Takes a fee off the total.");
    assert!(
        !summary(&pull).contains("Not as described") && summary(&pull).contains("Takes a fee.")
    );

    let checks = pull.checks();
    bot.deliver_and_wait(&pull.describe("Takes the fee.")).await;
    assert_eq!(
        (bot.model.calls().len(), pull.checks(), &*conclusion(&pull)),
        (3, checks, "success")
    );
}

#[tokio::test]
async fn a_description_is_checked_again_five_times_even_where_reviews_need_a_request() {
    let (bot, pull) = unreviewed(&[("WEBHOOK_REQUIRED_LABELS", "review")], &[FINE]).await;
    let mismatch = Reply::json(
        &json!({"summary": "Takes a fee.", "findings": [], "mismatch": "It is no tax."}),
    );
    bot.model.always(Stage::Review, mismatch.clone()).always(Stage::Summary, mismatch);
    bot.comment(&pull, MAINTAINER, "/review").await;
    for edit in 0..7 {
        bot.deliver_and_wait(&pull.describe(&format!("A tax, take {edit}."))).await;
    }
    assert_eq!((bot.model.calls_to(Stage::Summary).len(), call_counts(&bot)), (5, (1, 0)));
}

/// Makes the model say of each open finding that `quote` leaves it open.
fn leave_open(bot: &Scenario, quote: &'static str, reason: Value) {
    bot.model.script(Stage::Review, move |call| {
        let open = call.user.lines().filter_map(|line| line.split_once(", open, "));
        let stands = |(id, _)| json!({"id": id, "status": "open", "path": PAY, "quote": quote, "reason": reason});
        Reply::json(&json!({"summary": "Takes a fee.", "findings": [], "previous": open.map(stands).collect::<Vec<_>>()}))
    });
}

#[tokio::test]
async fn a_push_that_fails_to_fix_a_finding_gets_one_reply() {
    const TRY: &str = "total -= fee * 3;";
    let (bot, pull) = reviewed(&[], &[BUG]).await;
    let root = thread(&pull, 0).0;
    leave_open(&bot, TRY, json!("It is now taken three times, @all."));
    push(&bot, &pull, &[TRY]).await;
    let [reply] = &pull.replies(root)[..] else { panic!("{:?}", pull.replies(root)) };
    assert_contains(
        reply,
        &format!(
            "The edit in `{}` does not fix this. It is now taken three times",
            pull.head().short()
        ),
    );
    assert!(!reply.contains(" @all"));

    bot.comment(&pull, AUTHOR, "/review").await;
    push(&bot, &pull, &[TRY, "keep(total);"]).await;
    assert_eq!(
        (call_counts(&bot).0, pull.replies(root).len(), &*conclusion(&pull)),
        (4, 1, "failure")
    );
}

#[tokio::test]
async fn an_edit_elsewhere_is_a_failed_fix_only_if_the_model_says_why() {
    const GUARD: &str = "assert!(fee > 0);";
    for (reason, replies) in [(json!("The guard does not stop it."), 1), (Value::Null, 0)] {
        let (bot, pull) = reviewed(&[], &[BUG]).await;
        leave_open(&bot, GUARD, reason);
        push(&bot, &pull, &[GUARD, BUG]).await;
        assert_eq!(pull.replies(thread(&pull, 0).0).len(), replies);
    }
}
