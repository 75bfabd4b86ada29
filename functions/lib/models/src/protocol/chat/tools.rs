//! Tools in chat completions: how they are declared, how calls arrive, and how a turn is sent back.

use std::sync::LazyLock;

use nitless_core::model::{Lookup, ToolCall};
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Map, Value, json};

use crate::protocol::{declared_tools, sanitize_call};

/// The most tool calls that are read from one reply.
const MAX_CALLS: usize = 64;

pub(super) fn declared() -> &'static RawValue {
    static DECLARED: LazyLock<Box<RawValue>> = LazyLock::new(|| {
        let declare = |tool| json!({"type": "function", "function": tool});
        let tools: Value = declared_tools().into_iter().map(declare).collect();
        to_raw_value(&tools).expect("a value is JSON")
    });
    &DECLARED
}

/// The tool calls and the reasoning in a chat completions reply, or in a streamed piece of one.
#[derive(Deserialize)]
pub(super) struct TurnDelta {
    tool_calls: Option<Vec<CallDelta>>,
    reasoning_content: Option<String>,
    reasoning: Option<Value>,
    reasoning_details: Option<Vec<Map<String, Value>>>,
}

#[derive(Deserialize)]
struct CallDelta {
    index: Option<usize>,
    id: Option<String>,
    function: Option<FunctionDelta>,
    extra_content: Option<Value>,
}

#[derive(Default, Deserialize)]
struct FunctionDelta {
    name: Option<String>,
    /// A tool call's arguments as JSON text or, from some servers, as an object.
    arguments: Option<Value>,
}

/// The reasoning in a model's reply with tool calls. The server needs it back unchanged in the next request.
#[derive(Default, PartialEq, Serialize, Deserialize)]
struct Opaque {
    /// The reasoning as DeepSeek sends it.
    reasoning_content: Option<String>,
    /// The reasoning as vLLM and Ollama send it.
    reasoning: Option<String>,
    /// The reasoning as OpenRouter sends it.
    reasoning_details: Vec<Map<String, Value>>,
    /// Gemini's signatures of its reasoning, each with the position of its tool call.
    extra_content: Vec<(usize, Value)>,
}

/// Reads one reply of chat completions, and holds the tool calls and the reasoning that have arrived.
#[derive(Default)]
pub(in crate::protocol) struct ChatReader {
    /// The tool calls read from the model's reply so far, each with the index that the server gave it, if any.
    calls: Vec<(Option<usize>, ToolCall)>,
    opaque: Opaque,
    /// The size in bytes of the tool calls and the reasoning that have been read from the reply so far.
    pub(super) size: usize,
}

impl ChatReader {
    pub(super) fn add(&mut self, delta: TurnDelta) {
        if let Some(more) = delta.reasoning_content {
            self.size += more.len();
            *self.opaque.reasoning_content.get_or_insert_default() += &more;
        }
        if let Some(more) = delta.reasoning.as_ref().and_then(Value::as_str) {
            self.size += more.len();
            *self.opaque.reasoning.get_or_insert_default() += more;
        }
        for detail in delta.reasoning_details.into_iter().flatten() {
            self.size += detail.values().map(|value| value.to_string().len()).sum::<usize>();
            self.add_detail(detail);
        }
        for call in delta.tool_calls.into_iter().flatten() {
            self.add_call(call);
        }
    }

    /// Adds a streamed piece of OpenRouter's `reasoning_details`, joining it to the last block if it continues that
    /// block. A stream splits one block into many pieces, and sends its signature in the last.
    fn add_detail(&mut self, detail: Map<String, Value>) {
        let is_same_block = |last: &&mut Map<_, _>| {
            ["type", "index"].iter().all(|key| last.get(*key) == detail.get(*key))
                && !last.contains_key("data")
        };
        let Some(block) = self.opaque.reasoning_details.last_mut().filter(is_same_block) else {
            self.opaque.reasoning_details.push(detail);
            return;
        };
        for (key, value) in detail.into_iter().filter(|(_, value)| !value.is_null()) {
            match (block.get_mut(&key), value) {
                (Some(Value::String(text)), Value::String(more))
                    if key == "text" || key == "summary" =>
                {
                    *text += &more;
                }
                (_, value) => {
                    block.insert(key, value);
                }
            }
        }
    }

    fn add_call(&mut self, CallDelta { index, id, function, extra_content }: CallDelta) {
        let id = id.unwrap_or_default();
        let FunctionDelta { name, arguments } = function.unwrap_or_default();
        let name = name.unwrap_or_default();
        // Some servers give every call the same index, or none.
        let is_new = |call: &ToolCall| {
            if id.is_empty() { index.is_none() && !name.is_empty() } else { id != call.id }
        };
        let known = self.calls.iter().rposition(|(own, _)| *own == index);
        let position = known.filter(|at| !is_new(&self.calls[*at].1)).unwrap_or(self.calls.len());
        if position == MAX_CALLS {
            return;
        }
        if position == self.calls.len() {
            self.calls.push((index, ToolCall { id, ..ToolCall::default() }));
        }
        let call = &mut self.calls[position].1;
        if call.name.is_empty() {
            call.name = name;
        }
        let arguments =
            arguments.map(|it| if let Value::String(text) = it { text } else { it.to_string() });
        self.size += arguments.as_ref().map_or(0, String::len)
            + extra_content.as_ref().map_or(0, |extra| extra.to_string().len());
        call.arguments.extend(arguments);
        self.opaque.extra_content.extend(extra_content.map(|extra| (position, extra)));
    }

