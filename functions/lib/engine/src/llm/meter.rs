//! Keeps a review's concurrent calls under its token ceiling, and adds up what they spent.

use std::ops::RangeInclusive;

use nitless_core::model::Spend;
use nitless_settings::Cap;
use tokio::sync::watch;

pub(crate) struct Meter {
    ceiling: usize,
    books: watch::Sender<Books>,
}

#[derive(Default, Clone, Copy)]
struct Books {
    spent: Spend,
    /// The tokens that the calls in flight may still spend.
    reserved: usize,
}

/// Tokens set aside for one call. Dropping it frees them.
pub(crate) struct Reservation<'a> {
    meter: &'a Meter,
    pub(crate) tokens: usize,
}

impl Meter {
    pub(crate) fn new(ceiling: Cap, used: usize) -> Self {
        Self { ceiling: ceiling.or_max().saturating_sub(used), books: watch::Sender::default() }
    }

    /// Reserves as many of the `wanted` tokens as the limit allows. Returns `None` if too few are left. Calls spend far
    /// less than they reserve, so this waits while only other reservations are in the way.
    pub(crate) async fn reserve(&self, wanted: RangeInclusive<usize>) -> Option<Reservation<'_>> {
        let mut changes = self.books.subscribe();
        loop {
            let mut tokens = 0;
            let granted = self.books.send_if_modified(|books| {
                let left = self.ceiling.saturating_sub(books.spent.tokens());
                tokens = left.min(*wanted.end());
                let fits = wanted.contains(&tokens) && books.reserved <= left - tokens;
                books.reserved += if fits { tokens } else { 0 };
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
        self.books.borrow().spent
    }
}

impl Reservation<'_> {
    /// Records what the call really spent.
    pub(crate) fn settle(self, spend: Spend) {
        self.meter.books.send_modify(|books| books.spent += spend);
    }
}

impl Drop for Reservation<'_> {
    fn drop(&mut self) {
        self.meter.books.send_modify(|books| books.reserved -= self.tokens);
    }
}

#[cfg(test)]
mod tests {
    use std::pin::pin;

    use futures::FutureExt;

    use super::*;

    #[test]
    fn a_call_waits_for_reservations_and_is_refused_only_by_what_was_spent() {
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
