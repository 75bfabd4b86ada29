//! `nitless review`: one change in, one report out.

mod args;
mod evidence;
mod preview;

use std::path::Path;

use anyhow::ensure;
use nitless_bot::EmbeddedState;
use nitless_engine::ledger::past::Round;
use nitless_engine::{Engine, Past, Report};
use nitless_forge::{ForgeError, PullRequest};

pub(crate) use self::args::{Args, FailOn};
use crate::job::apply::{Fix, Originals};
use crate::job::ci::{RunStatus, Stage};
use crate::job::{BranchMemory, Job, JobError, Posting, PreparedJob};
use crate::output::{Exit, Format, Pinned, PostingData, Reviewed, terminal};

pub(crate) async fn run(args: Args, env_file: Option<&Path>) -> anyhow::Result<Exit> {
    let is_plain = matches!(args.format, Format::Text | Format::Json);
    ensure!(is_plain || !args.estimate, "--estimate prints text or json; choose one with --format");
    ensure!(is_plain || !args.explain, "--explain prints text or json; choose one with --format");
    let job = Job::new(&args.target, env_file, args.follows_triggers() || args.is_preview())?;
    let posts_to = if args.post { job.remote.as_ref() } else { None };
    if let Some(remote) = posts_to {
        remote.check_posting()?;
    }
    let error = match Box::pin(review(&job, &args)).await {
        Ok(exit) => return Ok(exit),
        Err(error) => error,
    };
    let is_cancelled = matches!(error, JobError::Failed(RunStatus::Cancelled(_), _));
    if !is_cancelled && let Some(remote) = posts_to {
        remote.withdraw_approval(args.ci.name.as_deref()).await;
    }
    match error {
        JobError::BadInput(error) => Err(error),
        JobError::Failed(status, cause) => report_failure(&job, &args, &status, &cause),
    }
}

async fn review(job: &Job<'_>, args: &Args) -> Result<Exit, JobError> {
    let mut prepared = job.prepare().await?;
    if args.is_preview() {
        Box::pin(preview::print(job, args, prepared)).await?;
        return Ok(Exit::Passed);
    }
    evidence::add(job, &args.evidence, &mut prepared).await?;

    let mut originals = None;
    if args.apply {
        originals = Some(Originals::record(args.target.folder(), &prepared.subject).await?);
    }
    let (embedded, past) = read_past(job, args, &prepared).await?;
    let with_triggers = if args.follows_triggers() { job.remote.as_ref() } else { None };
    let mut skipped = None;
    if let Some((remote, pull)) = with_triggers.zip(prepared.pull.as_ref()) {
        skipped =
            remote.skip_report(pull, &prepared.rules, &embedded, args.target.no_cache).await?;
    }
    let is_skipped = skipped.is_some();
    let round = if let Some(report) = skipped {
        Some(Round { report, ledger: past.ledger, baseline: past.baseline })
    } else {
        run_round(job, &mut prepared, &past).await?
    };
    let Some(Round { mut report, ledger, baseline }) = round else {
        return Ok(Exit::Interrupted);
    };
    job.cache.keep_findings(&report.findings);
    let note = with_triggers.and_then(|remote| remote.ignored_trigger_note(&prepared.rules));
    report.notes.extend(note);
    let elapsed = job.started.elapsed();
    let posting_data =
        prepared.pull.clone().map(|PullRequest { url, head, base_ref, .. }| PostingData {
            pull_request: Pinned { url, head, base: base_ref },
            seconds: elapsed.as_secs(),
            ledger,
            baseline,
        });
    let reviewed = Reviewed { report, commit: prepared.subject.commit, elapsed, posting_data };
    terminal::print(&args.format.report(&reviewed))?;

    let fixes = reviewed.report.findings.iter().map(Fix::of_finding);
    let status = if args.post
        && let Some((remote, pull)) = job.remote.as_ref().zip(prepared.pull.as_ref())
    {
        let name = args.ci.name.as_deref();
        let posting =
            Posting { pull, rules: &prepared.rules, embedded: &embedded, name, may_approve: true };
        if is_skipped {
            remote.skip(&posting).await
        } else {
            remote.post(&posting, &reviewed).await
        }
    } else if originals.is_some_and(|it| it.apply(fixes, &[], job) != Exit::Passed) {
        RunStatus::Failed(Stage::Apply)
    } else {
        RunStatus::Done(None)
    };
    match &status {
        RunStatus::Done(Some(summary)) => job.progress.note(&format!("Posted: {summary}")),
        RunStatus::Done(None) if args.post => job.progress.note("Nothing was posted."),
        _ => {}
    }
    Ok(finish(args, &reviewed, &status)?)
}

/// Runs one review. For a local branch, the cached result of its last review replaces `past`, unless `--no-cache` is
/// given. `None` if the user presses Ctrl-C.
async fn run_round(
    job: &Job<'_>,
    prepared: &mut PreparedJob<'_>,
    past: &Past,
) -> Result<Option<Round>, JobError> {
    let model = job.connect().await?;
    let memory = prepared.branch_memory(&*model);
    if memory.as_ref().is_some_and(BranchMemory::is_incremental) {
        job.progress.note(
            "Reading only what changed since the last review. To read everything, add --no-cache.",
        );
    }
    let past = memory.as_ref().map_or(past, |it| &it.past);
    let review = async |engine: Engine<'_>, change| engine.round(change, past).await;
    let mut round = prepared.run_with_progress(&*model, "Reviewing", review).await;
    if let Some((memory, round)) = memory.zip(round.as_mut()) {
        memory.complete(round);
        if let Err(error) = memory.keep(round) {
            job.progress.note(&format!("warning: {error}"));
        }
    }
    Ok(round)
}

/// Reads the findings and other state that earlier reviews left in the pull request's summary comment. If the forge
/// forbids that, a review that will not be posted goes on without it.
async fn read_past(
    job: &Job<'_>,
    args: &Args,
    prepared: &PreparedJob<'_>,
) -> Result<(EmbeddedState, Past), JobError> {
    let Some((remote, pull)) = job.remote.as_ref().zip(prepared.pull.as_ref()) else {
        return Ok(Default::default());
    };
    let embedded = match remote.read_state(pull, args.ci.name.as_deref()).await {
        Err(ForgeError::Forbidden(why)) if !args.post => {
            job.progress.note(&format!("warning: earlier reviews were not read: {why}"));
            EmbeddedState::default()
        }
        embedded if args.post => embedded?.without_untrusted(),
        embedded => embedded?,
    };
    let past = Past {
        request: args.target.no_cache.then(String::new),
        ..embedded.past(remote.reader(pull), prepared.rules.redactor()).await
    };
    Ok((embedded, past))
}

fn finish(args: &Args, reviewed: &Reviewed, status: &RunStatus) -> anyhow::Result<Exit> {
    args.ci.write(reviewed, status)?;
    Ok(args.fail_on.exit_status(&reviewed.report).or(status.exit()))
}

/// Prints the report of a review that could not start, and returns the exit status. With `--estimate` or `--explain`,
/// it prints only the error.
fn report_failure(
    job: &Job<'_>,
    args: &Args,
    status: &RunStatus,
    cause: &str,
) -> anyhow::Result<Exit> {
    let (model, cause) = job.failure(cause);
    if args.is_preview() {
        terminal::print_note(&format!("error: {cause}"));
        return Ok(Exit::Incomplete);
    }
    let report = Report::failed(model, &cause);
    let reviewed =
        Reviewed { report, commit: None, elapsed: job.started.elapsed(), posting_data: None };
    terminal::print(&args.format.report(&reviewed))?;
    finish(args, &reviewed, status)
}
