//! All the text that the bot posts, as pure functions of a report and a few plain facts.
//!
//! The sentences are in this crate's `templates`. Whatever a model, an author or a server wrote
//! reaches them only through the `markdown` module, which makes it inert and bounds its size.

mod answer;
mod check;
mod description;
mod finding;
mod markdown;
mod marker;
mod receipt;
mod reply;
mod round;
mod section;
mod summary;
mod verdict;

pub use answer::Answer;
pub(crate) use answer::{replaced, reply_fix};
pub(crate) use check::Check;
pub use check::CheckText;
pub use description::Application;
pub(crate) use description::with_description;
pub(crate) use finding::{CommentStyle, Fix, inline_comment, with_status};
pub use markdown::{DisabledSyntax, disabled_syntax};
pub use marker::Marker;
pub(crate) use marker::{reviewer_name, with_reviewer_name};
pub(crate) use reply::{DirectiveResult, FailedFix, OfferedFix, Reply, SuppressionRow};
pub use round::{Channel, Links, Notice, Round};
pub(crate) use verdict::outdated;

use nitless_engine::Status;

pub use crate::verdict::{Approval, Hold};

/// Turns untrusted text into the safe Markdown that a comment would show.
pub fn prose(text: &str) -> String {
    markdown::prose(text).0
}

/// The answer to `/help`, for a bot that is mentioned as `@name`.
pub fn help(name: &str) -> String {
    Reply::Help.text(name, Marker::Reply(0))
}

/// The sentence that says what closed a finding. It is empty for an open finding.
pub fn closing_reason(status: &Status) -> String {
    finding::status(status, "").0
}

/// Why the bot dismisses an earlier review of its own. It displays as the dismissal's message.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display)]
pub enum Dismissal {
    /// The dismissed review was an approval, and the pull request has since had a push or a change of base.
    #[strum(to_string = "The pull request has changed since this approval.")]
    Moved,
    /// The dismissed review was an approval, and a later round did not approve or produced no report.
    #[strum(to_string = "A later review did not approve.")]
    NotRepeated,
    /// The dismissed review requested changes, and all blocking findings are now closed.
    #[strum(to_string = "All blocking findings are closed.")]
    Unblocked,
    /// The dismissed review requested changes, and the settings now say that reviews only comment.
    #[strum(
        to_string = "Nitless now only comments in this repository, and does not block a merge."
    )]
    Advisory,
}

#[cfg(test)]
mod tests;
