//! Reads a change on this machine: from git, or from a diff.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use anyhow::Context;
use nitless_core::Change;
use nitless_core::diff::{self, MAX_DIFF_BYTES};

use super::Target;
use crate::git::{Repository, Subject};
use crate::system::read_up_to;

pub(super) async fn subject(args: &Target) -> anyhow::Result<Subject> {
    match (Repository::find(args.folder()).await?, args.diff.as_deref().map(read_diff).transpose()?)
    {
        (Some(repository), None) => repository.select(args.selection()).await,
        (Some(repository), Some(change)) => repository.select_diff(change).await,
        (None, Some(change)) => Ok(Subject { change, ..Subject::default() }),
        (None, None) => anyhow::bail!(
            "`{}` is not in a git repository; run the command in a repository, or use --diff or --pr",
            args.folder().display()
        ),
    }
}

fn read_diff(path: &Path) -> anyhow::Result<Change> {
    if path == Path::new("-") {
        return parse(io::stdin()).context("cannot read the diff on standard input");
    }
    let change = File::open(path).map_err(Into::into).and_then(parse);
    change.with_context(|| format!("cannot read `{}`", path.display()))
}

fn parse(input: impl Read) -> anyhow::Result<Change> {
    let bytes = read_up_to(input, MAX_DIFF_BYTES)?;
    Ok(Change { files: diff::parse(&bytes)?, ..Change::default() })
}
