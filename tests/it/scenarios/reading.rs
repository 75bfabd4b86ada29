//! What the worker reads, and what it does when it cannot.

use nitless_tests::github::{AUTHOR, Call, Files};
use nitless_tests::model::Stage;
use nitless_tests::scenario::{history, partition, posts, summary};

use super::{BUG, FINE, PAY, assert_contains, call_counts, pay, push, shop, unreviewed};

const RULES: &str = ".github/nitless.yml";

#[tokio::test]
async fn a_pull_request_from_a_deleted_fork_is_reviewed() {
    let (bot, repo) = shop(&[("REVIEW_APPROVE", "writers")]).await;
    let pull = repo.pull().fork().open(pay(&[BUG]));
    bot.notify_and_settle(&pull, "opened").await;
    assert_eq!(posts(&pull), "CHANGES_REQUESTED+1, summary, check failure");

    pull.delete_fork();
    pull.delete_user(AUTHOR);
    push(&bot, &pull, &[FINE]).await;
    assert_eq!(posts(&pull), "DISMISSED+1, summary, check success");
}

/// Also checks that its report is stored in several pages.
#[tokio::test]
async fn every_page_of_a_large_change_is_read() {
    let (bot, repo) = shop(&[]).await;
    let folder = vec!["d".repeat(200); 3].join("/");
    let add = |files: Files, n| files.write(&format!("{folder}/{n}.lock"), format!("{n}\n"));
    let pull = repo.open((0..300).fold(pay(&[BUG]), add));
    bot.notify_and_settle(&pull, "opened").await;
    assert_eq!(posts(&pull), "CHANGES_REQUESTED+1, summary, check failure");
    assert_contains(&summary(&pull), "of 301 changed files");
    let pages = bot.store.query(&history(&pull), "report#").await.unwrap();
    assert!(pages.iter().filter(|page| page.key.sort.contains("#rest#")).count() > 1);
}

#[tokio::test]
async fn a_file_list_that_fails_is_never_an_empty_change() {
    let (bot, pull) = unreviewed(&[("REVIEW_APPROVE", "always")], &[BUG]).await;
    bot.github.on("GET", "/files").always().refuse(500, "The diff is taking too long");
    bot.notify_and_wait(&pull, "opened").await;
    assert_eq!(posts(&pull), "summary, check failure");
    assert_contains(&summary(&pull), "The diff is taking too long");
    assert_eq!(call_counts(&bot), (0, 0));
}

/// Also checks that the token is never stored.
#[tokio::test]
async fn the_worker_gets_a_read_only_token() {
    let (bot, pull) = unreviewed(&[], &[BUG]).await;
    bot.notify(&pull, "opened").await;
    let minted = bot.github.requests().pop().unwrap().body;
    let repository = pull.repo().installed().id.0;
    assert_eq!(minted["repository_ids"], serde_json::json!([repository]));
    assert!(minted["permissions"].as_object().unwrap().values().all(|level| level == "read"));

    let (work, before) = (bot.take_work(), bot.github.requests().len());
    bot.worker.handle(&work, None).await.unwrap();
    let token = work.token.expose();
    let calls = bot.github.requests().split_off(before);
    assert!(!calls.is_empty());
    // The tarball comes from another host, which is not shown the token.
    let bearer = |call: &Call| (!call.matches("GET", "/tar.gz")).then_some(token);
    assert!(calls.iter().all(|call| call.is_read() && call.bearer() == bearer(call)));
    let mut stored = bot.store.query(&partition(&pull), "").await.unwrap();
    stored.extend(bot.store.query(&history(&pull), "").await.unwrap());
    assert!(!format!("{stored:?}").contains(token));
}

#[tokio::test]
async fn a_token_that_expired_in_the_queue_is_replaced() {
    let (bot, pull) = unreviewed(&[], &[BUG]).await;
    bot.notify(&pull, "opened").await;
    bot.github.expire_tokens();
    bot.settle().await;
    assert_eq!(posts(&pull), "CHANGES_REQUESTED+1, summary, check failure");
    assert_eq!(call_counts(&bot), (1, 1));
}

#[tokio::test]
async fn a_token_that_expires_while_the_rules_are_read_is_replaced() {
    let (bot, pull) = unreviewed(&[], &[BUG]).await;
    bot.notify(&pull, "opened").await;
    let (reading, work) = (bot.github.on("GET", "/git/trees/*").hold(), bot.take_work());
    let (first, ()) = tokio::join!(bot.worker.handle(&work, None), async {
        reading.arrived().await;
        bot.github.expire_tokens();
        reading.release().await;
    });
    first.unwrap();
    assert_eq!(call_counts(&bot), (0, 0));
    bot.settle().await;
    assert_eq!(posts(&pull), "CHANGES_REQUESTED+1, summary, check failure");
}

#[tokio::test]
async fn the_check_fails_with_the_cause_when_attempts_run_out() {
    let (bot, pull) = unreviewed(&[], &[BUG]).await;
    bot.github.on("GET", "/files").always().refuse(403, "This address is not allowed");
    bot.notify_and_wait(&pull, "opened").await;
    assert_eq!(posts(&pull), "summary, check failure");
    assert_contains(&pull.checks()[0].summary, "This address is not allowed");
    assert_eq!(bot.github.count("GET", "/files"), 4);
}

#[tokio::test]
async fn the_last_valid_repository_file_replaces_a_broken_one() {
    let (bot, repo) = shop(&[]).await;
    repo.commit([(RULES, "ignored-files: [private/]\n")]);
    bot.notify_and_settle(&repo.open(pay(&[FINE])), "opened").await;

    repo.commit([(RULES, "ignored-files: [private/\n")]);
    let pull = repo.open(pay(&[BUG]).write("private/plan.rs", "let merger = 1;\n"));
    bot.notify_and_settle(&pull, "opened").await;
    assert_eq!(posts(&pull), "CHANGES_REQUESTED+1, summary, check failure");
    assert_contains(&summary(&pull), "nitless.yml");
    let prompt = bot.model.calls_to(Stage::Review).pop().unwrap().user;
    assert!(prompt.contains(PAY) && !prompt.contains("merger"));
}
