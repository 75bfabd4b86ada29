//! Keeps a review's concurrent calls under its token ceiling, and adds up what they spent.

use std::ops::RangeInclusive;

use nitless_core::Spend;
use nitless_settings::Cap;
use tokio::sync::watch;

pub(crate) struct Meter {
    ceiling: usize,
    balance: watch::Sender<Balance>,
}

#[derive(Default, Clone, Copy)]
struct Balance {
    spent: Spend,
    /// The tokens that are reserved for model calls which have not ended yet.
    reserved: usize,
}

/// Tokens of the review's limit that are set aside for one model call. Dropping the value frees them.
pub(crate) struct Reservation<'a> {
    meter: &'a Meter,
    pub(crate) tokens: usize,
}

impl Meter {
    pub(crate) fn new(ceiling: Cap, used: usize) -> Self {
        Self { ceiling: ceiling.or_max().saturating_sub(used), balance: watch::Sender::default() }
    }

    /// Reserves as many tokens in the range `wanted` as the limit allows, or returns `None` if too few are left. Calls
    /// spend far less than they reserve, so this waits while only other reservations are in the way.
    pub(crate) async fn reserve(&self, wanted: RangeInclusive<usize>) -> Option<Reservation<'_>> {
        let mut changes = self.balance.subscribe();
        loop {
            let mut tokens = 0;
            let granted = self.balance.send_if_modified(|balance| {
                let left = self.ceiling.saturating_sub(balance.spent.tokens_against_limit());
                tokens = left.min(*wanted.end());
                let fits = wanted.contains(&tokens) && balance.reserved <= left - tokens;
                balance.reserved += if fits { tokens } else { 0 };
                fits
            });
            if granted {
                return Some(Reservation { meter: self, tokens });
            }
            if !wanted.contains(&tokens) {
                return None;
            }
            changes.changed().await.ok()?;
        }
    }

    pub(crate) fn spent(&self) -> Spend {
        self.balance.borrow().spent
    }
}

impl Reservation<'_> {
    /// Records what the model call really spent, and frees the reserved tokens.
    pub(crate) fn settle(self, spend: Spend) {
        self.meter.balance.send_modify(|balance| balance.spent += spend);
    }
}

impl Drop for Reservation<'_> {
    fn drop(&mut self) {
        self.meter.balance.send_modify(|balance| balance.reserved -= self.tokens);
    }
}

#[cfg(test)]
mod tests {
    use std::pin::pin;

    use futures::FutureExt;

    use super::*;

    #[test]
    fn only_spent_tokens_make_a_reservation_fail() {
        let spend = |input_tokens| Spend { input_tokens, ..Spend::default() };
        let meter = Meter::new(Cap::at(100), 0);
        let first = meter.reserve(70..=70).now_or_never().flatten().unwrap();

        let mut second = pin!(meter.reserve(10..=70));
        assert!(second.as_mut().now_or_never().is_none());
        first.settle(spend(30));
        second.now_or_never().flatten().unwrap().settle(spend(1));

        assert!(meter.reserve(70..=70).now_or_never().unwrap().is_none());
    }

    #[test]
    fn a_call_gets_what_is_left_if_that_is_enough() {
        let meter = Meter::new(Cap::at(100), 40);
        assert_eq!(meter.reserve(50..=90).now_or_never().flatten().unwrap().tokens, 60);
    }
}
