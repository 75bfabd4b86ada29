//! The suppressions that a repository's writers have added, one item for each.

use std::cmp::Reverse;

use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan};
use nitless_engine::Suppression;
use nitless_forge::{CommentId, Login};
use nitless_store::Store;
use serde::{Deserialize, Serialize};

use super::keys::Repo;
use super::{RETENTION, decode, encode, get, keys, put};
use crate::clock::day_of;
use crate::error::Error;

/// The most suppressions that apply in one repository. If it has more, the newest apply.
const MAX_SUPPRESSIONS: usize = 1000;

/// A suppression that a person with write access has added with `/remember`, or by declining a finding.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct StoredSuppression {
    /// The suppression itself, which says which findings to hide.
    pub rule: Suppression,
    #[serde(rename = "teacher")]
    pub added_by: Login,
    /// When the suppression was added, or, if it has been removed, when that happened.
    pub at: Timestamp,
    /// The comment or dashboard user that removed the suppression, if any did. A removed suppression stays stored for a
    /// while, so that the same thumbs-down reaction does not add it again.
    pub(crate) forgotten_in: Option<Retraction>,
}

/// How a suppression was removed: by a comment, or by a person on the dashboard.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub(crate) enum Retraction {
    Comment(CommentId),
    /// The person with this login removed the suppression on the dashboard.
    Dashboard(Login),
}

/// Reads a repository's suppressions that are neither removed nor expired, newest first, up to `MAX_SUPPRESSIONS`.
pub(crate) async fn active(
    store: &dyn Store,
    repo: impl Into<Repo>,
    now: Timestamp,
) -> Result<Vec<StoredSuppression>, Error> {
    let (all, today) = (keys::suppression(repo, ""), day_of(now));
    let items = store.query(&all.partition, &all.sort).await?;
    let mut suppressions: Vec<StoredSuppression> =
        items.iter().map(decode).collect::<Result<_, _>>()?;
    suppressions.retain(|it| it.forgotten_in.is_none() && !it.rule.has_expired(today));
    suppressions.sort_by_key(|suppression| Reverse(suppression.at));
    suppressions.truncate(MAX_SUPPRESSIONS);
    Ok(suppressions)
}

/// Reads a repository's stored suppression by its ID, even one that is marked as removed.
pub(crate) async fn find(
    store: &dyn Store,
    repo: impl Into<Repo>,
    id: &str,
) -> Result<Option<StoredSuppression>, Error> {
    get(store, &keys::suppression(repo, id)).await
}

pub(crate) async fn save(
    store: &dyn Store,
    repo: impl Into<Repo>,
    suppression: &StoredSuppression,
) -> Result<(), Error> {
    let ends = suppression.rule.expires.and_then(|last| last.checked_add(1.day()).ok());
    let ends = ends.and_then(|day| TimeZone::UTC.to_timestamp(day.into()).ok());
    let expires_at = suppression.forgotten_in.as_ref().map(|_| suppression.at + RETENTION).or(ends);
    put(store, keys::suppression(repo, &suppression.rule.id), encode(suppression, expires_at)).await
}
