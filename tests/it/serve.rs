//! The real `nitless serve`, from a signed webhook to the review on GitHub.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use nitless_tests::cli::Nitless;
use nitless_tests::model::{Gate, KEY, Stage};
use nitless_tests::serve::Server;
use nitless_tests::shop::{REVIEWED, Shop};
use nitless_tests::wait::until;
use nitless_tests::webhook::{Delivery, SECRET};

fn operator(shop: &Shop) -> Nitless {
    Nitless::default().envs(shop.settings())
}

#[tokio::test]
async fn a_webhook_that_comes_twice_brings_one_review() {
    let shop = Shop::open();
    let user = operator(&shop);
    let server = Server::start(&user).await;

    let opened = shop.pull.webhook("opened");
    for _ in 0..2 {
        assert_eq!(opened.post(&server.url("/webhook")).await, 202);
    }

    assert_eq!(shop.concluded().await, REVIEWED);
    assert_eq!(shop.bill(), [1, 1]);
    let log = server.log();
    assert!(!log.contains(KEY) && !log.contains(SECRET) && !log.contains("ghs_"), "{log}");
}

#[tokio::test]
async fn each_kind_of_request_gets_its_status() {
    let shop = Shop::open();
    let user = operator(&shop);
    let server = Server::start(&user).await;
    let url = server.url("/webhook");

    let forged = Delivery { body: b"{}".into(), ..shop.pull.webhook("opened") };
    assert_eq!(forged.post(&url).await, 401);
    assert_eq!(Delivery::signed("pull_request", "d", "{").post(&url).await, 400);
    assert_eq!(Delivery::signed("ping", "d", "{}").post(&url).await, 200);
    let client = reqwest::Client::builder().no_proxy().build().unwrap();
    assert_eq!(client.get(server.url("/health")).send().await.unwrap().status(), 200);
    assert_eq!(shop.github.requests().len(), 0);
}

#[tokio::test]
async fn a_stop_waits_for_the_review_in_hand_and_the_next_start_publishes_it() {
    let (shop, gate) = (Shop::open(), Gate::default());
    shop.model.once(Stage::Review, Shop::review().behind(&gate));
    let user = operator(&shop);
    let server = Server::start(&user).await;
    shop.pull.webhook("opened").post(&server.url("/webhook")).await;
    shop.model.wait_for_calls(1).await;

    server.signal("TERM").await;
    until("the server is stopping", || server.log().contains("stopping").then_some(())).await;
    gate.open();
    assert!(server.exit().await.success());
    assert_eq!(shop.pull.reviews().len(), 0);

    let _server = Server::start(&user).await;
    assert_eq!(shop.concluded().await, REVIEWED);
    assert_eq!(shop.bill(), [1, 1]);
}

#[tokio::test]
async fn the_data_is_private_to_its_owner_and_to_one_server() {
    let shop = Shop::open();
    let user = operator(&shop);
    let _server = Server::start(&user).await;

    let data = Server::data(&user);
    let files = fs::read_dir(&data).unwrap().map(|entry| entry.unwrap().path());
    for path in files.chain([data]) {
        let mode = fs::metadata(&path).unwrap().permissions().mode();
        assert_eq!(mode & 0o077, 0, "{}", path.display());
    }
    let second = user.run(&["serve", "--listen", "127.0.0.1:0"]).await;
    assert!(second.refusal().contains("another `nitless serve` is using it"), "{second:#?}");
}

#[tokio::test]
async fn one_message_names_every_wrong_setting() {
    let run = Nitless::default().env("REVIEW_EVENT", "loud").run(&["serve"]).await;
    let wrong = [
        "GITHUB_WEBHOOK_SECRET",
        "GITHUB_APP_ID",
        "GITHUB_PRIVATE_KEY",
        "AI_BASE_URL",
        "REVIEW_EVENT",
    ];
    assert!(wrong.iter().all(|name| run.refusal().contains(name)), "{run:#?}");
}
