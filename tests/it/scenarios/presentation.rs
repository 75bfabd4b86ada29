//! What a summary shows beside its findings, and the labels that are added.

use nitless_tests::model::{Reply, Stage};
use nitless_tests::scenario::{Scenario, summary};
use serde_json::json;

use super::{BUG, FILE, FINE, assert_contains, assert_snapshot, pay, push, shop};

const APPLY: [(&str, &str); 2] =
    [("REVIEW_LABELS_ENABLED", "true"), ("REVIEW_LABELS_APPLY", "true")];

fn script(bot: &Scenario) {
    let flow = json!([
        {"from": "Take the fee", "to": "Total < 0?", "label": null},
        {"from": "Total < 0?", "to": "x\"] ; click n0 \"https://a.example\"\n```", "label": "yes"},
    ]);
    let answer = json!({"labels": ["BUG", "ai-review", "invented"], "order": ["tests/pay.rs", "nowhere.rs"], "flow": flow});
    bot.model.always(Stage::Overview, Reply::json(&answer));
}

#[tokio::test]
async fn a_summary_shows_every_section_that_is_switched_on() {
    let (bot, repo) = shop(&[("REVIEW_STAGING", "true")]).await;
    script(&bot);
    repo.define_labels(&["bug", "docs"]);
    let file = "presentation: {header: 'Review bot says, to @all:', diagram: true, reading-order: true, agent-handoff: true, labels: [bug]}";
    repo.commit([(FILE, file)]);
    let pull = repo.open(pay(&[BUG]).write("tests/pay.rs", "fn pays() {}\n"));
    bot.notify_and_settle(&pull, "opened").await;
    assert_snapshot("everything", &summary(&pull));
    assert_eq!(pull.labels(), [""; 0]);
}

/// A label that controls reviews is never added.
#[tokio::test]
async fn labels_are_added_once_to_a_writers_pull_request() {
    for (author, expected) in [("author", &["bug"][..]), ("stranger", &[])] {
        let (bot, repo) = shop(&APPLY).await;
        script(&bot);
        repo.define_labels(&["bug", "ai-review"]);
        let pull = repo.pull().author(author).open(pay(&[BUG]));
        bot.notify_and_settle(&pull, "opened").await;
        assert_eq!(pull.labels(), expected);

        pull.set_labels(&[]);
        push(&bot, &pull, &[FINE]).await;
        assert_eq!(pull.labels(), [""; 0]);
    }
}

#[tokio::test]
async fn a_label_that_cannot_be_added_does_not_fail_the_review() {
    let (bot, repo) = shop(&[APPLY[0], APPLY[1], ("REVIEW_LABELS_ALLOW_CREATE", "true")]).await;
    script(&bot);
    bot.github.on("POST", "/issues/*/labels").always().fail(500);
    let pull = repo.open(pay(&[FINE]));
    bot.notify_and_wait(&pull, "opened").await;
    assert_eq!(pull.checks()[0].conclusion.as_deref(), Some("success"));
    assert_contains(&summary(&pull), "`invented`");
    bot.settle().await;
}
