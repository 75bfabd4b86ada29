//! `AI_MODELS`: what the operator says about each model.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use nitless_core::model::{Price, Spend};
use nitless_settings::Value;
use serde::{Deserialize, Serialize};

/// The entries by model name.
#[derive(Debug, Clone)]
pub(crate) struct Tunings(BTreeMap<String, Tuning>);

impl Tunings {
    pub(crate) fn get(&self, model: &str) -> Option<&Tuning> {
        self.0.get(model)
    }
}

impl Value for Tunings {
    fn kind() -> String {
        "YAML that maps model names to their settings".into()
    }

    /// Every entry is checked, so that a mistake does not lie in wait for a change of model.
    fn parse(text: &str) -> Result<Self, String> {
        let entries: BTreeMap<String, Tuning> = serde_saphyr::from_str(text)
            .map_err(|error| format!("is not {}: {}", Self::kind(), error.without_snippet()))?;
        let mistakes: Vec<_> = entries
            .iter()
            .flat_map(|(model, entry)| entry.mistakes().map(move |why| format!("{model}: {why}")))
            .collect();
        if mistakes.is_empty() { Ok(Self(entries)) } else { Err(mistakes.join("; ")) }
    }
}

/// One model's entry.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub(crate) struct Tuning {
    pub(crate) context_tokens: Option<usize>,
    pub(crate) max_input_tokens: Option<usize>,
    pub(crate) max_output_tokens: Option<usize>,
    pub(crate) output_buffer_tokens: Option<usize>,
    token_safety_margin: Option<f64>,
    pub(crate) separate_output_budget: bool,
    /// Whether its server has said that it thinks, and its context has room for that.
    #[serde(skip)]
    pub(crate) thinks_in_context: bool,
    pub(crate) temperature: Option<f64>,
    pub(crate) top_p: Option<f64>,
    frequency_penalty: Option<f64>,
    presence_penalty: Option<f64>,
    seed: Option<i64>,
    input_per_1m: Option<f64>,
    cached_input_per_1m: Option<f64>,
    cache_write_per_1m: Option<f64>,
    output_per_1m: Option<f64>,
    long_prompt: Option<LongPrompt>,
}

/// The prices of a whole call, output too, whose input is above a number of tokens.
#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
struct LongPrompt {
    above_tokens: usize,
    input_per_1m: f64,
    cached_input_per_1m: Option<f64>,
    cache_write_per_1m: Option<f64>,
    output_per_1m: f64,
}

