//! The parameters that a server accepts: first guessed from its provider and the model's family, then
//! learnt from its refusals.
//!
//! Only what we chose to send is ever withdrawn. A parameter that the operator set is sent or the
//! call fails.

use nitless_core::model::{PLAIN_ANSWER_TOKENS, Request, Tools};
use strum::VariantNames;

use crate::failure::mentions;
use crate::family::Family;
use crate::protocol::Protocol;
use crate::provider::Provider;
use crate::settings::Effort;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[expect(clippy::struct_excessive_bools, reason = "each is learnt by itself")]
pub(crate) struct Dialect {
    protocol: Protocol,
    pub(crate) family: Family,
    pub(crate) format: Format,
    pub(crate) limit: Limit,
    /// Set once the limit has been renamed, so that it is not renamed back.
    limit_settled: bool,
    /// The highest default output limit that the model may take, once it has refused a higher one.
    pub(crate) max_output: usize,
    /// Whether to ask for usage at the end of a stream.
    pub(crate) stream_options: bool,
    /// Whether to ask that the request not be stored.
    pub(crate) store: bool,
    pub(crate) off_switch: OffSwitch,
    pub(crate) tools: ToolSupport,
    pub(crate) depth: Depth,
    /// Whether to say what may be cached.
    pub(crate) caches: bool,
    /// Whether to mark OpenAI's cache breakpoints.
    pub(crate) breakpoints: bool,
    /// Whether to ask for reasoning in a form that can be sent back.
    pub(crate) seals_reasoning: bool,
    /// Whether each turn of tools has to come back with its reasoning, even if that is empty.
    pub(crate) needs_reasoning: bool,
}

/// What a refused request held.
#[derive(Clone, Copy)]
pub(crate) struct Sent<'a> {
    pub(crate) request: &'a Request,
    /// Its output limit, unless the operator chose that.
    pub(crate) default_limit: Option<usize>,
    /// Whether it said how hard to think.
    pub(crate) has_effort: bool,
    /// Whether the operator chose the effort.
    pub(crate) is_effort_set: bool,
}

/// How a model is told how hard to think.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Depth {
    /// By the protocol's field for an effort.
    Effort,
    /// In Converse, by Claude's own field, which Bedrock passes on unread.
    NativeEffort,
    /// By a budget of tokens, as the older Claudes are.
    Budget,
    /// Not at all.
    Missing,
}

/// Whether a server takes tools.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum ToolSupport {
    Full,
    /// Not in a request that also asks for a format. Some servers refuse the two together. Others,
    /// such as vLLM and Ollama, hold every token to the format, so that no call can ever be made.
    WithoutFormat,
    Missing,
}

/// How firmly the answer's shape is asked for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Format {
    Schema,
    Object,
    Free,
}

/// The name of the output limit.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Limit {
    MaxTokens,
    MaxCompletionTokens,
}

/// How to ask for no reasoning.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum OffSwitch {
    /// The `thinking` object of DeepSeek and Claude.
    Thinking,
    /// The least effort that the model may accept.
    Effort(Effort),
}

/// These show that a limit's value is at fault, not its name.
const TOO_LARGE: &[&str] =
    &["too large", "at most", "less than", "range", "exceed", "maximum allowed"];
const OUTPUT_LIMIT: &[&str] = &[
    "max_tokens",
    "max_completion_tokens",
    "max_output_tokens",
    "maxtokens",
    "maxoutputtokens",
    "maximum tokens",
];
/// What is tried in place of a default output limit that is too large.
const LOWER_LIMITS: [usize; 3] = [32_000, 16_000, PLAIN_ANSWER_TOKENS];
const FORMAT: &[&str] = &[
    "response_format",
    "json_schema",
    "json_object",
    "json mode",
    "structured output",
    "grammar",
    "response mime type",
    "output format",
    "output_config.format",
    "text.format",
    "textformat",
    "outputconfig",
];
const EFFORT: &[&str] = &["effort", "thinking", "outputconfig"];
const TOOLS: &[&str] = &["tool", "function call"];
/// These show that one call of the model's is at fault, not the offer of tools.
const BAD_CALL: &[&str] = &["validation failed", "tool_use_failed", "failed to", "pars"];

