//! The summary: the whole of a round, laid out to fit on one screen.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};

use askama::Template;
use nitless_engine::Entry;
use nitless_engine::report::{Confidence, FileReport, FileStatus, Finding, Prominence, Rejected};

use super::markdown::{self, Markdown};
use super::section::{self, Section};
use super::{Channel, CheckText, Hold, Marker, Notice, Round, finding, receipt, verdict};
use crate::state::PublishWarning;

/// The most bytes in a post. GitHub takes 65,536 characters in a comment and 65,535 bytes in a check's summary. This
/// meets both, and leaves room for the marker and for a line in each section on what was left out.
pub(super) const POST_BYTES: usize = 64_500;
/// The summary shows this many findings, and puts the rest in a collapsed section.
const FINDINGS_IN_VIEW: usize = 10;

impl Round<'_> {
    /// The summary as a document of its own, with every finding and file, and without the hidden first line of a post.
    pub fn markdown(&self) -> String {
        format!("{}\n", Summary::new(self))
    }

    /// The summary comment, which opens with [`Marker::Summary`].
    pub fn summary(&self) -> String {
        Marker::Summary.stamp(&post(self))
    }

    /// The title and summary of the check run for this finished review.
    pub fn check(&self) -> CheckText {
        CheckText { title: verdict::headline(self), summary: post(self).0 }
    }
}

/// Renders the review's summary, dropping rows from its lists if it would exceed the forge's size limit.
fn post(round: &Round<'_>) -> Markdown {
    let mut summary = Summary::new(round);
    let whole = markdown::fill(&summary);
    let room = POST_BYTES.saturating_sub(round.reserved);
    if whole.0.len() <= room {
        return whole;
    }
    let mut sections = summary.by_importance();
    let frame = whole.0.len() - sections.iter().map(|section| section.size()).sum::<usize>();
    section::fit(&mut sections, room.saturating_sub(frame));
    markdown::fill(&summary)
}

#[derive(Template)]
#[template(path = "summary.md")]
struct Summary<'a> {
    round: &'a Round<'a>,
    notices: Section,
    findings: Section,
    more_findings: Section,
    walkthrough: Section,
    minor: Section,
    low_confidence: Section,
    unconfirmed: Section,
    closed: Section,
    rejected: Section,
    unread: Section,
    rules: Section,
    notes: Section,
}

impl<'a> Summary<'a> {
    fn new(round: &'a Round<'a>) -> Self {
        let report = round.report;
        let main = report.shown_as(Prominence::Main).into_iter();
        let (low_confidence, mut findings): (Vec<_>, Vec<_>) =
            main.partition(|it| is_low_confidence(round, it));
        findings.sort_by_key(|finding| Reverse(finding.blocking));
        let more_findings = findings.split_off(findings.len().min(FINDINGS_IN_VIEW));
        let section = |findings: Vec<&Finding>| {
            Section::new("finding", findings.iter().map(|finding| finding::row(round, finding)))
        };

        let read = |file: &&FileReport| file.status == FileStatus::Reviewed;
        let mut described: Vec<_> =
            report.files.iter().filter(|file| read(file) || file.summary.is_some()).collect();
        let order: HashMap<_, _> =
            report.presentation.overview.reading_order.iter().zip(0..).collect();
        described.sort_by_key(|file| order.get(&file.path).copied().unwrap_or(usize::MAX));
        let mut unread: Vec<_> = report.files.iter().filter(|file| !read(file)).collect();
        unread.sort_by_key(|file| Reverse(file.status.is_unread()));

        let closed = round.closed.iter().map(|(entry, commit)| Row::Closed(entry, commit));
        let rules = report.rules.iter().map(|name| markdown::item(&markdown::code(name)));
        Self {
            round,
            notices: rows("notice", round.notices.iter().map(Row::Notice)),
            findings: section(findings),
            more_findings: section(more_findings),
            walkthrough: rows("file", described.into_iter().map(Row::Described)),
            minor: section(report.shown_as(Prominence::Minor)),
            low_confidence: section(low_confidence),
            unconfirmed: section(report.shown_as(Prominence::Unconfirmed)),
            closed: rows("finding", closed),
            rejected: rows("claim", report.rejected.iter().map(Row::Rejected)),
            unread: rows(
                "file",
                unread.into_iter().map(|file| Row::unread(file, report.cause.as_deref())),
            ),
            rules: Section::new("source", rules),
            notes: rows("note", report.notes.iter().map(|note| Row::Note(note))),
        }
    }

