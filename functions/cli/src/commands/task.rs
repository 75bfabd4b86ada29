//! The subcommands that run a task, such as `nitless describe`.

use std::path::Path;

use clap::{Arg, ArgAction, ArgMatches, Args as _, Command, FromArgMatches};
use nitless_bot::render::Answer;
use nitless_core::Task;
use nitless_engine::tasks::table::definition;
use nitless_engine::{Past, Proposal};
use strum::VariantArray;

use crate::job::apply::{Fix, Originals};
use crate::job::{Job, JobError, RESULT, Target};
use crate::output::{self, Exit, ProposalFormat, terminal};

#[derive(Debug, clap::Args)]
#[group(id = "task")]
struct Args {
    #[command(flatten)]
    target: Target,

    /// How to print the result
    #[arg(long, value_enum, default_value = "text", ignore_case = true, help_heading = RESULT)]
    format: ProposalFormat,
}

/// The subcommand and flags of a model task other than a review, such as `nitless describe`.
#[derive(Debug)]
pub(crate) struct TaskCommand {
    task: Task,
    args: Args,
    apply: bool,
}

impl clap::Subcommand for TaskCommand {
    fn augment_subcommands(parent: Command) -> Command {
        let apply = Arg::new("apply")
            .long("apply")
            .action(ArgAction::SetTrue)
            .conflicts_with_all(["diff", "pr"])
            .help("Write the proposed code to the working tree")
            .help_heading(RESULT);
        parent.subcommands(Task::VARIANTS.iter().map(|&task| {
            let command =
                Args::augment_args(Command::new(<&str>::from(task))).about(definition(task).help);
            if definition(task).is_prose() { command } else { command.arg(&apply) }
        }))
    }

    fn augment_subcommands_for_update(parent: Command) -> Command {
        Self::augment_subcommands(parent)
    }

    fn has_subcommand(name: &str) -> bool {
        name.parse::<Task>().is_ok()
    }
}

impl FromArgMatches for TaskCommand {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let (name, flags) = matches.subcommand().expect("clap has matched a subcommand");
        let task: Task = name.parse().expect("the subcommand is named after a task");
        let apply = !definition(task).is_prose() && flags.get_flag("apply");
        Ok(Self { task, args: Args::from_arg_matches(flags)?, apply })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        *self = Self::from_arg_matches(matches)?;
        Ok(())
    }
}

pub(crate) async fn run(command: TaskCommand, env_file: Option<&Path>) -> anyhow::Result<Exit> {
    let TaskCommand { task, args, apply } = command;
    let job = Job::new(&args.target, env_file, false)?;
    let start = async { Ok((job.prepare().await?, job.connect().await?)) };
    let (mut prepared, model) = match start.await {
        Ok(started) => started,
        Err(JobError::BadInput(error)) => return Err(error),
        Err(JobError::Failed(_, cause)) => {
            let (model, cause) = job.failure(&cause);
            return print(&job, args.format, &Proposal::failed(task, model, &cause), None);
        }
    };
    let mut originals = None;
    if apply {
        originals = Some(Originals::record(args.target.folder(), &prepared.subject).await?);
    }
    let proposal = prepared.run_with_progress(&*model, "Reading", async |engine, change| {
        engine.perform(task, change, &Past::default()).await
    });
    let Some(proposal) = proposal.await else { return Ok(Exit::Interrupted) };
    let exit = print(&job, args.format, &proposal, prepared.subject.commit.as_deref())?;
    let fixes = proposal.suggestions.iter().map(Fix::of_suggestion);
    Ok(originals.map_or(exit, |it| exit.or(it.apply(fixes, &proposal.tests, &job))))
}

fn print(
    job: &Job<'_>,
    format: ProposalFormat,
    proposal: &Proposal,
    commit: Option<&str>,
) -> anyhow::Result<Exit> {
    let elapsed = job.started.elapsed();
    let answer = Answer {
        proposal,
        commit,
        elapsed,
        is_stale: false,
        raised: 0,
        has_comments: false,
        has_commands: false,
        application: None,
    };
    terminal::print(&format.proposal(answer))?;
    let is_incomplete = output::is_incomplete(proposal.outcome, &proposal.files);
    match format.remarks(answer) {
        Some(remarks) if is_incomplete => terminal::print_note(&remarks),
        Some(remarks) => job.progress.note(&remarks),
        None => {}
    }
    Ok(if is_incomplete { Exit::Incomplete } else { Exit::Passed })
}
