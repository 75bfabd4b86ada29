//! A model's calls to tools, and their results, in no provider's form.

use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

use crate::tokens;

/// What a provider's framing adds to each call and its result.
const FRAME_TOKENS: usize = 16;

/// Whether a request offers the tools.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub enum Tools {
    /// It does not speak of them.
    None,
    /// The model may call them.
    Offered,
    /// They are declared, since earlier turns have used them, and the model has to answer.
    Spent,
}

impl Tools {
    /// A JSON list of the tools, each with its `name`, `description` and `parameters` schema.
    pub const DECLARED: &str = include_str!("../../schemas/tools.json");

    pub(crate) fn tokens(self) -> usize {
        static DECLARED: LazyLock<usize> = LazyLock::new(|| {
            tokens::count(&Tools::DECLARED.split_whitespace().collect::<Vec<_>>().join(" "))
        });
        if self == Self::None { 0 } else { *DECLARED }
    }
}

/// What a model said in place of an answer.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lookup {
    /// Any words that came with the calls.
    pub text: String,
    /// The calls, at least one.
    pub calls: Vec<ToolCall>,
    /// Its reasoning, in whatever form its provider wants back unchanged. It may be signed, so it
    /// is never redacted; the model has seen nothing that was not.
    pub opaque: Option<String>,
}

/// One call, as the model made it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ToolCall {
    /// What its result is matched to it by.
    pub id: String,
    /// The tool, which may not exist.
    pub name: String,
    /// What ought to be a JSON object.
    pub arguments: String,
}

/// One round of tools.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Turn {
    /// What the model asked for.
    pub lookup: Lookup,
    /// What it was told, for each call.
    pub results: Vec<String>,
}

impl Turn {
    pub(crate) fn tokens(&self) -> usize {
        let Lookup { text, calls, opaque } = &self.lookup;
        let asked = calls.iter().flat_map(|call| [&call.name, &call.arguments]);
        let texts = asked.chain([text]).chain(opaque).chain(&self.results);
        texts.map(|text| tokens::count(text)).sum::<usize>() + calls.len() * FRAME_TOKENS
    }
}
