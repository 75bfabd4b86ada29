//! The time and memory of each command and each page of the dashboard, on real changes under default settings.
//!
//! `docs/dev/measurements.md` explains the method.

use std::path::Path;
use std::time::Instant;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use nitless_core::model::Task;
use nitless_tests::cli::{Nitless, Run};
use nitless_tests::git::Repo;
use nitless_tests::github::{FakeGitHub, Pull};
use nitless_tests::model::{KEY, MODEL, Reply, ScriptedModel, Stage};
use nitless_tests::operator::{Process, create_and_install, pass_probes};
use nitless_tests::serve::Server;
use nitless_tests::wait::until;
use serde_json::json;

use crate::cost::{Cost, LAUNCH, mebibytes};
use crate::dashboard::{MAX_PAGE_MILLIS, SignedIn};
use crate::real::{SETTINGS, change_of, clones, open_pull, script};
use crate::scores::Scores;

/// Each repository, with the size of its change in lines.
const CHANGES: [(&str, usize); 3] =
    [("pallets/flask", 100), ("apache/kafka", 100), ("apache/kafka", 5_000)];
const COMMANDS: [&str; 13] = [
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
    "eval --from-history --print-cases",
];
const RUNS: usize = 3;

pub(crate) async fn on_real_changes(nitless: &Path, scores: &mut Scores) -> Result<()> {
    let Some(clones) = clones("Commands on real changes", scores) else { return Ok(()) };
    scores.heading("Without a repository");
    setup(nitless, scores).await?;
    for (name, lines) in CHANGES {
        let repo = change_of(&clones.join(name), lines)?;
        let head = repo.git(&["rev-parse", "--short", "HEAD"]);
        scores.heading(&format!("{name} at {head}:{}", repo.git(&["diff", "--shortstat", "main"])));
        let model = ScriptedModel::start();
        script(&model);
        script_tasks(&model);
        pass_probes(&model);
        in_the_terminal(nitless, &repo, &model, scores).await?;
        let github = FakeGitHub::start();
        let pull = open_pull(&github, &repo);
        in_the_server(nitless, &github, &pull, &model, scores).await?;
        in_a_ci_job(nitless, &github, &pull, &model, scores).await?;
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

/// A user whose runs of `nitless` are measured.
struct TimedUser<'a> {
    user: Nitless,
    nitless: &'a str,
}

impl<'a> TimedUser<'a> {
    fn new(nitless: &'a Path, user: Nitless) -> Result<Self> {
        let nitless = nitless.to_str().context("the path of nitless is not UTF-8")?;
        Ok(Self { user: user.program(env::current_exe()?), nitless })
    }

    async fn run(&self, args: &[&str]) -> Result<Run> {
        let run = self.user.run(&[&[LAUNCH, self.nitless], args].concat()).await;
        ensure!(run.status == 0, "{args:?} failed: {}{}", run.stdout, run.stderr);
        Ok(run)
    }

    /// Notes the typical cost of a command. Its `operands` are left out of the label.
    async fn time(&self, command: &str, operands: &[&str], scores: &mut Scores) -> Result<()> {
        let args: Vec<_> = command.split(' ').chain(operands.iter().copied()).collect();
        let run = async || Cost::from_launcher(&self.run(&args).await?.stderr);
        note(command, Cost::typical(RUNS, run).await?, scores);
        Ok(())
    }
}

fn note(command: &str, Cost { millis, mebibytes }: Cost, scores: &mut Scores) {
    scores.note(&format!("  {command}"), millis, &format!("ms, {mebibytes:.0} MiB"));
}

/// Times `nitless setup`, with a person who creates and installs the App at once.
async fn setup(nitless: &Path, scores: &mut Scores) -> Result<()> {
    let cost = Cost::typical(RUNS, async || {
        let (github, model) = (FakeGitHub::start(), ScriptedModel::start());
        github.change_app(|app| app.exists = false);
        let TimedUser { user, nitless } = TimedUser::new(nitless, Nitless::default())?;
        fs::write(user.home().join("key"), KEY)?;
        let flags = ["--base-url", model.url(), "--model", MODEL, "--key-file", "key"];
        let place = ["--github-api-url", &github.api_url(), "--url", "http://127.0.0.1:1"];
        let args = [&[LAUNCH, nitless, "setup"][..], &flags, &place].concat();
        let mut process = Process::start(user.command(&args));
        create_and_install(&process.page().await).await;
        let (status, output) = process.end().await;
        ensure!(status == 0, "`setup` failed: {output}");
        Cost::from_launcher(&output)
    });
    note("setup", cost.await?, scores);
    Ok(())
}

async fn in_the_terminal(
    nitless: &Path,
    repo: &Repo,
    model: &ScriptedModel,
    scores: &mut Scores,
) -> Result<()> {
    let user = Nitless::default().in_folder(repo.path()).envs(model.env()).envs(SETTINGS);
    let user = TimedUser::new(nitless, user)?;
    for command in COMMANDS {
        // Git reads each file again that is as new as its index, until a command such as this one updates the index.
        repo.git(&["status", "--short"]);
        user.time(command, &[], scores).await?;
    }
    Ok(())
}

/// Times the review of a pull request, and then the publishing of its report. The first run of `publish` posts the
/// report and is not timed, so the time is that of checking the report and finding it posted.
async fn in_a_ci_job(
    nitless: &Path,
    github: &FakeGitHub,
    pull: &Pull,
    model: &ScriptedModel,
    scores: &mut Scores,
) -> Result<()> {
    let forge = [("GITHUB_API_URL", github.api_url()), ("GITHUB_TOKEN", github.user_token("ada"))];
    let user = Nitless::default().envs(forge).envs(model.env()).envs(SETTINGS);
    let user = TimedUser::new(nitless, user)?;
    user.time("review --no-cache --pr", &[&pull.url()], scores).await?;
    let review = user.run(&["review", "--format=json", "--pr", &pull.url()]).await?;
    fs::write(user.user.home().join("report.json"), review.stdout)?;
    user.time("publish report.json --pr", &[&pull.url()], scores).await
}

/// Has `nitless serve` review the change as a draft. Times that, the pages that show it, and the operator's commands.
async fn in_the_server(
    nitless: &Path,
    github: &FakeGitHub,
    pull: &Pull,
    model: &ScriptedModel,
    scores: &mut Scores,
) -> Result<()> {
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

    github.set_webhook_url(&server.url("/webhook"));
    let operator = TimedUser::new(nitless, user)?;
    operator.time("doctor", &[], scores).await?;
    operator.time("rerun --unreviewed", &[], scores).await
}
