//! The body of a request for chat completions.

use nitless_core::model::Turn;
use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::tools::{self, Replay};
use crate::dialect::{Format, LimitField};
use crate::options::Sampling;
use crate::protocol::{Call, Thinking};
use crate::settings::Effort;

#[derive(Serialize)]
pub(in crate::protocol) struct Body<'a> {
    model: &'a str,
    messages: Vec<Message<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tools: Option<&'static RawValue>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool_choice: Option<&'static str>,
    stream: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    stream_options: Option<Value>,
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
    thinking: Option<Value>,
    /// Makes OpenRouter ask Claude to cache the whole request, for the next one, which adds the tools' results.
    #[serde(skip_serializing_if = "Option::is_none")]
    cache_control: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    prompt_cache_key: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    prompt_cache_options: Option<Value>,
    #[serde(flatten)]
    sampling: Sampling,
}

#[derive(Serialize)]
#[serde(tag = "role", rename_all = "snake_case")]
enum Message<'a> {
    System { content: Value },
    User { content: Value },
    Assistant(Replay<'a>),
    Tool { tool_call_id: &'a str, content: Value },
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

impl<'a> Body<'a> {
    pub(in crate::protocol) fn new(call: &Call<'a>) -> Self {
        let Call { model, parameters, dialect, request, streams, .. } = *call;
        let response_format = match call.format() {
            Format::Schema => Some(ResponseFormat::JsonSchema {
                json_schema: Schema {
                    name: call.schema().0,
                    strict: true,
                    body: serde_json::from_str(call.schema().1).expect("a schema is JSON"),
                },
            }),
            Format::Object => Some(ResponseFormat::JsonObject),
            Format::Free => None,
        };

        let (reasoning_effort, thinking) = match call.thinking() {
            Thinking::Unspecified => (None, None),
            Thinking::Disabled => (None, Some(json!({"type": "disabled"}))),
            Thinking::At(effort) => (Some(effort), None),
        };

        let mut messages = vec![
            Message::System { content: call.content("text", [&*call.system()], true) },
            Message::User { content: call.question("text") },
        ];
        for Turn { lookup, results } in &request.turns {
            messages.push(Message::Assistant(Replay::of(lookup, dialect.needs_reasoning)));
            for (index, (tool_call, result)) in lookup.calls.iter().zip(results).enumerate() {
                let is_last = index + 1 == results.len();
                let content = call.content("text", [result.as_str()], is_last);
                messages.push(Message::Tool { tool_call_id: &tool_call.id, content });
            }
        }
        let (max_tokens, max_completion_tokens) = match dialect.limit_field {
            LimitField::MaxTokens => (call.output_cap(), None),
            LimitField::MaxCompletionTokens => (None, call.output_cap()),
        };
        Self {
            model,
            messages,
            tools: call.has_tools().then(tools::declared),
            tool_choice: call.forbids_calls().then_some("none"),
            stream: streams,
            stream_options: (streams && dialect.stream_options)
                .then(|| json!({"include_usage": true})),
            store: dialect.store.then_some(false),
            response_format,
            max_tokens,
            max_completion_tokens,
            reasoning_effort,
            thinking,
            cache_control: (dialect.caches && !request.turns.is_empty())
                .then(|| json!({"type": "ephemeral"})),
            prompt_cache_key: dialect.breakpoints.then(|| call.cache_key()),
            prompt_cache_options: call.cache_options(),
            sampling: parameters.sampling,
        }
    }
}
