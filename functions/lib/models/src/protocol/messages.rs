//! Anthropic's Messages.

use nitless_core::model::{Finish, Lookup, ToolCall};
use serde::Deserialize;
use serde_json::{Value, json};

use super::blocks::{self, Block, Blocks};
use super::partial::SplitUsage;
use super::{Call, Parameters, PartialAnswer, Reader, Thinking, declared_tools};
use crate::dialect::{Format, ThinkingControl};
use crate::failure::{Failure, error_message, parse};
use crate::settings::Effort;

/// The smallest thinking budget that Anthropic's Messages API accepts, in tokens.
const MIN_BUDGET: usize = 1_024;

/// The `anthropic-version` header to send. It is the older version if a temperature or `top_p` is set, because the
/// newer version refuses every sampling parameter, for any model.
pub(super) fn version(parameters: &Parameters) -> &'static str {
    if parameters.sampling.has_temperature_or_top_p() { "2023-06-01" } else { "2026-10-21" }
}

pub(super) fn body(call: &Call<'_>) -> Value {
    let sampling = call.parameters.sampling;
    let text = |text: &str| json!({"type": "text", "text": text});
    let tool_use = |id: &str, name: &str, input| json!({"type": "tool_use", "id": id, "name": name, "input": input});
    let tool_result = |id: &str, result: &str| json!({"type": "tool_result", "tool_use_id": id, "content": result});
    let mut messages = blocks::conversation(call, text, tool_use, tool_result);
    // Every call of a stage has the same instructions, and a round of tools repeats all before it.
    let mut system = text(&call.system());
    let mark_for_cache = |block: &mut Value| block["cache_control"] = json!({"type": "ephemeral"});
    if call.dialect.caches {
        mark_for_cache(&mut system);
    }
    if call.dialect.caches && call.is_material_repeated() {
        mark_for_cache(&mut messages[0].content[0]);
        if call.has_tools()
            && let Some(last) = messages.last_mut().and_then(|it| it.content.last_mut())
        {
            mark_for_cache(last);
        }
    }

    let tool = |it: Value| json!({"name": it["name"], "description": it["description"], "input_schema": it["parameters"]});
    let format = (call.format() == Format::Schema)
        .then(|| json!({"type": "json_schema", "schema": call.schema_value()}));
    let (thinking, effort) = thinking(call);
    json!({
        "model": call.model,
        "max_tokens": call.answer_tokens(),
        "system": [system],
        "messages": messages,
        "tools": call.has_tools().then(|| declared_tools().into_iter().map(tool).collect::<Value>()),
        "tool_choice": call.forbids_calls().then(|| json!({"type": "none"})),
        "thinking": thinking,
        "output_config": {"format": format, "effort": effort},
        "temperature": sampling.temperature,
        "top_p": sampling.top_p,
        "stream": call.streams,
    })
}

/// The `thinking` object and the effort for a request to Claude, in Messages or in Converse. Each is `None` if it is
/// not to be sent.
pub(super) fn thinking(call: &Call<'_>) -> (Option<Value>, Option<Effort>) {
    match (call.thinking(), call.dialect.thinking_control) {
        (Thinking::Unspecified, _) | (_, ThinkingControl::Unsupported) => (None, None),
        (Thinking::Disabled | Thinking::At(Effort::None), _) => {
            (Some(json!({"type": "disabled"})), None)
        }
        (Thinking::At(effort), ThinkingControl::Effort | ThinkingControl::NativeEffort) => {
            (Some(json!({"type": "adaptive"})), Some(effort.max(Effort::Low)))
        }
        (Thinking::At(effort), ThinkingControl::Budget) => {
            let divisor = if effort <= Effort::Low { 4 } else { 2 };
            let budget = (call.answer_tokens() / divisor).max(MIN_BUDGET);
            let enabled = json!({"type": "enabled", "budget_tokens": budget});
            ((budget < call.answer_tokens()).then_some(enabled), None)
        }
    }
}

