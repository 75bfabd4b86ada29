//! Suppressions: committed in a file, taught by a command, or learnt from a decline.

use nitless_tests::github::{AUTHOR, Pull, Repo};
use nitless_tests::model::{Reply, Stage};
use nitless_tests::scenario::{Scenario, posts, summary};
use serde_json::json;

use super::{
    ALWAYS, BUG, FLAW, MAINTAINER, PAY, assert_contains, assert_snapshot, pay, reviewed, shop,
    thread,
};

const FILE: &str = ".github/nitless-suppressions.json";
const HIDDEN: &str = "summary, check success";
const POSTED: &str = "COMMENTED+1, summary, check neutral";

async fn another(bot: &Scenario, repo: &Repo, lines: &[&str]) -> Pull {
    let pull = repo.open(pay(lines));
    bot.notify_and_settle(&pull, "opened").await;
    pull
}

/// The limits are its scope, its expiry, the file's switch, and that only an accepted risk hides a blocker.
#[tokio::test]
async fn a_committed_suppression_applies_only_within_its_limits() {
    let (bot, repo) = shop(&[]).await;
    for (line, feedback, scope, expires, enabled, expected) in [
        (FLAW, "wont_fix", "src/pay.rs:2", "2999-01-01", true, HIDDEN),
        (FLAW, "wont_fix", "src/pay.rs:3", "2999-01-01", true, POSTED),
        (FLAW, "wont_fix", "src/pay.rs:2", "2020-01-01", true, POSTED),
        (FLAW, "wont_fix", "src/pay.rs:2", "2999-01-01", false, POSTED),
        (
            BUG,
            "false_positive",
            "src/pay.rs:2",
            "2999-01-01",
            true,
            "CHANGES_REQUESTED+1, summary, check failure",
        ),
        (BUG, "accepted_risk", "src/pay.rs:2", "2999-01-01", true, HIDDEN),
        (FLAW, "whatever", "src/pay.rs:2", "2999-01-01", true, POSTED),
    ] {
        let rule = json!({"feedback": feedback, "rationale": "Known.", "scope": scope, "expires": expires});
        repo.commit([(FILE, &*json!({"enabled": enabled, "suppressions": [rule]}).to_string())]);
        let pull = another(&bot, &repo, &[line]).await;
        assert_eq!(posts(&pull), expected, "{rule}");
        assert_eq!(
            summary(&pull).contains("Hidden by this repository's suppressions: 1 finding"),
            expected == HIDDEN
        );
        assert_eq!(summary(&pull).contains("cannot be used"), feedback == "whatever");
    }
}

#[tokio::test]
async fn a_change_cannot_suppress_its_own_findings() {
    let (bot, repo) = shop(&[]).await;
    let rule = json!({"feedback": "wont_fix", "rationale": "Mine.", "scope": "src/pay.rs:2"});
    let pull = repo.open(pay(&[FLAW]).write(FILE, json!({"suppressions": [rule]}).to_string()));
    bot.notify_and_settle(&pull, "opened").await;
    assert_eq!(posts(&pull), POSTED);
}

#[tokio::test]
async fn a_taught_suppression_hides_what_the_verifier_matches_until_it_is_forgotten() {
    let (bot, pull) = reviewed(&[], &["begin();"]).await;
    let mut replies =
        bot.comment(&pull, MAINTAINER, "/remember scope:src/** Logs may truncate.").await;
    let id = replies.split('`').nth(1).unwrap().to_owned();
    replies += &bot.comment(&pull, MAINTAINER, "/remember until:never x").await;
    replies += &bot.comment(&pull, AUTHOR, "/learnings").await;

    let cite =
        |number| json!({"id": number, "verdict": "confirmed", "reason": "Yes.", "covered_by": id});
    bot.model.always(Stage::Verify, Reply::json(&json!({"verdicts": [cite(1), cite(2)]})));
    let next = another(&bot, pull.repo(), &[BUG, FLAW]).await;
    assert_eq!(
        posts(&next),
        "CHANGES_REQUESTED+1, summary, check failure",
        "the guard keeps the blocker"
    );
    assert_snapshot("a_precedent", &bot.model.calls().pop().unwrap().user);

    for _ in 0..2 {
        replies += &bot.comment(&next, MAINTAINER, &format!("/forget {id}")).await;
    }
    replies += &bot.comment(&pull, AUTHOR, "/learnings").await;
    assert_eq!(next.inline_comments().len(), 2);
    assert_snapshot("lessons", &replies);
}

#[tokio::test]
async fn remembering_a_finding_suppresses_it_in_every_pull_request() {
    let (bot, pull) = reviewed(&[], &[BUG]).await;
    let phrase = format!("finding:{} By contract.", thread(&pull, 0).1);
    assert_contains(
        &bot.comment(&pull, MAINTAINER, &format!("/remember {phrase}")).await,
        "only `type:accepted_risk`",
    );
    assert_contains(
        &bot.comment(&pull, MAINTAINER, &format!("/remember type:accepted_risk {phrase}")).await,
        PAY,
    );
    assert_eq!(posts(&pull), "DISMISSED+1, summary, check success");
    assert_eq!(posts(&another(&bot, pull.repo(), &["begin();", BUG]).await), HIDDEN);
}

#[tokio::test]
async fn a_decline_keeps_the_finding_off_the_next_pull_request_unless_memory_is_off() {
    let (bot, pull) = reviewed(&[], &[FLAW]).await;
    bot.comment(&pull, MAINTAINER, &format!("@nitless declined {}", thread(&pull, 0).1)).await;
    assert_eq!(posts(&another(&bot, pull.repo(), &["begin();", FLAW]).await), HIDDEN);
    let bot = bot.restart(&[("REVIEW_MEMORY_ENABLED", "false")]).await;
    assert_eq!(posts(&another(&bot, pull.repo(), &[FLAW]).await), POSTED);
}

#[tokio::test]
async fn only_a_writers_thumbs_down_suppresses_a_finding() {
    for (login, expected) in [(MAINTAINER, HIDDEN), ("stranger", POSTED)] {
        let (bot, pull) = reviewed(&[], &[FLAW]).await;
        pull.dislike(login, thread(&pull, 0).0);
        pull.close();
        bot.notify_and_settle(&pull, "closed").await;
        assert_eq!(posts(&another(&bot, pull.repo(), &[FLAW]).await), expected);
    }
}

#[tokio::test]
async fn an_author_who_suppresses_their_own_blocker_gets_no_approval() {
    let (bot, pull) = reviewed(&[ALWAYS], &[BUG]).await;
    bot.comment(&pull, AUTHOR, "/remember type:accepted_risk scope:src/pay.rs:2 Fine.").await;
    bot.comment(&pull, AUTHOR, "/review").await;
    assert_eq!(posts(&pull), "DISMISSED+1, summary, check failure, check success");
}
