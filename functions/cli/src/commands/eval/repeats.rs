//! Measures how much of a review's input repeats the start of an earlier request. A provider's cache can
//! serve no more than that, and many servers do not report what theirs did.

use std::sync::Mutex;

use async_trait::async_trait;
use nitless_core::Model;
use nitless_core::model::{Completion, ModelError, Profile, Request, Spend, Tool, Tools};
use serde::{Deserialize, Serialize};

/// How many bytes a review sent to the model, and how many of them repeated the start of an earlier request.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Repeats {
    pub(super) sent_bytes: usize,
    pub(super) repeated_bytes: usize,
}

/// A wrapper around a model that keeps the text of each request, to measure how much of the input is repeated.
pub(super) struct Recording<'a> {
    model: &'a dyn Model,
    sent: Mutex<Vec<String>>,
}

impl<'a> Recording<'a> {
    pub(super) fn new(model: &'a dyn Model) -> Self {
        Self { model, sent: Mutex::default() }
    }

    pub(super) fn repeats(self) -> Repeats {
        let sent = self.sent.into_inner().expect("no holder of the lock panics");
        let mut repeats = Repeats::default();
        for (at, text) in sent.iter().enumerate() {
            let shared = |earlier: &String| {
                earlier.bytes().zip(text.bytes()).take_while(|(a, b)| a == b).count()
            };
            repeats.sent_bytes += text.len();
            repeats.repeated_bytes += sent[..at].iter().map(shared).max().unwrap_or(0);
        }
        repeats
    }
}

#[async_trait]
impl Model for Recording<'_> {
    fn profile(&self) -> &Profile {
        self.model.profile()
    }

    async fn complete(&self, request: &Request) -> (Result<Completion, ModelError>, Spend) {
        self.sent.lock().expect("no holder of the lock panics").push(request_text(request));
        self.model.complete(request).await
    }
}

/// Joins a model request's text in the order that providers read it: tool declarations, prompts, and then tool calls
/// with their results.
fn request_text(Request { tools, system, user, earlier_results, turns, .. }: &Request) -> String {
    let tools = if *tools == Tools::None { "" } else { Tool::declarations() };
    let turns = turns
        .iter()
        .flat_map(|turn| turn.lookup.calls.iter().map(|it| &it.arguments).chain(&turn.results));
    [tools, system, user, earlier_results].into_iter().chain(turns.map(String::as_str)).collect()
}
