//! Keeps all workers within a repository's daily tokens and the deployment's monthly budget.
//!
//! A call reserves the most that it can use before it is made, and is settled afterwards. A reservation that is never
//! settled later counts as spent, because the call may have been billed.

use std::time::Duration;

use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan};
use nitless_core::model::Spend;
use nitless_events::PullRef;
use nitless_settings::Cap;
use nitless_telemetry::Measurement;
use serde::{Deserialize, Serialize};

use super::Worker;
use crate::clock::day_of;
use crate::error::Error;
use crate::records::spend::SpendCounter;
use crate::records::{self, keys};
use crate::settings::Usd;

/// Authors who cannot push get one part in this many of a repository's tokens.
const OUTSIDERS_PART: usize = 4;
/// With no new reservation for this long, the open ones are assumed to belong to dead workers.
const ABANDONED_AFTER: Duration = Duration::from_mins(15);
const ALERT_PERCENT: f64 = 80.0;
const DAY_KEPT_FOR: Duration = Duration::from_hours(2 * 24);
const MONTH_KEPT_FOR: Duration = Duration::from_hours(62 * 24);

/// One repository's tokens on one day.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Day {
    all: SpendCounter,
    outsiders: SpendCounter,
}

/// Why a call may not be made.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Refusal {
    /// The call would fit, but for the reservations of calls in flight.
    Busy,
    /// The limit has no room for the call, as `message` says. The limit resets at `until`.
    Spent { words: String, until: Timestamp },
}

/// A spending limit, with the name that messages use for it.
#[derive(Clone, Copy)]
struct Limit {
    amount: Cap,
    name: &'static str,
    resets_on: Date,
}

/// The tokens and cost that one call has reserved.
#[derive(Debug, Clone, Copy)]
pub(super) struct Reservation {
    pub most: Spend,
    day: Date,
    is_outsider: bool,
}

impl SpendCounter {
    fn reserve(&mut self, amount: usize, limit: Limit, now: Timestamp) -> Result<(), Refusal> {
        if self.reserved_at + ABANDONED_AFTER <= now {
            self.settle(self.reserved, self.reserved);
        }
        let (name, most, needed) =
            (limit.name, limit.amount.or_max(), self.spent.saturating_add(amount));
        if needed > most {
            let state = if amount > most { "too small for a single call" } else { "used up" };
            let until =
                TimeZone::UTC.to_timestamp(limit.resets_on.into()).unwrap_or(Timestamp::MAX);
            Err(Refusal::Spent { words: format!("{name} is {state}"), until })
        } else if needed.saturating_add(self.reserved) > most {
            Err(Refusal::Busy)
        } else {
            (self.reserved, self.reserved_at) = (self.reserved.saturating_add(amount), now);
            Ok(())
        }
    }

    fn settle(&mut self, reserved: usize, spent: usize) {
        self.reserved = self.reserved.saturating_sub(reserved);
        self.spent = self.spent.saturating_add(spent);
    }
}

/// A cost in millionths of a dollar. It is counted even with no budget, for one that is set later.
fn micros(spend: Spend) -> Option<usize> {
    spend.cost_usd.map(|cost| Usd::of(cost).micros)
}

/// The limits that one pull request's calls count against.
#[derive(Clone, Copy)]
pub(super) struct Budget<'a> {
    pub worker: &'a Worker,
    pub pull: &'a PullRef,
}

