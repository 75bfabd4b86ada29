//! Files that are not plain source, and what the check makes of them.

use nitless_tests::github::Files;
use nitless_tests::scenario::{posts, summary};

use super::{BUG, FINE, MAINTAINER, PAY, assert_contains, fake_token, pay, prompt, shop, thread};

const WRITERS: (&str, &str) = ("REVIEW_APPROVE", "writers");
const PICTURE: &[u8] = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR";

#[tokio::test]
async fn a_blocker_closes_when_only_a_picture_is_left_in_the_change() {
    let (bot, repo) = shop(&[]).await;
    let pull = repo.open(pay(&[BUG]).write("logo.png", PICTURE));
    bot.notify_and_settle(&pull, "opened").await;
    pull.push(pay(&[]));
    bot.notify_and_settle(&pull, "synchronize").await;
    assert_eq!(posts(&pull), "DISMISSED+1, summary, check skipped");
}

#[tokio::test]
async fn source_that_github_gives_no_patch_for_is_read_or_needs_action() {
    let (bot, repo) = shop(&[]).await;
    let pull = repo.open(pay(&["let gap = \"\0\";", BUG]));
    bot.notify_and_settle(&pull, "opened").await;
    assert_eq!(posts(&pull), "CHANGES_REQUESTED, summary, check failure");
    assert_contains(&prompt(&bot), "<U+0000>");

    let pull = repo.open(Files::new().write(PAY, [b"/*", &[0; 500][..], b"*/ steal();"].concat()));
    bot.notify_and_settle(&pull, "opened").await;
    assert_eq!(posts(&pull), "summary, check action_required");
}

#[tokio::test]
async fn a_change_with_content_that_nobody_could_read_is_never_approved() {
    let pointer = |digit: &str| {
        format!(
            "version https://git-lfs.github.com/spec/v1\noid sha256:{}\nsize 9\n",
            digit.repeat(64)
        )
    };
    let (bot, repo) = shop(&[WRITERS]).await;
    repo.commit([("model.onnx", &*pointer("a"))]);
    for (files, expected) in [
        (pay(&[FINE]), "APPROVED, summary, check success"),
        (pay(&[FINE]).write("model.onnx", pointer("b")), "summary, check success"),
        (pay(&[FINE]).write("fee.py", b"# caf\xe9\nfee = 1\n"), "summary, check success"),
    ] {
        let pull = repo.open(files);
        bot.notify_and_settle(&pull, "opened").await;
        assert_eq!(posts(&pull), expected);
    }
}

#[tokio::test]
async fn each_new_token_in_a_denied_file_blocks() {
    let (bot, repo) = shop(&[]).await;
    let env = |tokens: &[&str]| {
        Files::new()
            .write(".env", tokens.iter().flat_map(|it| ["TOKEN=", it, "\n"]).collect::<String>())
    };
    let (first, second) = (fake_token(), fake_token().replace("R8x", "Z3b"));
    let pull = repo.open(env(&[&first]));
    bot.notify_and_settle(&pull, "opened").await;
    assert_eq!(posts(&pull), "CHANGES_REQUESTED+1, summary, check failure");
    bot.comment(&pull, MAINTAINER, &format!("@nitless declined {}", thread(&pull, 0).1)).await;

    pull.push(env(&[&first, &second]));
    bot.notify_and_settle(&pull, "synchronize").await;
    assert_eq!(posts(&pull), "DISMISSED+1, CHANGES_REQUESTED+1, summary, check failure");
    assert_contains(&summary(&pull), "`.env:2`");
    assert!(bot.model.calls().is_empty());
}
