//! Shares the model among all workers: its slots, and the pauses that providers ask for.
//!
//! The queue holds reviews, not calls. A review that gets a slot goes to the back for its next one, so a review of a
//! hundred batches delays a small one for only a single call.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use nitless_settings::Cap;
use serde::{Deserialize, Serialize};

/// The most reviews in the queue for the model, which keeps the record small. Further reviews ask again later.
const MAX_WAITERS: usize = 64;
/// How long a review is postponed when no model call can start. It waits this long again for each `cap` reviews ahead
/// of it in the queue, where `cap` is the limit on concurrent model calls.
const DEFER_PER_ROUND: Duration = Duration::from_secs(15);

/// The stored record that limits concurrent model calls: the calls in flight, each of which takes a slot, and the queue
/// of reviews that wait. A deployment has one such record.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct ModelSemaphore {
    /// No call to the deployment's default models starts before this time, since their provider has answered HTTP 429.
    resume_at: Timestamp,
    /// For each [`Worker::model_group`](super::Worker::model_group) whose provider has answered HTTP 429, the time
    /// before which no model call starts.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    groups_resume_at: BTreeMap<String, Timestamp>,
    slots: Vec<Slots>,
    /// The reviews that wait to start a model call, with the one that has waited longest first.
    #[serde(rename = "places")]
    queue: Vec<Waiter>,
}

/// The model calls that one review has in flight.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Slots {
    run: String,
    calls: usize,
    until: Timestamp,
}

/// A review that waits until it may start a model call.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Waiter {
    run: String,
    /// When a postponed review is expected to ask for a model call again. Until then, other reviews may go before it.
    back_at: Option<Timestamp>,
    until: Timestamp,
}

/// A review that asks to start a model call.
#[derive(Debug, Clone, Copy)]
pub(super) struct Caller<'a> {
    pub run: &'a str,
    pub model_group: Option<&'a str>,
    pub in_flight: usize,
    /// When the worker's lease expires. Unless it is renewed, the review then loses its slots and its place in the
    /// queue for the model.
    pub until: Timestamp,
}

/// Why a model call may not start.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Wait {
    /// Model calls are paused until this time, because of the provider's rate limit.
    Until(Timestamp),
    /// The limit on concurrent model calls is reached, counting the reviews ahead in the queue. That may change at any
    /// moment. If the review is postponed instead of waiting, it asks again at this time.
    Turn(Timestamp),
}

impl ModelSemaphore {
    /// Checks whether a model call may start, given `cap`, the limit on concurrent calls. If not, the caller waits in
    /// the queue for the model, unless the queue is full or there is no limit.
    pub(super) fn ask(&mut self, caller: Caller<'_>, cap: Cap, now: Timestamp) -> Result<(), Wait> {
        self.slots.retain(|slots| slots.until > now);
        self.queue.retain(|waiter| waiter.until > now);
        self.groups_resume_at.retain(|_, at| *at > now);
        let resume_at = match caller.model_group {
            Some(group) => self.groups_resume_at.get(group).copied().unwrap_or_default(),
            None => self.resume_at,
        };
        let paused = (resume_at > now).then_some(Wait::Until(resume_at));
        let Some(cap) = cap.get() else { return paused.map_or(Ok(()), Err) };

        self.renew(caller);
        let ahead = self.queue.iter().take_while(|waiter| waiter.run != caller.run);
        let is_near =
            |waiter: &&Waiter| waiter.back_at.is_none_or(|at| at <= now + DEFER_PER_ROUND);
        let (position, near) = (ahead.clone().count(), ahead.filter(is_near).count());
        let taken: usize = self.slots.iter().map(|slots| slots.calls).sum();
        if paused.is_none() && taken + near < cap {
            return Ok(());
        }
        if position == self.queue.len() && position < MAX_WAITERS {
            self.queue.push(Waiter { run: caller.run.into(), back_at: None, until: caller.until });
        }
        let rounds = u32::try_from(position / cap + 1).unwrap_or(u32::MAX);
        Err(paused.unwrap_or(Wait::Turn(now + DEFER_PER_ROUND * rounds)))
    }

    /// Counts one more model call as in flight, for a caller that may start one.
    pub(super) fn take(&mut self, caller: Caller<'_>) {
        self.queue.retain(|waiter| waiter.run != caller.run);
        self.renew(Caller { in_flight: caller.in_flight + 1, ..caller });
    }

    /// Stores how many model calls a review has in flight, and extends their expiry. The count replaces the stored one,
    /// so the next write corrects a lost one.
    pub(super) fn renew(&mut self, Caller { run, in_flight, until, .. }: Caller<'_>) {
        self.slots.retain(|slots| slots.run != run);
        if in_flight > 0 {
            let at = self.slots.partition_point(|slots| *slots.run < *run);
            self.slots.insert(at, Slots { run: run.into(), calls: in_flight, until });
        }
        for waiter in self.queue.iter_mut().filter(|waiter| waiter.run == run) {
            (waiter.back_at, waiter.until) = (None, until);
        }
    }

    /// Frees the model slots of the review `run`. If it will ask again at `back_at`, it keeps its place in the queue
    /// until `grace` after that time. Otherwise it leaves the queue.
    pub(super) fn leave(&mut self, run: &str, back_at: Option<Timestamp>, grace: Duration) {
        self.slots.retain(|slots| slots.run != run);
        self.queue.retain(|waiter| waiter.run != run || back_at.is_some());
        if let Some(at) = back_at
            && let Some(waiter) = self.queue.iter_mut().find(|waiter| waiter.run == run)
        {
            (waiter.back_at, waiter.until) = (Some(at), at + grace);
        }
    }

    /// Pauses all calls to the models of `model_group`, or to the default models for `None`, until `until`.
    pub(super) fn pause(&mut self, model_group: Option<&str>, until: Timestamp) {
        let resume_at = match model_group {
            Some(group) => self.groups_resume_at.entry(group.to_owned()).or_default(),
            None => &mut self.resume_at,
        };
        *resume_at = until.max(*resume_at);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    /// Whether a review with no call in flight gets the one slot.
    fn gets_slot(semaphore: &mut ModelSemaphore, run: &str, second: i64) -> bool {
        let caller = Caller { run, model_group: None, in_flight: 0, until: at(second + 60) };
        semaphore.ask(caller, Cap::at(1), at(second)).map(|()| semaphore.take(caller)).is_ok()
    }

    #[test]
    fn a_review_that_has_had_its_turn_goes_behind_one_that_waits() {
        let mut semaphore = ModelSemaphore::default();
        let turns = ["huge", "small", "huge", "small"].map(|run| gets_slot(&mut semaphore, run, 0));
        assert_eq!(turns, [true, false, false, true]);
    }

    #[test]
    fn what_a_dead_worker_holds_expires() {
        let mut semaphore = ModelSemaphore::default();
        assert!(gets_slot(&mut semaphore, "dead", 0) && !gets_slot(&mut semaphore, "also dead", 0));
        assert!(!gets_slot(&mut semaphore, "alive", 59) && gets_slot(&mut semaphore, "alive", 60));
    }

    #[test]
    fn a_deferred_review_blocks_a_slot_only_just_before_its_return() {
        for (second, passes) in [(0, true), (90, false)] {
            let mut semaphore = ModelSemaphore::default();
            assert!(gets_slot(&mut semaphore, "first", 0) && !gets_slot(&mut semaphore, "away", 0));
            semaphore.leave("first", None, Duration::ZERO);
            semaphore.leave("away", Some(at(100)), Duration::from_mins(1));
            assert_eq!(gets_slot(&mut semaphore, "later", second), passes);
        }
    }
}
