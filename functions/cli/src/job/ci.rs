//! The inputs and outputs of a command that runs in a CI job.

mod event;

use std::fs;
use std::path::PathBuf;
use std::str::FromStr;

use anyhow::{Context, ensure};
use clap::ValueEnum;
use nitless_engine::Outcome;
use url::Url;

pub(crate) use self::event::Event;
use crate::job::RESULT;
use crate::output::{Exit, Format, Reviewed};

const MAX_NAME_CHARS: usize = 32;

/// The flags of a command that can post a review.
#[derive(Debug, clap::Args)]
pub(crate) struct Flags {
    /// A name that keeps this job's summary and findings apart from other jobs that post with the same account
    #[arg(long, value_parser = name, help_heading = RESULT)]
    pub(crate) name: Option<String>,

    /// Also write the result to a file, in a format; may be repeated
    #[arg(long, value_name = "FORMAT=FILE", help_heading = RESULT)]
    output: Vec<Output>,

    /// Write the outcome to this file, as name=value lines for a CI step's outputs
    #[arg(long, value_name = "FILE", help_heading = RESULT)]
    step_outputs: Option<PathBuf>,
}

fn name(text: &str) -> anyhow::Result<String> {
    let is_plain = text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
    ensure!(
        is_plain && (1..=MAX_NAME_CHARS).contains(&text.len()),
        "use 1 to {MAX_NAME_CHARS} letters, digits, - or _"
    );
    Ok(text.to_ascii_lowercase())
}

#[derive(Debug, Clone)]
struct Output(Format, PathBuf);

impl FromStr for Output {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (format, file) =
            text.split_once('=').ok_or("give a format and a file, as in sarif=out.sarif")?;
        Ok(Self(ValueEnum::from_str(format, true)?, file.into()))
    }
}

/// Whether `nitless review` or `nitless publish` finished, was cancelled or failed. The findings play no part in it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum RunStatus {
    /// The command ran to its end, though the review itself may have failed or been skipped. Holds the URL of the
    /// summary comment, if one was posted.
    Done(Option<Url>),
    /// The run stopped early: the pull request got a new head or base, or the user pressed Ctrl-C.
    Cancelled(Exit),
    Failed(Stage),
}

/// The stage at which a command failed. Later CI steps get its name in the output `broken-stage`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Stage {
    Read,
    Model,
    Post,
    Apply,
}

impl RunStatus {
    pub(crate) fn exit(&self) -> Exit {
        match self {
            Self::Done(_) => Exit::Passed,
            Self::Cancelled(exit) => *exit,
            Self::Failed(_) => Exit::Incomplete,
        }
    }
}

impl Flags {
    /// Whether `--step-outputs` is given, which is taken to mean that the command is a step of a CI job.
    pub(crate) fn is_step(&self) -> bool {
        self.step_outputs.is_some()
    }

    /// Writes the files that `--output` and `--step-outputs` name.
    pub(crate) fn write(&self, reviewed: &Reviewed, status: &RunStatus) -> anyhow::Result<()> {
        let reports =
            self.output.iter().map(|Output(format, file)| (file, format.plain_report(reviewed)));
        let steps = self.step_outputs.iter().map(|file| (file, step_outputs(reviewed, status)));
        for (file, text) in reports.chain(steps) {
            fs::write(file, text).with_context(|| format!("cannot write `{}`", file.display()))?;
        }
        Ok(())
    }
}

/// The `name=value` lines that `--step-outputs` writes for later CI steps. No value holds free text, so none can inject
/// another line.
fn step_outputs(Reviewed { report, .. }: &Reviewed, status: &RunStatus) -> String {
    let outcome = match status {
        RunStatus::Cancelled(_) => "cancelled".into(),
        _ => report.outcome.to_string(),
    };
    let broken = match status {
        RunStatus::Failed(stage) => stage.into(),
        RunStatus::Done(_) if matches!(report.outcome, Outcome::Failed | Outcome::Partial) => {
            "review"
        }
        RunStatus::Done(_) | RunStatus::Cancelled(_) => "",
    };
    let summary = if let RunStatus::Done(Some(url)) = status { url.as_str() } else { "" };
    let all = report.findings.len();
    let blocking = report.findings.iter().filter(|it| it.blocking).count();
    format!(
        "outcome={outcome}\nverdict={}\nfindings={all}\nblocking={blocking}\nbroken-stage={broken}\nsummary-url={summary}\n",
        report.verdict
    )
}
