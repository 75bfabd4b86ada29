//! Saves a pull request's state, together with every record that has to agree with it.

use std::mem;
use std::time::Duration;

use jiff::Timestamp;
use nitless_engine::Outcome;
use nitless_events::{Event, PullRef};
use nitless_forge::CommentRef;
use nitless_store::{Action, Condition, Item};
use nitless_telemetry::Measurement;

use super::comments::inbox;
use super::removal;
use crate::clock::{between, next_millisecond};
use crate::error::Error;
use crate::history::HistoryWriter;
use crate::platform::Platform;
use crate::records::{self, RETENTION, Repo, keys};
use crate::state::{CheckState, DashboardCommand, DashboardRequest, Phase, State, UserRequests};

/// How much longer a pull request stays in its repository's stored list than its state is kept. A worker may still
/// store records for it after the last save, and an uninstall finds them through that list.
const LISTED_LONGER: Duration = Duration::from_hours(24);

/// A pull request's state as it was last loaded or saved.
pub(super) struct SavedState<'a> {
    platform: &'a Platform,
    item: Option<Item>,
    state: State,
    /// Store writes that must be in the same transaction as the next save of the pull request's state.
    extra_writes: Vec<Action>,
    /// The pull request's title, for the dashboard's list of reviews.
    pub title: String,
}

impl<'a> SavedState<'a> {
    pub(super) async fn load(
        platform: &'a Platform,
        pull: &PullRef,
    ) -> Result<(State, Self), Error> {
        let item = platform.store.get(&keys::state(pull)).await?;
        // The repository may have been renamed, and the event has the newer name.
        let state = match &item {
            Some(item) => State { pull: pull.clone(), ..records::decode(item)? },
            None => State::new(pull.clone()),
        };
        let (extra_writes, title) = (Vec::new(), String::new());
        Ok((state.clone(), Self { platform, item, state, extra_writes, title }))
    }

    /// Whether the time has come at which control planned to look at the pull request again.
    pub(super) fn is_due(&self) -> bool {
        let due_at = self.item.as_ref().and_then(|item| item.content.due_at);
        due_at.is_some_and(|at| at <= self.platform.now())
    }

    /// Has the next save of the state record this webhook delivery for `ttl`. Returns false if it is recorded already.
    pub(super) async fn note_delivery(
        &mut self,
        event: &Event,
        ttl: Duration,
    ) -> Result<bool, Error> {
        let (store, now) = (&*self.platform.store, self.platform.now());
        let key = keys::delivery(&self.state.pull, event);
        let seen = store.get(&key).await?;
        if seen.as_ref().is_some_and(|item| item.content.expires_at > Some(now)) {
            return Ok(false);
        }
        let unchanged = Condition::unchanged(seen.map(|item| item.revision));
        self.extra_writes.push(Action::put(key, records::encode(&(), Some(now + ttl)), unchanged));
        Ok(true)
    }

    /// Adds a comment to those that wait to be handled, with the next save. Returns false if it is a repeat.
    pub(super) async fn note_comment(&mut self, comment: CommentRef) -> Result<bool, Error> {
        let write = inbox::add(self.platform, &self.state.pull, comment).await?;
        let is_new = write.is_some();
        self.extra_writes.extend(write);
        Ok(is_new)
    }

    /// Moves the dashboard's stored request for this pull request into `requests`. The next save of the state deletes
    /// the stored copy. Returns false if there is none.
    pub(super) async fn take_request(
        &mut self,
        requests: &mut UserRequests,
    ) -> Result<bool, Error> {
        let key = keys::dashboard_request(&self.state.pull);
        let Some(item) = self.platform.store.get(&key).await? else { return Ok(false) };
        match records::decode::<DashboardRequest>(&item)?.kind {
            DashboardCommand::Review(request) => requests.request = Some(request),
            DashboardCommand::Decide(decision) => requests.decision = Some(decision),
        }
        self.extra_writes.push(Action::delete(key, Condition::Revision(item.revision)));
        Ok(true)
    }

