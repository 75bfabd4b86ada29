//! Messages that are lists of blocks, as they are in every protocol except chat completions.

use std::collections::BTreeMap;

use nitless_core::model::{Lookup, ToolCall, Turn};
use serde::Serialize;
use serde_json::{Map, Value};

use super::{Call, sanitize_call};

/// The most content blocks, such as tool calls or reasoning, that are read from one reply.
const MAX_BLOCKS: usize = 256;

/// The tool calls and the reasoning of a reply, by their positions among its content blocks.
#[derive(Default)]
pub(super) struct Blocks(BTreeMap<usize, Block>);

pub(super) enum Block {
    Call(ToolCall),
    /// A block of the model's reasoning, as the JSON that must be sent back to it in the next request.
    Thought(Value),
}

/// The blocks of reasoning in a model's reply, each with the number of tool calls that came before it.
type Thoughts = Vec<(usize, Value)>;

impl Blocks {
    pub(super) fn put(&mut self, position: usize, block: Block) {
        if self.0.len() < MAX_BLOCKS {
            self.0.insert(position, block);
        }
    }

    pub(super) fn has(&self, position: usize) -> bool {
        self.0.contains_key(&position)
    }

    pub(super) fn add_arguments(&mut self, position: usize, more: &str) {
        if let Some(Block::Call(call)) = self.0.get_mut(&position) {
            call.arguments += more;
        }
    }

    /// Appends `more` to the string at the JSON `pointer` in the reply's block at `position`, if that block is
    /// reasoning.
    pub(super) fn add_to_thought(&mut self, position: usize, pointer: &str, more: &str) {
        let Some(Block::Thought(thought)) = self.0.get_mut(&position) else { return };
        let (parent, field) = pointer.rsplit_once('/').expect("a pointer starts with a slash");
        if let Some(Value::Object(parent)) = thought.pointer_mut(parent)
            && let Value::String(text) = parent.entry(field).or_insert_with(|| "".into())
        {
            *text += more;
        }
    }

    pub(super) fn lookup(&self, text: &str) -> Option<Lookup> {
        let mut calls = Vec::new();
        let mut thoughts = Thoughts::new();
        for block in self.0.values() {
            match block {
                Block::Call(call) => calls.push(call.clone()),
                Block::Thought(thought) => thoughts.push((calls.len(), thought.clone())),
            }
        }
        let opaque = (!thoughts.is_empty())
            .then(|| serde_json::to_string(&thoughts).expect("they came as JSON"));
        (!calls.is_empty()).then(|| Lookup {
            text: text.into(),
            calls,
            opaque,
            ..Lookup::default()
        })
    }
}

/// One message of a request in Anthropic's Messages API or Bedrock's Converse API.
#[derive(Serialize)]
pub(super) struct RequestMessage {
    role: &'static str,
    pub(super) content: Vec<Value>,
}

/// A request's messages: the user's, then each earlier reply with tool calls, and their results. The closures build the
/// protocol's content blocks: `text(text)`, `tool_use(id, name, arguments)` and `tool_result(id, result)`.
pub(super) fn conversation(
    call: &Call<'_>,
    text: impl Fn(&str) -> Value,
    tool_use: impl Fn(&str, &str, Map<String, Value>) -> Value,
    tool_result: impl Fn(&str, &str) -> Value,
) -> Vec<RequestMessage> {
    let mut messages =
        vec![RequestMessage { role: "user", content: call.user_parts().map(&text).collect() }];
    for Turn { lookup, results } in &call.request.turns {
        let results =
            lookup.calls.iter().zip(results).map(|(call, result)| tool_result(&call.id, result));
        messages
            .push(RequestMessage { role: "assistant", content: replay(lookup, &text, &tool_use) });
        messages.push(RequestMessage { role: "user", content: results.collect() });
    }
    messages
}

/// The content blocks that send a model's earlier reply (`lookup`) back to it, with its reasoning unchanged and in
/// order. `text` builds a block of text, and `call(id, name, arguments)` builds a block for a tool call.
pub(super) fn replay(
    lookup: &Lookup,
    text: impl Fn(&str) -> Value,
    call: impl Fn(&str, &str, Map<String, Value>) -> Value,
) -> Vec<Value> {
    let thoughts = lookup.opaque.as_deref().and_then(|it| serde_json::from_str(it).ok());
    let thoughts: Thoughts = thoughts.unwrap_or_default();
    let thoughts_after = |calls| {
        thoughts.iter().filter(move |(before, _)| *before == calls).map(|(_, it)| it.clone())
    };
    let mut blocks: Vec<_> = thoughts_after(0).collect();
    if !lookup.text.trim().is_empty() {
        blocks.push(text(&lookup.text));
    }
    for (count, tool_call) in (1..).zip(&lookup.calls) {
        let (name, arguments) = sanitize_call(tool_call);
        blocks.push(call(&tool_call.id, name, arguments));
        blocks.extend(thoughts_after(count));
    }
    blocks
}
