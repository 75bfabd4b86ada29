//! Records a worker's model calls and its report in the history.

use std::time::Duration;

use jiff::Timestamp;
use nitless_core::{ModelError, Spend, Stage};
use nitless_engine::Report;
use nitless_store::{Action, Condition, Key};

use super::review::count_by_risk;
use super::{Call, CallResult, Id, Review, Usage, totals};
use crate::clock::day_of;
use crate::error::{Error, redacted_message};
use crate::platform::Platform;
use crate::records::{RETENTION, Repo, Versioned, encode, reports, retry_on_conflict};

const MAX_MODEL_CHARS: usize = 100;

/// Stores one attempt's model calls and report, for the dashboard to show.
pub(crate) struct CallLog<'a> {
    pub platform: &'a Platform,
    pub repo: Repo,
    pub id: Id,
    /// When a worker began the first attempt at this review, task or reply.
    pub started_at: Timestamp,
}

/// The dashboard's record of a model call, and its key in the store.
#[derive(Debug)]
pub(crate) struct LoggedCall {
    key: Key,
    call: Call,
}

impl LoggedCall {
    /// Sets the model call's result in memory. [`CallLog::count`] then stores it.
    pub(crate) fn end(
        &mut self,
        model: &str,
        duration: Duration,
        spend: Spend,
        error: Option<&ModelError>,
    ) {
        let mut usage = Usage::from(spend);
        // A refused call used no tokens, so it does not count as a call of unknown price.
        if error.is_some() && usage.tokens() == 0 {
            usage.unpriced_calls = 0;
        }
        let model = redacted_message(&model).chars().take(MAX_MODEL_CHARS).collect();
        let error = error.map(|error| <&str>::from(error.kind).to_owned());
        self.call.end = Some(CallResult { model, duration, usage, error });
    }
}

impl CallLog<'_> {
    /// Starts the record of a model call, and returns it with the store write that shows the call as in flight. `name`
    /// identifies the call in its store key.
    pub(crate) fn begin(&self, name: &str, stage: Stage, attempt: u32) -> (LoggedCall, Action) {
        let call =
            Call { stage: stage.to_string(), attempt, started_at: self.platform.now(), end: None };
        let key = self.repo.call(self.id, name);
        let content = encode(&call, self.platform.history_expiry(Duration::ZERO));
        (LoggedCall { key: key.clone(), call }, Action::put(key, content, Condition::Absent))
    }

    /// Adds a finished model call to its review's usage and to the daily totals. The same store write marks the call as
    /// ended, so a retry does not count it twice.
    pub(crate) async fn count(&self, LoggedCall { key, call }: &LoggedCall) -> Result<(), Error> {
        let Some(end) = &call.end else { return Ok(()) };
        let store = &*self.platform.store;
        retry_on_conflict(|| async {
            let versioned = Versioned::<Call>::load(store, key.clone()).await?;
            if versioned.value.as_ref().is_some_and(|stored| stored.end.is_some()) {
                return Ok(());
            }
            let count =
                |totals: &mut super::Totals| totals.count_call(&end.model, &call.stage, end.usage);
            let mut writes = vec![
                versioned.put(call, self.platform.history_expiry(Duration::ZERO)),
                totals::update(self.platform, self.repo, day_of(self.platform.now()), count)
                    .await?,
            ];
            let add = |review: &mut Review| {
                review.usage += end.usage;
                if review.model.is_none() && end.error.is_none() {
                    review.model = Some(end.model.clone());
                }
            };
            writes.extend(self.update(add).await?);
            store.write(writes).await?;
            Ok(())
        })
        .await
    }

    /// Stores an attempt's report. It is kept for at least [`RETENTION`], since control may have to publish it again.
    pub(crate) async fn save_report(&self, report: Report, attempt: u32) -> Result<(), Error> {
        let store = &*self.platform.store;
        let findings = count_by_risk(report.findings.iter());
        let estimated = report.usage.estimated;
        let key = self.repo.report(self.id, attempt);
        reports::save(store, &key, report, self.platform.history_expiry(RETENTION)).await?;
        retry_on_conflict(|| async {
            let change = |review: &mut Review| {
                review.findings.clone_from(&findings);
                review.usage.estimated |= estimated;
            };
            let write = self.update(change).await?;
            store.write(Vec::from_iter(write)).await?;
            Ok(())
        })
        .await
    }

    /// Builds the store write that applies `change` to the review's history record. `None` if there is no record.
    async fn update(&self, change: impl FnOnce(&mut Review)) -> Result<Option<Action>, Error> {
        let mut versioned =
            Versioned::<Review>::load(&*self.platform.store, self.repo.review(self.id)).await?;
        let Some(mut review) = versioned.value.take() else { return Ok(None) };
        let expires_at = versioned.expires_at;
        if review.ended_at.is_none() && review.skip.is_none() {
            review.started_at.get_or_insert(self.started_at);
        }
        change(&mut review);
        Ok(Some(versioned.put(&review, expires_at)))
    }
}
