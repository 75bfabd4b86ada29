//! A model's tool calls and their results, in a form that is the same for every provider.

use std::sync::LazyLock;

use askama::Template;
use serde::{Deserialize, Serialize};

use super::{Tool, UntrustedText, render};
use crate::tokens;

/// The tokens that a provider, or [`ToolCall::with_result`], adds around each tool call and its result.
const FRAME_TOKENS: usize = 48;

/// What a request says about the tools: it has none, it offers them, or it still declares them but allows no more
/// calls.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub enum Tools {
    /// The request does not mention the tools.
    None,
    /// The model may call the tools.
    Offered,
    /// The model must answer now, and may call no more tools. They are still declared, because earlier tool calls in
    /// the request refer to them.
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

/// The tool calls that a model made instead of answering.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lookup {
    /// Any text that the model wrote along with its tool calls.
    pub text: String,
    /// The tool calls that the model made. There is at least one.
    pub calls: Vec<ToolCall>,
    /// The model's reasoning, in the form that its provider wants back unchanged. It may be signed, so it is
    /// never redacted. That is safe, because the model has seen only redacted text.
    pub opaque: Option<String>,
    /// The model that made the tool calls, as its client identifies it. The reasoning in `opaque` can be sent back only
    /// to this model.
    pub author: String,
    /// The output tokens billed for the response with these tool calls, reasoning included. The engine sets this field.
    pub output_tokens: usize,
}

impl Lookup {
    /// Counts the tokens of the model's tool calls and of the text with them, without its reasoning.
    fn visible_tokens(&self) -> usize {
        let asked = self.calls.iter().flat_map(|call| [&call.name, &call.arguments]);
        asked.chain([&self.text]).map(|text| tokens::count(text)).sum()
    }

    /// Counts the tokens of the model's tool calls, text and reasoning locally, instead of using the provider's figure.
    pub fn counted_tokens(&self) -> usize {
        self.visible_tokens() + self.opaque.as_deref().map_or(0, tokens::count)
    }
}

/// One tool call, as the model made it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ToolCall {
    /// The tool call's id. The tool's result is sent back to the model with the same id.
    pub id: String,
    /// The name of the tool as the model wrote it. There may be no such tool.
    pub name: String,
    /// The arguments. They should be a JSON object, but are not checked.
    pub arguments: String,
}

impl ToolCall {
    /// Formats this tool call and its result as text for a prompt.
    pub fn with_result(&self, result: &str) -> String {
        let call = UntrustedText(format!("{} {}", self.name, self.arguments));
        render(&EarlierResult { call, result })
    }
}

/// The tool calls of one model response, with their results.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Turn {
    pub lookup: Lookup,
    /// The result of each tool call, in the order of the calls.
    pub results: Vec<String>,
}

impl Turn {
    pub fn tokens(&self) -> usize {
        let Self { lookup, results } = self;
        // Encrypted reasoning counts as the tokens that were billed for it, however long its ciphertext is.
        lookup.counted_tokens().min(lookup.visible_tokens().max(lookup.output_tokens))
            + results.iter().map(|result| tokens::count(result)).sum::<usize>()
            + lookup.calls.len() * FRAME_TOKENS
    }
}

#[derive(Template)]
#[template(path = "earlier-result.md")]
struct EarlierResult<'a> {
    call: UntrustedText,
    result: &'a str,
}
