//! OpenAI's Responses. Nothing is stored on the server, so reasoning arrives encrypted and is sent back that way.

use nitless_core::model::{Finish, Lookup, Spend, ToolCall, Tools, Turn};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::blocks::{self, Block, Blocks};
use super::partial::CacheUsage;
use super::{Call, PartialAnswer, Reader, Thinking, declared_tools};
use crate::dialect::Format;
use crate::failure::{Failure, error_message, parse};

/// The `type` of a text part in a request to OpenAI's Responses API.
const TEXT: &str = "input_text";

pub(super) fn body(call: &Call<'_>) -> Value {
    let request = call.request;
    let sampling = call.parameters.sampling;
    let commentary =
        |text: &str| json!({"role": "assistant", "content": text, "phase": "commentary"});
    let function_call = |id: &str, name: &str, arguments: Map<_, _>| {
        let arguments = Value::from(arguments).to_string();
        json!({"type": "function_call", "call_id": id, "name": name, "arguments": arguments})
    };
    let mut input = vec![
        json!({"role": "developer", "content": call.content(TEXT, [&*call.system()], true)}),
        json!({"role": "user", "content": call.question(TEXT)}),
    ];
    for Turn { lookup, results } in &request.turns {
        input.extend(blocks::replay(lookup, commentary, function_call));
        for (index, (tool_call, result)) in lookup.calls.iter().zip(results).enumerate() {
            let is_last = index + 1 == results.len();
            let output = call.content(TEXT, [result.as_str()], is_last);
            input.push(
                json!({"type": "function_call_output", "call_id": tool_call.id, "output": output}),
            );
        }
    }

    // `strict` is on by default, and would make every optional argument a required one.
    let tool = |mut tool: Value| {
        tool["type"] = "function".into();
        tool["strict"] = false.into();
        tool
    };
    let format = match call.format() {
        Format::Schema => {
            json!({"type": "json_schema", "name": call.schema().0, "strict": true, "schema": call.schema_value()})
        }
        Format::Object => json!({"type": "json_object"}),
        Format::Free => Value::Null,
    };
    let effort = if let Thinking::At(effort) = call.thinking() { Some(effort) } else { None };
    let wants_encrypted = call.dialect.encrypts_reasoning && request.tools == Tools::Offered;
    json!({
        "model": call.model,
        "input": input,
        "tools": call.has_tools().then(|| declared_tools().into_iter().map(tool).collect::<Value>()),
        "tool_choice": call.forbids_calls().then_some("none"),
        "text": {"format": format},
        "reasoning": {"effort": effort},
        "include": wants_encrypted.then_some(["reasoning.encrypted_content"]),
        "max_output_tokens": call.output_cap(),
        "prompt_cache_key": call.dialect.caches.then(|| call.cache_key()),
        "prompt_cache_options": call.cache_options(),
        "temperature": sampling.temperature,
        "top_p": sampling.top_p,
        "store": call.dialect.store.then_some(false),
        "stream": call.streams,
    })
}

#[derive(Deserialize)]
#[serde(tag = "type")]
enum Event {
    /// The answer has begun. Before this event, the server may still reject the request without billing it.
    #[serde(rename = "response.output_item.added")]
    Begun,
    #[serde(rename = "response.output_text.delta")]
    Text { delta: String },
    /// The stream's last event, which repeats the whole response.
    #[serde(
        rename = "response.completed",
        alias = "response.incomplete",
        alias = "response.failed"
    )]
    End { response: Response },
    #[serde(rename = "error")]
    Error(Value),
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
struct Response {
    model: Option<String>,
    status: Option<String>,
    output: Option<Vec<Value>>,
    incomplete_details: Option<Incomplete>,
    error: Option<Value>,
    usage: Option<Usage>,
}

#[derive(Deserialize)]
struct Incomplete {
    reason: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Usage {
    input_tokens: usize,
    input_tokens_details: Option<CacheUsage>,
    output_tokens: usize,
}

#[derive(Default)]
pub(super) struct ResponsesReader {
    blocks: Blocks,
    /// The text that the model wrote before its answer or a tool call. It may hold an early version of the answer.
    commentary: String,
}

impl Reader for ResponsesReader {
    fn read_event(&mut self, data: &[u8], partial: &mut PartialAnswer) -> Result<bool, Failure> {
        match parse(data)? {
            Event::Begun => partial.has_begun = true,
            Event::Text { delta } => partial.text += &delta,
            Event::End { response } => return self.add_response(response, partial).map(|()| true),
            Event::Error(error) => return Err(Failure::reported(None, &error_message(&error))),
            Event::Other => {}
        }
        Ok(false)
    }

    fn read_body(&mut self, body: &[u8], partial: &mut PartialAnswer) -> Result<(), Failure> {
        self.add_response(parse(body)?, partial)
    }

    fn lookup(&self, text: &str) -> Option<Lookup> {
        self.blocks.lookup(if text.is_empty() { &self.commentary } else { text })
    }
}

impl ResponsesReader {
    fn add_response(
        &mut self,
        response: Response,
        partial: &mut PartialAnswer,
    ) -> Result<(), Failure> {
        let Usage { input_tokens, input_tokens_details, output_tokens } =
            response.usage.unwrap_or_default();
        let details = input_tokens_details.unwrap_or_default();
        let cached_input_tokens = details.cached_tokens.unwrap_or(0).min(input_tokens);
        partial.spend =
            Spend { input_tokens, cached_input_tokens, output_tokens, ..Spend::default() };
        partial.cache_writes = details.cache_write_tokens.unwrap_or(0);
        partial.model = response.model;
        if let Some(error) = response.error {
            return Err(Failure::reported(None, &error_message(&error)));
        }
        let reason = response.incomplete_details.and_then(|details| details.reason);
        partial.finish = match (response.status.as_deref(), reason.as_deref()) {
            (Some("completed"), _) => Some(Finish::Complete),
            (Some("incomplete"), Some("content_filter")) => Some(Finish::Refused),
            (Some("incomplete"), _) => Some(Finish::Cut),
            _ => return Err(Failure::unfinished()),
        };
        let items = response.output.unwrap_or_default();
        if items.iter().any(|item| item["type"] == "message") {
            // The deltas of a stream have joined the commentary and the answer into one text.
            partial.text.clear();
        }
        for (position, item) in items.into_iter().enumerate() {
            self.add_item(position, &item, partial);
        }
        Ok(())
    }

    fn add_item(&mut self, position: usize, item: &Value, partial: &mut PartialAnswer) {
        let field = |name: &str| item[name].as_str().unwrap_or_default().to_owned();
        let parts = |name: &str| -> String {
            let parts = item["content"].as_array().into_iter().flatten();
            parts.filter_map(|part| part[name].as_str()).collect()
        };
        match field("type").as_str() {
            "message" if item["phase"] == "commentary" && parts("refusal").is_empty() => {
                self.commentary += &parts("text");
            }
            "message" => {
                partial.text = parts("text");
                partial.refusal = parts("refusal");
            }
            "function_call" => {
                let call = ToolCall {
                    id: field("call_id"),
                    name: field("name"),
                    arguments: field("arguments"),
                };
                self.blocks.put(position, Block::Call(call));
            }
            // With nothing stored, an item that is known only by its id could not be sent back.
            "reasoning" if item["encrypted_content"].is_string() => {
                let kept = ["type", "id", "summary", "encrypted_content"];
                let thought = kept.into_iter().map(|name| (name, item[name].clone())).collect();
                self.blocks.put(position, Block::Thought(thought));
            }
            _ => {}
        }
    }
}
