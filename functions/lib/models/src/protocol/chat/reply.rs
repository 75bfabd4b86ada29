//! Reads a reply of chat completions, streamed or whole. Any field may be missing or null, because servers differ.

use nitless_core::model::{Finish, Lookup, Spend};
use serde::Deserialize;
use serde_json::Value;

use super::tools::{ChatReader, TurnDelta};
use crate::failure::{Failure, from_error_body, parse};
use crate::protocol::partial::CacheUsage;
use crate::protocol::{PartialAnswer, Reader};

/// One event of a streamed chat completions reply, or the whole reply if it is not streamed.
#[derive(Deserialize)]
struct Chunk {
    model: Option<String>,
    choices: Option<Vec<Choice>>,
    usage: Option<Usage>,
    error: Option<Value>,
}

#[derive(Deserialize)]
struct Choice {
    delta: Option<Message>,
    message: Option<Message>,
    finish_reason: Option<String>,
    error: Option<Value>,
}

/// The model's message in a chat completions reply, or a streamed piece of it. Its reasoning has separate fields, and
/// is kept only to be sent back with tool calls.
#[derive(Deserialize)]
struct Message {
    content: Option<Content>,
    refusal: Option<String>,
    #[serde(flatten)]
    turn: TurnDelta,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Content {
    Text(String),
    Parts(Vec<Part>),
}

impl Content {
    fn into_text(self) -> String {
        let text = |part| if let Part::Text { text } = part { Some(text) } else { None };
        match self {
            Self::Text(text) => text,
            Self::Parts(parts) => parts.into_iter().filter_map(text).collect(),
        }
    }
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Part {
    Text {
        text: String,
    },
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
struct Usage {
    prompt_tokens: Option<usize>,
    completion_tokens: Option<usize>,
    total_tokens: Option<usize>,
    prompt_tokens_details: Option<CacheUsage>,
    /// The number of input tokens that were read from the prompt cache, as DeepSeek reports it.
    prompt_cache_hit_tokens: Option<usize>,
}

impl From<Usage> for Spend {
    fn from(usage: Usage) -> Self {
        let input_tokens = usage.prompt_tokens.unwrap_or(0);
        let cached = usage.prompt_tokens_details.and_then(|details| details.cached_tokens);
        // Some servers bill reasoning, but count it only in the total.
        let rest = usage.total_tokens.unwrap_or(0).saturating_sub(input_tokens);
        Self {
            input_tokens,
            cached_input_tokens: cached
                .or(usage.prompt_cache_hit_tokens)
                .map_or(0, |cached| cached.min(input_tokens)),
            output_tokens: usage.completion_tokens.unwrap_or(0).max(rest),
            ..Self::default()
        }
    }
}

impl Reader for ChatReader {
    fn read_event(&mut self, data: &[u8], partial: &mut PartialAnswer) -> Result<bool, Failure> {
        if data == b"[DONE]" {
            return Ok(true);
        }
        self.read_body(data, partial).map(|()| false)
    }

    fn lookup(&self, text: &str) -> Option<Lookup> {
        self.finish(text)
    }

    fn read_body(&mut self, body: &[u8], partial: &mut PartialAnswer) -> Result<(), Failure> {
        let chunk: Chunk = parse(body)?;
        partial.model = chunk.model.filter(|name| !name.is_empty()).or(partial.model.take());
        if let Some(usage) = chunk.usage {
            let details = usage.prompt_tokens_details.as_ref();
            partial.cache_writes = details.and_then(|it| it.cache_write_tokens).unwrap_or(0);
            partial.spend = usage.into();
        }
        let mut choice = chunk.choices.into_iter().flatten().next();
        if let Some(error) = chunk.error.or_else(|| choice.as_mut()?.error.take()) {
            return Err(from_error_body(&error));
        }
        let Some(choice) = choice else { return Ok(()) };

        if let Some(message) = choice.delta.or(choice.message) {
            partial.has_begun = true;
            partial.refusal.extend(message.refusal);
            partial.text.extend(message.content.map(Content::into_text));
            self.add(message.turn);
            partial.held_bytes = self.size;
        }
        partial.finish = match choice.finish_reason.unwrap_or_default().to_lowercase().as_str() {
            "" => partial.finish,
            "length" | "max_tokens" | "model_length" => Some(Finish::Cut),
            reason if reason.starts_with("content_filter") => Some(Finish::Refused),
            reason @ ("error" | "abort" | "aborted" | "insufficient_system_resource") => {
                return Err(Failure::transient(format!("the model stopped early: {reason}")));
            }
            _ => partial.finish.or(Some(Finish::Complete)),
        };
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_shape_of_usage_is_counted() {
        for (usage, expected) in [
            (r#""completion_tokens": 5, "prompt_tokens_details": {"cached_tokens": 4}"#, (4, 5)),
            (r#""completion_tokens": 5, "prompt_cache_hit_tokens": 3"#, (3, 5)),
            (
                r#""completion_tokens": 5, "total_tokens": 40, "prompt_tokens_details": null"#,
                (0, 30),
            ),
            (r#""prompt_cache_hit_tokens": 99"#, (10, 0)),
        ] {
            let usage = format!(r#"{{"prompt_tokens": 10, {usage}}}"#);
            let spend = Spend::from(parse::<Usage>(usage.as_bytes()).unwrap());
            assert_eq!(spend.input_tokens, 10);
            assert_eq!((spend.cached_input_tokens, spend.output_tokens), expected);
        }
    }
}
