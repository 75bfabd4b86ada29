//! The page that asks a person to confirm an action that cannot be undone.

use askama::Template;
use nitless_bot::history::StoredSuppression;

use crate::layout::Layout;

/// An action that needs a confirmation.
pub(super) enum Action {
    DiscardDraft,
    /// Start a draft, although another one waits. `is_edited` says whether people have edited the one that waits.
    ReplaceDraft {
        is_edited: bool,
    },
    RemoveSuppression(Box<StoredSuppression>),
}

/// A question, with a form that carries out the action and a link that cancels it. The layout's title is the question.
#[derive(Template)]
#[template(path = "confirm.html")]
pub(super) struct Confirmation<'a> {
    pub(super) layout: Layout,
    pub(super) action: Action,
    /// The path that the form is sent to.
    pub(super) target: String,
    /// The name and value of each hidden field of the form.
    pub(super) fields: &'a [(&'a str, &'a str)],
    /// The path that the link to cancel leads to.
    pub(super) back: String,
}
