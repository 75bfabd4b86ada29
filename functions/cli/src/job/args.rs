//! The flags that choose a change, and how the model is asked about it.

use std::path::{Path, PathBuf};

use crate::git::{Head, Selection};

pub(crate) const WHAT: &str = "What to read";
pub(crate) const RESULT: &str = "Result";

#[derive(Debug, clap::Args)]
pub(crate) struct Target {
    /// Any folder of the repository [default: the current one]
    path: Option<PathBuf>,

    /// Compare with the merge base of this revision [default: the default branch]
    #[arg(long, value_name = "REV", help_heading = WHAT)]
    base: Option<String>,

    /// Read up to this commit, and leave out uncommitted work
    #[arg(long, value_name = "REV", help_heading = WHAT)]
    head: Option<String>,

    /// Read only the staged changes; with --base, also the commits since the merge base
    #[arg(long, conflicts_with = "head", help_heading = WHAT)]
    pub(super) staged: bool,

    /// Read a unified diff; - reads standard input
    #[arg(long, value_name = "FILE", conflicts_with_all = ["base", "head", "staged"], help_heading = WHAT)]
    pub(super) diff: Option<PathBuf>,

    /// Read the pull request at this URL; without a URL, the one that started the CI job
    #[arg(
        long,
        value_name = "URL",
        num_args = 0..=1,
        default_missing_value = "",
        conflicts_with_all = ["path", "base", "head", "staged", "diff"],
        help_heading = WHAT
    )]
    pub(crate) pr: Option<String>,

    /// Ask the model again, even where an earlier run has the answer
    #[arg(long)]
    pub(crate) no_cache: bool,

    /// Print no progress or warnings, only the result and errors
    #[arg(long, short)]
    pub(super) quiet: bool,
}

impl Target {
    pub(crate) fn folder(&self) -> &Path {
        self.path.as_deref().unwrap_or(Path::new("."))
    }

    pub(super) fn selection(&self) -> Selection<'_> {
        let uncommitted = if self.staged { Head::Index } else { Head::WorkTree };
        let head = self.head.as_deref().map_or(uncommitted, Head::Commit);
        Selection { base: self.base.as_deref(), head, is_replay: false }
    }
}
