//! A finished review, with what the bot knows about it besides the report.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use nitless_engine::Report;
use nitless_engine::ledger::Entry;
use url::Url;

use super::{CheckText, Marker, summary, verdict};

/// A finished review, ready to be put into words. Start from [`Round::new`].
#[derive(Debug, Clone)]
pub struct Round<'a> {
    /// What the review found.
    pub report: &'a Report,
    /// How long it took.
    pub elapsed: Duration,
    /// The commit that it read; none for uncommitted work or a bare diff.
    pub commit: Option<&'a str>,
    /// Where its parts can be seen.
    pub links: Links,
    /// Whether the bot only advises, and so neither blocks nor approves.
    pub advisory: bool,
    /// What CI holds up. Only a clean review shows it.
    pub hold: Option<Hold>,
    /// Whether the bot approved, or why not. Only a clean review shows it.
    pub approval: Option<Approval>,
    /// What went wrong in publishing.
    pub notices: Vec<Notice>,
    /// The findings that are no longer open, each with the commit at which it closed.
    pub closed: Vec<(&'a Entry, &'a str)>,
    /// The bytes of the summary comment that something else needs.
    pub reserved: usize,
}

/// Where the parts of a round can be seen.
#[derive(Debug, Clone, Default)]
pub struct Links {
    /// The inline comments that were really posted, by finding id. The summary links to these,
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
    /// It is still running.
    Pending,
    /// It has failed.
    Failing,
    /// Its state could not be read.
    Unreadable,
}

/// Whether a clean review came with an approval.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Approval {
    /// It did.
    Given,
    /// No: `REVIEW_APPROVE` is `never`.
    SwitchedOff,
    /// No: `REVIEW_APPROVE` is `writers`, and the author cannot push.
    AuthorCannotPush,
    /// No: an ignored, binary or linked file or a submodule changed.
    UnseenContent,
    /// No: the author has settled a blocker themselves.
    SelfCleared,
    /// No: a reviewer with another name on the same account asks for changes.
    SiblingBlocks,
    /// No: the report was made by a job that is not trusted.
    Untrusted,
}

/// Something about publishing, which a reader has to know.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Notice {
    /// The forge would not dismiss our earlier approval, in these words.
    ApprovalStands(String),
    /// The forge would not dismiss our earlier request for changes, in these words.
    BlockStands(String),
    /// The forge would not take the inline comments, in these words.
    CommentsRefused(String),
    /// The forge would not take the review at all, in these words.
    ReviewRefused(String),
    /// The repository does not let a CI job approve.
    JobMayNotApprove,
    /// CI would hold the verdict, but `REVIEW_CI_GATING` only warns.
    CiNotGreen(Hold),
    /// The review fell short, and will be made again at this time.
    Retry(Timestamp),
    /// The writer with this login has passed the check, for this reason.
    Overridden(String, String),
    /// The writer with this login has published it from a draft, without so many of its findings.
    Drafted(String, usize),
    /// The review is by the reviewer with this name.
    Named(String),
    /// The summary has no room to remember so many findings.
    Forgetful(usize),
}

impl<'a> Round<'a> {
    /// A round of which only the report and its duration are known.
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
