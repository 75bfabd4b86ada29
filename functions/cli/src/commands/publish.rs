//! `nitless publish`: posts a report that another job has made, and trusts none of it.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, ensure};
use nitless_bot::EmbeddedState;
use nitless_core::Redactor;
use nitless_engine::report::VERSION;
use nitless_engine::review::validation::ReportValidator;
use nitless_engine::{LastValid, Origins, Report, ReviewSettings, Rules};
use nitless_forge::{ForgeError, PullRequest};
use nitless_settings::{Group, Problems};
use serde::Deserialize;
use serde_json::Value;

use crate::commands::review::FailOn;
use crate::git::Subject;
use crate::job::ci::{self, RunStatus, Stage};
use crate::job::{Posting, Remote};
use crate::output::{Exit, Pinned, PostingData, Reviewed, terminal};
use crate::settings::sources;
use crate::system::{read_up_to, today};

const MAX_REPORT_BYTES: usize = 32 << 20;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The file that `nitless review --pr --format json` wrote
    report: PathBuf,

    /// The pull request that the report must be for [default: the one that started the CI job]
    #[arg(long, value_name = "URL", default_value = "", hide_default_value = true)]
    pr: String,

    /// Exit with status 1 if a finding is at this level or above
    #[arg(long, value_enum, value_name = "LEVEL", default_value = "blocking", ignore_case = true)]
    fail_on: FailOn,

    #[command(flatten)]
    ci: ci::Flags,
}

pub(crate) async fn run(args: Args, env_file: Option<&Path>) -> anyhow::Result<Exit> {
    let (mut sources, mut problems) = (sources::gather(env_file)?, Problems::default());
    let (address, event) = ci::Event::with_address(&args.pr)?;
    let remote = Remote::from_settings(&address, event, &mut sources, &mut problems);
    let settings = ReviewSettings::read(&sources, &mut problems);
    let remote = problems.finish(remote)?;
    remote.check_posting()?;
    let unreadable =
        || format!("cannot read `{}` as the report of a pull request", args.report.display());
    let json = read(&args.report).with_context(unreadable)?;
    let ReportHeader { pull_request: claimed } =
        ReportHeader::deserialize(&json).with_context(unreadable)?;

    // A trigger's filter is there to save the cost of a review, so it does not discard a finished one.
    let is_finished = json["outcome"] == "reviewed" || json["outcome"] == "partial";
    let name = args.ci.name.as_deref();
    let context = Box::pin(PullContext::load(&remote, &settings, name, is_finished)).await;
    if let Ok(PullContext { pull, .. }) = &context {
        ensure!(
            claimed.url == pull.url,
            "the report is for another pull request, not {}",
            pull.url
        );
    }
    let built_in = Redactor::default();
    let redactor = context.as_ref().map_or(&built_in, |it| it.rules.redactor());
    let mut reviewed = parse(json, redactor).with_context(unreadable)?;
    let status = match context {
        Ok(context)
            if (&claimed.head, &claimed.base) == (&context.pull.head, &context.pull.base_ref) =>
        {
            Box::pin(context.publish(&remote, &settings, &mut reviewed)).await
        }
        Ok(PullContext { pull: PullRequest { head: now, .. }, .. })
        | Err(ForgeError::HeadMoved { now }) => {
            terminal::print_note(&format!(
                "Nothing was posted: the pull request is now at {}, or its base has changed. Review it again.",
                now.short()
            ));
            RunStatus::Cancelled(Exit::Incomplete)
        }
        Err(error) => {
            terminal::print_error(
                &anyhow::Error::new(error).context("the pull request could not be read"),
            );
            remote.withdraw_approval(name).await;
            RunStatus::Failed(Stage::Read)
        }
    };
    args.ci.write(&reviewed, &status)?;
    let exit = if let RunStatus::Done(_) = status {
        args.fail_on.exit_status(&reviewed.report)
    } else {
        Exit::Passed
    };
    Ok(exit.or(status.exit()))
}

/// The part of a JSON report that `nitless publish` reads to learn which pull request was reviewed.
#[derive(Deserialize)]
struct ReportHeader {
    pull_request: Pinned,
}