/// The values that a number may have, and how to say so.
type Bounds = (RangeInclusive<f64>, &'static str);

const FRACTION: Bounds = (f64::MIN_POSITIVE..=1.0, "above 0 and at most 1");
const TEMPERATURE: Bounds = (0.0..=2.0, "from 0 to 2");
const PENALTY: Bounds = (-2.0..=2.0, "from -2 to 2");
const PRICE: Bounds = (0.0..=1e6, "from 0 to a million");

impl Tuning {
    pub(crate) fn mistakes(&self) -> impl Iterator<Item = String> {
        let long = self.long_prompt;
        let counts = [
            ("context-tokens", self.context_tokens),
            ("max-input-tokens", self.max_input_tokens),
            ("max-output-tokens", self.max_output_tokens),
            ("output-buffer-tokens", self.output_buffer_tokens),
        ]
        .into_iter()
        .filter(|(_, count)| *count == Some(0))
        .map(|(key, _)| format!("{key} must be above 0"));

        let numbers = [
            ("token-safety-margin", self.token_safety_margin, FRACTION),
            ("temperature", self.temperature, TEMPERATURE),
            ("top-p", self.top_p, FRACTION),
            ("frequency-penalty", self.frequency_penalty, PENALTY),
            ("presence-penalty", self.presence_penalty, PENALTY),
            ("input-per-1m", self.input_per_1m, PRICE),
            ("cached-input-per-1m", self.cached_input_per_1m, PRICE),
            ("cache-write-per-1m", self.cache_write_per_1m, PRICE),
            ("output-per-1m", self.output_per_1m, PRICE),
            ("long-prompt's input-per-1m", long.map(|it| it.input_per_1m), PRICE),
            (
                "long-prompt's cached-input-per-1m",
                long.and_then(|it| it.cached_input_per_1m),
                PRICE,
            ),
            ("long-prompt's cache-write-per-1m", long.and_then(|it| it.cache_write_per_1m), PRICE),
            ("long-prompt's output-per-1m", long.map(|it| it.output_per_1m), PRICE),
        ]
        .into_iter()
        .filter(|(_, number, (range, _))| number.is_some_and(|number| !range.contains(&number)))
        .map(|(key, _, (_, allowed))| format!("{key} must be {allowed}"));

        let any_price = self
            .input_per_1m
            .or(self.cached_input_per_1m)
            .or(self.cache_write_per_1m)
            .or(self.output_per_1m);
        let half_priced = ((any_price.is_some() || long.is_some()) && self.tariff().is_none())
            .then(|| "a price needs both input-per-1m and output-per-1m".to_owned());

        counts.chain(numbers).chain(half_priced)
    }

    pub(crate) fn margin(&self) -> Option<Margin> {
        self.token_safety_margin.map(Margin)
    }

    pub(crate) fn tariff(&self) -> Option<Tariff> {
        let (input, output) = self.input_per_1m.zip(self.output_per_1m)?;
        let usual = Rates::new(input, self.cached_input_per_1m, self.cache_write_per_1m, output);
        let long = self.long_prompt.map(|it| {
            let (input, output) = (it.input_per_1m, it.output_per_1m);
            (
                it.above_tokens,
                Rates::new(input, it.cached_input_per_1m, it.cache_write_per_1m, output),
            )
        });
        Some(Tariff { usual, long })
    }

    /// The operator's entry, with a known one's context and prices where it has none of its own.
    pub(crate) fn over(self, known: &Self) -> Self {
        let Self {
            input_per_1m,
            cached_input_per_1m,
            cache_write_per_1m,
            output_per_1m,
            long_prompt,
            ..
        } = *if self.tariff().is_some() { &self } else { known };
        let context_tokens = self.context_tokens.or(known.context_tokens);
        Self {
            context_tokens,
            max_input_tokens: self.max_input_tokens.or(known.max_input_tokens),
            input_per_1m,
            cached_input_per_1m,
            cache_write_per_1m,
            output_per_1m,
            long_prompt,
            ..self
        }
    }

    pub(crate) fn without_prices(&self) -> Self {
        Self { context_tokens: self.context_tokens, ..Self::default() }
    }

    pub(crate) fn sampling(&self) -> Sampling {
        let Self { temperature, top_p, frequency_penalty, presence_penalty, seed, .. } = *self;
        Sampling { temperature, top_p, frequency_penalty, presence_penalty, seed }
    }
}

/// A model's prices.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Tariff {
    usual: Rates,
    /// The rates for a call with more than so many input tokens.
    long: Option<(usize, Rates)>,
}

/// One tier of prices, with that of input which is written to the cache.
#[derive(Debug, Clone, Copy)]
struct Rates {
    price: Price,
    cache_write: f64,
}

impl Rates {
    /// Cached input costs as much as any other, unless it has a price of its own.
    fn new(input: f64, cache_read: Option<f64>, cache_write: Option<f64>, output: f64) -> Self {
        let price = Price { input, cached_input: cache_read.unwrap_or(input), output };
        Self { price, cache_write: cache_write.unwrap_or(input) }
    }
}

impl Tariff {
    /// The prices for a prompt that is not long.
    pub(crate) fn price(self) -> Price {
        self.usual.price
    }

    fn rates(self, input_tokens: usize) -> Rates {
        match self.long {
            Some((above, rates)) if input_tokens > above => rates,
            _ => self.usual,
        }
    }

    /// What a call has cost, so many of whose input tokens were `written` to the cache.
    pub(crate) fn of(self, spend: Spend, written: usize) -> f64 {
        let Rates { price, cache_write } = self.rates(spend.input_tokens);
        let written = written.min(spend.input_tokens - spend.cached_input_tokens);
        let rest = Spend { input_tokens: spend.input_tokens - written, ..spend };
        let writing = Price { input: cache_write, ..price };
        price.of(rest) + writing.of(Spend { input_tokens: written, ..Spend::default() })
    }

    /// The prices of a call that goes as badly as it can, with a prompt of at most so many tokens.
    pub(crate) fn dearest(self, prompt_tokens: usize) -> Price {
        // The model's own count of a prompt can be well above ours.
        let Rates { price, cache_write } = self.rates(prompt_tokens.saturating_mul(2));
        Price { input: price.input.max(cache_write), ..price }
    }
}

