//! The parameters that a server accepts: first guessed from its provider, then learnt from its
//! refusals.
//!
//! Only what we chose to send is ever withdrawn. A parameter that the operator set is sent or the
//! call fails.

use nitless_engine::model::{Reasoning, Request, Tools};
use strum::VariantNames;

use crate::failure::mentions;
use crate::protocol::Protocol;
use crate::provider::Provider;
use crate::settings::Effort;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[expect(clippy::struct_excessive_bools, reason = "each is learnt by itself")]
pub(crate) struct Dialect {
    pub(crate) format: Format,
    pub(crate) limit: Limit,
    /// Set once the limit has been renamed, so that it is not renamed back.
    limit_settled: bool,
    /// Whether to ask for usage at the end of a stream.
    pub(crate) stream_options: bool,
    /// Whether to ask that the request not be stored.
    pub(crate) store: bool,
    pub(crate) off_switch: OffSwitch,
    pub(crate) tools: ToolSupport,
    pub(crate) depth: Depth,
    /// Whether to say what may be cached.
    pub(crate) caches: bool,
    /// Whether to ask for reasoning in a form that can be sent back.
    pub(crate) seals_reasoning: bool,
    /// Whether each turn of tools has to come back with its reasoning, even if that is empty.
    pub(crate) needs_reasoning: bool,
}

/// How Claude is told how hard to think. The older models take a budget of tokens.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Depth {
    Effort,
    Budget,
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
    /// There is no way.
    Missing,
}

/// These show that a limit's value is at fault, not its name.
const TOO_LARGE: &[&str] = &["too large", "at most", "less than", "range", "exceed"];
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
/// What is in the names of the Claudes from before 4.6.
const BUDGETED: &[&str] = &["-4-5", "-4.5", "-4-1", "claude-3"];
const NO_ADAPTIVE: &[&str] = &["adaptive", "effort"];
const TOOLS: &[&str] = &["tool", "function call"];
/// These show that one call of the model's is at fault, not the offer of tools.
const BAD_CALL: &[&str] = &["validation failed", "tool_use_failed", "failed to", "pars"];

impl Dialect {
    pub(crate) fn of(provider: Option<Provider>, protocol: Protocol, model: &str) -> Self {
        let openai =
            matches!(provider, Some(Provider::OpenAi | Provider::Azure | Provider::AiCore));
        let deepseek = provider == Some(Provider::DeepSeek) && protocol == Protocol::Chat;
        let has_switch = deepseek || matches!(protocol, Protocol::Messages | Protocol::Converse);
        Self {
            format: if deepseek { Format::Object } else { Format::Schema },
            // Elsewhere the older name is the safer guess: Ollama ignores the newer one.
            limit: if openai { Limit::MaxCompletionTokens } else { Limit::MaxTokens },
            limit_settled: protocol != Protocol::Chat,
            stream_options: protocol == Protocol::Chat,
            store: openai && protocol == Protocol::Chat || protocol == Protocol::Responses,
            tools: match provider {
                None | Some(Provider::Ollama | Provider::OpenRouter | Provider::HuggingFace) => {
                    ToolSupport::WithoutFormat
                }
                Some(_) => ToolSupport::Full,
            },
            off_switch: if has_switch {
                OffSwitch::Thinking
            } else {
                OffSwitch::Effort(Effort::None)
            },
            depth: if BUDGETED.iter().any(|it| model.contains(it)) {
                Depth::Budget
            } else {
                Depth::Effort
            },
            caches: match protocol {
                Protocol::Chat => {
                    provider == Some(Provider::OpenRouter) && model.starts_with("anthropic/")
                }
                Protocol::Responses | Protocol::Messages => true,
                Protocol::Converse => model.contains("claude") || model.contains("nova"),
            },
            seals_reasoning: protocol == Protocol::Responses,
            needs_reasoning: deepseek,
        }
    }

