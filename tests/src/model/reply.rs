//! What the server does about one call, and how that looks on the wire.

mod converse;
mod messages;
mod responses;

use std::io;
use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::response::Response;
use futures::{StreamExt, stream};
use serde_json::{Value, json};
use tokio::sync::watch;

use super::{Call, Protocol, Quirks, families};

/// The signature on reasoning, in the protocols that sign or encrypt it.
pub const SIGNATURE: &str = "c2lnbmVk";

const PING_EVERY: Duration = Duration::from_millis(20);
/// The most events that a text is streamed in.
const PIECES: usize = 12;
/// The first bytes of a body go out in chunks of these sizes, which cut through field names, line
/// ends and characters. The rest follows at once, so that a long reply stays cheap.
const CHUNK_SIZES: [usize; 12] = [1, 2, 3, 5, 8, 13, 21, 34, 55, 89, 144, 233];

/// Holds replies back until a test lets them go.
#[derive(Debug, Clone, Default)]
pub struct Gate(watch::Sender<bool>);

impl Gate {
    /// Lets the held replies go, and all later ones.
    pub fn open(&self) {
        self.0.send_replace(true);
    }
}

/// The reply to one call.
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct Reply {
    text: String,
    reasoning: String,
    refusal: String,
    /// The policy under which Claude's classifier stops the answer.
    category: Option<&'static str>,
    /// A message of the phase `commentary`, in Responses.
    commentary: String,
    /// How long the model thinks unseen after the stream's first event.
    thinking: Duration,
    /// The name and the arguments of each tool call.
    calls: Vec<(String, String)>,
    finish: Option<&'static str>,
    usage: Usage,
    /// A status, content type and body to send in place of a completion.
    raw: Option<(u16, &'static str, Bytes)>,
    fault: Option<Fault>,
    headers: Vec<(&'static str, String)>,
    delay: Duration,
    pace: Duration,
    gate: Option<Gate>,
}

#[derive(Debug, Clone, Copy, Default)]
enum Usage {
    /// One token for every two bytes. Fewer could make the prompt look truncated.
    #[default]
    Estimated,
    Exact([usize; 3]),
    Unreported,
}

/// What happens in place of a reply's finish.
#[derive(Debug, Clone)]
enum Fault {
    Close,
    Reset,
    Stall,
    /// Deltas with this text, for ever.
    Repeat(&'static str),
    Error(Value),
}

impl Reply {
    /// An answer with this content.
    pub fn text(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    /// An answer whose content is this JSON.
    pub fn json(answer: &Value) -> Self {
        Self::text(answer.to_string())
    }

    /// Calls tools, each with its arguments.
    pub fn calls<'a>(calls: impl IntoIterator<Item = (&'a str, impl ToString)>) -> Self {
        let calls =
            calls.into_iter().map(|(name, arguments)| (name.to_owned(), arguments.to_string()));
        Self { calls: calls.collect(), ..Self::default() }.finish("tool_calls")
    }

    /// The model declines to answer.
    pub fn refusal(phrase: &str) -> Self {
        Self { refusal: phrase.into(), ..Self::default() }
    }

    /// Reasoning uses up the output limit, and leaves no answer.
    pub fn all_reasoning() -> Self {
        Self::text("").reasoning("First, consider every line in turn.").cut()
    }

    /// An error in OpenAI's shape.
    pub fn error(status: u16, code: &str, message: &str) -> Self {
        Self::raw(status, "application/json", error(code, message).to_string())
    }

    /// A 429 that a retry may get past.
    pub fn rate_limit() -> Self {
        Self::error(429, "rate_limit_exceeded", "Too many requests for now.")
    }

    /// A 429 that no retry gets past.
    pub fn spend_limit() -> Self {
        Self::error(429, "insufficient_quota", "This account has used up its quota.")
    }

    /// A 500.
    pub fn outage() -> Self {
        Self::error(500, "server_error", "The server fell over.")
    }

    /// The prompt is too long for the model.
    pub fn overflow() -> Self {
        Self::error(400, "context_length_exceeded", "The messages do not fit the context.")
    }

    /// Exactly this status and body.
    pub fn raw(status: u16, content_type: &'static str, body: impl Into<Bytes>) -> Self {
        Self { raw: Some((status, content_type, body.into())), ..Self::default() }
    }

    /// Sends reasoning ahead of the answer, in a field of its own.
    pub fn reasoning(self, reasoning: &str) -> Self {
        Self { reasoning: reasoning.into(), ..self }
    }

    /// Has Claude's classifier stop the answer after its text, under this policy.
    pub fn then_decline(self, category: &'static str) -> Self {
        Self { category: Some(category), ..self }
    }

    /// Sends commentary ahead of the answer, in Responses.
    pub fn commentary(self, text: &str) -> Self {
        Self { commentary: text.into(), ..self }
    }

    /// Thinks unseen before it answers. The stream has only keep-alives meanwhile, and Converse has none.
    pub fn thinking_for(self, thinking: Duration) -> Self {
        Self { thinking, ..self }
    }

    /// Ends with this `finish_reason`.
    pub fn finish(self, reason: &'static str) -> Self {
        Self { finish: Some(reason), ..self }
    }

    /// Ends at the output limit.
    pub fn cut(self) -> Self {
        self.finish("length")
    }

    /// Ends at the output limit, just before the first `marker` in the text.
    pub fn cut_before(mut self, marker: &str) -> Self {
        self.text.truncate(self.text.find(marker).expect("the marker is in the text"));
        self.cut()
    }

    /// Reports these token counts in place of an estimate.
    pub fn usage(self, input: usize, cached_input: usize, output: usize) -> Self {
        Self { usage: Usage::Exact([input, cached_input, output]), ..self }
    }

    /// Reports no tokens.
    pub fn no_usage(self) -> Self {
        Self { usage: Usage::Unreported, ..self }
    }

    /// Sends the text, then ends the body with no finish.
    pub fn then_close(self) -> Self {
        Self { fault: Some(Fault::Close), ..self }
    }

    /// Sends the text, then breaks the connection.
    pub fn then_reset(self) -> Self {
        Self { fault: Some(Fault::Reset), ..self }
    }

    /// Sends the text, then nothing but keep-alives.
    pub fn then_stall(self) -> Self {
        Self { fault: Some(Fault::Stall), ..self }
    }

    /// Sends the text, then deltas that hold `piece`, for ever.
    pub fn then_repeat(self, piece: &'static str) -> Self {
        Self { fault: Some(Fault::Repeat(piece)), ..self }
    }

    /// Sends the text, then an error, all under status 200.
    pub fn then_error(self, code: &str, message: &str) -> Self {
        Self { fault: Some(Fault::Error(error(code, message))), ..self }
    }

    /// Adds a header.
    pub fn header(mut self, name: &'static str, value: &str) -> Self {
        self.headers.push((name, value.into()));
        self
    }

    /// Waits before sending anything.
    pub fn after(self, delay: Duration) -> Self {
        Self { delay, ..self }
    }

    /// Waits before each event of the stream.
    pub fn paced(self, pace: Duration) -> Self {
        Self { pace, ..self }
    }

    /// Sends nothing until the gate opens.
    pub fn behind(self, gate: &Gate) -> Self {
        Self { gate: Some(gate.clone()), ..self }
    }

    pub(super) async fn wait(&self) {
        if let Some(gate) = &self.gate {
            gate.0.subscribe().wait_for(|&open| open).await.expect("the gate is kept");
        }
        pause(self.delay).await;
    }

    pub(super) fn respond(mut self, call: &Call, quirks: &Quirks) -> Response {
        if let Some([input, cached, output]) = self.counts(call) {
            self.usage = Usage::Exact([input.min(quirks.window), cached, output]);
        }
        let streamed = quirks.streams && call.streams;
        let sse = "text/event-stream; charset=utf-8";
        let (status, content_type, parts) = match (&self.raw, call.protocol) {
            (Some((status, content_type, body)), _) => (*status, *content_type, vec![body.clone()]),
            _ if !streamed => (200, "application/json", vec![self.whole(call)]),
            (None, Protocol::Chat) => (200, sse, self.events(call)),
            (None, Protocol::Responses) => (200, sse, named(responses::events(&self, call))),
            (None, Protocol::Messages) => (200, sse, named(messages::events(&self, call))),
            (None, Protocol::Converse) => {
                (200, "application/vnd.amazon.eventstream", converse::frames(&self, call))
            }
        };
        let filler = match (call.protocol, &self.fault) {
            (_, Some(Fault::Repeat(piece))) if streamed => text_delta(call, piece),
            (_, Some(Fault::Repeat(piece))) => Bytes::from(*piece),
            _ if !streamed => "\n".into(),
            (Protocol::Chat | Protocol::Responses, _) => ": still here\n\n".into(),
            (Protocol::Messages, _) => "event: ping\ndata: {\"type\": \"ping\"}\n\n".into(),
            (Protocol::Converse, _) => Bytes::new(),
        };
        let pace = self.pace;
        let is_by_event = !pace.is_zero() || !self.thinking.is_zero();
        let chunks = if is_by_event { parts } else { awkward_chunks(parts.concat().into()) };
        let mut chunks: Vec<_> = chunks.into_iter().map(|chunk| (pace, chunk)).collect();
        let pings = self.thinking.as_millis() / PING_EVERY.as_millis();
        for _ in 0..pings {
            chunks.insert(1, (PING_EVERY, filler.clone()));
        }
        let sent = stream::iter(chunks).then(|(wait, chunk)| async move {
            pause(wait).await;
            Ok(chunk)
        });
        let tail = match self.fault {
            Some(Fault::Reset) => stream::once(async {
                pause(Duration::ZERO).await;
                Err(io::Error::other("scripted reset"))
            })
            .boxed(),
            Some(Fault::Stall | Fault::Repeat(_)) => stream::repeat(filler)
                .then(|chunk| async {
                    pause(PING_EVERY).await;
                    Ok(chunk)
                })
                .boxed(),
            _ => stream::empty().boxed(),
        };
        let head = Response::builder().status(status).header("content-type", content_type);
        let head = self.headers.iter().fold(head, |head, (name, value)| head.header(*name, value));
        head.body(Body::from_stream(sent.chain(tail))).expect("a valid status and headers")
    }

    fn events(&self, call: &Call) -> Vec<Bytes> {
        let chunk = |choices, usage| envelope(call, "chat.completion.chunk", &choices, &usage);
        let delta = |delta: Value, finish: Option<&str>| {
            chunk(json!([{"index": 0, "delta": delta, "finish_reason": finish}]), Value::Null)
        };
        let mut events = vec![delta(json!({"role": "assistant", "content": ""}), None)];
        for (field, text) in [
            ("reasoning_content", &self.reasoning),
            ("refusal", &self.refusal),
            ("content", &self.text),
        ] {
            events.extend(pieces(text).map(|piece| delta(json!({field: piece}), None)));
        }
        for (index, (name, arguments)) in self.calls.iter().enumerate() {
            let mut opening = tool_call(call, index, name, "");
            opening["index"] = index.into();
            let rest =
                pieces(arguments).map(|it| json!({"index": index, "function": {"arguments": it}}));
            events.extend(
                [opening]
                    .into_iter()
                    .chain(rest)
                    .map(|it| delta(json!({"tool_calls": [it]}), None)),
            );
        }
        match &self.fault {
            Some(Fault::Error(error)) => events.push(error.to_string()),
            Some(_) => {}
            None => {
                events.push(delta(json!({}), self.finish.or(Some("stop"))));
                let usage = self.reported_usage(call);
                if call.parameters["stream_options"]["include_usage"] == true && !usage.is_null() {
                    events.push(chunk(json!([]), usage));
                }
                events.push("[DONE]".into());
            }
        }
        events.into_iter().map(|event| format!("data: {event}\n\n").into()).collect()
    }

    fn whole(&self, call: &Call) -> Bytes {
        let body = Bytes::from(match call.protocol {
            Protocol::Chat => self.completion(call),
            Protocol::Responses => responses::whole(self, call).to_string(),
            Protocol::Messages => messages::whole(self, call).to_string(),
            Protocol::Converse => converse::whole(self, call).to_string(),
        });
        match &self.fault {
            Some(Fault::Error(error)) => error.to_string().into(),
            Some(_) => body.slice(..body.len() - 1),
            None => body,
        }
    }

    fn completion(&self, call: &Call) -> String {
        let or_null = |text: &String| Some(text.clone()).filter(|text| !text.is_empty());
        let message = json!({
            "role": "assistant",
            "content": or_null(&self.text),
            "refusal": or_null(&self.refusal),
            "reasoning_content": or_null(&self.reasoning),
            "tool_calls": self.calls.iter().enumerate().map(|(at, (name, it))| tool_call(call, at, name, it)).collect::<Value>(),
        });
        let finish = self.finish.unwrap_or("stop");
        let choices = json!([{"index": 0, "message": message, "finish_reason": finish}]);
        envelope(call, "chat.completion", &choices, &self.reported_usage(call))
    }

    /// The tokens of the input, of its cached part and of the output.
    fn counts(&self, call: &Call) -> Option<[usize; 3]> {
        let tokens = |texts: &[&String]| texts.iter().map(|it| it.len()).sum::<usize>().div_ceil(2);
        let input: Vec<_> = [&call.system, &call.user].into_iter().chain(&call.results).collect();
        match self.usage {
            Usage::Estimated => Some([tokens(&input), 0, tokens(&[&self.text, &self.reasoning])]),
            Usage::Exact(counts) => Some(counts),
            Usage::Unreported => None,
        }
    }

    /// The stop reason, chosen from a protocol's names for done, cut, refused and calling a tool.
    fn stop(&self, [done, cut, refused, called]: [&'static str; 4]) -> &'static str {
        match self.finish {
            _ if self.category.is_some() => "refusal",
            _ if !self.refusal.is_empty() => refused,
            Some(reason @ "guardrail_intervened") => reason,
            Some("length") => cut,
            _ if self.calls.is_empty() => done,
            _ => called,
        }
    }

    /// Claude's `stop_details`.
    fn stop_details(&self) -> Value {
        let explanation = "This request was declined.";
        let details = |it| json!({"type": "refusal", "category": it, "explanation": explanation});
        self.category.map(details).into()
    }

    /// The id, the name and the arguments of each tool call.
    fn numbered_calls(&self) -> impl Iterator<Item = (String, &str, &str)> {
        let calls = self.calls.iter().enumerate();
        calls.map(|(at, (name, arguments))| (format!("call_{at}"), &**name, &**arguments))
    }

    fn reported_usage(&self, call: &Call) -> Value {
        let Some([input, cached, output]) = self.counts(call) else { return Value::Null };
        json!({
            "prompt_tokens": input,
            "completion_tokens": output,
            "total_tokens": input.saturating_add(output),
            "prompt_tokens_details": {"cached_tokens": cached},
        })
    }
}

/// One event of a stream that adds this text to the answer.
fn text_delta(call: &Call, text: &str) -> Bytes {
    let event = match call.protocol {
        Protocol::Chat => {
            let choices = json!([{"index": 0, "delta": {"role": "assistant", "content": text}}]);
            let chunk = envelope(call, "chat.completion.chunk", &choices, &Value::Null);
            return format!("data: {chunk}\n\n").into();
        }
        Protocol::Converse => {
            let payload = json!({"contentBlockIndex": 0, "delta": {"text": text}, "p": "abc"});
            return converse::frame("event", "contentBlockDelta", &payload);
        }
        Protocol::Responses => json!({"type": "response.output_text.delta", "delta": text}),
        Protocol::Messages => {
            let delta = json!({"type": "text_delta", "text": text});
            json!({"type": "content_block_delta", "index": 0, "delta": delta})
        }
    };
    named(vec![event]).remove(0)
}

/// Server-sent events that carry their types as their names.
fn named(events: Vec<Value>) -> Vec<Bytes> {
    let name = |event: &Value| event["type"].as_str().expect("a type").to_owned();
    events.into_iter().map(|it| format!("event: {}\ndata: {it}\n\n", name(&it)).into()).collect()
}

fn tool_call(call: &Call, index: usize, name: &str, arguments: &str) -> Value {
    let mut made = json!({"id": format!("call_{index}"), "type": "function", "function": {"name": name, "arguments": arguments}});
    if let Some(extra) = families::extra_content(call).filter(|_| index == 0) {
        made["extra_content"] = extra;
    }
    made
}

fn error(code: &str, message: &str) -> Value {
    json!({"error": {"message": message, "type": code, "param": null, "code": code}})
}

fn envelope(call: &Call, object: &str, choices: &Value, usage: &Value) -> String {
    let model = &call.parameters["model"];
    json!({
        "id": "chatcmpl-1", "object": object, "created": 1, "model": model,
        "choices": choices, "usage": usage,
    })
    .to_string()
}

/// Splits a text with no regard for its words.
fn pieces(mut text: &str) -> impl Iterator<Item = &str> {
    let size = text.len().div_ceil(PIECES);
    std::iter::from_fn(move || {
        let (piece, rest) = text.split_at(text.ceil_char_boundary(size));
        text = rest;
        Some(piece).filter(|piece| !piece.is_empty())
    })
}

fn awkward_chunks(mut body: Bytes) -> Vec<Bytes> {
    let mut chunks: Vec<_> = CHUNK_SIZES.map(|size| body.split_to(size.min(body.len()))).into();
    if let Some(lead_byte) = body.iter().position(|&byte| byte >= 0xC0) {
        chunks.push(body.split_to(lead_byte + 1));
    }
    chunks.push(body);
    chunks.retain(|chunk| !chunk.is_empty());
    chunks
}

/// Sleeps. Even with no delay it yields, which makes the server flush what it has.
async fn pause(delay: Duration) {
    if delay.is_zero() {
        tokio::task::yield_now().await;
    } else {
        tokio::time::sleep(delay).await;
    }
}
