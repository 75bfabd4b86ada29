//! The dashboard in headless Chromium, used by the keyboard alone.

mod pictures;

use std::fs;

use nitless_tests::browser::Browser;
use nitless_tests::cli::Nitless;
use nitless_tests::github::{FakeGitHub, Pull};
use nitless_tests::model::{Gate, Reply, ScriptedModel, Stage, finding};
use nitless_tests::scenario::{Scenario, posts, summary};
use nitless_tests::serve::Server;
use nitless_tests::shop::{REVIEWED, Shop};
use nitless_tests::wait::until;
use tokio::net::TcpListener;

const MARKUP: &str = "<img src=x onerror=alert(1)><b>bold";
const PATH: &str = "<script>alert(2)<\"'&.py";

/// A pull request with markup in all that its author or the model can write, whose review stops at a gate.
pub(crate) fn hostile_shop() -> (Shop, Gate) {
    let (github, model, gate) = (FakeGitHub::start(), ScriptedModel::start(), Gate::default());
    github.repo("acme/site", [("a", "1\n")]).grant("outsider", "admin");
    let code = format!("total = price - fee # {MARKUP}");
    let pull = github.repo("acme/shop", [("a", "1\n")]).pull().title(MARKUP);
    let pull = pull.open([(PATH, format!("{code}\nlog(total)\n").as_str())]);
    let findings = [
        finding(PATH, 1, &code)
            .title(MARKUP)
            .body(&format!("</textarea>{MARKUP} [a](javascript:alert(3))")),
        finding(PATH, 2, "log(total)").title("Logs the total").risk("medium"),
    ];
    model.always(Stage::Review, Reply::review(findings));
    model.always(Stage::Verify, Reply::confirm(2).behind(&gate));
    (Shop { github, model, pull }, gate)
}

/// Serves a scenario's dashboard on loopback, and returns its address.
async fn serve_dashboard(bot: &Scenario, settings: &[(&str, &str)]) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.expect("a free port");
    let root = format!("http://{}", listener.local_addr().expect("an address"));
    tokio::spawn(axum::serve(listener, bot.dashboard(&root, settings).routes()).into_future());
    root
}

async fn assert_inert(browser: &Browser) {
    let foreign =
        "document.querySelectorAll('main :is(img, script, b, [href^=javascript])').length";
    assert_eq!(browser.eval(foreign).await, 0);
    assert_eq!(browser.console_errors().await, [""; 0]);
}

/// Goes from the link on a check to a published draft. The service must have got the pull request's webhook, and must
/// hold its reviews.
pub(crate) async fn watch_edit_and_publish(Shop { github, pull, .. }: &Shop, gate: &Gate) {
    let browser = Browser::start().await;
    let link = until("there is a check", || Some(pull.checks().pop()?.details_url)).await;
    browser.open(&link).await;
    assert!(!browser.wait_for_text("Sign in with GitHub").await.contains("acme"));
    browser.activate("Sign in with GitHub").await;

    assert!(browser.wait_for_text("Waiting for the answer").await.contains(MARKUP));
    browser.wait_for_text("1 of 2 steps").await;
    browser.eval("window.isSamePage = true").await;
    gate.open();
    let page = browser.wait_for_text("This is a draft").await;
    assert!(page.contains(PATH) && page.matches(MARKUP).count() == 6, "{page}");
    assert_eq!(browser.eval("window.isSamePage").await, true);
    assert_inert(&browser).await;

    edit_and_publish(&browser, pull).await;
    for section in ["Reviews", "Overview"] {
        browser.activate(section).await;
        browser
            .wait_for_text(if section == "Reviews" { "Look up" } else { "Reviews by day" })
            .await;
        assert_inert(&browser).await;
    }

    browser.activate("Sign out").await;
    browser.wait_for_text("Sign in with GitHub").await;
    github.browse_as(Some("outsider"));
    browser.activate("Sign in with GitHub").await;
    browser.wait_for_text("No reviews in this period").await;
    browser.open(&link).await;
    assert!(!browser.wait_for_text("you do not have access to it").await.contains(MARKUP));
}

