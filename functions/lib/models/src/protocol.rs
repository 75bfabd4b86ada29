//! The four protocols for calling a model, and what they have in common.
//!
//! A protocol makes the body of a [`Call`], and has a [`Reader`] that turns the reply into a
//! [`PartialAnswer`]. Everything else about a call is the same for all of them.

mod blocks;
mod chat;
mod converse;
mod messages;
mod partial;
mod responses;

use nitless_core::model::{LaneLimits, Lookup, Request, Tool, ToolCall, Tools};
use nitless_settings::{Cap, choice};
use serde_json::{Map, Value, json};

pub(crate) use self::partial::PartialAnswer;
use crate::budget::Lanes;
use crate::dialect::{Dialect, Format, OffSwitch, RefusedRequest, ThinkingControl, ToolSupport};
use crate::failure::Failure;
use crate::options::Sampling;
use crate::settings::Effort;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[derive(strum::Display, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Protocol {
    /// OpenAI's chat completions, which most other servers speak too.
    Chat,
    /// OpenAI's Responses API.
    Responses,
    /// Anthropic's Messages API.
    Messages,
    /// Amazon Bedrock's Converse API.
    Converse,
}

choice!(Protocol);

/// Everything besides the model and the prompt that affects an answer.
///
/// The `Debug` text of this type is part of every journal key. Renaming the type, a field or a field's type makes the
/// stored answers unusable.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Parameters {
    pub(crate) sampling: Sampling,
    pub(crate) output_caps: Lanes<Cap>,
    /// For each lane, whether the operator set the limit on output tokens. If so, it is never lowered to suit the
    /// model.
    pub(crate) is_cap_set: Lanes<bool>,
    pub(crate) efforts: Lanes<Option<Effort>>,
    /// Whether the operator asked for a reasoning effort. If so, it is never left out of a request.
    pub(crate) is_effort_set: bool,
}

/// One request to a model, with everything that decides the JSON that is sent for it.
pub(crate) struct Call<'a> {
    pub(crate) model: &'a str,
    pub(crate) parameters: &'a Parameters,
    pub(crate) dialect: Dialect,
    pub(crate) request: &'a Request,
    pub(crate) streams: bool,
    pub(crate) limits: LaneLimits,
}

/// What a request tells the model about reasoning: nothing, to turn it off, or an effort level.
#[derive(Clone, Copy)]
enum Thinking {
    Unspecified,
    /// Reasoning is turned off by the request's `thinking` field, and not by a low effort level.
    Disabled,
    At(Effort),
}

/// Parses a model server's reply, in one API protocol, into a [`PartialAnswer`].
trait Reader: Send {
    /// Reads one event of a stream, and returns whether it was the last.
    fn read_event(&mut self, data: &[u8], partial: &mut PartialAnswer) -> Result<bool, Failure>;

    /// Reads a reply that is not streamed.
    fn read_body(&mut self, body: &[u8], partial: &mut PartialAnswer) -> Result<(), Failure>;

    /// The tool calls that the model made in this reply, with the `text` that it wrote beside them. `None` if it called
    /// no tool.
    fn lookup(&self, text: &str) -> Option<Lookup>;
}

impl Protocol {
    pub(crate) fn body(self, call: &Call<'_>) -> Vec<u8> {
        let body = match self {
            Self::Chat => serde_json::to_vec(&chat::Body::new(call)),
            Self::Responses => serde_json::to_vec(&without_nulls(responses::body(call))),
            Self::Messages => serde_json::to_vec(&without_nulls(messages::body(call))),
            Self::Converse => serde_json::to_vec(&without_nulls(converse::body(call))),
        };
        body.expect("a request is plain data")
    }

