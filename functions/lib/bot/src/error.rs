//! The error of handling a queue message, and the redaction of error messages.

use std::fmt::Display;

use nitless_core::Redactor;
use nitless_events::QueueError;
use nitless_forge::InvalidName;
use nitless_store::{Key, StoreError};

/// Why a queue message was not handled, and should be delivered again. A failure of the forge or the model is not such
/// an error: it is recorded in the pull request's state.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The store failed, or another process changed the stored record first.
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Queue(#[from] QueueError),
    /// The queue message has a repository name that is not valid.
    #[error(transparent)]
    Name(#[from] InvalidName),
    /// A newer Nitless release stored the record at `key`, in format version `found`, so this release leaves it alone.
    #[error("{key} has format {found}, which is newer than this release of Nitless")]
    NewerRecord { key: Key, found: u32 },
    /// A record is missing or cannot be decoded. The message leaves out the record's text.
    #[error("{0} is missing or damaged")]
    BadRecord(Key),
}

/// Longer error messages are cut to this length.
const MAX_CAUSE_CHARS: usize = 1000;

/// An error's message, redacted and cut short so that it can be stored, posted or logged.
pub(crate) fn redacted_with(redactor: &Redactor, error: &dyn Display) -> String {
    redactor.text(&error.to_string()).chars().take(MAX_CAUSE_CHARS).collect()
}

/// An error's message, cut short and redacted with only the built-in patterns.
pub(crate) fn redacted_message(error: &dyn Display) -> String {
    redacted_with(&Redactor::default(), error)
}
