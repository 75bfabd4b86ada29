//! `nitless eval`: reviews changes whose defects are known, and scores what it finds.

mod built_in;
mod cases;
mod interval;
mod matching;
mod repeats;
mod results;
mod run;
mod scores;
mod scoring;
mod table;

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use anyhow::ensure;
use nitless_settings::Sources;

use self::cases::{Case, Label};
use self::run::{Configuration, ConnectedModel};
use self::scores::{Evaluation, LabelSource};
use self::scoring::Trial;
use crate::output::{self, Exit, counted, short_list, terminal};
use crate::settings::sources;

/// How many bug-fix commits `--from-history` traces back to their cause, if `--limit` is not given.
const HISTORY_LIMIT: usize = 20;
/// The evaluation stops after this many cases in a row have failed completely, since the rest would only cost money.
const MAX_FAILED_CASES: usize = 3;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// A JSON file of labelled changes [default: 24 built-in cases, which a model wrote]
    ///
    /// It is a list. Each case has `id`, `base_sha`, `head_sha`, `issues` and optionally `repo`, and each
    /// issue `path`, `line` and optionally `end_line` and `description`. `--print-cases` writes one.
    cases: Option<PathBuf>,

    /// Where the cases' repositories are: DIR/OWNER/NAME, DIR/NAME or DIR itself
    #[arg(long, value_name = "DIR", default_value = ".", requires = "cases")]
    repos: PathBuf,

    /// Make the cases from the bugs that a repository has fixed [default: the current one]
    #[arg(long, value_name = "PATH", num_args = 0..=1, default_missing_value = ".", conflicts_with = "cases")]
    from_history: Option<PathBuf>,

    /// Print the cases from history as JSON, so that you can check and save them. Needs no model
    #[arg(long, requires = "from_history", conflicts_with_all = ["cases", "compare", "results", "judge", "case"])]
    print_cases: bool,

    /// Run only the case with this id; may be repeated
    #[arg(long, value_name = "ID")]
    case: Vec<String>,

    /// Run at most this many cases [default: all, or 20 from history]
    #[arg(long, value_name = "N")]
    limit: Option<NonZeroUsize>,

    /// Run a second time with this env file's settings added, and compare the two results
    #[arg(long, value_name = "FILE")]
    compare: Option<PathBuf>,

    /// Score the saved output of an earlier `--format json` run, with no new review; give two to compare them
    #[arg(long, value_name = "FILE", conflicts_with = "compare")]
    results: Vec<PathBuf>,

    /// Use the model in this env file as a judge: it matches findings with defects, and grades the others
    #[arg(long, value_name = "FILE")]
    judge: Option<PathBuf>,

    /// How to print the result
    #[arg(long, value_enum, default_value = "text", ignore_case = true)]
    format: Format,

    /// Print no progress, only the result and errors
    #[arg(long, short)]
    quiet: bool,
}

#[derive(Debug, Clone, Copy, clap::ValueEnum)]
enum Format {
    /// A table
    Text,
    /// The figures as JSON, with the result of each case
    Json,
}

pub(crate) async fn run(args: Args, env_file: Option<&Path>) -> anyhow::Result<Exit> {
    let limit = args.limit.map(NonZeroUsize::get);
    let (label_source, mut labelled, repos) = match (&args.cases, &args.from_history) {
        (Some(file), _) => (LabelSource::File, cases::read(file)?, &args.repos),
        (_, Some(repo)) => (
            LabelSource::History,
            cases::from_history(repo, limit.unwrap_or(HISTORY_LIMIT)).await?,
            repo,
        ),
        (None, None) => (LabelSource::ModelWritten, Vec::new(), &args.repos),
    };
    if args.print_cases {
        terminal::print(&output::json(&labelled))?;
        return Ok(Exit::Passed);
    }
    let mut recorded = Vec::new();
    for file in &args.results {
        recorded.extend(results::read(file)?);
    }
    ensure!(recorded.len() <= 2, "--results: at most two configurations can be compared");
    // Every case is opened before the first is paid for.
    let mut cases = Vec::new();
    if labelled.is_empty() {
        cases = built_in::all();
        args.choose(&mut cases, &recorded, |case| &case.id)?;
    } else {
        args.choose(&mut labelled, &recorded, |case| &case.id)?;
    }
    for case in labelled {
        let case = case.open(repos).await?;
        for label @ Label { path, line, .. } in &case.defects {
            if let Some(why) = case.label_error(label).await {
                let id = &case.id;
                terminal::warn(&format!("in the case `{id}`, the label at {path}:{line} {why}"));
            }
        }
        cases.push(case);
    }

    let base = sources::gather(env_file)?;
    let configurations = if recorded.is_empty() { args.connect(&base).await? } else { recorded };
    let judge = match &args.judge {
        Some(file) => Some(ConnectedModel::with_overlay(&base, file).await?),
        None => None,
    };

    let mut trials = Vec::new();
    let was_interrupted = tokio::select! {
        biased;
        Ok(()) = tokio::signal::ctrl_c() => true,
        () = args.try_all(cases, &configurations, judge.as_ref(), &mut trials) => false,
    };
    let evaluation = Evaluation::of(label_source, &configurations, judge.as_ref(), trials);
    terminal::print(&match args.format {
        Format::Text => table::show(&evaluation),
        Format::Json => output::json(&evaluation),
    })?;
    Ok(match (was_interrupted, evaluation.is_complete()) {
        (true, _) => Exit::Interrupted,
        (_, true) => Exit::Passed,
        (_, false) => Exit::Incomplete,
    })
}

