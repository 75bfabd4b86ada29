//! The four ways in which a question is put to a model, and what they have in common.
//!
//! A protocol makes the body of a [`Call`], and has a [`Reader`] that turns the reply into a
//! [`Draft`]. Everything else about a call is the same for all of them.

mod blocks;
mod chat;
mod converse;
mod draft;
mod messages;
mod responses;

use nitless_core::model::{LaneLimits, Lookup, Request, Tool, ToolCall, Tools};
use nitless_settings::{Cap, choice};
use serde_json::{Map, Value, json};

pub(crate) use self::draft::Draft;
use crate::budget::Lanes;
use crate::dialect::{Depth, Dialect, Format, OffSwitch, Sent, ToolSupport};
use crate::failure::Failure;
use crate::settings::Effort;
use crate::tuning::Sampling;

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, strum::Display, strum::EnumString, strum::VariantNames,
)]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Protocol {
    /// OpenAI's chat completions, which most other servers speak too.
    Chat,
    /// OpenAI's Responses.
    Responses,
    /// Anthropic's Messages.
    Messages,
    /// Amazon Bedrock's Converse.
    Converse,
}

choice!(Protocol);

/// Everything besides the model and the prompt that shapes an answer.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Parameters {
    pub(crate) sampling: Sampling,
    pub(crate) output_caps: Lanes<Cap>,
    /// Whether the operator chose the cap, so that it is never changed for the model's sake.
    pub(crate) is_cap_set: Lanes<bool>,
    pub(crate) efforts: Lanes<Option<Effort>>,
    /// Whether the operator asked for an effort, so that it is never withdrawn.
    pub(crate) is_effort_set: bool,
}

/// One request, with all that decides its form.
pub(crate) struct Call<'a> {
    pub(crate) model: &'a str,
    pub(crate) parameters: &'a Parameters,
    pub(crate) dialect: Dialect,
    pub(crate) request: &'a Request,
    pub(crate) streams: bool,
    pub(crate) limits: LaneLimits,
}

/// What a request says of reasoning.
#[derive(Clone, Copy)]
enum Thinking {
    Unsaid,
    /// Not at all, by a switch of its own and not by an effort.
    Disabled,
    At(Effort),
}

/// Takes in one reply.
trait Reader: Send {
    /// Takes one event of a stream, and says whether it was the last.
    fn event(&mut self, data: &[u8], draft: &mut Draft) -> Result<bool, Failure>;

    /// Takes a reply that is not streamed.
    fn whole(&mut self, body: &[u8], draft: &mut Draft) -> Result<(), Failure>;

    /// The turn of tools that came with this text, if there were calls.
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

    /// The path of a call, below the root of the API.
    pub(crate) fn path<'a>(self, call: &Call<'a>) -> Vec<&'a str> {
        match self {
            Self::Chat => vec!["chat", "completions"],
            Self::Responses => vec!["responses"],
            Self::Messages => vec!["messages"],
            Self::Converse if call.streams => vec!["model", call.model, "converse-stream"],
            Self::Converse => vec!["model", call.model, "converse"],
        }
    }

    /// The header that the protocol itself needs, if any.
    pub(crate) fn header(self, parameters: &Parameters) -> Option<(&'static str, &'static str)> {
        (self == Self::Messages).then(|| ("anthropic-version", messages::version(parameters)))
    }

    fn reader(self) -> Box<dyn Reader> {
        match self {
            Self::Chat => Box::<chat::Arriving>::default(),
            Self::Responses => Box::<responses::Arriving>::default(),
            Self::Messages => Box::<messages::Arriving>::default(),
            Self::Converse => Box::<converse::Arriving>::default(),
        }
    }
}

