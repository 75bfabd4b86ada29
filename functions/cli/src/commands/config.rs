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

    /// Also list the settings that are not set, with their defaults
    #[arg(long, short)]
    all: bool,

    #[command(subcommand)]
    edit: Option<Edit>,
}

#[derive(Debug, clap::Subcommand)]
enum Edit {
    /// Change settings. If any new value is wrong, nothing is changed
    Set {
        /// An empty value unsets the setting. With only a NAME, the value is asked for or read from
        /// standard input, which keeps a secret out of the shell's history
        #[arg(value_name = "NAME=value", required_unless_present = "from")]
        assignments: Vec<String>,

        /// Also copy every setting from this env file
        #[arg(long, value_name = "FILE")]
        from: Option<PathBuf>,
    },
    /// Reset settings to their defaults. If one of them is required, nothing is changed
    Unset {
        #[arg(value_name = "NAME", required = true)]
        names: Vec<String>,
    },
}

pub(crate) async fn run(args: Args, env_file: Option<&Path>) -> anyhow::Result<Exit> {
    let Some(edit) = args.edit else {
        listing::print(&Deployment::open(&args.deployment, env_file).await?, args.all)?;
        return Ok(Exit::Passed);
    };
    let deployment = Deployment::open_or_new(&args.deployment, env_file).await?;
    let changes = match edit {
        Edit::Set { assignments, from } => edit::assigned(&assignments, from.as_deref())?,
        Edit::Unset { names } => edit::removed(names, &deployment)?,
    };
    edit::apply(deployment, &changes).await
}
