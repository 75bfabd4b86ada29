//! The suppressions that a repository's writers have added, one item for each.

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

/// Only this many of the newest suppressions apply.
const MAX_LESSONS: usize = 1000;

/// A suppression that a writer has added with `/remember`, or by declining a finding.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lesson {
    /// Which findings to hide.
    pub rule: Suppression,
    /// The writer who added the suppression.
    pub teacher: Login,
    /// When the suppression was added, or else when it was removed.
    pub at: Timestamp,
    /// Where the suppression was removed, if it was. The record stays for a while, so that the same thumbs-down does
    /// not add it again.
    pub(crate) forgotten_in: Option<Retraction>,
}

/// Where a suppression was removed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub(crate) enum Retraction {
    Comment(CommentId),
    /// The person with this login removed it on the dashboard.
    Dashboard(Login),
}

/// Reads a repository's active suppressions, newest first.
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

/// Reads the suppression with an ID, even if it has been removed.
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
