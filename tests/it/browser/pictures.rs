//! `make pictures`: every page, empty and full, light and dark, wide and narrow, for a person to look at.
//! It also draws the README's two. The reviews in them are scripted.

use std::fs;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use nitless_tests::browser::Browser;
use nitless_tests::cli::Nitless;
use nitless_tests::github::{Files, Pull, Repo};
use nitless_tests::model::{Call, Finding, Reply, ScriptedModel, Stage, finding};
use nitless_tests::scenario::Scenario;
use nitless_tests::{git, workspace};
use serde_json::json;

use super::serve_dashboard;

const FILE: &str = "src/checkout.rs";
const TITLES: [&str; 5] = [
    "Charge the handling fee at checkout",
    "Refund partly shipped orders",
    "Cache the exchange rates",
    "Move invoices to the new queue",
    "Round totals in one place",
];
const SETTINGS: [(&str, &str); 3] = [
    ("AI_MODELS", "{scripted-model: {input-per-1m: 2, output-per-1m: 10}}"),
    ("REVIEW_MONTHLY_BUDGET_USD", "20"),
    ("WEBHOOK_SKIP_DRAFTS", "true"),
];
const LINES: [&str; 3] =
    ["let total = order.net() - fee;", "log::info!(\"{}\", total as u16);", "card.hold(total)?;"];
const FIX: &str = "let total = order.net() + fee;";

fn checkout(lines: &[&str]) -> String {
    let body = lines.iter().flat_map(|line| ["    ", line, "\n"]).collect::<String>();
    format!(
        "pub fn charge(order: &Order, card: &Card) -> Result<Receipt> {{\n    let fee = order.handling_fee();\n{body}    card.debit(total)\n}}\n"
    )
}

fn findings() -> [Finding; 3] {
    [
        finding(FILE, 3, LINES[0])
            .title("The fee is subtracted from the total")
            .body("Every order is charged twice its fee too little, and one whose `fee` is above `net()` underflows.")
            .replacement(FIX),
        finding(FILE, 4, LINES[1]).title("The logged total wraps").body("A total over 65,535 cents is logged as its remainder.").risk("low").confidence("medium"),
        finding(FILE, 5, LINES[2]).title("The hold is never released").body("If `debit` fails, the money stays held.").risk("medium"),
    ]
}

fn review(call: &Call) -> Reply {
    let found = findings().into_iter().zip(LINES).filter(|(_, line)| call.diff().contains(line));
    Reply::fixing(call, (FILE, FIX), found.map(|(finding, _)| finding))
}

fn propose(repo: &Repo, title: &str, lines: &[&str]) -> Pull {
    repo.pull()
        .title(title)
        .open(Files::new().write(FILE, checkout(lines)).write("Cargo.lock", "1\n"))
}

/// Plays a month of pull requests on three repositories.
async fn play_a_month(bot: &Scenario, repos: &[Repo]) {
    let (advance, mut rng) = (bot.clock_advancer(), fastrand::Rng::with_seed(7));
    let pace = std::sync::Mutex::new(rng.fork());
    bot.model.script(Stage::Review, move |call| {
        let size = pace.lock().expect("no panic").usize(8..40);
        advance(Duration::from_secs(size as u64));
        review(call).usage(size * 913, 0, size * 61)
    });
    let advance = bot.clock_advancer();
    bot.model.script(Stage::Verify, move |_| {
        advance(Duration::from_millis(9400));
        Reply::confirm(3).usage(6120, 0, 410)
    });
    for day in 0..29 {
        for _ in 0..if day % 7 > 4 { rng.usize(..2) } else { rng.usize(1..6) } {
            let lines: Vec<_> =
                LINES.into_iter().filter(|_| rng.bool()).chain(["audit(order);"]).collect();
            let pull = propose(&repos[rng.usize(..5) / 2], TITLES[rng.usize(..5)], &lines);
            match rng.usize(..14) {
                0 => drop(bot.model.once(Stage::Review, Reply::spend_limit())),
                1 => pull.set_draft(true),
                2 => drop(bot.model.once(Stage::Review, Reply::review(findings()).cut())),
                _ => {}
            }
            bot.notify_and_settle(&pull, "opened").await;
            if rng.usize(..4) > 0 && lines.contains(&LINES[0]) {
                pull.push([(FILE, checkout(&[FIX]).as_str())]);
                bot.notify_and_settle(&pull, "synchronize").await;
            } else if let Some(id) = pull
                .inline_comments()
                .last()
                .and_then(|it| it.body.split(' ').nth(2))
                .filter(|_| rng.usize(..4) == 0)
            {
                bot.comment(&pull, "author", &format!("@nitless declined {id}")).await;
            }
            pull.merge();
            bot.notify_and_settle(&pull, "closed").await;
            pull.repo().commit([(FILE, checkout(&[]).as_str())]);
            bot.advance_clock(Duration::from_mins(7));
        }
        bot.advance_clock(Duration::from_hours(24));
    }
}

