//! Renders a round's verdict and the reasons for it.

use std::collections::BTreeSet;

use askama::Template;
use nitless_engine::{Entry, FileStatus, Outcome, Prominence, Resolution, Standing, Status};

use super::markdown::{self, Markdown};
use super::{Approval, Channel, Hold, Marker, Notice, Round};

/// The most people that a headline names for dismissing findings.
const MAX_NAMES: usize = 3;

/// The verdict in a few words of plain text, with what people have dismissed. Besides their logins, it has nothing from
/// the model or the author.
pub(super) fn headline(round: &Round<'_>) -> String {
    let result = result(round);
    dismissals(round).map_or_else(|| result.clone(), |dismissals| format!("{result}; {dismissals}"))
}

/// Says how many findings people have closed without a fix that the bot has seen, and who did, as in "4 dismissed by
/// ana (1 of critical risk)". `None` if there are none.
fn dismissals(round: &Round<'_>) -> Option<String> {
    let dismissed: Vec<_> =
        round.closed.iter().filter_map(|(it, _)| Some((dismisser(it)?, it.finding.risk))).collect();
    let highest = dismissed.iter().map(|(_, risk)| *risk).max()?;
    let logins: BTreeSet<_> = dismissed.iter().map(|(login, _)| *login).collect();
    let names = logins.iter().copied().take(MAX_NAMES).collect::<Vec<_>>().join(", ");
    let others = if logins.len() > MAX_NAMES { " and others" } else { "" };
    let counted = format!("{} dismissed by {names}{others}", dismissed.len());
    let serious = dismissed.iter().filter(|(_, risk)| *risk == highest).count();
    Some(if highest.is_serious() {
        format!("{counted} ({serious} of {highest} risk)")
    } else {
        counted
    })
}

/// The login of the person who closed a finding, if a person did.
fn dismisser(entry: &Entry) -> Option<&str> {
    match &entry.status {
        Status::Declined(by)
        | Status::Resolved(Resolution::Declared(by) | Resolution::Thread(by)) => Some(by),
        _ => None,
    }
}

/// The result of a review in a few words, such as "2 findings, 1 blocking".
fn result(round: &Round<'_>) -> String {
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
    if round.is_overridden() && blocking == 0 {
        return format!("{problem}; overridden");
    }
    // An incomplete review never says "no findings".
    if report.findings.is_empty() { problem.to_owned() } else { format!("{problem}; {findings}") }
}

/// The one-line verdict of a clean review. If the review has findings, the line starts with `minor`, such as "2 minor
/// findings".
fn clean_headline(round: &Round<'_>, minor: &str) -> String {
    let findings = match (round.report.findings.is_empty(), round.closed.is_empty()) {
        (true, true) => "No findings",
        (true, false) => "No open findings",
        (false, _) => minor,
    };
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

/// The paragraph that tells the reader what to do about a review. Empty if nothing needs doing, or the text is not
/// posted.
pub(super) fn next_step(round: &Round<'_>) -> Markdown {
    #[derive(Template)]
    #[template(path = "next-step.md")]
    struct NextStep<'a> {
        round: &'a Round<'a>,
        will_retry: bool,
    }
    let will_retry = round.notices.iter().any(|notice| matches!(notice, Notice::Retry(_)));
    askama::filters::Safe(markdown::fill(&NextStep { round, will_retry }).0.trim().to_owned())
}

/// The text that replaces a posted review's body once none of its findings is open. The marker line stays.
pub(crate) fn outdated(review: &str) -> String {
    let marker = review.lines().next().unwrap_or_default();
    format!("{marker}\nAll findings of this review are closed. The summary comment is up to date.")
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
