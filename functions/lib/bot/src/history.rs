//! What each review did and cost, kept for the dashboard.
//!
//! Control's [`HistoryWriter`] and a worker's [`CallLog`] write the history. Each writes in one transaction with the
//! event that it records, so every total counts that event once. [`History`] reads it, with a number of reads that does
//! not depend on its size.

mod call_log;
mod carry;
mod drafts;
mod failed_posts;
mod review;
mod totals;
mod writer;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::time::Duration;

use futures::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use jiff::civil::Date;
use nitless_engine::{Report, ledger};
use nitless_forge::{InstalledRepo, Login};
use nitless_store::{Action, Condition, Key, Revision};
use serde::de::DeserializeOwned;

pub(crate) use self::call_log::{CallLog, LoggedCall};
pub(crate) use self::carry::carry_over;
pub use self::carry::{Carried, UnmatchedEdit};
pub(crate) use self::drafts::{DraftContent, DraftEdits};
pub use self::failed_posts::{FailedPost, Post};
pub use self::review::{Call, CallResult, Kind, Review};
pub use self::totals::{FindingCounts, Totals, Usage};
pub(crate) use self::writer::HistoryWriter;
use crate::clock::day_of;
use crate::error::Error;
use crate::platform::Platform;
pub use crate::records::suppressions::StoredSuppression;
use crate::records::suppressions::{self, Retraction};
use crate::records::{self, Edits, Ledger, Repo, SpendCounter, decode, keys, reports};
use crate::settings::Usd;
pub use crate::state::Id;
use crate::state::{RepoIndexEntry, pull_ref};

/// The most model calls of one review that are read from the store.
pub const MAX_CALLS: usize = 500;
const CONCURRENT_READS: usize = 32;
/// The name of the stored index that lists all reviews. Each [`Kind`] of review also has an index of its own.
const ALL: &str = "all";
/// How long the record of a new repository is kept. It has to outlast the dashboard's cached lists of repositories.
const NEW_REPO_KEPT_FOR: Duration = Duration::from_hours(1);

/// Reads the stored reviews and totals that the dashboard shows. The caller has to check who may see which repository.
#[derive(Clone, Copy)]
pub struct History<'a>(pub &'a Platform);

/// Which reviews a list shows.
#[derive(Debug, Default, Clone, Copy)]
pub struct Selection {
    /// The only kind of review to show, such as failed.
    pub kind: Option<Kind>,
    /// The earliest time at which a listed review began.
    pub since: Option<Timestamp>,
    /// The ID of the newest review to show, for a later page.
    pub from: Option<Id>,
}

/// One page of a list of reviews, newest first.
#[derive(Debug, Default)]
pub struct Page<'r> {
    pub reviews: Vec<(&'r InstalledRepo, Review)>,
    /// The ID of the first review on the next page of the dashboard's list. `None` on the last page.
    pub next: Option<Id>,
}

/// Everything that is stored about one review.
#[derive(Debug)]
pub struct ReviewDetail {
    pub review: Review,
    /// The review's model calls, in the order that they began.
    pub calls: Vec<Call>,
    /// The review's report, without any edits.
    pub report: Option<Report>,
    /// What people have changed in the review while it was a draft.
    pub edits: Edits,
    /// The current status of each finding, by ID. Empty once the pull request's ledger has expired.
    pub statuses: HashMap<String, ledger::Status>,
}

/// Runs `read` for each input, several at once, and returns the results in the order of the inputs.
async fn read_each<T, R, F>(inputs: Vec<T>, read: impl Fn(T) -> F) -> Result<Vec<R>, Error>
where
    F: Future<Output = Result<R, Error>>,
{
    let reads: Vec<_> = inputs.into_iter().map(read).collect();
    stream::iter(reads).buffered(CONCURRENT_READS).try_collect().await
}

/// Records that a repository is about to get its first stored data, which [`History::last_added_repo`] then shows.
pub(crate) async fn note_new_repo(platform: &Platform) -> Result<(), Error> {
    let content = records::encode(&(), Some(platform.now() + NEW_REPO_KEPT_FOR));
    platform
        .store
        .write(vec![Action::put(keys::last_added_repo(), content, Condition::Any)])
        .await?;
    Ok(())
}

