//! One repository's totals for one day. The record's size is bounded, however busy the day is.

use std::collections::BTreeMap;
use std::ops::AddAssign;
use std::time::Duration;

use jiff::civil::Date;
use nitless_core::Spend;
use nitless_engine::{Confidence, Risk};
use nitless_store::Action;
use serde::{Deserialize, Serialize};

use super::Kind;
use crate::error::Error;
use crate::platform::Platform;
use crate::records::{Repo, Versioned};

/// In the histogram of review durations, each bucket is this many times as long as the one before. So a median is
/// accurate to 2.5%.
const BUCKET_RATIO: f64 = 1.05;
/// The most model names that a day's totals list. The model's server can report any name, so further names are counted
/// together.
const MAX_MODELS: usize = 20;
const OTHER_MODELS: &str = "(others)";

/// Counts and sums of reviews, model calls and findings, which can be added across days and repositories.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Totals {
    /// The reviews that are neither running nor skipped, by their present kind. Each counts on the day that it began.
    pub reviews: BTreeMap<Kind, usize>,
    /// The skipped reviews, by reason.
    pub skips: BTreeMap<String, usize>,
    /// The tokens and cost, by model and then by the purpose of the call.
    pub usage: BTreeMap<String, BTreeMap<String, Usage>>,
    /// The findings of merged pull requests, by risk and then by confidence.
    #[serde(rename = "fates")]
    pub merged_findings: BTreeMap<Risk, BTreeMap<Confidence, FindingCounts>>,
    /// A histogram of how long reviews took. Bucket `n` stands for `BUCKET_RATIO` to the power `n`, in milliseconds.
    times: BTreeMap<u16, usize>,
}

/// The tokens and cost of some model calls.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Usage {
    /// The number of requests sent to a model, including retries.
    pub calls: usize,
    /// Input tokens, cached ones included.
    pub input_tokens: usize,
    /// How many of the input tokens the model's provider read from its prompt cache.
    pub cached_input_tokens: usize,
    /// Output tokens, reasoning included.
    pub output_tokens: usize,
    /// The cost in US dollars, without the model calls whose price or token count is unknown.
    pub cost_usd: f64,
    /// The number of model calls whose price or token count is unknown.
    pub unpriced_calls: usize,
    /// Whether any token count is our own estimate, because the model's server did not report it.
    #[serde(default)]
    pub estimated: bool,
}

/// Counts findings by their status when their pull request was merged.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[derive(derive_more::AddAssign)]
pub struct FindingCounts {
    /// The findings that a push fixed, or that a person with write access resolved.
    pub fixed: usize,
    /// The findings that a person with write access declined, or that a suppression hid.
    pub declined: usize,
    /// The number of findings that were still open when their pull request was merged.
    pub ignored: usize,
}

impl Usage {
    pub fn tokens(self) -> usize {
        self.input_tokens.saturating_add(self.output_tokens)
    }
}

impl From<Spend> for Usage {
    fn from(spend: Spend) -> Self {
        Self {
            calls: spend.calls,
            input_tokens: spend.input_tokens,
            cached_input_tokens: spend.cached_input_tokens,
            output_tokens: spend.output_tokens,
            cost_usd: spend.cost_usd.unwrap_or_default(),
            unpriced_calls: if spend.cost_usd.is_some() { 0 } else { spend.calls },
            estimated: spend.estimated,
        }
    }
}

// The provider reports the token counts and could report any number, so the sums saturate.
impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.calls += other.calls;
        self.input_tokens = self.input_tokens.saturating_add(other.input_tokens);
        self.cached_input_tokens =
            self.cached_input_tokens.saturating_add(other.cached_input_tokens);
        self.output_tokens = self.output_tokens.saturating_add(other.output_tokens);
        self.cost_usd += other.cost_usd;
        self.unpriced_calls += other.unpriced_calls;
        self.estimated |= other.estimated;
    }
}

impl FindingCounts {
    pub fn all(self) -> usize {
        self.fixed + self.declined + self.ignored
    }
}

fn add<K: Ord + Clone, V: AddAssign + Copy + Default>(
    sums: &mut BTreeMap<K, V>,
    more: &BTreeMap<K, V>,
) {
    for (key, value) in more {
        *sums.entry(key.clone()).or_default() += *value;
    }
}