/// Takes four screenshots of a page (wide and narrow, light and dark), and checks that it fits the window's width.
async fn capture(browser: &Browser, name: &str, url: &str) {
    browser.open(url).await;
    capture_open_page(browser, name).await;
}

/// Like [`capture`], for the page that the browser shows now.
async fn capture_open_page(browser: &Browser, name: &str) {
    for (size, width) in [("wide", 1200), ("narrow", 390)] {
        for scheme in ["light", "dark"] {
            let features = json!({"features": [{"name": "prefers-color-scheme", "value": scheme}]});
            browser.devtools("Emulation.setEmulatedMedia", features).await;
            let resize = |height| json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false});
            browser.devtools("Emulation.setDeviceMetricsOverride", resize(json!(400))).await;
            let height = browser.eval("document.documentElement.scrollHeight").await;
            browser.devtools("Emulation.setDeviceMetricsOverride", resize(height)).await;
            assert_eq!(browser.eval("document.documentElement.scrollWidth").await, width, "{name}");
            let picture = browser.devtools("Page.captureScreenshot", json!({})).await;
            let picture = BASE64_STANDARD
                .decode(picture["data"].as_str().expect("a picture"))
                .expect("base64");
            let folder = workspace::root().join("target/pictures");
            fs::create_dir_all(&folder).expect("a folder");
            fs::write(folder.join(format!("{name}-{size}-{scheme}.png")), picture).expect("a file");
        }
    }
}

async fn newest(browser: &Browser, root: &str) -> String {
    browser.open(&format!("{root}/reviews")).await;
    browser
        .eval("document.querySelector('.subject a').href")
        .await
        .as_str()
        .expect("a review")
        .to_owned()
}

/// Draws a waiting draft as it is edited, replaced by a push, and published while GitHub refuses the summary.
async fn capture_the_rest_of_a_draft(bot: &Scenario, browser: &Browser, root: &str, pull: &Pull) {
    let pull_page = format!("{root}/pulls/acme/shop/{}", pull.number());
    let first = newest(browser, root).await;
    capture(browser, "confirm-discard", &format!("{first}/discard")).await;
    browser.open(&format!("{first}/draft")).await;
    browser.tab_to("Title").await;
    browser.press("Add the fee to the total".chars()).await;
    browser.tab_to("Text").await;
    browser.press("Ask @finance, or see https://wiki.example/fees. ".chars()).await;
    browser.activate("Save and preview").await;
    browser.wait_for_text("posted as plain text").await;
    browser.open(&pull_page).await;
    browser.activate("Start a draft").await;
    browser.wait_for_text("Replace the draft").await;
    capture_open_page(browser, "confirm-replacement").await;

    pull.push([(FILE, checkout(&LINES[1..2]).as_str())]);
    bot.notify_and_settle(pull, "synchronize").await;
    capture(browser, "draft-unmatched", &format!("{}/draft", newest(browser, root).await)).await;
    pull.push([(FILE, checkout(&LINES[..2]).as_str())]);
    bot.notify_and_settle(pull, "synchronize").await;
    let second = newest(browser, root).await;
    capture(browser, "draft-replaced", &format!("{first}/draft")).await;
    capture(browser, "draft-carried", &format!("{second}/draft")).await;
    for _ in 0..2 {
        browser.tab_to("Discard this finding").await;
    }
    browser.press([' ']).await;
    browser.activate("Save and preview").await;
    browser.wait_for_text("This is what will be posted").await;
    capture_open_page(browser, "preview-edited").await;
    bot.github.on("POST", "/issues/*/comments").refuse(403, "The conversation is locked");
    browser.activate("Publish").await;
    browser.wait_for_text("Publishing the draft").await;
    bot.settle().await;
    capture(browser, "review-refused", &second).await;
    bot.comment(pull, "author", "/pause").await;
    browser.open(&pull_page).await;
    browser.activate("Start a draft").await;
    browser.wait_for_text("Your request was sent").await;
    bot.settle().await;
    capture(browser, "pull-paused", &pull_page).await;
}

