//! `nitless publish`: posts a report that another job has made, and trusts none of it.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, ensure};
use nitless_engine::redact::Redactor;
use nitless_engine::report::VERSION;
use nitless_engine::rules::{LastValid, Origins};
use nitless_engine::vetting::Vetting;
use nitless_engine::{ReviewSettings, Rules};
use nitless_forge::ForgeError;
use nitless_settings::{Group, Problems};
use serde_json::Value;

use crate::ci::{self, Course};
use crate::exit::Exit;
use crate::format::{Provenance, Reviewed};
use crate::job::{Posting, Remote};
use crate::review::FailOn;
use crate::{sources, terminal};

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
    let remote = Remote::from_settings(&ci::pull_address(&args.pr)?, &mut sources, &mut problems);
    let settings = ReviewSettings::read(&sources, &mut problems);
    let remote = problems.finish(remote)?;
    let unreadable =
        || format!("cannot read `{}` as the report of a pull request", args.report.display());
    let json = read(&args.report).with_context(unreadable)?;
    let mut reviewed = parse(json.clone(), &Redactor::default()).with_context(unreadable)?;

    let course = match Box::pin(publish(&args, &remote, &settings, json, &mut reviewed)).await? {
        Ok(course) => course,
        Err(ForgeError::HeadMoved { now }) => {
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

/// The outer error is the report's fault, and the inner one the forge's.
async fn publish(
    args: &Args,
    remote: &Remote,
    settings: &ReviewSettings,
    json: Value,
    reviewed: &mut Reviewed,
) -> anyhow::Result<Result<Course, ForgeError>> {
    let Provenance { pull_request: claimed, .. } =
        reviewed.provenance.clone().expect("it was parsed with one");
    let name = args.ci.name.as_deref();
    let read = async {
        let pull = remote.pull_request().await?;
        Ok((remote.subject(&pull).await?, remote.recall(&pull, name).await?, pull))
    };
    let (subject, memo, pull) = match read.await {
        Ok(read) => read,
        Err(error) => return Ok(Err(error)),
    };
    ensure!(claimed.url == pull.url, "the report is not of {}", pull.url);
    if (&claimed.head, &claimed.base) != (&pull.head, &pull.base_ref) {
        return Ok(Err(ForgeError::HeadMoved { now: pull.head }));
    }

    let neighbourhood = remote.neighbourhood();
    let origins = Origins {
        default_branch: subject.default_branch.as_deref(),
        neighbours: Some(&neighbourhood),
    };
    let rules = Rules::load(settings, origins, &subject.change, &LastValid::default()).await;
    *reviewed = parse(json, rules.redactor())?;
    let provenance = reviewed.provenance.as_mut().expect("it was parsed with one");
    let vetting = Vetting {
        rules: &rules,
        head: subject.head.as_deref().expect("a pull request has a head"),
        known: &memo.ledger(),
        max_comments: settings.max_comments,
        has_changed: !memo.is_of(&pull.head),
    };
    provenance.ledger = vetting
        .vet(subject.change, &mut reviewed.report, std::mem::take(&mut provenance.ledger))
        .await;
    let posting = Posting { pull: &pull, rules: &rules, memo: &memo, name, may_approve: false };
    let course = remote.post(&posting, reviewed).await;
    if let Course::Done(Some(summary)) = &course {
        terminal::tell(&format!("Posted: {summary}"));
    }
    Ok(Ok(course))
}

fn read(path: &Path) -> anyhow::Result<Value> {
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_REPORT_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() <= MAX_REPORT_BYTES, "it is larger than {} MiB", MAX_REPORT_BYTES >> 20);
    Ok(serde_json::from_str(str::from_utf8(&bytes)?.trim_start_matches('\u{feff}'))?)
}

fn parse(mut json: Value, redactor: &Redactor) -> anyhow::Result<Reviewed> {
    ensure!(json["version"] == VERSION, "its version is not {VERSION}");
    redact(&mut json, redactor);
    let provenance: Provenance = serde_json::from_value(json.clone())?;
    Ok(Reviewed {
        report: serde_json::from_value(json)?,
        commit: Some(provenance.pull_request.head.to_string()),
        elapsed: Duration::from_secs(provenance.seconds),
        provenance: Some(provenance),
    })
}

/// A report's maker has redacted it, if it is honest. A run of hexadecimal digits is one of its hashes.
fn redact(json: &mut Value, redactor: &Redactor) {
    match json {
        Value::String(text) if !text.bytes().all(|byte| byte.is_ascii_hexdigit()) => {
            *text = redactor.text(text).into_owned();
        }
        Value::Array(items) => items.iter_mut().for_each(|item| redact(item, redactor)),
        Value::Object(fields) => fields.values_mut().for_each(|field| redact(field, redactor)),
        _ => {}
    }
}
