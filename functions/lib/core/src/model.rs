//! What the engine asks of a language model, whoever provides it.

mod fence;
mod task;
mod tool;
mod turn;

use std::ops::{AddAssign, RangeInclusive};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use async_trait::async_trait;
use nitless_settings::Cap;
use serde::{Deserialize, Serialize};

pub use self::fence::{UntrustedText, render};
pub use self::task::Task;
pub use self::tool::Tool;
pub use self::turn::{Lookup, ToolCall, Tools, Turn};
use crate::tokens;

/// How many output tokens are enough for a model's answer with little or no reasoning.
pub const PLAIN_ANSWER_TOKENS: usize = 8192;

/// How many cached input tokens cost as much as one uncached token, at the providers' current prices.
pub const CACHE_DISCOUNT: usize = 10;

/// A language model, with its retries and its limit on concurrent calls.
#[async_trait]
pub trait Model: Send + Sync {
    /// The model's name, limits and prices.
    fn profile(&self) -> &Profile;

    /// Sends one request to the model. The tokens used and their cost are returned even if the call fails.
    async fn complete(&self, request: &Request) -> (Result<Completion, ModelError>, Spend);
}

/// What the engine needs to know about a model to plan its calls.
#[derive(Debug, Clone)]
pub struct Profile {
    /// The reviewing model's name.
    pub name: String,
    /// The model's provider, by the name that `AI_PROVIDER` takes.
    pub provider: String,
    /// A text that identifies the settings which affect the model's answers: host, model, sampling, reasoning effort
    /// and output limits. It is part of each journal key, and holds no secret.
    pub fingerprint: String,
    /// The token limits of one call that reviews a batch or does a task.
    pub main: LaneLimits,
    /// The token limits of one model call with a short answer, as for verifying, summarising or replying.
    pub concise: LaneLimits,
    /// The price of the reviewing model, if it is known.
    pub price: Option<Price>,
    /// The highest price of any model that may answer. `None` if any price is unknown.
    pub max_price: Option<Price>,
    /// The limits on concurrent calls and on retries.
    pub retry_policy: RetryPolicy,
    /// The other models that a specialist (an extra review with its own focus) may use.
    pub choices: Vec<Choice>,
}

/// A model that the operator allows for specialists, which are extra reviews with their own focus.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Choice {
    pub name: String,
    /// Identifies the settings that affect this model's answers, for journal keys. See [`Profile::fingerprint`].
    pub fingerprint: String,
}

/// The options for the model calls of a specialist, which is an extra review with its own focus.
#[derive(Debug, Clone, Default)]
pub struct CallOptions {
    /// The model that the specialist uses. `None` means the usual model.
    pub choice: Option<Choice>,
    /// The time limit that all model calls with these options share.
    pub time_limit: Option<Arc<TimeLimit>>,
}

/// A time limit that several model calls share, counted from the first. The [`Model`] enforces it, because the engine
/// has no clock.
#[derive(Debug)]
pub struct TimeLimit {
    pub length: Duration,
    /// When the first model call under this time limit started. It is unset until then.
    pub start: OnceLock<Instant>,
}

/// The limits on concurrent calls to a model's server, and on retries.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct RetryPolicy {
    /// The most model calls that may be in flight at once.
    pub max_concurrent_calls: Cap,
    /// The most times that a model call is tried, including the first try.
    pub tries: usize,
    /// The wait before the first retry of a failed model call. It doubles for each further retry.
    pub first_wait: Duration,
}

impl Profile {
    /// The token limits for a call with this purpose, such as reviewing or verifying.
    pub fn limits(&self, stage: Stage) -> LaneLimits {
        if stage.is_concise() { self.concise } else { self.main }
    }
}

impl Stage {
    /// Whether the stage's answers are short, so that the limits in [`Profile::concise`] apply.
    pub fn is_concise(self) -> bool {
        match self {
            Self::Review | Self::Task(_) | Self::Probe => false,
            Self::Verify | Self::Summary | Self::Overview | Self::Reply | Self::Judge => true,
        }
    }
}

/// The size limits of one model call. There are two sets, called lanes: main for reviews, concise for short answers.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct LaneLimits {
    /// The most tokens in a prompt. A safety margin and the tokens reserved for the answer are already taken off.
    pub prompt_tokens: Cap,
    /// The most tokens expected in a model's answer: the output limit, or the tokens reserved for the answer if there
    /// is no such limit.
    pub answer_tokens: usize,
    /// The output token limit for retrying a model call that spent all of its output on reasoning. It equals
    /// `answer_tokens` if the operator's settings or the context window allow no more.
    pub retry_answer_tokens: usize,
}

impl LaneLimits {
    /// The lowest output token limit that is enough for a model's answer. The rest of `answer_tokens` is for reasoning,
    /// which few calls use in full. So near a spending limit, a call gets a lower output limit before it is refused.
    pub fn min_answer_tokens(self) -> usize {
        self.answer_tokens.min(PLAIN_ANSWER_TOKENS)
    }
}

