//! `AI_MODELS`: the limits, sampling and prices that the operator gives for each model.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use nitless_core::model::{Price, Spend};
use nitless_settings::Value;
use serde::{Deserialize, Serialize};

/// The limits, sampling and prices that `AI_MODELS` gives for each model, by the model's name.
#[derive(Debug, Clone)]
pub(crate) struct OptionsByModel(BTreeMap<String, ModelOptions>);

impl OptionsByModel {
    pub(crate) fn get(&self, model: &str) -> Option<&ModelOptions> {
        self.0.get(model)
    }
}

impl Value for OptionsByModel {
    fn kind() -> String {
        "YAML that maps model names to their settings".into()
    }

    /// Parses `AI_MODELS`. It checks the options of unused models too, so that a mistake does not stay hidden until the
    /// operator changes the model.
    fn parse(text: &str) -> Result<Self, String> {
        let entries: BTreeMap<String, ModelOptions> = serde_saphyr::from_str(text)
            .map_err(|error| format!("is not {}: {}", Self::kind(), error.without_snippet()))?;
        let errors: Vec<_> = entries
            .iter()
            .flat_map(|(model, entry)| entry.errors().map(move |why| format!("{model}: {why}")))
            .collect();
        if errors.is_empty() { Ok(Self(entries)) } else { Err(errors.join("; ")) }
    }
}

/// One model's limits, sampling and prices.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub(crate) struct ModelOptions {
    pub(crate) context_tokens: Option<usize>,
    pub(crate) max_input_tokens: Option<usize>,
    pub(crate) max_output_tokens: Option<usize>,
    pub(crate) output_buffer_tokens: Option<usize>,
    token_safety_margin: Option<f64>,
    pub(crate) separate_output_budget: bool,
    /// Whether this is an Ollama model that reasons and will do so: its context window has room for reasoning, or it
    /// cannot turn reasoning off.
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

/// A model's prices for a call with over `above_tokens` of input. They apply to all its tokens, output too.
#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
struct LongPrompt {
    above_tokens: usize,
    input_per_1m: f64,
    cached_input_per_1m: Option<f64>,
    cache_write_per_1m: Option<f64>,
    output_per_1m: f64,
}

