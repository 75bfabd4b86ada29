//! What a check run says while it has no report to show.

use askama::Template;
use jiff::Timestamp;

use super::markdown;
use crate::state::{CheckState, Skip};

/// The text of a check run.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct CheckText {
    /// One line of plain text, shown beside the check's name.
    pub title: String,
    /// Markdown, shown on the check's own page.
    pub summary: String,
}

/// A check run with no report. For one with a report, see [`Round::check`](super::Round::check).
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Check<'a> {
    /// The text follows from the check's stored state alone. The state may not be `Verdict` or `PauseOverridden`.
    State(&'a CheckState),
    /// A comment has paused reviews, and a person with write access has passed the check with `/override`.
    PauseOverridden { by: &'a str, reason: &'a str },
    /// The pull request with this number has the same head, and its verdict wins.
    SharedHead(u64),
    /// The check is on a merge queue's commit for the pull request with this number.
    MergeGroup(u64),
    /// Every attempt failed. The values are the cause of the last failure, and the time of the retry if there is one.
    GaveUp(&'a str, Option<Timestamp>),
}

impl Check<'_> {
    pub(crate) fn text(self) -> CheckText {
        let title = match self {
            Self::State(state) => title(state).to_owned(),
            Self::PauseOverridden { .. } => "Not reviewed; overridden".to_owned(),
            Self::SharedHead(number) => {
                format!("The verdict of #{number}, which has this commit too")
            }
            Self::MergeGroup(number) => format!("The verdict of #{number}"),
            Self::GaveUp(..) => "Review failed".to_owned(),
        };
        CheckText { title, summary: markdown::fill(&Page { check: self }).0 }
    }
}

fn title(state: &CheckState) -> &'static str {
    match state {
        CheckState::Queued => "Waiting to start",
        CheckState::AwaitingCi => "Waiting for CI's results",
        CheckState::InProgress => "Reviewing",
        CheckState::Waiting => "Waiting for the model",
        CheckState::Drafted => "A draft is waiting to be published",
        CheckState::Superseded => "Superseded by a newer change",
        CheckState::Closed => "Closed before the review ended",
        CheckState::Paused | CheckState::Skipped(Skip::PausedHere) => "Not reviewed: paused here",
        CheckState::Skipped(Skip::Paused) => "Skipped: Nitless is paused",
        CheckState::Skipped(Skip::Discarded { .. }) => "Draft discarded",
        CheckState::Skipped(Skip::Draft) => "Skipped: draft",
        CheckState::Skipped(Skip::IgnoredAuthor(_)) => "Skipped: ignored author",
        CheckState::Skipped(Skip::ExcludedLabel(_)) => "Skipped: excluded label",
        CheckState::Skipped(Skip::MissingLabel) => "Skipped: a label is required",
        CheckState::Skipped(Skip::IgnoredBase | Skip::UnlistedBase) => "Skipped: base branch",
        CheckState::Skipped(Skip::Fork) => "Skipped: fork",
        CheckState::Skipped(Skip::NotRequested | Skip::Unannounced) => "Skipped: not requested",
        CheckState::StillBlocked(_) => "Skipped, with a blocking finding still open",
        CheckState::StillDrafted(_) => "Skipped, with a draft still unpublished",
        CheckState::StillIncomplete(_) => "Skipped, with code still unread",
        CheckState::PauseOverridden | CheckState::Verdict(_) => unreachable!("not a plain state"),
    }
}

#[derive(Template)]
#[template(path = "check.md")]
struct Page<'a> {
    check: Check<'a>,
}
