//! `nitless rerun`: asks a running service to review pull requests that lack a complete review.
//!
//! The command lists the pull requests as the App, and sends the service a signed webhook for each. So it works alike
//! for the stack and for `nitless serve`, and needs no access to either's store.

use std::path::Path;

use anyhow::{Context, ensure};
use nitless_events::{Sender, WebhookSettings};
use nitless_forge::github::App;
use nitless_forge::{CheckStatus, Conclusion, InstalledRepo, RepoName};
use nitless_settings::Problems;
use reqwest::StatusCode;
use url::Url;

use crate::deployment::webhook::Endpoint;
use crate::deployment::{Deployment, DeploymentArgs};
use crate::output::{Exit, counted, terminal};

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The repositories [default: all that the App is installed on]
    #[arg(value_name = "OWNER/NAME")]
    repositories: Vec<RepoName>,

    /// Also review the pull requests that were never reviewed, such as those from before the App was installed
    #[arg(long)]
    unreviewed: bool,

    /// Only list the pull requests, and start no review
    #[arg(long)]
    dry_run: bool,

    /// The service's webhook URL [default: the App's webhook URL]
    #[arg(long)]
    url: Option<Url>,

    #[command(flatten)]
    deployment: DeploymentArgs,
}

pub(crate) async fn run(args: Args, env_file: Option<&Path>) -> anyhow::Result<Exit> {
    let deployment = Deployment::open(&args.deployment, env_file).await?;
    deployment.require_github("rerun")?;
    let sources = deployment.sources();
    let mut problems = Problems::default();
    let secret = WebhookSettings::required_secret(&sources, &mut problems);
    let app = App::from_settings(&sources, &mut problems);
    let (secret, app) = problems.finish(secret.zip(app))?;

    let repos = app.repositories().await.context("cannot list the App's repositories")?;
    let repos = choose(repos, &args.repositories)?;
    let url = match args.url.clone() {
        Some(url) => url,
        None => app.hook().await?.context("the App has no webhook URL; give --url")?.url,
    };
    let service = Endpoint::new(url, Sender::github(secret))?;

    let (mut count, mut exit) = (0, Exit::Passed);
    for repo in &repos {
        if let Err(error) = rerun(&app, repo, &service, &args, &mut count).await {
            terminal::print_error(&error.context(repo.name.clone()));
            exit = Exit::Incomplete;
        }
    }
    let verb = if args.dry_run { "Would ask" } else { "Asked" };
    terminal::print_note(&format!("{verb} for a review of {}.", counted(count, "pull request")));
    Ok(exit)
}

fn choose(mut repos: Vec<InstalledRepo>, names: &[RepoName]) -> anyhow::Result<Vec<InstalledRepo>> {
    let is = |repo: &InstalledRepo, name: &RepoName| {
        repo.name.as_str().eq_ignore_ascii_case(name.as_str())
    };
    for name in names {
        ensure!(repos.iter().any(|repo| is(repo, name)), "the App is not installed on {name}");
    }
    repos.retain(|repo| names.is_empty() || names.iter().any(|name| is(repo, name)));
    Ok(repos)
}

async fn rerun(
    app: &App,
    repo: &InstalledRepo,
    service: &Endpoint,
    args: &Args,
    count: &mut usize,
) -> anyhow::Result<()> {
    let forge = app.repository(repo);
    for open in app.open_pulls(repo).await? {
        let why = match forge.find_check(&open.head, None).await?.map(|check| check.status) {
            None if args.unreviewed => "never reviewed",
            None | Some(CheckStatus::Completed(Conclusion::Success | Conclusion::Skipped)) => {
                continue;
            }
            // Under `REVIEW_EVENT=comment`, a review that failed is neutral too.
            Some(CheckStatus::Completed(_)) => "did not succeed",
            Some(CheckStatus::Queued | CheckStatus::InProgress) => "has not ended",
        };
        let pull = nitless_bot::pull_ref(repo, open.number.0);
        if !args.dry_run {
            let status = service.rerun(&pull).await.context("cannot reach the service")?;
            ensure!(
                status != StatusCode::UNAUTHORIZED,
                "the service has a different GITHUB_WEBHOOK_SECRET; use the same settings as the service"
            );
            ensure!(status == StatusCode::ACCEPTED, "the service answered {status}");
        }
        terminal::print(&format!("{pull}\t{why}\n"))?;
        *count += 1;
    }
    Ok(())
}