impl Dialect {
    pub(crate) fn of(provider: Option<Provider>, protocol: Protocol, model: &str) -> Self {
        let openai =
            matches!(provider, Some(Provider::OpenAi | Provider::Azure | Provider::AiCore));
        let deepseek = provider == Some(Provider::DeepSeek) && protocol == Protocol::Chat;
        let has_switch = deepseek || matches!(protocol, Protocol::Messages | Protocol::Converse);
        let family = Family::of(model);
        Self {
            protocol,
            family,
            format: if deepseek { Format::Object } else { Format::Schema },
            // Elsewhere the older name is the safer guess: Ollama ignores the newer one.
            limit: if openai { Limit::MaxCompletionTokens } else { Limit::MaxTokens },
            limit_settled: protocol != Protocol::Chat,
            max_output: usize::MAX,
            stream_options: protocol == Protocol::Chat,
            store: openai && protocol == Protocol::Chat || protocol == Protocol::Responses,
            tools: match provider {
                None | Some(Provider::Ollama | Provider::OpenRouter | Provider::HuggingFace) => {
                    ToolSupport::WithoutFormat
                }
                Some(_) => ToolSupport::Full,
            },
            off_switch: if family.always_thinks() {
                OffSwitch::Effort(Effort::Low)
            } else if has_switch {
                OffSwitch::Thinking
            } else {
                OffSwitch::Effort(Effort::None)
            },
            depth: if family.needs_budget() { Depth::Budget } else { Depth::Effort },
            caches: match protocol {
                Protocol::Chat => {
                    provider == Some(Provider::OpenRouter) && model.starts_with("anthropic/")
                }
                Protocol::Responses | Protocol::Messages => true,
                Protocol::Converse => family.is_claude() || family == Family::Nova,
            },
            breakpoints: family.caches_at_breakpoints()
                && matches!(provider, Some(Provider::OpenAi | Provider::Azure))
                && matches!(protocol, Protocol::Chat | Protocol::Responses),
            seals_reasoning: protocol == Protocol::Responses,
            needs_reasoning: deepseek,
        }
    }

    /// Whether closed tools are left callable. A change of `tool_choice`, or of the tools, empties
    /// Claude's cache of the messages, so it is only told in words that they are closed.
    pub(crate) fn leaves_tools_open(self) -> bool {
        self.family.is_claude() && self.caches
    }

    /// Whether requests have Claude's `thinking` object.
    pub(crate) fn has_claudes_thinking(self) -> bool {
        self.protocol == Protocol::Messages
            || self.protocol == Protocol::Converse && self.family.is_claude()
    }

    /// The next way to tell Claude how hard to think, if a refusal names the present one.
    fn next_depth(self, refusal: &str) -> Option<Depth> {
        // A refusal that names a level is of that level, and not of the field.
        let is_of_field = refusal.contains("effort")
            && !Effort::VARIANTS.iter().any(|effort| has_word(refusal, effort));
        let lacks_adaptive = has_word(refusal, "adaptive");
        match self.depth {
            _ if !self.has_claudes_thinking() || !(is_of_field || lacks_adaptive) => None,
            Depth::Effort if self.protocol == Protocol::Converse && !lacks_adaptive => {
                Some(Depth::NativeEffort)
            }
            Depth::Effort | Depth::NativeEffort if !self.family.refuses_budget() => {
                Some(Depth::Budget)
            }
            _ => None,
        }
    }

