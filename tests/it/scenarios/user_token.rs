//! Publishing with a person's token and no store.

use std::time::Duration;

use nitless_bot::{Approve, EmbeddedState, StatelessPublisher, VerdictSettings};
use nitless_core::Redactor;
use nitless_engine::{Outcome, Report};
use nitless_forge::{ForgeError, PullRequest};
use nitless_settings::Secret;
use nitless_tests::github::Pull;
use nitless_tests::scenario::Scenario;
use serde_json::json;

use super::{BUG, FINE, PAY, assert_contains, pay, unreviewed};

fn clean() -> Report {
    Report { outcome: Outcome::Reviewed, cause: None, ..Report::failed("model", "") }
}

fn blocked() -> Report {
    let finding = json!({
        "id": "1a2b3c", "path": PAY, "start_line": 2, "line": 2, "side": "new", "inline": true,
        "grounded": true, "title": "The fee is taken twice", "body": "Every payment is short.",
        "risk": "high", "confidence": "high", "verified": true, "blocking": true,
    });
    Report { findings: vec![serde_json::from_value(finding).expect("a finding")], ..clean() }
}

/// Ada publishes a report of the pull request as it is, or as it was when she read it.
async fn post(
    bot: &Scenario,
    pull: &Pull,
    report: &Report,
    read: Option<&PullRequest>,
) -> Result<PullRequest, ForgeError> {
    let token = Secret::new(bot.github.user_token("ada"));
    let forge = bot.worker.general().host.forge(pull.repo().installed().name, token);
    let current = forge.pull_request(pull.number()).await?;
    let post = StatelessPublisher {
        forge: &*forge,
        number: pull.number(),
        pull: read.unwrap_or(&current),
        report,
        elapsed: Duration::from_secs(3),
        settings: &VerdictSettings { approve: Approve::Always, ..VerdictSettings::default() },
        redactor: &Redactor::default(),
        embedded: &EmbeddedState::default(),
        name: None,
        may_approve: true,
    };
    assert!(post.publish().await?.summary.is_some());
    Ok(current)
}

fn states(pull: &Pull) -> Vec<&'static str> {
    pull.reviews().iter().map(|review| review.state).collect()
}

#[tokio::test]
async fn posting_again_repeats_nothing_even_after_a_502() {
    let (bot, pull) = unreviewed(&[], &[BUG]).await;
    bot.github.on("POST", "/reviews").store_then_fail(502);
    bot.github.on("POST", "/issues/*/comments").store_then_fail(502);
    for _ in 0..2 {
        post(&bot, &pull, &blocked(), None).await.unwrap();
    }
    assert_eq!(states(&pull), ["CHANGES_REQUESTED"]);
    assert_eq!((pull.inline_comments().len(), pull.comments().len()), (1, 1));
    assert_eq!(pull.checks(), []);
}

#[tokio::test]
async fn the_reviews_that_a_person_wrote_themselves_are_left_alone() {
    let (bot, pull) = unreviewed(&[], &[BUG]).await;
    pull.review("ada", "APPROVED", "Looks fine to me.");
    pull.review("ada", "PENDING", "An hour's notes.");
    post(&bot, &pull, &blocked(), None).await.unwrap();
    assert_eq!(states(&pull), ["APPROVED", "PENDING"]);
    assert_contains(&pull.comments()[0].body, "Every payment is short.");
}

/// Also checks that an old head is never approved.
#[tokio::test]
async fn an_approval_waits_for_ci() {
    let (bot, pull) = unreviewed(&[], &[FINE]).await;
    pull.set_check("test", "failure");
    let read = post(&bot, &pull, &clean(), None).await.unwrap();
    assert_eq!(states(&pull), [""; 0]);

    pull.set_check("test", "success");
    post(&bot, &pull, &clean(), None).await.unwrap();
    assert_eq!(states(&pull), ["APPROVED"]);

    let now = pull.push(pay(&[BUG]));
    assert_eq!(post(&bot, &pull, &clean(), Some(&read)).await, Err(ForgeError::HeadMoved { now }));
}

#[tokio::test]
async fn a_result_that_comes_back_after_it_was_overturned_is_posted_again() {
    let (bot, pull) = unreviewed(&[], &[FINE]).await;
    for ci in ["success", "failure", "success", "success"] {
        pull.set_check("test", ci);
        post(&bot, &pull, &clean(), None).await.unwrap();
    }
    assert_eq!(states(&pull), ["DISMISSED", "APPROVED"]);
}
