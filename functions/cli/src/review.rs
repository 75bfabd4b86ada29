//! `nitless review`: one change in, one report out.

mod args;
mod exhibits;

use std::path::Path;

use anyhow::ensure;
use nitless_engine::evidence::Collector;
use nitless_engine::{Report, Rules};
use nitless_forge::PullRequest;

pub(crate) use self::args::Args;
use crate::apply::Originals;
use crate::exit::Exit;
use crate::format::{Format, Reviewed};
use crate::job::{Bench, Job, Remote, Stop};
use crate::terminal;

pub(crate) async fn run(args: Args, env_file: Option<&Path>) -> anyhow::Result<Exit> {
    let is_plain = matches!(args.format, Format::Text | Format::Json);
    ensure!(is_plain || !args.estimate, "--estimate prints text or json");
    ensure!(is_plain || !args.explain, "--explain prints text or json");
    let job = Job::new(&args.target, env_file)?;
    match Box::pin(carry_out(&job, &args)).await {
        Ok(exit) => Ok(exit),
        Err(Stop::BadInput(error)) => Err(error),
        Err(Stop::Failed(cause)) => fail(&job, &args, &cause),
    }
}

async fn carry_out(job: &Job<'_>, args: &Args) -> Result<Exit, Stop> {
    let mut bench = job.prepare().await?;
    add_evidence(job, args, &mut bench).await?;
    if args.estimate || args.explain {
        let change = std::mem::take(&mut bench.subject.change);
        terminal::print(&if args.explain {
            args.format.explanation(&bench.engine().explain(change).await)
        } else {
            args.format.estimate(&bench.engine().estimate(change).await)
        })?;
        return Ok(Exit::Passed);
    }

    let originals = Originals::note_if(args.apply, args.target.folder(), &bench.subject).await?;
    let Some(report) = bench.watch("Reviewing", async |it, change| it.run(change).await).await
    else {
        return Ok(Exit::Interrupted);
    };
    let reviewed =
        Reviewed { report, commit: bench.subject.commit, elapsed: job.started.elapsed() };
    let exit = print(args, &reviewed)?;
    let fixes = reviewed.report.findings.iter().filter_map(|it| Some((&it.path, it.edit()?)));
    let followed_up = match (job.remote.as_ref().zip(bench.pull).filter(|_| args.post), originals) {
        (Some((remote, pull)), _) => post(job, remote, &pull, &reviewed, &bench.rules).await,
        (_, Some(originals)) => originals.apply(fixes, &[], job),
        (None, None) => Exit::Passed,
    };
    Ok(exit.or(followed_up))
}

/// Gives the change what the user has named, and what a pull request's forge has.
async fn add_evidence(job: &Job<'_>, args: &Args, bench: &mut Bench<'_>) -> anyhow::Result<()> {
    let reads_coverage =
        bench.engine().settings.patch_coverage_enabled || !args.evidence.is_empty();
    let Bench { subject, rules, pull, .. } = bench;
    let remote = job.remote.as_ref().zip(pull.as_ref());
    if let Some((remote, _)) = remote.filter(|_| rules.wants_labels()) {
        subject.change.known_labels = remote.labels().await;
    }
    let remote = remote.filter(|_| !rules.policy().evidence.is_empty());
    if args.evidence.is_empty() && remote.is_none() {
        return Ok(());
    }
    let mut collector =
        Collector::new(&subject.change, rules, subject.head.as_deref(), reads_coverage).await;
    args.evidence.iter().try_for_each(|exhibit| exhibit.hand_to(&mut collector))?;
    if let Some((remote, pull)) = remote {
        remote.gather(pull, rules, &mut collector).await;
    }
    subject.change.evidence = collector.finish();
    Ok(())
}

fn print(args: &Args, reviewed: &Reviewed) -> anyhow::Result<Exit> {
    terminal::print(&args.format.report(reviewed))?;
    Ok(args.fail_on.judge(&reviewed.report))
}

/// A review that was to be posted and was not is incomplete.
async fn post(
    job: &Job<'_>,
    remote: &Remote,
    pull: &PullRequest,
    reviewed: &Reviewed,
    rules: &Rules,
) -> Exit {
    let posted = tokio::select! {
        posted = remote.post(pull, reviewed, rules) => posted,
        Ok(()) = tokio::signal::ctrl_c() => return Exit::Interrupted,
    };
    match posted {
        Ok(Some(summary)) => job.commentary.say(&format!("Posted: {summary}")),
        Ok(None) => job.commentary.say("Nothing was posted."),
        Err(error) => {
            let message = format!("error: posting the review failed: {error}");
            terminal::tell(&rules.redactor().text(&message));
            return Exit::Incomplete;
        }
    }
    Exit::Passed
}

/// Reports a review that could not start.
fn fail(job: &Job<'_>, args: &Args, cause: &str) -> anyhow::Result<Exit> {
    let (model, cause) = job.failure(cause);
    if args.estimate || args.explain {
        terminal::tell(&format!("error: {cause}"));
        return Ok(Exit::Incomplete);
    }
    let report = Report::failed(model, &cause);
    print(args, &Reviewed { report, commit: None, elapsed: job.started.elapsed() })
}
