//! A finished review, with what the bot knows about it besides the report.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use nitless_engine::Report;
use nitless_engine::ledger::Entry;
use url::Url;

use super::{CheckText, Marker, summary, verdict};

/// A finished review, ready to be rendered. Start from [`Round::new`].
#[derive(Debug, Clone)]
pub struct Round<'a> {
    /// What the review found.
    pub report: &'a Report,
    /// How long the review took.
    pub elapsed: Duration,
    /// The commit that was reviewed. `None` for uncommitted work or a bare diff.
    pub commit: Option<&'a str>,
    /// The addresses that the summary links to.
    pub links: Links,
    /// Whether the bot only advises, and so neither blocks nor approves.
    pub advisory: bool,
    /// Why CI holds the verdict, if it does. Only a clean review shows this.
    pub hold: Option<Hold>,
    /// Whether the bot approved, or why not. Only a clean review shows this.
    pub approval: Option<Approval>,
    /// What readers have to know about how the review was published.
    pub notices: Vec<Notice>,
    /// The findings that are no longer open, each with the commit at which it closed.
    pub closed: Vec<(&'a Entry, &'a str)>,
    /// The bytes of the summary comment that are reserved for the embedded state.
    pub reserved: usize,
}

/// The addresses of a round's posts and files.
#[derive(Debug, Clone, Default)]
pub struct Links {
    /// The inline comments that were really posted, by finding ID. The summary links to these,
    /// and prints every other finding in full.
    pub comments: BTreeMap<String, Url>,
    /// The reviewed commit's files, such as `https://github.com/owner/repo/blob/<commit>`.
    pub files: Option<Url>,
    /// The summary comment.
    pub summary: Option<Url>,
}

/// Why CI holds a clean review's verdict.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Hold {
    /// CI is still running.
    Pending,
    /// CI has failed.
    Failing,
    /// The state of CI could not be read.
    Unreadable,
}

/// Whether the bot approved a clean review, or why not.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Approval {
    /// The bot approved.
    Given,
    /// Not approved, because `REVIEW_APPROVE` is `never`.
    SwitchedOff,
    /// Not approved, because `REVIEW_APPROVE` is `writers` and the author cannot push.
    AuthorCannotPush,
    /// Not approved, because an ignored, binary or linked file or a submodule changed.
    UnseenContent,
    /// Not approved, because the author has settled a blocker themselves.
    SelfCleared,
    /// Not approved, because a reviewer with another name on the same account requests changes.
    SiblingBlocks,
    /// Not approved, because an untrusted job made the report.
    Untrusted,
}

/// A note in the summary about how the review was published.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Notice {
    /// The forge refused to dismiss our earlier approval, with this message.
    ApprovalStands(String),
    /// The forge refused to dismiss our earlier request for changes, with this message.
    BlockStands(String),
    /// The forge refused the inline comments, with this message.
    CommentsRefused(String),
    /// The forge refused the whole review, with this message.
    ReviewRefused(String),
    /// The repository does not let a CI job approve.
    JobMayNotApprove,
    /// CI would hold the verdict, but `REVIEW_CI_GATING` only warns.
    CiNotGreen(Hold),
    /// The review was incomplete, and will be retried at this time.
    Retry(Timestamp),
    /// The writer with this login has overridden the check, for this reason.
    Overridden(String, String),
    /// The writer with this login has published the review from a draft, and discarded this many findings.
    Drafted(String, usize),
    /// The review is by the reviewer with this name.
    Named(String),
    /// This many findings did not fit in the state that the summary embeds.
    FindingsDropped(usize),
}

impl<'a> Round<'a> {
    /// Makes a round from only a report and its duration.
    pub fn new(report: &'a Report, elapsed: Duration) -> Self {
        Self {
            report,
            elapsed,
            commit: None,
            links: Links::default(),
            advisory: false,
            hold: None,
            approval: None,
            notices: Vec::new(),
            closed: Vec::new(),
            reserved: 0,
        }
    }

    /// The summary as a document of its own: no marker, and every finding and file.
    pub fn markdown(&self) -> String {
        summary::document(self)
    }

    /// The summary comment, which opens with [`Marker::Summary`].
    pub fn summary(&self) -> String {
        Marker::Summary.stamp(&summary::post(self))
    }

    /// The short body of a review, which opens with `marker`.
    pub fn review(&self, marker: Marker<'_>) -> String {
        marker.stamp(&verdict::review(self))
    }

    /// What the concluded check run says.
    pub fn check(&self) -> CheckText {
        CheckText { title: verdict::headline(self), summary: summary::post(self).0 }
    }
}
