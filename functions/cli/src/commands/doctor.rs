//! `nitless doctor`: checks a deployment from end to end, and says how to fix what is wrong.
//!
//! It stores only a probe, which expires. A check that depends on a failed one is shown as not checked.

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
use nitless_core::redact::Redactor;
use nitless_forge::gitea::Gitea;

use crate::deployment::{Deployment, Fault, Place};
use crate::output::{Exit, counted, terminal};
use crate::settings::check::{Checked, Purpose};

const TOPIC_WIDTH: usize = 13;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    place: Place,

    /// The data folder of `nitless serve`, if it is not the default one
    #[arg(long, value_name = "DIR", conflicts_with = "stack")]
    data: Option<PathBuf>,
}

/// The result of one check.
enum Diagnosis {
    Sound(String),
    /// Reviews work, but probably not as intended.
    Doubtful(Fault),
    /// Reviews do not work, or a secret is at risk.
    Faulty(Fault),
    /// The check could not run, because an earlier one failed.
    Unchecked,
}

fn doubtful(cause: impl Into<String>, fix: impl Into<String>) -> Diagnosis {
    Diagnosis::Doubtful(Fault { cause: cause.into(), fix: fix.into() })
}

fn faulty(cause: impl Into<String>, fix: impl Into<String>) -> Diagnosis {
    Diagnosis::Faulty(Fault { cause: cause.into(), fix: fix.into() })
}

/// Prints each result at once, since some checks take a while, and counts the failures.
#[derive(Default)]
struct Chart {
    faults: usize,
    redactor: Redactor,
}

impl Chart {
    fn note(&mut self, topic: &str, diagnosis: Diagnosis) -> anyhow::Result<()> {
        self.faults += usize::from(matches!(diagnosis, Diagnosis::Faulty(_)));
        let with_fix = |Fault { cause, fix }| (cause, Some(fix));
        let (mark, colour, (text, fix)) = match diagnosis {
            Diagnosis::Sound(text) => ('✓', AnsiColor::Green, (text, None)),
            Diagnosis::Doubtful(fault) => ('!', AnsiColor::Yellow, with_fix(fault)),
            Diagnosis::Faulty(fault) => ('✗', AnsiColor::Red, with_fix(fault)),
            Diagnosis::Unchecked => {
                ('-', AnsiColor::BrightBlack, ("not checked, for a fault above".into(), None))
            }
        };
        let style = if terminal::wants_colour() { colour.on_default() } else { Style::new() };
        let shown = |text: &str| terminal::inert_line(&self.redactor.text(text));
        let fix = fix.filter(|fix| !fix.is_empty());
        let fix = fix.map(|fix| format!("  {:TOPIC_WIDTH$}Fix: {}\n", "", shown(&fix)));
        let (text, fix) = (shown(&text), fix.unwrap_or_default());
        terminal::print(&format!("{style}{mark}{style:#} {topic:TOPIC_WIDTH$}{text}\n{fix}"))
    }
}

pub(crate) async fn run(args: Args, env_file: Option<&Path>) -> anyhow::Result<Exit> {
    let deployment = Deployment::open(&args.place, env_file).await?;
    let checked = Checked::of(&deployment.sources(), Purpose::Service);
    let mut chart = Chart::default();

    for diagnosis in settings::check(&deployment, &checked) {
        chart.note("Settings", diagnosis)?;
    }
    let mut may_probe = chart.faults == 0;
    let is_gitea = Gitea::is_chosen(&deployment.sources());
    if is_gitea {
        gitea::check(&deployment, &mut chart).await?;
    } else {
        let app = app::check(&deployment, &mut chart).await?;
        webhook::check(app.as_ref(), &deployment, &mut chart).await?;
    }
    let overrides = checked.plans.as_ref().filter(|plans| plans.has_overrides());
    let mut repos = None;
    if overrides.is_some() || deployment.stack().is_some() {
        repos = repositories::list(&deployment).await;
    }
    if let Some(plans) = overrides {
        let diagnosis = repositories::check_overrides(plans, repos.as_deref(), &deployment);
        chart.note("Overrides", diagnosis)?;
    }
    match deployment.stack() {
        Some(stack) => may_probe &= storage::check_stack(stack, &mut chart).await?,
        None => storage::check_file(args.data, &mut chart).await?,
    }
    if !is_gitea {
        chart.note("Dashboard", dashboard::check(&deployment).await)?;
    }
    match deployment.stack() {
        Some(stack) if may_probe => {
            probe::check(stack, repos.iter().flatten().next(), &deployment, &mut chart).await?;
        }
        Some(_) => probe::skip(&mut chart, "Ingress")?,
        None => model::check(checked.plans.as_ref(), &deployment, &mut chart).await?,
    }

    if chart.faults == 0 {
        terminal::tell(if is_gitea {
            "Nitless is ready. Gitea's webhook is not checked: try Test Delivery on its page."
        } else {
            "Nitless is ready: open a pull request."
        });
        return Ok(Exit::Passed);
    }
    terminal::tell(&format!("{} to fix.", counted(chart.faults, "fault")));
    Ok(Exit::Incomplete)
}
