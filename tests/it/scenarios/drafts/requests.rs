//! The button "Start a draft" on a pull request's page.

use super::*;

const PULL: &str = "/pulls/acme/shop/1";

#[tokio::test]
async fn a_waiting_draft_is_replaced_only_after_a_warning() {
    let held = HeldReview::new(&[], MAINTAINER).await;
    let HeldReview { bot, writer, review, .. } = &held;
    held.edit(&[("summary", "In my words.")]).await;
    let warning = writer.post(PULL, &[("focus", "the rounding")]).await;
    assert_contains(&warning.text(), "Somebody has edited that draft.");
    bot.settle().await;
    assert_eq!((&newest(writer).await, call_counts(bot).0), (review, 1));

    assert_eq!(writer.submit(&warning, PULL, &[]).await.location(), PULL);
    bot.settle().await;
    assert_contains(&prompt(bot), "the rounding");
    let editor = writer.get(&format!("{}/draft", newest(writer).await)).await;
    assert_contains(&editor.body, ">In my words.</textarea>");
    assert_contains(&editor.text(), "Edits were copied");
}

#[tokio::test]
async fn sending_the_same_form_again_pays_for_no_second_draft() {
    let (bot, _pull) = unreviewed(&[], &[BUG]).await;
    let writer = visitor(&bot, MAINTAINER).await;
    let form = writer.get(PULL).await;
    let start = async || assert_eq!(writer.submit(&form, PULL, &[]).await.location(), PULL);
    tokio::join!(start(), start());
    bot.run_control().await;
    start().await;
    bot.settle().await;
    start().await;
    bot.settle().await;
    assert_eq!((writer.get(PULL).await.reviews().len(), call_counts(&bot).0), (1, 1));
}

#[tokio::test]
async fn a_request_on_a_paused_pull_request_is_shown_until_it_starts() {
    let (bot, pull) = reviewed(&[], &[BUG]).await;
    bot.comment(&pull, AUTHOR, "/pause").await;
    let writer = visitor(&bot, MAINTAINER).await;
    writer.post(PULL, &[]).await;
    bot.wait(MINUTE).await;
    let page = writer.get(PULL).await.text();
    assert_contains(&page, "A draft is requested. Reviews of this pull request are paused.");
    assert!(!page.contains("Start a draft"), "{page}");

    bot.comment(&pull, AUTHOR, "/resume").await;
    let page = writer.get(PULL).await.text();
    assert!(page.contains("is a draft") && !page.contains("is requested"), "{page}");
}

#[tokio::test]
async fn a_request_starts_by_itself_when_the_operators_pause_ends() {
    let (bot, _pull) = reviewed(&[], &[BUG]).await;
    let bot = bot.restart(&[("REVIEW_PAUSED", "true")]).await;
    let writer = visitor(&bot, MAINTAINER).await;
    writer.post(PULL, &[]).await;
    bot.wait(MINUTE).await;
    assert_contains(&writer.get(PULL).await.text(), "If the operator has paused Nitless");

    let bot = bot.restart(&[]).await;
    bot.settle().await;
    assert_contains(&visitor(&bot, MAINTAINER).await.get(PULL).await.text(), "is a draft");
}