    /// The dialect that avoids what a refusal names, if there is one. No step is ever undone, so
    /// a server that refuses everything is asked only a few times.
    pub(crate) fn after(mut self, refusal: &str, request: &Request) -> Option<Self> {
        let refusal = refusal.to_lowercase();
        let names = |word: &str| {
            refusal.split(|c: char| !c.is_alphanumeric() && c != '_').any(|part| part == word)
        };
        if self.stream_options && (names("stream_options") || names("include_usage")) {
            self.stream_options = false;
        } else if self.store && names("store") {
            self.store = false;
        } else if self.caches && refusal.contains("cach") {
            self.caches = false;
        } else if self.seals_reasoning && refusal.contains("encrypted") {
            self.seals_reasoning = false;
        } else if self.depth == Depth::Effort
            && self.off_switch == OffSwitch::Thinking
            && mentions(&refusal, NO_ADAPTIVE)
            // One that names a level takes an effort, and it is the operator's choice that is at fault.
            && (names("adaptive") || !Effort::VARIANTS.iter().any(|effort| names(effort)))
            && request.reasoning == Reasoning::Configured
        {
            self.depth = Depth::Budget;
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
        } else if request.reasoning == Reasoning::Off {
            // Such a call repeats one that was accepted, so the switch is at fault even if the
            // refusal does not say so.
            self.off_switch = match self.off_switch {
                OffSwitch::Missing => return None,
                OffSwitch::Thinking => OffSwitch::Missing,
                // A model that always reasons lists the efforts that it has.
                OffSwitch::Effort(refused) => Effort::VARIANTS
                    .iter()
                    .filter(|effort| names(effort))
                    .filter_map(|effort| effort.parse().ok())
                    .find(|&effort| refused < effort && effort <= Effort::Low)
                    .map_or(OffSwitch::Missing, OffSwitch::Effort),
            };
        } else {
            return None;
        }
        Some(self)
    }
}

#[cfg(test)]
mod tests {
    use nitless_engine::model::Stage;

    use super::*;

    fn request(reasoning: Reasoning) -> Request {
        Request { reasoning, ..Request::new(Stage::Review, String::new(), String::new(), "{}") }
    }

    #[test]
    fn a_refusal_of_tools_takes_the_format_away_first_where_it_names_both() {
        let request = Request { tools: Tools::Offered, ..request(Reasoning::Configured) };
        let support = |refusal| {
            let first = Dialect::of(Some(Provider::Gemini), Protocol::Chat, "");
            let tried = std::iter::successors(Some(first), |it| it.after(refusal, &request));
            tried.skip(1).map(|dialect| dialect.tools).take(2).collect::<Vec<_>>()
        };
        let clash = "Function calling with a response mime type: 'application/json' is unsupported";
        assert_eq!(support(clash), [ToolSupport::WithoutFormat, ToolSupport::Missing]);
        assert_eq!(support("gemma does not support tools"), [ToolSupport::Missing]);
        assert_eq!(support("Tool call validation failed: no tool 'x' in request.tools"), []);
    }

    #[test]
    fn a_server_that_refuses_everything_runs_out_of_dialects() {
        let refusal = "no stream_options, store, max_tokens, max_completion_tokens, \
                       response_format or reasoning_effort of none, minimal or low";
        let first = Dialect::of(Some(Provider::OpenAi), Protocol::Chat, "");
        let tried = std::iter::successors(Some(first), |last| {
            last.after(refusal, &request(Reasoning::Off))
        });
        assert_eq!(tried.take(99).count(), 9);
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
                    Dialect::of(provider, Protocol::Chat, "")
                        .after(refusal, &request(Reasoning::Configured)),
                    None
                );
            }
        }
    }

    #[test]
    fn a_model_that_must_reason_is_asked_for_the_least_that_it_lists() {
        let switch = |refusal| {
            Dialect::of(None, Protocol::Chat, "")
                .after(refusal, &request(Reasoning::Off))
                .unwrap()
                .off_switch
        };
        assert_eq!(
            switch("'reasoning_effort' cannot be 'none'; use 'minimal', 'low' or 'high'"),
            OffSwitch::Effort(Effort::Minimal)
        );
        assert_eq!(switch("reasoning_effort is not allowed"), OffSwitch::Missing);
        assert_eq!(switch("Bad request"), OffSwitch::Missing);
    }
}
