//! The real `nitless serve`, from a signed webhook to the review on GitHub.

mod telemetry;

use std::fs;
use std::os::unix::fs::PermissionsExt;

use nitless_tests::cli::Nitless;
use nitless_tests::github::{AUTHOR, keys};
use nitless_tests::model::{Gate, KEY, Reply, ScriptedModel, Stage};
use nitless_tests::serve::Server;
use nitless_tests::shop::{REVIEWED, Shop};
use nitless_tests::wait::until;
use nitless_tests::webhook::{Delivery, SECRET};
use nitless_tests::workspace;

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
    assert_eq!(shop.call_counts(), [1, 1]);
    let log = server.log();
    assert!(!log.contains(KEY) && !log.contains(SECRET) && !log.contains("ghs_"), "{log}");
}

#[tokio::test]
async fn a_repositorys_overrides_apply_to_its_review() {
    let (shop, own) = (Shop::open(), ScriptedModel::start());
    own.always(Stage::Review, Shop::review()).always(Stage::Verify, Reply::confirm(1));
    let overrides = format!(
        "{{acme/*: {{AI_BASE_URL: '{}'}}, acme/shop: {{REVIEW_EVENT: comment}}, \
         acme/other: {{REVIEW_PAUSED: true}}}}",
        own.url()
    );
    let keys = format!("acme/shop: {{AI_API_KEY: {KEY}}}");
    let user =
        operator(&shop).env("REVIEW_OVERRIDES", &overrides).env("REVIEW_OVERRIDE_KEYS", &keys);
    let server = Server::start(&user).await;
    shop.pull.webhook("opened").post(&server.url("/webhook")).await;
    assert!(shop.concluded().await.starts_with("COMMENTED+1"));
    assert_eq!((shop.call_counts(), own.calls().len()), ([0, 0], 2));
}

#[tokio::test]
async fn a_reply_that_declines_lifts_the_block() {
    let shop = Shop::open();
    shop.model.always(Stage::Reply, Reply::intent("decline", None));
    let user = operator(&shop);
    let server = Server::start(&user).await;
    shop.pull.webhook("opened").post(&server.url("/webhook")).await;
    assert_eq!(shop.concluded().await, REVIEWED);

    let root = shop.pull.inline_comments()[0].id;
    shop.pull.reply(AUTHOR, root, "It is a rebate.").post(&server.url("/webhook")).await;
    let reply = until("the bot replies", || shop.pull.replies(root).into_iter().nth(1)).await;
    assert!(reply.contains("Dismissed"), "{reply}");
    assert_eq!(shop.concluded().await, "DISMISSED+1, summary, check success");
    assert!(!server.log().contains("rebate"));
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
    assert!(!server.log().contains("queued"));
}

/// A limit on the size of files stands in for a full disk: reads work, and no file can grow.
#[tokio::test]
async fn health_fails_once_the_store_cannot_be_written() {
    let (shop, binary) = (Shop::open(), workspace::binary("nitless"));
    let user = operator(&shop).program("sh");
    let limited = r#"trap "" XFSZ; ulimit -f 2048; exec "$0" "$@""#;
    let server = Server::start_by(&user, &["-c", limited, binary.to_str().unwrap()]).await;
    let client = reqwest::Client::builder().no_proxy().build().unwrap();
    let health = async || client.get(server.url("/health")).send().await.unwrap().status();
    assert_eq!(health().await, 200);

    let status = || shop.pull.repo().set_status(&shop.pull.head(), "tests", "success");
    while status().post_with(&client, &server.url("/webhook")).await == 202 {}
    assert_eq!(health().await, 503);
}

#[tokio::test]
async fn closing_pull_requests_frees_the_workers_that_endless_streams_hold() {
    let shop = Shop::open();
    let user = operator(&shop).env("AI_TIMEOUT", "0");
    let server = Server::start(&user).await;
    let stuck = ["a", "b", "c", "d"].map(|name| shop.pull.repo().open([(name, "call()\n")]));
    for pull in &stuck {
        shop.model.once(Stage::Review, Reply::text("{").then_repeat(""));
        pull.webhook("opened").post(&server.url("/webhook")).await;
    }
    shop.model.wait_for_calls(stuck.len()).await;
    for pull in &stuck {
        pull.close();
        pull.webhook("closed").post(&server.url("/webhook")).await;
    }
    shop.pull.webhook("opened").post(&server.url("/webhook")).await;
    assert_eq!(shop.concluded().await, REVIEWED);
}

