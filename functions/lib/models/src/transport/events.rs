//! Splits a streamed reply into its events.

use aws_smithy_eventstream::frame::read_message_from;
use bytes::Bytes;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::{
    MIB, Reply, THINKING_TIMEOUT_FACTOR, check_size, check_size_within, idle_too_long,
    thought_too_long,
};
use crate::failure::Failure;

/// The most bytes that are read from a model's streamed reply, in which each token takes about 300 bytes.
const MAX_STREAM_BYTES: usize = 256 * MIB;

/// The fields in which the protocols send what the model writes: text, reasoning and calls of tools.
const OUTPUT_FIELDS: [&str; 5] = ["delta", "message", "content_block", "start", "item"];
/// The JSON fields of a streamed event that only label its content, and hold nothing that the model wrote.
const LABEL_FIELDS: [&str; 6] = ["role", "type", "id", "format", "status", "model"];

#[derive(Clone, Copy)]
pub(super) enum Framing {
    /// Server-sent events. They are not read with `eventsource-stream`, which takes quadratic time on
    /// a long line or a burst of short ones, and panics on a byte order mark.
    ServerSent,
    /// The stream is in AWS's binary event frames, each of which starts with its length.
    AwsFrames,
}

impl Framing {
    pub(super) fn of(content_type: &str) -> Option<Self> {
        match content_type.split(';').next()?.trim().to_lowercase().as_str() {
            "text/event-stream" => Some(Self::ServerSent),
            "application/vnd.amazon.eventstream" => Some(Self::AwsFrames),
            _ => None,
        }
    }
}

pub(crate) struct Events {
    reply: Reply,
    framing: Framing,
    unread: Bytes,
    received: usize,
    /// When the stream times out, unless a ping or some output comes first.
    deadline: Instant,
    /// When the stream last had output from the model. `None` before the first output.
    wrote_at: Option<Instant>,
}

impl Events {
    pub(super) fn new(reply: Reply, framing: Framing) -> Self {
        let deadline = reply.deadline();
        Self { reply, framing, unread: Bytes::new(), received: 0, deadline, wrote_at: None }
    }

    /// The data of the stream's next event, or `None` at its end.
    pub(crate) async fn next(&mut self) -> Result<Option<Vec<u8>>, Failure> {
        let data = match self.framing {
            Framing::ServerSent => self.next_sse_data().await?,
            Framing::AwsFrames => self.next_frame().await?,
        };
        let event = data.as_deref().and_then(|data| serde_json::from_slice(data).ok());
        let event: Value = event.unwrap_or_default();
        if has_output(&event, false) {
            self.deadline = self.reply.deadline();
            self.wrote_at = Some(Instant::now());
        } else if event["type"].as_str().is_some_and(|name| is_ping_name(name.as_bytes())) {
            self.deadline = self.reply.deadline();
        }
        Ok(data)
    }

