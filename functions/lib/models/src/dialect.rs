//! The request parameters that a server accepts. They are first guessed from the provider and the model's family, and
//! then corrected each time that the server refuses a request.
//!
//! Only a parameter that we chose is ever dropped. One that the operator set is sent, or the call fails.

use nitless_core::model::{PLAIN_ANSWER_TOKENS, Request, Tools};
use strum::VariantNames;

use crate::failure::mentions;
use crate::family::Family;
use crate::protocol::Protocol;
use crate::provider::{Provider, ProviderSpec};
use crate::settings::Effort;

/// The request fields and features that one model on one server is assumed to accept.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[expect(clippy::struct_excessive_bools, reason = "each is learnt by itself")]
pub(crate) struct Dialect {
    protocol: Protocol,
    pub(crate) family: Family,
    pub(crate) format: Format,
    pub(crate) limit_field: LimitField,
    /// Whether the choice between `max_tokens` and `max_completion_tokens` (`limit_field`) is final. After a rejected
    /// request, the other field is tried only once.
    is_limit_field_final: bool,
    /// The highest limit on output tokens to send when the operator has set none. It is lowered when the model's server
    /// refuses a higher one.
    pub(crate) max_output: usize,
    /// Whether to send `stream_options`, which asks for the token counts at the end of a streamed answer.
    pub(crate) stream_options: bool,
    /// Whether to send `store: false`, which asks the provider not to keep the request.
    pub(crate) store: bool,
    pub(crate) off_switch: OffSwitch,
    pub(crate) tools: ToolSupport,
    pub(crate) thinking_control: ThinkingControl,
    /// Whether to mark the parts of a prompt that may be cached.
    pub(crate) caches: bool,
    /// Whether to mark OpenAI's cache breakpoints: the points up to which a prompt may be cached.
    pub(crate) breakpoints: bool,
    /// Whether to ask for encrypted reasoning, which can be sent back in the next request.
    pub(crate) encrypts_reasoning: bool,
    /// Whether each earlier reply with tool calls must be sent back with its reasoning, even if that is empty.
    pub(crate) needs_reasoning: bool,
}

/// The facts about a request that a model's server has rejected, which decide how to change it for the next try.
#[derive(Clone, Copy)]
pub(crate) struct RefusedRequest<'a> {
    pub(crate) request: &'a Request,
    /// The rejected request's limit on output tokens, if Nitless chose it. `None` if the operator set it.
    pub(crate) default_limit: Option<usize>,
    /// Whether the rejected request told the model how much to reason.
    pub(crate) has_effort: bool,
    /// Whether the operator chose the reasoning effort.
    pub(crate) is_effort_set: bool,
}

/// How a model is told how hard to think.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum ThinkingControl {
    /// The amount of reasoning is sent as an effort level, in the protocol's standard field for it.
    Effort,
    /// The reasoning effort is sent in Claude's own field, which Bedrock's Converse API forwards unchanged.
    NativeEffort,
    /// The amount of reasoning is sent as a number of tokens, as the older Claude models need.
    Budget,
    /// The model accepts neither a reasoning effort nor a number of tokens for reasoning.
    Unsupported,
}

/// How far a model's server supports tools: fully, only without a response format, or not at all.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum ToolSupport {
    Full,
    /// The server takes tools, but not in a request that also has a response format. Some servers refuse the two
    /// together. Others, such as vLLM and Ollama, force every token to fit the format, so that the model can never call
    /// a tool.
    WithoutFormat,
    Unsupported,
}

/// The response format that a request asks for: a JSON Schema, any JSON object, or none.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Format {
    Schema,
    Object,
    Free,
}

/// Which field of a chat completions request holds the limit on output tokens.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub(crate) enum LimitField {
    MaxTokens,
    MaxCompletionTokens,
}

/// How a request tells a model not to reason.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum OffSwitch {
    /// Reasoning is turned off through the request's `thinking` object, which DeepSeek and Claude take.
    Thinking,
    /// Reasoning is turned off by sending this effort, the lowest that the model may accept.
    Effort(Effort),
}

/// Phrases in a model server's error which mean that the limit on output tokens is too large. Without one of them, an
/// error that names the limit's field means that the server wants the other field.
const TOO_LARGE_PHRASES: &[&str] =
    &["too large", "at most", "less than", "range", "exceed", "maximum allowed"];
