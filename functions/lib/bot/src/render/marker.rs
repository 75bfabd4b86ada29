//! The hidden first line by which the bot knows its own posts again.

use std::fmt;

use nitless_core::model::Task;

use super::markdown::Markdown;

/// What a post of ours is. It displays as an HTML comment, which readers do not see.
///
/// Only a body's first line counts, and that line is always ours, so a marker inside quoted code
/// marks nothing. Anyone can copy one, though: check the post's author as well.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Marker<'a> {
    /// The summary comment.
    Summary,
    /// The review that carries a round's findings and verdict.
    Review {
        /// The commit that was reviewed.
        head: &'a str,
        /// The pull request's generation at the time.
        generation: u64,
        /// How often a decision had changed the round's findings by then.
        edition: u32,
    },
    /// The comment of counts after the round of this generation.
    Delta(u64),
    /// The reply to the comment with this id.
    Reply(u64),
    /// The inline comment for the finding with this id.
    Finding(&'a str),
    /// The review or the comment that has what a task proposes.
    Answer {
        /// The task.
        task: Task,
        /// The id of the comment that asked for it.
        to: u64,
    },
    /// An inline comment of such a review.
    Suggestion {
        /// The id of the comment that asked for it.
        to: u64,
        /// Its place among the suggestions.
        number: usize,
    },
}

const OPEN: &str = "<!-- nitless:";
const CLOSE: &str = " -->";

impl<'a> Marker<'a> {
    /// The marker that a body opens with.
    pub fn read(body: &'a str) -> Option<Self> {
        let inside = body.lines().next()?.strip_prefix(OPEN)?.strip_suffix(CLOSE)?;
        match *inside.splitn(4, ' ').collect::<Vec<_>>() {
            ["summary"] => Some(Self::Summary),
            ["review", head, generation, edition] => Some(Self::Review {
                head,
                generation: generation.parse().ok()?,
                edition: edition.parse().ok()?,
            }),
            ["delta", generation] => generation.parse().ok().map(Self::Delta),
            ["reply", comment] => comment.parse().ok().map(Self::Reply),
            ["finding", id] => Some(Self::Finding(id)),
            ["answer", task, to] => {
                Some(Self::Answer { task: task.parse().ok()?, to: to.parse().ok()? })
            }
            ["suggestion", to, number] => {
                Some(Self::Suggestion { to: to.parse().ok()?, number: number.parse().ok()? })
            }
            _ => None,
        }
    }

    /// Whether a body opens with this marker.
    pub fn is_on(self, body: &str) -> bool {
        body.lines().next() == Some(&self.to_string())
    }

    /// A body that opens with this marker.
    pub(super) fn stamp(self, body: &Markdown) -> String {
        format!("{self}\n{body}\n")
    }
}

/// The name of the reviewer that a post is by, which one that has a name puts in the second line.
pub(crate) fn signer(body: &str) -> Option<&str> {
    body.lines().nth(1)?.strip_prefix(OPEN)?.strip_prefix("by ")?.strip_suffix(CLOSE)
}

/// A post that has its marker, with such a name.
pub(crate) fn signed(body: String, name: Option<&str>) -> String {
    match name {
        Some(name) => body.replacen('\n', &format!("\n{OPEN}by {}{CLOSE}\n", word(name)), 1),
        None => body,
    }
}

impl fmt::Display for Marker<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(OPEN)?;
        match self {
            Self::Summary => write!(f, "summary"),
            Self::Review { head, generation, edition } => {
                write!(f, "review {} {generation} {edition}", word(head))
            }
            Self::Delta(generation) => write!(f, "delta {generation}"),
            Self::Reply(comment) => write!(f, "reply {comment}"),
            Self::Finding(id) => write!(f, "finding {}", word(id)),
            Self::Answer { task, to } => write!(f, "answer {task} {to}"),
            Self::Suggestion { to, number } => write!(f, "suggestion {to} {number}"),
        }?;
        f.write_str(CLOSE)
    }
}

/// An id or a commit, without anything that could end the comment or the line.
fn word(text: &str) -> String {
    text.chars().filter(|c| c.is_ascii_alphanumeric() || "-_".contains(*c)).take(64).collect()
}
