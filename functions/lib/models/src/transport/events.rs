//! Cuts a stream into its events.

use aws_smithy_eventstream::frame::read_message_from;
use bytes::Bytes;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::{MIB, Reply, check, check_size};
use crate::failure::Failure;

/// The most that is read of a stream, which wraps each token in some 300 bytes.
const LARGEST_STREAM: usize = 256 * MIB;

#[derive(Clone, Copy)]
pub(super) enum Framing {
    /// Server-sent events. They are not read with `eventsource-stream`, which takes quadratic time on
    /// a long line or a burst of short ones, and panics on a byte order mark.
    Lines,
    /// AWS's binary frames, each of which starts with its length.
    Frames,
}

impl Framing {
    pub(super) fn of(content_type: &str) -> Option<Self> {
        match content_type.split(';').next()?.trim().to_lowercase().as_str() {
            "text/event-stream" => Some(Self::Lines),
            "application/vnd.amazon.eventstream" => Some(Self::Frames),
            _ => None,
        }
    }
}

pub(crate) struct Events {
    reply: Reply,
    framing: Framing,
    unread: Bytes,
    received: usize,
}

impl Events {
    pub(super) fn new(reply: Reply, framing: Framing) -> Self {
        Self { reply, framing, unread: Bytes::new(), received: 0 }
    }

    /// The next event's data.
    pub(crate) async fn next(&mut self) -> Result<Option<Vec<u8>>, Failure> {
        let deadline = self.reply.deadline();
        match self.framing {
            Framing::Lines => self.data(deadline).await,
            Framing::Frames => self.frame(deadline).await,
        }
    }

    /// Comments and pings only keep a connection open, so they count as silence.
    async fn data(&mut self, deadline: Instant) -> Result<Option<Vec<u8>>, Failure> {
        let (mut data, mut is_ping) = (Vec::new(), false);
        while let Some(line) = self.line(deadline).await? {
            let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line).trim_ascii();
            if let Some(value) = line.strip_prefix(b"data:").filter(|_| !is_ping) {
                data.extend_from_slice(value.trim_ascii_start());
                check_size(data.len())?;
            } else if let Some(name) = line.strip_prefix(b"event:") {
                is_ping = matches!(name.trim_ascii(), b"ping" | b"keepalive");
            } else if line.is_empty() && !data.is_empty() {
                break;
            } else if line.is_empty() {
                is_ping = false;
            }
        }
        Ok(Some(data).filter(|data| !data.is_empty()))
    }

    async fn line(&mut self, deadline: Instant) -> Result<Option<Vec<u8>>, Failure> {
        let mut line = Vec::new();
        loop {
            let end = self.unread.iter().position(|&byte| byte == b'\n');
            line.extend_from_slice(&self.unread.split_to(end.map_or(self.unread.len(), |n| n + 1)));
            check_size(line.len())?;
            if end.is_some() || !self.refill(deadline).await? {
                return Ok(Some(line).filter(|line| !line.is_empty()));
            }
        }
    }

    /// A frame's payload under the name of its kind, or else an `exception` with `kind` and `error`.
    async fn frame(&mut self, deadline: Instant) -> Result<Option<Vec<u8>>, Failure> {
        let mut frame = Vec::new();
        loop {
            let length = frame.first_chunk().map_or(4, |it| u32::from_be_bytes(*it) as usize);
            check_size(length)?;
            let Some(lacking @ 1..) = length.checked_sub(frame.len()) else { break };
            if self.unread.is_empty() && !self.refill(deadline).await? {
                return Ok(None);
            }
            frame.extend_from_slice(&self.unread.split_to(lacking.min(self.unread.len())));
        }
        let message = read_message_from(&frame[..]).map_err(|error| {
            Failure::transient(format!("the model's reply is garbled: {error}"))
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

    /// Waits for more of the body, and says whether there was any.
    async fn refill(&mut self, deadline: Instant) -> Result<bool, Failure> {
        let Some(chunk) = self.reply.chunk(deadline).await? else { return Ok(false) };
        self.received += chunk.len();
        check(self.received, LARGEST_STREAM)?;
        self.unread = chunk;
        Ok(true)
    }
}