/// A pull request as the forge has it now, and the other data that `nitless publish` checks a report against.
struct PullContext<'a> {
    pull: PullRequest,
    subject: Subject,
    rules: Rules,
    embedded: EmbeddedState,
    name: Option<&'a str>,
    /// The report of a skipped review. It is set if reviews are paused, or the settings exclude this pull request.
    skipped: Option<Report>,
}

impl<'a> PullContext<'a> {
    async fn load(
        remote: &Remote,
        settings: &ReviewSettings,
        name: Option<&'a str>,
        is_finished: bool,
    ) -> Result<Self, ForgeError> {
        let pull = remote.pull_request().await?;
        let subject = remote.subject(&pull).await?;
        let embedded = remote.read_state(&pull, name).await?;
        let external_repos = remote.external_repos();
        let origins = Origins {
            default_branch: subject.default_branch.as_deref(),
            neighbours: Some(&external_repos),
        };
        let rules = Rules::load(settings, origins, &subject.change, &LastValid::default()).await;
        let skipped = remote.skip_report(&pull, &rules, &embedded, is_finished).await?;
        Ok(Self { pull, subject, rules, embedded, name, skipped })
    }

    async fn publish(
        self,
        remote: &Remote,
        settings: &ReviewSettings,
        reviewed: &mut Reviewed,
    ) -> RunStatus {
        let Self { pull, subject, rules, embedded, name, skipped } = self;
        let posting =
            Posting { pull: &pull, rules: &rules, embedded: &embedded, name, may_approve: false };
        if let Some(report) = skipped {
            terminal::print_note(report.cause.as_deref().unwrap_or_default());
            reviewed.report = report;
            return remote.skip(&posting).await;
        }
        let validation = ReportValidator {
            settings,
            today: today(),
            rules: &rules,
            head: subject.head.as_deref().expect("a pull request has a head"),
            known: &embedded.ledger(),
            has_changed: !embedded.is_of(&pull),
        };
        let PostingData { ledger, .. } =
            reviewed.posting_data.as_mut().expect("it was parsed with one");
        *ledger =
            validation.validate(subject.change, &mut reviewed.report, std::mem::take(ledger)).await;
        let status = remote.post(&posting, reviewed).await;
        if let RunStatus::Done(Some(summary)) = &status {
            terminal::print_note(&format!("Posted: {summary}"));
        }
        status
    }
}

fn read(path: &Path) -> anyhow::Result<Value> {
    let bytes = read_up_to(File::open(path)?, MAX_REPORT_BYTES)?;
    ensure!(bytes.len() <= MAX_REPORT_BYTES, "it is larger than {} MiB", MAX_REPORT_BYTES >> 20);
    let json: Value = serde_json::from_str(str::from_utf8(&bytes)?.trim_start_matches('\u{feff}'))?;
    ensure!(
        json["version"] == VERSION,
        "its version is not {VERSION}; make it with the same release of Nitless"
    );
    Ok(json)
}

fn parse(mut json: Value, redactor: &Redactor) -> anyhow::Result<Reviewed> {
    redact(&mut json, redactor);
    let posting_data = PostingData::deserialize(&json)?;
    Ok(Reviewed {
        report: serde_json::from_value(json)?,
        commit: Some(posting_data.pull_request.head.to_string()),
        elapsed: Duration::from_secs(posting_data.seconds),
        posting_data: Some(posting_data),
    })
}

/// Redacts every string of a report. The job that made the report is not trusted to have done so.
fn redact(json: &mut Value, redactor: &Redactor) {
    match json {
        Value::String(text) => *text = redactor.text(text).into_owned(),
        Value::Array(items) => items.iter_mut().for_each(|item| redact(item, redactor)),
        Value::Object(fields) => {
            let texts = fields.iter_mut().filter(|(name, value)| !is_hash(name, value));
            texts.for_each(|(_, value)| redact(value, redactor));
        }
        _ => {}
    }
}

/// Whether a report's JSON field holds a hash, which may look like a secret but must not be redacted. That is safe: an
/// `id` is shortened before it is posted, and no other hash field is posted as the report gave it.
fn is_hash(field: &str, value: &Value) -> bool {
    matches!(field, "id" | "head" | "commit" | "lines")
        && value.as_str().is_some_and(|text| text.bytes().all(|byte| byte.is_ascii_hexdigit()))
}
