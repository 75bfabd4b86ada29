//! Reads and writes versioned records in the store. [`keys`] says where each record is kept.

#[cfg(test)]
mod tests;

pub(crate) mod baselines;
pub(crate) mod edits;
pub(crate) mod keys;
pub(crate) mod ledger;
pub(crate) mod pages;
pub(crate) mod reports;
pub(crate) mod suppressions;

use std::time::Duration;

use jiff::Timestamp;
use nitless_engine::LastValid;
use nitless_events::PullRef;
use nitless_store::{Action, Condition, Content, Item, Key, Revision, Store, StoreError};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};
use tokio::time::sleep;

pub(crate) use self::edits::Edits;
pub(crate) use self::keys::Repo;
pub(crate) use self::ledger::{Ledger, Record, Since, Update};
use crate::error::Error;
use crate::platform::Platform;
pub(crate) use crate::state::RETENTION;
use crate::state::State;

/// The version of the format of stored records that this release writes, and the newest that it reads.
const VERSION: u32 = 1;

const MAX_CONFLICTS: u32 = 40;
const CONFLICT_PAUSE: Duration = Duration::from_millis(10);

#[derive(Serialize, Deserialize)]
struct Envelope<T> {
    version: u32,
    data: T,
}

/// How many tokens, or how much money, model calls have spent and reserved under one spending limit.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct SpendCounter {
    pub spent: usize,
    pub reserved: usize,
    pub reserved_at: Timestamp,
}

/// Encodes a value for the store, as JSON with the current format version.
pub(crate) fn encode(data: &impl Serialize, expires_at: Option<Timestamp>) -> Content {
    let body = serde_json::to_string(&Envelope { version: VERSION, data })
        .expect("a record holds no map with keys that are not text");
    Content { body, due_at: None, expires_at }
}

/// Decodes the value in an item from the store. Fails if it is damaged, or in the format of a newer Nitless release.
pub(crate) fn decode<T: DeserializeOwned>(item: &Item) -> Result<T, Error> {
    let damaged = |_| Error::BadRecord(item.key.clone());
    let body = &item.content.body;
    let found = serde_json::from_str::<Envelope<IgnoredAny>>(body).map_err(damaged)?.version;
    if found > VERSION {
        return Err(Error::NewerRecord { key: item.key.clone(), found });
    }
    Ok(serde_json::from_str::<Envelope<T>>(body).map_err(damaged)?.data)
}

/// Reads and decodes the value under `key` in the store. `None` if there is none.
pub(crate) async fn get<T: DeserializeOwned>(
    store: &dyn Store,
    key: &Key,
) -> Result<Option<T>, Error> {
    store.get(key).await?.as_ref().map(decode).transpose()
}

pub(crate) async fn state(store: &dyn Store, pull: &PullRef) -> Result<Option<State>, Error> {
    get(store, &keys::state(pull)).await
}

/// Reads the last valid copies of the repository's settings file and of its owner's default settings.
pub(crate) async fn last_valid(store: &dyn Store, pull: &PullRef) -> Result<LastValid, Error> {
    Ok(get(store, &keys::rules(pull)).await?.unwrap_or_default())
}

/// A value from the store with its version tag, so that it is written back only if nobody has changed it since.
pub(crate) struct Versioned<T> {
    pub value: Option<T>,
    pub expires_at: Option<Timestamp>,
    pub revision: Option<Revision>,
    key: Key,
}

impl<T: Serialize + DeserializeOwned> Versioned<T> {
    pub(crate) async fn load(store: &dyn Store, key: Key) -> Result<Self, Error> {
        let item = store.get(&key).await?;
        let value = item.as_ref().map(decode).transpose()?;
        let expires_at = item.as_ref().and_then(|item| item.content.expires_at);
        Ok(Self { value, expires_at, revision: item.map(|item| item.revision), key })
    }

    /// Builds the store write that saves `value`, on condition that nobody has changed the stored value since it was
    /// read.
    pub(crate) fn put(self, value: &T, expires_at: Option<Timestamp>) -> Action {
        Action::put(self.key, encode(value, expires_at), Condition::unchanged(self.revision))
    }
}

/// Builds the store write that sets the value under `key`. Fails if a newer Nitless release wrote the current value.
pub(crate) async fn replace_action(
    store: &dyn Store,
    key: Key,
    content: Content,
) -> Result<Action, Error> {
    let item = store.get(&key).await?;
    item.as_ref().map(decode::<IgnoredAny>).transpose()?;
    Ok(Action::put(key, content, Condition::unchanged(item.map(|item| item.revision))))
}

/// Stores a value under `key`, replacing any other. Fails if a newer Nitless release wrote the current value.
pub(crate) async fn put(store: &dyn Store, key: Key, content: Content) -> Result<(), Error> {
    retry_on_conflict(|| async {
        store.write(vec![replace_action(store, key.clone(), content.clone()).await?]).await?;
        Ok(())
    })
    .await
}

/// Stores a value unless its key has one already, and returns whether it did.
pub(crate) async fn create(store: &dyn Store, key: Key, content: Content) -> Result<bool, Error> {
    match store.write(vec![Action::put(key, content, Condition::Absent)]).await {
        Ok(_) => Ok(true),
        Err(StoreError::Conflict(_)) => Ok(false),
        Err(error) => Err(error.into()),
    }
}

/// Applies `change` to a stored value that many processes share, makes it expire after `kept_for`, and returns what
/// `change` returned. `change` runs again if another process wrote first. Nothing is written if the value stays the
/// same.
pub(crate) async fn update<T, R>(
    platform: &Platform,
    key: &Key,
    kept_for: Duration,
    change: impl Fn(&mut T) -> R,
) -> Result<R, Error>
where
    T: Default + Clone + PartialEq + Serialize + DeserializeOwned,
{
    let expires_at = platform.now() + kept_for;
    retry_on_conflict(|| async {
        let mut stored = Versioned::<T>::load(&*platform.store, key.clone()).await?;
        let before = stored.value.take().unwrap_or_default();
        let mut value = before.clone();
        let result = change(&mut value);
        if value != before {
            platform.store.write(vec![stored.put(&value, Some(expires_at))]).await?;
        }
        Ok(result)
    })
    .await
}

/// Runs `attempt`, a store read and a conditional write, again while another process writes first, up to
/// `MAX_CONFLICTS` times in all. Each conflict means that the other process has made progress.
pub(crate) async fn retry_on_conflict<R, F>(attempt: impl Fn() -> F) -> Result<R, Error>
where
    F: Future<Output = Result<R, Error>>,
{
    retry_on_conflict_if(|_| true, attempt).await
}

/// Runs `attempt`, which reads the store and then writes to it on a condition. Runs it again, up to `MAX_CONFLICTS`
/// times in all, if another process wrote first to a key that `is_shared` accepts.
pub(crate) async fn retry_on_conflict_if<R, F>(
    is_shared: impl Fn(&Key) -> bool,
    attempt: impl Fn() -> F,
) -> Result<R, Error>
where
    F: Future<Output = Result<R, Error>>,
{
    for conflicts in 1..MAX_CONFLICTS {
        match attempt().await {
            Err(Error::Store(StoreError::Conflict(key))) if is_shared(&key) => {
                sleep(CONFLICT_PAUSE * conflicts).await;
            }
            result => return result,
        }
    }
    attempt().await
}
