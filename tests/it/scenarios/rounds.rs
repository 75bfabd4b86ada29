//! Later rounds: what they read, and what becomes of earlier findings.

use nitless_tests::github::Files;
use nitless_tests::model::{Reply, Stage, finding};
use nitless_tests::scenario::{partition, posts, summary};
use serde_json::json;

use super::{
    ALWAYS, BUG, FINE, FLAW, MAINTAINER, PAY, assert_contains, assert_snapshot, bug, call_counts,
    flaw, pay, prompt, push, reviewed, shop, thread, unreviewed,
};

const BLOCKED: &str = "CHANGES_REQUESTED+1, summary, check failure";

/// So many lines that are all different.
fn steps(count: usize) -> Vec<String> {
    (0..count).map(|step| format!("record(step_{step});")).collect()
}

fn lines<'a>(first: &[&'a str], rest: &'a [String]) -> Vec<&'a str> {
    first.iter().copied().chain(rest.iter().map(String::as_str)).collect()
}

#[tokio::test]
async fn a_fix_that_the_code_confirms_closes_the_finding() {
    let (bot, pull) = reviewed(&[("REVIEW_FOLLOW_UP_SUMMARY_ENABLED", "true")], &[BUG]).await;
    push(&bot, &pull, &[FINE, FLAW]).await;
    assert_eq!(posts(&pull), "DISMISSED+1, COMMENTED+1, summary, check neutral");
    assert_snapshot("a_later_rounds_prompt", &prompt(&bot));
    assert_eq!(pull.hidden_reviews(), [pull.reviews()[0].id]);
    let posts = pull.comments().into_iter().map(|it| it.body);
    let posts =
        posts.chain([pull.inline_comments()[0].body.clone(), pull.reviews()[0].body.clone()]);
    assert_snapshot("a_fix", &posts.collect::<Vec<_>>().join("\n----\n"));

    push(&bot, &pull, &["// Take the fee.", FINE, FLAW]).await;
    assert_eq!(pull.comments().len(), 2, "a round that changes nothing posts no counts");
}

#[tokio::test]
async fn a_finding_stays_open_when_the_model_leaves_it_out_or_quotes_no_real_fix() {
    let (bot, pull) = reviewed(&[], &[BUG]).await;
    bot.model.always(Stage::Review, Reply::clean());
    push(&bot, &pull, &["total -= fee * 2 + 0;"]).await;
    assert_eq!(posts(&pull), BLOCKED);

    for (quote, added) in
        [("total -= fee; // nowhere", "// One."), ("total -= fee * 2 + 0;", "// Two.")]
    {
        bot.model.script(Stage::Review, move |call| Reply::fixing(call, (PAY, quote), []));
        push(&bot, &pull, &["total -= fee * 2 + 0;", added]).await;
        assert_eq!(posts(&pull), BLOCKED, "{quote}");
    }
}

const RENAMED: &str = "outstanding_amount -= fee * 2;";

/// `src/pay.rs` with [`BUG`] in it, `total` renamed, and a line above.
fn renamed(above: &str) -> Files {
    let signature = "fn pay(mut outstanding_amount: u64, fee: u64) -> u64";
    Files::new()
        .write(PAY, format!("{signature} {{\n{above}    {RENAMED}\n    outstanding_amount\n}}\n"))
}

#[tokio::test]
async fn renaming_a_variable_neither_fixes_nor_repeats_a_finding() {
    let (bot, pull) = reviewed(&[], &[BUG]).await;
    bot.model.script(Stage::Review, |call| {
        let again = finding(PAY, 2, RENAMED).title("Customers pay double");
        Reply::fixing(call, (PAY, RENAMED), [again])
    });
    bot.model.script(Stage::Verify, |call| Reply::matching_earlier(call, "pay double"));
    pull.push(renamed(""));
    bot.notify_and_settle(&pull, "synchronize").await;
    assert_eq!(posts(&pull), BLOCKED);
    assert_contains(&summary(&pull), "1 blocking finding");
}

/// Also checks that a real fix after the rename still counts.
#[tokio::test]
async fn a_renamed_variable_is_not_a_fix_in_a_later_round() {
    for first in [Reply::clean(), Reply::spend_limit()] {
        let (bot, pull) = reviewed(&[], &[BUG]).await;
        bot.model.script(Stage::Review, |call| Reply::fixing(call, (PAY, RENAMED), []));
        bot.model.once(Stage::Review, first);
        pull.push(renamed(""));
        bot.notify_and_settle(&pull, "synchronize").await;
        bot.comment(&pull, MAINTAINER, "/review").await;
        assert_eq!(posts(&pull), format!("{BLOCKED}, check failure"));

        let refund = "outstanding_amount += fee;";
        bot.model.script(Stage::Review, move |call| Reply::fixing(call, (PAY, refund), []));
        pull.push(renamed(&format!("    {refund}\n    log(outstanding_amount);\n")));
        bot.notify_and_settle(&pull, "synchronize").await;
        assert_eq!(posts(&pull), "DISMISSED+1, summary, check success");
    }
}

