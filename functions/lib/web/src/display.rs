//! Formats numbers, times and names for the pages.

use std::borrow::Borrow;
use std::fmt::Display;
use std::time::Duration;

use jiff::Timestamp;
use nitless_bot::history::{Kind, Usage};

pub(crate) const NO_VALUE: &str = "–";

#[expect(clippy::cast_precision_loss, reason = "counts are far below 2^52")]
pub(crate) fn to_f64(count: usize) -> f64 {
    count as f64
}

/// A number with commas between its thousands.
pub(crate) fn number(count: impl Borrow<usize>) -> String {
    match *count.borrow() {
        small @ 0..1000 => small.to_string(),
        large => format!("{},{:03}", number(large / 1000), large % 1000),
    }
}

/// A count with its noun, such as `2 calls`. `noun` is singular, and gets an `s` unless the count is 1.
pub(crate) fn counted(count: impl Borrow<usize>, noun: &str) -> String {
    let count = *count.borrow();
    format!("{} {noun}{}", number(count), if count == 1 { "" } else { "s" })
}

/// A number in a few characters, such as `1.5k`.
pub(crate) fn compact(amount: f64) -> String {
    let (scaled, unit) = match amount {
        ..1e3 => (amount, ""),
        ..1e6 => (amount / 1e3, "k"),
        _ => (amount / 1e6, "M"),
    };
    format!("{}{unit}", format!("{scaled:.1}").trim_end_matches(".0"))
}

pub(crate) fn dollars(amount: impl Borrow<f64>) -> String {
    match *amount.borrow() {
        ..=0.0 => "$0".into(),
        ..0.0001 => "under $0.0001".into(),
        small @ ..0.1 => format!("${small:.4}").trim_end_matches('0').to_owned(),
        large => format!("${large:.2}"),
    }
}

/// Formats the dollar cost of the model calls that have a price, and adds "(estimated)" if it is an estimate.
pub(crate) fn spent(usage: impl Borrow<Usage>) -> String {
    let usage = usage.borrow();
    dollars(usage.cost_usd) + if usage.estimated { " (estimated)" } else { "" }
}

/// Formats the cost of some model calls. If some have no price, it says "over $…" or "no price", so that they never
/// show as free.
pub(crate) fn cost(usage: impl Borrow<Usage>) -> String {
    let Usage { calls, unpriced_calls, cost_usd, .. } = *usage.borrow();
    match unpriced_calls {
        0 if calls == 0 => NO_VALUE.into(),
        0 => spent(usage),
        _ if cost_usd > 0.0 => format!("over {}", spent(usage)),
        _ => "no price".into(),
    }
}

/// The percentage that `part` is of `whole`. A `whole` of 0 counts as 1.
pub(crate) fn share(part: impl Borrow<usize>, whole: impl Borrow<usize>) -> f64 {
    100.0 * to_f64(*part.borrow()) / to_f64((*whole.borrow()).max(1))
}

pub(crate) fn percent(part: impl Borrow<usize>, whole: impl Borrow<usize>) -> String {
    if *whole.borrow() == 0 { NO_VALUE.into() } else { format!("{:.0}%", share(part, whole)) }
}

pub(crate) fn duration(time: impl Borrow<Duration>) -> String {
    let time = *time.borrow();
    match time.as_secs() {
        0 => format!("{} ms", time.as_millis()),
        1..10 => format!("{:.1} s", time.as_secs_f64()),
        seconds @ 10..60 => format!("{seconds} s"),
        seconds @ 60..3600 => format!("{} min {} s", seconds / 60, seconds % 60),
        seconds => format!("{} h {} min", seconds / 3600, seconds % 3600 / 60),
    }
}

/// The time from `from` to `to`, or zero if `to` is earlier.
pub(crate) fn between(from: Timestamp, to: Timestamp) -> Duration {
    to.duration_since(from).try_into().unwrap_or_default()
}

pub(crate) fn timestamp(at: impl Borrow<Timestamp>) -> String {
    at.borrow().strftime("%-d %b %Y, %H:%M UTC").to_string()
}

/// Turns a name such as `ignored_author` into a label such as "Ignored author".
pub(crate) fn label(name: impl Display) -> String {
    let mut label = name.to_string().replace("wont_", "won't_").replace('_', " ");
    if let Some(first) = label.get_mut(..1) {
        first.make_ascii_uppercase();
    }
    label
}

/// The name of a kind of review in addresses and in the style sheet.
pub(crate) fn kind(kind: impl Borrow<Kind>) -> &'static str {
    kind.borrow().into()
}

/// The words that a page shows for a kind of review.
pub(crate) fn outcome(of: impl Borrow<Kind>) -> &'static str {
    match *of.borrow() {
        Kind::Partial => "partly reviewed",
        Kind::Declined => "not run",
        Kind::Superseded => "replaced",
        other => kind(other),
    }
}

/// The words that a page shows for a reason to skip a review, given the reason's stored name.
pub(crate) fn skip_reason(name: &str) -> String {
    let words = match name {
        "paused" => "The operator paused all reviews",
        "paused_here" => "The pull request was paused",
        "draft" => "The pull request was a draft",
        "ignored_author" => "The author is ignored",
        "excluded_label" => "It had an excluded label",
        "missing_label" => "It lacked a required label",
        "ignored_base" => "The base branch is ignored",
        "unlisted_base" => "The base branch is not listed",
        "ignored_title" => "Its title is ignored",
        "fork" => "It came from a fork",
        "not_requested" => "Nobody asked for a review",
        other => other,
    };
    label(words)
}

/// Joins names as in a sentence, such as `links, mentions and tables`.
pub(crate) fn listed(names: &[String]) -> String {
    match names {
        [first @ .., last] if !first.is_empty() => format!("{} and {last}", first.join(", ")),
        _ => names.concat(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_call_with_no_price_never_looks_free() {
        for (calls, unpriced_calls, cost_usd, expected) in [
            (0, 0, 0.0, NO_VALUE),
            (1, 0, 0.0, "$0"),
            (1, 0, 0.00001, "under $0.0001"),
            (1, 0, 0.025, "$0.025"),
            (1, 1, 0.0, "no price"),
            (2, 1, 12.5, "over $12.50"),
        ] {
            assert_eq!(
                cost(Usage { calls, unpriced_calls, cost_usd, ..Usage::default() }),
                expected
            );
        }
    }
}
