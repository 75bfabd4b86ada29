//! Large changes from the histories of public repositories, under default settings.
//!
//! `docs/dev/measurements.md` explains the method.

use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result, bail, ensure};
use nitless_core::model::Request;
use nitless_engine::Outcome;
use nitless_tests::cli::Nitless;
use nitless_tests::git::{self, Repo};
use nitless_tests::github::{FakeGitHub, Files, Pull};
use nitless_tests::model::{Call, Reply, ScriptedModel, Stage, finding};
use nitless_tests::scenario::{Scenario, posts, summary};
use serde_json::json;

use crate::cost::{Cost, LAUNCH};
use crate::scores::{Scores, figure};

const CHANGES: [(&str, usize); 3] =
    [("wavetermdev/waveterm", 5_000), ("gofr-dev/gofr", 10_000), ("astral-sh/uv", 20_000)];
/// The files whose lines count toward a change's size: all but lock files, which are not reviewed.
const COUNTED: [&str; 3] = [":!*.lock", ":!*-lock.json", ":!*.sum"];
/// The files for which a prompt is expected to have context.
const CODE: [&str; 5] = ["*.go", "*.ts", "*.tsx", "*.py", "*.rs"];
/// Dollars for a million tokens: of input, of cached input and of output.
const PRICES: [f64; 3] = [2.0, 0.2, 10.0];
/// The output that each call is taken to have, reasoning included.
const OUTPUT_TOKENS: usize = 2_500;
const MODELS: &str = "{scripted-model: {context-tokens: 200000, input-per-1m: 2, cached-input-per-1m: 0.2, output-per-1m: 10}}";
pub(crate) const SETTINGS: [(&str, &str); 1] = [("AI_MODELS", MODELS)];
const PUSHED_LINE: &str = "\n// One more line.\n";

/// The folder of clones that `REPOS` names. Without it, this reports that the `part` of the benchmarks is skipped.
pub(crate) fn clones(part: &str, scores: &mut Scores) -> Option<PathBuf> {
    let folder = env::var_os("REPOS").map(PathBuf::from);
    if folder.is_none() {
        scores.heading(&format!("{part}: skipped, since REPOS is not set"));
    }
    folder
}

pub(crate) async fn large_changes(nitless: &Path, scores: &mut Scores) -> Result<()> {
    let Some(clones) = clones("Large real changes", scores) else { return Ok(()) };
    for (name, lines) in CHANGES {
        let repo = change_of(&clones.join(name), lines)?;
        let size = repo.git(&["diff", "--shortstat", "main"]);
        scores
            .heading(&format!("{name} at {}:{size}", repo.git(&["rev-parse", "--short", "HEAD"])));
        let paths = repo
            .git(&[&["diff", "--name-only", "--diff-filter=AM", "main", "--"], &CODE[..]].concat());
        let edited = paths.lines().next().context("the change has no code")?;
        in_the_service(&repo, edited, scores).await?;
        in_the_terminal(nitless, &repo, edited, scores).await?;
    }
    Ok(())
}

/// A checkout whose branch has the latest commits of a clone that change about this many `lines`.
pub(crate) fn change_of(clone: &Path, lines: usize) -> Result<Repo> {
    let asked = git::command(clone).args(["rev-parse", "--absolute-git-dir", "HEAD"]).output()?;
    let asked = String::from_utf8(asked.stdout)?;
    let (git_dir, tip) = asked.trim_end().split_once('\n').context("a clone is missing")?;
    let repo = Repo::init();
    repo.write(".git/objects/info/alternates", format!("{git_dir}/objects\n"));
    let commits = repo.git(&["rev-list", "--first-parent", "--max-count=1000", tip]);
    let mut head = tip;
    for base in commits.lines() {
        let counts = repo.git(&[&["diff", "--numstat", base, head, "--"], &COUNTED[..]].concat());
        let size: usize = counts.split_whitespace().flat_map(str::parse::<usize>).sum();
        if size > lines * 11 / 10 {
            head = base;
        } else if size >= lines {
            repo.git(&["update-ref", "refs/heads/main", base]);
            repo.git(&["checkout", "--quiet", "--force", "-b", "change", head]);
            return Ok(repo);
        }
    }
    bail!("no run of commits in {} changes about {lines} lines", clone.display())
}

/// Scripts a model that reads four files, finds one defect in each batch, and confirms it after one search.
pub(crate) fn script(model: &ScriptedModel) {
    model.always(Stage::Summary, Reply::summary("A large change."));
    model.script(Stage::Review, |call| {
        let paths = call.diff().lines().filter_map(|it| it.strip_prefix("=== ")?.split(' ').next());
        if call.offers_tools() && call.results.is_empty() {
            let read = |path| ("read_file", json!({"path": path, "end_line": 100}));
            return Reply::calls(paths.take(4).map(read));
        }
        let mut files = call.diff().split("=== ");
        Reply::review(files.find_map(|file| {
            let mut added = file.lines().filter_map(|it| it.strip_prefix('+')?.split_once('|'));
            let (number, code) = added.find(|(_, code)| code.len() > 30)?;
            Some(finding(file.split(' ').next()?, number.parse().ok()?, code).risk("medium"))
        }))
    });
    model.script(Stage::Verify, |call| {
        if call.offers_tools() && call.results.is_empty() {
            Reply::calls([("search", json!({"text": "Copyright"}))])
        } else {
            Reply::confirm(1)
        }
    });
}

