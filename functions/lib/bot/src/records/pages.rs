//! Values that may be larger than an item, kept as numbered pages below a key.

use jiff::Timestamp;
use nitless_store::{Action, Condition, Item, Key, MAX_BODY_BYTES, MAX_WRITE_BYTES, Store};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{decode, encode};
use crate::error::Error;

/// The most bytes in one piece of a large stored value. A piece is JSON inside a JSON string, which at worst doubles
/// it.
const PAGE_BYTES: usize = MAX_BODY_BYTES / 3;
/// How many pieces of a large stored value go into one store write. This many always fit.
const PAGES_PER_WRITE: usize = MAX_WRITE_BYTES / MAX_BODY_BYTES;

/// The store key of one part of a large value: `key` with `#` and `part` appended.
pub(super) fn below(key: &Key, part: &str) -> Key {
    Key::new(&key.partition, format!("{}#{part}", key.sort))
}

fn page_key(key: &Key, number: usize) -> Key {
    below(key, &format!("{number:06}"))
}

/// Splits a large value into pieces, and returns the store writes for them. The writes fail if the pieces exist
/// already.
pub(crate) fn split(
    key: &Key,
    value: &impl Serialize,
    expires_at: impl Into<Option<Timestamp>>,
) -> Vec<Action> {
    let expires_at = expires_at.into();
    let text = encode(value, None).body;
    let mut rest = text.as_str();
    let mut pages = Vec::new();
    while !rest.is_empty() {
        let page;
        (page, rest) = rest.split_at(rest.floor_char_boundary(PAGE_BYTES));
        let key = page_key(key, pages.len());
        pages.push(Action::put(key, encode(&page, expires_at), Condition::Absent));
    }
    pages
}

/// Sends the writes for a large value's pieces to the store, in groups that fit its size limit for one write.
pub(crate) async fn write(store: &dyn Store, pages: &[Action]) -> Result<(), Error> {
    for batch in pages.chunks(PAGES_PER_WRITE) {
        store.write(batch.to_vec()).await?;
    }
    Ok(())
}

/// Reads a large value that was stored in pieces under `key`, if there is one.
pub(crate) async fn get<T: DeserializeOwned>(
    store: &dyn Store,
    key: &Key,
) -> Result<Option<T>, Error> {
    Ok(read(store, key).await?.pop())
}

/// When the large value under `key` expires. `None` if there is no such value, or if it never expires.
pub(super) async fn expiry(store: &dyn Store, key: &Key) -> Result<Option<Timestamp>, Error> {
    Ok(store.get(&page_key(key, 0)).await?.and_then(|page| page.content.expires_at))
}

/// Reads all the large values that were stored in pieces under `key` or under its parts (see [`below`]), in key order.
pub(super) async fn read<T: DeserializeOwned>(
    store: &dyn Store,
    key: &Key,
) -> Result<Vec<T>, Error> {
    fn value_key(page: &Item) -> Option<&str> {
        Some(page.key.sort.rsplit_once('#')?.0)
    }
    let items = store.query(&key.partition, &below(key, "").sort).await?;
    let join = |pages: &[Item]| {
        let mut whole = pages[0].clone();
        whole.content.body = pages.iter().map(decode::<String>).collect::<Result<_, _>>()?;
        decode(&whole)
    };
    items.chunk_by(|a, b| value_key(a) == value_key(b)).map(join).collect()
}