/// Also checks that the next start publishes it.
#[tokio::test]
async fn a_stop_waits_for_the_running_review() {
    let (shop, gate) = (Shop::open(), Gate::default());
    shop.model.once(Stage::Review, Shop::review().behind(&gate));
    let user = operator(&shop);
    let server = Server::start(&user).await;
    shop.pull.webhook("opened").post(&server.url("/webhook")).await;
    shop.model.wait_for_calls(1).await;

    server.signal("TERM").await;
    server.wait_for_log("stopping").await;
    gate.open();
    assert!(server.exit().await.success());
    assert_eq!(shop.pull.reviews().len(), 0);

    let _server = Server::start(&user).await;
    assert_eq!(shop.concluded().await, REVIEWED);
    assert_eq!(shop.call_counts(), [1, 1]);
}

/// Also checks that a second server cannot use it.
#[tokio::test]
async fn the_data_is_private_to_its_owner() {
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

#[tokio::test]
async fn after_kill_9_the_review_goes_on_from_its_journal() {
    let shop = Shop::open();
    shop.model.once(Stage::Verify, Reply::confirm(1).behind(&Gate::default()));
    let user = operator(&shop).env("AI_MAX_CONCURRENT_CALLS", "1");
    let server = Server::start(&user).await;
    shop.pull.webhook("opened").post(&server.url("/webhook")).await;
    shop.model.wait_for_calls(2).await;
    server.signal("KILL").await;
    server.exit().await;

    let server = Server::start(&user).await;
    assert_eq!(shop.concluded().await, REVIEWED);
    assert_eq!(shop.call_counts(), [1, 2]);
    assert!(!server.log().contains("the work is a repeat"), "the dead lease was waited out");
}

#[tokio::test]
async fn a_message_that_keeps_killing_the_server_is_set_aside() {
    let shop = Shop::open();
    let user = operator(&shop);
    let server = Server::start(&user).await;
    server.signal("KILL").await;
    server.exit().await;
    let database = rusqlite::Connection::open(Server::data(&user).join("nitless.db")).unwrap();
    let poison = "INSERT INTO messages (lane, group_id, body, visible_at, receives, in_flight) \
                  VALUES ('events', ?, 'poison', 9e15, 10, TRUE)";
    database.execute(poison, [format!("{}#1", shop.pull.repo().installed().id)]).unwrap();

    let server = Server::start(&user).await;
    shop.pull.webhook("opened").post(&server.url("/webhook")).await;
    assert_eq!(shop.concluded().await, REVIEWED);
    let dead = database.query_one("SELECT body FROM dead_letters", [], |row| row.get(0));
    assert_eq!(dead, Ok("poison".to_owned()));
}

#[tokio::test]
async fn rotated_secrets_take_effect_with_no_restart() {
    let shop = Shop::open();
    let user = operator(&shop);
    let (folder, key) = (user.home().join(".config/nitless"), user.home().join("app.pem"));
    let user =
        user.envs(["GITHUB_WEBHOOK_SECRET", "GITHUB_PRIVATE_KEY", "AI_API_KEY"].map(|it| (it, "")));
    let user = user.env("GITHUB_PRIVATE_KEY_PATH", &key);
    let set = |secret: &str, model_key: &str| {
        let text = format!("GITHUB_WEBHOOK_SECRET={secret}\nAI_API_KEY={model_key}\n");
        fs::write(folder.join("new.env"), text).unwrap();
        fs::rename(folder.join("new.env"), folder.join("settings.env")).unwrap();
    };
    fs::create_dir_all(&folder).unwrap();
    fs::write(&key, &keys::app().pkcs1).unwrap();
    set("an older secret", "an-older-key");
    let server = Server::start(&user).await;
    let opened = shop.pull.webhook("opened");
    assert_eq!(opened.post(&server.url("/webhook")).await, 401);

    set(SECRET, KEY);
    server.wait_for_log("changed settings are in force").await;
    fs::write(&key, "half of a new key").unwrap();
    server.wait_for_log("the earlier settings stay in force").await;
    assert_eq!(opened.post(&server.url("/webhook")).await, 202);
    assert_eq!(shop.concluded().await, REVIEWED);
}

/// Also checks that a monthly budget is refused without prices.
#[tokio::test]
async fn a_429_is_tried_again() {
    let shop = Shop::open();
    shop.model.once(Stage::Review, Reply::rate_limit());
    let user = operator(&shop);
    let server = Server::start(&user).await;
    shop.pull.webhook("opened").post(&server.url("/webhook")).await;
    assert_eq!((shop.concluded().await.as_str(), shop.call_counts()), (REVIEWED, [2, 1]));

    let user = operator(&shop).env("REVIEW_MONTHLY_BUDGET_USD", "$50");
    for command in ["serve", "config"] {
        let run = user.run(&[command]).await;
        assert!(run.status == 2 && run.stderr.contains("needs the prices"), "{run:#?}");
    }
}