    /// The reply's tool calls, with the `text` that the model wrote beside them. `None` if it called no tool. A tool
    /// call without an id is given one.
    pub(super) fn finish(&self, text: &str) -> Option<Lookup> {
        let with_id = |(position, (_, call)): (usize, &(_, ToolCall))| {
            let id =
                if call.id.is_empty() { format!("call{position:05}") } else { call.id.clone() };
            ToolCall { id, ..call.clone() }
        };
        let opaque = Some(&self.opaque).filter(|it| **it != Opaque::default());
        (!self.calls.is_empty()).then(|| Lookup {
            text: text.to_owned(),
            calls: self.calls.iter().enumerate().map(with_id).collect(),
            opaque: opaque.map(|it| serde_json::to_string(it).expect("it came as JSON")),
            ..Lookup::default()
        })
    }
}

/// A model's earlier reply with tool calls, in the form in which it is sent back.
#[derive(Serialize)]
pub(super) struct Replay<'a> {
    content: Option<&'a str>,
    tool_calls: Vec<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning_content: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    reasoning_details: Vec<Map<String, Value>>,
}

impl<'a> Replay<'a> {
    /// Builds the chat completions message that sends a model's earlier reply, with its tool calls, back to it. With
    /// `needs_reasoning`, the message always has `reasoning_content`, even if that is empty.
    pub(super) fn of(
        Lookup { text, calls, opaque, .. }: &'a Lookup,
        needs_reasoning: bool,
    ) -> Self {
        let opaque = opaque.as_deref().and_then(|it| serde_json::from_str(it).ok());
        let Opaque { reasoning_content, reasoning, reasoning_details, extra_content } =
            opaque.unwrap_or_default();
        let call = |(position, tool_call): (usize, &ToolCall)| {
            let (name, arguments) = sanitize_call(tool_call);
            let function = json!({"name": name, "arguments": Value::from(arguments).to_string()});
            let mut call = json!({"id": tool_call.id, "type": "function", "function": function});
            if let Some((_, extra)) = extra_content.iter().find(|(of, _)| *of == position) {
                call["extra_content"] = extra.clone();
            }
            call
        };
        Self {
            content: Some(text.as_str()).filter(|text| !text.is_empty()),
            tool_calls: calls.iter().enumerate().map(call).collect(),
            reasoning_content: reasoning_content.or_else(|| needs_reasoning.then(String::new)),
            // OpenRouter gives both, and the details hold all of it.
            reasoning: if reasoning_details.is_empty() { reasoning } else { None },
            reasoning_details,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The message that is sent back for a turn that arrived in these deltas.
    fn replayed(deltas: Value) -> Value {
        let mut reader = ChatReader::default();
        for delta in serde_json::from_value::<Vec<TurnDelta>>(deltas).unwrap() {
            reader.add(delta);
        }
        serde_json::to_value(Replay::of(&reader.finish("").unwrap(), false)).unwrap()
    }

    fn call(id: &str, name: &str, arguments: &str) -> Value {
        json!({"id": id, "type": "function", "function": {"name": name, "arguments": arguments}})
    }

    #[test]
    fn calls_are_told_apart_by_index_by_id_or_by_name() {
        let expected =
            json!([call("a", "search", r#"{"text":"x"}"#), call("b", "list_folder", "{}")]);
        let interleaved = json!([
            {"tool_calls": [{"index": 0, "id": "a", "function": {"name": "search", "arguments": r#"{"text""#}}]},
            {"tool_calls": [{"index": 1, "id": "b", "function": {"name": "list_folder"}}]},
            {"tool_calls": [{"index": 0, "function": {"arguments": r#":"x"}"#}}]},
        ]);
        let one_index = json!([{"tool_calls": [
            {"index": 0, "id": "a", "function": {"name": "search", "arguments": {"text": "x"}}},
            {"index": 0, "id": "b", "function": {"name": "list_folder", "arguments": "{"}},
        ]}]);
        for deltas in [interleaved, one_index] {
            assert_eq!(replayed(deltas)["tool_calls"], expected);
        }
        let nameless =
            json!([{"tool_calls": [{"function": {"name": "a"}}, {"function": {"name": "b c"}}]}]);
        let expected = json!([call("call00000", "a", "{}"), call("call00001", "unknown", "{}")]);
        assert_eq!(replayed(nameless)["tool_calls"], expected);
    }

    #[test]
    fn empty_reasoning_is_sent_back() {
        let call = json!([{"id": "a", "function": {"name": "search"}}]);
        let replay = replayed(json!([{"reasoning_content": "", "tool_calls": call}]));
        assert_eq!(replay["reasoning_content"], "");
        assert_eq!(replayed(json!([{"reasoning": "Hm.", "tool_calls": call}]))["reasoning"], "Hm.");
        for (is_needed, expected) in [(true, Some("")), (false, None)] {
            let lookup = Lookup::default();
            assert_eq!(Replay::of(&lookup, is_needed).reasoning_content.as_deref(), expected);
        }
    }

    #[test]
    fn reasoning_and_signatures_are_sent_back_whole() {
        let signature = json!({"google": {"thought_signature": "c2ln"}});
        let replay = replayed(json!([
            {"reasoning_content": "Look", "reasoning_details": [{"type": "reasoning.text", "index": 0, "text": "Lo"}]},
            {"reasoning_content": " first.", "reasoning_details": [{"type": "reasoning.text", "index": 0, "text": "ok", "signature": "s"}]},
            {"tool_calls": [{"id": "a", "function": {"name": "search"}, "extra_content": signature}]},
        ]));
        assert_eq!(replay["reasoning_content"], "Look first.");
        let details =
            json!([{"type": "reasoning.text", "index": 0, "text": "Look", "signature": "s"}]);
        assert_eq!(replay["reasoning_details"], details);
        assert_eq!(replay["tool_calls"][0]["extra_content"], signature);
    }
}
