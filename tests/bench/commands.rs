//! The time and memory of each command and each page of the dashboard, on real changes under default settings.
//!
//! `docs/dev/measurements.md` explains the method.

use std::env;
use std::path::Path;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use nitless_core::model::Task;
use nitless_tests::cli::Nitless;
use nitless_tests::git::Repo;
use nitless_tests::github::FakeGitHub;
use nitless_tests::model::{Reply, ScriptedModel, Stage};
use nitless_tests::serve::Server;
use nitless_tests::wait::until;
use serde_json::json;

use crate::cost::{Cost, LAUNCH, mebibytes};
use crate::dashboard::{MAX_PAGE_MILLIS, SignedIn};
use crate::real::{SETTINGS, change_of, open_pull, script};
use crate::scores::Scores;

/// Each repository, with the size of its change in lines.
const CHANGES: [(&str, usize); 3] =
    [("pallets/flask", 100), ("apache/kafka", 100), ("apache/kafka", 5_000)];
const COMMANDS: [&str; 12] = [
    "review --no-cache",
    "review",
    "review --no-cache --estimate",
    "review --no-cache --explain",
    "describe --no-cache",
    "changelog --no-cache",
    "improve --no-cache",
    "add-docs --no-cache",
    "generate-tests --no-cache",
    "validate",
    "suppress list",
    "config",
];
const RUNS: usize = 3;

pub(crate) async fn on_real_changes(nitless: &Path, scores: &mut Scores) -> Result<()> {
    let Ok(repos) = env::var("REPOS") else {
        scores.heading("Commands on real changes: skipped, since REPOS is not set");
        return Ok(());
    };
    for (name, lines) in CHANGES {
        let repo = change_of(&Path::new(&repos).join(name), lines)?;
        let head = repo.git(&["rev-parse", "--short", "HEAD"]);
        scores.heading(&format!("{name} at {head}:{}", repo.git(&["diff", "--shortstat", "main"])));
        let model = ScriptedModel::start();
        script(&model);
        script_tasks(&model);
        in_the_terminal(nitless, &repo, &model, scores).await?;
        in_the_server(nitless, &repo, &model, scores).await?;
    }
    Ok(())
}

fn script_tasks(model: &ScriptedModel) {
    for (task, answer) in [
        (Task::Describe, json!({"title": "A change", "body": "It changes code."})),
        (Task::Changelog, json!({"entry": "- Some code has changed."})),
        (Task::Improve, json!({"suggestions": []})),
        (Task::AddDocs, json!({"suggestions": []})),
        (Task::GenerateTests, json!({"files": []})),
    ] {
        model.always(Stage::Task(task), Reply::json(&answer));
    }
}

async fn in_the_terminal(
    nitless: &Path,
    repo: &Repo,
    model: &ScriptedModel,
    scores: &mut Scores,
) -> Result<()> {
    let user = Nitless::default().program(env::current_exe()?).in_folder(repo.path());
    let user = user.envs(model.env()).envs(SETTINGS);
    let nitless = nitless.to_str().context("the path of nitless is not UTF-8")?;
    for command in COMMANDS {
        let args: Vec<_> = [LAUNCH, nitless].into_iter().chain(command.split(' ')).collect();
        // Git reads each file again that is as new as its index, until a command such as this one updates the index.
        repo.git(&["status", "--short"]);
        let cost = Cost::typical(RUNS, async || {
            let run = user.run(&args).await;
            ensure!(run.status == 0, "`{command}` failed: {}{}", run.stdout, run.stderr);
            Cost::from_launcher(&run.stderr)
        });
        let Cost { millis, mebibytes } = cost.await?;
        scores.note(&format!("  {command}"), millis, &format!("ms, {mebibytes:.0} MiB"));
    }
    Ok(())
}

/// Has `nitless serve` review the change as a draft, and times that and the pages that show it.
async fn in_the_server(
    nitless: &Path,
    repo: &Repo,
    model: &ScriptedModel,
    scores: &mut Scores,
) -> Result<()> {
    let github = FakeGitHub::start();
    let pull = open_pull(&github, repo);
    let user = Nitless::default().program(nitless).envs(github.settings()).envs(model.env());
    let user = user.envs(SETTINGS).env("REVIEW_HOLD", "true");

    let start = Instant::now();
    let server = Server::start(&user).await;
    scores.note("  serve, until it listens", start.elapsed().as_secs_f64() * 1e3, "ms");
    pull.webhook("opened").post(&server.url("/webhook")).await;
    until("the draft is ready", || pull.checks().pop()?.conclusion).await;
    scores.note("  its peak memory after a review", mebibytes(server.id(), "VmHWM")?, "MiB");

    let visitor = SignedIn::at(&server, &user).await?;
    let pull_page = "/pulls/acme/real/1";
    let review = visitor.get(pull_page).await?.reviews().pop().context("no review is listed")?;
    for (name, path) in [
        ("the overview", "/"),
        ("reviews", "/reviews"),
        ("a review", &review),
        ("a draft", &format!("{review}/draft")),
        ("its preview", &format!("{review}/preview")),
        ("a pull request", pull_page),
        ("findings", "/findings"),
    ] {
        let millis = visitor.median_millis(path).await?;
        scores.check(&format!("  the page of {name}"), millis, MAX_PAGE_MILLIS, "ms");
    }
    Ok(())
}
