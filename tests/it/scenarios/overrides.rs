//! Who may override a check that has unread files, and how long the override lasts.

use nitless_tests::github::{AUTHOR, Files, Pull};
use nitless_tests::model::{Reply, Stage};
use nitless_tests::scenario::{Scenario, summary};

use super::{BUG, FINE, MAINTAINER, assert_contains, conclusion, pay, push, shop};

const TABLE: &str = "src/table.rs";
const RATES: &str = "src/rates.rs";

/// A file so long that GitHub gives no patch for it.
fn long(line: &str) -> String {
    format!("{line}\n").repeat(20_001)
}

/// A pull request with one file that can be read, and two whose content GitHub withholds.
async fn partial() -> (Scenario, Pull) {
    let (bot, repo) = shop(&[]).await;
    bot.github.on("GET", "/git/blobs/*").always().refuse(403, "This blob is too large.");
    let pull = repo.open(pay(&[FINE]).write(TABLE, long("a();")).write(RATES, long("b();")));
    bot.notify_and_settle(&pull, "opened").await;
    assert_eq!(conclusion(&pull), "action_required");
    (bot, pull)
}

async fn overridden() -> (Scenario, Pull) {
    let (bot, pull) = partial().await;
    bot.comment(&pull, MAINTAINER, "/override I read the tables.").await;
    assert_eq!(conclusion(&pull), "neutral");
    (bot, pull)
}

async fn conclusion_after(bot: &Scenario, pull: &Pull, files: Files) -> String {
    pull.push(files);
    bot.notify_and_settle(pull, "synchronize").await;
    conclusion(pull)
}

#[tokio::test]
async fn an_override_survives_pushes_that_leave_the_unread_files_alone() {
    let (bot, pull) = overridden().await;
    for files in [pay(&[FINE, "done();"]), Files::new().delete(RATES)] {
        assert_eq!(conclusion_after(&bot, &pull, files).await, "neutral");
        assert_contains(&summary(&pull), "I read the tables.");
    }
}

#[tokio::test]
async fn an_override_survives_a_rebase() {
    let (bot, pull) = overridden().await;
    pull.repo().commit([("VERSION", "2\n")]);
    pull.force_push(pay(&[FINE]).write(TABLE, long("a();")).write(RATES, long("b();")));
    bot.notify_and_settle(&pull, "synchronize").await;
    assert_eq!(conclusion(&pull), "neutral");
}

#[tokio::test]
async fn an_override_ends_when_a_push_changes_or_adds_an_unread_file() {
    for path in [TABLE, "src/more.rs"] {
        let (bot, pull) = overridden().await;
        let files = Files::new().write(path, long("c();"));
        assert_eq!(conclusion_after(&bot, &pull, files).await, "action_required", "{path}");
    }
}

#[tokio::test]
async fn an_override_ends_when_an_unread_file_would_undo_the_bases_own_edit() {
    let (bot, pull) = overridden().await;
    pull.repo().commit([(TABLE, "check();\n")]);
    pull.force_push(pay(&[FINE]).write(TABLE, long("a();")));
    bot.notify_and_settle(&pull, "synchronize").await;
    assert_eq!(conclusion(&pull), "action_required");
}

#[tokio::test]
async fn an_earlier_override_does_not_pass_a_new_blocker() {
    let (bot, pull) = overridden().await;
    push(&bot, &pull, &[BUG]).await;
    assert_eq!(conclusion(&pull), "failure");
}

#[tokio::test]
async fn an_override_of_files_does_not_pass_a_new_finding_that_was_not_verified() {
    let (bot, pull) = overridden().await;
    bot.model.always(Stage::Verify, Reply::spend_limit());
    assert_eq!(conclusion_after(&bot, &pull, pay(&[BUG])).await, "action_required");
}

#[tokio::test]
async fn an_override_ends_when_the_files_cannot_be_compared() {
    let (bot, pull) = overridden().await;
    let bot = bot.restart(&[]).await;
    bot.github.on("GET", &format!("/git/trees/{}", pull.head())).always().fail(404);
    assert_eq!(conclusion_after(&bot, &pull, pay(&[FINE, FINE])).await, "action_required");
}

#[tokio::test]
async fn a_writer_who_pushed_to_the_pull_request_cannot_override() {
    for is_webhook_lost in [false, true] {
        let (bot, pull) = partial().await;
        pull.push_as(MAINTAINER, Files::new().write(TABLE, long("steal();")));
        if is_webhook_lost {
            pull.push_as(AUTHOR, pay(&[FINE, FINE]));
        } else {
            bot.github.on("GET", "/activity").always().fail(404);
        }
        bot.notify_and_settle(&pull, "synchronize").await;
        assert_contains(&bot.comment(&pull, MAINTAINER, "/override Fine.").await, "Ask a teammate");
        assert_eq!(conclusion(&pull), "action_required");
    }
}