    /// Saves the pull request's state, with a timer that wakes control at `due_at`, if given. Fails if another control
    /// process has saved the state since it was read.
    pub(super) async fn save(
        &mut self,
        state: &State,
        due_at: Option<Timestamp>,
    ) -> Result<(), Error> {
        let store = &*self.platform.store;
        let kept_until = self.platform.now() + RETENTION;
        let expires_at = (state.current.is_none() && due_at.is_none()).then_some(kept_until);
        let mut writes = mem::take(&mut self.extra_writes);

        // Whatever is stored is listed first, so that an uninstall can find it.
        if self.item.is_none() {
            removal::add_to_index(self.platform, &state.pull).await?;
        }
        if self.item.as_ref().map(|item| item.content.expires_at) != Some(expires_at) {
            let content = records::encode(&state.pull, expires_at.map(|at| at + LISTED_LONGER));
            let key = keys::listed_pull(&state.pull);
            writes.push(records::replace_action(store, key, content).await?);
        }
        let (entry, former) = (state.head_entry(), self.state.head_entry());
        if entry != former {
            // The entry of a head that the pull request has left stays, but expires.
            let former = former.filter(|former| !state.has_head(&former.head));
            for (entry, expiry) in [(entry, None), (former, Some(kept_until))] {
                let Some(entry) = entry else { continue };
                let key = keys::head_entry(&entry.pull, &entry.head);
                let content = records::encode(&entry, expiry);
                writes.push(records::replace_action(store, key, content).await?);
            }
        }

        let key = keys::state(&state.pull);
        let mut content = records::encode(state, expires_at);
        content.due_at = due_at.map(next_millisecond);
        let unchanged = Condition::unchanged(self.item.take().map(|item| item.revision));
        writes.push(Action::put(key.clone(), content.clone(), unchanged));
        // The history changes in the same write, so that nothing is counted twice or not at all.
        let Self { platform, state: before, title, .. } = &*self;
        let history = HistoryWriter { platform, before, after: state, title };
        let shared = Repo::from(&state.pull).history();
        let write =
            || async { Ok(store.write([writes.clone(), history.writes().await?].concat()).await?) };
        let revision =
            records::retry_on_conflict_if(|lost| lost.partition == shared, write).await?;
        self.item = Some(Item { key, revision, content });
        let before = mem::replace(&mut self.state, state.clone());
        self.measure(&before);
        Ok(())
    }

    /// Logs and records metrics if the save just made has ended or skipped a review, once for each generation. `before`
    /// is the pull request's state before that save.
    fn measure(&self, before: &State) {
        let Some(current) = &self.state.current else { return };
        if before.generation == self.state.generation && end(before).is_some() {
            return;
        }
        let repository = &self.state.pull.repository();
        let latency = between(current.since, self.platform.now());
        match end(&self.state) {
            Some(End::Skipped(reason)) => {
                tracing::info!(reason, "skipped");
                self.platform.metrics.record(Measurement::Skip { repository, reason });
            }
            Some(End::Reviewed(outcome)) => {
                let outcome = &outcome.to_string();
                tracing::info!(outcome, seconds = latency.as_secs(), "the review has ended");
                self.platform.metrics.record(Measurement::Review { repository, outcome, latency });
            }
            None => {}
        }
    }
}

/// How a generation ended: its review was skipped for this reason, or finished with this outcome.
enum End {
    Skipped(&'static str),
    Reviewed(Outcome),
}

fn end(state: &State) -> Option<End> {
    match (&state.current.as_ref()?.phase, state.current_check().map(|check| &check.check_state)) {
        (Phase::Skipped(skip), _) => Some(End::Skipped(skip.into())),
        (Phase::Recorded(facts, _), _) | (_, Some(CheckState::Verdict(facts))) => {
            Some(End::Reviewed(facts.outcome))
        }
        _ => None,
    }
}