const OUTPUT_LIMIT_PHRASES: &[&str] = &[
    "max_tokens",
    "max_completion_tokens",
    "max_output_tokens",
    "maxtokens",
    "maxoutputtokens",
    "maximum tokens",
];
/// The lower limits on output tokens to try in turn when a model's server rejects the default as too large.
const LOWER_LIMITS: [usize; 3] = [32_000, 16_000, PLAIN_ANSWER_TOKENS];
const FORMAT_PHRASES: &[&str] = &[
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
const EFFORT_PHRASES: &[&str] = &["effort", "thinking", "outputconfig"];
const TOOL_PHRASES: &[&str] = &["tool", "function call"];
/// Phrases in a server's error which show that the model made a bad tool call, and not that tools are unsupported.
const BAD_CALL_PHRASES: &[&str] = &["validation failed", "tool_use_failed", "failed to", "pars"];

impl Dialect {
    /// The first guess at the form of request that a model accepts, before its server has rejected any.
    pub(crate) fn guess(provider: Option<Provider>, protocol: Protocol, model: &str) -> Self {
        let spec = ProviderSpec::of(provider);
        let is_chat = protocol == Protocol::Chat;
        let has_deepseek_thinking = spec.has_deepseek_thinking && is_chat;
        let has_switch =
            has_deepseek_thinking || matches!(protocol, Protocol::Messages | Protocol::Converse);
        let family = Family::of(model);
        Self {
            protocol,
            family,
            format: if is_chat { spec.chat_format } else { Format::Schema },
            // Elsewhere the older name is the safer guess: Ollama ignores the newer one.
            limit_field: if spec.has_openai_fields {
                LimitField::MaxCompletionTokens
            } else {
                LimitField::MaxTokens
            },
            is_limit_field_final: !is_chat,
            max_output: usize::MAX,
            stream_options: is_chat,
            store: (spec.has_openai_fields && is_chat) || protocol == Protocol::Responses,
            tools: spec.tools,
            off_switch: if family.always_thinks() {
                OffSwitch::Effort(Effort::Low)
            } else if has_switch {
                OffSwitch::Thinking
            } else {
                OffSwitch::Effort(Effort::None)
            },
            thinking_control: if family.needs_budget() {
                ThinkingControl::Budget
            } else {
                ThinkingControl::Effort
            },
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
            encrypts_reasoning: protocol == Protocol::Responses,
            needs_reasoning: has_deepseek_thinking,
        }
    }

    /// Whether requests still allow tools after the model has used up its tool calls, so that only the prompt tells it
    /// to stop. This is for Claude, which loses its cached messages if `tool_choice` or the tools change.
    pub(crate) fn keeps_tools_callable(self) -> bool {
        self.family.is_claude() && self.caches
    }

    /// Whether requests use Claude's form of the `thinking` object: always in Messages, and for a Claude model in
    /// Converse.
    pub(crate) fn has_claude_thinking(self) -> bool {
        self.protocol == Protocol::Messages
            || self.protocol == Protocol::Converse && self.family.is_claude()
    }

    /// Another way to tell Claude how hard to think, if the server's lower-case error `refusal` rejects the current
    /// way. `None` if it does not, or if no other way is left.
    fn next_thinking_control(self, refusal: &str) -> Option<ThinkingControl> {
        // A refusal that names a level of effort is about that level, and not about the field.
        let names_field = refusal.contains("effort")
            && !Effort::VARIANTS.iter().any(|effort| has_word(refusal, effort));
        let lacks_adaptive = has_word(refusal, "adaptive");
        match self.thinking_control {
            _ if !self.has_claude_thinking() || !(names_field || lacks_adaptive) => None,
            ThinkingControl::Effort if self.protocol == Protocol::Converse && !lacks_adaptive => {
                Some(ThinkingControl::NativeEffort)
            }
            ThinkingControl::Effort | ThinkingControl::NativeEffort
                if !self.family.refuses_budget() =>
            {
                Some(ThinkingControl::Budget)
            }
            _ => None,
        }
    }

    /// The form of request to try after a model's server rejected a request with the error text `refusal`. `None` if no
    /// change helps. No change is ever undone, so a server that rejects everything is asked only a few times.
    pub(crate) fn after_refusal(
        mut self,
        refusal: &str,
        refused: RefusedRequest<'_>,
    ) -> Option<Self> {
        let RefusedRequest { request, default_limit, has_effort, is_effort_set } = refused;
        let refusal = refusal.to_lowercase();
        let names_word = |word| has_word(&refusal, word);
        if self.stream_options && (names_word("stream_options") || names_word("include_usage")) {
            self.stream_options = false;
        } else if self.store && names_word("store") {
            self.store = false;
        } else if self.breakpoints && refusal.contains("cach") {
            self.breakpoints = false;
        } else if self.caches && refusal.contains("cach") {
            self.caches = false;
        } else if self.encrypts_reasoning && refusal.contains("encrypted") {
            self.encrypts_reasoning = false;
        } else if has_effort && let Some(thinking_control) = self.next_thinking_control(&refusal) {
            self.thinking_control = thinking_control;
        } else if mentions(&refusal, OUTPUT_LIMIT_PHRASES)
            && mentions(&refusal, TOO_LARGE_PHRASES)
            && let Some(lower) = LOWER_LIMITS.into_iter().find(|it| Some(*it) < default_limit)
        {
            self.max_output = lower;
        } else if !self.is_limit_field_final
            && names_word(self.limit_field.into())
            && !mentions(&refusal, TOO_LARGE_PHRASES)
        {
            self.is_limit_field_final = true;
            self.limit_field = match self.limit_field {
                LimitField::MaxTokens => LimitField::MaxCompletionTokens,
                LimitField::MaxCompletionTokens => LimitField::MaxTokens,
            };
        } else if request.tools != Tools::None
            && request.turns.is_empty()
            && self.tools != ToolSupport::Unsupported
            && mentions(&refusal, TOOL_PHRASES)
            && !mentions(&refusal, BAD_CALL_PHRASES)
        {
            let conflicts_with_format =
                self.tools == ToolSupport::Full && mentions(&refusal, FORMAT_PHRASES);
            self.tools = if conflicts_with_format {
                ToolSupport::WithoutFormat
            } else {
                ToolSupport::Unsupported
            };
        } else if self.format != Format::Free && mentions(&refusal, FORMAT_PHRASES) {
            self.format = if self.format == Format::Schema { Format::Object } else { Format::Free };
            // Converse has the format and the effort in one object, which may be refused as a whole.
            if self.thinking_control == ThinkingControl::Effort
                && self.has_claude_thinking()
                && names_word("outputconfig")
            {
                self.thinking_control = ThinkingControl::NativeEffort;
            }
        } else if has_effort && !is_effort_set && mentions(&refusal, EFFORT_PHRASES) {
            self.thinking_control = ThinkingControl::Unsupported;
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
    use nitless_core::Stage;

    use super::*;

    fn request() -> Request {
        Request::new(Stage::Review, String::new(), "".into(), "{}")
    }

    /// A refused request with the operator's effort, and a limit that cannot be lowered.
    fn refused(request: &Request) -> RefusedRequest<'_> {
        RefusedRequest { request, default_limit: Some(8192), has_effort: true, is_effort_set: true }
    }

    #[test]
    fn a_refusal_that_names_tools_and_the_format_drops_the_format_first() {
        let request = Request { tools: Tools::Offered, ..request() };
        let support = |refusal| {
            let first = Dialect::guess(Some(Provider::Gemini), Protocol::Chat, "");
            let tried = std::iter::successors(Some(first), |it| {
                it.after_refusal(refusal, refused(&request))
            });
            tried.skip(1).map(|dialect| dialect.tools).take(2).collect::<Vec<_>>()
        };
        let conflict =
            "Function calling with a response mime type: 'application/json' is unsupported";
        assert_eq!(support(conflict), [ToolSupport::WithoutFormat, ToolSupport::Unsupported]);
        assert_eq!(support("gemma does not support tools"), [ToolSupport::Unsupported]);
        assert_eq!(support("Tool call validation failed: no tool 'x' in request.tools"), []);
    }

    #[test]
    fn a_server_that_refuses_everything_runs_out_of_dialects() {
        let refusal = "no stream_options, store, cache, max_tokens, max_completion_tokens, \
                       response_format or reasoning_effort";
        let first = Dialect::guess(Some(Provider::OpenAi), Protocol::Chat, "gpt-6");
        let tried = std::iter::successors(Some(first), |last| {
            let has_effort = last.thinking_control != ThinkingControl::Unsupported;
            last.after_refusal(
                refusal,
                RefusedRequest { has_effort, is_effort_set: false, ..refused(&request()) },
            )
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
                    Dialect::guess(provider, Protocol::Chat, "")
                        .after_refusal(refusal, refused(&request())),
                    None
                );
            }
        }
    }
}
