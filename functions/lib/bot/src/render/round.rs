//! A finished review, with what the bot knows about it besides the report.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use nitless_engine::{Entry, Report};
use url::Url;

use super::{Approval, Hold};
use crate::state::PublishWarning;

/// A finished review, ready to be rendered. Start from [`Round::new`].
#[derive(Debug, Clone)]
pub struct Round<'a> {
    pub report: &'a Report,
    pub elapsed: Duration,
    /// The commit that was reviewed. `None` for uncommitted work or a bare diff.
    pub commit: Option<&'a str>,
    pub links: Links,
    pub channel: Channel,
    /// Whether the bot only advises, and so neither blocks nor approves.
    pub advisory: bool,
    /// Why the verdict waits for CI to pass, if it does. Only a clean review shows this.
    pub hold: Option<Hold>,
    /// Whether the bot approved, or why not. Only a clean review shows this.
    pub approval: Option<Approval>,
    /// Notes for the summary about how the review was published, such as a refusal by the forge or a planned retry.
    pub notices: Vec<Notice>,
    /// The findings that are no longer open, each with the commit at which it closed.
    pub closed: Vec<(&'a Entry, &'a str)>,
    /// The bytes of the summary comment that are reserved for the ledger and baseline that a CI job hides in it.
    pub reserved: usize,
}

/// How the readers of a review can answer the bot. It decides which next steps the text offers.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Channel {
    /// The text is printed, and not posted.
    None,
    /// A CI job posts the text. It reads no comments, but its next run sees which threads are resolved.
    CiJob,
    /// The service posts the text, and reads commands. With `in_threads`, it also reads replies to its inline comments.
    Comments { in_threads: bool },
}

impl Channel {
    pub(super) fn has_commands(self) -> bool {
        matches!(self, Self::Comments { .. })
    }

    pub(super) fn has_threads(self) -> bool {
        self == Self::Comments { in_threads: true }
    }
}

/// The URLs that a review's text links to: its inline comments, the summary comment and the reviewed files.
#[derive(Debug, Clone, Default)]
pub struct Links {
    /// The inline comments that were really posted, by finding ID. The summary links to these,
    /// and prints every other finding in full.
    pub comments: BTreeMap<String, Url>,
    /// The base URL of the reviewed commit's files, such as `https://github.com/owner/repo/blob/<commit>`.
    pub files: Option<Url>,
    /// The address of the summary comment.
    pub summary: Option<Url>,
}

/// A note in the summary about how the review was published.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Notice {
    /// The forge refused a part of the review. This is never `PublishWarning::OwnPullRequest`, which gets no note.
    Warning(PublishWarning),
    /// CI has not passed. The verdict does not wait for it, because `REVIEW_CI_GATING` only warns.
    CiNotGreen(Hold),
    /// The review was incomplete, and will be retried at this time.
    Retry(Timestamp),
    /// The person with this login has passed the check with `/override`, for this reason.
    Overridden(String, String),
    /// The person with this login has published the review from the dashboard, and discarded this many findings.
    Drafted(String, usize),
    /// Names the reviewer that wrote the review, for when several reviewers post from one account.
    Named(String),
    /// This many findings did not fit in the ledger that a CI job hides in the summary.
    FindingsDropped(usize),
}

impl<'a> Round<'a> {
    /// Whether somebody has passed the check with `/override`.
    pub(super) fn is_overridden(&self) -> bool {
        self.notices.iter().any(|notice| matches!(notice, Notice::Overridden(..)))
    }

    pub fn new(report: &'a Report, elapsed: Duration) -> Self {
        Self {
            report,
            elapsed,
            commit: None,
            links: Links::default(),
            channel: Channel::None,
            advisory: false,
            hold: None,
            approval: None,
            notices: Vec::new(),
            closed: Vec::new(),
            reserved: 0,
        }
    }
}