/// What some calls cost in dollars, if a cache that starts empty serves whatever repeats the start of an earlier one.
fn dollars(calls: &[Call]) -> f64 {
    let tokens = |text: &str| {
        figure(
            Request::new(Stage::Review, String::new(), text.into(), "").estimate("").input_tokens,
        )
    };
    let sent = |call: &Call| {
        [&call.parameters["tools"].to_string(), &call.system, &call.user, &call.results.concat()]
            .map(String::as_str)
            .concat()
    };
    let texts: Vec<_> = calls.iter().map(sent).collect();
    let cost = |(at, text): (usize, &String)| {
        let common = |it: &String| it.bytes().zip(text.bytes()).take_while(|(a, b)| a == b).count();
        let repeated = texts[..at].iter().map(common).max().unwrap_or(0);
        let (cached, new) = text.split_at(text.floor_char_boundary(repeated));
        tokens(new) * PRICES[0] + tokens(cached) * PRICES[1] + figure(OUTPUT_TOKENS) * PRICES[2]
    };
    texts.iter().enumerate().map(cost).sum::<f64>() / 1e6
}

async fn in_the_terminal(
    nitless: &Path,
    repo: &Repo,
    edited: &str,
    scores: &mut Scores,
) -> Result<()> {
    let model = ScriptedModel::start();
    script(&model);
    let user = Nitless::default().program(env::current_exe()?).in_folder(repo.path());
    let user = user.envs(model.env()).envs(SETTINGS);
    let nitless = nitless.to_str().context("the path of nitless is not UTF-8")?;
    let review = async || -> Result<(Vec<Call>, Cost)> {
        let earlier = model.calls().len();
        let run = user.run(&[LAUNCH, nitless, "review", "--format=json"]).await;
        let report = run.report();
        ensure!(report.outcome == Outcome::Reviewed, "{}: {:?}", report.outcome, report.cause);
        Ok((model.calls().split_off(earlier), Cost::from_launcher(&run.stderr)?))
    };

    let (first, cost) = review().await?;
    let batches = model.calls_to(Stage::Review).into_iter().filter(|it| it.results.is_empty());
    let batches: Vec<_> = batches.collect();
    let has_code =
        |call: &&Call| CODE.iter().any(|it| call.diff().contains(&format!("{} (", &it[1..])));
    let count = |lacks: fn(&Call) -> bool| {
        figure(batches.iter().filter(has_code).filter(|it| lacks(it)).count())
    };
    scores.note("  batches", figure(batches.len()), "");
    scores.check("  with code and no context", count(|it| it.context().is_empty()), 1.0, "");
    scores.check("  with code and no tools", count(|it| !it.offers_tools()), 1.0, "");
    scores.check("  the first round costs", dollars(&first), 10.0, "$");
    scores.note("  its time", cost.millis, "ms");
    scores.note("  its peak memory", cost.mebibytes, "MiB");

    repo.git(&[
        "commit",
        "--quiet",
        "--amend",
        "--allow-empty",
        "--message",
        "Say it in other words",
    ]);
    scores.check("  calls after a reworded message", figure(review().await?.0.len()), 1.0, "");

    repo.write(edited, fs::read_to_string(repo.path().join(edited))? + PUSHED_LINE);
    let (second, cost) = review().await?;
    ensure!(!second.is_empty(), "the edit was not read");
    let share = dollars(&second) / dollars(&first) * 100.0;
    scores.check("  a one-line edit in the terminal, of the first", share, 10.0, "%");
    scores.note("  its time", cost.millis, "ms");
    Ok(())
}

/// Opens a checkout's change as the first pull request of `acme/real`. Files that are not UTF-8 are left out.
pub(crate) fn open_pull(github: &FakeGitHub, repo: &Repo) -> Pull {
    let read = |paths: &str| -> Files {
        let file = |path| Some((path, fs::read_to_string(repo.path().join(path)).ok()?));
        paths.lines().filter_map(file).collect()
    };
    let changed = |kinds: &str| {
        repo.git(&[
            "diff",
            "--name-only",
            "--no-renames",
            &format!("--diff-filter={kinds}"),
            "main",
        ])
    };
    let head = changed("D").lines().fold(read(&changed("d")), Files::delete);
    repo.git(&["switch", "--quiet", "main"]);
    let pull = github.repo("acme/real", read(&repo.git(&["ls-files"]))).open(head);
    repo.git(&["switch", "--quiet", "change"]);
    pull
}

async fn in_the_service(repo: &Repo, edited: &str, scores: &mut Scores) -> Result<()> {
    let bot = Scenario::start(&SETTINGS).await;
    script(&bot.model);
    let pull = open_pull(&bot.github, repo);
    bot.notify_and_settle(&pull, "opened").await;
    ensure!(posts(&pull).ends_with("check neutral"), "{}\n{}", posts(&pull), summary(&pull));
    let first = bot.model.calls();
    pull.push([(edited, &*(fs::read_to_string(repo.path().join(edited))? + PUSHED_LINE))]);
    bot.notify_and_settle(&pull, "synchronize").await;
    let second = bot.model.calls().split_off(first.len());
    ensure!(!second.is_empty(), "the push was not read");
    let share = dollars(&second) / dollars(&first) * 100.0;
    scores.check("  a one-line push in the service, of the first", share, 10.0, "%");
    Ok(())
}
