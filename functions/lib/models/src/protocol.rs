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

use nitless_engine::model::{Lookup, Reasoning, Request, ToolCall, Tools};
use nitless_settings::{Cap, choice};
use serde_json::{Map, Value};

pub(crate) use self::draft::Draft;
use crate::budget::Lanes;
use crate::dialect::{Dialect, Format, OffSwitch, ToolSupport};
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
    pub(crate) efforts: Lanes<Option<Effort>>,
}

/// One request, with all that decides its form.
pub(crate) struct Call<'a> {
    pub(crate) model: &'a str,
    pub(crate) parameters: &'a Parameters,
    pub(crate) dialect: Dialect,
    pub(crate) request: &'a Request,
    pub(crate) streams: bool,
    /// The output limit, for a protocol that has to be given one.
    pub(crate) answer_tokens: usize,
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

    fn schema(&self) -> Value {
        serde_json::from_str(self.request.schema).expect("a schema is JSON")
    }

    fn thinking(&self) -> Thinking {
        let configured = self.parameters.efforts.of(self.request.stage);
        match (self.request.reasoning, configured, self.dialect.off_switch) {
            (Reasoning::Off, _, OffSwitch::Thinking)
            | (_, Some(Effort::None), OffSwitch::Thinking) => Thinking::Disabled,
            (Reasoning::Configured, Some(effort), _)
            | (Reasoning::Off, _, OffSwitch::Effort(effort)) => Thinking::At(effort),
            _ => Thinking::Unsaid,
        }
    }
}

/// Each tool's `name`, `description` and `parameters`.
fn declared_tools() -> Vec<Value> {
    serde_json::from_str(Tools::DECLARED).expect("the tools are a list")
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
