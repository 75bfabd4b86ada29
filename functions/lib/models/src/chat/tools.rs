//! Tools on the wire: how they are declared, how calls arrive, and how a turn is sent back.

use std::sync::LazyLock;

use nitless_engine::model::{Lookup, ToolCall, Tools};
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Map, Value, json};

/// Calls beyond this many in one reply are not read.
const MAX_CALLS: usize = 64;

pub(super) fn declared() -> &'static RawValue {
    static DECLARED: LazyLock<Box<RawValue>> = LazyLock::new(|| {
        let tools: Vec<Value> =
            serde_json::from_str(Tools::DECLARED).expect("the tools are a list");
        let tools: Value =
            tools.iter().map(|tool| json!({"type": "function", "function": tool})).collect();
        to_raw_value(&tools).expect("a value is JSON")
    });
    &DECLARED
}

/// The part of a message, or of a piece of one, that belongs to a turn of tools.
#[derive(Deserialize)]
pub(super) struct Piece {
    tool_calls: Option<Vec<CallPiece>>,
    reasoning_content: Option<String>,
    reasoning_details: Option<Vec<Map<String, Value>>>,
}

#[derive(Deserialize)]
struct CallPiece {
    index: Option<usize>,
    id: Option<String>,
    function: Option<FunctionPiece>,
    extra_content: Option<Value>,
}

#[derive(Deserialize)]
struct FunctionPiece {
    name: Option<String>,
    /// Text, or from some servers the object itself.
    arguments: Option<Value>,
}

/// What a server refuses the next turn without.
#[derive(Default, PartialEq, Serialize, Deserialize)]
struct Opaque {
    /// DeepSeek's.
    reasoning_content: String,
    /// OpenRouter's.
    reasoning_details: Vec<Map<String, Value>>,
    /// Gemini's signatures, each with the position of its call.
    extra_content: Vec<(usize, Value)>,
}

/// The calls of a reply, as far as they have arrived.
#[derive(Default)]
pub(super) struct Arriving {
    /// Each with the index that its server gave it.
    calls: Vec<(Option<usize>, ToolCall)>,
    opaque: Opaque,
}

impl Arriving {
    pub(super) fn add(&mut self, piece: Piece) {
        self.opaque.reasoning_content.extend(piece.reasoning_content);
        for detail in piece.reasoning_details.into_iter().flatten() {
            self.add_detail(detail);
        }
        for call in piece.tool_calls.into_iter().flatten() {
            self.add_call(call);
        }
    }

    /// A stream cuts one block of reasoning into many, and signs it in the last.
    fn add_detail(&mut self, detail: Map<String, Value>) {
        let is_same_block = |last: &&mut Map<_, _>| {
            ["type", "index"].iter().all(|key| last.get(*key) == detail.get(*key))
                && !last.contains_key("data")
        };
        let Some(block) = self.opaque.reasoning_details.last_mut().filter(is_same_block) else {
            return self.opaque.reasoning_details.push(detail);
        };
        for (key, value) in detail.into_iter().filter(|(_, value)| !value.is_null()) {
            match (block.get_mut(&key), value) {
                (Some(Value::String(text)), Value::String(more))
                    if key == "text" || key == "summary" =>
                {
                    *text += &more
                }
                (_, value) => drop(block.insert(key, value)),
            }
        }
    }

    fn add_call(&mut self, CallPiece { index, id, function, extra_content }: CallPiece) {
        let id = id.unwrap_or_default();
        let (name, arguments) = function.map_or((None, None), |it| (it.name, it.arguments));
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
        call.arguments.extend(
            arguments.map(|it| if let Value::String(text) = it { text } else { it.to_string() }),
        );
        self.opaque.extra_content.extend(extra_content.map(|extra| (position, extra)));
    }

    /// The bytes of the calls and the reasoning so far.
    pub(super) fn size(&self) -> usize {
        self.calls.iter().map(|(_, call)| call.arguments.len()).sum::<usize>()
            + self.opaque.reasoning_content.len()
    }

    /// The turn that came with this text, if it has calls.
    pub(super) fn finish(&self, text: &str) -> Option<Lookup> {
        let named = |(position, (_, call)): (usize, &(_, ToolCall))| {
            let id =
                if call.id.is_empty() { format!("call{position:05}") } else { call.id.clone() };
            ToolCall { id, ..call.clone() }
        };
        let opaque = Some(&self.opaque).filter(|it| **it != Opaque::default());
        (!self.calls.is_empty()).then(|| Lookup {
            text: text.to_owned(),
            calls: self.calls.iter().enumerate().map(named).collect(),
            opaque: opaque.map(|it| serde_json::to_string(it).expect("it came as JSON")),
        })
    }
}

/// A model's own turn, sent back to it.
#[derive(Serialize)]
pub(super) struct Replay<'a> {
    content: Option<&'a str>,
    tool_calls: Vec<Value>,
    #[serde(skip_serializing_if = "String::is_empty")]
    reasoning_content: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    reasoning_details: Vec<Map<String, Value>>,
}

impl<'a> Replay<'a> {
    pub(super) fn of(Lookup { text, calls, opaque }: &'a Lookup) -> Self {
        let opaque = opaque.as_deref().and_then(|it| serde_json::from_str(it).ok());
        let Opaque { reasoning_content, reasoning_details, extra_content } =
            opaque.unwrap_or_default();
        let call = |(position, ToolCall { id, name, arguments }): (usize, &ToolCall)| {
            // A server that parses earlier turns would refuse the request over its model's own slip.
            let is_object = serde_json::from_str::<Map<_, _>>(arguments).is_ok();
            let is_name = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
            let name = Some(name.as_str())
                .filter(|it| (1..=64).contains(&it.len()) && it.chars().all(is_name));
            let function = json!({"name": name.unwrap_or("unknown"), "arguments": if is_object { arguments } else { "{}" }});
            let mut call = json!({"id": id, "type": "function", "function": function});
            if let Some((_, extra)) = extra_content.iter().find(|(of, _)| *of == position) {
                call["extra_content"] = extra.clone();
            }
            call
        };
        Self {
            content: Some(text.as_str()).filter(|text| !text.is_empty()),
            tool_calls: calls.iter().enumerate().map(call).collect(),
            reasoning_content,
            reasoning_details,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What is sent back of a turn that arrived in these pieces.
    fn replayed(pieces: Value) -> Value {
        let mut arriving = Arriving::default();
        for piece in serde_json::from_value::<Vec<Piece>>(pieces).unwrap() {
            arriving.add(piece);
        }
        serde_json::to_value(Replay::of(&arriving.finish("").unwrap())).unwrap()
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
        for pieces in [interleaved, one_index] {
            assert_eq!(replayed(pieces)["tool_calls"], expected);
        }
        let nameless =
            json!([{"tool_calls": [{"function": {"name": "a"}}, {"function": {"name": "b c"}}]}]);
        let expected = json!([call("call00000", "a", "{}"), call("call00001", "unknown", "{}")]);
        assert_eq!(replayed(nameless)["tool_calls"], expected);
    }

    #[test]
    fn reasoning_and_signatures_go_back_whole() {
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
