//! Keeps all the processes that write for one installation within the forge's limits.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use async_trait::async_trait;
use jiff::Timestamp;
use nitless_forge::{ForgeError, InstallationId, Pace, WriteKind, WriteLimits};
use nitless_store::Key;
use serde::{Deserialize, Serialize};

use super::Control;
use crate::clock::{between, next_millisecond};
use crate::platform::Platform;
use crate::records::{self, keys};

/// The longest sleep before a write to the forge. A longer wait uses the pull request's timer, as Lambda bills sleep.
const LONGEST_SLEEP: Duration = Duration::from_secs(5);
/// The longest sleep for an action that has already written to the forge. It is longer, because a postponed action
/// starts again from its beginning.
const LONGEST_SLEEP_MIDWAY: Duration = Duration::from_secs(30);
/// The window of the forge's per-minute limit on writes. It is a little over a minute, since a write arrives a little
/// after it is sent.
const MINUTE: Duration = Duration::from_secs(65);
/// The window of the forge's hourly limit on writes. It is a little over an hour, since a write arrives a little after
/// it is sent.
const HOUR: Duration = Duration::from_secs(3605);
/// One in this many of the writes that a forge's rate limit allows is kept for urgent ones, such as withdrawing an
/// approval.
const URGENT_SHARE: usize = 25;
const KEPT_FOR: Duration = Duration::from_hours(24);

/// Whether a write to the forge is urgent, and so may go before writes that wait for the rate limit.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Urgency {
    Ordinary,
    /// Until this write reaches the forge, the pull request shows something wrong, such as an approval of an older
    /// head.
    Urgent,
}

/// The stored schedule of one App installation's writes to the forge. A turn is the time when one write may be sent.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Writes {
    /// The sorted times reserved for creating comments and reviews, from an hour ago into the near future. The hourly
    /// rate limit bounds their number.
    #[serde(rename = "turns")]
    posts: Vec<Timestamp>,
    /// The sorted times reserved for forge writes of any kind, from a minute ago into the near future.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    recent: Vec<Timestamp>,
    /// The end of the wait that the forge's own rate limit asked for.
    blocked_until: Option<Timestamp>,
    /// When the last postponed comment or review was told to retry. The next one gets a later time, so that they do not
    /// all retry at once.
    #[serde(rename = "last_return")]
    last_post_retry: Option<Timestamp>,
    /// When the last postponed forge write that creates no comment or review was told to retry. The next one gets a
    /// later time, so that they do not all retry at once.
    #[serde(default, skip_serializing_if = "Option::is_none", rename = "last_other_return")]
    last_other_retry: Option<Timestamp>,
}

impl Writes {
    /// Reserves the earliest time that the rate limits allow for a write to the forge, if that is no later than
    /// `latest`. Otherwise the error is the time to try again.
    fn take(
        &mut self,
        limits: WriteLimits,
        (kind, urgency): (WriteKind, Urgency),
        now: Timestamp,
        latest: Timestamp,
    ) -> Result<Timestamp, Timestamp> {
        let WriteLimits { interval, per_minute, per_hour } = limits;
        let after = |turns: &[Timestamp], limit: usize, window| {
            let usable = limit - if urgency == Urgency::Urgent { 0 } else { limit / URGENT_SHARE };
            Some(*turns.iter().nth_back(usable - 1)? + window)
        };
        let is_post = kind == WriteKind::Post;
        let bounds = [
            self.recent.last().max(self.posts.last()).map(|last| *last + interval),
            after(&self.recent, per_minute, MINUTE),
            if is_post { after(&self.posts, per_hour, HOUR) } else { None },
            self.blocked_until,
        ];
        let turn = next_millisecond(bounds.into_iter().flatten().fold(now, Timestamp::max));
        if turn <= latest {
            self.recent.retain(|earlier| *earlier + MINUTE > now);
            self.recent.push(turn);
            self.posts.retain(|earlier| *earlier + HOUR > now);
            self.posts.extend(is_post.then_some(turn));
            return Ok(turn);
        }
        if urgency == Urgency::Urgent {
            return Err(turn);
        }
        // Each try costs reads, so postponed writers come back no faster than they can be served.
        let (window, limit, last_retry) = match kind {
            WriteKind::Post => (HOUR, per_hour, &mut self.last_post_retry),
            WriteKind::Other => (MINUTE, per_minute, &mut self.last_other_retry),
        };
        let spacing = (window / u32::try_from(limit).unwrap_or(u32::MAX)).max(interval);
        let back = last_retry.map_or(turn, |last| turn.max(last + spacing));
        Err(*last_retry.insert(back))
    }
}

