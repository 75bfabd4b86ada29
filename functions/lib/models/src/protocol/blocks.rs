//! A turn that is a list of blocks, as it is in every protocol but chat completions.

use std::collections::BTreeMap;

use nitless_core::model::{Lookup, ToolCall};
use serde_json::{Map, Value};

use super::mended;

/// Blocks beyond this many in one reply are not read.
const MAX_BLOCKS: usize = 256;

/// The blocks of a reply besides its text, by their positions.
#[derive(Default)]
pub(super) struct Blocks(BTreeMap<usize, Block>);

pub(super) enum Block {
    Call(ToolCall),
    /// Reasoning, in the form in which it has to be sent back.
    Thought(Value),
}

/// Each thought, with the number of calls that came before it.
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

    /// Adds to the text at a JSON pointer in a thought.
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
        let (mut calls, mut thoughts) = (Vec::new(), Thoughts::new());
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

/// A model's own turn as blocks to send back to it, its thoughts unchanged and in their places.
pub(super) fn replay(
    lookup: &Lookup,
    text: impl Fn(&str) -> Value,
    call: impl Fn(&str, &str, Map<String, Value>) -> Value,
) -> Vec<Value> {
    let thoughts = lookup.opaque.as_deref().and_then(|it| serde_json::from_str(it).ok());
    let thoughts: Thoughts = thoughts.unwrap_or_default();
    let after = |calls| thoughts.iter().filter(move |it| it.0 == calls).map(|it| it.1.clone());
    let words = Some(lookup.text.as_str()).filter(|words| !words.trim().is_empty());
    let mut blocks: Vec<_> = after(0).chain(words.map(text)).collect();
    for (count, made) in (1..).zip(&lookup.calls) {
        let (name, arguments) = mended(made);
        blocks.push(call(&made.id, name, arguments));
        blocks.extend(after(count));
    }
    blocks
}
