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

pub use self::fence::{Data, render};
pub use self::task::Task;
pub use self::tool::Tool;
pub use self::turn::{Lookup, ToolCall, Tools, Turn};
use crate::tokens;

/// The output tokens that are enough for an answer with little or no reasoning.
pub const PLAIN_ANSWER_TOKENS: usize = 8192;

/// A language model, with its retries and its limit on concurrent calls.
#[async_trait]
pub trait Model: Send + Sync {
    /// The model's name, limits and prices.
    fn profile(&self) -> &Profile;

    /// Asks one question. What it cost comes back whether or not it was answered.
    async fn complete(&self, request: &Request) -> (Result<Completion, ModelError>, Spend);
}

/// What the engine needs to know about a model to plan its calls.
#[derive(Debug, Clone)]
pub struct Profile {
    /// The reviewing model's name.
    pub name: String,
    /// Who serves it, by the name that `AI_PROVIDER` takes.
    pub provider: String,
    /// Everything besides the prompt that shapes an answer: host, model, sampling, effort and
    /// output caps. It is part of each journal key, and holds no secret.
    pub fingerprint: String,
    /// The limits for reviewing.
    pub main: LaneLimits,
    /// The limits for verifying, summarising and replying.
    pub concise: LaneLimits,
    /// What the reviewer's tokens cost, where that is known.
    pub price: Option<Price>,
    /// The most that tokens can cost, whichever model answers. None if any price is unknown.
    pub dearest: Option<Price>,
    /// How hard the server may be pressed.
    pub manners: RetryPolicy,
    /// The other models that a specialist may have.
    pub choices: Vec<Choice>,
}

/// A model that the operator has listed for specialists.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Choice {
    /// Its name.
    pub name: String,
    /// As for a [`Profile`].
    pub fingerprint: String,
}

/// What sets a specialist's questions apart.
#[derive(Debug, Clone, Default)]
pub struct CallOptions {
    /// The model to ask in place of the usual one.
    pub choice: Option<Choice>,
    /// The time that all of them share.
    pub time_limit: Option<Arc<TimeLimit>>,
}

/// A time that starts with the first call that it is for. The [`Model`] keeps it, having a clock.
#[derive(Debug)]
pub struct TimeLimit {
    /// How long it is.
    pub length: Duration,
    /// When it began.
    pub start: OnceLock<Instant>,
}

/// How hard a model's server may be pressed.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct RetryPolicy {
    /// The most calls in flight at once.
    pub max_concurrent_calls: Cap,
    /// How many times in all a call is tried.
    pub tries: usize,
    /// The wait before the second try. It doubles with each further one.
    pub first_wait: Duration,
}

impl Profile {
    /// The limits that apply to a stage.
    pub fn limits(&self, stage: Stage) -> LaneLimits {
        if stage.is_concise() { self.concise } else { self.main }
    }
}

impl Stage {
    /// Whether its answers are short, and so held to the limits of the concise lane.
    pub fn is_concise(self) -> bool {
        match self {
            Self::Review | Self::Task(_) | Self::Probe => false,
            Self::Verify | Self::Summary | Self::Overview | Self::Reply | Self::Judge => true,
        }
    }
}

/// How large one call may be.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct LaneLimits {
    /// The room for the prompt, with the safety margin and the answer's reserve already taken off.
    pub prompt_tokens: Cap,
    /// The most that an answer is expected to take: its cap, or the reserve where it has none.
    pub answer_tokens: usize,
    /// The cap for the second try of a call that spent all of its output on reasoning. It equals
    /// `answer_tokens` where the operator or the context allows no more.
    pub retry_answer_tokens: usize,
}

impl LaneLimits {
    /// The part of `answer_tokens` that a call cannot do without. The rest is room for reasoning, which
    /// few calls fill, so a limit on spend takes that away before it refuses a call.
    pub fn least_answer_tokens(self) -> usize {
        self.answer_tokens.min(PLAIN_ANSWER_TOKENS)
    }
}

/// US dollars for a million tokens.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Price {
    /// For input that the provider's cache did not hold.
    pub input: f64,
    /// For input that it did.
    pub cached_input: f64,
    /// For output, reasoning included.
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

/// The part of a review that a call serves. It is sent as `X-Nitless-Stage`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Stage {
    /// Looks for defects in one batch, on the main lane.
    Review,
    /// Tries to refute candidates, on the concise lane.
    Verify,
    /// Sums up several batches, on the concise lane.
    Summary,
    /// Picks labels, orders the files and draws the flow, on the concise lane.
    Overview,
    /// Reads what a writer has said and answers it, on the concise lane.
    Reply,
    /// Matches and grades the findings of an evaluation, on the concise lane.
    Judge,
    /// Finds out whether a model can be used at all, on the main lane.
    Probe,
    /// Does a task for one batch, or merges the texts of several, on the main lane.
    #[strum(transparent)]
    Task(Task),
}

/// One question.
#[derive(Debug, Clone)]
pub struct Request {
    /// What the call is for, which also chooses its lane.
    pub stage: Stage,
    /// The instructions, the same for every call of a stage. A review and a verification share theirs.
    pub system: String,
    /// The material. It can be large, so the copies of a request share it.
    pub user: Arc<str>,
    /// How many bytes at the start of `user` other questions have too, so that a cache should keep them.
    pub shared_bytes: usize,
    /// The answer's JSON Schema, within the subset that strict structured output accepts.
    pub schema: &'static str,
    /// A wider schema that also fits the other questions with its first bytes, if there are any.
    pub shared_schema: Option<&'static str>,
    /// The output limit, if it is not the lane's.
    pub output_limit: Option<usize>,
    /// Whether it may call tools in place of answering.
    pub tools: Tools,
    /// Earlier calls and their results as text, which follows the material. It may be empty.
    pub earlier_results: String,
    /// The calls that it has made since.
    pub turns: Vec<Turn>,
    /// Who is asked, and for how long.
    pub terms: CallOptions,
}

