//! A post's last line: what was read, by which model, and what it took.

use std::time::Duration;

use askama::Template;
use askama::filters::Safe;
use nitless_core::Spend;

use super::markdown::{self, Markdown};

#[derive(Template)]
#[template(path = "receipt.md")]
struct Receipt<'a> {
    commit: Option<&'a str>,
    model: &'a str,
    spend: Spend,
    cost: Option<Markdown>,
    time: Markdown,
}

pub(super) fn line(commit: Option<&str>, model: &str, usage: Spend, elapsed: Duration) -> Markdown {
    markdown::fill(&Receipt {
        commit: commit.map(|commit| commit.get(..7).unwrap_or(commit)),
        model,
        spend: usage,
        cost: usage.cost_usd.map(dollars),
        time: Safe(match elapsed.as_secs() {
            0 => "under 1 s".to_owned(),
            seconds @ 1..60 => format!("{seconds} s"),
            seconds => format!("{} min {} s", seconds / 60, seconds % 60),
        }),
    })
}

/// Formats a cost, and never rounds it down to zero.
fn dollars(cost: f64) -> Markdown {
    Safe(match cost {
        ..=0.0 | 0.1.. => format!("${cost:.2}"),
        ..0.0001 => "under $0.0001".to_owned(),
        _ => format!("${cost:.4}"),
    })
}
