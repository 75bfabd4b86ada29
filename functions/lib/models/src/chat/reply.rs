//! Reads a reply, streamed or whole. Any field may be missing or null, as servers differ.

use nitless_engine::model::{Completion, Finish, Request, Spend};
use reqwest::StatusCode;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::tools::{Arriving, Piece};
use crate::failure::{Failure, Retry};
use crate::transport::{Events, Reply, check_size};

/// One event of a stream, or a whole reply.
#[derive(Deserialize)]
struct Chunk {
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
}

impl From<Usage> for Spend {
    fn from(usage: Usage) -> Self {
        let input_tokens = usage.prompt_tokens.unwrap_or(0);
        let cached = usage.prompt_tokens_details.and_then(|details| details.cached_tokens);
        // Some servers bill reasoning, but count it only in the total.
        let rest = usage.total_tokens.unwrap_or(0).saturating_sub(input_tokens);
        Self {
            calls: 0,
            input_tokens,
            cached_input_tokens: cached
                .or(usage.prompt_cache_hit_tokens)
                .map_or(0, |cached| cached.min(input_tokens)),
            output_tokens: usage.completion_tokens.unwrap_or(0).max(rest),
        }
    }
}

/// An answer as far as it has arrived.
#[derive(Default)]
pub(super) struct Draft {
    text: String,
    refusal: String,
    calls: Arriving,
    has_message: bool,
    finish: Option<Finish>,
    spend: Spend,
}

impl Draft {
    /// The tokens that the server has reported, even for a reply that then failed.
    pub(super) fn spend(&self) -> Spend {
        self.spend
    }

    /// What a reply that broke off before its usage has cost, at a guess. None if it had not begun.
    pub(super) fn estimate(&self, request: &Request) -> Option<Spend> {
        (self.has_message && self.spend.tokens() == 0).then(|| request.estimate(&self.text))
    }

    /// Reads a reply whose status is a success, which its body may yet take back.
    pub(super) async fn read(&mut self, reply: Reply) -> Result<Completion, Failure> {
        if reply.is_event_stream() {
            self.read_stream(reply.events()).await?;
        } else {
            self.add(parse(&reply.body().await?)?)?;
        }
        if !self.has_message && self.finish.is_none() {
            return Err(Failure::transient("the model's server replied with no answer in it"));
        }
        Ok(if self.refusal.is_empty() {
            let (text, finish) =
                (without_reasoning(&self.text), self.finish.unwrap_or(Finish::Complete));
            Completion { lookup: self.calls.finish(text), ..Completion::new(text, finish) }
        } else {
            Completion::new(&self.refusal, Finish::Refused)
        })
    }

    async fn read_stream(&mut self, mut events: Events) -> Result<(), Failure> {
        loop {
            let chunk = match events.next().await {
                Ok(Some(data)) if data == b"[DONE]" => return Ok(()),
                Ok(Some(data)) => parse(&data),
                Ok(None) => Err(Failure::transient("the model's reply ended before it was done")),
                Err(failure) => Err(failure),
            };
            match chunk {
                Ok(chunk) => self.add(chunk)?,
                // Only the usage can follow the finish, and it is not worth a second bill.
                Err(_) if self.finish.is_some() => return Ok(()),
                Err(failure) => return Err(failure),
            }
        }
    }

    fn add(&mut self, chunk: Chunk) -> Result<(), Failure> {
        if let Some(usage) = chunk.usage {
            self.spend = usage.into();
        }
        let mut choice = chunk.choices.into_iter().flatten().next();
        if let Some(error) = chunk.error.or_else(|| choice.as_mut()?.error.take()) {
            let code = error["code"].as_u64().and_then(|code| code.try_into().ok());
            let status = code.filter(|code| (400..600).contains(code)).map(StatusCode::from_u16);
            return Err(Failure::reported(status.and_then(Result::ok), &words(&error)));
        }
        let Some(choice) = choice else { return Ok(()) };

        if let Some(message) = choice.delta.or(choice.message) {
            self.has_message = true;
            self.refusal.extend(message.refusal);
            self.text.extend(message.content.map(Content::into_text));
            self.calls.add(message.turn);
            check_size(self.text.len() + self.refusal.len() + self.calls.size())?;
        }
        self.finish = match choice.finish_reason.unwrap_or_default().to_lowercase().as_str() {
            "" => self.finish,
            "length" | "max_tokens" | "model_length" => Some(Finish::Cut),
            reason if reason.starts_with("content_filter") => Some(Finish::Refused),
            reason @ ("error" | "abort" | "aborted" | "insufficient_system_resource") => {
                return Err(Failure::transient(format!("the model stopped early: {reason}")));
            }
            _ => self.finish.or(Some(Finish::Complete)),
        };
        Ok(())
    }
}

