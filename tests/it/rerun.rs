//! The real `nitless rerun`, against the real `nitless serve`.

use nitless_tests::cli::Nitless;
use nitless_tests::model::{Reply, Stage};
use nitless_tests::scenario::posts;
use nitless_tests::serve::Server;
use nitless_tests::shop::{REVIEWED, Shop};
use nitless_tests::wait::until;

#[tokio::test]
async fn rerun_starts_a_review_that_is_missing_or_failed() {
    let shop = Shop::open();
    shop.pull.repo().open([("closed.py", "1\n")]).close();
    shop.model.once(Stage::Review, Reply::spend_limit());
    let user = Nitless::default().envs(shop.settings());
    let server = Server::start(&user).await;
    shop.github.set_webhook_url(&server.url("/webhook"));
    let rerun = async |args: &[&str]| {
        let run = user.run(&[&["rerun"], args].concat()).await;
        assert_eq!(run.status, 0, "{run:#?}");
        run.stdout
    };

    assert_eq!(rerun(&[]).await, "");
    assert_eq!(rerun(&["--unreviewed", "--dry-run"]).await, "acme/shop#1\tnever reviewed\n");
    assert!(!server.log().contains("queued"));
    rerun(&["--unreviewed", "ACME/shop"]).await;
    assert_eq!(shop.concluded().await, "summary, check failure");
    server.wait_for_log("the review has ended").await;

    assert_eq!(rerun(&[]).await, "acme/shop#1\tdid not succeed\n");
    let again = format!("{REVIEWED}, check failure");
    until("it is reviewed", || (posts(&shop.pull) == again).then_some(())).await;
}

#[tokio::test]
async fn an_unknown_repository_or_a_wrong_secret_is_named() {
    let shop = Shop::open();
    let user = Nitless::default().envs(shop.settings());
    let server = Server::start(&user).await;

    let run = user.run(&["rerun", "acme/other"]).await;
    assert!(run.refusal().contains("not installed on acme/other"), "{run:#?}");
    let user = user.env("GITHUB_WEBHOOK_SECRET", "another");
    let run = user.run(&["rerun", "--unreviewed", "--url", &server.url("/webhook")]).await;
    assert!(run.status == 3 && run.stderr.contains("GITHUB_WEBHOOK_SECRET"), "{run:#?}");
}
