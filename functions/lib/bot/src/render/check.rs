//! What a check run says while it has no report to show.

use askama::Template;
use jiff::Timestamp;

use super::markdown;

/// The words of a check run.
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
    /// It waits for evidence from CI.
    AwaitingCi,
    /// It is running.
    InProgress,
    /// It is running, and has had to wait for the model.
    Waiting,
    /// It has ended, and waits for a person.
    Drafted,
    /// A push or a change of base overtook it.
    Superseded,
    /// The pull request was closed before it ended.
    Closed,
    /// It is not meant to run.
    Skipped(Skip<'a>),
    /// It is not meant to run, and a blocking finding from an earlier push is open.
    StillBlocked(Skip<'a>),
    /// It is not meant to run, and the last review of this head fell short.
    StillIncomplete(Skip<'a>),
    /// It gets no review, after a draft that would not have passed.
    StillDrafted(Skip<'a>),
    /// A comment has paused its reviews, and a writer has passed the check.
    PauseOverridden {
        /// The writer's login.
        by: &'a str,
        /// Why they passed it.
        reason: &'a str,
    },
    /// The pull request with this number has the same head, and its verdict prevails.
    SharedHead(u64),
    /// It is on a merge queue's commit of the pull request with this number.
    MergeGroup(u64),
    /// Every attempt failed, the last for this cause. It may be made again at this time.
    GaveUp(&'a str, Option<Timestamp>),
}

/// Why a pull request gets no review.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Skip<'a> {
    /// The operator has paused the service.
    Paused,
    /// It is a draft.
    Draft,
    /// `WEBHOOK_IGNORED_AUTHORS` names its author, who has this login.
    IgnoredAuthor(&'a str),
    /// A comment has paused it.
    PausedHere,
    /// It has this label, which `WEBHOOK_EXCLUDED_LABELS` names.
    ExcludedLabel(&'a str),
    /// It has none of `WEBHOOK_REQUIRED_LABELS`.
    MissingLabel,
    /// This setting leaves out its base branch.
    Base(&'static str),
    /// It comes from a fork.
    Fork,
    /// Nobody has asked for one.
    NotRequested,
    /// The writer with this login has discarded its draft.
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