/// Parses a body or an event. One that stops short may come whole next time; any other will not.
pub(super) fn parse<T: DeserializeOwned>(json: &[u8]) -> Result<T, Failure> {
    serde_json::from_slice(json).map_err(|error| {
        if error.is_eof() {
            return Failure::transient("the model's reply ended before it was done");
        }
        // Gemini puts its errors in a list.
        if let Ok(list) = serde_json::from_slice::<Value>(json)
            && list[0]["error"].is_object()
        {
            return Failure::reported(None, &words(&list));
        }
        let body = String::from_utf8_lossy(json);
        Failure::rejected(format!(
            "the reply is not an OpenAI-compatible one ({error}); check AI_BASE_URL: {body}"
        ))
    })
}

/// What a reply with an error's status means.
pub(super) async fn failure(reply: Reply) -> Failure {
    let (status, wait) = (reply.status(), reply.retry_after());
    let body = reply.body().await.unwrap_or_default();
    let words = serde_json::from_slice(&body)
        .map_or_else(|_| String::from_utf8_lossy(&body).into_owned(), |error| words(&error));
    let mut failure = Failure::reported(Some(status), &words);
    if let (Retry::After(_), Some(wait)) = (failure.retry, wait) {
        failure.retry = Retry::After(wait);
    }
    failure
}

/// An error's message, followed by its codes.
fn words(error: &Value) -> String {
    // Gemini wraps its error in an array.
    let error = error.get(0).unwrap_or(error);
    let error = error.get("error").filter(|inner| inner.is_object()).unwrap_or(error);
    let Some(message) = [error, &error["message"], &error["error"], &error["detail"]]
        .into_iter()
        .find_map(Value::as_str)
    else {
        return error.to_string();
    };
    // OpenRouter's own message says only that the provider behind it failed.
    let mut details: Vec<_> = ["/param", "/code", "/type", "/metadata/raw"]
        .into_iter()
        .filter_map(|pointer| error.pointer(pointer)?.as_str())
        .filter(|detail| !message.contains(detail))
        .collect();
    details.dedup();
    if details.is_empty() {
        message.to_owned()
    } else {
        format!("{message} ({})", details.join(", "))
    }
}

/// Drops the `<think>` block that some servers leave at the start of the answer.
fn without_reasoning(text: &str) -> &str {
    let start = text.trim_start();
    let after = start.split_once("</think>").map(|(_, after)| after);
    if start.starts_with("<think>") {
        return after.unwrap_or_default().trim_start();
    }
    // A chat template may have sent the opening tag as part of the prompt. A closing tag inside
    // the answer is code that it quotes.
    let is_answer = start.starts_with('{') || start.starts_with("```");
    let ends_block = |after: &&str| after.is_empty() || after.starts_with(['\r', '\n', '{', '`']);
    after.filter(|after| !is_answer && ends_block(after)).map_or(text, str::trim_start)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_error_in_a_list_inside_a_200_is_an_error_like_any_other() {
        let body = json!([{"error": {"code": 503, "message": "Overloaded"}}]).to_string();
        let failure = parse::<Chunk>(body.as_bytes()).err().unwrap();
        assert!(failure.retry != Retry::Never && failure.message.contains("Overloaded"));
    }

    #[test]
    fn reasoning_is_dropped_and_quoted_tags_are_kept() {
        for (text, answer) in [
            ("`a` is fine, {\"a\": 1}</think>\n{}", "{}"),
            ("\n<think>maybe {\"a\": 1}</think>\n\n{}", "{}"),
            ("no opening tag, {\"a\": 1}\n</think>\n{}", "{}"),
            ("<think>cut at the limit, {\"findings\": []}", ""),
            ("<think></think>{\"quote\": \"</think>\"}", "{\"quote\": \"</think>\"}"),
        ] {
            assert_eq!(without_reasoning(text), answer);
        }
        for answer in [
            "{\"quote\": \"<think>a</think>{b}\"}",
            "```json\n{\"quote\": \"</think>\n\"}\n```",
            "Here it is: {\"quote\": \"split('</think>')\"}",
        ] {
            assert_eq!(without_reasoning(answer), answer);
        }
    }

    #[test]
    fn each_shape_of_error_gives_up_its_words() {
        for (error, expected) in [
            (json!({"error": {"message": "No.", "type": "t", "code": "t"}}), "No. (t)"),
            (json!([{"error": {"code": 400, "message": "No."}}]), "No."),
            (json!({"error": "No."}), "No."),
            (json!({"detail": "No."}), "No."),
            (json!({"object": "error", "message": "No.", "param": "p"}), "No. (p)"),
            (
                json!({"error": {"message": "Upstream", "metadata": {"raw": "No."}}}),
                "Upstream (No.)",
            ),
            (json!({"detail": [{"loc": ["store"]}]}), r#"{"detail":[{"loc":["store"]}]}"#),
        ] {
            assert_eq!(words(&error), expected);
        }
    }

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