/// A model's prices, in US dollars for a million tokens.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Price {
    /// The price of input that was not in the provider's cache.
    pub input: f64,
    /// The price of input that was in the provider's cache.
    pub cached_input: f64,
    /// The price of output, reasoning included.
    pub output: f64,
}

impl Price {
    /// What some usage costs, in US dollars.
    #[expect(clippy::cast_precision_loss, reason = "token counts are far below 2^52")]
    pub fn of(&self, spend: Spend) -> f64 {
        let fresh = spend.input_tokens.saturating_sub(spend.cached_input_tokens);
        (fresh as f64 * self.input
            + spend.cached_input_tokens as f64 * self.cached_input
            + spend.output_tokens as f64 * self.output)
            / 1e6
    }
}

/// What a model call is for. It is sent as `X-Nitless-Stage`, and chooses the main or the concise [`LaneLimits`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Stage {
    /// Looks for defects in one batch.
    Review,
    /// Tries to refute the findings that a review has proposed.
    Verify,
    /// The model call writes one summary for a change that was reviewed in several batches.
    Summary,
    /// Picks labels, orders the files and draws a diagram of the change.
    Overview,
    /// Reads and answers a comment from a person who has write access.
    Reply,
    /// Matches and grades findings, in an evaluation of review quality.
    Judge,
    /// The model call is only a test of whether the model can be used.
    Probe,
    /// Does a [`Task`] for one batch, or merges the results of several batches.
    #[strum(transparent)]
    Task(Task),
}

/// One request to a model.
#[derive(Debug, Clone)]
pub struct Request {
    /// What the call is for, which also chooses its size limits.
    pub stage: Stage,
    /// The system prompt. All model calls of one stage have the same one, and the review and verify stages share
    /// theirs.
    pub system: String,
    /// The user message. It can be large, so the copies of a request share it.
    pub user: Arc<str>,
    /// How many bytes at the start of `user` are the same in other requests, so that the provider's prompt cache should
    /// keep them.
    pub shared_bytes: usize,
    /// The answer's JSON Schema, within the subset that strict structured output accepts.
    pub schema: &'static str,
    /// A JSON Schema that fits the answers of both review and verify requests. They send this same schema so that the
    /// provider can cache the common start of their prompts.
    pub shared_schema: Option<&'static str>,
    /// The most tokens that the model may output. `None` means the usual limit for the request's [`Stage`].
    pub output_limit: Option<usize>,
    /// Whether the model may call tools instead of answering.
    pub tools: Tools,
    /// The model's earlier tool calls and their results as plain text, which is sent after `user`. It may be empty.
    pub earlier_results: String,
    /// The model's rounds of tool calls with their results, in structured form. They come after those in
    /// `earlier_results`.
    pub turns: Vec<Turn>,
    pub call_options: CallOptions,
}

impl Request {
    /// Makes a model request that offers no tools and has no earlier tool calls.
    pub fn new(stage: Stage, system: String, user: Arc<str>, schema: &'static str) -> Self {
        Self {
            stage,
            system,
            user,
            shared_bytes: 0,
            schema,
            shared_schema: None,
            output_limit: None,
            tools: Tools::None,
            earlier_results: String::new(),
            turns: Vec::new(),
            call_options: CallOptions::default(),
        }
    }

    /// The name and text of the answer's JSON Schema: the `shared_schema` field if it is set, or else `schema`. Hosted
    /// providers put the schema before the prompt, so requests need the same schema to share a cached prompt.
    pub fn shared_schema(&self) -> (&'static str, &'static str) {
        match self.shared_schema {
            Some(schema) => (Stage::Review.into(), schema),
            None => (self.stage.into(), self.schema),
        }
    }

    /// Moves the first `count` rounds of tool calls into `earlier_results` as text, which drops their reasoning.
    #[must_use]
    pub fn with_turns_as_text(mut self, count: usize) -> Self {
        for Turn { lookup, results } in self.turns.drain(..count) {
            for (call, result) in lookup.calls.iter().zip(&results) {
                self.earlier_results += "\n\n";
                self.earlier_results += &call.with_result(result);
            }
        }
        self
    }

    /// A copy of the request that offers no tools. Earlier tool calls and results are appended to `user` as text.
    #[must_use]
    pub fn without_tools(&self) -> Self {
        let mut request = self.clone().with_turns_as_text(self.turns.len());
        let results = std::mem::take(&mut request.earlier_results);
        if !results.is_empty() {
            request.user = format!("{}{results}", request.user).into();
        }
        Self { tools: Tools::None, ..request }
    }

    /// Estimates the tokens that the request has used, by our own count, given the text of the answer so far.
    pub fn estimate(&self, answer: &str) -> Spend {
        let input_tokens = tokens::count(&self.system)
            + tokens::count(&self.user)
            + tokens::count(&self.earlier_results)
            + self.tools.tokens()
            + self.turns.iter().map(Turn::tokens).sum::<usize>();
        let output_tokens = tokens::count(answer);
        Spend { input_tokens, output_tokens, estimated: true, ..Spend::default() }
    }

