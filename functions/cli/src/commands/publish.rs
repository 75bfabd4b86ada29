//! `nitless publish`: posts a report that another job has made, and trusts none of it.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, ensure};
use nitless_bot::EmbeddedState;
use nitless_core::redact::Redactor;
use nitless_engine::config::rules::{LastValid, Origins};
use nitless_engine::report::VERSION;
use nitless_engine::review::vetting::Vetting;
use nitless_engine::{Report, ReviewSettings, Rules};
use nitless_forge::{ForgeError, PullRequest};
use nitless_settings::{Group, Problems};
use serde::Deserialize;
use serde_json::Value;

use crate::commands::review::FailOn;
use crate::git::Subject;
use crate::job::ci::{self, Course};
use crate::job::{Posting, Remote};
use crate::output::{Exit, Pinned, Provenance, Reviewed, terminal};
use crate::settings::sources;
use crate::system::today;

const MAX_REPORT_BYTES: usize = 32 << 20;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The file that `nitless review --pr --format json` wrote
    report: PathBuf,

    /// The pull request that it has to be of [default: that of the CI job's event]
    #[arg(long, value_name = "URL", default_value = "", hide_default_value = true)]
    pr: String,

    /// The least finding that gives exit status 1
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
    let Heading { pull_request: claimed } = Heading::deserialize(&json).with_context(unreadable)?;

    // A trigger's filter is there to save the cost of a review, so it does not discard a finished one.
    let is_made = json["outcome"] == "reviewed" || json["outcome"] == "partial";
    let name = args.ci.name.as_deref();
    let ground = Box::pin(Ground::survey(&remote, &settings, name, is_made)).await;
    if let Ok(Ground { pull, .. }) = &ground {
        ensure!(claimed.url == pull.url, "the report is not of {}", pull.url);
    }
    let built_in = Redactor::default();
    let redactor = ground.as_ref().map_or(&built_in, |it| it.rules.redactor());
    let mut reviewed = parse(json, redactor).with_context(unreadable)?;
    let course = match ground {
        Ok(ground)
            if (&claimed.head, &claimed.base) == (&ground.pull.head, &ground.pull.base_ref) =>
        {
            Box::pin(ground.publish(&remote, &settings, &mut reviewed)).await
        }
        Ok(Ground { pull: PullRequest { head: now, .. }, .. })
        | Err(ForgeError::HeadMoved { now }) => {
            terminal::tell(&format!(
                "Nothing was posted: the pull request is now at {}, or has another base.",
                now.short()
            ));
            Course::Cancelled(Exit::Incomplete)
        }
        Err(error) => {
            terminal::complain(
                &anyhow::Error::new(error).context("the pull request could not be read"),
            );
            remote.withdraw(name).await;
            Course::Broke("read")
        }
    };
    args.ci.write(&reviewed, &course)?;
    let exit = if let Course::Done(_) = course {
        args.fail_on.judge(&reviewed.report)
    } else {
        Exit::Passed
    };
    Ok(exit.or(course.exit()))
}

/// The part of a report that names its pull request.
#[derive(Deserialize)]
struct Heading {
    pull_request: Pinned,
}

/// The pull request as the forge has it now, with all else that a report is checked against.
struct Ground<'a> {
    pull: PullRequest,
    subject: Subject,
    rules: Rules,
    memo: EmbeddedState,
    name: Option<&'a str>,
    /// The report that replaces the given one, if the pause or the triggers skip the pull request.
    skipped: Option<Report>,
}

impl<'a> Ground<'a> {
    async fn survey(
        remote: &Remote,
        settings: &ReviewSettings,
        name: Option<&'a str>,
        is_made: bool,
    ) -> Result<Self, ForgeError> {
        let pull = remote.pull_request().await?;
        let (subject, memo) = (remote.subject(&pull).await?, remote.recall(&pull, name).await?);
        let neighbourhood = remote.neighbourhood();
        let origins = Origins {
            default_branch: subject.default_branch.as_deref(),
            neighbours: Some(&neighbourhood),
        };
        let rules = Rules::load(settings, origins, &subject.change, &LastValid::default()).await;
        let skipped = remote.skipped(&pull, &rules, &memo, is_made).await?;
        Ok(Self { pull, subject, rules, memo, name, skipped })
    }

    async fn publish(
        self,
        remote: &Remote,
        settings: &ReviewSettings,
        reviewed: &mut Reviewed,
    ) -> Course {
        let Self { pull, subject, rules, memo, name, skipped } = self;
        let posting = Posting { pull: &pull, rules: &rules, memo: &memo, name, may_approve: false };
        if let Some(report) = skipped {
            terminal::tell(report.cause.as_deref().unwrap_or_default());
            reviewed.report = report;
            return remote.skip(&posting).await;
        }
        let vetting = Vetting {
            settings,
            today: today(),
            rules: &rules,
            head: subject.head.as_deref().expect("a pull request has a head"),
            known: &memo.ledger(),
            has_changed: !memo.is_of(&pull),
        };
        let Provenance { ledger, .. } =
            reviewed.provenance.as_mut().expect("it was parsed with one");
        *ledger = vetting.vet(subject.change, &mut reviewed.report, std::mem::take(ledger)).await;
        let course = remote.post(&posting, reviewed).await;
        if let Course::Done(Some(summary)) = &course {
            terminal::tell(&format!("Posted: {summary}"));
        }
        course
    }
}

fn read(path: &Path) -> anyhow::Result<Value> {
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_REPORT_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() <= MAX_REPORT_BYTES, "it is larger than {} MiB", MAX_REPORT_BYTES >> 20);
    let json: Value = serde_json::from_str(str::from_utf8(&bytes)?.trim_start_matches('\u{feff}'))?;
    ensure!(json["version"] == VERSION, "its version is not {VERSION}");
    Ok(json)
}

fn parse(mut json: Value, redactor: &Redactor) -> anyhow::Result<Reviewed> {
    redact(&mut json, redactor);
    let provenance = Provenance::deserialize(&json)?;
    Ok(Reviewed {
        report: serde_json::from_value(json)?,
        commit: Some(provenance.pull_request.head.to_string()),
        elapsed: Duration::from_secs(provenance.seconds),
        provenance: Some(provenance),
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

/// Whether a field holds a hash, which may look like a secret but must not be redacted. That is safe: vetting shortens
/// an id, and the other fields are never posted as they came.
fn is_hash(field: &str, value: &Value) -> bool {
    matches!(field, "id" | "head" | "commit" | "lines")
        && value.as_str().is_some_and(|text| text.bytes().all(|byte| byte.is_ascii_hexdigit()))
}
