//! `nitless review`: one change in, one report out.

mod args;
mod exhibits;

use std::path::Path;

use anyhow::ensure;
use nitless_bot::EmbeddedState;
use nitless_engine::ci_reports::Collector;
use nitless_engine::ledger::past::Round;
use nitless_engine::{Past, Report};
use nitless_forge::{ForgeError, PullRequest};

pub(crate) use self::args::{Args, FailOn};
use crate::job::apply::Originals;
use crate::job::ci::Course;
use crate::job::{Bench, Job, Posting, Stop};
use crate::output::{Exit, Format, Pinned, Provenance, Reviewed, terminal};

pub(crate) async fn run(args: Args, env_file: Option<&Path>) -> anyhow::Result<Exit> {
    let is_plain = matches!(args.format, Format::Text | Format::Json);
    ensure!(is_plain || !args.estimate, "--estimate prints text or json");
    ensure!(is_plain || !args.explain, "--explain prints text or json");
    let job = Job::new(&args.target, env_file, args.follows_triggers())?;
    if let Some(remote) = job.remote.as_ref().filter(|_| args.post) {
        remote.check_posting()?;
    }
    let stop = match Box::pin(carry_out(&job, &args)).await {
        Ok(exit) => return Ok(exit),
        Err(stop) => stop,
    };
    let has_broken = !matches!(stop, Stop::Failed(Course::Cancelled(_), _));
    if let Some(remote) = job.remote.as_ref().filter(|_| args.post && has_broken) {
        remote.withdraw(args.ci.name.as_deref()).await;
    }
    match stop {
        Stop::BadInput(error) => Err(error),
        Stop::Failed(course, cause) => fail(&job, &args, &course, &cause),
    }
}

async fn carry_out(job: &Job<'_>, args: &Args) -> Result<Exit, Stop> {
    let mut bench = job.prepare().await?;
    add_evidence(job, args, &mut bench).await?;
    if args.estimate || args.explain {
        let (change, model) = (std::mem::take(&mut bench.subject.change), job.connect().await?);
        terminal::print(&if args.explain {
            args.format.explanation(&bench.engine(&*model).explain(change).await)
        } else {
            args.format.estimate(&bench.engine(&*model).estimate(change).await)
        })?;
        return Ok(Exit::Passed);
    }

    let originals = Originals::note_if(args.apply, args.target.folder(), &bench.subject).await?;
    let (memo, past) = recall(job, args, &bench).await?;
    let screened = job.remote.as_ref().filter(|_| args.follows_triggers());
    let mut skipped = None;
    if let Some((remote, pull)) = screened.zip(bench.pull.as_ref()) {
        skipped = remote.skipped(pull, &bench.rules, &memo, args.target.no_cache).await?;
    }
    let is_skipped = skipped.is_some();
    let round = if let Some(report) = skipped {
        Some(Round { report, ledger: past.ledger, baseline: past.baseline })
    } else {
        let model = job.connect().await?;
        bench.watch(&*model, "Reviewing", async |it, change| it.round(change, &past).await).await
    };
    let Some(Round { mut report, ledger, baseline }) = round else {
        return Ok(Exit::Interrupted);
    };
    job.cache.keep_findings(&report.findings);
    report.notes.extend(screened.and_then(|remote| remote.refused_trigger(&bench.rules)));
    let elapsed = job.started.elapsed();
    let provenance = bench.pull.clone().map(|PullRequest { url, head, base_ref, .. }| Provenance {
        pull_request: Pinned { url, head, base: base_ref },
        seconds: elapsed.as_secs(),
        ledger,
        baseline,
    });
    let reviewed = Reviewed { report, commit: bench.subject.commit, elapsed, provenance };
    terminal::print(&args.format.report(&reviewed))?;

    let fixes = reviewed.report.findings.iter().map(|finding| finding.edits().collect());
    let course = if let Some((remote, pull)) =
        job.remote.as_ref().zip(bench.pull.as_ref()).filter(|_| args.post)
    {
        let name = args.ci.name.as_deref();
        let posting = Posting { pull, rules: &bench.rules, memo: &memo, name, may_approve: true };
        if is_skipped {
            remote.skip(&posting).await
        } else {
            remote.post(&posting, &reviewed).await
        }
    } else if originals.is_some_and(|it| it.apply(fixes, &[], job) != Exit::Passed) {
        Course::Broke("apply")
    } else {
        Course::Done(None)
    };
    match &course {
        Course::Done(Some(summary)) => job.commentary.say(&format!("Posted: {summary}")),
        Course::Done(None) if args.post => job.commentary.say("Nothing was posted."),
        _ => {}
    }
    Ok(conclude(args, &reviewed, &course)?)
}

/// Reads what earlier reviews of the pull request left. A review that is not posted goes on if it may not read that.
async fn recall(
    job: &Job<'_>,
    args: &Args,
    bench: &Bench<'_>,
) -> Result<(EmbeddedState, Past), Stop> {
    let Some((remote, pull)) = job.remote.as_ref().zip(bench.pull.as_ref()) else {
        return Ok(Default::default());
    };
    let memo = match remote.recall(pull, args.ci.name.as_deref()).await {
        Err(ForgeError::Forbidden(why)) if !args.post => {
            job.commentary.say(&format!("warning: earlier reviews were not read: {why}"));
            EmbeddedState::default()
        }
        memo if args.post => memo?.without_hearsay(),
        memo => memo?,
    };
    let past = Past {
        request: args.target.no_cache.then(String::new),
        ..remote.past(&memo, &bench.rules).await
    };
    Ok((memo, past))
}

/// Adds the `--evidence` files to the change, and for a pull request the repository's labels and CI's evidence.
async fn add_evidence(job: &Job<'_>, args: &Args, bench: &mut Bench<'_>) -> anyhow::Result<()> {
    let reads_coverage = job.settings.patch_coverage_enabled || !args.evidence.is_empty();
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

fn conclude(args: &Args, reviewed: &Reviewed, course: &Course) -> anyhow::Result<Exit> {
    args.ci.write(reviewed, course)?;
    Ok(args.fail_on.judge(&reviewed.report).or(course.exit()))
}

/// Prints the report of a review that could not start.
fn fail(job: &Job<'_>, args: &Args, course: &Course, cause: &str) -> anyhow::Result<Exit> {
    let (model, cause) = job.failure(cause);
    if args.estimate || args.explain {
        terminal::tell(&format!("error: {cause}"));
        return Ok(Exit::Incomplete);
    }
    let report = Report::failed(model, &cause);
    let reviewed =
        Reviewed { report, commit: None, elapsed: job.started.elapsed(), provenance: None };
    terminal::print(&args.format.report(&reviewed))?;
    conclude(args, &reviewed, course)
}