/// Claude's reason for a refusal, from its `stop_details` in Messages or in Converse. Empty if it gives none.
pub(super) fn refusal(details: &Value) -> String {
    let category = details["category"].as_str().map(|category| format!("category {category}"));
    let explanation = details["explanation"].as_str().map(str::to_owned);
    category.into_iter().chain(explanation).collect::<Vec<_>>().join(": ")
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Event {
    /// A whole reply of Anthropic's Messages API, when it is not streamed.
    Message(Message),
    MessageStart {
        message: Message,
    },
    ContentBlockStart {
        index: usize,
        content_block: Value,
    },
    ContentBlockDelta {
        index: usize,
        delta: Delta,
    },
    MessageDelta {
        delta: Message,
        usage: Option<SplitUsage>,
    },
    MessageStop,
    Error {
        error: Value,
    },
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
struct Message {
    model: Option<String>,
    content: Option<Vec<Value>>,
    stop_reason: Option<String>,
    #[serde(default)]
    stop_details: Value,
    usage: Option<SplitUsage>,
}

#[derive(Deserialize)]
struct Delta {
    text: Option<String>,
    partial_json: Option<String>,
    thinking: Option<String>,
    signature: Option<String>,
}

#[derive(Default)]
pub(super) struct MessagesReader {
    blocks: Blocks,
}

impl Reader for MessagesReader {
    fn read_event(&mut self, data: &[u8], partial: &mut PartialAnswer) -> Result<bool, Failure> {
        match parse(data)? {
            Event::Message(message) | Event::MessageStart { message } => {
                self.add_message(message, partial);
            }
            Event::ContentBlockStart { index, content_block } => {
                partial.held_bytes += data.len();
                self.start_block(index, content_block, partial);
            }
            Event::ContentBlockDelta { index, delta } => {
                let Delta { text, partial_json, thinking, signature } = delta;
                partial.text.extend(text);
                partial.held_bytes += [&partial_json, &thinking, &signature]
                    .into_iter()
                    .flatten()
                    .map(String::len)
                    .sum::<usize>();
                self.blocks.add_arguments(index, &partial_json.unwrap_or_default());
                for (field, more) in [("/thinking", thinking), ("/signature", signature)] {
                    if let Some(more) = more {
                        self.blocks.add_to_thought(index, field, &more);
                    }
                }
            }
            Event::MessageDelta { delta, usage } => {
                self.add_message(Message { usage, ..delta }, partial);
            }
            Event::MessageStop => return Ok(true),
            Event::Error { error } => return Err(Failure::reported(None, &error_message(&error))),
            Event::Other => {}
        }
        Ok(false)
    }

    fn read_body(&mut self, body: &[u8], partial: &mut PartialAnswer) -> Result<(), Failure> {
        self.read_event(body, partial).map(drop)
    }

    fn lookup(&self, text: &str) -> Option<Lookup> {
        self.blocks.lookup(text)
    }
}

impl MessagesReader {
    fn start_block(&mut self, index: usize, block: Value, partial: &mut PartialAnswer) {
        let field = |name: &str| block[name].as_str().unwrap_or_default().to_owned();
        match field("type").as_str() {
            "text" => partial.text += &field("text"),
            "thinking" | "redacted_thinking" => self.blocks.put(index, Block::Thought(block)),
            "tool_use" => {
                // In a stream the input starts empty, and comes as text.
                let input = block["input"].as_object().filter(|input| !input.is_empty());
                let arguments = input.map(|_| block["input"].to_string()).unwrap_or_default();
                let call = ToolCall { id: field("id"), name: field("name"), arguments };
                self.blocks.put(index, Block::Call(call));
            }
            _ => {}
        }
    }

    fn add_message(&mut self, message: Message, partial: &mut PartialAnswer) {
        let Message { model, content, stop_reason, stop_details, usage } = message;
        partial.has_begun = true;
        partial.model = model.or(partial.model.take());
        for (index, block) in content.into_iter().flatten().enumerate() {
            self.start_block(index, block, partial);
        }
        partial.add_split_usage(usage.unwrap_or_default());
        partial.finish = match stop_reason.as_deref() {
            None => partial.finish,
            Some("max_tokens" | "model_context_window_exceeded") => Some(Finish::Cut),
            Some("refusal") => {
                partial.refusal = refusal(&stop_details);
                Some(Finish::Refused)
            }
            Some("schema_enforcement_failed") => {
                partial.text.clear();
                self.blocks = Blocks::default();
                Some(Finish::Complete)
            }
            Some(_) => Some(Finish::Complete),
        };
    }
}