#[tokio::test]
async fn a_fix_in_another_file_counts_for_as_long_as_it_stays() {
    let (bot, pull) = reviewed(&[], &[BUG]).await;
    bot.model.script(Stage::Review, |call| Reply::fixing(call, ("src/fee.rs", "fee / 2"), []));
    pull.push([("src/fee.rs", "fn half(fee: u64) -> u64 { fee / 2 }\n")]);
    bot.notify_and_settle(&pull, "synchronize").await;
    assert_eq!(posts(&pull), "DISMISSED+1, summary, check success");
    assert!(!prompt(&bot).contains(BUG));

    pull.push(Files::new().delete("src/fee.rs"));
    bot.notify_and_settle(&pull, "synchronize").await;
    assert_eq!(posts(&pull), "DISMISSED+1, CHANGES_REQUESTED, summary, check failure");
}

/// Also checks that it closes when the file leaves the change.
#[tokio::test]
async fn a_finding_follows_its_file_through_a_rename() {
    let (bot, repo) = shop(&[]).await;
    let found = |path| Reply::review([finding(path, 1, BUG).title(&format!("Wrong in {path}"))]);
    bot.model.once(Stage::Review, found("a.rs")).once(Stage::Review, found("b.rs"));
    bot.model.script(Stage::Verify, |call| Reply::matching_earlier(call, "Wrong in"));
    let pull = repo.open([("a.rs", BUG), ("notes.md", "Fees.\n")]);
    bot.notify_and_settle(&pull, "opened").await;
    pull.push(Files::new().rename("a.rs", "b.rs"));
    bot.notify_and_settle(&pull, "synchronize").await;
    assert_eq!(posts(&pull), BLOCKED);
    assert_contains(&summary(&pull), "`b.rs:1`");

    pull.push(Files::new().delete("b.rs"));
    bot.notify_and_settle(&pull, "synchronize").await;
    assert_eq!(posts(&pull), "DISMISSED+1, summary, check success");
    assert_contains(&pull.inline_comments()[0].body, "Its file is no longer part of the change");
    assert_eq!(call_counts(&bot), (2, 2));
}

#[tokio::test]
async fn a_reverted_finding_reopens_in_its_old_comment() {
    let rest = steps(3);
    let (bot, pull) = reviewed(&[], &lines(&[BUG], &rest)).await;
    push(&bot, &pull, &lines(&[], &rest)).await;
    assert_eq!(posts(&pull), "DISMISSED+1, summary, check success");
    assert_contains(&pull.inline_comments()[0].body, "Its lines were reverted");

    push(&bot, &pull, &lines(&[BUG], &rest)).await;
    assert_eq!(posts(&pull), "DISMISSED+1, CHANGES_REQUESTED, summary, check failure");
    assert!(!pull.inline_comments()[0].body.contains("Closed"));
}

#[tokio::test]
async fn a_rebase_with_the_same_patch_keeps_the_verdict_without_a_call() {
    for (line, expected) in [(BUG, BLOCKED), (FINE, "DISMISSED, APPROVED, summary, check success")]
    {
        let (bot, pull) = reviewed(&[ALWAYS], &[line]).await;
        let before = call_counts(&bot);
        let text = |body: &str| {
            format!("// Fees.\nfn pay(mut total: u64, fee: u64) -> u64 {{\n{body}    total\n}}\n")
        };
        pull.repo().commit(Files::new().write(PAY, text("")));
        pull.force_push(Files::new().write(PAY, text(&format!("    {line}\n"))));
        bot.notify_and_settle(&pull, "synchronize").await;
        assert_eq!((posts(&pull).as_str(), call_counts(&bot)), (expected, before));
        assert_eq!(summary(&pull).contains("src/pay.rs:3"), line == BUG);
    }
}

#[tokio::test]
async fn moving_or_removing_a_reviewed_line_is_a_change() {
    let (bot, repo) = shop(&[]).await;
    repo.commit(pay(&["open();", "", "spend();", ""]));
    let pull = repo.open(pay(&["open();", "", "check();", "audit();", "spend();", ""]));
    bot.notify_and_settle(&pull, "opened").await;
    push(&bot, &pull, &["open();", "", "spend();", "", "check();", "audit();"]).await;
    push(&bot, &pull, &["open();", "", "spend();", "", "audit();"]).await;
    assert_eq!(call_counts(&bot), (3, 0));
}

