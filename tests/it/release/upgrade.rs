//! A data folder that the released `nitless serve` wrote, opened by this one.

use nitless_tests::cli::Nitless;
use nitless_tests::github::AUTHOR;
use nitless_tests::model::{Reply, Stage};
use nitless_tests::scenario::posts;
use nitless_tests::serve::Server;
use nitless_tests::shop::{REVIEWED, Shop};
use nitless_tests::wait::until;
use nitless_tests::workspace;

#[tokio::test]
#[ignore = "needs `make test-release`"]
async fn open_findings_and_held_verdicts_outlast_an_upgrade() {
    let shop = Shop::open();
    let released = workspace::root().join("target/released/bin/nitless");
    let user = Nitless::default().envs(shop.settings()).env("REVIEW_APPROVE", "always");
    let user = user.program(released);
    let server = Server::start(&user).await;
    shop.pull.webhook("opened").post(&server.url("/webhook")).await;
    assert_eq!(shop.concluded().await, REVIEWED);

    shop.model.once(Stage::Review, Reply::clean());
    let held = shop.pull.repo().open([("fee.py", "fee = 1\n")]);
    held.set_check("test", "queued");
    held.webhook("opened").post(&server.url("/webhook")).await;
    until("the verdict is held", || (posts(&held) == "summary, check neutral").then_some(())).await;
    server.signal("TERM").await;
    server.exit().await;

    let user = user.program(workspace::binary("nitless"));
    let server = Server::start(&user).await;
    held.set_check("test", "success").post(&server.url("/webhook")).await;
    let is_approved = || (posts(&held) == "APPROVED, summary, check success").then_some(());
    until("CI releases the verdict", is_approved).await;

    shop.model.always(Stage::Reply, Reply::intent("decline", None));
    let root = shop.pull.inline_comments()[0].id;
    shop.pull.reply(AUTHOR, root, "It is a rebate.").post(&server.url("/webhook")).await;
    let reply = until("the bot replies", || shop.pull.replies(root).into_iter().nth(1)).await;
    assert!(reply.contains("Dismissed"), "{reply}");
    assert_eq!(shop.concluded().await, "DISMISSED+1, summary, check success");
    assert_eq!(shop.call_counts(), [2, 1], "nothing is reviewed again");
}
