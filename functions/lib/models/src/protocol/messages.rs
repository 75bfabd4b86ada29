//! Anthropic's Messages.

use nitless_core::model::{Finish, Lookup, ToolCall, Turn};
use serde::Deserialize;
use serde_json::{Value, json};

use super::blocks::{self, Block, Blocks};
use super::{Call, Draft, Parameters, Reader, Thinking, declared_tools};
use crate::dialect::{Depth, Format};
use crate::failure::{Failure, parse, words};
use crate::settings::Effort;

/// The least that a model may be given to think with.
const MIN_BUDGET: usize = 1_024;

/// The newer version refuses every sampling parameter, for any model.
pub(super) fn version(parameters: &Parameters) -> &'static str {
    let sampling = parameters.sampling;
    if sampling.temperature.or(sampling.top_p).is_some() { "2023-06-01" } else { "2026-10-21" }
}

pub(super) fn body(call: &Call<'_>) -> Value {
    let (request, sampling) = (call.request, call.parameters.sampling);
    let text = |text: &str| json!({"type": "text", "text": text});
    let tool_use = |id: &str, name: &str, input| json!({"type": "tool_use", "id": id, "name": name, "input": input});
    let mut messages = vec![("user", call.user_parts().map(text).collect::<Vec<_>>())];
    for Turn { lookup, results } in &request.turns {
        let result = |(made, content): (&ToolCall, &String)| json!({"type": "tool_result", "tool_use_id": made.id, "content": content});
        messages.push(("assistant", blocks::replay(lookup, text, tool_use)));
        messages.push(("user", lookup.calls.iter().zip(results).map(result).collect()));
    }
    // Every call of a stage has the same instructions, and a round of tools repeats all before it.
    let mut system = text(&call.system());
    let mark = |block: &mut Value| block["cache_control"] = json!({"type": "ephemeral"});
    if call.dialect.caches {
        mark(&mut system);
    }
    if call.dialect.caches && call.is_material_repeated() {
        mark(&mut messages[0].1[0]);
        let last = messages.last_mut().and_then(|(_, blocks)| blocks.last_mut());
        if let Some(last) = last.filter(|_| call.has_tools()) {
            mark(last);
        }
    }

    let tool = |it: Value| json!({"name": it["name"], "description": it["description"], "input_schema": it["parameters"]});
    let format = (call.format() == Format::Schema)
        .then(|| json!({"type": "json_schema", "schema": call.schema_value()}));
    let (thinking, effort) = thinking(call);
    let message = |(role, content)| json!({"role": role, "content": content});
    json!({
        "model": call.model,
        "max_tokens": call.answer_tokens(),
        "system": [system],
        "messages": messages.into_iter().map(message).collect::<Value>(),
        "tools": call.has_tools().then(|| declared_tools().into_iter().map(tool).collect::<Value>()),
        "tool_choice": call.forbids_calls().then(|| json!({"type": "none"})),
        "thinking": thinking,
        "output_config": {"format": format, "effort": effort},
        "temperature": sampling.temperature,
        "top_p": sampling.top_p,
        "stream": call.streams,
    })
}

/// The `thinking` of a request to Claude, here or on Bedrock, and its effort.
pub(super) fn thinking(call: &Call<'_>) -> (Option<Value>, Option<Effort>) {
    match (call.thinking(), call.dialect.depth) {
        (Thinking::Unsaid, _) | (_, Depth::Missing) => (None, None),
        (Thinking::Disabled | Thinking::At(Effort::None), _) => {
            (Some(json!({"type": "disabled"})), None)
        }
        (Thinking::At(effort), Depth::Effort | Depth::NativeEffort) => {
            (Some(json!({"type": "adaptive"})), Some(effort.max(Effort::Low)))
        }
        (Thinking::At(effort), Depth::Budget) => {
            let part = if effort <= Effort::Low { 4 } else { 2 };
            let budget = (call.answer_tokens() / part).max(MIN_BUDGET);
            let enabled = json!({"type": "enabled", "budget_tokens": budget});
            ((budget < call.answer_tokens()).then_some(enabled), None)
        }
    }
}