/// Also checks that the round reads only the push and the lines near it.
#[tokio::test]
async fn a_later_round_adds_only_serious_findings_on_old_lines() {
    let rest = steps(60);
    let (bot, pull) = unreviewed(&[], &lines(&[BUG, FLAW], &rest)).await;
    bot.model.once(Stage::Review, Reply::clean());
    bot.notify_and_settle(&pull, "opened").await;

    push(&bot, &pull, &lines(&[BUG, FLAW, "begin();"], &rest)).await;
    let call = bot.model.calls_to(Stage::Review).pop().unwrap();
    assert!(call.diff().contains("step_5)") && !call.diff().contains("step_30"));
    assert_eq!(posts(&pull), BLOCKED);
    assert_contains(&summary(&pull), "Left out: 1 finding of low or medium risk");
    assert_contains(&summary(&pull), "src/pay.rs:3: The logged total wraps");

    bot.comment(&pull, MAINTAINER, "/review").await;
    assert_contains(&prompt(&bot), "step_30");
    assert_eq!(pull.inline_comments().len(), 2);
}

#[tokio::test]
async fn a_new_defect_beside_or_on_an_old_one_is_posted() {
    let (bot, pull) = reviewed(&[], &[FLAW]).await;
    let grave = finding(PAY, 2, FLAW).title("Totals leak into a public log");
    bot.model.once(Stage::Review, Reply::review([flaw().title("Truncated at 255"), grave, bug()]));
    bot.model.script(Stage::Verify, |call| Reply::matching_earlier(call, "Truncated"));
    push(&bot, &pull, &[FLAW, BUG]).await;
    assert_eq!(posts(&pull), "COMMENTED+1, CHANGES_REQUESTED+2, summary, check failure");
}

#[tokio::test]
async fn other_code_in_a_findings_place_gets_a_finding_of_its_own() {
    let (bot, pull) = reviewed(&[], &[BUG]).await;
    push(&bot, &pull, &[FLAW]).await;
    assert_eq!(pull.inline_comments().len(), 2);
}

#[tokio::test]
async fn what_a_round_left_unread_is_read_first() {
    let (bot, repo) =
        shop(&[("REVIEW_MAX_INPUT_TOKENS", "6000"), ("REVIEW_MAX_AI_CALLS", "1")]).await;
    let text = steps(260).join("\n");
    let pull = repo.open([("a.rs", &*text), ("b.rs", &*text)]);
    bot.notify_and_settle(&pull, "opened").await;
    assert_eq!(posts(&pull), "summary, check action_required");
    bot.comment(&pull, MAINTAINER, "/review").await;
    assert_eq!(posts(&pull), "summary, check action_required, check success");
    assert!(prompt(&bot).contains("=== b.rs") && !prompt(&bot).contains("=== a.rs"));
}

#[tokio::test]
async fn a_finding_that_was_left_unverified_is_verified_by_the_retry() {
    for (verdict, expected) in [
        (
            "confirmed",
            "COMMENTED+1, CHANGES_REQUESTED, summary, check action_required, check failure",
        ),
        ("rejected", "COMMENTED+1, summary, check action_required, check success"),
    ] {
        let (bot, pull) = unreviewed(&[], &[BUG]).await;
        bot.model.always(Stage::Verify, Reply::outage());
        bot.notify_and_wait(&pull, "opened").await;
        bot.model.always(Stage::Verify, Reply::verdicts([verdict]));
        bot.settle().await;
        assert_eq!((posts(&pull).as_str(), call_counts(&bot).0), (expected, 1));
    }
}

#[tokio::test]
async fn earlier_findings_get_a_bounded_share_of_the_prompt() {
    let (bot, repo) =
        shop(&[("REVIEW_MAX_INPUT_TOKENS", "14000"), ("REVIEW_VERIFIER_ENABLED", "false")]).await;
    let rest = steps(40);
    let each = rest.iter().map(|line| {
        finding(PAY, 2, line).title(&format!("`{line}` is lost")).body(&"It is lost. ".repeat(30))
    });
    bot.model.once(Stage::Review, Reply::review(each));
    let pull = repo.open(pay(&lines(&[], &rest)));
    bot.notify_and_settle(&pull, "opened").await;
    push(&bot, &pull, &lines(&["begin();"], &rest)).await;
    assert!((1..20).contains(&prompt(&bot).matches(", open, ").count()));
    assert_contains(&summary(&pull), "40 blocking findings");
    assert_contains(&summary(&pull), "too many open findings to show the model");
}

