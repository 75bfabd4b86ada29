//! Stories of pull requests, from the webhook to what people see.

mod access;
mod admin_notes;
mod bases;
mod commands;
mod content;
mod conversation;
mod declines;
mod drafts;
mod durability;
mod evidence;
mod history;
mod holds;
mod ignored_authors;
mod lag;
mod memory;
mod next_steps;
mod output_limit;
mod overrides;
mod pauses;
mod policy;
mod posting;
mod presentation;
mod pushes;
mod reading;
mod repository_overrides;
mod roles;
mod rounds;
mod snapshots;
mod standards;
mod tasks;
mod threads;
mod triggers;
mod up_to_date;
mod user_token;
mod verdicts;

use std::time::Duration;

use nitless_tests::github::{Files, Pull, Repo};
use nitless_tests::model::{Call, Finding, Reply, Stage, finding};
use nitless_tests::scenario::Scenario;
use nitless_tests::visitor::{ADDRESS, Visitor};

const FILE: &str = ".github/nitless.yml";
const PAY: &str = "src/pay.rs";
/// The paths that create a check run, a review and a comment.
const CREATES: [&str; 3] = ["/check-runs", "/reviews", "/issues/*/comments"];
/// A writer who is not the author.
const MAINTAINER: &str = "maintainer";
const ALWAYS: (&str, &str) = ("REVIEW_APPROVE", "always");
const SECOND: Duration = Duration::from_secs(1);
const MINUTE: Duration = Duration::from_mins(1);

/// The line that the model takes for a blocker, wherever it is added.
const BUG: &str = "total -= fee * 2;";
/// The line that the model takes for a defect of medium risk.
const FLAW: &str = "log(total as u8);";
/// A line in which the model finds nothing.
const FINE: &str = "total -= fee;";

/// `src/pay.rs` with these lines from line 2 on.
fn pay(lines: &[&str]) -> Files {
    let body = lines.iter().flat_map(|line| ["    ", line, "\n"]).collect::<String>();
    Files::new()
        .write(PAY, format!("fn pay(mut total: u64, fee: u64) -> u64 {{\n{body}    total\n}}\n"))
}

fn bug() -> Finding {
    finding(PAY, 2, BUG).title("The fee is taken twice")
}

fn flaw() -> Finding {
    finding(PAY, 2, FLAW).title("The logged total wraps").body("Over 255 it wraps.").risk("medium")
}

/// Finds [`BUG`] and [`FLAW`] in whatever it is shown, and claims that [`FINE`] fixes every open finding.
fn careful_review(call: &Call) -> Reply {
    let known = [(BUG, bug()), (FLAW, flaw())];
    let found = known.into_iter().filter(|(line, _)| call.user.contains(line)).map(|(_, it)| it);
    Reply::fixing(call, (PAY, FINE), found)
}

/// A service whose model answers with [`careful_review`], and a repository that it is installed on.
async fn shop(settings: &[(&str, &str)]) -> (Scenario, Repo) {
    let bot = Scenario::start(settings).await;
    bot.model.script(Stage::Review, careful_review).always(Stage::Verify, Reply::confirm(3));
    bot.model.always(Stage::Summary, Reply::summary("Changes many things."));
    let repo = bot.github.repo("acme/shop", pay(&[]));
    repo.grant(MAINTAINER, "maintain");
    (bot, repo)
}

/// A [`shop`] with a pull request that adds these lines. No webhook has been sent yet.
async fn unreviewed(settings: &[(&str, &str)], lines: &[&str]) -> (Scenario, Pull) {
    let (bot, repo) = shop(settings).await;
    (bot, repo.open(pay(lines)))
}

/// Like [`unreviewed`], in a repository with this repository file.
async fn configured(settings: &[(&str, &str)], file: &str, lines: &[&str]) -> (Scenario, Pull) {
    let (bot, repo) = shop(settings).await;
    repo.commit([(FILE, file)]);
    (bot, repo.open(pay(lines)))
}

/// The user text of the newest review call.
fn prompt(bot: &Scenario) -> String {
    bot.model.calls_to(Stage::Review).pop().expect("a review call").user
}

/// Like [`unreviewed`], after the pull request's first review has ended.
async fn reviewed(settings: &[(&str, &str)], lines: &[&str]) -> (Scenario, Pull) {
    let (bot, pull) = unreviewed(settings, lines).await;
    bot.notify_and_settle(&pull, "opened").await;
    (bot, pull)
}

/// The author rewrites the function, and the service deals with the push.
async fn push(bot: &Scenario, pull: &Pull, lines: &[&str]) {
    pull.push(pay(lines));
    bot.notify_and_settle(pull, "synchronize").await;
}

/// Somebody who has signed in to the dashboard.
async fn visitor(bot: &Scenario, login: &str) -> Visitor {
    Visitor::signed_in(&bot.dashboard(ADDRESS, &[]), &bot.github, login).await
}

/// The path of the newest review that somebody can see.
async fn newest(visitor: &Visitor) -> String {
    visitor.get("/reviews").await.reviews().remove(0)
}

/// The text of the newest review's page on the dashboard, as a maintainer sees it.
async fn dashboard_text(bot: &Scenario) -> String {
    let maintainer = visitor(bot, MAINTAINER).await;
    maintainer.get(&newest(&maintainer).await).await.text()
}

/// How the newest check on the head has concluded, or else its status.
fn conclusion(pull: &Pull) -> String {
    let check = pull.checks().pop().expect("a check");
    check.conclusion.unwrap_or(check.status)
}

/// How many reviews and verifications the model was asked for.
fn call_counts(bot: &Scenario) -> (usize, usize) {
    (bot.model.calls_to(Stage::Review).len(), bot.model.calls_to(Stage::Verify).len())
}

/// The id of the comment that began a thread, counting from the oldest, and that of its finding.
fn thread(pull: &Pull, index: usize) -> (u64, String) {
    let comment = &pull.inline_comments()[index];
    (comment.id, comment.body.split(' ').nth(2).expect("a finding's marker").to_owned())
}

/// Compares a text with its snapshot, without the parts that differ from run to run.
fn assert_snapshot(name: &str, text: &str) {
    let varying = regex::Regex::new(r"127\.0\.0\.1:\d+|(?m:<sub>.*)|until \d{4}-\d\d-\d\d")
        .expect("a pattern");
    insta::assert_snapshot!(name, varying.replace_all(text, "…"));
}

#[track_caller]
fn assert_contains(text: &str, phrase: &str) {
    assert!(text.contains(phrase), "`{phrase}` is not in:\n{text}");
}

/// A made-up token in GitHub's format.
fn fake_token() -> String {
    ["gh", "p_", "R8xQ2mVt7KbL4nZc9WdY3sHf6JgP1aUe5TiO"].concat()
}
