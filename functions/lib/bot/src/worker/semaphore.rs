//! Shares the model among all workers: its slots, and the pauses that providers ask for.
//!
//! The queue holds reviews, not calls. A review that gets a slot goes to the back for its next one, so a review of a
//! hundred batches delays a small one for only a single call.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use nitless_settings::Cap;
use serde::{Deserialize, Serialize};

/// The longest queue, which keeps the record small. Further reviews ask again later.
const MAX_PLACES: usize = 64;
/// A deferred review comes back after this long for each full set of slots that is ahead of it.
const AWAY_PER_PLACE: Duration = Duration::from_secs(15);

/// The stored slots and queue for the model. A deployment has one such record.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct ModelSemaphore {
    /// No call to the general models starts before this, since their provider has answered 429.
    resume_at: Timestamp,
    /// The time before which no call starts, for each other [`Worker::model_group`](super::Worker::model_group).
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    groups_resume_at: BTreeMap<String, Timestamp>,
    slots: Vec<Slots>,
    /// The queue of reviews, with the longest wait first.
    places: Vec<Place>,
}

/// The calls that one review has in flight.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Slots {
    run: String,
    calls: usize,
    until: Timestamp,
}

/// A review that waits for a slot.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Place {
    run: String,
    /// When a deferred review is expected back. Until then others may go before it.
    back_at: Option<Timestamp>,
    until: Timestamp,
}

/// A review that asks the semaphore for a slot.
#[derive(Debug, Clone, Copy)]
pub(super) struct Caller<'a> {
    pub run: &'a str,
    pub model_group: Option<&'a str>,
    pub in_flight: usize,
    /// When the review's slots and its place in the queue expire, unless it renews them.
    pub until: Timestamp,
}

/// Why a call may not start.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Wait {
    /// The call cannot start before this time.
    Until(Timestamp),
    /// A slot may become free at any moment. A review that is deferred should come back at this time.
    Turn(Timestamp),
}

impl ModelSemaphore {
    /// Checks whether a call may start. If not, the caller gets or keeps a place in the queue.
    pub(super) fn ask(&mut self, caller: Caller<'_>, cap: Cap, now: Timestamp) -> Result<(), Wait> {
        self.slots.retain(|slots| slots.until > now);
        self.places.retain(|place| place.until > now);
        self.groups_resume_at.retain(|_, at| *at > now);
        let resume_at = match caller.model_group {
            Some(group) => self.groups_resume_at.get(group).copied().unwrap_or_default(),
            None => self.resume_at,
        };
        let paused = (resume_at > now).then_some(Wait::Until(resume_at));
        let Some(cap) = cap.get() else { return paused.map_or(Ok(()), Err) };

        self.renew(caller);
        let ahead = self.places.iter().take_while(|place| place.run != caller.run);
        let is_near = |place: &&Place| place.back_at.is_none_or(|at| at <= now + AWAY_PER_PLACE);
        let (position, near) = (ahead.clone().count(), ahead.filter(is_near).count());
        let taken: usize = self.slots.iter().map(|slots| slots.calls).sum();
        if paused.is_none() && taken + near < cap {
            return Ok(());
        }
        if position == self.places.len() && position < MAX_PLACES {
            self.places.push(Place { run: caller.run.into(), back_at: None, until: caller.until });
        }
        let rounds = u32::try_from(position / cap + 1).unwrap_or(u32::MAX);
        Err(paused.unwrap_or(Wait::Turn(now + AWAY_PER_PLACE * rounds)))
    }

    /// Gives a slot to a caller that may start a call.
    pub(super) fn take(&mut self, caller: Caller<'_>) {
        self.places.retain(|place| place.run != caller.run);
        self.renew(Caller { in_flight: caller.in_flight + 1, ..caller });
    }

    /// Records how many calls a caller has in flight, and that it is alive. The count replaces the stored one, so the
    /// next write corrects a lost one.
    pub(super) fn renew(&mut self, Caller { run, in_flight, until, .. }: Caller<'_>) {
        self.slots.retain(|slots| slots.run != run);
        if in_flight > 0 {
            let at = self.slots.partition_point(|slots| *slots.run < *run);
            self.slots.insert(at, Slots { run: run.into(), calls: in_flight, until });
        }
        for place in self.places.iter_mut().filter(|place| place.run == run) {
            (place.back_at, place.until) = (None, until);
        }
    }

    /// Frees a review's slots. It keeps its place only if it says when it will be back.
    pub(super) fn leave(&mut self, run: &str, back_at: Option<Timestamp>, grace: Duration) {
        self.slots.retain(|slots| slots.run != run);
        self.places.retain(|place| place.run != run || back_at.is_some());
        if let Some((place, at)) =
            self.places.iter_mut().find(|place| place.run == run).zip(back_at)
        {
            (place.back_at, place.until) = (Some(at), at + grace);
        }
    }

    /// Lets no call to a group's models start before a time.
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
    fn gets_it(line: &mut ModelSemaphore, run: &str, second: i64) -> bool {
        let caller = Caller { run, model_group: None, in_flight: 0, until: at(second + 60) };
        line.ask(caller, Cap::at(1), at(second)).map(|()| line.take(caller)).is_ok()
    }

    #[test]
    fn a_review_that_has_had_its_turn_goes_behind_one_that_waits() {
        let mut line = ModelSemaphore::default();
        let turns = ["huge", "small", "huge", "small"].map(|run| gets_it(&mut line, run, 0));
        assert_eq!(turns, [true, false, false, true]);
    }

    #[test]
    fn the_slot_and_the_place_of_a_dead_worker_lapse() {
        let mut line = ModelSemaphore::default();
        assert!(gets_it(&mut line, "dead", 0) && !gets_it(&mut line, "also dead", 0));
        assert!(!gets_it(&mut line, "alive", 59) && gets_it(&mut line, "alive", 60));
    }

    #[test]
    fn a_place_is_kept_for_one_who_is_away_and_holds_a_slot_only_near_their_return() {
        for (second, passes) in [(0, true), (90, false)] {
            let mut line = ModelSemaphore::default();
            assert!(gets_it(&mut line, "first", 0) && !gets_it(&mut line, "away", 0));
            line.leave("first", None, Duration::ZERO);
            line.leave("away", Some(at(100)), Duration::from_mins(1));
            assert_eq!(gets_it(&mut line, "later", second), passes);
        }
    }
}
