//! What it takes to find a change's context in a large repository, and how often GitHub is asked.

use std::env;
use std::path::Path;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use nitless_tests::cli::Nitless;
use nitless_tests::github::{AUTHOR, FakeGitHub, Files};
use nitless_tests::model::{Reply, ScriptedModel, Stage};
use nitless_tests::scenario::{Scenario, posts};

use crate::change::{FILES, path, source};
use crate::cost::{Cost, LAUNCH};
use crate::scores::{Scores, figure};

const RUNS: usize = 3;
/// About as many entries as fit the 7 MB of a tree that GitHub lists.
const TREE_LIMIT: usize = 30_000;

/// A file of the usual change, with a function that calls four from all over a repository of `total`.
/// The change gives that function another signature, so its own callers are wanted too.
fn module(file: usize, total: usize, changed: bool) -> String {
    let calls = (1..=4).map(|step| {
        let other = (file + step * 997) % total;
        format!(
            "    route_{other}(db, Plan{other}::default(){});\n",
            if changed { ", id" } else { "" }
        )
    });
    format!(
        "{}pub struct Plan{file} {{\n    depth: u32,\n}}\n\npub fn route_{file}(db: &Pool, plan: Plan{file}{}) {{\n{}}}\n",
        source(file, changed),
        if changed { ", id: Id" } else { "" },
        calls.collect::<Vec<_>>().concat(),
    )
}

fn modules(count: usize, total: usize, changed: bool) -> Files {
    (0..count).map(|file| (path(file), module(file, total, changed))).collect()
}

/// `nitless review --pr`, from the moment that the tarball starts to arrive to the end of the process.
pub(crate) async fn in_large_repositories(nitless: &Path, scores: &mut Scores) -> Result<()> {
    let nitless = nitless.to_str().context("the path of nitless is not UTF-8")?;
    let mut smaller: Option<Cost> = None;
    for total in [5_000, 50_000] {
        let (github, model) = (FakeGitHub::start(), ScriptedModel::start());
        github.tree_limit(TREE_LIMIT);
        model
            .always(Stage::Review, Reply::clean())
            .always(Stage::Summary, Reply::summary("Adds ids."));
        let pull = github
            .repo("acme/shop", modules(total, total, false))
            .open(modules(FILES, total, true));
        let user = (Nitless::default()
            .program(env::current_exe()?)
            .envs(model.env())
            .envs(github.settings()))
        .envs([("GITHUB_TOKEN", &*github.user_token(AUTHOR)), ("HTTP_REQUEST_TIMEOUT", "0")]);
        let args =
            [LAUNCH, nitless, "review", "--no-cache", "--pr", &pull.url()].map(str::to_owned);
        let review = async || {
            let tarball = github.on("GET", "/tar.gz").hold();
            let release = async {
                tarball.arrived().await;
                tarball.release().await;
                Instant::now()
            };
            let args = args.each_ref().map(String::as_str);
            let (run, released) = tokio::join!(user.run(&args), release);
            ensure!(
                run.stdout.contains("no findings")
                    && !run.stdout.contains("covered only some files"),
                "{run:?}"
            );
            Ok(Cost {
                millis: released.elapsed().as_secs_f64() * 1e3,
                ..Cost::from_launcher(&run.stderr)?
            })
        };
        let cost = Cost::typical(RUNS, review).await?;
        let is_found = |code: &str| model.calls().iter().any(|call| call.context().contains(code));
        ensure!(is_found("pub fn route_997(") && is_found("route_0(db"), "context is missing");

        scores.heading(&format!("25 files in a repository of {total}, unpacking included"));
        cost.score("  ", smaller, Cost { millis: 1_000.0, mebibytes: 200.0 }, scores);
        smaller = Some(cost);
    }
    Ok(())
}

/// Every read of a cold service, from the webhook to the concluded check.
pub(crate) async fn reads_of_a_review(scores: &mut Scores) -> Result<()> {
    const TOTAL: usize = 1_000;
    let mut counts = Vec::new();
    for files in [1, FILES, 100] {
        let bot = Scenario::start(&[]).await;
        bot.model
            .always(Stage::Review, Reply::clean())
            .always(Stage::Summary, Reply::summary("Adds ids."));
        let repo = bot.github.repo("acme/shop", modules(TOTAL, TOTAL, false));
        repo.commit([
            (".github/nitless.yml", "ignored-files: [docs/]\n"),
            ("AGENTS.md", "Count in cents.\n"),
        ]);
        let pull = repo.open(modules(files, TOTAL, true));
        pull.set_check("test", "success");
        bot.notify_and_settle(&pull, "opened").await;
        ensure!(posts(&pull) == "summary, check success", "{}", posts(&pull));
        let requests = bot.github.requests();
        let reads = requests.iter().filter(|call| call.is_read());
        counts.push(figure(reads.count()));
        scores.check(
            &format!("GitHub reads for a review of {files} changed"),
            counts[counts.len() - 1],
            30.0,
            "",
        );
    }
    scores.check("  more for 100 than for 1", counts[2] - counts[0], 1.0, "");
    Ok(())
}