    fn has_read_a_file(&self) -> bool {
        self.round.report.files.iter().any(|file| file.status == FileStatus::Reviewed)
    }

    fn walkthrough_title(&self) -> &'static str {
        if self.round.report.presentation.overview.reading_order.is_empty() {
            "Walkthrough"
        } else {
            "Walkthrough, in reading order"
        }
    }

    fn receipt(&self) -> Markdown {
        let Round { commit, report, elapsed, .. } = self.round;
        receipt::line(*commit, &report.model, report.usage, *elapsed)
    }

    fn labels(&self) -> Option<Markdown> {
        let labels = &self.round.report.presentation.overview.labels;
        (!labels.is_empty()).then(|| markdown::names(labels))
    }

    fn diagram(&self) -> Option<Markdown> {
        markdown::diagram(&self.round.report.presentation.overview.mermaid()?)
    }

    /// Renders the summary's prompt that asks a coding agent to fix findings: the blocking ones, or, if none blocks,
    /// all that are shown as main findings. `None` if there are none, or the prompt is switched off.
    fn hand_off(&self) -> Option<Markdown> {
        let report = self.round.report;
        let blocks = report.findings.iter().any(|finding| finding.blocking);
        let mut findings = report.shown_as(Prominence::Main);
        findings.retain(|finding| finding.blocking == blocks);
        (report.presentation.hand_off && !findings.is_empty())
            .then(|| markdown::block(&HandOff { findings }.to_string()))
    }

    fn by_importance(&mut self) -> [&mut Section; 12] {
        [
            &mut self.notices,
            &mut self.findings,
            &mut self.more_findings,
            &mut self.notes,
            &mut self.low_confidence,
            &mut self.unconfirmed,
            &mut self.unread,
            &mut self.minor,
            &mut self.closed,
            &mut self.rejected,
            &mut self.rules,
            &mut self.walkthrough,
        ]
    }
}

/// A prompt that asks a coding agent to fix the findings. It is plain text, so it is posted only in a code block.
#[derive(Template)]
#[template(path = "hand-off.txt")]
struct HandOff<'a> {
    findings: Vec<&'a Finding>,
}

impl HandOff<'_> {
    fn paths(&self) -> BTreeSet<&str> {
        self.findings.iter().map(|finding| finding.path.as_str()).collect()
    }
}

/// Whether the summary puts a finding in its collapsed list for low confidence. It never does if the finding blocks or
/// has an inline comment.
fn is_low_confidence(round: &Round<'_>, finding: &Finding) -> bool {
    finding.confidence == Confidence::Low
        && !finding.blocking
        && !round.links.comments.contains_key(&finding.id)
}

/// One row of a list in the summary, other than the lists of open findings.
pub(super) enum Row<'a> {
    Notice(&'a Notice),
    Described(&'a FileReport),
    Closed(&'a Entry, &'a str),
    Rejected(&'a Rejected),
    /// A file that was not read, with the reason to show for it.
    Unread(&'a FileReport, Option<&'a str>),
    Note(&'a str),
}

impl<'a> Row<'a> {
    /// The row of a file that was not read. A failure that `cause` already gives is not repeated for each file.
    pub(super) fn unread(file: &'a FileReport, cause: Option<&str>) -> Self {
        let is_given = |reason: &str| {
            file.status == FileStatus::Failed
                && cause.is_some_and(|cause| cause.to_lowercase().contains(&reason.to_lowercase()))
        };
        Self::Unread(file, file.reason.as_deref().filter(|reason| !is_given(reason)))
    }
}

#[derive(Template)]
#[template(path = "row.md")]
struct Line<'a> {
    row: Row<'a>,
}

pub(super) fn rows<'a>(noun: &'static str, rows: impl Iterator<Item = Row<'a>>) -> Section {
    Section::new(noun, rows.map(|row| markdown::item(&markdown::fill(&Line { row }))))
}