/// Why Claude refused, here or on Bedrock, from its `stop_details`. Empty if it does not say.
pub(super) fn refusal(details: &Value) -> String {
    let category = details["category"].as_str().map(|category| format!("category {category}"));
    let explanation = details["explanation"].as_str().map(str::to_owned);
    category.into_iter().chain(explanation).collect::<Vec<_>>().join(": ")
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Event {
    /// A whole reply.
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
        usage: Option<Usage>,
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
    usage: Option<Usage>,
}

#[derive(Deserialize)]
struct Delta {
    text: Option<String>,
    partial_json: Option<String>,
    thinking: Option<String>,
    signature: Option<String>,
}

/// A later count replaces an earlier one, and one that is left out stands.
#[derive(Default, Clone, Copy, Deserialize)]
struct Usage {
    #[serde(rename = "input_tokens")]
    fresh: Option<usize>,
    #[serde(rename = "cache_creation_input_tokens")]
    written: Option<usize>,
    #[serde(rename = "cache_read_input_tokens")]
    read: Option<usize>,
    #[serde(rename = "output_tokens")]
    output: Option<usize>,
}

#[derive(Default)]
pub(super) struct Arriving {
    blocks: Blocks,
    usage: Usage,
}

impl Reader for Arriving {
    fn event(&mut self, data: &[u8], draft: &mut Draft) -> Result<bool, Failure> {
        match parse(data)? {
            Event::Message(message) | Event::MessageStart { message } => self.add(message, draft),
            Event::ContentBlockStart { index, content_block } => {
                draft.held += data.len();
                self.open(index, content_block, draft);
            }
            Event::ContentBlockDelta { index, delta } => {
                let Delta { text, partial_json, thinking, signature } = delta;
                draft.text.extend(text);
                draft.held += [&partial_json, &thinking, &signature]
                    .into_iter()
                    .flatten()
                    .map(String::len)
                    .sum::<usize>();
                self.blocks.add_arguments(index, &partial_json.unwrap_or_default());
                for (field, more) in [("/thinking", thinking), ("/signature", signature)] {
                    more.inspect(|more| self.blocks.add_to_thought(index, field, more));
                }
            }
            Event::MessageDelta { delta, usage } => self.add(Message { usage, ..delta }, draft),
            Event::MessageStop => return Ok(true),
            Event::Error { error } => return Err(Failure::reported(None, &words(&error))),
            Event::Other => {}
        }
        Ok(false)
    }

    fn whole(&mut self, body: &[u8], draft: &mut Draft) -> Result<(), Failure> {
        self.event(body, draft).map(drop)
    }

    fn lookup(&self, text: &str) -> Option<Lookup> {
        self.blocks.lookup(text)
    }
}

impl Arriving {
    fn open(&mut self, index: usize, block: Value, draft: &mut Draft) {
        let field = |name: &str| block[name].as_str().unwrap_or_default().to_owned();
        match field("type").as_str() {
            "text" => draft.text += &field("text"),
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

    fn add(&mut self, message: Message, draft: &mut Draft) {
        let Message { model, content, stop_reason, stop_details, usage } = message;
        draft.has_begun = true;
        draft.model = model.or(draft.model.take());
        for (index, block) in content.into_iter().flatten().enumerate() {
            self.open(index, block, draft);
        }
        let (new, old) = (usage.unwrap_or_default(), self.usage);
        self.usage = Usage {
            fresh: new.fresh.or(old.fresh),
            written: new.written.or(old.written),
            read: new.read.or(old.read),
            output: new.output.or(old.output),
        };
        let Usage { fresh, written, read, output } = self.usage;
        draft.count_apart([fresh, written, read, output].map(Option::unwrap_or_default));
        draft.finish = match stop_reason.as_deref() {
            None => draft.finish,
            Some("max_tokens" | "model_context_window_exceeded") => Some(Finish::Cut),
            Some("refusal") => {
                draft.refusal = refusal(&stop_details);
                Some(Finish::Refused)
            }
            Some("schema_enforcement_failed") => {
                (draft.text, self.blocks) = Default::default();
                Some(Finish::Complete)
            }
            Some(_) => Some(Finish::Complete),
        };
    }
}
