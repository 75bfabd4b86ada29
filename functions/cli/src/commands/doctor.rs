//! `nitless doctor`: checks a deployment from end to end, and says how to fix what is wrong.
//!
//! It stores nothing but a probe, which expires. A check whose ground is missing says so, and never passes.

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
use nitless_forge::{Capabilities, ForgeKind};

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

/// What a check has found.
enum Diagnosis {
    Sound(String),
    /// Reviews are made, but probably not as they were meant to be.
    Doubtful(Fault),
    /// Reviews are not made, or a secret is at risk.
    Faulty(Fault),
    /// An earlier fault stands in the way.
    Unchecked,
}

fn doubtful(cause: impl Into<String>, fix: impl Into<String>) -> Diagnosis {
    Diagnosis::Doubtful(Fault { cause: cause.into(), fix: fix.into() })
}

fn faulty(cause: impl Into<String>, fix: impl Into<String>) -> Diagnosis {
    Diagnosis::Faulty(Fault { cause: cause.into(), fix: fix.into() })
}

/// Prints each line as it is found, since some checks take a while.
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
    let forge = ForgeKind::from_settings(&deployment.sources());
    match forge {
        ForgeKind::GitHub => {
            let app = app::check(&deployment, &mut chart).await?;
            webhook::check(app.as_ref(), &deployment, &mut chart).await?;
        }
        ForgeKind::Gitea => gitea::check(&deployment, &mut chart).await?,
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
    if Capabilities::of(forge).has_sign_in {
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
        terminal::tell(match forge {
            ForgeKind::GitHub => "Nitless is ready: open a pull request.",
            ForgeKind::Gitea => {
                "Nitless is ready. Gitea's webhook is not checked: try Test Delivery on its page."
            }
        });
        return Ok(Exit::Passed);
    }
    terminal::tell(&format!("{} to fix.", counted(chart.faults, "fault")));
    Ok(Exit::Incomplete)
}
