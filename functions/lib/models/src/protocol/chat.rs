//! OpenAI's chat completions. Most other servers speak this protocol too, with small differences.

mod reply;
mod tools;

use nitless_core::model::Turn;
use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

pub(super) use self::tools::ChatReader;
use self::tools::Replay;
use super::{Call, Thinking, without_nulls};
use crate::dialect::Format;
use crate::options::Sampling;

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
    stream_options: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    store: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    response_format: Option<ResponseFormat>,
    /// The request's fields for the output token limit, reasoning and prompt caching, as a JSON object.
    #[serde(flatten)]
    options: Value,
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
    pub(super) fn new(call: &Call<'a>) -> Self {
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
        let limit_field: &str = dialect.limit_field.into();
        // This makes OpenRouter ask Claude to cache the whole request, for the next one, which adds the tools' results.
        let caches_all = dialect.caches && !request.turns.is_empty();
        let options = json!({
            limit_field: call.output_cap(),
            "reasoning_effort": reasoning_effort,
            "thinking": thinking,
            "cache_control": caches_all.then(|| json!({"type": "ephemeral"})),
            "prompt_cache_key": dialect.breakpoints.then(|| call.cache_key()),
            "prompt_cache_options": call.cache_options(),
        });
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
            options: without_nulls(options),
            sampling: parameters.sampling,
        }
    }
}
