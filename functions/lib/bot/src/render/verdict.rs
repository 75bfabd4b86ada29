//! Renders a round's verdict and the reasons for it.

use askama::Template;
use nitless_engine::{FileStatus, Outcome, Prominence, Standing};

use super::markdown::{self, Markdown};
use super::{Approval, Hold, Marker, Notice, Round};

/// The verdict in a few words of plain text, with nothing from the model or the author.
pub(super) fn headline(round: &Round<'_>) -> String {
    let report = round.report;
    let blocking = report.findings.iter().filter(|finding| finding.blocking).count();
    let count = |prominence| report.shown_as(prominence).len();
    let findings = match (blocking, count(Prominence::Main)) {
        (_, 0) if count(Prominence::Unconfirmed) > 0 => {
            markdown::count(count(Prominence::Unconfirmed), "unconfirmed claim").0
        }
        (_, 0) => markdown::count(count(Prominence::Minor), "minor finding").0,
        (0, all) => markdown::count(all, "finding").0,
        (_, all) if round.advisory => markdown::count(all, "finding").0,
        (blocking, all) if blocking == all => markdown::count(all, "blocking finding").0,
        (blocking, all) => {
            format!("{}, {} blocking", markdown::count(all, "finding"), markdown::number(blocking))
        }
    };
    let problem = match (report.standing(), report.outcome) {
        (Standing::NothingToReview, _) => return "Nothing to review".to_owned(),
        (Standing::Clean, _) => return clean_headline(round, &findings),
        (Standing::Findings, _) if !round.advisory => return format!("{findings}, not blocking"),
        (_, Outcome::Reviewed) => return findings,
        (_, Outcome::Partial) => "Review incomplete",
        (_, Outcome::Declined) => "Not reviewed",
        (_, Outcome::Failed) => "Review failed",
    };
    if round.notices.iter().any(|notice| matches!(notice, Notice::Overridden(..))) && blocking == 0
    {
        return format!("{problem}; overridden");
    }
    // An incomplete review never says "no findings".
    if report.findings.is_empty() { problem.to_owned() } else { format!("{problem}; {findings}") }
}

/// The one-line verdict of a clean review. If the review has findings, the line starts with `minor`, such as "2 minor
/// findings".
fn clean_headline(round: &Round<'_>, minor: &str) -> String {
    let findings = if round.report.findings.is_empty() { "No findings" } else { minor };
    let rest = match (round.hold, round.approval) {
        (Some(Hold::Pending), _) => "; waiting for CI",
        (Some(Hold::Failing), _) => ", but CI is failing",
        (Some(Hold::Unreadable), _) => ", but CI could not be read",
        (None, Some(Approval::Given)) => "; approved",
        (None, _) => "",
    };
    format!("{findings}{rest}")
}

/// The sentences that explain a verdict: how many files were read, and what blocks the merge or prevents an approval.
pub(super) fn reasons(round: &Round<'_>) -> Markdown {
    markdown::fill(&Reasons { round })
}

/// The text that replaces a posted review's body once none of its findings is open. The marker line stays.
pub(crate) fn outdated(review: &str) -> String {
    let marker = review.lines().next().unwrap_or_default();
    format!("{marker}\nNothing in this review is still open. The summary comment is up to date.")
}

impl Round<'_> {
    /// Renders the short text that is submitted with the review on the forge, with `marker` as its first line.
    pub fn review(&self, marker: Marker<'_>) -> String {
        marker.stamp(&markdown::fill(&Review { round: self }))
    }
}

#[derive(Template)]
#[template(path = "reasons.md")]
struct Reasons<'a> {
    round: &'a Round<'a>,
}

impl Reasons<'_> {
    fn files_read(&self) -> usize {
        self.round.report.files.iter().filter(|file| file.status == FileStatus::Reviewed).count()
    }
}

#[derive(Template)]
#[template(path = "review.md")]
struct Review<'a> {
    round: &'a Round<'a>,
}
