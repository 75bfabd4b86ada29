//! `nitless describe`, `changelog`, `improve`, `add-docs` and `generate-tests`.

use std::path::Path;

use nitless_bot::render::Answer;
use nitless_core::model::Task;
use nitless_engine::{Past, Proposal};

use crate::job::apply::Originals;
use crate::job::{Job, RESULT, Stop, Target};
use crate::output::{self, Exit, ProposalFormat, terminal};

#[derive(Debug, clap::Args)]
#[group(id = "task")]
pub(crate) struct Args {
    #[command(flatten)]
    target: Target,

    /// How to print the result
    #[arg(long, value_enum, default_value = "text", ignore_case = true, help_heading = RESULT)]
    format: ProposalFormat,
}

/// Those of a task that proposes code.
#[derive(Debug, clap::Args)]
pub(crate) struct CodeArgs {
    #[command(flatten)]
    args: Args,

    /// Write what is proposed to the working tree
    #[arg(long, conflicts_with_all = ["diff", "pr"], help_heading = RESULT)]
    apply: bool,
}

impl From<Args> for CodeArgs {
    fn from(args: Args) -> Self {
        Self { args, apply: false }
    }
}

pub(crate) async fn run(
    task: Task,
    CodeArgs { args, apply }: CodeArgs,
    env_file: Option<&Path>,
) -> anyhow::Result<Exit> {
    let job = Job::new(&args.target, env_file, false)?;
    let start = async { Ok((job.prepare().await?, job.connect().await?)) };
    let (mut bench, model) = match start.await {
        Ok(started) => started,
        Err(Stop::BadInput(error)) => return Err(error),
        Err(Stop::Failed(_, cause)) => {
            let (model, cause) = job.failure(&cause);
            return print(&job, args.format, &Proposal::failed(task, model, &cause), None);
        }
    };
    let originals = Originals::note_if(apply, args.target.folder(), &bench.subject).await?;
    let proposal = bench.watch(&*model, "Reading", async |it, change| {
        it.perform(task, change, &Past::default()).await
    });
    let Some(proposal) = proposal.await else { return Ok(Exit::Interrupted) };
    let exit = print(&job, args.format, &proposal, bench.subject.commit.as_deref())?;
    let fixes = proposal.suggestions.iter().map(|it| vec![(&it.path, it.edit())]);
    Ok(originals.map_or(exit, |it| exit.or(it.apply(fixes, &proposal.tests, &job))))
}

fn print(
    job: &Job<'_>,
    format: ProposalFormat,
    proposal: &Proposal,
    commit: Option<&str>,
) -> anyhow::Result<Exit> {
    let elapsed = job.started.elapsed();
    let answer =
        Answer { proposal, commit, elapsed, is_stale: false, raised: 0, has_comments: false };
    terminal::print(&format.proposal(answer))?;
    let is_incomplete = output::is_incomplete(proposal.outcome, &proposal.files);
    match format.aside(answer) {
        Some(aside) if is_incomplete => terminal::tell(&aside),
        Some(aside) => job.commentary.say(&aside),
        None => {}
    }
    Ok(if is_incomplete { Exit::Incomplete } else { Exit::Passed })
}
