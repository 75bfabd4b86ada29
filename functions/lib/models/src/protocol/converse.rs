//! Amazon Bedrock's Converse.

use nitless_core::model::{Finish, Lookup, ToolCall, Turn};
use reqwest::StatusCode;
use serde::Deserialize;
use serde_json::{Value, json};

use super::blocks::{self, Block, Blocks};
use super::{Call, Draft, Reader, Thinking, declared_tools, messages};
use crate::dialect::{Depth, Format};
use crate::failure::{Failure, parse, words};
use crate::settings::Effort;

pub(super) fn body(call: &Call<'_>) -> Value {
    let (request, sampling) = (call.request, call.parameters.sampling);
    let text = |text: &str| json!({"text": text});
    let tool_use = |id: &str, name: &str, input| json!({"toolUse": {"toolUseId": id, "name": name, "input": input}});
    let mut messages = vec![("user", call.user_parts().map(text).collect::<Vec<_>>())];
    for Turn { lookup, results } in &request.turns {
        let result = |(made, content): (&ToolCall, &String)| json!({"toolResult": {"toolUseId": made.id, "content": [text(content)]}});
        messages.push(("assistant", blocks::replay(lookup, text, tool_use)));
        messages.push(("user", lookup.calls.iter().zip(results).map(result).collect()));
    }
    let mut system = vec![text(&call.system())];
    let point = json!({"cachePoint": {"type": "default"}});
    if call.dialect.caches {
        system.push(point.clone());
    }
    if call.dialect.caches && call.is_material_repeated() {
        messages[0].1.insert(1, point.clone());
        if let Some((_, blocks)) =
            messages.last_mut().filter(|it| call.has_tools() && it.1.last() != Some(&point))
        {
            blocks.push(point);
        }
    }

    let tool = |it: Value| {
        let schema = json!({"json": it["parameters"]});
        json!({"toolSpec": {"name": it["name"], "description": it["description"], "inputSchema": schema}})
    };
    let format = (call.format() == Format::Schema).then(|| {
        let schema = json!({"name": call.schema().0, "schema": call.schema_value().to_string()});
        json!({"type": "json_schema", "structure": {"jsonSchema": schema}})
    });
    let (thinking, effort) = match call.thinking() {
        _ if call.dialect.has_claudes_thinking() => messages::thinking(call),
        Thinking::At(effort) if effort != Effort::None => (None, Some(effort)),
        _ => (None, None),
    };
    let is_native = call.dialect.depth == Depth::NativeEffort;
    let native = effort.filter(|_| is_native).map(|effort| json!({"effort": effort}));
    let message = |(role, content)| json!({"role": role, "content": content});
    json!({
        "system": system,
        "messages": messages.into_iter().map(message).collect::<Value>(),
        // Without a limit, the model's largest is held against the account's quota.
        "inferenceConfig": {
            "maxTokens": call.answer_tokens(),
            "temperature": sampling.temperature,
            "topP": sampling.top_p,
        },
        "toolConfig": {
            "tools": call.has_tools().then(|| declared_tools().into_iter().map(tool).collect::<Value>()),
        },
        "outputConfig": {"textFormat": format, "effort": effort.filter(|_| !is_native)},
        "additionalModelRequestFields": {"thinking": thinking, "output_config": native},
        // Converse leaves out why Claude refused, unless it is asked for.
        "additionalModelResponseFieldPaths": call.dialect.family.is_claude().then_some(["/stop_details"]),
    })
}

/// One event, under the name of its kind.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Event {
    content_block_start: Option<Part>,
    content_block_delta: Option<Part>,
    message_stop: Option<Response>,
    metadata: Option<Response>,
    exception: Option<Exception>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Part {
    content_block_index: usize,
    #[serde(alias = "start")]
    delta: Value,
}

