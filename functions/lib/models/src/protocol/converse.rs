//! Amazon Bedrock's Converse.

use nitless_core::model::{Finish, Lookup, ToolCall};
use reqwest::StatusCode;
use serde::Deserialize;
use serde_json::{Value, json};

use super::blocks::{self, Block, Blocks};
use super::partial::SplitUsage;
use super::{Call, PartialAnswer, Reader, Thinking, declared_tools, messages};
use crate::dialect::{Format, ThinkingControl};
use crate::failure::{Failure, error_message, parse};
use crate::settings::Effort;

pub(super) fn body(call: &Call<'_>) -> Value {
    let sampling = call.parameters.sampling;
    let text = |text: &str| json!({"text": text});
    let tool_use = |id: &str, name: &str, input| json!({"toolUse": {"toolUseId": id, "name": name, "input": input}});
    let tool_result = |id: &str, result: &str| json!({"toolResult": {"toolUseId": id, "content": [text(result)]}});
    let mut messages = blocks::conversation(call, text, tool_use, tool_result);
    let mut system = vec![text(&call.system())];
    let cache_point = json!({"cachePoint": {"type": "default"}});
    if call.dialect.caches {
        system.push(cache_point.clone());
    }
    if call.dialect.caches && call.is_material_repeated() {
        messages[0].content.insert(1, cache_point.clone());
        if call.has_tools()
            && let Some(last) = messages.last_mut()
            && last.content.last() != Some(&cache_point)
        {
            last.content.push(cache_point);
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
        _ if call.dialect.has_claude_thinking() => messages::thinking(call),
        Thinking::At(effort) if effort != Effort::None => (None, Some(effort)),
        _ => (None, None),
    };
    let (effort, native) = match effort {
        Some(effort) if call.dialect.thinking_control == ThinkingControl::NativeEffort => {
            (None, Some(json!({"effort": effort})))
        }
        _ => (effort, None),
    };
    json!({
        "system": system,
        "messages": messages,
        // Without a limit, Bedrock counts the model's largest limit against the account's quota.
        "inferenceConfig": {
            "maxTokens": call.answer_tokens(),
            "temperature": sampling.temperature,
            "topP": sampling.top_p,
        },
        "toolConfig": {
            "tools": call.has_tools().then(|| declared_tools().into_iter().map(tool).collect::<Value>()),
        },
        "outputConfig": {"textFormat": format, "effort": effort},
        "additionalModelRequestFields": {"thinking": thinking, "output_config": native},
        // Converse leaves out why Claude refused, unless it is asked for.
        "additionalModelResponseFieldPaths": call.dialect.family.is_claude().then_some(["/stop_details"]),
    })
}

/// One event of a streamed reply from Bedrock's Converse API. The field that is set tells its kind.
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
    model_fields: Value,
    usage: Option<SplitUsage>,
}

#[derive(Default)]
pub(super) struct ConverseReader(Blocks);

impl Reader for ConverseReader {
    fn read_event(&mut self, data: &[u8], partial: &mut PartialAnswer) -> Result<bool, Failure> {
        let event: Event = parse(data)?;
        if let Some(Exception { kind, error }) = event.exception {
            let status = match kind.as_str() {
                "validationException" => Some(StatusCode::BAD_REQUEST),
                "throttlingException" => Some(StatusCode::TOO_MANY_REQUESTS),
                _ => None,
            };
            return Err(Failure::reported(status, &format!("{} ({kind})", error_message(&error))));
        }
        partial.has_begun = true;
        if let Some(part) = event.content_block_start.or(event.content_block_delta) {
            self.add_part(part.content_block_index, &part.delta, partial);
        }
        let is_last = event.metadata.is_some() && partial.finish.is_some();
        if let Some(response) = event.message_stop.or(event.metadata) {
            self.add_response(response, partial);
        }
        Ok(is_last)
    }

    fn read_body(&mut self, body: &[u8], partial: &mut PartialAnswer) -> Result<(), Failure> {
        self.add_response(parse(body)?, partial);
        Ok(())
    }

    fn lookup(&self, text: &str) -> Option<Lookup> {
        self.0.lookup(text)
    }
}

impl ConverseReader {
    /// Reads the start of the content block at `index` in a Converse reply, or a further streamed piece of it.
    fn add_part(&mut self, index: usize, part: &Value, partial: &mut PartialAnswer) {
        partial.text.extend(part["text"].as_str());
        let tool = &part["toolUse"];
        let thought = &part["reasoningContent"];
        if tool["toolUseId"].is_string() {
            self.0.put(index, call_block(tool, String::new()));
        } else if thought["redactedContent"].is_string() {
            self.0.put(index, Block::Thought(part.clone()));
        } else if thought.is_object() && !self.0.has(index) {
            let empty = json!({"reasoningContent": {"reasoningText": {"text": ""}}});
            self.0.put(index, Block::Thought(empty));
        }
        self.0.add_arguments(index, tool["input"].as_str().unwrap_or_default());
        for field in ["text", "signature"] {
            let pointer = format!("/reasoningContent/reasoningText/{field}");
            if let Some(more) = thought[field].as_str() {
                self.0.add_to_thought(index, &pointer, more);
            }
        }
        if part["text"].is_null() {
            partial.held_bytes += part.to_string().len();
        }
    }

    fn add_response(&mut self, response: Response, partial: &mut PartialAnswer) {
        let Response { output, stop_reason, model_fields, usage } = response;
        for (index, block) in
            output["message"]["content"].as_array().into_iter().flatten().enumerate()
        {
            partial.text.extend(block["text"].as_str());
            if let Some(tool) = block.get("toolUse") {
                self.0.put(index, call_block(tool, tool["input"].to_string()));
            } else if block["reasoningContent"].is_object() {
                self.0.put(index, Block::Thought(block.clone()));
            }
        }
        partial.add_split_usage(usage.unwrap_or_default());
        partial.finish = match stop_reason.as_deref() {
            None => partial.finish,
            Some("max_tokens" | "model_context_window_exceeded") => Some(Finish::Cut),
            Some(reason @ ("refusal" | "content_filtered" | "guardrail_intervened")) => {
                partial.refusal = messages::refusal(&model_fields["stop_details"]);
                partial.is_blocked = reason == "guardrail_intervened";
                Some(Finish::Refused)
            }
            Some("malformed_model_output" | "malformed_tool_use") => {
                partial.text.clear();
                self.0 = Blocks::default();
                Some(Finish::Complete)
            }
            Some(_) => Some(Finish::Complete),
        };
    }
}

fn call_block(tool: &Value, arguments: String) -> Block {
    let field = |name: &str| tool[name].as_str().unwrap_or_default().to_owned();
    Block::Call(ToolCall { id: field("toolUseId"), name: field("name"), arguments })
}
