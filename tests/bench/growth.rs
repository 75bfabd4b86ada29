//! Inputs whose cost could grow faster than their size, each measured at two sizes that differ ten times.

use std::env;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use nitless_engine::{Outcome, Report};
use nitless_tests::cli::Nitless;
use nitless_tests::git::Repo;
use nitless_tests::model::{Reply, ScriptedModel, Stage, finding};
use nitless_tests::scenario::{Scenario, partition};

use crate::cost::{Cost, LAUNCH, LINEAR_GROWTH};
use crate::review::CAPS;
use crate::scores::{Scores, figure};

const RUNS: usize = 3;
const FILE: &str = "src/fees.rs";
/// The text that only a line with a bug has.
const BUG: &str = "unchecked_";

pub(crate) async fn from_one_to_ten_times(nitless: &Path, scores: &mut Scores) -> Result<()> {
    let mut measure = async |what: &str, case: Case| -> Result<()> {
        let small = Cost::typical(RUNS, async || case.run(nitless, 1).await).await?;
        let large = Cost::typical(RUNS, async || case.run(nitless, 10).await).await?;
        scores.heading(what);
        scores.note("  time", small.millis, "ms");
        scores.note("  peak memory", small.mebibytes, "MiB");
        large.score("  ten times as much: ", Some(small), small, scores);
        Ok(())
    };
    measure("50 findings followed through 10,000 new lines", Case::Findings).await?;
    measure("2,400 hunks in one file", Case::Hunks).await?;
    measure("50 suggestions in one file", Case::Suggestions).await?;
    measure("12 .gitattributes of 5,000 lines", Case::Attributes).await?;

    let (small, large) = (stored_by_a_push(2_800).await?, stored_by_a_push(28_000).await?);
    scores.check("A one-line push to 2,800 lines stores", small, 20.0, "KiB");
    scores.note("  to 28,000 lines", large, "KiB");
    scores.check("  against a tenth", large / small, LINEAR_GROWTH, "x");
    Ok(())
}

#[derive(Clone, Copy)]
enum Case {
    Findings,
    Hunks,
    Suggestions,
    Attributes,
}

impl Case {
    /// The cost of one review of this case, at `scale` times its size.
    async fn run(self, nitless: &Path, scale: usize) -> Result<Cost> {
        let base = match self {
            Self::Hunks => text(2_400 * scale, |n| function(n, "1")),
            _ => String::new(),
        };
        let repo = Repo::init();
        repo.write(FILE, &base);
        if let Self::Attributes = self {
            let patterns = text(5_000, |n| format!("**/gen_{n}_*.rs linguist-generated\n"));
            for folder in 0..12 * scale {
                repo.write(&format!("area_{folder}/.gitattributes"), &patterns);
            }
        }
        repo.commit("Start");
        let model = model();
        let user = Nitless::default().program(env::current_exe()?).in_folder(repo.path());
        let user = user.envs(model.env()).envs(CAPS.map(|cap| (cap, "0")));

        let bugs = text(50 * scale, |n| function(n, &format!("{BUG}{n}()")));
        let (changed, findings) = match self {
            Self::Findings => {
                repo.write(FILE, &bugs);
                review(nitless, &user).await?;
                model.always(Stage::Review, Reply::clean());
                (text(10_000 * scale, |n| format!("const A{n}: u8 = 1;\n")) + &bugs, 50 * scale)
            }
            Self::Hunks => (text(2_400 * scale, |n| function(n, "2")), 0),
            Self::Suggestions => (bugs, 50 * scale),
            Self::Attributes => (function(0, "1"), 0),
        };
        repo.write(FILE, changed);
        let (report, cost) = review(nitless, &user).await?;
        let fixes = report.findings.iter().filter(|it| it.suggestion.is_some()).count();
        ensure!(fixes == findings, "{fixes} of {findings} findings have their fix");
        Ok(cost)
    }
}

fn text(count: usize, part: impl Fn(usize) -> String) -> String {
    (0..count).map(part).collect()
}

/// A short function. Enough lines stand between two values for each to have a hunk of its own.
fn function(number: usize, value: &str) -> String {
    format!("fn f{number}() -> u8 {{\n    let a = {value};\n\n\n\n    a\n}}\n\n\n")
}

/// A model that finds and confirms each bug, and proposes a fix.
fn model() -> ScriptedModel {
    let model = ScriptedModel::start();
    model.always(Stage::Verify, Reply::confirm(20)).always(Stage::Summary, Reply::summary("Fees."));
    model.script(Stage::Review, |call| {
        let lines = call.diff().lines().filter(|line| line.contains(BUG));
        Reply::review(lines.filter_map(|line| {
            let (number, code) = line.strip_prefix('+')?.split_once('|')?;
            let found = finding(FILE, number.parse().ok()?, code).title(code.trim());
            Some(found.replacement(&code.replace(BUG, "checked_")))
        }))
    });
    model
}

async fn review(nitless: &Path, user: &Nitless) -> Result<(Report, Cost)> {
    let nitless = nitless.to_str().context("the path of nitless is not UTF-8")?;
    let run = user.run(&[LAUNCH, nitless, "review", "--format=json"]).await;
    let report = run.report();
    ensure!(report.outcome == Outcome::Reviewed, "{}: {:?}", report.outcome, report.cause);
    Ok((report, Cost::from_launcher(&run.stderr)?))
}

/// The KiB that a one-line push adds to the stored data of a pull request which adds this many lines.
async fn stored_by_a_push(lines: usize) -> Result<f64> {
    let bot = Scenario::start(&[]).await;
    bot.model.always(Stage::Review, Reply::clean()).always(Stage::Summary, Reply::summary("Fees."));
    let added = text(lines, |n| format!("const A{n}: u8 = 1;\n"));
    let pull = bot.github.repo("acme/shop", [("README.md", "A shop.\n")]).open([(FILE, &*added)]);
    let stored = async || -> Result<usize> {
        let items = bot.store.query(&partition(&pull), "").await?;
        Ok(items.iter().map(|item| item.content.body.len()).sum())
    };
    bot.notify_and_settle(&pull, "opened").await;
    let before = stored().await?;
    pull.push([(FILE, &*added.replace("A100: u8 = 1", "A100: u8 = 2"))]);
    bot.notify_and_settle(&pull, "synchronize").await;
    Ok(figure(stored().await? - before) / 1024.0)
}
