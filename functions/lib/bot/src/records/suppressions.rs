//! What a repository's writers have taught, an item for each lesson.

use std::cmp::Reverse;

use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan};
use nitless_engine::config::suppressions::Suppression;
use nitless_forge::{CommentId, Login};
use nitless_store::Store;
use serde::{Deserialize, Serialize};

use super::keys::Repo;
use super::{RETENTION, decode, encode, get, keys, put};
use crate::clock::day_of;
use crate::error::Error;

/// How many of the newest lessons are in force.
const MAX_LESSONS: usize = 1000;

/// A suppression that a writer has taught, in so many words or by declining a finding.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lesson {
    /// What is not wanted.
    pub rule: Suppression,
    /// Who taught it.
    pub teacher: Login,
    /// When it was taught, or forgotten.
    pub at: Timestamp,
    /// What took it back. It stays for a while, so that the thumbs-down that taught it does not teach it
    /// again.
    pub(crate) forgotten_in: Option<Retraction>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub(crate) enum Retraction {
    Comment(CommentId),
    /// This person, on the dashboard.
    Dashboard(Login),
}

/// The lessons in force, newest first.
pub(crate) async fn all(
    store: &dyn Store,
    repo: impl Into<Repo>,
    now: Timestamp,
) -> Result<Vec<Lesson>, Error> {
    let (all, today) = (keys::lesson(repo, ""), day_of(now));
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
    repo: impl Into<Repo>,
    id: &str,
) -> Result<Option<Lesson>, Error> {
    get(store, &keys::lesson(repo, id)).await
}

pub(crate) async fn save(
    store: &dyn Store,
    repo: impl Into<Repo>,
    lesson: &Lesson,
) -> Result<(), Error> {
    let ends = lesson.rule.expires.and_then(|last| last.checked_add(1.day()).ok());
    let ends = ends.and_then(|day| TimeZone::UTC.to_timestamp(day.into()).ok());
    let expires_at = lesson.forgotten_in.as_ref().map(|_| lesson.at + RETENTION).or(ends);
    put(store, keys::lesson(repo, &lesson.rule.id), encode(lesson, expires_at)).await
}
