//! A reply in Bedrock's Converse.

use aws_smithy_eventstream::frame::write_message_to;
use aws_smithy_types::event_stream::{Header, HeaderValue, Message};
use axum::body::Bytes;
use serde_json::{Value, json};

use super::{Call, Fault, Reply, families, pieces};

const STOPS: [&str; 4] = ["end_turn", "max_tokens", "content_filtered", "tool_use"];

/// For each block: its start in a stream (only a tool call has one), its deltas, and the whole block.
fn blocks(reply: &Reply, call: &Call) -> Vec<(Option<Value>, Vec<Value>, Value)> {
    let mut blocks = Vec::new();
    if !reply.reasoning.is_empty() {
        let signature = families::signature(call);
        let thought = |content: Value| json!({"reasoningContent": content});
        let deltas = pieces(&reply.reasoning).map(|piece| json!({"text": piece}));
        let deltas = deltas.chain([json!({"signature": signature})]).map(thought).collect();
        let whole = json!({"reasoningText": {"text": reply.reasoning, "signature": signature}});
        blocks.push((None, deltas, thought(whole)));
    }
    for text in [&reply.text, &reply.refusal].into_iter().filter(|text| !text.is_empty()) {
        blocks.push((
            None,
            pieces(text).map(|it| json!({"text": it})).collect(),
            json!({"text": text}),
        ));
    }
    for (id, name, arguments) in reply.numbered_calls() {
        let start = json!({"toolUse": {"toolUseId": id, "name": name}});
        let mut whole = start.clone();
        whole["toolUse"]["input"] = serde_json::from_str(arguments).expect("JSON");
        let deltas = pieces(arguments).map(|it| json!({"toolUse": {"input": it}})).collect();
        blocks.push((Some(start), deltas, whole));
    }
    blocks
}

/// The fields of the model's own reply, which come only when they are asked for.
fn own_fields(reply: &Reply, call: &Call) -> Value {
    let is_asked = call.parameters["additionalModelResponseFieldPaths"][0] == "/stop_details";
    is_asked.then(|| json!({"stop_details": reply.stop_details()})).into()
}

pub(super) fn whole(reply: &Reply, call: &Call) -> Value {
    let [input, cached, output] = reply.counts(call).unwrap_or_default();
    let written = (input - cached) / 10;
    let content: Value = blocks(reply, call).into_iter().map(|(.., whole)| whole).collect();
    json!({
        "output": {"message": {"role": "assistant", "content": content}},
        "stopReason": reply.stop(STOPS), "additionalModelResponseFields": own_fields(reply, call),
        "usage": {
            "inputTokens": input - cached - written, "cacheWriteInputTokens": written,
            "cacheReadInputTokens": cached, "outputTokens": output, "totalTokens": input + output,
        },
    })
}

/// One frame of the event stream. `class` is `event` or `exception`.
pub(super) fn frame(class: &str, kind: &str, payload: &Value) -> Bytes {
    let headers = [(":message-type".into(), class), (format!(":{class}-type"), kind)].map(
        |(name, value): (String, _)| {
            Header::new(name, HeaderValue::String(value.to_owned().into()))
        },
    );
    let mut frame = Vec::new();
    let message = Message::new_from_parts(headers.into(), payload.to_string());
    write_message_to(&message, &mut frame).expect("a small frame");
    frame.into()
}

pub(super) fn frames(reply: &Reply, call: &Call) -> Vec<Bytes> {
    let event = |kind, payload| frame("event", kind, &payload);
    let mut frames = vec![event("messageStart", json!({"role": "assistant", "p": "abcdefgh"}))];
    for (index, (start, deltas, _)) in blocks(reply, call).into_iter().enumerate() {
        let part =
            |kind, field: &str, part| event(kind, json!({"contentBlockIndex": index, field: part}));
        frames.extend(start.map(|start| part("contentBlockStart", "start", start)));
        frames.extend(deltas.into_iter().map(|delta| part("contentBlockDelta", "delta", delta)));
        frames.push(event("contentBlockStop", json!({"contentBlockIndex": index})));
    }
    match &reply.fault {
        Some(Fault::Error(error)) => {
            let payload = json!({"message": error["error"]["message"]});
            frames.push(frame("exception", "modelStreamErrorException", &payload));
        }
        Some(_) => {}
        None => {
            let stop = json!({"stopReason": reply.stop(STOPS), "additionalModelResponseFields": own_fields(reply, call)});
            frames.push(event("messageStop", stop));
            frames.push(event("metadata", json!({"usage": whole(reply, call)["usage"]})));
        }
    }
    frames
}