impl Request {
    /// A first question, with no tools.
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
            terms: CallOptions::default(),
        }
    }

    /// A schema that also fits the other questions with its first bytes, and a name for it. Hosted
    /// providers put the schema before the prompt, so with two schemas their cache would serve neither.
    pub fn shared_schema(&self) -> (&'static str, &'static str) {
        match self.shared_schema {
            Some(schema) => (Stage::Review.into(), schema),
            None => (self.stage.into(), self.schema),
        }
    }

    /// The same question with its first turns as text, and so without their reasoning.
    #[must_use]
    pub fn with_turns_as_text(mut self, count: usize) -> Self {
        for text in self.turns.drain(..count).flat_map(|turn| turn.retold().collect::<Vec<_>>()) {
            self.earlier_results += "\n\n";
            self.earlier_results += &text;
        }
        self
    }

    /// The same question with no word of tools in its form: what they have found joins the material.
    #[must_use]
    pub fn without_tools(&self) -> Self {
        let mut request = self.clone().with_turns_as_text(self.turns.len());
        let results = std::mem::take(&mut request.earlier_results);
        if !results.is_empty() {
            request.user = format!("{}{results}", request.user).into();
        }
        Self { tools: Tools::None, ..request }
    }

    /// What it has used by our own count, once the model has said this much.
    pub fn estimate(&self, answer: &str) -> Spend {
        let input_tokens = tokens::count(&self.system)
            + tokens::count(&self.user)
            + tokens::count(&self.earlier_results)
            + self.tools.tokens()
            + self.turns.iter().map(Turn::tokens).sum::<usize>();
        let output_tokens = tokens::count(answer);
        Spend { input_tokens, output_tokens, estimated: true, ..Spend::default() }
    }

    /// The most that it can be expected to use.
    pub fn most(&self, profile: &Profile) -> Spend {
        let output_tokens = *self.output_range(profile).end();
        Spend { output_tokens, ..self.estimate("") }.at(profile.dearest)
    }

    /// From the lowest output limit that is worth the call to the limit that it asks for.
    pub fn output_range(&self, profile: &Profile) -> RangeInclusive<usize> {
        let lane = profile.limits(self.stage);
        match self.output_limit.unwrap_or(lane.answer_tokens) {
            // The lane's own limit has already proved too low.
            raised if raised > lane.answer_tokens => raised..=raised,
            limit => lane.least_answer_tokens().min(limit)..=limit,
        }
    }
}

/// What a model said.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Completion {
    /// The answer without any reasoning; for a refusal, its words.
    pub text: String,
    /// Why it stopped.
    pub finish: Finish,
    /// The tools that it wants run before it answers.
    pub lookup: Option<Lookup>,
    /// Whether tools were on offer, and its server would not take them.
    pub lacked_tools: bool,
    /// The model that really answered, as its server names it.
    pub model: Option<String>,
    /// The input tokens that its server reported for this answer, without those of any earlier try.
    pub input_tokens: usize,
}

impl Completion {
    /// One that calls no tool.
    pub fn new(text: impl Into<String>, finish: Finish) -> Self {
        Self {
            text: text.into(),
            finish,
            lookup: None,
            lacked_tools: false,
            model: None,
            input_tokens: 0,
        }
    }
}

/// Why a model stopped.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Finish {
    /// It was done.
    Complete,
    /// It reached the output limit.
    Cut,
    /// It or its provider's filter declined to answer.
    Refused,
}

/// Requests made, tokens billed, and their cost.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Spend {
    /// Requests sent, retries included.
    pub calls: usize,
    /// Input tokens, cached ones included.
    pub input_tokens: usize,
    /// The input tokens that the provider's cache held.
    pub cached_input_tokens: usize,
    /// Output tokens, reasoning included.
    pub output_tokens: usize,
    /// In US dollars. None once any call's price or usage is unknown.
    pub cost_usd: Option<f64>,
    /// Whether any call's tokens are our own guess, because its server did not report them.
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
    /// The same with its cost at a price.
    #[must_use]
    pub fn at(self, price: Option<Price>) -> Self {
        Self { cost_usd: price.map(|price| price.of(self)), ..self }
    }

    /// Input and output together.
    pub fn tokens(self) -> usize {
        self.input_tokens.saturating_add(self.output_tokens)
    }
}

// The counts are the provider's word, so they saturate rather than overflow.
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

/// A call that got no answer, after any retries.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct ModelError {
    /// What can be done about it.
    pub kind: ErrorKind,
    /// The cause, in the provider's own words where it gave any.
    pub message: String,
}

/// The kinds of failure that callers treat differently.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum ErrorKind {
    /// The prompt does not fit the model's context; a smaller one might.
    ContextOverflow,
    /// A rate limit, an outage or a timeout; the same call might work later.
    Transient,
    /// A rate limit that the caller has chosen to wait out itself, for at least this long.
    RateLimited(Duration),
    /// The call was not made, since the operator's allowance for the day or the month is used up.
    Allowance,
    /// The account is out of credit or over its spend limit.
    SpendLimit,
    /// The provider will not accept the call: a bad key, model or parameter.
    Rejected,
    /// A specialist has used up its time.
    OutOfTime,
    /// The caller chose not to make the call, as when a newer push has arrived.
    Stopped,
}