impl Call<'_> {
    /// What a dialect needs to know of it to learn from its refusal.
    pub(crate) fn sent(&self) -> Sent<'_> {
        let is_cap_set = self.parameters.is_cap_set.of(self.request.stage);
        Sent {
            request: self.request,
            default_limit: (!is_cap_set).then(|| self.answer_tokens()),
            has_effort: !matches!(self.thinking(), Thinking::Unsaid),
            is_effort_set: self.parameters.is_effort_set,
        }
    }

    /// The output limit, for a protocol that has to be given one.
    fn answer_tokens(&self) -> usize {
        let LaneLimits { answer_tokens, retry_answer_tokens, .. } = self.limits;
        // The request's own limit was chosen for whichever model of the team takes the most.
        let limit = self.request.output_limit.unwrap_or(answer_tokens).min(retry_answer_tokens);
        let is_cap_set = self.parameters.is_cap_set.of(self.request.stage);
        if is_cap_set { limit } else { limit.min(self.dialect.max_output) }
    }

    /// The output limit, unless there is to be none.
    fn output_cap(&self) -> Option<usize> {
        let cap = self.parameters.output_caps.of(self.request.stage);
        cap.get().or(self.request.output_limit).map(|_| self.answer_tokens())
    }

    /// The material that other questions share, the rest of the question, and any earlier results. Kept
    /// apart, each stays in the cache when what follows it changes.
    fn user_parts(&self) -> impl Iterator<Item = &str> {
        let (shared, own) = self.request.user.split_at(self.request.shared_bytes);
        [shared, own, &self.request.earlier_results].into_iter().filter(|part| !part.is_empty())
    }

    /// Whether a later call is likely to start with the first of [`Self::user_parts`].
    fn is_material_repeated(&self) -> bool {
        self.has_tools() || self.request.shared_bytes > 0
    }

    /// The question as the content of one of OpenAI's messages. It has a breakpoint after its material,
    /// and with tools after each part.
    fn question(&self, kind: &str) -> Value {
        let mut content = self.content(kind, self.user_parts(), self.is_material_repeated());
        let parts = content.as_array_mut().filter(|_| !self.has_tools()).into_iter().flatten();
        for part in parts.skip(1).filter_map(Value::as_object_mut) {
            part.remove("prompt_cache_breakpoint");
        }
        content
    }

    /// Whether the protocol's own means is used to forbid calls.
    fn forbids_calls(&self) -> bool {
        self.request.tools == Tools::Spent && !self.dialect.leaves_tools_open()
    }

    /// Texts as the content of one of OpenAI's messages, in parts of a `kind`. If a later call repeats
    /// them and the model takes breakpoints, each part ends in one.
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

    /// OpenAI's `prompt_cache_options`. By default it also writes the whole prompt to its cache, at a
    /// surcharge that only a further round of tools repays.
    fn cache_options(&self) -> Option<Value> {
        (self.dialect.breakpoints && !self.has_tools()).then(|| json!({"mode": "explicit"}))
    }

    /// What OpenAI routes a request by, so that it reaches the cache of the questions that start as it does.
    fn cache_key(&self) -> String {
        format!("nitless-{}", self.request.shared_schema().0)
    }

    fn format(&self) -> Format {
        let is_clash = self.has_tools() && self.dialect.tools == ToolSupport::WithoutFormat;
        if is_clash { Format::Free } else { self.dialect.format }
    }

    fn has_tools(&self) -> bool {
        self.request.tools != Tools::None
    }

    /// The instructions. JSON mode is refused unless they ask for JSON themselves.
    fn system(&self) -> String {
        let system = &self.request.system;
        let is_asked = self.format() == Format::Schema || system.contains("JSON");
        format!("{system}{}", if is_asked { "" } else { "\n\nAnswer with one JSON object." })
    }

    /// The name of the answer's schema, and the schema. A server that holds every token to the schema does
    /// not put it in the prompt, so it gains nothing from a shared one.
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
            _ if self.dialect.depth == Depth::Missing => Thinking::Unsaid,
            (None, _) => Thinking::Unsaid,
            (Some(Effort::None), OffSwitch::Thinking) => Thinking::Disabled,
            (Some(Effort::None), OffSwitch::Effort(effort)) | (Some(effort), _) => {
                Thinking::At(effort)
            }
        }
    }
}

/// Each tool's `name`, `description` and `parameters`.
fn declared_tools() -> Vec<Value> {
    serde_json::from_str(Tool::declarations()).expect("the tools are a list")
}

/// A call's name and arguments, as they go back to its model. A server that parses earlier turns
/// would refuse the request over its model's own slip.
fn mended(ToolCall { name, arguments, .. }: &ToolCall) -> (&str, Map<String, Value>) {
    let is_name = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
    let is_sound = (1..=64).contains(&name.len()) && name.chars().all(is_name);
    (if is_sound { name } else { "unknown" }, serde_json::from_str(arguments).unwrap_or_default())
}

/// An object without its fields that are null, or that come to an empty object in the same way.
/// Only two levels are looked at, so that a schema or a model's own words stay as they are.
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