/// Also checks that their records then get an expiry.
#[tokio::test]
async fn a_merge_records_which_findings_were_fixed() {
    let (bot, pull) = reviewed(&[], &[BUG, FLAW]).await;
    push(&bot, &pull, &[FINE, FLAW]).await;
    let records = async || bot.store.query(&partition(&pull), "finding#").await.unwrap();
    assert!(records().await.iter().all(|item| item.content.expires_at.is_none()));
    pull.merge();
    bot.notify_and_settle(&pull, "closed").await;
    assert_eq!(records().await.len(), 2);
    for item in records().await {
        let is_bug = item.content.body.contains("taken twice");
        assert_contains(&item.content.body, &format!("\"was_fixed\":{is_bug}"));
        assert!(item.content.expires_at.is_some());
    }
}

#[tokio::test]
async fn losing_one_of_a_findings_lines_or_hiding_its_file_closes_nothing() {
    let (bot, repo) = shop(&[]).await;
    let text = format!("// Take the fee.\n{BUG}\nsave(total);\n");
    bot.model
        .once(Stage::Review, Reply::review([finding("a.rs", 1, &text)]))
        .always(Stage::Review, Reply::clean());
    let pull = repo.open([("a.rs", &*text), ("b.rs", "b();\n")]);
    bot.notify_and_settle(&pull, "opened").await;
    let shorter = Files::new().write("a.rs", format!("{BUG}\nsave(total);\n"));
    for files in [shorter, Files::new().rename("a.rs", "vendor/a.rs")] {
        pull.push(files);
        bot.notify_and_settle(&pull, "synchronize").await;
        assert_eq!(posts(&pull), BLOCKED);
    }
}

/// A line that was there before the finding does not count as a fix.
#[tokio::test]
async fn a_requested_review_finds_a_missed_fix() {
    let rest = steps(9);
    let (bot, pull) = reviewed(&[], &lines(&[BUG], &rest)).await;
    bot.model.script(Stage::Review, |call| Reply::fixing(call, (PAY, "record(step_8);"), []));
    bot.comment(&pull, MAINTAINER, "/review").await;
    assert_eq!(posts(&pull), format!("{BLOCKED}, check failure"));

    push(&bot, &pull, &lines(&["fee /= 2;", "a();", "b();", BUG], &rest)).await;
    bot.model.script(Stage::Review, |call| Reply::fixing(call, (PAY, "fee /= 2;"), []));
    bot.comment(&pull, MAINTAINER, "/review").await;
    assert_eq!(posts(&pull), "DISMISSED+1, summary, check failure, check success");
}

#[tokio::test]
async fn a_finding_whose_risk_is_raised_blocks_from_its_old_comment() {
    let (bot, pull) = reviewed(&[], &[FLAW]).await;
    bot.model.once(Stage::Review, Reply::review([flaw().risk("high")]));
    push(&bot, &pull, &[FLAW, "bill_from_log();"]).await;
    assert_eq!(posts(&pull), "COMMENTED+1, CHANGES_REQUESTED, summary, check failure");
    assert_contains(&summary(&pull), "· 1 blocking finding");
    assert_contains(
        &pull.inline_comments()[0].body,
        &format!(
            "**High risk: The logged total wraps** · Blocks the merge · ID `{}`\n\nOver 255",
            thread(&pull, 0).1
        ),
    );
}

#[tokio::test]
async fn a_model_that_knows_the_old_finding_can_raise_another_on_its_line() {
    let (bot, pull) = reviewed(&[], &[BUG]).await;
    let previous = [json!({"id": thread(&pull, 0).1, "status": "open"})];
    let answer =
        json!({"summary": "", "findings": [bug().title("It underflows")], "previous": previous});
    bot.model.once(Stage::Review, Reply::json(&answer));
    push(&bot, &pull, &[BUG, "done();"]).await;
    assert_eq!(pull.inline_comments().len(), 2);
}

#[tokio::test]
async fn a_fix_on_the_findings_own_line_is_still_found_after_a_round_has_missed_it() {
    for missed in [Reply::clean(), Reply::spend_limit()] {
        let (bot, pull) = reviewed(&[], &[BUG]).await;
        bot.model.once(Stage::Review, missed);
        push(&bot, &pull, &[FINE]).await;
        bot.comment(&pull, MAINTAINER, "/review").await;
        assert_eq!(posts(&pull), "DISMISSED+1, summary, check failure, check success");
    }
}
