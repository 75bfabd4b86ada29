//! `nitless review`: one change in, one report out.

use std::path::Path;

use crate::exit::Exit;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {}

pub(crate) async fn run(_args: Args, _env_file: Option<&Path>) -> anyhow::Result<Exit> {
    todo!()
}
