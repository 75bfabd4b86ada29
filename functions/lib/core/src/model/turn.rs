//! A model's calls to tools, and their results, in no provider's form.

use std::sync::LazyLock;

use askama::Template;
use serde::{Deserialize, Serialize};

use super::{Data, Tool, render};
use crate::tokens;

/// What framing adds to each call and its result: a provider's, or that of [`Turn::retold`].
const FRAME_TOKENS: usize = 48;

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
    pub fn tokens(self) -> usize {
        static DECLARED: LazyLock<usize> = LazyLock::new(|| {
            tokens::count(&Tool::declarations().split_whitespace().collect::<Vec<_>>().join(" "))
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
    /// Whose it is, in its client's own terms. No other model can take its reasoning back.
    pub author: String,
    /// What it was billed at, reasoning included. The engine fills this in.
    pub output_tokens: usize,
}

impl Lookup {
    /// The tokens of its calls and its words.
    fn open_tokens(&self) -> usize {
        let asked = self.calls.iter().flat_map(|call| [&call.name, &call.arguments]);
        asked.chain([&self.text]).map(|text| tokens::count(text)).sum()
    }

    /// All that came, by our own count.
    pub fn counted_tokens(&self) -> usize {
        self.open_tokens() + self.opaque.as_deref().map_or(0, tokens::count)
    }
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
    pub fn tokens(&self) -> usize {
        let Self { lookup, results } = self;
        // Sealed reasoning takes what it took to write, however long its ciphertext is.
        lookup.counted_tokens().min(lookup.open_tokens().max(lookup.output_tokens))
            + results.iter().map(|result| tokens::count(result)).sum::<usize>()
            + lookup.calls.len() * FRAME_TOKENS
    }

    /// Each call with its result, as text for a prompt.
    pub(crate) fn retold(&self) -> impl Iterator<Item = String> {
        self.lookup.calls.iter().zip(&self.results).map(|(call, result)| {
            render(&Retold { call: Data(format!("{} {}", call.name, call.arguments)), result })
        })
    }
}

#[derive(Template)]
#[template(path = "earlier-result.md")]
struct Retold<'a> {
    call: Data,
    result: &'a str,
}