impl Args {
    async fn connect(&self, base: &Sources) -> anyhow::Result<Vec<Configuration>> {
        let current = ConnectedModel::new(base).await?;
        let mut configurations = vec![Configuration::new("current".into(), current)];
        if let Some(file) = &self.compare {
            let other = ConnectedModel::with_overlay(base, file).await?;
            configurations.push(Configuration::new(file.display().to_string(), other));
        }
        Ok(configurations)
    }

    /// Keeps the test cases that `--case` and `--limit` choose. `recorded` holds results of earlier `nitless eval`
    /// runs; a case that any of them lacks is dropped, with a warning.
    fn choose<T>(
        &self,
        cases: &mut Vec<T>,
        recorded: &[Configuration],
        id: impl Fn(&T) -> &String,
    ) -> anyhow::Result<()> {
        for wanted in &self.case {
            ensure!(
                cases.iter().any(|it| id(it) == wanted),
                "--case: there is no case `{wanted}`; there are {}",
                short_list(cases.iter().map(&id))
            );
        }
        cases.retain(|case| self.case.is_empty() || self.case.contains(id(case)));
        let is_missing = |case: &mut T| !recorded.iter().all(|it| it.can_run(id(case)));
        let missing: Vec<_> = cases.extract_if(.., is_missing).collect();
        ensure!(
            !cases.is_empty() || recorded.is_empty(),
            "--results: the saved results have none of these cases; give the cases that they were made with"
        );
        if !missing.is_empty() {
            let count = counted(missing.len(), "case");
            let ids = short_list(missing.iter().map(&id));
            terminal::warn(&format!("the results lack {count}: {ids}"));
        }
        cases.truncate(self.limit.map_or(usize::MAX, NonZeroUsize::get));
        ensure!(!cases.is_empty(), "there are no cases");
        Ok(())
    }

    /// Reviews each test case with every model configuration, and adds the scored results to `done`. It goes case by
    /// case, so the configurations can be compared even if the run stops early.
    async fn try_all(
        &self,
        cases: Vec<Case>,
        configurations: &[Configuration],
        judge: Option<&ConnectedModel>,
        done: &mut Vec<Vec<Trial>>,
    ) {
        let total = cases.len();
        for (number, case) in (1..).zip(cases) {
            let mut trials = Vec::new();
            for configuration in configurations {
                let trial = Trial::of(configuration.run(&case).await, &case, judge).await;
                if !self.quiet {
                    let id = &case.id;
                    let findings = counted(trial.findings.len(), "finding");
                    let Trial { found, defects, outcome, .. } = &trial;
                    let name = &configuration.name;
                    let trouble =
                        trial.trouble.as_ref().map(|it| format!(". {it}")).unwrap_or_default();
                    let score = if trial.is_scored {
                        format!("{found} of {defects} known defects found")
                    } else {
                        "not scored".into()
                    };
                    terminal::print_note(&format!(
                        "{number}/{total} {id}, {name}: {outcome}, {findings}, {score}{trouble}"
                    ));
                }
                trials.push(trial);
            }
            done.push(trials);
            let failed =
                done.iter().rev().take_while(|trials| trials.iter().any(Trial::measured_nothing));
            if failed.count() == MAX_FAILED_CASES && number < total {
                terminal::print_note(&format!(
                    "Stopped: {MAX_FAILED_CASES} cases in a row have failed."
                ));
                return;
            }
        }
    }
}
