//! What a check run says while it has no report to show.

use askama::Template;
use jiff::Timestamp;
use nitless_forge::CheckStatus;

use super::markdown;
use crate::state::Skip;

/// The text of a check run.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct CheckText {
    /// One line of plain text, shown beside the check's name.
    pub title: String,
    /// The Markdown text on the check run's own page.
    pub summary: String,
}

/// What a check run says when there is no report to show. For one with a report, see
/// [`Round::check`](super::Round::check).
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Check<'a> {
    /// The review has not started.
    Queued,
    /// The review waits for results from CI.
    AwaitingCi,
    /// The review is running.
    InProgress,
    /// The review is running, and has had to wait for the model.
    Waiting,
    /// The review has ended, and waits for a person with write access to publish or discard it.
    Drafted,
    /// The review was replaced before it was published, for example because of a push or a change of base.
    Superseded,
    /// The pull request was closed before the review was published.
    Closed,
    /// The review is skipped.
    Skipped(&'a Skip),
    /// The review is skipped, and a blocking finding from an earlier push is open.
    StillBlocked(&'a Skip),
    /// The review is skipped, and the last review of this head was incomplete.
    StillIncomplete(&'a Skip),
    /// The review is skipped, and an earlier review that nobody published would have failed the check.
    StillDrafted(&'a Skip),
    /// A comment has paused reviews, and a person with write access has passed the check with `/override`.
    PauseOverridden { by: &'a str, reason: &'a str },
    /// The pull request with this number has the same head commit and a worse verdict, which the check shows instead.
    SharedHead(u64),
    /// The check run is on a commit of the forge's merge queue, and repeats the result of the pull request with this
    /// number.
    MergeGroup(u64),
    /// Control gave up on the review. The values are the cause of the last failure, and the time of the retry if there
    /// is one.
    GaveUp(&'a str, Option<Timestamp>),
}

impl Check<'_> {
    /// The text of a check run that has this `status`. For a skipped or unpublished review, it ends by saying whether the
    /// check lets the pull request be merged.
    pub(crate) fn text_at(self, status: CheckStatus) -> CheckText {
        let mut text = self.text();
        if let (Self::Skipped(_) | Self::Drafted, CheckStatus::Completed(conclusion)) =
            (self, status)
        {
            text.summary += if conclusion.passes() {
                "\n\nThis check does not block the merge."
            } else {
                "\n\nThis check blocks the merge until then."
            };
        }
        text
    }

    pub(crate) fn text(self) -> CheckText {
        let title = match self {
            Self::Queued => "Waiting to start",
            Self::AwaitingCi => "Waiting for CI's results",
            Self::InProgress => "Reviewing",
            Self::Waiting => "Waiting for the model",
            Self::Skipped(Skip::Paused) => "Skipped: Nitless is paused",
            Self::Drafted => "The review waits to be published on the dashboard",
            Self::Skipped(Skip::Discarded { .. }) => {
                "The review was discarded. Comment /review for a new one"
            }
            Self::Superseded => "Stopped, because the pull request changed",
            Self::Closed => "Closed before the review ended",
            Self::Skipped(Skip::Draft) => "Skipped: draft. The review starts when it is ready",
            Self::Skipped(Skip::IgnoredAuthor(_)) => "Skipped: ignored author",
            Self::Skipped(Skip::PausedHere) => "Not reviewed: paused. Comment /resume",
            Self::PauseOverridden { .. } => "Not reviewed; overridden",
            Self::Skipped(Skip::ExcludedLabel(_)) => "Skipped: excluded label",
            Self::Skipped(Skip::MissingLabel) => "Skipped: a label is required",
            Self::Skipped(Skip::IgnoredBase | Skip::UnlistedBase) => "Skipped: base branch",
            Self::Skipped(Skip::IgnoredTitle(_)) => {
                "Skipped: ignored title. Comment /review to get a review"
            }
            Self::Skipped(Skip::Fork) => "Skipped: fork",
            Self::Skipped(Skip::NotRequested | Skip::Unannounced) => {
                "Skipped: comment /review to get a review"
            }
            Self::MergeGroup(number) => &format!("Same result as #{number}"),
            Self::StillBlocked(Skip::PausedHere) => {
                "Paused, with a blocking finding still open. Comment /resume"
            }
            Self::StillBlocked(_) => "Not reviewed, and a blocking finding is still open",
            Self::StillDrafted(_) => "Not reviewed, and an earlier review was not published",
            Self::StillIncomplete(_) => "Not fully reviewed. Comment /review",
            Self::SharedHead(number) => {
                &format!("Same result as #{number}, which has this commit too")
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