/// Only what the operator set is sent, since reasoning models refuse most of these.
#[derive(Debug, Clone, Copy, Serialize)]
pub(crate) struct Sampling {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) temperature: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) top_p: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    frequency_penalty: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    presence_penalty: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    seed: Option<i64>,
}

impl Sampling {
    /// Whether any of it is known only to chat completions.
    pub(crate) fn needs_chat(self) -> bool {
        self.frequency_penalty.or(self.presence_penalty).is_some() || self.seed.is_some()
    }
}

/// The share of its room that a prompt may fill.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Margin(f64);

impl Margin {
    #[expect(
        clippy::cast_possible_truncation,
        clippy::cast_precision_loss,
        clippy::cast_sign_loss,
        reason = "a share of a count, rounded down"
    )]
    pub(crate) fn of(self, tokens: usize) -> usize {
        (tokens as f64 * self.0) as usize
    }
}

impl Value for Margin {
    fn kind() -> String {
        format!("a number {}", FRACTION.1)
    }

    fn parse(text: &str) -> Result<Self, String> {
        let share = text.parse().ok().filter(|share| FRACTION.0.contains(share));
        share.map(Self).ok_or_else(|| format!("`{text}` is not {}", Self::kind()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_need_no_quotes_in_either_style_of_yaml() {
        for yaml in [
            "{gpt-5.5: {seed: 1}, qwen3:8b: {seed: 1}, openai/o3: {seed: 1}}",
            "gpt-5.5:\n  seed: 1\nqwen3:8b:\n  seed: 1\nopenai/o3:\n  seed: 1",
        ] {
            let names: Vec<_> = Tunings::parse(yaml).unwrap().0.into_keys().collect();
            assert_eq!(names, ["gpt-5.5", "openai/o3", "qwen3:8b"]);
        }
    }

    #[test]
    fn every_value_out_of_range_is_named_with_its_model() {
        let yaml = "{a: {temperature: 2.1, top-p: 0, context-tokens: 0}, \
                    b: {presence-penalty: -3, input-per-1m: 1}}";
        assert_eq!(
            Tunings::parse(yaml).unwrap_err(),
            "a: context-tokens must be above 0; a: temperature must be from 0 to 2; \
             a: top-p must be above 0 and at most 1; b: presence-penalty must be from -2 to 2; \
             b: a price needs both input-per-1m and output-per-1m"
        );
    }

    #[test]
    fn a_misspelt_key_is_named_on_one_line_with_the_keys_that_exist() {
        let why = Tunings::parse("{a: {context_tokens: 1}}").unwrap_err();
        assert!(why.contains("context_tokens") && why.contains("context-tokens"), "{why}");
        assert_eq!(why.lines().count(), 1, "{why}");
    }

    #[test]
    fn what_is_not_a_map_of_numbers_is_refused() {
        for yaml in ["gpt", "{a: 3}", "{a: {seed: x}}", "{a: {top-p: .nan}}", "{a: {}, a: {}}"] {
            assert!(Tunings::parse(yaml).is_err(), "{yaml}");
        }
    }

    #[test]
    fn the_dearest_price_is_the_long_one_only_where_a_prompt_may_be_long() {
        let entry = "a: {input-per-1m: 1, output-per-1m: 2, \
                     long-prompt: {above-tokens: 100000, input-per-1m: 5, output-per-1m: 9}}";
        let tariff = Tunings::parse(entry).unwrap().get("a").unwrap().tariff().unwrap();
        assert_eq!(tariff.dearest(36_000), tariff.price());
        assert_eq!(tariff.dearest(90_000), Price { input: 5.0, cached_input: 5.0, output: 9.0 });
    }

    #[test]
    fn cached_input_costs_the_input_price_unless_it_has_its_own() {
        let price =
            |entry| Tunings::parse(entry).unwrap().get("a").unwrap().tariff().map(Tariff::price);
        assert_eq!(price("a: {}"), None);
        assert_eq!(
            price("a: {input-per-1m: 2, output-per-1m: 8}"),
            Some(Price { input: 2.0, cached_input: 2.0, output: 8.0 })
        );
        assert_eq!(
            price("a: {input-per-1m: 2, cached-input-per-1m: 0.5, output-per-1m: 8}"),
            Some(Price { input: 2.0, cached_input: 0.5, output: 8.0 })
        );
    }
}