    /// Reads the data of the next server-sent event, or `None` at the end of the stream. Comments and pings reset the
    /// idle timeout, because they are all that a server sends while its model thinks.
    async fn next_sse_data(&mut self) -> Result<Option<Vec<u8>>, Failure> {
        let mut data = Vec::new();
        let mut is_ping = false;
        while let Some(line) = self.next_line().await? {
            let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line).trim_ascii();
            if !is_ping && let Some(value) = line.strip_prefix(b"data:") {
                data.extend_from_slice(value.trim_ascii_start());
                check_size(data.len())?;
            } else if let Some(name) = line.strip_prefix(b"event:") {
                is_ping = is_ping_name(name.trim_ascii());
            } else if line.is_empty() && !data.is_empty() {
                break;
            } else if line.is_empty() {
                is_ping = false;
            }
            if is_ping || line.starts_with(b":") {
                self.deadline = self.reply.deadline();
            }
        }
        Ok(Some(data).filter(|data| !data.is_empty()))
    }

    async fn next_line(&mut self) -> Result<Option<Vec<u8>>, Failure> {
        let mut line = Vec::new();
        loop {
            let end = self.unread.iter().position(|&byte| byte == b'\n');
            line.extend_from_slice(&self.unread.split_to(end.map_or(self.unread.len(), |n| n + 1)));
            check_size(line.len())?;
            if end.is_some() || !self.refill().await? {
                return Ok(Some(line).filter(|line| !line.is_empty()));
            }
        }
    }

    /// Reads the next AWS frame as JSON: `{kind: payload}` for an event, or an `exception` with `kind` and `error`.
    /// `None` if the stream ends before a whole frame.
    async fn next_frame(&mut self) -> Result<Option<Vec<u8>>, Failure> {
        let mut frame = Vec::new();
        loop {
            let length = frame.first_chunk().map_or(4, |it| u32::from_be_bytes(*it) as usize);
            check_size(length)?;
            let missing = length.saturating_sub(frame.len());
            if missing == 0 {
                break;
            }
            if self.unread.is_empty() && !self.refill().await? {
                return Ok(None);
            }
            frame.extend_from_slice(&self.unread.split_to(missing.min(self.unread.len())));
        }
        let message = read_message_from(&frame[..]).map_err(|error| {
            Failure::transient(format!("the model's reply cannot be decoded: {error}"))
        })?;
        let header = |name: &str| {
            let header = message.headers().iter().find(|it| it.name().as_str() == name)?;
            Some(header.value().as_string().ok()?.as_str())
        };
        let payload: Value = serde_json::from_slice(message.payload()).unwrap_or_default();
        let event = if let Some(kind) = header(":event-type") {
            json!({kind: payload})
        } else {
            let kind = header(":exception-type").or(header(":error-code")).unwrap_or("error");
            json!({"exception": {"kind": kind, "error": header(":error-message").map_or(payload, Value::from)}})
        };
        Ok(Some(event.to_string().into_bytes()))
    }

    /// Waits for the next chunk of the streamed reply and buffers it. Returns `false` at the end of the stream.
    async fn refill(&mut self) -> Result<bool, Failure> {
        let thinking_ends_at = self.wrote_at.unwrap_or(self.reply.began_at)
            + self.reply.idle_timeout * THINKING_TIMEOUT_FACTOR;
        // Bedrock's stream has no event for a ping, so silence before the first output may be thinking.
        let thinks_silently = matches!(self.framing, Framing::AwsFrames) && self.wrote_at.is_none();
        let chunk = if thinks_silently || thinking_ends_at < self.deadline {
            self.reply.chunk(thinking_ends_at, thought_too_long).await?
        } else {
            self.reply.chunk(self.deadline, idle_too_long).await?
        };
        let Some(chunk) = chunk else { return Ok(false) };
        self.received += chunk.len();
        check_size_within(self.received, MAX_STREAM_BYTES)?;
        self.unread = chunk;
        Ok(true)
    }
}

fn is_ping_name(event: &[u8]) -> bool {
    matches!(event, b"ping" | b"keepalive")
}

/// Whether a streamed event holds model output other than white space. `is_in_output` says that `value` is inside one
/// of [`OUTPUT_FIELDS`]. Any text there counts, except labels, as each server has its own fields for reasoning.
fn has_output(value: &Value, is_in_output: bool) -> bool {
    match value {
        Value::String(text) => is_in_output && !text.trim().is_empty(),
        Value::Array(items) => items.iter().any(|item| has_output(item, is_in_output)),
        Value::Object(fields) => fields.iter().any(|(name, value)| {
            !LABEL_FIELDS.contains(&name.as_str())
                && has_output(value, is_in_output || OUTPUT_FIELDS.contains(&name.as_str()))
        }),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reasoning_and_calls_of_tools_are_output_in_every_protocol() {
        for event in [
            json!({"choices": [{"delta": {"reasoning": "Hm"}}]}),
            json!({"choices": [{"delta": {"content": [{"type": "thinking", "thinking": [{"text": "Hm"}]}]}}]}),
            json!({"choices": [{"delta": {"tool_calls": [{"function": {"arguments": "{"}}]}}]}),
            json!({"type": "response.reasoning_summary_text.delta", "delta": "Hm"}),
            json!({"type": "response.output_item.done", "item": {"encrypted_content": "c2Vh"}}),
            json!({"type": "content_block_delta", "delta": {"type": "thinking_delta", "thinking": "Hm"}}),
            json!({"contentBlockDelta": {"delta": {"reasoningContent": {"text": "Hm"}}}}),
        ] {
            assert!(has_output(&event, false), "{event}");
        }
    }

    #[test]
    fn labels_padding_and_usage_are_not_output() {
        for event in [
            json!({"id": "1", "obfuscation": "xyz", "choices": [{"delta": {"role": "assistant"}}]}),
            json!({"choices": [], "usage": {"completion_tokens": 5}}),
            json!({"type": "response.in_progress", "response": {"status": "in_progress"}}),
            json!({"type": "content_block_delta", "delta": {"type": "thinking_delta", "thinking": ""}}),
        ] {
            assert!(!has_output(&event, false), "{event}");
        }
    }
}
