//! Threads: ours, resolved by us or by people, and those of others.

use nitless_tests::github::AUTHOR;
use nitless_tests::model::{Reply, Stage};
use nitless_tests::scenario::{posts, summary};
use serde_json::json;

use super::{
    ALWAYS, BUG, FINE, FLAW, MAINTAINER, PAY, assert_contains, bug, call_counts, conclusion, pay,
    push, reviewed, shop, thread, unreviewed,
};

#[tokio::test]
async fn a_fixed_findings_thread_is_resolved_only_with_contents_write() {
    for is_allowed in [false, true] {
        let (bot, pull) = reviewed(&[], &[BUG]).await;
        if is_allowed {
            bot.github.grant_contents_write();
        }
        push(&bot, &pull, &[FINE]).await;
        assert_contains(
            &pull.inline_comments()[0].body,
            &format!("Fixed in `{}`", pull.head().short()),
        );
        assert_eq!(pull.is_resolved(thread(&pull, 0).0), is_allowed);
    }
}

#[tokio::test]
async fn the_resolve_command_closes_every_finding_if_it_has_the_permission() {
    let (bot, pull) = reviewed(&[], &[BUG, FLAW]).await;
    assert_contains(&bot.comment(&pull, MAINTAINER, "/resolve").await, "Contents: write");
    assert_eq!(posts(&pull), "CHANGES_REQUESTED+2, summary, check failure");

    bot.github.grant_contents_write();
    assert_contains(&bot.comment(&pull, MAINTAINER, "/resolve").await, "closed 2 findings");
    assert_eq!(posts(&pull), "DISMISSED+2, summary, check success");
}

#[tokio::test]
async fn only_a_writer_settles_a_finding_by_resolving_its_thread() {
    let (bot, repo) = shop(&[ALWAYS]).await;
    let pull = repo.pull().fork().author("stranger").open(pay(&[BUG]));
    pull.start_thread("stranger", PAY, 1, "", "One.");
    pull.start_thread("stranger", PAY, 1, "", "<!-- nitless:finding 00000000 -->\nA copy.");
    bot.notify_and_settle(&pull, "opened").await;
    let (root, _) = thread(&pull, 2);
    bot.deliver_and_wait(&pull.set_resolved("stranger", root, true)).await;
    assert_eq!(posts(&pull), "CHANGES_REQUESTED+1, summary, check failure");

    bot.deliver_and_wait(&pull.set_resolved(MAINTAINER, root, true)).await;
    assert_eq!(posts(&pull), "DISMISSED+1, APPROVED, summary, check success");

    bot.deliver_and_wait(&pull.set_resolved(MAINTAINER, root, false)).await;
    assert_eq!(posts(&pull), "DISMISSED+1, DISMISSED, CHANGES_REQUESTED, summary, check failure");
    assert_eq!(call_counts(&bot), (1, 1));
}

#[tokio::test]
async fn an_author_who_settles_their_own_blocker_gets_no_approval() {
    let (bot, pull) = reviewed(&[ALWAYS], &[BUG]).await;
    bot.deliver_and_wait(&pull.set_resolved(AUTHOR, thread(&pull, 0).0, true)).await;
    push(&bot, &pull, &[BUG, "done();"]).await;
    assert_eq!(posts(&pull), "DISMISSED+1, summary, check success");
    assert_contains(&summary(&pull), "the author dismissed a blocking finding");
}

#[tokio::test]
async fn settling_a_blocker_lifts_the_block_on_a_skipped_head() {
    let (bot, pull) = reviewed(&[], &[BUG]).await;
    bot.comment(&pull, AUTHOR, "/pause").await;
    push(&bot, &pull, &[BUG, FINE]).await;
    assert_eq!(posts(&pull), "CHANGES_REQUESTED+1, summary, check failure");
    bot.deliver_and_wait(&pull.set_resolved(MAINTAINER, thread(&pull, 0).0, true)).await;
    assert_eq!(posts(&pull), "DISMISSED+1, summary, check action_required");
}

#[tokio::test]
async fn a_finding_that_somebody_has_already_raised_blocks_without_a_comment() {
    let (bot, pull) = unreviewed(&[], &[BUG]).await;
    pull.start_thread("other[bot]", PAY, 2, &format!("    {BUG}"), "This doubles the fee.");
    let verdict =
        json!({"id": 1, "verdict": "confirmed", "reason": "Yes.", "covered_by": "remark1"});
    bot.model.always(Stage::Verify, Reply::json(&json!({"verdicts": [verdict]})));
    bot.notify_and_settle(&pull, "opened").await;
    assert_contains(&bot.model.calls_to(Stage::Verify)[0].user, "This doubles the fee.");
    assert_eq!(posts(&pull), "CHANGES_REQUESTED, summary, check failure");
    assert_contains(&summary(&pull), "`other[bot]` has already commented on the same problem");
}

#[tokio::test]
async fn a_thread_that_was_resolved_after_a_fix_does_not_settle_the_finding_when_it_is_back() {
    let (bot, pull) = reviewed(&[], &[BUG]).await;
    push(&bot, &pull, &[FINE]).await;
    let resolve = || pull.set_resolved(MAINTAINER, thread(&pull, 0).0, true);
    bot.deliver_and_wait(&resolve()).await;
    push(&bot, &pull, &[BUG]).await;
    bot.deliver_and_wait(&resolve()).await;
    assert_eq!(posts(&pull), "DISMISSED+1, CHANGES_REQUESTED, summary, check failure");
}

#[tokio::test]
async fn a_late_resolve_event_does_not_settle_a_finding_whose_risk_was_raised() {
    let (bot, pull) = reviewed(&[], &[BUG]).await;
    let resolve = |is_resolved| pull.set_resolved(MAINTAINER, thread(&pull, 0).0, is_resolved);
    let late = resolve(true);
    bot.model.once(Stage::Review, Reply::review([bug().risk("critical")]));
    push(&bot, &pull, &[BUG, "done();"]).await;
    bot.deliver_and_wait(&late).await;
    assert_eq!(conclusion(&pull), "failure");

    bot.deliver_and_wait(&resolve(false)).await;
    bot.deliver_and_wait(&resolve(true)).await;
    assert_eq!(conclusion(&pull), "success");
}

#[tokio::test]
async fn a_late_resolve_event_does_not_settle_a_finding_that_is_back() {
    let (bot, pull) = reviewed(&[], &[BUG]).await;
    push(&bot, &pull, &[FINE]).await;
    let late = pull.set_resolved(MAINTAINER, thread(&pull, 0).0, true);
    push(&bot, &pull, &[BUG]).await;
    bot.deliver_and_wait(&late).await;
    assert_eq!(conclusion(&pull), "failure");
}

#[tokio::test]
async fn resolving_a_thread_after_the_risk_was_raised_settles_the_finding() {
    let (bot, pull) = reviewed(&[], &[BUG]).await;
    bot.model.once(Stage::Review, Reply::review([bug().risk("critical")]));
    push(&bot, &pull, &[BUG, "done();"]).await;
    bot.deliver_and_wait(&pull.set_resolved(MAINTAINER, thread(&pull, 0).0, true)).await;
    assert_eq!(conclusion(&pull), "success");
}
