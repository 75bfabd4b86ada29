//! The roles in `template.yaml`. Every scenario fails on a call beyond them, and this one needs all
//! that they grant.

use nitless_bot::probe::{Hop, Probe};
use nitless_events::{OwnDelivery, Sender};
use nitless_settings::Secret;
use nitless_tests::aws::role::Grant;
use nitless_tests::operator::pass_probes;
use nitless_tests::webhook::{Delivery, SECRET};

use super::*;

/// Sends the webhook of a probe, and lets the probe pass through every function.
async fn send_probe(bot: &Scenario, id: u64) {
    let OwnDelivery { headers, body } =
        OwnDelivery::probe(&Sender::github(Secret::new(SECRET)), id);
    pass_probes(&bot.model);
    bot.deliver_and_wait(&Delivery::signed(&headers[1].1, "probe", body)).await;
}

#[tokio::test]
async fn each_grant_that_the_bot_has_is_needed() {
    let overrides = ("REVIEW_OVERRIDES", "acme/shop: {REVIEW_HOLD: true}");
    let (bot, pull) = reviewed(&[overrides, ("AI_MAX_CONCURRENT_CALLS", "1")], &[BUG]).await;

    let dashboard = bot.dashboard(ADDRESS, &[("REVIEW_MONTHLY_BUDGET_USD", "50")]);
    let writer = Visitor::signed_in(&dashboard, &bot.github, MAINTAINER).await;
    let review = newest(&writer).await;
    writer.post(&format!("{review}/draft"), &[("summary", "In my words.")]).await;
    writer.post(&format!("{review}/preview"), &[("decision", "publish")]).await;
    bot.lose_events();
    bot.settle().await;
    bot.comment(&pull, MAINTAINER, "/remember Logging may round.").await;
    let findings = writer.get("/findings").await;
    writer.submit(&findings, &findings.find(r#"href="(/findings/[^"]+)""#)[0], &[]).await;
    for page in ["/", "/pulls/acme/shop/1", &review] {
        assert_eq!(writer.get(page).await.status, 200);
    }
    writer.submit(&findings, "/signout", &[]).await;

    let check = pull.checks().pop().unwrap();
    bot.deliver_and_wait(&pull.repo().check_webhook(&check, "rerequested")).await;
    Probe { store: &*bot.store, id: 1 }.create(None).await.unwrap();
    send_probe(&bot, 1).await;

    for role in bot.roles.all() {
        role.assert_all_used(Grant::is_for_the_bot);
    }
}

/// Also checks that it runs once.
#[tokio::test]
async fn only_a_stored_probe_calls_the_model() {
    let (bot, repo) = shop(&[]).await;
    send_probe(&bot, 1).await;
    assert!(bot.model.calls().is_empty());

    let probe = Probe { store: &*bot.store, id: 1 };
    probe.create(Some(&repo.installed())).await.unwrap();
    send_probe(&bot, 1).await;
    send_probe(&bot, 1).await;
    assert_eq!(bot.model.calls().len(), 2);
    for hop in [Hop::ControlToForge, Hop::ReviewToForge, Hop::BackToControl] {
        assert_eq!(probe.result(hop).await.unwrap(), Some(Ok(())));
    }
}
