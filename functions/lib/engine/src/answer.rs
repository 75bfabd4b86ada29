//! Reads a model's answers. It accepts text around the JSON and small syntax errors, and checks the content strictly.
//!
//! Each answer is a type that implements [`Answer`]. The schema that the model gets is derived from that type.

mod fields;
mod json;
mod review;
pub(crate) mod schema;
mod verify;

use nitless_core::{Finish, Redactor};
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;

pub(crate) use self::fields::Fields;
pub(crate) use self::review::{
    Claim, FileSummary, Fix, FixStatus, Quotation, ReviewAnswer, RuleQuote, StatedPlace,
};
pub(crate) use self::verify::{CandidateVerdict, Decision, VerifyAnswer};

/// The most characters kept of a title or other short text in a model's answer. A longer one is shortened.
pub(crate) const MAX_TITLE: usize = 200;
/// The most characters kept of a long text in a model's answer, such as a finding's body or a summary.
pub(crate) const MAX_PROSE: usize = 8_000;
/// The most characters kept of a model's short explanation: how the code refutes a comment, or how a change differs
/// from its description.
pub(crate) const MAX_REMARK: usize = 600;

/// A validated and redacted answer to one stage's question. The journal stores it in this form.
///
/// The model writes the fields in the order of their declaration. Mark a field that the model does not write with
/// `#[schemars(skip)]`, and an `Option` that it must not set to null with `#[schemars(required)]`.
pub(crate) trait Answer:
    JsonSchema + Serialize + DeserializeOwned + Default + Send + 'static
{
    /// The name of the JSON field by which an object in a model's reply is recognised as this type of answer.
    const KEY: &'static str;

    /// Reads one JSON object of a reply. Returns `None` if the object is not an answer of this type.
    fn read(fields: &Fields<'_>) -> Option<Self>;

    /// Whether the answer has no items, such as findings. An empty answer may be a quoted example, so it is rejected if
    /// the reply seems to continue after it.
    fn is_empty(&self) -> bool {
        false
    }

    /// Merges in a later answer from the same reply. A model may write a draft and then its final answer, so the
    /// later answer wins where both are about the same thing.
    fn merge(&mut self, later: Self) {
        *self = later;
    }

    /// Whether this answer may cancel an earlier one in the same model reply, so that neither can be trusted.
    fn contradicts(&self, _earlier: &Self) -> bool {
        false
    }

    /// Counts as unreadable each item, such as a finding, that is in the `reply` text but in none of its `answers`.
    fn count_stray_items(_answers: &mut [Self], _reply: &str) {}
}

/// An answer about one batch of a change.
pub(crate) trait BatchAnswer: Answer {
    /// How many items of the answer, such as findings, were not in the requested JSON form.
    fn unreadable(&self) -> usize {
        0
    }

    /// Whether at least one list item of the model's answer, such as a finding, could be parsed.
    fn has_items(&self) -> bool {
        false
    }

    /// Drops the answer's text about the whole batch. Called when the batch is split and each half is asked again.
    fn clear_summary(&mut self) {}

    /// The titles of the answer's valid items, for a prompt that asks the model to repeat the malformed ones. `None` if
    /// no such retry is wanted.
    fn titles_for_retry(&self) -> Option<Vec<&str>> {
        None
    }

    /// Merges in the model's second answer, for which it was asked to repeat its malformed list items.
    fn merge_retry(&mut self, _retry: Self) {}
}

/// Parses a model's reply into an answer, and also returns whether the reply ended in the middle of it. `None` if the
/// reply has no usable answer.
pub(crate) fn parse<A: Answer>(
    reply: &str,
    finish: Finish,
    redactor: &Redactor,
) -> Option<(A, bool)> {
    let found = json::objects(reply, schema::of::<A>(), |object| {
        A::read(&Fields { object: &serde_json::from_str(&object.json).ok()?, redactor })
    });
    let is_all_read = reply.matches(&format!("\"{}\":", A::KEY)).count() <= found.len();
    let (rest, cut) = found.last().map(|found| (found.rest, found.cut))?;
    let mut answers: Vec<_> = found.into_iter().map(|found| found.value).collect();
    if !cut {
        A::count_stray_items(&mut answers, reply);
    }
    let mut answers = answers.into_iter();
    let mut answer = answers.next()?;
    for later in answers {
        if !cut && later.contradicts(&answer) {
            return None;
        }
        answer.merge(later);
    }

    // A model may quote an empty answer as an example, which would look like a clean review. So an empty answer
    // counts only if the reply does not continue after it.
    let continues = match finish {
        Finish::Cut => rest.contains(char::is_alphanumeric),
        _ => {
            rest.trim_start_matches([' ', '`']).starts_with(|c: char| c == ',' || c.is_lowercase())
        }
    };
    (cut || !answer.is_empty() || is_all_read && !continues).then_some((answer, cut))
}

#[cfg(test)]
mod tests;
