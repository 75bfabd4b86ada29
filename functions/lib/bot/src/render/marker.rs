//! The hidden first line by which the bot recognises its own posts.

use std::fmt;

use nitless_core::Task;

use super::markdown::Markdown;

/// Says which kind of post the bot has made. It displays as an HTML comment, which readers do not see.
///
/// Only a body's first line counts, and that line is always ours, so a marker inside quoted code
/// marks nothing. Anyone can copy one, though: check the post's author as well.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Marker<'a> {
    /// The summary comment.
    Summary,
    /// Marks the review on the forge that holds a round's inline comments and verdict.
    Review {
        /// The commit that was reviewed.
        head: &'a str,
        /// The number of the generation that the review belongs to.
        generation: u64,
        /// How many times the findings changed after the round and before this review was posted, for example because a
        /// person closed one.
        edition: u32,
    },
    /// The follow-up comment with the counts of new, fixed and open findings, for the generation with this number.
    Delta(u64),
    /// The reply to the comment with this ID.
    Reply(u64),
    /// The inline comment for the finding with this ID.
    Finding(&'a str),
    /// The reply that says that a commit has not fixed a finding.
    FailedFix {
        /// The ID of the finding.
        finding: &'a str,
        head: &'a str,
    },
    /// Marks the review or the comment that holds the result of a task such as `/improve`.
    Answer {
        task: Task,
        /// The ID of the comment that asked for the task.
        to: u64,
    },
    /// An inline comment with one suggestion of a task's result, or with the fix that a reply offered.
    Suggestion {
        /// The ID of the comment that asked for the task or the reply.
        to: u64,
        /// The suggestion's index among the suggestions of the task's result.
        number: usize,
    },
}

const OPEN: &str = "<!-- nitless:";
const CLOSE: &str = " -->";

impl<'a> Marker<'a> {
    /// The marker of the fix that the bot offers in its reply to the comment with the ID `to`.
    pub(crate) fn reply_fix(to: u64) -> Self {
        Self::Suggestion { to, number: 0 }
    }

    /// Parses the marker in the first line of a comment's or review's text. `None` if there is none.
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
            ["failed-fix", finding, head] => Some(Self::FailedFix { finding, head }),
            ["answer", task, to] => {
                Some(Self::Answer { task: task.parse().ok()?, to: to.parse().ok()? })
            }
            ["suggestion", to, number] => {
                Some(Self::Suggestion { to: to.parse().ok()?, number: number.parse().ok()? })
            }
            _ => None,
        }
    }

    /// Whether the first line of a comment's or review's text is this marker.
    pub fn is_on(self, body: &str) -> bool {
        body.lines().next() == Some(&self.to_string())
    }

    /// Returns the text of a post: this marker as its first line, and then `body`.
    pub(super) fn stamp(self, body: &Markdown) -> String {
        format!("{self}\n{body}\n")
    }
}

/// Reads the reviewer's name from the second line of a post. `None` if the reviewer has no name.
pub(crate) fn reviewer_name(body: &str) -> Option<&str> {
    body.lines().nth(1)?.strip_prefix(OPEN)?.strip_prefix("by ")?.strip_suffix(CLOSE)
}

/// Inserts the reviewer's name, if there is one, as a hidden line after a post's marker.
pub(crate) fn with_reviewer_name(body: String, name: Option<&str>) -> String {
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
            Self::FailedFix { finding, head } => {
                write!(f, "failed-fix {} {}", word(finding), word(head))
            }
            Self::Answer { task, to } => write!(f, "answer {task} {to}"),
            Self::Suggestion { to, number } => write!(f, "suggestion {to} {number}"),
        }?;
        f.write_str(CLOSE)
    }
}

/// Makes an ID, a commit or a name safe inside a marker, so that it cannot end the HTML comment or the line. Keeps only
/// ASCII letters, digits, `-` and `_`, and at most 64 of them.
fn word(text: &str) -> String {
    text.chars().filter(|c| c.is_ascii_alphanumeric() || "-_".contains(*c)).take(64).collect()
}
