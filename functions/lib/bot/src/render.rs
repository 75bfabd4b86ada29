//! Every word that the bot posts, as pure functions of a report and a few plain facts.

mod check;
mod marker;
mod round;

use nitless_engine::report::Finding;

pub use check::{Check, CheckText, Skip};
pub use marker::Marker;
pub use round::{Approval, Hold, Links, Notice, Round};

/// The comment to post on a finding's lines. It opens with the finding's marker.
pub fn inline_comment(finding: &Finding) -> String {
    format!("{}\n{} risk\n", Marker::Finding(&finding.id), finding.risk)
}

/// Why the bot dismisses an earlier review of its own. It displays as the dismissal's message.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display)]
pub enum Dismissal {
    /// An approval, after a push or a change of base.
    #[strum(to_string = "The pull request has changed since this approval.")]
    Moved,
    /// An approval that a later round did not repeat.
    #[strum(to_string = "A later review did not approve.")]
    NotRepeated,
    /// A request for changes with nothing left behind it.
    #[strum(to_string = "No blocking finding is open any longer.")]
    Unblocked,
}
