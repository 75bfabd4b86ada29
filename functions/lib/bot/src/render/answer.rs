//! Renders the result of a task.

use std::time::Duration;

use askama::Template;
use nitless_core::Task;
use nitless_engine::report::proposal::{Suggestion, TestFile};
use nitless_engine::tasks::table::definition;
use nitless_engine::{FileStatus, Proposal};

use super::markdown::{self, Markdown};
use super::section::{self, Section};
use super::summary::{POST_BYTES, Row, rows};
use super::{Application, Marker, finding, receipt};

/// The result of a task such as `/describe` or `/improve`, with the facts that decide how it is shown.
#[derive(Debug, Clone, Copy)]
pub struct Answer<'a> {
    pub proposal: &'a Proposal,
    /// Whether the proposed text was written into the pull request's description. `None` if nobody asked for that.
    pub application: Option<&'a Application>,
    /// Whether the readers can give commands such as `/describe apply`.
    pub has_commands: bool,
    /// The commit that the task read. `None` for uncommitted work or a diff with no commit.
    pub commit: Option<&'a str>,
    pub elapsed: Duration,
    /// Whether the pull request's head has changed since the task read it.
    pub is_stale: bool,
    /// How many of the task's suggestions were left out because an open finding is on the same lines.
    pub raised: usize,
    /// Whether the task's suggestions get inline comments where possible. If false, all are in the body of the post.
    pub has_comments: bool,
}

impl<'a> Answer<'a> {
    /// Renders the task's whole result as one Markdown document.
    pub fn markdown(self) -> String {
        format!("{}\n", Page::new(self))
    }

    /// Renders the body of the review or comment that carries the task's result, within the forge's limits.
    pub(crate) fn post(self, marker: Marker<'_>) -> String {
        let mut page = Page::new(self);
        let size = markdown::fill(&page).0.len();
        let mut sections = [&mut page.blocks, &mut page.uncovered, &mut page.notes];
        if size > POST_BYTES {
            let frame = size.saturating_sub(sections.iter().map(|it| it.size()).sum());
            section::fit(&mut sections, POST_BYTES.saturating_sub(frame));
        }
        marker.stamp(&markdown::fill(&page))
    }

    /// Renders an inline comment for each of the task's suggestions that can have one. `to` is the ID of the comment
    /// that asked for the task.
    pub(crate) fn comments(self, to: u64) -> impl Iterator<Item = (&'a Suggestion, String)> {
        self.proposal.suggestions.iter().enumerate().filter_map(move |(number, suggestion)| {
            let comment = Comment { suggestion, block: self.committable(suggestion)? };
            Some((suggestion, Marker::Suggestion { to, number }.stamp(&markdown::fill(&comment))))
        })
    }

    fn committable(self, suggestion: &Suggestion) -> Option<Markdown> {
        let is_inline = suggestion.inline && self.has_comments;
        if is_inline { markdown::suggestion(&suggestion.replacement) } else { None }
    }
}

/// Renders the fix that a reply offered, as the body of a review and its one inline comment. `None` if the fix cannot
/// be shown exactly.
pub(crate) fn reply_fix(suggestion: &Suggestion, marker: Marker<'_>) -> Option<(String, String)> {
    let comment = Comment { suggestion, block: markdown::suggestion(&suggestion.replacement)? };
    let body = markdown::line("Here is the fix from the reply, ready to commit.");
    Some((marker.stamp(&body), marker.stamp(&markdown::fill(&comment))))
}

/// The text that replaces a task's posted result once there is a newer one: its marker line, and a note that says so.
pub(crate) fn replaced(post: &str) -> String {
    format!("{}\nA newer answer has replaced this one.", post.lines().next().unwrap_or_default())
}

#[derive(Template)]
#[template(path = "answer.md")]
struct Page<'a> {
    answer: Answer<'a>,
    proposal: &'a Proposal,
    /// How many of a task's suggestions are posted as inline comments.
    inline: usize,
    /// The list in a task's result post: the suggestions that get no inline comment, and any generated test files.
    blocks: Section,
    uncovered: Section,
    notes: Section,
    receipt: Markdown,
}

impl<'a> Page<'a> {
    fn heading(&self) -> &'static str {
        definition(self.proposal.task).heading
    }

    fn new(answer: Answer<'a>) -> Self {
        let Answer { proposal, commit, elapsed, .. } = answer;
        let (inline, rest): (Vec<_>, Vec<_>) =
            proposal.suggestions.iter().partition(|it| answer.committable(it).is_some());
        let blocks =
            rest.into_iter().map(Block::Suggestion).chain(proposal.tests.iter().map(Block::Tests));
        let blocks = blocks.map(|block| markdown::item(&markdown::fill(&Item { block })));
        let noun = if proposal.tests.is_empty() { "suggestion" } else { "file" };
        let mut uncovered: Vec<_> =
            proposal.files.iter().filter(|it| it.status != FileStatus::Reviewed).collect();
        uncovered.sort_by_key(|file| !file.status.is_unread());
        Self {
            answer,
            proposal,
            inline: inline.len(),
            blocks: Section::new(noun, blocks),
            uncovered: rows(
                "file",
                uncovered.into_iter().map(|file| Row::unread(file, proposal.cause.as_deref())),
            ),
            notes: rows("note", proposal.notes.iter().map(|note| Row::Note(note))),
            receipt: receipt::line(commit, &proposal.model, proposal.usage, elapsed),
        }
    }
}

enum Block<'a> {
    Suggestion(&'a Suggestion),
    Tests(&'a TestFile),
}

#[derive(Template)]
#[template(path = "answer-item.md")]
struct Item<'a> {
    block: Block<'a>,
}

#[derive(Template)]
#[template(path = "suggestion.md")]
struct Comment<'a> {
    suggestion: &'a Suggestion,
    block: Markdown,
}

pub(super) fn place(Suggestion { path, start_line, line, .. }: &Suggestion) -> Markdown {
    markdown::code(format_args!("{path}:{}", finding::span(*start_line, *line)))
}
