//! A repository's model answers, in the store.

use std::time::Duration;

use async_trait::async_trait;
use nitless_engine::Journal;
use nitless_engine::journal::{JournalError, Key};
use nitless_store::Store;

use super::{encode, get, put};
use crate::Clock;

const RETENTION: Duration = Duration::from_hours(7 * 24);

/// The journal of one repository.
pub(crate) struct StoredJournal<'a> {
    pub store: &'a dyn Store,
    pub repository_id: u64,
    pub clock: &'a Clock,
}

impl StoredJournal<'_> {
    fn address(&self, key: Key) -> nitless_store::Key {
        nitless_store::Key::new(format!("journal#{}#{key}", self.repository_id), "answer")
    }
}

#[async_trait]
impl Journal for StoredJournal<'_> {
    async fn get(&self, key: Key) -> Result<Option<String>, JournalError> {
        get(self.store, &self.address(key)).await.map_err(|error| JournalError(error.to_string()))
    }

    async fn put(&self, key: Key, entry: &str) -> Result<(), JournalError> {
        let content = encode(&entry, Some(self.clock.now() + RETENTION));
        let result = put(self.store, self.address(key), content).await;
        result.map_err(|error| JournalError(error.to_string()))
    }
}