    /// The segments of a model call's URL path, below the root of the API.
    pub(crate) fn path<'a>(self, call: &Call<'a>) -> Vec<&'a str> {
        match self {
            Self::Chat => vec!["chat", "completions"],
            Self::Responses => vec!["responses"],
            Self::Messages => vec!["messages"],
            Self::Converse if call.streams => vec!["model", call.model, "converse-stream"],
            Self::Converse => vec!["model", call.model, "converse"],
        }
    }

    /// The name and value of the HTTP header that the protocol itself needs, if any.
    pub(crate) fn header(self, parameters: &Parameters) -> Option<(&'static str, &'static str)> {
        (self == Self::Messages).then(|| ("anthropic-version", messages::version(parameters)))
    }

    fn reader(self) -> Box<dyn Reader> {
        match self {
            Self::Chat => Box::<chat::ChatReader>::default(),
            Self::Responses => Box::<responses::ResponsesReader>::default(),
            Self::Messages => Box::<messages::MessagesReader>::default(),
            Self::Converse => Box::<converse::ConverseReader>::default(),
        }
    }
}

impl Call<'_> {
    /// The facts about this model call that decide how to change its request if the server rejects it.
    pub(crate) fn as_refused(&self) -> RefusedRequest<'_> {
        let is_cap_set = self.parameters.is_cap_set.of(self.request.stage);
        RefusedRequest {
            request: self.request,
            default_limit: (!is_cap_set).then(|| self.answer_tokens()),
            has_effort: !matches!(self.thinking(), Thinking::Unspecified),
            is_effort_set: self.parameters.is_effort_set,
        }
    }

    /// The most output tokens to ask for in this model call. It gives a number even if no limit is set, since some
    /// protocols require one.
    fn answer_tokens(&self) -> usize {
        let LaneLimits { answer_tokens, retry_answer_tokens, .. } = self.limits;
        // The request's own limit was chosen for the configured model that allows the longest answer.
        let limit = self.request.output_limit.unwrap_or(answer_tokens).min(retry_answer_tokens);
        let is_cap_set = self.parameters.is_cap_set.of(self.request.stage);
        if is_cap_set { limit } else { limit.min(self.dialect.max_output) }
    }

    /// The limit on output tokens to send with this model call. `None` if neither the operator nor the request has one.
    fn output_cap(&self) -> Option<usize> {
        let cap = self.parameters.output_caps.of(self.request.stage);
        cap.get().or(self.request.output_limit).map(|_| self.answer_tokens())
    }

    /// The parts of the user message: the start that other requests share, the rest, and any earlier tool results. They
    /// are kept apart so that each stays in the provider's prompt cache when a later part changes.
    fn user_parts(&self) -> impl Iterator<Item = &str> {
        let (shared, own) = self.request.user.split_at(self.request.shared_bytes);
        [shared, own, &self.request.earlier_results].into_iter().filter(|part| !part.is_empty())
    }

    /// Whether a later call is likely to repeat the start of this call's user message, which is then worth caching.
    fn is_material_repeated(&self) -> bool {
        self.has_tools() || self.request.shared_bytes > 0
    }

    /// The user message's content in OpenAI's protocols: one string or, with cache breakpoints, parts whose JSON `type`
    /// is `kind`. Every part has a breakpoint if the request has tools, and otherwise only the first.
    fn question(&self, kind: &str) -> Value {
        let mut content = self.content(kind, self.user_parts(), self.is_material_repeated());
        if !self.has_tools()
            && let Some(parts) = content.as_array_mut()
        {
            for part in parts.iter_mut().skip(1).filter_map(Value::as_object_mut) {
                part.remove("prompt_cache_breakpoint");
            }
        }
        content
    }

    /// Whether the request forbids tool calls through `tool_choice`.
    fn forbids_calls(&self) -> bool {
        self.request.tools == Tools::Spent && !self.dialect.keeps_tools_callable()
    }

    /// A message's content in OpenAI's protocols: `texts` as one string. If a later call repeats them (`is_repeated`)
    /// and the model takes cache breakpoints, each is instead a part whose `type` is `kind`, with a breakpoint.
    fn content<'t>(
        &self,
        kind: &str,
        texts: impl IntoIterator<Item = &'t str>,
        is_repeated: bool,
    ) -> Value {
        if !(is_repeated && self.dialect.breakpoints) {
            return texts.into_iter().collect::<String>().into();
        }
        let mark = json!({"mode": "explicit"});
        let part = |text| json!({"type": kind, "text": text, "prompt_cache_breakpoint": mark});
        texts.into_iter().map(part).collect()
    }

    /// OpenAI's `prompt_cache_options`, which limit caching to our breakpoints. `None` if the request has tools or
    /// takes no breakpoints. By default OpenAI also caches the whole prompt, at an extra cost that is worth paying only
    /// if the model may call tools and get the prompt again.
    fn cache_options(&self) -> Option<Value> {
        (self.dialect.breakpoints && !self.has_tools()).then(|| json!({"mode": "explicit"}))
    }

    /// The key that OpenAI routes a request by, so that requests whose prompts start alike reach the same cache.
    fn cache_key(&self) -> String {
        format!("nitless-{}", self.request.shared_schema().0)
    }

    fn format(&self) -> Format {
        let conflicts_with_tools =
            self.has_tools() && self.dialect.tools == ToolSupport::WithoutFormat;
        if conflicts_with_tools { Format::Free } else { self.dialect.format }
    }

    fn has_tools(&self) -> bool {
        self.request.tools != Tools::None
    }

    /// The system prompt. A sentence that asks for JSON is added, unless the prompt mentions JSON or the request sends
    /// a schema. A server refuses JSON mode unless the prompt itself asks for JSON.
    fn system(&self) -> String {
        let system = &self.request.system;
        let asks_for_json = self.format() == Format::Schema || system.contains("JSON");
        format!("{system}{}", if asks_for_json { "" } else { "\n\nAnswer with one JSON object." })
    }

    /// The name and text of the answer's JSON Schema. Requests whose prompts start alike share one, to hit the prompt
    /// cache. A server that forces every token to fit the schema gets the request's own, as its prompt holds no schema.
    fn schema(&self) -> (&'static str, &'static str) {
        if self.dialect.tools == ToolSupport::Full {
            self.request.shared_schema()
        } else {
            (self.request.stage.into(), self.request.schema)
        }
    }

    fn schema_value(&self) -> Value {
        serde_json::from_str(self.schema().1).expect("a schema is JSON")
    }

    fn thinking(&self) -> Thinking {
        let configured = self.parameters.efforts.of(self.request.stage);
        match (configured, self.dialect.off_switch) {
            _ if self.dialect.thinking_control == ThinkingControl::Unsupported => {
                Thinking::Unspecified
            }
            (None, _) => Thinking::Unspecified,
            (Some(Effort::None), OffSwitch::Thinking) => Thinking::Disabled,
            (Some(Effort::None), OffSwitch::Effort(effort)) | (Some(effort), _) => {
                Thinking::At(effort)
            }
        }
    }
}

/// The `name`, `description` and `parameters` of each tool that the model may call, as JSON.
fn declared_tools() -> Vec<Value> {
    serde_json::from_str(Tool::declarations()).expect("the tools are a list")
}

/// A tool call's name and arguments to send back to the model, with `unknown` for an invalid name and `{}` for invalid
/// arguments. Some servers reject a request that holds an invalid call, even one that their own model made.
fn sanitize_call(ToolCall { name, arguments, .. }: &ToolCall) -> (&str, Map<String, Value>) {
    let is_name_char = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
    let is_valid = (1..=64).contains(&name.len()) && name.chars().all(is_name_char);
    (if is_valid { name } else { "unknown" }, serde_json::from_str(arguments).unwrap_or_default())
}

/// Removes a request body's null fields, and then its empty objects. Only the top two levels are changed, so that a
/// schema or a model's own text stays as it is.
fn without_nulls(mut body: Value) -> Value {
    let Value::Object(fields) = &mut body else { return body };
    fields.retain(|_, field| {
        if let Value::Object(inner) = field {
            inner.retain(|_, value| !value.is_null());
            return !inner.is_empty();
        }
        !field.is_null()
    });
    body
}
