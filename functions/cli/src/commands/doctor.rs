//! `nitless doctor`: checks the settings, the models and any service, and says how to fix what is wrong.
//!
//! The command stores only a probe, which expires. A check that depends on a failed one is shown as not checked.

mod app;
mod dashboard;
mod gitea;
mod model;
mod probe;
mod repositories;
mod settings;
mod storage;
mod webhook;

use std::path::{Path, PathBuf};

use annotate_snippets::renderer::{AnsiColor, Style};
use nitless_core::Redactor;
use nitless_forge::{Capabilities, ForgeKind};

use crate::deployment::{Advice, Deployment, DeploymentArgs};
use crate::output::{Exit, counted, terminal};
use crate::settings::check::{Purpose, SettingsCheck};

const TOPIC_WIDTH: usize = 13;
const UNCHECKED: &str = "not checked, because of a problem above";

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    deployment: DeploymentArgs,

    /// The data folder of `nitless serve`, if it is not the default one
    #[arg(long, value_name = "DIR", conflicts_with = "stack")]
    data: Option<PathBuf>,
}

/// The result of one check of `nitless doctor`.
enum Diagnosis {
    Pass(String),
    /// A check of `nitless doctor` found that reviews work, but probably not as intended.
    Warn(Advice),
    /// A check of `nitless doctor` found that reviews do not work, or that a secret is at risk.
    Fail(Advice),
    /// This check of `nitless doctor` could not run, because an earlier check failed.
    Unchecked,
}

fn warn(cause: impl Into<String>, fix: impl Into<String>) -> Diagnosis {
    Diagnosis::Warn(Advice { cause: cause.into(), fix: fix.into() })
}

fn fail(cause: impl Into<String>, fix: impl Into<String>) -> Diagnosis {
    Diagnosis::Fail(Advice { cause: cause.into(), fix: fix.into() })
}

/// Prints each result of `nitless doctor` at once, since some checks take a while, and counts the failures.
#[derive(Default)]
struct DoctorReport {
    failures: usize,
    redactor: Redactor,
}

impl DoctorReport {
    fn add(&mut self, topic: &str, diagnosis: Diagnosis) -> anyhow::Result<()> {
        self.failures += usize::from(matches!(diagnosis, Diagnosis::Fail(_)));
        let (mark, colour, text, fix) = match diagnosis {
            Diagnosis::Pass(text) => ('✓', AnsiColor::Green, text, String::new()),
            Diagnosis::Warn(it) => ('!', AnsiColor::Yellow, it.cause, it.fix),
            Diagnosis::Fail(it) => ('✗', AnsiColor::Red, it.cause, it.fix),
            Diagnosis::Unchecked => ('-', AnsiColor::BrightBlack, UNCHECKED.into(), String::new()),
        };
        let style = if terminal::wants_colour() { colour.on_default() } else { Style::new() };
        let shown = |text: &str| terminal::sanitize_line(&self.redactor.text(text));
        let mut lines = format!("{style}{mark}{style:#} {topic:TOPIC_WIDTH$}{}\n", shown(&text));
        if !fix.is_empty() {
            lines = format!("{lines}  {:TOPIC_WIDTH$}Fix: {}\n", "", shown(&fix));
        }
        terminal::print(&lines)
    }

    /// Prints that the checks with these names were not run.
    fn skip(&mut self, topics: &[&str]) -> anyhow::Result<()> {
        topics.iter().try_for_each(|topic| self.add(topic, Diagnosis::Unchecked))
    }
}

pub(crate) async fn run(args: Args, env_file: Option<&Path>) -> anyhow::Result<Exit> {
    let deployment = Deployment::open(&args.deployment, env_file).await?;
    let names_service = deployment.stack().is_some() || args.data.is_some();
    let purpose =
        if names_service { Purpose::Service } else { Purpose::intended_by(&deployment.sources()) };
    let checked = SettingsCheck::of(&deployment.sources(), purpose);
    let mut report = DoctorReport::default();

    for diagnosis in settings::check(&deployment, &checked, purpose) {
        report.add("Settings", diagnosis)?;
    }
    let ready = if purpose == Purpose::Service {
        check_service(&deployment, &checked, args.data, &mut report).await?;
        match ForgeKind::from_settings(&deployment.sources()) {
            ForgeKind::GitHub => "Nitless is ready: open a pull request.",
            ForgeKind::Gitea => {
                "Nitless is ready. Gitea's webhook was not checked: try Test Delivery on its page."
            }
        }
    } else {
        model::check(checked.worker_settings.as_ref(), &deployment, &mut report).await?;
        "Nitless is ready for the terminal: run `nitless review` in a repository.\n\
         The service for pull requests was not checked, because none of its settings is set."
    };

    if report.failures == 0 {
        terminal::print_note(ready);
        return Ok(Exit::Passed);
    }
    terminal::print_note(&format!("{} to fix.", counted(report.failures, "problem")));
    Ok(Exit::Incomplete)
}

/// Checks the parts of an AWS stack or of `nitless serve`, whose data folder is `data`, and then its models.
async fn check_service(
    deployment: &Deployment,
    checked: &SettingsCheck,
    data: Option<PathBuf>,
    report: &mut DoctorReport,
) -> anyhow::Result<()> {
    let mut may_probe = report.failures == 0;
    let forge = ForgeKind::from_settings(&deployment.sources());
    match forge {
        ForgeKind::GitHub => {
            let app = app::check(deployment, report).await?;
            webhook::check(app.as_ref(), deployment, report).await?;
        }
        ForgeKind::Gitea => gitea::check(deployment, report).await?,
    }
    let overrides = checked.worker_settings.as_ref().filter(|it| it.has_overrides());
    let mut repos = None;
    if overrides.is_some() || deployment.stack().is_some() {
        repos = repositories::list(deployment).await;
    }
    if let Some(overrides) = overrides {
        let diagnosis = repositories::check_overrides(overrides, repos.as_deref(), deployment);
        report.add("Overrides", diagnosis)?;
    }
    match deployment.stack() {
        Some(stack) => may_probe &= storage::check_stack(stack, report).await?,
        None => storage::check_file(data, report).await?,
    }
    if Capabilities::of(forge).has_sign_in {
        report.add("Dashboard", dashboard::check(deployment).await)?;
    }
    match deployment.stack() {
        Some(stack) if may_probe => {
            probe::check(stack, repos.iter().flatten().next(), deployment, report).await?;
        }
        Some(_) => probe::skip(report, "Ingress")?,
        None => model::check(checked.worker_settings.as_ref(), deployment, report).await?,
    }
    Ok(())
}