#[tokio::test]
#[ignore = "`make pictures` runs it"]
async fn every_page_fits_its_window() {
    let (bot, browser) = (Scenario::start(&SETTINGS).await, Browser::start().await);
    let repos = ["acme/shop", "acme/billing", "acme/website"]
        .map(|name| bot.github.repo(name, [(FILE, checkout(&[]).as_str())]));
    let root = serve_dashboard(&bot, &SETTINGS).await;
    let take =
        async |name: &str, path: &str| capture(&browser, name, &format!("{root}{path}")).await;

    take("signin", "/signin").await;
    for state in ["empty", "full"] {
        browser.open(&format!("{root}/auth/github")).await;
        for (name, path) in [("overview", "/"), ("reviews", "/reviews"), ("findings", "/findings")]
        {
            take(&format!("{name}-{state}"), path).await;
        }
        if state == "empty" {
            play_a_month(&bot, &repos).await;
        }
    }
    take("help", "/help").await;
    take("missing", "/nowhere").await;
    take("lookup", "/pulls?url=example.test/acme/shop").await;
    take("pull-merged", "/pulls/acme/shop/1").await;
    browser.open(&format!("{root}/findings")).await;
    browser.activate("Remove").await;
    browser.wait_for_text("Remove this suppression").await;
    capture_open_page(&browser, "confirm-removal").await;

    let pull = propose(&repos[0], TITLES[0], &LINES);
    let path = format!("/pulls/acme/shop/{}", pull.number());
    take("pull-empty", &path).await;
    bot.model.once(
        Stage::Verify,
        Reply::verdicts(["confirmed", "rejected", "confirmed"]).usage(6120, 0, 410),
    );
    browser.activate("Start a draft").await;
    browser.wait_for_text("Your request was sent").await;
    bot.run_control().await;
    let review = newest(&browser, &root).await;
    bot.advance_clock(Duration::from_secs(2));
    capture(&browser, "review-empty", &review).await;
    bot.settle().await;
    take("pull-full", &path).await;
    for (name, end) in [("review-full", ""), ("draft", "/draft"), ("preview", "/preview")] {
        capture(&browser, name, &format!("{review}{end}")).await;
    }
    capture_the_rest_of_a_draft(&bot, &browser, &root, &pull).await;
    let chosen = workspace::root().join("target/pictures/overview-full-wide-light.png");
    fs::copy(chosen, workspace::root().join("docs/dashboard.png")).unwrap();
}

#[tokio::test]
#[ignore = "`make pictures` runs it"]
async fn a_review_in_the_terminal_is_drawn_for_the_readme() {
    let (repo, model) =
        (git::Repo::branched_from(&[(FILE, &checkout(&[FIX]))]), ScriptedModel::start());
    repo.write(FILE, checkout(&LINES[..1])).commit(TITLES[0]);
    model.script(Stage::Review, review).always(Stage::Verify, Reply::confirm(1));
    let user = Nitless::default().in_folder(repo.path()).envs(model.env()).envs(SETTINGS);
    let run = user.env("CLICOLOR_FORCE", "1").run(&["review"]).await;
    assert!(run.stdout.contains("The fee is subtracted"), "{run:#?}");
    let picture = anstyle_svg::Term::new().render_svg(&format!("$ nitless review\n{}", run.stdout));
    fs::write(workspace::root().join("docs/terminal.svg"), picture).unwrap();
}