async fn edit_and_publish(browser: &Browser, pull: &Pull) {
    browser.activate("Edit and publish").await;
    browser.wait_for_text("Finding 2 of 2").await;
    assert_inert(browser).await;
    // Tab selects all that is in a field of one line.
    browser.tab_to("Title").await;
    browser.press("The fee is subtracted".chars()).await;
    for _ in 0..2 {
        browser.tab_to("Discard this finding").await;
    }
    browser.press([' ']).await;
    browser.activate("Save and preview").await;
    let preview = browser.wait_for_text("This is what will be posted").await;
    assert!(
        preview.contains("The fee is subtracted") && !preview.contains("Logs the total"),
        "{preview}"
    );
    assert_inert(browser).await;
    assert!(pull.reviews().is_empty());

    browser.activate("Publish").await;
    browser.wait_for_text("Published by author").await;
    until("it is published", || (posts(pull) == REVIEWED).then_some(())).await;
    assert!(summary(pull).contains("The fee is subtracted"));
}

#[tokio::test]
async fn a_writer_can_publish_a_draft_in_the_browser() {
    let (shop, gate) = hostile_shop();
    let user = Nitless::default().envs(shop.settings()).env("REVIEW_HOLD", "true");
    let server = Server::start(&user).await;
    // The server's address is known only now.
    let settings =
        shop.github.allow_sign_in(&server.url("")).map(|(name, value)| format!("{name}={value}"));
    let args = ["config", "set"].into_iter().chain(settings.iter().map(String::as_str));
    assert_eq!(user.run(&args.collect::<Vec<_>>()).await.status, 0);
    server.wait_for_log("changed settings are in force").await;

    assert_eq!(shop.pull.webhook("opened").post(&server.url("/webhook")).await, 202);
    watch_edit_and_publish(&shop, &gate).await;
}

#[tokio::test]
async fn the_page_of_a_review_that_waits_for_ci_updates_itself() {
    let (bot, browser) = (Scenario::start(&[]).await, Browser::start().await);
    bot.model.always(Stage::Review, Reply::clean());
    let rules = [(".github/nitless.yml", "evidence: {failing-checks: true}")];
    let pull = bot.github.repo("acme/shop", rules).open([("pay.py", "total = 1\n")]);
    pull.set_check("test", "in_progress");
    bot.notify_and_wait(&pull, "opened").await;
    let root = serve_dashboard(&bot, &[]).await;
    browser.open(&format!("{root}/auth/github?next=/reviews")).await;
    browser.eval("document.querySelector('.subject a').click()").await;
    browser.wait_for_text("The review starts when CI has finished").await;

    browser.eval("window.isSamePage = true").await;
    pull.set_check("test", "success");
    bot.settle().await;
    browser.wait_for_text("Review call").await;
    assert_eq!(browser.eval("window.isSamePage").await, true);
}

/// Also checks that the link works once, is not logged or stored, and that the session survives a restart.
#[tokio::test]
async fn without_oauth_only_the_printed_link_signs_in() {
    let shop = Shop::open();
    let user = Nitless::default().envs(shop.settings());
    let (server, browser) = (Server::start(&user).await, Browser::start().await);
    shop.pull.webhook("opened").post(&server.url("/webhook")).await;
    assert_eq!(shop.concluded().await, REVIEWED);

    browser.open(&server.url("/reviews")).await;
    browser.wait_for_text("Open the link that nitless serve has printed").await;
    let [link] = Server::links(&user).try_into().unwrap();
    browser.open(&link).await;
    browser.wait_for_text("Reviews by day").await;
    browser.open(&link).await;
    browser.wait_for_text("This link has been used").await;
    assert_eq!(Server::links(&user).len(), 2);
    let token = link.rsplit('=').next().unwrap();
    let stored = fs::read(Server::data(&user).join("nitless.db-wal")).unwrap();
    assert!(!server.log().contains(token) && !String::from_utf8_lossy(&stored).contains(token));

    server.signal("TERM").await;
    server.exit().await;
    let restarted = Server::start(&user).await;
    browser.open(&restarted.url("/reviews")).await;
    browser.wait_for_text("acme/shop#1").await;
}