impl Budget<'_> {
    pub(super) async fn reserve(
        self,
        most: Spend,
        is_outsider: bool,
    ) -> Result<Result<Reservation, Refusal>, Error> {
        let now = self.worker.platform.now();
        let reservation = Reservation { most, day: day_of(now), is_outsider };
        if let Err(refusal) = self.reserve_tokens(reservation, now).await? {
            return Ok(Err(refusal));
        }
        let Some(cost) = micros(most) else { return Ok(Ok(reservation)) };
        let limit = Limit {
            amount: Cap::at(self.worker.limits.monthly_budget.micros),
            name: "the monthly budget (REVIEW_MONTHLY_BUDGET_USD)",
            resets_on: reservation.day.first_of_month() + 1.month(),
        };
        let reserved = self.month(reservation.day, |tab| tab.reserve(cost, limit, now)).await?;
        if reserved.is_err() {
            self.settle_tokens(reservation, 0).await?;
        }
        Ok(reserved.map(|()| reservation))
    }

    pub(super) async fn settle(self, reservation: Reservation, spend: Spend) -> Result<(), Error> {
        self.settle_tokens(reservation, spend.tokens()).await?;
        let Some(reserved) = micros(reservation.most) else { return Ok(()) };
        let cost = micros(spend).unwrap_or(reserved);
        let settle = |tab: &mut SpendCounter| {
            tab.settle(reserved, cost);
            tab.spent
        };
        let total = self.month(reservation.day, settle).await?;
        if let Some(budget) = Cap::at(self.worker.limits.monthly_budget.micros).get() {
            let (before, now) = (percent(total - cost, budget), percent(total, budget));
            self.worker.platform.metrics.record(Measurement::BudgetUsed(now));
            if before < ALERT_PERCENT && now >= ALERT_PERCENT {
                tracing::error!("{now:.0}% of REVIEW_MONTHLY_BUDGET_USD is spent");
            }
        }
        Ok(())
    }

    async fn reserve_tokens(
        self,
        reservation: Reservation,
        now: Timestamp,
    ) -> Result<Result<(), Refusal>, Error> {
        let Some(daily) = self.worker.limits.daily_tokens.get() else { return Ok(Ok(())) };
        let all = Limit {
            amount: Cap::at(daily),
            name: "this repository's daily limit on tokens (REVIEW_DAILY_TOKEN_LIMIT)",
            resets_on: reservation.day + 1.day(),
        };
        let outsiders = Limit {
            amount: Cap::at(daily.div_ceil(OUTSIDERS_PART)),
            name: "the share of the daily limit on tokens (REVIEW_DAILY_TOKEN_LIMIT) for authors who cannot push",
            ..all
        };
        let tokens = reservation.most.tokens();
        let reserve = |day: &mut Day| {
            let mut changed = *day;
            changed.all.reserve(tokens, all, now)?;
            if reservation.is_outsider {
                changed.outsiders.reserve(tokens, outsiders, now)?;
            }
            *day = changed;
            Ok(())
        };
        self.day(reservation.day, reserve).await
    }

    async fn settle_tokens(self, reservation: Reservation, spent: usize) -> Result<(), Error> {
        if self.worker.limits.daily_tokens == Cap::NONE {
            return Ok(());
        }
        let settle = |day: &mut Day| {
            day.all.settle(reservation.most.tokens(), spent);
            if reservation.is_outsider {
                day.outsiders.settle(reservation.most.tokens(), spent);
            }
        };
        self.day(reservation.day, settle).await
    }

    async fn day<R>(self, day: Date, change: impl Fn(&mut Day) -> R) -> Result<R, Error> {
        let (platform, key) = (&self.worker.platform, keys::tokens(self.pull, day));
        records::update(&*platform.store, &key, platform.now() + DAY_KEPT_FOR, change).await
    }

    async fn month<R>(
        self,
        day: Date,
        change: impl Fn(&mut SpendCounter) -> R,
    ) -> Result<R, Error> {
        let platform = &self.worker.platform;
        records::update(
            &*platform.store,
            &keys::spend(day),
            platform.now() + MONTH_KEPT_FOR,
            change,
        )
        .await
    }
}

#[expect(clippy::cast_precision_loss, reason = "amounts are far below 2^52")]
fn percent(part: usize, whole: usize) -> f64 {
    100.0 * part as f64 / whole as f64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reservation_is_waited_for_and_counts_as_spent_once_it_is_abandoned() {
        let (mut tab, start) = (SpendCounter::default(), Timestamp::UNIX_EPOCH);
        let limit =
            Limit { amount: Cap::at(10), name: "it", resets_on: jiff::civil::date(1970, 1, 2) };
        assert_eq!(tab.reserve(6, limit, start), Ok(()));
        assert_eq!(tab.reserve(6, limit, start), Err(Refusal::Busy));
        tab.settle(6, 1);
        assert_eq!(tab.reserve(6, limit, start), Ok(()));

        let until = start + Duration::from_hours(24);
        let spent = Refusal::Spent { words: "it is used up".into(), until };
        assert_eq!(tab.reserve(6, limit, start + ABANDONED_AFTER), Err(spent));
    }
}
