//! Why a message was not handled.

use std::fmt::Display;

use nitless_core::redact::Redactor;
use nitless_events::QueueError;
use nitless_forge::InvalidName;
use nitless_store::{Key, StoreError};

/// Why a message was not handled, and should be delivered again. A failure of the forge or the
/// model is none of these: it becomes part of the pull request's state.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The store failed, or another writer got there first.
    #[error(transparent)]
    Store(#[from] StoreError),
    /// A queue failed.
    #[error(transparent)]
    Queue(#[from] QueueError),
    /// The message names a repository that cannot exist.
    #[error(transparent)]
    Name(#[from] InvalidName),
    /// A later release wrote a record, which is left as it is.
    #[error("{key} has format {found}, which is newer than this release of Nitless")]
    NewerRecord {
        /// Where it is.
        key: Key,
        /// Its format.
        found: u32,
    },
    /// A record is missing or is not what its key says. Its text is left out of the message.
    #[error("{0} is missing or damaged")]
    BadRecord(Key),
}

/// The most of an error's text that is kept.
const MAX_CAUSE_CHARS: usize = 1000;

/// An error's text, fit to be stored, posted or logged.
pub(crate) fn cause(redactor: &Redactor, error: &dyn Display) -> String {
    redactor.text(&error.to_string()).chars().take(MAX_CAUSE_CHARS).collect()
}

/// The same, where no repository's own patterns are at hand.
pub(crate) fn redacted_message(error: &dyn Display) -> String {
    cause(&Redactor::default(), error)
}
