//! The durable key-value store that holds all state.
//!
//! The store is simple on purpose: it keeps opaque text under keys, and changes it atomically on conditions. What the
//! text means, and every rule about who may write when, belongs to the caller. So those rules exist once, however many
//! stores there are.

mod item;
mod write;

use async_trait::async_trait;
pub use item::{Content, Item, Key, Revision};
use jiff::Timestamp;
pub use write::{
    Action, Change, Condition, MAX_ACTIONS, MAX_BODY_BYTES, MAX_WRITE_BYTES, check_write,
};

/// A key-value store. An item past its `expires_at` is absent for every method and every condition, even if its bytes
/// have not been deleted yet.
#[async_trait]
pub trait Store: Send + Sync {
    /// Reads the stored item with this key, or `None` if there is none. The read sees every completed write.
    async fn get(&self, key: &Key) -> Result<Option<Item>, StoreError>;

    /// Applies all of the puts and deletes or none, and returns the new version tag of the items that were put.
    async fn write(&self, actions: Vec<Action>) -> Result<Revision, StoreError>;

    /// Reads every item of a partition whose sort key starts with `prefix`, in the byte order of the sort keys. It sees
    /// every write that has returned, but may see only a part of a write that runs at the same time.
    async fn query(&self, partition: &str, prefix: &str) -> Result<Vec<Item>, StoreError> {
        self.range(partition, prefix, "", usize::MAX).await
    }

    /// Reads up to `limit` items of a partition whose sort key starts with `prefix`, in order, from the sort key
    /// `prefix` + `from`. Its cost does not depend on the rest of the partition.
    async fn range(
        &self,
        partition: &str,
        prefix: &str,
        from: &str,
        limit: usize,
    ) -> Result<Vec<Item>, StoreError>;

    /// Reads up to `limit` items whose `due_at` is `now` or earlier, the longest overdue first.
    /// An item written a moment ago may be missed until the next call.
    async fn due(&self, now: Timestamp, limit: usize) -> Result<Vec<Item>, StoreError>;
}

/// Why the store did not do as asked.
#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    /// The write's condition on the stored item with this key was not met, so nothing was written. Read the item again
    /// before another try.
    #[error("{0} was changed by another writer")]
    Conflict(Key),
    /// The request to the store is invalid, as when it breaks a size limit or has an empty key, so a retry cannot help.
    #[error("the store refuses this request: {0}")]
    Refused(String),
    /// The store could not be reached, or failed. A write may or may not have been applied.
    #[error("the store failed")]
    Failed(#[source] Box<dyn std::error::Error + Send + Sync>),
}

impl StoreError {
    /// Wraps a failure of the database behind the store.
    pub fn failed(cause: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Self {
        Self::Failed(cause.into())
    }
}
