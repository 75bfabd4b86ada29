//! The items that the store holds, and their keys.

use jiff::Timestamp;
use uuid::Uuid;

use crate::StoreError;

const MAX_PARTITION_BYTES: usize = 2048;
const MAX_SORT_BYTES: usize = 1024;

/// The key of an item in the store: a partition and a sort key. Neither may be empty.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, derive_more::Display)]
#[display("{partition}/{sort}")]
pub struct Key {
    /// The first part of a stored item's key. A query reads the items of one partition. At most 2,048 bytes.
    pub partition: String,
    /// The second part of a stored item's key, which orders the items of a partition. At most 1,024 bytes.
    pub sort: String,
}

impl Key {
    pub fn new(partition: impl Into<String>, sort: impl Into<String>) -> Self {
        Self { partition: partition.into(), sort: sort.into() }
    }

    /// Fails if a part of the key is empty or too long.
    pub fn check(&self) -> Result<(), StoreError> {
        if self.sort.is_empty() {
            return Err(StoreError::Refused("a sort key is empty".into()));
        }
        Self::check_prefix(&self.partition, &self.sort)
    }

    /// Fails if the partition is empty, or if it or the prefix of a sort key is too long.
    pub fn check_prefix(partition: &str, prefix: &str) -> Result<(), StoreError> {
        let why = match (partition.len(), prefix.len()) {
            (0, _) => "a partition key is empty".into(),
            (bytes, _) if bytes > MAX_PARTITION_BYTES => {
                format!("a partition key has {bytes} bytes, and the limit is {MAX_PARTITION_BYTES}")
            }
            (_, bytes) if bytes > MAX_SORT_BYTES => {
                format!("a sort key has {bytes} bytes, and the limit is {MAX_SORT_BYTES}")
            }
            _ => return Ok(()),
        };
        Err(StoreError::Refused(why))
    }
}

/// Identifies one version of an item. It is random rather than a count, so an item that was deleted and put again never
/// has a revision that it had before.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Revision(String);

impl Revision {
    /// A new random version tag for a stored item. Only a store makes one: callers get theirs from a read or a write.
    pub fn fresh() -> Self {
        Self(Uuid::new_v4().to_string())
    }

    /// Rebuilds an item's version tag from the `text` that a store saved for it.
    pub fn stored(text: String) -> Self {
        Self(text)
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

/// The parts of a stored item that the caller sets: its text, its timer and its expiry.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Content {
    /// The stored item's text, which the store does not interpret. At most [`MAX_BODY_BYTES`](crate::MAX_BODY_BYTES).
    pub body: String,
    /// The time from which [`Store::due`](crate::Store::due) lists the item. Kept to the millisecond.
    pub due_at: Option<Timestamp>,
    /// The time, by the system's clock, from which the store treats the item as deleted. It is stored in whole seconds.
    pub expires_at: Option<Timestamp>,
}

impl Content {
    /// The content of a stored item with this body, no `due_at` timer and no expiry.
    pub fn new(body: impl Into<String>) -> Self {
        Self { body: body.into(), due_at: None, expires_at: None }
    }
}

/// One item as it was read from the store: its key, its version tag and its content.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Item {
    pub key: Key,
    /// The stored item's version tag, for the [`Condition`](crate::Condition) of a later write.
    pub revision: Revision,
    pub content: Content,
}
