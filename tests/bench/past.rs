//! A long history. Each repository has one real review, whose records are then copied over 90 days.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};
use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use nitless_bot::history::Totals;
use nitless_store::{Action, Condition, Content, Key, MAX_ACTIONS};
use nitless_tests::github::Pull;
use nitless_tests::model::{Reply, Stage, finding};
use nitless_tests::scenario::{Scenario, history};
use nitless_tests::visitor::{ADDRESS, Visitor};
use serde_json::{Value, json};

const REPOSITORIES: usize = 10;
const DAYS: usize = 90;
const LINES: [&str; 3] = ["total = price - fee", "log(total)", "charge(total)"];

/// The name and the path of each page.
pub(crate) type Pages = Vec<(&'static str, String)>;

/// Stores so many reviews and a draft, and gives the pages that show them.
pub(crate) async fn store(bot: &Scenario, reviews: usize) -> Result<Pages> {
    let findings =
        LINES.into_iter().zip(1..).map(|(code, line)| finding("a.py", line, code).title(code));
    bot.model
        .always(Stage::Review, Reply::review(findings))
        .always(Stage::Verify, Reply::confirm(3));
    for at in 0..REPOSITORIES {
        let repo = bot.github.repo(&format!("acme/shop-{at}"), [("README.md", "A shop.\n")]);
        let pull = repo.open([("a.py", (LINES.join("\n") + "\n").as_str())]);
        bot.notify_and_settle(&pull, "opened").await;
        if at > 0 {
            pull.merge();
            bot.notify_and_settle(&pull, "closed").await;
        }
        multiply(bot, &pull, reviews / REPOSITORIES).await?;
    }

    let visitor = Visitor::signed_in(&bot.dashboard(ADDRESS, &[]), &bot.github, "author").await;
    let usage = visitor.get("/?days=90").await.text().replace(',', "");
    ensure!(usage.contains(&format!("Reviews {reviews} ")), "the totals are wrong: {usage}");
    let pull = "/pulls/acme/shop-0/1";
    visitor.post(pull, &[("focus", "")]).await;
    bot.settle().await;
    let (first, listed) = (visitor.get("/reviews").await, visitor.get(pull).await.reviews());
    let next = first.find(r#"rel="next" href="([^"]+)""#).pop().context("a second page")?;
    let [draft, .., old] = listed.as_slice() else { bail!("the reviews are not listed") };
    Ok(vec![
        ("overview, 90 days", "/?days=90".into()),
        ("reviews", "/reviews".into()),
        ("reviews, the next page", next),
        (
            "reviews of one outcome and repository",
            "/reviews?kind=reviewed&repository=acme/shop-3".into(),
        ),
        ("a review", old.clone()),
        ("a draft", format!("{draft}/draft")),
        ("its preview", format!("{draft}/preview")),
        ("a pull request", pull.into()),
        ("findings, 90 days", "/findings?days=90".into()),
        ("help", "/help".into()),
        ("CSV, 90 days", "/api/usage.csv?days=90".into()),
        ("JSON, 90 days", "/api/usage.json?days=90".into()),
    ])
}

/// Makes one review into `count`, with their calls, reports and totals.
async fn multiply(bot: &Scenario, pull: &Pull, count: usize) -> Result<()> {
    let partition = history(pull);
    let (days, records): (Vec<_>, Vec<_>) = bot
        .store
        .query(&partition, "")
        .await?
        .into_iter()
        .partition(|it| it.key.sort.starts_with("totals#"));
    let review =
        records.iter().find(|it| it.key.sort.starts_with("review#")).context("a review")?;
    let review: Value = serde_json::from_str(&review.content.body)?;
    let created = review["data"]["id"]["millisecond"].as_i64().context("its time")?;
    let mut day: Value = serde_json::from_str(&days.first().context("its totals")?.content.body)?;

    let put = |sort, content| Action::put(Key::new(&partition, sort), content, Condition::Any);
    let mut puts = Vec::new();
    let mut totals = BTreeMap::<Date, Totals>::new();
    for copy in 0..count {
        let age = SignedDuration::from_hours(i64::try_from(copy % DAYS)? * 24)
            + SignedDuration::from_millis(copy.try_into()?);
        let time = Timestamp::from_millisecond(created)? - age;
        let (old, new) = (created, time.as_millisecond());
        puts.extend(records.iter().map(|item| {
            let sort = item.key.sort.replace(&format!("{:016x}", !old), &format!("{:016x}", !new));
            let body = item.content.body.replace(&old.to_string(), &new.to_string());
            put(sort, Content { body, ..item.content.clone() })
        }));
        // Real reviews differ in how long they take, which makes a day's record longer.
        day["data"][1]["times"] = json!({(200 + copy % 67).to_string(): 1});
        *totals.entry(TimeZone::UTC.to_datetime(time).date()).or_default() +=
            &serde_json::from_value(day["data"][1].clone())?;
    }
    for (date, sum) in totals {
        day["data"] = json!([date, sum]);
        puts.push(put(format!("totals#{date}"), Content::new(day.to_string())));
    }
    for some in puts.chunks(MAX_ACTIONS) {
        bot.store.write(some.to_vec()).await?;
    }
    Ok(())
}