/// Delays one action's writes to the forge, so that they stay within the forge's rate limits.
pub(super) struct Pacer {
    platform: Platform,
    key: Key,
    limits: WriteLimits,
    urgency: Urgency,
    has_written: AtomicBool,
}

impl Pacer {
    pub(super) fn new(control: &Control, installation: InstallationId, urgency: Urgency) -> Self {
        Self {
            platform: control.platform.clone(),
            key: keys::writes(installation.0),
            limits: control.account.write_limits(),
            urgency,
            has_written: AtomicBool::new(false),
        }
    }

    /// Makes all of the App installation's writes wait for `wait`, after the forge's rate limit has refused this
    /// action. Does nothing if the action has not yet sent a write.
    pub(super) async fn back_off(&self, wait: Duration) {
        let now = self.platform.now();
        let block =
            |writes: &mut Writes| writes.blocked_until = writes.blocked_until.max(Some(now + wait));
        if self.has_written.load(Relaxed)
            && let Err(error) = records::update(&self.platform, &self.key, KEPT_FOR, block).await
        {
            tracing::warn!(%error, "the forge's rate limit was not passed on");
        }
    }
}

#[async_trait]
impl Pace for Pacer {
    async fn turn(&self, kind: WriteKind) -> Result<(), ForgeError> {
        let longest_sleep =
            if self.has_written.load(Relaxed) { LONGEST_SLEEP_MIDWAY } else { LONGEST_SLEEP };
        let take = |writes: &mut Writes| {
            let now = self.platform.now();
            writes.take(self.limits, (kind, self.urgency), now, now + longest_sleep)
        };
        match records::update(&self.platform, &self.key, KEPT_FOR, take).await {
            Ok(Ok(turn)) => {
                self.has_written.store(true, Relaxed);
                self.platform.clock.sleep_until(turn).await;
                Ok(())
            }
            Ok(Err(back)) => {
                Err(ForgeError::Postponed { wait: between(self.platform.now(), back) })
            }
            Err(error) => {
                tracing::warn!(%error, "no turn to write could be taken");
                Err(ForgeError::Postponed { wait: LONGEST_SLEEP_MIDWAY })
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn take(writes: &mut Writes, interval: u64, urgency: Urgency, second: i64) -> Result<i64, i64> {
        let limits =
            WriteLimits { interval: Duration::from_secs(interval), per_minute: 80, per_hour: 500 };
        let now = Timestamp::from_second(second).unwrap();
        let turn = writes.take(limits, (WriteKind::Post, urgency), now, now + LONGEST_SLEEP);
        turn.map(Timestamp::as_second).map_err(Timestamp::as_second)
    }

    #[test]
    fn postponed_writers_come_back_one_by_one() {
        let mut writes = Writes::default();
        let turns = [(); 6].map(|()| take(&mut writes, 2, Urgency::Ordinary, 0));
        assert_eq!(turns, [Ok(0), Ok(2), Ok(4), Err(6), Err(13), Err(20)]);
    }

    #[test]
    fn a_check_run_does_not_wait_for_the_hourly_limit_on_posts() {
        let mut writes = Writes::default();
        let booked = (0..481).filter(|at| take(&mut writes, 0, Urgency::Ordinary, *at).is_ok());
        assert_eq!(booked.count(), 480);
        let limits = WriteLimits { interval: Duration::ZERO, per_minute: 80, per_hour: 500 };
        let now = Timestamp::from_second(481).unwrap();
        assert_eq!(writes.take(limits, (WriteKind::Other, Urgency::Ordinary), now, now), Ok(now));
    }

    #[test]
    fn each_limit_keeps_room_for_urgent_writes() {
        for (apart, usable, back) in [(0, 77, 65), (1, 480, 3605)] {
            let mut writes = Writes::default();
            for n in 0..usable {
                assert_eq!(take(&mut writes, 0, Urgency::Ordinary, n * apart), Ok(n * apart));
            }
            let now = usable * apart;
            assert_eq!(take(&mut writes, 0, Urgency::Ordinary, now), Err(back));
            assert_eq!(take(&mut writes, 0, Urgency::Urgent, now), Ok(now));
        }
    }
}
