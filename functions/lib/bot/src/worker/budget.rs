//! Keeps all workers within a repository's daily tokens and the deployment's monthly budget.
//!
//! A call reserves the most that it can use before it is made, and is settled afterwards. A reservation that is never
//! settled later counts as spent, because the call may have been billed.

use std::time::Duration;

use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan};
use nitless_core::Spend;
use nitless_events::PullRef;
use nitless_settings::Cap;
use nitless_telemetry::Measurement;
use serde::{Deserialize, Serialize};

use super::Worker;
use crate::clock::day_of;
use crate::error::Error;
use crate::records::{self, SpendCounter, keys};
use crate::settings::Usd;

/// Authors who cannot push may together use `1 / OUTSIDERS_PART` of a repository's daily token limit.
const OUTSIDERS_PART: usize = 4;
/// When no model call has reserved budget for this long, what is still reserved is taken to belong to dead workers.
const ABANDONED_AFTER: Duration = Duration::from_mins(15);
const ALERT_PERCENT: f64 = 80.0;
const DAY_KEPT_FOR: Duration = Duration::from_hours(2 * 24);
const MONTH_KEPT_FOR: Duration = Duration::from_hours(62 * 24);

/// The tokens that one repository has spent and reserved on one day: in all, and for authors who cannot push.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct DailyTokens {
    all: SpendCounter,
    outsiders: SpendCounter,
}

/// Why the spending limits do not allow a model call.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Refusal {
    /// The model call would fit in the spending limit, if other calls in flight had not reserved part of it.
    Busy,
    /// The spending limit has too little left for the model call, as `message` says. It resets at `until`.
    Spent { message: String, until: Timestamp },
}

/// A spending limit, with the name that messages use for it, and the name of its setting.
#[derive(Clone, Copy)]
struct Limit {
    amount: Cap,
    name: &'static str,
    setting: &'static str,
    resets_on: Date,
}

/// The tokens and cost that one model call has reserved under the spending limits.
#[derive(Debug, Clone, Copy)]
pub(super) struct Reservation {
    pub max_spend: Spend,
    day: Date,
    is_outsider: bool,
}

impl SpendCounter {
    fn reserve(&mut self, amount: usize, limit: Limit, now: Timestamp) -> Result<(), Refusal> {
        if self.reserved_at + ABANDONED_AFTER <= now {
            self.settle(self.reserved, self.reserved);
        }
        let cap = limit.amount.or_max();
        let needed = self.spent.saturating_add(amount);
        if needed > cap {
            let state = if amount > cap {
                "too small for a single call, so every try fails until it is raised"
            } else {
                "used up"
            };
            let until =
                TimeZone::UTC.to_timestamp(limit.resets_on.into()).unwrap_or(Timestamp::MAX);
            let Limit { name, setting, .. } = limit;
            let message = format!(
                "{name} is {state}. For a higher limit, ask the person who runs Nitless to raise `{setting}`"
            );
            Err(Refusal::Spent { message, until })
        } else if needed.saturating_add(self.reserved) > cap {
            Err(Refusal::Busy)
        } else {
            self.reserved = self.reserved.saturating_add(amount);
            self.reserved_at = now;
            Ok(())
        }
    }

    fn settle(&mut self, reserved: usize, spent: usize) {
        self.reserved = self.reserved.saturating_sub(reserved);
        self.spent = self.spent.saturating_add(spent);
    }
}

/// A cost in millionths of a dollar, or `None` if it is unknown. Costs are counted even with no monthly budget, since
/// one may be set later.
fn micros(spend: Spend) -> Option<usize> {
    spend.cost_usd.map(|cost| Usd::from_dollars(cost).micros)
}

/// The spending limits that one pull request's model calls count against.
#[derive(Clone, Copy)]
pub(super) struct Budget<'a> {
    pub worker: &'a Worker,
    pub pull: &'a PullRef,
}

impl Budget<'_> {
    pub(super) async fn reserve(
        self,
        max_spend: Spend,
        is_outsider: bool,
    ) -> Result<Result<Reservation, Refusal>, Error> {
        let now = self.worker.platform.now();
        let reservation = Reservation { max_spend, day: day_of(now), is_outsider };
        if let Err(refusal) = self.reserve_tokens(reservation, now).await? {
            return Ok(Err(refusal));
        }
        let Some(cost) = micros(max_spend) else { return Ok(Ok(reservation)) };
        let limit = Limit {
            amount: Cap::at(self.worker.limits.monthly_budget.micros),
            name: "the monthly budget",
            setting: "REVIEW_MONTHLY_BUDGET_USD",
            resets_on: reservation.day.first_of_month() + 1.month(),
        };
        let reserved =
            self.month(reservation.day, |counter| counter.reserve(cost, limit, now)).await?;
        if reserved.is_err() {
            self.settle_tokens(reservation, 0).await?;
        }
        Ok(reserved.map(|()| reservation))
    }

    pub(super) async fn settle(self, reservation: Reservation, spend: Spend) -> Result<(), Error> {
        self.settle_tokens(reservation, spend.tokens_against_limit()).await?;
        let Some(reserved) = micros(reservation.max_spend) else { return Ok(()) };
        let cost = micros(spend).unwrap_or(reserved);
        let settle = |counter: &mut SpendCounter| {
            counter.settle(reserved, cost);
            counter.spent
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
            name: "this repository's daily limit on model tokens",
            setting: "REVIEW_DAILY_TOKEN_LIMIT",
            resets_on: reservation.day + 1.day(),
        };
        let outsiders = Limit {
            amount: Cap::at(daily.div_ceil(OUTSIDERS_PART)),
            name: "the share of the daily limit on model tokens for authors who cannot push",
            ..all
        };
        let tokens = reservation.max_spend.tokens();
        let reserve = |day: &mut DailyTokens| {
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
        let settle = |day: &mut DailyTokens| {
            day.all.settle(reservation.max_spend.tokens(), spent);
            if reservation.is_outsider {
                day.outsiders.settle(reservation.max_spend.tokens(), spent);
            }
        };
        self.day(reservation.day, settle).await
    }

    async fn day<R>(self, day: Date, change: impl Fn(&mut DailyTokens) -> R) -> Result<R, Error> {
        let key = keys::tokens(self.pull, day);
        records::update(&self.worker.platform, &key, DAY_KEPT_FOR, change).await
    }

    async fn month<R>(
        self,
        day: Date,
        change: impl Fn(&mut SpendCounter) -> R,
    ) -> Result<R, Error> {
        records::update(&self.worker.platform, &keys::spend(day), MONTH_KEPT_FOR, change).await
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
    fn an_abandoned_reservation_counts_as_spent() {
        let (mut counter, start) = (SpendCounter::default(), Timestamp::UNIX_EPOCH);
        let limit = Limit {
            amount: Cap::at(10),
            name: "it",
            setting: "LIMIT",
            resets_on: jiff::civil::date(1970, 1, 2),
        };
        assert_eq!(counter.reserve(6, limit, start), Ok(()));
        assert_eq!(counter.reserve(6, limit, start), Err(Refusal::Busy));
        counter.settle(6, 1);
        assert_eq!(counter.reserve(6, limit, start), Ok(()));

        let until = start + Duration::from_hours(24);
        let message =
            "it is used up. For a higher limit, ask the person who runs Nitless to raise `LIMIT`";
        let spent = Refusal::Spent { message: message.into(), until };
        assert_eq!(counter.reserve(6, limit, start + ABANDONED_AFTER), Err(spent));
    }
}
