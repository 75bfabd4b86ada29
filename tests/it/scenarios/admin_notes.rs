//! Which notes an author sees in the summary, and which only the dashboard shows.

use nitless_tests::scenario::summary;

use super::{FILE, FINE, assert_contains, configured, dashboard_text, push};

#[tokio::test]
async fn notes_for_the_admin_are_on_the_dashboard_and_in_no_post() {
    let file = "review: {ignored-files: [typo/], strictness: lenient, coverage-artifact: lcov}\n\
                rules: {files: [gone.md]}";
    let (bot, pull) = configured(&[("REVIEW_LOCKED", "strictness")], file, &[FINE]).await;
    pull.repo().commit([("REVIEW.md", &*"Count money in whole cents.\n".repeat(2_000))]);
    bot.notify_and_settle(&pull, "opened").await;

    let page = dashboard_text(&bot).await;
    let posted = summary(&pull) + &pull.checks()[0].summary;
    for phrase in
        ["typo/", "because it is locked", "is not read", "gone.md", "Only the first 32 KiB"]
    {
        assert_contains(&page, phrase);
        assert!(!posted.contains(phrase), "{posted}");
    }
}

#[tokio::test]
async fn the_summary_says_that_an_older_copy_replaces_an_invalid_repository_file() {
    let (bot, pull) = configured(&[], "review: {}", &[FINE]).await;
    bot.notify_and_settle(&pull, "opened").await;
    pull.repo().commit([(FILE, "\nreview: 3")]);
    push(&bot, &pull, &[FINE, "audit();"]).await;
    for phrase in ["is invalid: line 2", "used the last valid copy", "`nitless validate`"] {
        assert_contains(&summary(&pull), phrase);
    }
}

#[tokio::test]
async fn the_summary_names_a_key_that_is_an_operators_setting() {
    let (bot, pull) = configured(&[], "review: {approve: always}", &[FINE]).await;
    bot.notify_and_settle(&pull, "opened").await;
    assert_contains(&summary(&pull), "the operator's setting `REVIEW_APPROVE`");
}