    /// The most tokens and the highest cost to expect for the request.
    pub fn most(&self, profile: &Profile) -> Spend {
        let output_tokens = *self.output_range(profile).end();
        Spend { output_tokens, ..self.estimate("") }.at(profile.max_price)
    }

    /// The output token limits that this request can run with: from the lowest that is enough for an answer, to the one
    /// that it asks for.
    pub fn output_range(&self, profile: &Profile) -> RangeInclusive<usize> {
        let lane = profile.limits(self.stage);
        match self.output_limit.unwrap_or(lane.answer_tokens) {
            // The lane's own limit has already proved too low.
            raised if raised > lane.answer_tokens => raised..=raised,
            limit => lane.min_answer_tokens().min(limit)..=limit,
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Completion {
    /// The answer without any reasoning, or the text of a refusal.
    pub text: String,
    pub finish: Finish,
    /// The tool calls that the model wants to run before it answers.
    pub lookup: Option<Lookup>,
    /// Whether the request had tools, but was sent without them because the model's server does not accept tools.
    pub lacked_tools: bool,
    /// The name of the model that answered, if the server reported it. It may differ from the one requested.
    pub model: Option<String>,
    /// The input tokens that the model's server reported for this answer, without those of any earlier try.
    pub input_tokens: usize,
}

impl Completion {
    /// Makes a model's answer that has only text, and no tool calls.
    pub fn new(text: impl Into<String>, finish: Finish) -> Self {
        Self { text: text.into(), finish, ..Self::default() }
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Finish {
    /// The model finished its answer.
    #[default]
    Complete,
    /// The model reached the output limit.
    Cut,
    /// The model or its provider's filter declined to answer.
    Refused,
}

/// The usage of a model: the requests made, the tokens billed, and their cost.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Spend {
    /// How many requests were sent to the model, including retries.
    pub calls: usize,
    /// Input tokens, cached ones included.
    pub input_tokens: usize,
    /// The input tokens that the provider's cache held.
    pub cached_input_tokens: usize,
    /// Output tokens, reasoning included.
    pub output_tokens: usize,
    /// The cost in US dollars. `None` once any call's price or usage is unknown.
    pub cost_usd: Option<f64>,
    /// Whether the token counts include a local estimate, because the server did not report a model call's usage.
    #[serde(default)]
    pub estimated: bool,
}

impl Default for Spend {
    fn default() -> Self {
        Self {
            calls: 0,
            input_tokens: 0,
            cached_input_tokens: 0,
            output_tokens: 0,
            cost_usd: Some(0.0),
            estimated: false,
        }
    }
}

impl Spend {
    /// Sets the cost to what these tokens cost at `price`. Without a price, the cost is unknown.
    #[must_use]
    pub fn at(self, price: Option<Price>) -> Self {
        Self { cost_usd: price.map(|price| price.of(self)), ..self }
    }

    /// The sum of input and output tokens.
    pub fn tokens(self) -> usize {
        self.input_tokens.saturating_add(self.output_tokens)
    }

    /// The tokens to count against a token limit, with cached input tokens divided by [`CACHE_DISCOUNT`].
    pub fn tokens_against_limit(self) -> usize {
        let cached = self.cached_input_tokens.min(self.input_tokens);
        self.tokens() - cached + cached / CACHE_DISCOUNT
    }
}

// The counts come from the provider, so they saturate and do not overflow.
impl AddAssign for Spend {
    fn add_assign(&mut self, other: Self) {
        self.calls = self.calls.saturating_add(other.calls);
        self.input_tokens = self.input_tokens.saturating_add(other.input_tokens);
        self.cached_input_tokens =
            self.cached_input_tokens.saturating_add(other.cached_input_tokens);
        self.output_tokens = self.output_tokens.saturating_add(other.output_tokens);
        self.cost_usd = self.cost_usd.zip(other.cost_usd).map(|(own, other)| own + other);
        self.estimated = self.estimated || other.estimated;
    }
}

/// The error of a model call that got no answer, after any retries.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct ModelError {
    pub kind: ErrorKind,
    /// The cause, with the provider's own message if it gave one.
    pub message: String,
}

/// The kinds of failure of a model call that callers handle differently.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum ErrorKind {
    /// The prompt does not fit the model's context; a smaller one might.
    ContextOverflow,
    /// A rate limit, an outage or a timeout; the same call might work later.
    Transient,
    /// The provider's rate limit refused the model call. The client did not wait, so the caller must, for at least this
    /// long.
    RateLimited(Duration),
    /// The model call was not made, since the operator's limit on usage for the day or the month is reached.
    Allowance,
    /// The account with the model's provider is out of credit, or over the spending limit that is set there.
    SpendLimit,
    /// The provider will not accept the model call, for example because of a bad key, model or parameter.
    Rejected,
    /// The [`TimeLimit`] that this call shares with others has run out.
    OutOfTime,
    /// The caller chose not to make the model call, or cancelled it, as when a newer push has arrived or the pull
    /// request has closed.
    Stopped,
}
