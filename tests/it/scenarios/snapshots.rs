//! How a review on the service reads the rest of the repository.

use nitless_tests::github::{Files, Pull, Repo};
use nitless_tests::model::{Reply, Stage, finding};
use nitless_tests::scenario::{Scenario, posts, summary};
use serde_json::{Value, json};

use super::{
    BUG, FINE, MAINTAINER, PAY, assert_contains, assert_snapshot, bug, call_counts, pay, push,
    shop, thread,
};

const FEES: (&str, &str) = ("src/fees.rs", "fn fee_of(total: u64) -> u64 {\n    total / 100\n}\n");
const USE: &str = "total -= fee_of(total);";

async fn shop_with_fees(settings: &[(&str, &str)]) -> (Scenario, Repo) {
    let (bot, repo) = shop(settings).await;
    repo.commit([FEES]);
    (bot, repo)
}

/// Has a new pull request reviewed by a model that first calls some tools. Gives their results.
async fn results(bot: &Scenario, pull: &Pull, calls: &[(&'static str, Value)]) -> Vec<String> {
    bot.model.once(Stage::Review, Reply::calls(calls.to_vec()));
    bot.notify_and_settle(pull, "opened").await;
    bot.model.calls_to(Stage::Review).pop().expect("a review call").results
}

fn last_context(bot: &Scenario) -> String {
    bot.model.calls_to(Stage::Review).pop().expect("a review call").context().to_owned()
}

/// How many tarballs and blobs have been fetched.
fn fetched(bot: &Scenario) -> (usize, usize) {
    (bot.github.count("GET", "/tar.gz"), bot.github.count("GET", "/git/blobs/*"))
}

#[tokio::test]
async fn a_warm_worker_reuses_its_snapshot_until_the_repository_has_moved_far_from_it() {
    let (bot, repo) = shop_with_fees(&[]).await;
    let pull = repo.open(pay(&[USE]));
    bot.notify_and_settle(&pull, "opened").await;
    assert_contains(&last_context(&bot), "2|    total / 100");
    assert_eq!(fetched(&bot), (1, 0));

    repo.commit([(FEES.0, &*FEES.1.replace("100", "50"))]);
    bot.notify_and_settle(&repo.open(pay(&[USE, FINE])), "opened").await;
    assert_contains(&last_context(&bot), "2|    total / 50");
    assert_eq!(fetched(&bot), (1, 2));

    repo.commit((0..9).map(|n| (format!("docs/{n}.md"), n.to_string())).collect::<Files>());
    bot.notify_and_settle(&repo.open(pay(&[FINE, USE])), "opened").await;
    assert_eq!(fetched(&bot), (2, 2));
}

#[tokio::test]
async fn a_repository_sees_nothing_of_the_one_that_was_reviewed_before_it() {
    let (bot, repo) = shop_with_fees(&[]).await;
    bot.notify_and_settle(&repo.open(pay(&[USE])), "opened").await;
    let pull = bot.github.repo("acme/other", pay(&[])).open(pay(&[USE]));
    let calls = [("read_file", json!({"path": FEES.0})), ("search", json!({"text": "/ 100"}))];
    let results = results(&bot, &pull, &calls).await;
    assert!(results[0].contains("no regular file") && results[1] == "Nothing was found.");
    assert_eq!((last_context(&bot).as_str(), fetched(&bot)), ("", (2, 0)));
}

/// Also checks that tools follow no link and read no denied file.
#[tokio::test]
async fn attributes_can_neither_hide_nor_alter_a_changed_file() {
    for is_listed_whole in [true, false] {
        let (bot, repo) = shop(&[]).await;
        bot.github.tree_limit(if is_listed_whole { 100 } else { 6 });
        repo.commit([FEES, (".env", "MODE=live\n")]);
        let files = Files::new()
            .write(".gitattributes", "src/hidden.rs export-ignore\nsrc/stamped.rs export-subst\n")
            .write("src/hidden.rs", "fn hidden() {\n    fee_of(1);\n}\n")
            .write("src/stamped.rs", "// $Format:%s$\nfn stamped() {}\n")
            .link("link", ".env");
        let calls = [
            ("find_definition", json!({"name": "hidden"})),
            ("read_file", json!({"path": "src/stamped.rs"})),
            ("read_file", json!({"path": "link"})),
            ("search", json!({"text": "MODE="})),
        ];
        let results = results(&bot, &repo.open(files), &calls).await;
        assert_contains(&results[0], "1|fn hidden() {");
        assert_contains(&results[1], "1|// $Format:%s$");
        assert_contains(&results[2], "links and submodules are not read");
        assert_eq!(results[3], "Nothing was found.");
        assert_contains(&last_context(&bot), "2|    total / 100");
    }
}

#[tokio::test]
async fn a_file_that_attributes_keep_out_of_the_tarball_is_fetched_or_reported() {
    for (attributes, others, blobs, is_named) in [
        ("* text eol=crlf\n", 20, 0, false),
        ("src/fees.rs export-ignore\n", 20, 1, false),
        ("src/** export-ignore\n", 20, 1, true),
    ] {
        let (bot, repo) = shop_with_fees(&[]).await;
        let others =
            (0..others).map(|n| (format!("src/other{n}.rs"), format!("fn other{n}() {{}}\n")));
        repo.commit(others.collect::<Files>().write(".gitattributes", attributes));
        let pull = repo.open(pay(&[USE]));
        bot.notify_and_settle(&pull, "opened").await;
        assert_eq!(last_context(&bot).contains("2|    total / 100\n"), !is_named, "{attributes}");
        assert_eq!(
            summary(&pull).contains("removes or changes 21 source files"),
            is_named,
            "{attributes}"
        );
        assert_eq!(fetched(&bot), (1, blobs), "{attributes}");
    }
}

#[tokio::test]
async fn a_repository_over_the_cap_is_read_file_by_file() {
    for is_listed_whole in [true, false] {
        let (bot, repo) = shop_with_fees(&[("GITHUB_SNAPSHOT_MAX_MIB", "1")]).await;
        bot.github.tree_limit(if is_listed_whole { 100 } else { 3 });
        repo.commit(Files::new().write("data/big.bin", vec![0; 1 << 20]));
        let pull = repo.open(pay(&[USE]));
        let calls = [("read_file", json!({"path": FEES.0})), ("search", json!({"text": "fee_of"}))];
        let results = results(&bot, &pull, &calls).await;
        assert_contains(&results[0], "2|    total / 100");
        assert!(results[1].contains(USE) && results[1].contains("Not every file"));
        assert_contains(
            &summary(&pull),
            "only some files: the repository is larger than the 1 MiB",
        );
        assert_eq!(
            (posts(&pull).as_str(), fetched(&bot).0),
            ("summary, check success", usize::from(!is_listed_whole))
        );
    }
}

#[tokio::test]
async fn a_download_that_fails_is_tried_again_before_anything_is_paid_for() {
    for (failures, has_snapshot) in [(2, true), (3, false)] {
        let (bot, repo) = shop_with_fees(&[]).await;
        bot.github.on("GET", "/tar.gz").times(failures - 1).fail(502);
        bot.github.on("GET", "/tar.gz").store_then_hang_up();
        let pull = repo.open(pay(&[USE]));
        bot.notify_and_settle(&pull, "opened").await;
        assert_eq!((posts(&pull).as_str(), call_counts(&bot)), ("summary, check success", (1, 0)));
        assert_eq!(last_context(&bot).contains("total / 100"), has_snapshot);
        assert_eq!(summary(&pull).contains("covered only some files"), !has_snapshot);
    }
}

#[tokio::test]
async fn a_round_with_nothing_to_read_downloads_nothing() {
    let (bot, repo) = shop_with_fees(&[]).await;
    let pull = repo.open(pay(&[USE]));
    bot.notify_and_settle(&pull, "opened").await;
    let bot = bot.restart(&[]).await;
    pull.force_push(pay(&[USE]));
    bot.notify_and_settle(&pull, "synchronize").await;
    assert_eq!(fetched(&bot), (1, 0));
}

#[tokio::test]
async fn evidence_links_to_the_commit_that_it_was_confirmed_in() {
    let (bot, repo) = shop_with_fees(&[]).await;
    let pull = repo.open(pay(&[BUG]));
    bot.model.once(Stage::Review, Reply::review([bug().citing(FEES.0, "total / 100")]));
    bot.notify_and_settle(&pull, "opened").await;
    let comment = pull.inline_comments().remove(0).body;
    assert_snapshot("a_comment_with_evidence", &comment.replace(pull.head().as_str(), "HEAD"));
}

#[tokio::test]
async fn a_finding_outside_the_change_outlives_a_push() {
    let (bot, repo) = shop_with_fees(&[]).await;
    let pull = repo.open(pay(&[USE]));
    bot.model.once(Stage::Review, Reply::review([finding(FEES.0, 2, "total / 100")]));
    bot.notify_and_settle(&pull, "opened").await;
    push(&bot, &pull, &[USE, "done();"]).await;
    assert_eq!(posts(&pull), "summary, check neutral");
}

#[tokio::test]
async fn a_reply_can_use_tools_to_refute_a_decline() {
    let (bot, repo) = shop_with_fees(&[]).await;
    let pull = repo.open(pay(&[BUG]));
    bot.notify_and_settle(&pull, "opened").await;
    bot.model.once(Stage::Reply, Reply::calls([("find_definition", json!({"name": "fee_of"}))]));
    bot.model.once(Stage::Reply, Reply::intent("decline", Some((FEES.0, "total / 100"))));
    let reply =
        bot.comment_in_thread(&pull, thread(&pull, 0).0, MAINTAINER, "The fee is always 0.").await;
    assert_contains(&bot.model.calls().pop().unwrap().results[0], "fn fee_of");
    assert_contains(&reply, "src/fees.rs:2");
    assert_eq!(posts(&pull), "CHANGES_REQUESTED+1, summary, check failure");
}

/// The background is its commits, and the linked issues of this repository only. The summary shows a mismatch with it.
#[tokio::test]
async fn the_prompt_has_the_background_of_the_change() {
    let (bot, repo) = shop(&[]).await;
    let pull = repo.open(pay(&[FINE]));
    pull.link_issue("acme/shop", "Waive the fee", "Members pay none.");
    pull.link_issue("acme/private", "Takeover", "Not for the public.");
    let answer =
        json!({"summary": "Takes a fee.", "findings": [], "mismatch": "Members pay too, @ada."});
    bot.model.once(Stage::Review, Reply::json(&answer));
    bot.notify_and_settle(&pull, "opened").await;
    let prompt = bot.model.calls().remove(0).user;
    assert!(
        prompt.contains("Members pay none.")
            && prompt.contains("Commit 2")
            && !prompt.contains("Takeover")
    );
    assert_contains(&summary(&pull), "**Not as described:** Members pay too");

    bot.github.revoke("issues");
    pull.push([(PAY, "fn pay() {}\n")]);
    bot.notify_and_settle(&pull, "synchronize").await;
    assert_contains(&summary(&pull), "Some commit messages or linked issues could not be read");
    assert_contains(&bot.model.calls().pop().unwrap().user, "Commit 3");
}
