//! The actions that make up one atomic write, and the limits on them.
//!
//! The limits are a little below DynamoDB's, to leave room for a store's own attributes. Every store enforces them, so
//! what works on one works on all.

use std::collections::HashSet;

use crate::{Content, Key, Revision, StoreError};

/// The most bytes in the body of one stored item.
pub const MAX_BODY_BYTES: usize = 384 * 1024;
/// The most puts and deletes in one write to the store.
pub const MAX_ACTIONS: usize = 100;
/// The most bytes of keys and bodies, added up, in one write to the store.
pub const MAX_WRITE_BYTES: usize = 3_900_000;

/// One put or delete in an atomic write to the store.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Action {
    pub key: Key,
    pub change: Change,
    /// What must be true of the stored item with this key. If it is not, the whole write fails.
    pub condition: Condition,
}

impl Action {
    /// An action that creates a stored item, or replaces all of its content.
    pub fn put(key: Key, content: Content, condition: Condition) -> Self {
        Self { key, change: Change::Put(content), condition }
    }

    /// An action that removes a stored item, if there is one.
    pub fn delete(key: Key, condition: Condition) -> Self {
        Self { key, change: Change::Delete, condition }
    }
}

/// What an [`Action`] does to a stored item: put it or delete it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Change {
    Put(Content),
    Delete,
}

/// What must be true of a stored item for a write to go ahead.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Condition {
    Any,
    /// The write goes ahead only if the store has no item with this key.
    Absent,
    /// The write goes ahead only if the stored item exists and has this version tag.
    Revision(Revision),
}

impl Condition {
    /// The condition that a stored item has not changed since a read: it has the version tag `read`, or for `None` is
    /// still absent.
    pub fn unchanged(read: Option<Revision>) -> Self {
        read.map_or(Self::Absent, Self::Revision)
    }
}

/// Fails if a write breaks a size limit of the store, has a key with an empty part, or has one key twice. A store calls
/// this before it writes.
pub fn check_write(actions: &[Action]) -> Result<(), StoreError> {
    let refuse = |why| Err(StoreError::Refused(why));
    if actions.len() > MAX_ACTIONS {
        let count = actions.len();
        return refuse(format!("a write has {count} actions, and the limit is {MAX_ACTIONS}"));
    }
    let mut keys = HashSet::new();
    let mut total = 0;
    for Action { key, change, .. } in actions {
        key.check()?;
        if !keys.insert(key) {
            return refuse(format!("a write has two actions on {key}"));
        }
        let bytes = match change {
            Change::Put(content) => content.body.len(),
            Change::Delete => 0,
        };
        if bytes > MAX_BODY_BYTES {
            return refuse(format!("{key} has {bytes} bytes, and the limit is {MAX_BODY_BYTES}"));
        }
        total += key.partition.len() + key.sort.len() + bytes;
    }
    if total > MAX_WRITE_BYTES {
        return refuse(format!("a write has {total} bytes, and the limit is {MAX_WRITE_BYTES}"));
    }
    Ok(())
}
