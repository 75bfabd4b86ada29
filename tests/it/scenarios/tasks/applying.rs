//! `/describe apply` writes into the pull request's description.

use super::*;

const OWN_WORDS: &str = "Closes #7.\r\n\r\n- [x] Tested by @ana";

/// A reviewed pull request whose author has written [`OWN_WORDS`], after one `/describe apply`.
async fn applied() -> (Scenario, Pull) {
    let (bot, pull) = reviewed(&[], &[FINE]).await;
    script(&bot);
    bot.deliver_and_wait(&pull.describe(OWN_WORDS)).await;
    bot.comment(&pull, MAINTAINER, "/describe apply").await;
    (bot, pull)
}

#[tokio::test]
async fn the_text_goes_below_the_authors_words_and_mentions_nobody() {
    let (_bot, pull) = applied().await;
    let description = pull.description();
    let section = description.strip_prefix(OWN_WORDS).expect("the author's words");
    assert!(section.contains("Fees were lost") && !section.contains(" @octocat"), "{section}");
    assert_contains(&answers(&pull), "The description now has a section by Nitless");
}

#[tokio::test]
async fn a_second_command_replaces_the_section() {
    let (bot, pull) = applied().await;
    drop(pull.describe(&format!("{}\n\nAnd a note.", pull.description())));
    bot.model.always(
        Stage::Task(Describe),
        Reply::json(&json!({"title": "Fee", "body": "Takes it once."})),
    );
    bot.comment(&pull, MAINTAINER, "/describe apply").await;
    let description = pull.description();
    assert!(description.starts_with(OWN_WORDS) && description.ends_with("\n\nAnd a note."));
    assert!(description.contains("Takes it once.") && !description.contains("Fees were lost"));
}

#[tokio::test]
async fn a_section_that_the_author_has_edited_is_left_alone() {
    let (bot, pull) = applied().await;
    let edited = pull.description().replace("were lost", "were lost since May");
    drop(pull.describe(&edited));
    bot.comment(&pull, MAINTAINER, "/describe apply").await;
    assert_eq!(pull.description(), edited);
    assert_contains(&answers(&pull), "somebody has changed the section");
}

#[tokio::test]
async fn a_text_that_the_forge_refuses_is_posted_to_copy() {
    let (bot, pull) = reviewed(&[], &[FINE]).await;
    script(&bot);
    bot.github.on("PATCH", "/pulls/1").refuse(422, "Validation Failed");
    bot.comment(&pull, MAINTAINER, "/describe apply").await;
    assert_contains(&answers(&pull), "could not be edited");
    assert_contains(&answers(&pull), "Fees were lost");
}

#[tokio::test]
async fn describe_alone_edits_nothing() {
    let (bot, pull) = reviewed(&[], &[FINE]).await;
    script(&bot);
    let before = pull.description();
    assert_contains(&ask(&bot, &pull, Describe).await, "`/describe apply`");
    assert_eq!(pull.description(), before);
}
