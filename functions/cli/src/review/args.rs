//! The flags of `nitless review`.

use std::path::{Path, PathBuf};

use nitless_engine::Report;
use nitless_engine::report::{Finding, Risk};

use super::exhibits::Exhibit;
use crate::exit::Exit;
use crate::format::{self, Format};
use crate::git::{Head, Selection};

const WHAT: &str = "What to review";
const RESULT: &str = "Result";

#[derive(Debug, clap::Args)]
#[expect(clippy::struct_excessive_bools, reason = "each is a flag of its own")]
pub(crate) struct Args {
    /// Any folder of the repository [default: the current one]
    path: Option<PathBuf>,

    /// Start at the merge base with this revision, not with the default branch
    #[arg(long, value_name = "REV", help_heading = WHAT)]
    base: Option<String>,

    /// Review up to this commit, and leave out uncommitted work
    #[arg(long, value_name = "REV", help_heading = WHAT)]
    head: Option<String>,

    /// Review what is staged: against HEAD, or with --base against the merge base
    #[arg(long, conflicts_with = "head", help_heading = WHAT)]
    staged: bool,

    /// Review a unified diff; - reads standard input
    #[arg(long, value_name = "FILE", conflicts_with_all = ["base", "head", "staged"], help_heading = WHAT)]
    diff: Option<PathBuf>,

    /// Review a pull request, by the address of its page
    #[arg(
        long,
        value_name = "URL",
        conflicts_with_all = ["path", "base", "head", "staged", "diff"],
        help_heading = WHAT
    )]
    pub(super) pr: Option<String>,

    /// Also read a report, a document, or a folder or ZIP archive of them; may be repeated
    #[arg(long, value_name = "[KIND=]PATH", help_heading = WHAT)]
    pub(super) evidence: Vec<Exhibit>,

    /// Post the review on the pull request
    // Clap waives `requires` for a flag that conflicts with one that is present.
    #[arg(
        long,
        requires = "pr",
        conflicts_with_all = ["path", "base", "head", "staged", "diff", "estimate", "explain"],
        help_heading = RESULT
    )]
    pub(super) post: bool,

    /// How to print the result
    #[arg(long, value_enum, default_value = "text", ignore_case = true, help_heading = RESULT)]
    pub(super) format: Format,

    /// The least finding that gives exit status 1
    #[arg(
        long,
        value_enum,
        value_name = "LEVEL",
        default_value = "blocking",
        ignore_case = true,
        help_heading = RESULT
    )]
    pub(super) fail_on: FailOn,

    /// Print what the review would take, and ask the model nothing
    #[arg(long, help_heading = RESULT)]
    pub(super) estimate: bool,

    /// Print the rules, context and reviewers of each file and the exact prompts, and ask the model nothing
    #[arg(long, conflicts_with = "estimate", help_heading = RESULT)]
    pub(super) explain: bool,

    /// Ask the model again, even where an earlier run has the answer
    #[arg(long)]
    pub(super) no_cache: bool,

    /// Print no progress or warnings, only the result and errors
    #[arg(long, short)]
    pub(super) quiet: bool,
}

impl Args {
    pub(super) fn folder(&self) -> &Path {
        self.path.as_deref().unwrap_or(Path::new("."))
    }

    pub(super) fn diff(&self) -> Option<&Path> {
        self.diff.as_deref()
    }

    pub(super) fn selection(&self) -> Selection<'_> {
        let uncommitted = if self.staged { Head::Index } else { Head::WorkTree };
        let head = self.head.as_deref().map_or(uncommitted, Head::Commit);
        Selection { base: self.base.as_deref(), head, is_replay: false }
    }
}

#[derive(Debug, Clone, Copy, clap::ValueEnum)]
pub(super) enum FailOn {
    Blocking,
    Critical,
    High,
    Medium,
    Low,
    Never,
}

impl FailOn {
    /// A finding outranks an incomplete review: it stands whatever else went unread.
    pub(super) fn judge(self, report: &Report) -> Exit {
        if report.findings.iter().any(|finding| self.is_met_by(finding)) {
            Exit::Findings
        } else if format::is_incomplete(report) {
            Exit::Incomplete
        } else {
            Exit::Passed
        }
    }

    fn is_met_by(self, finding: &Finding) -> bool {
        match self {
            Self::Blocking => finding.blocking,
            Self::Critical => finding.risk >= Risk::Critical,
            Self::High => finding.risk >= Risk::High,
            Self::Medium => finding.risk >= Risk::Medium,
            Self::Low => true,
            Self::Never => false,
        }
    }
}
