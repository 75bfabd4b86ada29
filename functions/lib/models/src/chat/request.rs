//! The body of a request.

use std::borrow::Cow;

use nitless_engine::model::{Reasoning, Request, Tools, Turn};
use nitless_settings::Cap;
use serde::Serialize;
use serde_json::value::RawValue;

use super::dialect::{Dialect, Format, Limit, OffSwitch, ToolSupport};
use super::tools::{self, Replay};
use crate::budget::Lanes;
use crate::settings::Effort;
use crate::tuning::Sampling;

/// Everything besides the model and the prompt that shapes an answer.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Parameters {
    pub(crate) sampling: Sampling,
    pub(crate) output_caps: Lanes<Cap>,
    pub(crate) efforts: Lanes<Option<Effort>>,
}

#[derive(Serialize)]
pub(super) struct Body<'a> {
    model: &'a str,
    messages: Vec<Message<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tools: Option<&'static RawValue>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool_choice: Option<&'static str>,
    stream: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    stream_options: Option<StreamOptions>,
    #[serde(skip_serializing_if = "Option::is_none")]
    store: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    response_format: Option<ResponseFormat>,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_tokens: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_completion_tokens: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning_effort: Option<Effort>,
    #[serde(skip_serializing_if = "Option::is_none")]
    thinking: Option<Thinking>,
    #[serde(flatten)]
    sampling: Sampling,
}

#[derive(Serialize)]
#[serde(tag = "role", rename_all = "snake_case")]
enum Message<'a> {
    System { content: Cow<'a, str> },
    User { content: &'a str },
    Assistant(Replay<'a>),
    Tool { tool_call_id: &'a str, content: &'a str },
}

#[derive(Serialize)]
struct StreamOptions {
    include_usage: bool,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum ResponseFormat {
    JsonSchema { json_schema: Schema },
    JsonObject,
}

#[derive(Serialize)]
struct Schema {
    name: &'static str,
    strict: bool,
    #[serde(rename = "schema")]
    body: &'static RawValue,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Thinking {
    Disabled,
}

impl<'a> Body<'a> {
    pub(super) fn new(
        model: &'a str,
        parameters: &Parameters,
        dialect: Dialect,
        request: &'a Request,
    ) -> Self {
        let has_tools = request.tools != Tools::None;
        let is_clash = has_tools && dialect.tools == ToolSupport::WithoutFormat;
        let format = if is_clash { Format::Free } else { dialect.format };
        let mut system = Cow::from(&request.system);
        // JSON mode is refused unless the prompt itself asks for JSON.
        if format != Format::Schema && !system.contains("JSON") {
            system += "\n\nAnswer with one JSON object.";
        }
        let response_format = match format {
            Format::Schema => Some(ResponseFormat::JsonSchema {
                json_schema: Schema {
                    name: request.stage.into(),
                    strict: true,
                    body: serde_json::from_str(request.schema).expect("a schema is JSON"),
                },
            }),
            Format::Object => Some(ResponseFormat::JsonObject),
            Format::Free => None,
        };

        let effort = match request.reasoning {
            Reasoning::Configured => parameters.efforts.of(request.stage),
            Reasoning::Off => Some(Effort::None),
        };
        let (reasoning_effort, thinking) = match (effort, dialect.off_switch) {
            (Some(Effort::None), OffSwitch::Thinking) => (None, Some(Thinking::Disabled)),
            _ if request.reasoning == Reasoning::Configured => (effort, None),
            (_, OffSwitch::Effort(least)) => (Some(least), None),
            _ => (None, None),
        };

        let mut messages =
            vec![Message::System { content: system }, Message::User { content: &request.user }];
        for Turn { lookup, results } in &request.turns {
            messages.push(Message::Assistant(Replay::of(lookup, dialect.needs_reasoning())));
            let results = lookup.calls.iter().zip(results);
            messages.extend(
                results.map(|(call, content)| Message::Tool { tool_call_id: &call.id, content }),
            );
        }
        let cap = parameters.output_caps.of(request.stage).get();
        Self {
            model,
            messages,
            tools: has_tools.then(tools::declared),
            tool_choice: (request.tools == Tools::Spent).then_some("none"),
            stream: true,
            stream_options: dialect.stream_options.then_some(StreamOptions { include_usage: true }),
            store: dialect.store.then_some(false),
            response_format,
            max_tokens: cap.filter(|_| dialect.limit == Limit::MaxTokens),
            max_completion_tokens: cap.filter(|_| dialect.limit == Limit::MaxCompletionTokens),
            reasoning_effort,
            thinking,
            sampling: parameters.sampling,
        }
    }
}