impl History<'_> {
    /// A version tag that changes whenever any repository gets its first stored data. `None` if none has in the last
    /// hour.
    pub async fn last_added_repo(self) -> Result<Option<Revision>, Error> {
        Ok(self.0.store.get(&keys::last_added_repo()).await?.map(|item| item.revision))
    }

    /// Reads and decodes up to `limit` stored records whose keys start with `prefix`. It starts at the key that is
    /// `prefix` followed by `from`.
    async fn values<T: DeserializeOwned>(
        self,
        prefix: Key,
        from: &str,
        limit: usize,
    ) -> Result<Vec<T>, Error> {
        let items = self.0.store.range(&prefix.partition, &prefix.sort, from, limit).await?;
        items.iter().map(decode).collect()
    }

    /// Keeps only the repositories that have stored data. This takes one read for each installation.
    pub async fn with_data(
        self,
        mut repos: Vec<&InstalledRepo>,
    ) -> Result<Vec<&InstalledRepo>, Error> {
        let installations: HashSet<_> = repos.iter().map(|repo| repo.installation.0).collect();
        let listed = read_each(Vec::from_iter(installations), |id| {
            let prefix = Key::new(keys::installation_partition(id), keys::REPOS);
            self.values::<RepoIndexEntry>(prefix, "", usize::MAX)
        });
        let listed = listed.await?.into_iter().flatten();
        let listed: HashSet<_> = listed.map(|it| (it.installation_id, it.repository_id)).collect();
        repos.retain(|repo| listed.contains(&(repo.installation.0, repo.id.0)));
        Ok(repos)
    }

    /// Reads each repository's daily totals from `since` on. This takes one read for each repository.
    pub async fn totals<'r>(
        self,
        repos: &[&'r InstalledRepo],
        since: Date,
    ) -> Result<Vec<(&'r InstalledRepo, BTreeMap<Date, Totals>)>, Error> {
        let since = &since.to_string();
        read_each(repos.to_vec(), |repo| async move {
            let days: Vec<(Date, Totals)> =
                self.values(Repo::from(repo).totals(None), since, usize::MAX).await?;
            Ok((repo, days.into_iter().collect()))
        })
        .await
    }

    /// Whether the deployment has used 95% of this month's budget, according to the counter that enforces it.
    pub async fn is_nearly_spent(self, budget_usd: f64) -> Result<bool, Error> {
        let key = keys::spend(day_of(self.0.now()));
        let counter: Option<SpendCounter> = records::get(&*self.0.store, &key).await?;
        Ok(counter.is_some_and(|it| it.spent >= Usd::from_dollars(budget_usd * 0.95).micros))
    }

    /// Reads one page of the review history: up to `size` reviews, newest first. This takes one store read for each
    /// repository and for each review, and a few more for each unpublished draft.
    pub async fn page<'r>(
        self,
        repos: &[&'r InstalledRepo],
        Selection { kind, since, from }: Selection,
        size: usize,
    ) -> Result<Page<'r>, Error> {
        let kind = kind.map_or(ALL, Into::into);
        let from = &from.map(Id::by_time).unwrap_or_default();
        let listed = read_each(repos.to_vec(), |repo| async move {
            let ids: Vec<Id> =
                self.values(Repo::from(repo).index(kind, None), from, size + 1).await?;
            Ok(ids.into_iter().map(move |id| (repo, id)))
        });
        let mut listed: Vec<_> = listed.await?.into_iter().flatten().collect();
        if let Some(oldest) = since.map(|since| Id::new(0, since, 0).by_time()) {
            listed.retain(|(_, id)| id.by_time() < oldest);
        }
        listed.sort_by_cached_key(|(_, id)| id.by_time());
        let next = listed.get(size).map(|(_, id)| *id);
        listed.truncate(size);
        let reviews = read_each(listed, |(repo, id)| async move {
            let Some(review) = self.review(repo.into(), id).await? else { return Ok(None) };
            Ok(Some((repo, self.without_discarded(&pull_ref(repo, id.number), review).await?)))
        });
        Ok(Page { reviews: reviews.await?.into_iter().flatten().collect(), next })
    }

    /// The newest reviews of one pull request.
    pub async fn of_pull(
        self,
        repo: &InstalledRepo,
        number: u64,
        limit: usize,
    ) -> Result<Vec<Review>, Error> {
        let reviews = self.values(Repo::from(repo).reviews_of(number), "", limit).await?;
        let pull = pull_ref(repo, number);
        read_each(reviews, |review| self.without_discarded(&pull, review)).await
    }

    pub(crate) async fn review(self, repo: Repo, id: Id) -> Result<Option<Review>, Error> {
        records::get(&*self.0.store, &repo.review(id)).await
    }

    /// Reads a review's report. `None` if it has none, or the report has expired.
    async fn report(self, repo: Repo, review: &Review) -> Result<Option<Report>, Error> {
        let Some(attempt) = review.attempt else { return Ok(None) };
        match reports::load(&*self.0.store, &repo.report(review.id, attempt)).await {
            // The report was written just before the review's own record, and so expires first.
            Err(Error::BadRecord(_)) => Ok(None),
            loaded => loaded.map(Some),
        }
    }

    /// Reads one stored review with its model calls, its report and people's edits to its draft. `None` if it has
    /// expired.
    pub async fn detail(self, repo: &InstalledRepo, id: Id) -> Result<Option<ReviewDetail>, Error> {
        let (keys, pull) = (Repo::from(repo), pull_ref(repo, id.number));
        let Some(review) = self.review(keys, id).await? else { return Ok(None) };
        let edits = async {
            if !review.was_draft {
                return Ok(Edits::default());
            }
            self.draft_edits(&pull, &review).await.map(|saved| saved.edits)
        };
        let (mut calls, report, edits, ledger) = futures::try_join!(
            self.values::<Call>(keys.call(id, ""), "", MAX_CALLS),
            self.report(keys, &review),
            edits,
            Ledger::load(&*self.0.store, &pull),
        )?;
        calls.sort_by_key(|call| call.started_at);
        let statuses = ledger.records.into_iter().map(|it| (it.entry.finding.id, it.entry.status));
        Ok(Some(ReviewDetail { review, calls, report, edits, statuses: statuses.collect() }))
    }

    /// Reads each repository's active suppressions, newest first.
    pub async fn suppressions<'r>(
        self,
        repos: &[&'r InstalledRepo],
    ) -> Result<Vec<(&'r InstalledRepo, Vec<StoredSuppression>)>, Error> {
        read_each(repos.to_vec(), |repo| async move {
            Ok((repo, suppressions::active(&*self.0.store, repo, self.0.now()).await?))
        })
        .await
    }

    /// Removes a suppression. The findings that it hid come back in the next round of their pull requests.
    pub async fn forget(self, repo: &InstalledRepo, id: &str, by: &Login) -> Result<(), Error> {
        let store = &*self.0.store;
        let Some(stored) = suppressions::find(store, repo, id).await? else { return Ok(()) };
        let forgotten_in = Some(Retraction::Dashboard(by.clone()));
        let removed = StoredSuppression { at: self.0.now(), forgotten_in, ..stored };
        suppressions::save(store, repo, &removed).await
    }
}
