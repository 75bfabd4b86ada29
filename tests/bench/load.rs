//! A thousand pull requests at once, and one of three thousand files.

use std::path::Path;
use std::process;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use nitless_sqlite::Database;
use nitless_tests::cli::Nitless;
use nitless_tests::github::Files;
use nitless_tests::model::{Reply, Stage};
use nitless_tests::serve::Server;
use nitless_tests::shop::Shop;
use nitless_tests::sim::{self, Commit, Pull, START, Setup};
use serde_json::json;
use tokio::time::sleep;

use crate::cost::mebibytes;
use crate::scores::{Scores, figure};

const PULLS: usize = 1000;
const FILES: usize = 3000;

/// Runs the simulation over the real SQLite store, so that what is stored is not in memory.
pub(crate) fn a_thousand_at_once(scores: &mut Scores) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let store = Arc::new(Database::open(&folder.path().join("db"))?);
    let setup = Setup { seed: 0, settings: &[("REVIEW_APPROVE", "always")], store: Some(store) };
    sim::run(setup, async |sim| {
        for _ in 0..PULLS {
            sim.open(Pull { heads: vec![Commit::new(true)], ..Pull::default() });
        }
        // Too late for the queue to drop the repeats.
        sim.repeat_webhooks(Duration::from_mins(6));

        let mut memory = Vec::new();
        for goal in (1..=10).map(|tenths| tenths * PULLS / 10) {
            while sim.world().pulls.iter().filter(|it| it.conclusion().is_some()).count() < goal {
                ensure!(sim.now() < START + Duration::from_hours(48), "{goal} never came");
                sleep(Duration::from_mins(1)).await;
            }
            // The kernel drops pages of code as it likes, which would hide growth in `VmRSS`.
            memory.push(mebibytes(process::id(), "RssAnon")?);
        }
        let hours = sim.now().duration_since(START).as_secs_f64() / 3600.0;
        sim.verify().await.map_err(|why| anyhow!(why))?;
        let reviews: usize = sim.world().pulls.iter().map(|pull| pull.reviews.len()).sum();
        let (calls, webhooks) = (sim.model().calls, sim.world().attempts.len());
        ensure!(
            (reviews, calls, webhooks) == (PULLS, 2 * PULLS, 2 * PULLS),
            "{reviews} reviews, {calls} calls"
        );

        scores.note("1,000 pull requests, 2,000 webhooks: reviews", figure(reviews), "");
        scores.note("  virtual time, at GitHub's limit on writes", hours, "h");
        let most = memory.iter().copied().fold(0.0, f64::max);
        scores.note("  heap after 100 reviews", memory[0], "MiB");
        scores.note("  heap after 1,000", memory[9], "MiB");
        scores.check("  most growth, at any hundred", most - memory[0], 5.0, "MiB");
        Ok(())
    })
}

/// Has `nitless serve` read all of the largest pull request that GitHub lists.
pub(crate) async fn three_thousand_files(nitless: &Path, scores: &mut Scores) -> Result<()> {
    let shop = Shop::open();
    let file = |n| {
        let lines = (0..40).map(|line| format!("total_{line} = price_{n} + fee * {line}\n"));
        (format!("services/billing_{}/module_{n}.py", n / 50), lines.collect::<Vec<_>>().concat())
    };
    let pull = shop.pull.repo().open((0..FILES).map(file).collect::<Files>());
    shop.model.always(Stage::Summary, Reply::summary("Adds totals.")).script(Stage::Review, |call| {
        let paths = call.user.lines().filter_map(|it| it.strip_prefix("=== ")?.split(' ').next());
        let files: Vec<_> = paths.map(|path| json!({"path": path, "summary": "Adds forty totals of a price and a fee."})).collect();
        Reply::json(&json!({"summary": "Adds totals.", "findings": [], "files": files}))
    });
    let shop = Shop { pull, ..shop };

    let caps = ["REVIEW_MAX_AI_CALLS", "REVIEW_MAX_TOKENS_PER_REVIEW"].map(|cap| (cap, "0"));
    let user = Nitless::default().program(nitless).envs(shop.settings()).envs(caps);
    let server = Server::start(&user).await;
    shop.pull.webhook("opened").post(&server.url("/webhook")).await;
    let posts = shop.concluded().await;
    ensure!(posts == "summary, check success", "{posts}");
    ensure!(shop.pull.comments()[0].body.contains("Read 3,000 of 3,000"), "not all was read");

    let database = rusqlite::Connection::open(Server::data(&user).join("nitless.db"))?;
    let largest = "SELECT max(octet_length(partition || sort || revision || body)) FROM items";
    let largest: u32 = database.query_one(largest, [], |row| row.get(0))?;
    scores.check(
        "3,000 files, 120,000 lines: peak memory",
        mebibytes(server.id(), "VmHWM")?,
        256.0,
        "MiB",
    );
    scores.check("  the largest stored item", f64::from(largest) / 1000.0, 400.0, "KB");
    Ok(())
}
