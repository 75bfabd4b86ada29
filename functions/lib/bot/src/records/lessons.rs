//! What a repository's writers have taught, an item for each lesson.

use std::cmp::Reverse;

use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan};
use nitless_engine::memory::Suppression;
use nitless_events::PullRef;
use nitless_forge::{CommentId, Login};
use nitless_store::Store;
use serde::{Deserialize, Serialize};

use super::{RETENTION, decode, encode, get, keys, put};
use crate::Error;
use crate::clock::day_of;

/// How many of the newest lessons are in force.
const MAX_LESSONS: usize = 1000;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Lesson {
    pub rule: Suppression,
    pub teacher: Login,
    pub at: Timestamp,
    /// The comment that took it back. It stays for a while, so that the thumbs-down that taught it
    /// does not teach it again.
    pub forgotten_in: Option<CommentId>,
}

/// The lessons in force, newest first.
pub(crate) async fn all(
    store: &dyn Store,
    pull: &PullRef,
    now: Timestamp,
) -> Result<Vec<Lesson>, Error> {
    let (all, today) = (keys::lesson(pull, ""), day_of(now));
    let items = store.query(&all.partition, &all.sort).await?;
    let mut lessons: Vec<Lesson> = items.iter().map(decode).collect::<Result<_, _>>()?;
    lessons.retain(|lesson| lesson.forgotten_in.is_none() && !lesson.rule.has_expired(today));
    lessons.sort_by_key(|lesson| Reverse(lesson.at));
    lessons.truncate(MAX_LESSONS);
    Ok(lessons)
}

/// The lesson with an id, even if it has been forgotten.
pub(crate) async fn one(
    store: &dyn Store,
    pull: &PullRef,
    id: &str,
) -> Result<Option<Lesson>, Error> {
    get(store, &keys::lesson(pull, id)).await
}

pub(crate) async fn save(store: &dyn Store, pull: &PullRef, lesson: &Lesson) -> Result<(), Error> {
    let ends = lesson.rule.expires.and_then(|last| last.checked_add(1.day()).ok());
    let ends = ends.and_then(|day| TimeZone::UTC.to_timestamp(day.into()).ok());
    let expires_at = lesson.forgotten_in.map(|_| lesson.at + RETENTION).or(ends);
    put(store, keys::lesson(pull, &lesson.rule.id), encode(lesson, expires_at)).await
}
