//! What a check run says while it has no report to show.

use askama::Template;
use jiff::Timestamp;

use super::markdown;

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
pub enum Check<'a> {
    /// The review has not started.
    Queued,
    /// The review waits for results from CI.
    AwaitingCi,
    /// The review is running.
    InProgress,
    /// The review is running, and has had to wait for the model.
    Waiting,
    /// The review has ended, and waits as a draft for a writer's decision.
    Drafted,
    /// A push or a change of base came before the review ended.
    Superseded,
    /// The pull request was closed before the review ended.
    Closed,
    /// The review is skipped.
    Skipped(Skip<'a>),
    /// The review is skipped, and a blocking finding from an earlier push is open.
    StillBlocked(Skip<'a>),
    /// The review is skipped, and the last review of this head was incomplete.
    StillIncomplete(Skip<'a>),
    /// The review is skipped, after an unpublished draft that would have failed the check.
    StillDrafted(Skip<'a>),
    /// A comment has paused reviews, and a writer has overridden the check.
    PauseOverridden {
        /// The writer's login.
        by: &'a str,
        /// The writer's reason for the override.
        reason: &'a str,
    },
    /// The pull request with this number has the same head, and its verdict wins.
    SharedHead(u64),
    /// The check is on a merge queue's commit for the pull request with this number.
    MergeGroup(u64),
    /// Every attempt failed. The values are the cause of the last failure, and the time of the retry if there is one.
    GaveUp(&'a str, Option<Timestamp>),
}

/// Why a pull request gets no review.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Skip<'a> {
    /// The operator has paused the service.
    Paused,
    /// The pull request is a draft.
    Draft,
    /// The author, who has this login, is in `WEBHOOK_IGNORED_AUTHORS`.
    IgnoredAuthor(&'a str),
    /// A comment has paused reviews of this pull request.
    PausedHere,
    /// The pull request has this label, which is in `WEBHOOK_EXCLUDED_LABELS`.
    ExcludedLabel(&'a str),
    /// The pull request has none of `WEBHOOK_REQUIRED_LABELS`.
    MissingLabel,
    /// The setting with this name excludes the base branch.
    Base(&'static str),
    /// The pull request comes from a fork.
    Fork,
    /// Nobody has asked for a review.
    NotRequested,
    /// The writer with this login has discarded the review's draft.
    Discarded(&'a str),
}

impl Check<'_> {
    /// What the check run says.
    pub fn text(self) -> CheckText {
        let title = match self {
            Self::Queued => "Waiting to start",
            Self::AwaitingCi => "Waiting for CI's results",
            Self::InProgress => "Reviewing",
            Self::Waiting => "Waiting for the model",
            Self::Skipped(Skip::Paused) => "Skipped: Nitless is paused",
            Self::Drafted => "A draft is waiting to be published",
            Self::Skipped(Skip::Discarded(_)) => "Draft discarded",
            Self::Superseded => "Superseded by a newer change",
            Self::Closed => "Closed before the review ended",
            Self::Skipped(Skip::Draft) => "Skipped: draft",
            Self::Skipped(Skip::IgnoredAuthor(_)) => "Skipped: ignored author",
            Self::Skipped(Skip::PausedHere) => "Not reviewed: paused here",
            Self::PauseOverridden { .. } => "Not reviewed; overridden",
            Self::Skipped(Skip::ExcludedLabel(_)) => "Skipped: excluded label",
            Self::Skipped(Skip::MissingLabel) => "Skipped: a label is required",
            Self::Skipped(Skip::Base(_)) => "Skipped: base branch",
            Self::Skipped(Skip::Fork) => "Skipped: fork",
            Self::Skipped(Skip::NotRequested) => "Skipped: not requested",
            Self::MergeGroup(number) => &format!("The verdict of #{number}"),
            Self::StillBlocked(_) => "Skipped, with a blocking finding still open",
            Self::StillDrafted(_) => "Skipped, with a draft still unpublished",
            Self::StillIncomplete(_) => "Skipped, with code still unread",
            Self::SharedHead(number) => {
                &format!("The verdict of #{number}, which has this commit too")
            }
            Self::GaveUp(..) => "Review failed",
        };
        CheckText { title: title.to_owned(), summary: markdown::fill(&Page { check: self }).0 }
    }
}

#[derive(Template)]
#[template(path = "check.md")]
struct Page<'a> {
    check: Check<'a>,
}