#[derive(Deserialize)]
struct Exception {
    kind: String,
    error: Value,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Response {
    #[serde(default)]
    output: Value,
    stop_reason: Option<String>,
    #[serde(default, rename = "additionalModelResponseFields")]
    own_fields: Value,
    usage: Option<Usage>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Usage {
    #[serde(rename = "inputTokens")]
    fresh: usize,
    #[serde(rename = "cacheWriteInputTokens")]
    written: Option<usize>,
    #[serde(rename = "cacheReadInputTokens")]
    read: Option<usize>,
    #[serde(rename = "outputTokens")]
    output: usize,
}

#[derive(Default)]
pub(super) struct Arriving(Blocks);

impl Reader for Arriving {
    fn event(&mut self, data: &[u8], draft: &mut Draft) -> Result<bool, Failure> {
        let event: Event = parse(data)?;
        if let Some(Exception { kind, error }) = event.exception {
            let status = match kind.as_str() {
                "validationException" => Some(StatusCode::BAD_REQUEST),
                "throttlingException" => Some(StatusCode::TOO_MANY_REQUESTS),
                _ => None,
            };
            return Err(Failure::reported(status, &format!("{} ({kind})", words(&error))));
        }
        draft.has_begun = true;
        if let Some(part) = event.content_block_start.or(event.content_block_delta) {
            self.add_part(part.content_block_index, &part.delta, draft);
        }
        let is_last = event.metadata.is_some() && draft.finish.is_some();
        if let Some(response) = event.message_stop.or(event.metadata) {
            self.add(response, draft);
        }
        Ok(is_last)
    }

    fn whole(&mut self, body: &[u8], draft: &mut Draft) -> Result<(), Failure> {
        self.add(parse(body)?, draft);
        Ok(())
    }

    fn lookup(&self, text: &str) -> Option<Lookup> {
        self.0.lookup(text)
    }
}

impl Arriving {
    /// Takes the start of a block in a stream, or more of it.
    fn add_part(&mut self, index: usize, part: &Value, draft: &mut Draft) {
        draft.text.extend(part["text"].as_str());
        let (tool, thought) = (&part["toolUse"], &part["reasoningContent"]);
        if tool["toolUseId"].is_string() {
            self.0.put(index, call_of(tool, String::new()));
        } else if thought["redactedContent"].is_string() {
            self.0.put(index, Block::Thought(part.clone()));
        } else if thought.is_object() && !self.0.has(index) {
            let empty = json!({"reasoningContent": {"reasoningText": {"text": ""}}});
            self.0.put(index, Block::Thought(empty));
        }
        self.0.add_arguments(index, tool["input"].as_str().unwrap_or_default());
        for field in ["text", "signature"] {
            let pointer = format!("/reasoningContent/reasoningText/{field}");
            thought[field].as_str().inspect(|more| self.0.add_to_thought(index, &pointer, more));
        }
        if part["text"].is_null() {
            draft.held += part.to_string().len();
        }
    }

    fn add(&mut self, response: Response, draft: &mut Draft) {
        let Response { output, stop_reason, own_fields, usage } = response;
        for (index, block) in
            output["message"]["content"].as_array().into_iter().flatten().enumerate()
        {
            draft.text.extend(block["text"].as_str());
            if let Some(tool) = block.get("toolUse") {
                self.0.put(index, call_of(tool, tool["input"].to_string()));
            } else if block["reasoningContent"].is_object() {
                self.0.put(index, Block::Thought(block.clone()));
            }
        }
        if let Some(Usage { fresh, written, read, output }) = usage {
            draft.count_apart([fresh, written.unwrap_or(0), read.unwrap_or(0), output]);
        }
        draft.finish = match stop_reason.as_deref() {
            None => draft.finish,
            Some("max_tokens" | "model_context_window_exceeded") => Some(Finish::Cut),
            Some(reason @ ("refusal" | "content_filtered" | "guardrail_intervened")) => {
                draft.refusal = messages::refusal(&own_fields["stop_details"]);
                draft.is_blocked = reason == "guardrail_intervened";
                Some(Finish::Refused)
            }
            Some("malformed_model_output" | "malformed_tool_use") => {
                (draft.text, self.0) = Default::default();
                Some(Finish::Complete)
            }
            Some(_) => Some(Finish::Complete),
        };
    }
}

fn call_of(tool: &Value, arguments: String) -> Block {
    let field = |name: &str| tool[name].as_str().unwrap_or_default().to_owned();
    Block::Call(ToolCall { id: field("toolUseId"), name: field("name"), arguments })
}
