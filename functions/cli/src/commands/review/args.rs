//! The flags of `nitless review`.

use nitless_engine::{Finding, Report, Risk};

use super::evidence::EvidenceArg;
use crate::job::{RESULT, Target, WHAT, ci};
use crate::output::{self, Exit, Format};

#[derive(Debug, clap::Args)]
#[expect(clippy::struct_excessive_bools, reason = "each is a flag of its own")]
pub(crate) struct Args {
    #[command(flatten)]
    pub(super) target: Target,

    /// Also read a report, a document, or a folder or ZIP archive of them; may be repeated
    #[arg(long, value_name = "[KIND=]PATH", help_heading = WHAT)]
    pub(super) evidence: Vec<EvidenceArg>,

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

    /// Exit with status 1 if a finding is at this level or above
    #[arg(
        long,
        value_enum,
        value_name = "LEVEL",
        default_value = "blocking",
        ignore_case = true,
        help_heading = RESULT
    )]
    pub(super) fail_on: FailOn,

    /// Print the calls, tokens and cost that the review would need. Needs no model
    #[arg(long, help_heading = RESULT)]
    pub(super) estimate: bool,

    /// Print each file's rules, context and reviewers, and the exact prompts. Needs no model
    #[arg(long, conflicts_with = "estimate", help_heading = RESULT)]
    pub(super) explain: bool,

    /// With --explain, use the rules from this change, to try them before they are merged
    #[arg(
        long,
        requires = "explain",
        conflicts_with_all = ["diff", "post", "estimate", "apply"],
        help_heading = RESULT
    )]
    pub(super) preview_rules: bool,

    /// Write the findings' fixes to the working tree
    #[arg(long, conflicts_with_all = ["diff", "pr", "estimate", "explain"], help_heading = RESULT)]
    pub(super) apply: bool,

    #[command(flatten)]
    pub(super) ci: ci::Flags,
}

impl Args {
    /// Whether the command only shows what a review would do, and calls no model.
    pub(super) fn is_preview(&self) -> bool {
        self.estimate || self.explain
    }

    /// Whether the trigger settings, which choose the pull requests to review, apply. They do only if the review is
    /// posted or runs as a CI step, so that a user can always review a pull request privately.
    pub(super) fn follows_triggers(&self) -> bool {
        self.target.pr.is_some() && (self.post || self.ci.is_step())
    }
}

#[derive(Debug, Clone, Copy, clap::ValueEnum)]
pub(crate) enum FailOn {
    Blocking,
    Critical,
    High,
    Medium,
    Low,
    Never,
}

impl FailOn {
    /// The exit status for a report. A finding that meets `--fail-on` wins over an incomplete review.
    pub(crate) fn exit_status(self, report: &Report) -> Exit {
        if report.findings.iter().any(|finding| self.is_met_by(finding)) {
            Exit::Findings
        } else if output::is_incomplete(report.outcome, &report.files) {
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