/// The allowed range of a number in `AI_MODELS`, and the range in words for an error message.
type Bounds = (RangeInclusive<f64>, &'static str);

const FRACTION: Bounds = (f64::MIN_POSITIVE..=1.0, "above 0 and at most 1");
const TEMPERATURE: Bounds = (0.0..=2.0, "from 0 to 2");
const PENALTY: Bounds = (-2.0..=2.0, "from -2 to 2");
const PRICE: Bounds = (0.0..=1e6, "from 0 to a million");

impl ModelOptions {
    /// An error message for each of this model's options in `AI_MODELS` that is invalid.
    pub(crate) fn errors(&self) -> impl Iterator<Item = String> {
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
        let incomplete_price = ((any_price.is_some() || long.is_some())
            && self.pricing().is_none())
        .then(|| "a price needs both input-per-1m and output-per-1m".to_owned());

        counts.chain(numbers).chain(incomplete_price)
    }

    pub(crate) fn margin(&self) -> Option<Margin> {
        self.token_safety_margin.map(Margin)
    }

    pub(crate) fn pricing(&self) -> Option<Pricing> {
        let (input, output) = self.input_per_1m.zip(self.output_per_1m)?;
        let usual = Rates::new(input, self.cached_input_per_1m, self.cache_write_per_1m, output);
        let long = self.long_prompt.map(|it| {
            let rates = Rates::new(
                it.input_per_1m,
                it.cached_input_per_1m,
                it.cache_write_per_1m,
                it.output_per_1m,
            );
            (it.above_tokens, rates)
        });
        Some(Pricing { usual, long })
    }

    /// Fills in the context size, input cap and prices from the built-in options `known`, where the operator gave none.
    pub(crate) fn with_defaults(self, known: &Self) -> Self {
        let priced = if self.pricing().is_some() { &self } else { known };
        Self {
            context_tokens: self.context_tokens.or(known.context_tokens),
            max_input_tokens: self.max_input_tokens.or(known.max_input_tokens),
            input_per_1m: priced.input_per_1m,
            cached_input_per_1m: priced.cached_input_per_1m,
            cache_write_per_1m: priced.cache_write_per_1m,
            output_per_1m: priced.output_per_1m,
            long_prompt: priced.long_prompt,
            ..self
        }
    }

    /// A copy of a model's options with only its context size: the prices and all other options are unset.
    pub(crate) fn without_prices(&self) -> Self {
        Self { context_tokens: self.context_tokens, ..Self::default() }
    }

    pub(crate) fn sampling(&self) -> Sampling {
        let Self { temperature, top_p, frequency_penalty, presence_penalty, seed, .. } = *self;
        Sampling { temperature, top_p, frequency_penalty, presence_penalty, seed }
    }
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Pricing {
    usual: Rates,
    /// The long-prompt prices, if any: the number of input tokens above which they apply, and the prices.
    long: Option<(usize, Rates)>,
}

/// A model's token prices, either usual or for long prompts, with the price of writing to the prompt cache.
#[derive(Debug, Clone, Copy)]
struct Rates {
    price: Price,
    cache_write: f64,
}

impl Rates {
    /// Builds a tier of prices. A missing price for reading or writing the prompt cache defaults to `input`.
    fn new(input: f64, cache_read: Option<f64>, cache_write: Option<f64>, output: f64) -> Self {
        let price = Price { input, cached_input: cache_read.unwrap_or(input), output };
        Self { price, cache_write: cache_write.unwrap_or(input) }
    }
}

impl Pricing {
    /// The model's usual prices, which apply unless the prompt is long enough for its long-prompt prices.
    pub(crate) fn price(self) -> Price {
        self.usual.price
    }

    fn rates(self, input_tokens: usize) -> Rates {
        match self.long {
            Some((above, rates)) if input_tokens > above => rates,
            _ => self.usual,
        }
    }

    /// The cost of a call in US dollars. `written` is how many of its input tokens were written to the cache.
    pub(crate) fn cost(self, spend: Spend, written: usize) -> f64 {
        let Rates { price, cache_write } = self.rates(spend.input_tokens);
        let written = written.min(spend.input_tokens - spend.cached_input_tokens);
        let rest = Spend { input_tokens: spend.input_tokens - written, ..spend };
        let writing = Price { input: cache_write, ..price };
        price.of(rest) + writing.of(Spend { input_tokens: written, ..Spend::default() })
    }

    /// The highest token prices for a model call whose prompt has at most `prompt_tokens` by our count. It assumes that
    /// the model may count twice as many, and may charge its price for writing to the prompt cache.
    pub(crate) fn highest_price(self, prompt_tokens: usize) -> Price {
        // The model's own count of a prompt can be well above ours.
        let Rates { price, cache_write } = self.rates(prompt_tokens.saturating_mul(2));
        Price { input: price.input.max(cache_write), ..price }
    }
}

/// A request's sampling parameters. Only those that the operator set are sent, as reasoning models refuse most.
///
/// The `Debug` text is part of every journal key, so changing it makes the stored answers unusable.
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
    pub(crate) fn has_temperature_or_top_p(self) -> bool {
        self.temperature.is_some() || self.top_p.is_some()
    }

    /// Whether a seed or a frequency or presence penalty is set. Only the chat completions protocol takes those.
    pub(crate) fn needs_chat(self) -> bool {
        self.frequency_penalty.or(self.presence_penalty).is_some() || self.seed.is_some()
    }
}

/// The fraction of a call's available input tokens that a prompt may fill (`REVIEW_TOKEN_SAFETY_MARGIN`).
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
            let names: Vec<_> = OptionsByModel::parse(yaml).unwrap().0.into_keys().collect();
            assert_eq!(names, ["gpt-5.5", "openai/o3", "qwen3:8b"]);
        }
    }

    #[test]
    fn every_value_out_of_range_is_named_with_its_model() {
        let yaml = "{a: {temperature: 2.1, top-p: 0, context-tokens: 0}, \
                    b: {presence-penalty: -3, input-per-1m: 1}}";
        assert_eq!(
            OptionsByModel::parse(yaml).unwrap_err(),
            "a: context-tokens must be above 0; a: temperature must be from 0 to 2; \
             a: top-p must be above 0 and at most 1; b: presence-penalty must be from -2 to 2; \
             b: a price needs both input-per-1m and output-per-1m"
        );
    }

    #[test]
    fn a_misspelt_key_is_named_on_one_line_with_the_keys_that_exist() {
        let why = OptionsByModel::parse("{a: {context_tokens: 1}}").unwrap_err();
        assert!(why.contains("context_tokens") && why.contains("context-tokens"), "{why}");
        assert_eq!(why.lines().count(), 1, "{why}");
    }

    #[test]
    fn yaml_that_is_not_a_map_of_numbers_is_refused() {
        for yaml in ["gpt", "{a: 3}", "{a: {seed: x}}", "{a: {top-p: .nan}}", "{a: {}, a: {}}"] {
            assert!(OptionsByModel::parse(yaml).is_err(), "{yaml}");
        }
    }

    #[test]
    fn the_highest_price_is_the_long_one_only_if_a_prompt_may_be_long() {
        let entry = "a: {input-per-1m: 1, output-per-1m: 2, \
                     long-prompt: {above-tokens: 100000, input-per-1m: 5, output-per-1m: 9}}";
        let pricing = OptionsByModel::parse(entry).unwrap().get("a").unwrap().pricing().unwrap();
        assert_eq!(pricing.highest_price(36_000), pricing.price());
        assert_eq!(
            pricing.highest_price(90_000),
            Price { input: 5.0, cached_input: 5.0, output: 9.0 }
        );
    }

    #[test]
    fn cached_input_costs_the_input_price_unless_it_has_its_own() {
        let price = |entry| {
            OptionsByModel::parse(entry).unwrap().get("a").unwrap().pricing().map(Pricing::price)
        };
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
