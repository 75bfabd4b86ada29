//! How an item is laid out in the table.
//!
//! | Attribute | Holds |
//! |---|---|
//! | `pk`, `sk` | the key |
//! | `revision`, `body` | text |
//! | `due_pk`, `due_at` | the key of the due index: a constant, and milliseconds since the epoch |
//! | `expires_at` | seconds since the epoch, as the table's time to live wants it |

use std::collections::HashMap;

use aws_sdk_dynamodb::types::AttributeValue;
use jiff::Timestamp;
use nitless_store::{Content, Item, Key, Revision, StoreError};

pub(super) type Attributes = HashMap<String, AttributeValue>;

/// Every item with a timer (`due_at`) has this partition key in the timers' index, so one query lists them in order.
pub(super) const DUE_PARTITION: &str = "due";

pub(super) fn text(text: &str) -> AttributeValue {
    AttributeValue::S(text.to_owned())
}

pub(super) fn number(number: i64) -> AttributeValue {
    AttributeValue::N(number.to_string())
}

pub(super) fn of_key(key: &Key) -> Attributes {
    [("pk".into(), text(&key.partition)), ("sk".into(), text(&key.sort))].into()
}

pub(super) fn of_item(key: &Key, revision: &Revision, content: &Content) -> Attributes {
    let mut attributes = of_key(key);
    attributes.insert("revision".into(), text(revision.as_str()));
    attributes.insert("body".into(), text(&content.body));
    if let Some(at) = content.due_at {
        attributes.insert("due_pk".into(), text(DUE_PARTITION));
        attributes.insert("due_at".into(), number(at.as_millisecond()));
    }
    if let Some(at) = content.expires_at {
        attributes.insert("expires_at".into(), number(at.as_second()));
    }
    attributes
}

pub(super) fn take_key(attributes: &mut Attributes) -> Result<Key, StoreError> {
    Ok(Key::new(take_text(attributes, "pk")?, take_text(attributes, "sk")?))
}

pub(super) fn to_item(mut attributes: Attributes) -> Result<Item, StoreError> {
    Ok(Item {
        key: take_key(&mut attributes)?,
        revision: Revision::stored(take_text(&mut attributes, "revision")?),
        content: Content {
            body: take_text(&mut attributes, "body")?,
            due_at: time(&attributes, "due_at", Timestamp::from_millisecond)?,
            expires_at: time(&attributes, "expires_at", Timestamp::from_second)?,
        },
    })
}

fn take_text(attributes: &mut Attributes, name: &str) -> Result<String, StoreError> {
    match attributes.remove(name) {
        Some(AttributeValue::S(text)) => Ok(text),
        _ => Err(malformed(name)),
    }
}

fn time(
    attributes: &Attributes,
    name: &str,
    from_count: fn(i64) -> Result<Timestamp, jiff::Error>,
) -> Result<Option<Timestamp>, StoreError> {
    let read = |value: &AttributeValue| from_count(value.as_n().ok()?.parse().ok()?).ok();
    attributes.get(name).map(|value| read(value).ok_or_else(|| malformed(name))).transpose()
}

fn malformed(name: &str) -> StoreError {
    StoreError::failed(format!("an item in the table has no valid `{name}`"))
}
