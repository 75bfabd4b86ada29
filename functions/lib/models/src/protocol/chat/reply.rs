//! Reads a reply, streamed or whole. Any field may be missing or null, as servers differ.

use nitless_core::model::{Finish, Lookup, Spend};
use serde::Deserialize;
use serde_json::Value;

use super::tools::{Arriving, Piece};
use crate::failure::{Failure, in_body, parse};
use crate::protocol::{Draft, Reader};

/// One event of a stream, or a whole reply.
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

/// Reasoning comes in fields of its own, and is kept only to be sent back with a turn of tools.
#[derive(Deserialize)]
struct Message {
    content: Option<Content>,
    refusal: Option<String>,
    #[serde(flatten)]
    turn: Piece,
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
    prompt_tokens_details: Option<PromptDetails>,
    /// DeepSeek's name for cached tokens.
    prompt_cache_hit_tokens: Option<usize>,
}

#[derive(Deserialize)]
struct PromptDetails {
    cached_tokens: Option<usize>,
    cache_write_tokens: Option<usize>,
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

impl Reader for Arriving {
    fn event(&mut self, data: &[u8], draft: &mut Draft) -> Result<bool, Failure> {
        if data == b"[DONE]" {
            return Ok(true);
        }
        self.whole(data, draft).map(|()| false)
    }

    fn lookup(&self, text: &str) -> Option<Lookup> {
        self.finish(text)
    }

    fn whole(&mut self, body: &[u8], draft: &mut Draft) -> Result<(), Failure> {
        let chunk: Chunk = parse(body)?;
        draft.model = chunk.model.filter(|name| !name.is_empty()).or(draft.model.take());
        if let Some(usage) = chunk.usage {
            let details = usage.prompt_tokens_details.as_ref();
            draft.cache_writes = details.and_then(|it| it.cache_write_tokens).unwrap_or(0);
            draft.spend = usage.into();
        }
        let mut choice = chunk.choices.into_iter().flatten().next();
        if let Some(error) = chunk.error.or_else(|| choice.as_mut()?.error.take()) {
            return Err(in_body(&error));
        }
        let Some(choice) = choice else { return Ok(()) };

        if let Some(message) = choice.delta.or(choice.message) {
            draft.has_begun = true;
            draft.refusal.extend(message.refusal);
            draft.text.extend(message.content.map(Content::into_text));
            self.add(message.turn);
            draft.held = self.size();
        }
        draft.finish = match choice.finish_reason.unwrap_or_default().to_lowercase().as_str() {
            "" => draft.finish,
            "length" | "max_tokens" | "model_length" => Some(Finish::Cut),
            reason if reason.starts_with("content_filter") => Some(Finish::Refused),
            reason @ ("error" | "abort" | "aborted" | "insufficient_system_resource") => {
                return Err(Failure::transient(format!("the model stopped early: {reason}")));
            }
            _ => draft.finish.or(Some(Finish::Complete)),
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
