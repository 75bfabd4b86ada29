//! What the CLI prints: the formats of a result, the terminal, and the exit status.

pub(crate) mod exit;
mod proposal;
mod sarif;
pub(crate) mod terminal;
mod text;

use std::time::Duration;

use annotate_snippets::Renderer;
use nitless_bot::render::Round;
use nitless_engine::{
    Baseline, Entry, Estimate, Explanation, FileReport, Finding, Outcome, Report,
};
use nitless_forge::Sha;
use serde::{Deserialize, Serialize};
use url::Url;

pub(crate) use self::exit::Exit;
pub(crate) use self::proposal::ProposalFormat;
pub(crate) use self::text::list;

/// The most names that one message lists.
const MAX_LISTED: usize = 30;
/// The advice that follows the error of a model.
pub(crate) const TRY_DOCTOR: &str =
    "To test the model and its settings, run `nitless doctor`. Then run this command again.";

/// A finished review. Its JSON form is the output of `nitless review --format json`.
#[derive(Serialize)]
pub(crate) struct Reviewed {
    #[serde(flatten)]
    pub(crate) report: Report,
    /// The commit that was read. `None` if, for example, the review is of the work tree or a diff.
    #[serde(skip)]
    pub(crate) commit: Option<String>,
    #[serde(skip)]
    pub(crate) elapsed: Duration,
    /// The data for posting the review. None unless the review is of a pull request.
    #[serde(flatten)]
    pub(crate) posting_data: Option<PostingData>,
}

/// The data, besides the report, that is needed to post a review.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct PostingData {
    pub(crate) pull_request: Pinned,
    #[serde(default)]
    pub(crate) seconds: u64,
    #[serde(default)]
    pub(crate) ledger: Vec<Entry>,
    #[serde(default)]
    pub(crate) baseline: Baseline,
}

/// A pull request's URL, head commit and base branch, as they were when the review read it.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Pinned {
    pub(crate) url: Url,
    pub(crate) head: Sha,
    pub(crate) base: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Format {
    /// Each finding with its source code
    Text,
    /// The whole report, for scripts
    Json,
    /// The summary that a pull request would get
    Markdown,
    /// SARIF 2.1.0, for code scanning and editors
    Sarif,
}

impl Format {
    /// Formats a review for standard output, in colour if the terminal shows it.
    pub(crate) fn report(self, reviewed: &Reviewed) -> String {
        if self == Self::Text && terminal::wants_colour() {
            text::report(reviewed, &Renderer::styled())
        } else {
            self.plain_report(reviewed)
        }
    }

    /// Formats a review without colour.
    pub(crate) fn plain_report(self, reviewed: &Reviewed) -> String {
        let Reviewed { report, commit, elapsed, .. } = reviewed;
        match self {
            Self::Text => text::report(reviewed, &Renderer::plain()),
            Self::Json => json(reviewed),
            Self::Markdown => {
                let round = Round { commit: commit.as_deref(), ..Round::new(report, *elapsed) };
                terminal::sanitize(&round.markdown())
            }
            Self::Sarif => json(&sarif::log(report)),
        }
    }

    /// Formats the result of `--estimate`, as JSON or else as text.
    pub(crate) fn estimate(self, estimate: &Estimate) -> String {
        if self == Self::Json { json(estimate) } else { text::estimate(estimate) }
    }

    /// Formats the result of `--explain`, as JSON or else as text.
    pub(crate) fn explanation(self, explanation: &Explanation) -> String {
        if self == Self::Json { json(explanation) } else { text::explanation(explanation) }
    }
}

/// Whether a review or a task failed, did only part of its work, or left out a file that it should have read.
pub(crate) fn is_incomplete(outcome: Outcome, files: &[FileReport]) -> bool {
    matches!(outcome, Outcome::Partial | Outcome::Failed)
        || files.iter().any(|file| file.status.is_unread())
}

/// A number with its noun: `1 file`, `2 files`.
pub(crate) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Joins the first [`MAX_LISTED`] names into a list for a message.
pub(crate) fn short_list(names: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let mut names = names.into_iter();
    let first: Vec<_> = names.by_ref().take(MAX_LISTED).map(|it| it.as_ref().to_owned()).collect();
    first.join(", ") + if names.next().is_some() { " and more" } else { "" }
}

/// Formats where a finding is, as `path:line`. The line is left out if the finding's quoted code was not found.
pub(crate) fn finding_place(Finding { path, start_line, grounded, .. }: &Finding) -> String {
    if *grounded { format!("{path}:{start_line}") } else { path.to_string() }
}

/// Formats a changed file's path and review status as `path (status: reason)`.
fn file_status(file: &FileReport) -> String {
    format!("{} ({})", file.path, status_with_reason(file))
}

/// Formats a changed file's review status as `status: reason`, or as `status` if there is no reason.
fn status_with_reason(file: &FileReport) -> String {
    let reason = file.reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
    format!("{}{reason}", file.status)
}

/// Formats a cost in US dollars. A cost above zero is never rounded to zero.
pub(crate) fn dollars(amount: f64) -> String {
    if amount > 0.0 && amount < 0.0001 { "under $0.0001".into() } else { format!("${amount:.4}") }
}

pub(crate) fn json(value: &impl Serialize) -> String {
    serde_json::to_string_pretty(value).expect("every key is a string") + "\n"
}
