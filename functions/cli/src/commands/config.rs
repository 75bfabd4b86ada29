//! `nitless config`: shows the settings, or changes some.

mod edit;
mod listing;

use std::path::{Path, PathBuf};

use crate::deployment::{Deployment, DeploymentArgs};
use crate::output::Exit;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    deployment: DeploymentArgs,

    #[command(subcommand)]
    edit: Option<Edit>,
}

#[derive(Debug, clap::Subcommand)]
enum Edit {
    /// Change some settings together, unless that would leave any of them wrong
    Set {
        /// An empty value unsets. A bare NAME is asked for, or read from standard input, which keeps
        /// a secret out of the shell's history
        #[arg(value_name = "NAME=value", required_unless_present = "from")]
        assignments: Vec<String>,

        /// Also set all that this env file sets
        #[arg(long, value_name = "FILE")]
        from: Option<PathBuf>,
    },
    /// Return some settings to their defaults, unless that would leave any of them wrong
    Unset {
        #[arg(value_name = "NAME", required = true)]
        names: Vec<String>,
    },
}

pub(crate) async fn run(args: Args, env_file: Option<&Path>) -> anyhow::Result<Exit> {
    let Some(edit) = args.edit else {
        listing::print(&Deployment::open(&args.deployment, env_file).await?)?;
        return Ok(Exit::Passed);
    };
    let deployment = Deployment::open_or_new(&args.deployment, env_file).await?;
    let changes = match edit {
        Edit::Set { assignments, from } => edit::assigned(&assignments, from.as_deref())?,
        Edit::Unset { names } => edit::removed(names, &deployment)?,
    };
    edit::apply(deployment, &changes).await
}
