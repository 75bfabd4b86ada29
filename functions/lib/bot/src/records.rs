//! Where everything is kept in the store, and in what format.
//!
//! | Partition | Sort key | Writer | Kept for |
//! |---|---|---|---|
//! | `pull#REPO#NUMBER` | `state` | control | 30 days after the close |
//! | | `delivery#ID` | control | `WEBHOOK_DEDUP_TTL` |
//! | | `run#GENERATION#ATTEMPT`, `inputs#GENERATION#…` | worker | 30 days |
//! | | `report#GENERATION#ATTEMPT#…` | worker | 30 days |
//! | `head#REPO#COMMIT` | the pull request's number | control | 30 days after the head moves on |
//! | `repo#REPO` | `rules` | worker | good |
//! | `journal#REPO#KEY` | `answer` | worker | 7 days |

pub(crate) mod journal;
pub(crate) mod pages;
pub(crate) mod reports;

use std::time::Duration;

use jiff::Timestamp;
use nitless_events::{Event, PullRef};
use nitless_forge::Sha;
use nitless_store::{Action, Condition, Content, Item, Key, Store};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};

use crate::Error;

/// The format that this release writes, and the newest that it reads.
const VERSION: u32 = 1;

/// How long what we know of a review outlives it.
pub(crate) const RETENTION: Duration = Duration::from_hours(30 * 24);

#[derive(Serialize, Deserialize)]
struct Record<T> {
    version: u32,
    data: T,
}

/// The content that holds a value.
pub(crate) fn encode(data: &impl Serialize, expires_at: Option<Timestamp>) -> Content {
    let body = serde_json::to_string(&Record { version: VERSION, data })
        .expect("a record holds no map with keys that are not text");
    Content { body, due_at: None, expires_at }
}

/// The value that an item holds.
pub(crate) fn decode<T: DeserializeOwned>(item: &Item) -> Result<T, Error> {
    let damaged = |_| Error::BadRecord(item.key.clone());
    let body = &item.content.body;
    let found = serde_json::from_str::<Record<IgnoredAny>>(body).map_err(damaged)?.version;
    if found > VERSION {
        return Err(Error::NewerRecord { key: item.key.clone(), found });
    }
    Ok(serde_json::from_str::<Record<T>>(body).map_err(damaged)?.data)
}

/// The value under a key.
pub(crate) async fn get<T: DeserializeOwned>(
    store: &dyn Store,
    key: &Key,
) -> Result<Option<T>, Error> {
    store.get(key).await?.as_ref().map(decode).transpose()
}

/// Puts content under a key, whatever was there.
pub(crate) async fn put(store: &dyn Store, key: Key, content: Content) -> Result<(), Error> {
    store.write(vec![Action::put(key, content, Condition::Any)]).await?;
    Ok(())
}

fn of_pull(pull: &PullRef, sort: impl Into<String>) -> Key {
    Key::new(format!("pull#{}#{}", pull.repository_id, pull.number), sort)
}

pub(crate) fn state_key(pull: &PullRef) -> Key {
    of_pull(pull, "state")
}

pub(crate) fn delivery_key(event: &Event) -> Key {
    of_pull(&event.pull, format!("delivery#{}", event.dedup_id()))
}

pub(crate) fn run_key(pull: &PullRef, generation: u64, attempt: u32) -> Key {
    of_pull(pull, format!("run#{generation}#{attempt}"))
}

pub(crate) fn inputs_key(pull: &PullRef, generation: u64) -> Key {
    of_pull(pull, format!("inputs#{generation}"))
}

pub(crate) fn report_key(pull: &PullRef, generation: u64, attempt: u32) -> Key {
    of_pull(pull, format!("report#{generation}#{attempt}"))
}

/// Its partition lists the pull requests that have had a commit as their head.
pub(crate) fn head_key(pull: &PullRef, head: &Sha) -> Key {
    Key::new(format!("head#{}#{head}", pull.repository_id), pull.number.to_string())
}

pub(crate) fn rules_key(pull: &PullRef) -> Key {
    Key::new(format!("repo#{}", pull.repository_id), "rules")
}