fn sum<'a, V: AddAssign + Copy + Default + 'a>(values: impl Iterator<Item = &'a V>) -> V {
    let mut sum = V::default();
    values.for_each(|value| sum += *value);
    sum
}

impl AddAssign<&Self> for Totals {
    fn add_assign(&mut self, other: &Self) {
        add(&mut self.reviews, &other.reviews);
        add(&mut self.skips, &other.skips);
        add(&mut self.times, &other.times);
        for (model, stages) in &other.usage {
            add(self.usage.entry(model.clone()).or_default(), stages);
        }
        for (risk, confidences) in &other.merged_findings {
            add(self.merged_findings.entry(*risk).or_default(), confidences);
        }
    }
}

impl Totals {
    /// The total tokens and cost of the models whose names `is_wanted` accepts.
    pub fn used(&self, is_wanted: impl Fn(&str) -> bool) -> Usage {
        sum(self.usage.iter().filter(|(model, _)| is_wanted(model)).flat_map(|(_, it)| it.values()))
    }

    /// Counts the findings of merged pull requests whose risk and confidence `is_wanted` accepts.
    pub fn count_findings(&self, is_wanted: impl Fn(Risk, Confidence) -> bool) -> FindingCounts {
        let mut total = FindingCounts::default();
        for (risk, by_confidence) in &self.merged_findings {
            let wanted = by_confidence.iter().filter(|(it, _)| is_wanted(*risk, **it));
            total += sum(wanted.map(|(_, counts)| counts));
        }
        total
    }

    /// The median duration of the reviews, from a generation's start to its result. `None` if there are none.
    pub fn median(&self) -> Option<Duration> {
        let (half, mut seen) = (sum(self.times.values()).div_ceil(2), 0);
        let (bucket, _) = self.times.iter().find(|(_, count)| {
            seen += *count;
            seen >= half
        })?;
        Duration::try_from_secs_f64(BUCKET_RATIO.powi((*bucket).into()) / 1000.0).ok()
    }

    #[expect(clippy::cast_possible_truncation, clippy::cast_sign_loss, reason = "it saturates")]
    pub(super) fn count_time(&mut self, time: Duration) {
        let bucket = (time.as_secs_f64() * 1000.0).log(BUCKET_RATIO).round() as u16;
        *self.times.entry(bucket).or_default() += 1;
    }

    /// Takes one review out of the count of its former kind.
    pub(super) fn remove_review(&mut self, kind: Kind) {
        if let Some(count @ 2..) = self.reviews.remove(&kind) {
            self.reviews.insert(kind, count - 1);
        }
    }

    pub(super) fn count_call(&mut self, model: &str, stage: &str, usage: Usage) {
        let has_room = self.usage.len() < MAX_MODELS || self.usage.contains_key(model);
        let stages = self.usage.entry(if has_room { model } else { OTHER_MODELS }.into());
        *stages.or_default().entry(stage.into()).or_default() += usage;
    }
}

/// The store write that applies `change` to a repository's totals for one day.
pub(super) async fn update(
    platform: &Platform,
    repo: Repo,
    day: Date,
    change: impl FnOnce(&mut Totals),
) -> Result<Action, Error> {
    let mut versioned =
        Versioned::<(Date, Totals)>::load(&*platform.store, repo.totals(Some(day))).await?;
    let mut totals = versioned.value.take().map(|(_, totals)| totals).unwrap_or_default();
    change(&mut totals);
    Ok(versioned.put(&(day, totals), platform.history_expiry(Duration::ZERO)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_median_of_several_days_is_close_to_the_real_one() {
        let mut all = Totals::default();
        assert_eq!(all.median(), None);
        for day in [&[0, 1, 2][..], &[40, 3000, 90_000], &[47]] {
            let mut totals = Totals::default();
            for it in day {
                totals.count_time(Duration::from_secs(*it));
            }
            all += &totals;
        }
        let median = all.median().unwrap().as_secs_f64();
        assert!((39.0..=41.0).contains(&median), "{median}");
    }

    #[test]
    fn model_names_beyond_the_limit_are_counted_together() {
        let mut totals = Totals::default();
        for name in 0..1000 {
            totals.count_call(&name.to_string(), "review", Usage { calls: 1, ..Usage::default() });
        }
        assert_eq!((totals.usage.len(), totals.used(|_| true).calls), (MAX_MODELS + 1, 1000));
    }
}
