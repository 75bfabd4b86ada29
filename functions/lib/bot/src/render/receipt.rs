//! The summary's last line: what was reviewed, by which model, and what it took.

use askama::Template;
use askama::filters::Safe;
use nitless_engine::model::Spend;

use super::Round;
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

/// A round's receipt.
pub(super) fn line(round: &Round<'_>) -> Markdown {
    let usage = round.report.usage;
    markdown::fill(&Receipt {
        commit: round.commit.map(|commit| commit.get(..7).unwrap_or(commit)),
        model: &round.report.model,
        spend: usage,
        cost: usage.cost_usd.map(dollars),
        time: Safe(match round.elapsed.as_secs() {
            0 => "under 1 s".to_owned(),
            seconds @ 1..60 => format!("{seconds} s"),
            seconds => format!("{} min {} s", seconds / 60, seconds % 60),
        }),
    })
}

/// A cost, which is never rounded down to nothing.
fn dollars(cost: f64) -> Markdown {
    Safe(match cost {
        ..=0.0 | 0.1.. => format!("${cost:.2}"),
        ..0.0001 => "under $0.0001".to_owned(),
        _ => format!("${cost:.4}"),
    })
}