    /// The dialect that avoids what a refusal names, if there is one. No step is ever undone, so
    /// a server that refuses everything is asked only a few times.
    pub(crate) fn after(mut self, refusal: &str, sent: Sent<'_>) -> Option<Self> {
        let Sent { request, default_limit, has_effort, is_effort_set } = sent;
        let refusal = refusal.to_lowercase();
        let names = |word| has_word(&refusal, word);
        if self.stream_options && (names("stream_options") || names("include_usage")) {
            self.stream_options = false;
        } else if self.store && names("store") {
            self.store = false;
        } else if self.breakpoints && refusal.contains("cach") {
            self.breakpoints = false;
        } else if self.caches && refusal.contains("cach") {
            self.caches = false;
        } else if self.seals_reasoning && refusal.contains("encrypted") {
            self.seals_reasoning = false;
        } else if has_effort && let Some(depth) = self.next_depth(&refusal) {
            self.depth = depth;
        } else if mentions(&refusal, OUTPUT_LIMIT)
            && mentions(&refusal, TOO_LARGE)
            && let Some(lower) = LOWER_LIMITS.into_iter().find(|it| Some(*it) < default_limit)
        {
            self.max_output = lower;
        } else if !self.limit_settled && names(self.limit.into()) && !mentions(&refusal, TOO_LARGE)
        {
            self.limit_settled = true;
            self.limit = match self.limit {
                Limit::MaxTokens => Limit::MaxCompletionTokens,
                Limit::MaxCompletionTokens => Limit::MaxTokens,
            };
        } else if request.tools != Tools::None
            && request.turns.is_empty()
            && self.tools != ToolSupport::Missing
            && mentions(&refusal, TOOLS)
            && !mentions(&refusal, BAD_CALL)
        {
            let is_clash = self.tools == ToolSupport::Full && mentions(&refusal, FORMAT);
            self.tools = if is_clash { ToolSupport::WithoutFormat } else { ToolSupport::Missing };
        } else if self.format != Format::Free && mentions(&refusal, FORMAT) {
            self.format = if self.format == Format::Schema { Format::Object } else { Format::Free };
            // Converse has the format and the effort in one object, which may be refused as a whole.
            if self.depth == Depth::Effort && self.has_claudes_thinking() && names("outputconfig") {
                self.depth = Depth::NativeEffort;
            }
        } else if has_effort && !is_effort_set && mentions(&refusal, EFFORT) {
            self.depth = Depth::Missing;
        } else {
            return None;
        }
        Some(self)
    }
}

fn has_word(text: &str, word: &str) -> bool {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').any(|part| part == word)
}

#[cfg(test)]
mod tests {
    use nitless_core::model::Stage;

    use super::*;

    fn request() -> Request {
        Request::new(Stage::Review, String::new(), "".into(), "{}")
    }

    /// A request with the operator's effort, and a limit that cannot be lowered.
    fn sent(request: &Request) -> Sent<'_> {
        Sent { request, default_limit: Some(8192), has_effort: true, is_effort_set: true }
    }

    #[test]
    fn a_refusal_of_tools_takes_the_format_away_first_where_it_names_both() {
        let request = Request { tools: Tools::Offered, ..request() };
        let support = |refusal| {
            let first = Dialect::of(Some(Provider::Gemini), Protocol::Chat, "");
            let tried = std::iter::successors(Some(first), |it| it.after(refusal, sent(&request)));
            tried.skip(1).map(|dialect| dialect.tools).take(2).collect::<Vec<_>>()
        };
        let clash = "Function calling with a response mime type: 'application/json' is unsupported";
        assert_eq!(support(clash), [ToolSupport::WithoutFormat, ToolSupport::Missing]);
        assert_eq!(support("gemma does not support tools"), [ToolSupport::Missing]);
        assert_eq!(support("Tool call validation failed: no tool 'x' in request.tools"), []);
    }

    #[test]
    fn a_server_that_refuses_everything_runs_out_of_dialects() {
        let refusal = "no stream_options, store, cache, max_tokens, max_completion_tokens, \
                       response_format or reasoning_effort";
        let first = Dialect::of(Some(Provider::OpenAi), Protocol::Chat, "gpt-6");
        let tried = std::iter::successors(Some(first), |last| {
            let has_effort = last.depth != Depth::Missing;
            last.after(refusal, Sent { has_effort, is_effort_set: false, ..sent(&request()) })
        });
        assert_eq!(tried.take(99).count(), 8);
    }

    #[test]
    fn a_refusal_of_something_else_changes_nothing() {
        for refusal in [
            "'temperature' does not support 0.2",
            "max_tokens is too large: 8192",
            "the model cannot be restored",
            "'reasoning_effort' does not support 'max'",
        ] {
            for provider in [None, Some(Provider::OpenAi)] {
                assert_eq!(
                    Dialect::of(provider, Protocol::Chat, "").after(refusal, sent(&request())),
                    None
                );
            }
        }
    }
}
