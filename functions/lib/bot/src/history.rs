//! What each review did and cost, kept for the dashboard.
//!
//! Control's [`HistoryWriter`] and a worker's [`CallLog`] write the history. Each writes in one transaction with the
//! event that it records, so every total counts that event once. [`History`] reads it, with a number of reads that does
//! not depend on its size.

mod call_log;
mod review;
mod totals;
mod writer;

use std::collections::{BTreeMap, HashMap, HashSet};

use futures::{StreamExt, TryStreamExt, stream};
use jiff::civil::Date;
use nitless_engine::{Report, ledger};
use nitless_forge::{InstalledRepo, Login};
use nitless_store::Key;
use serde::de::DeserializeOwned;

pub(crate) use self::call_log::{CallLog, LoggedCall};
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

/// Reads the stored reviews and totals that the dashboard shows. The caller has to check who may see which repository.
#[derive(Clone, Copy)]
pub struct History<'a>(pub &'a Platform);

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
    /// What people changed in the review before it was published.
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

impl History<'_> {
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

    /// Reads one page of the review history: up to `size` reviews, newest first, starting at `from`. `kind` keeps only
    /// those with one status, such as failed. This takes one store read for each repository and for each review.
    pub async fn page<'r>(
        self,
        repos: &[&'r InstalledRepo],
        kind: Option<Kind>,
        from: Option<Id>,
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
        listed.sort_by_cached_key(|(_, id)| id.by_time());
        let next = listed.get(size).map(|(_, id)| *id);
        listed.truncate(size);
        let reviews = read_each(listed, |(repo, id)| async move {
            Ok(self.review(repo, id).await?.map(|review| (repo, review)))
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
        self.values(Repo::from(repo).reviews_of(number), "", limit).await
    }

    async fn review(self, repo: &InstalledRepo, id: Id) -> Result<Option<Review>, Error> {
        records::get(&*self.0.store, &Repo::from(repo).review(id)).await
    }

    /// Reads one stored review with its model calls, its report and people's edits to its draft. `None` if it has
    /// expired.
    pub async fn detail(self, repo: &InstalledRepo, id: Id) -> Result<Option<ReviewDetail>, Error> {
        let Some(review) = self.review(repo, id).await? else { return Ok(None) };
        let (store, keys) = (&*self.0.store, Repo::from(repo));
        let pull = pull_ref(repo, id.number);
        let report = async {
            let Some(attempt) = review.attempt else { return Ok(None) };
            match reports::load(store, &keys.report(id, attempt)).await {
                // The report was written just before the review's own record, and so expires first.
                Err(Error::BadRecord(_)) => Ok(None),
                loaded => loaded.map(Some),
            }
        };
        let edits = keys.edits(id);
        let (mut calls, report, edits, ledger) = futures::try_join!(
            self.values::<Call>(keys.call(id, ""), "", MAX_CALLS),
            report,
            records::get::<Edits>(store, &edits),
            Ledger::load(store, &pull),
        )?;
        calls.sort_by_key(|call| call.started_at);
        let statuses = ledger.records.into_iter().map(|it| (it.entry.finding.id, it.entry.status));
        let (edits, statuses) = (edits.unwrap_or_default(), statuses.collect());
        Ok(Some(ReviewDetail { review, calls, report, edits, statuses }))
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
