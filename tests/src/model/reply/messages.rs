//! A reply in Anthropic's Messages.

use serde_json::{Value, json};

use super::{Call, Fault, Reply, families, pieces};

const STOPS: [&str; 4] = ["end_turn", "max_tokens", "refusal", "tool_use"];

/// For each block: its start in a stream, its deltas, and the whole block.
fn blocks(reply: &Reply, call: &Call) -> Vec<(Value, Vec<Value>, Value)> {
    let deltas = |kind: &str, field: &str, text| {
        pieces(text).map(|piece| json!({"type": kind, field: piece})).collect::<Vec<_>>()
    };
    let mut blocks = Vec::new();
    if !reply.reasoning.is_empty() {
        let signature = families::signature(call);
        let block = |text: &str, signed: &str| json!({"type": "thinking", "thinking": text, "signature": signed});
        let mut deltas = deltas("thinking_delta", "thinking", &reply.reasoning);
        deltas.push(json!({"type": "signature_delta", "signature": signature}));
        blocks.push((block("", ""), deltas, block(&reply.reasoning, &signature)));
    }
    for text in [&reply.text, &reply.refusal].into_iter().filter(|text| !text.is_empty()) {
        let block = |text: &str| json!({"type": "text", "text": text});
        blocks.push((block(""), deltas("text_delta", "text", text), block(text)));
    }
    for (id, name, arguments) in reply.numbered_calls() {
        let block =
            |input: Value| json!({"type": "tool_use", "id": id, "name": name, "input": input});
        let whole = block(serde_json::from_str(arguments).expect("JSON"));
        blocks.push((
            block(json!({})),
            deltas("input_json_delta", "partial_json", arguments),
            whole,
        ));
    }
    blocks
}

pub(super) fn whole(reply: &Reply, call: &Call) -> Value {
    let [input, cached, output] = reply.counts(call).unwrap_or_default();
    // A tenth of what is not read from the cache is written to it.
    let written = (input - cached) / 10;
    json!({
        "type": "message", "id": "msg_1", "role": "assistant", "model": call.parameters["model"],
        "content": blocks(reply, call).into_iter().map(|(.., whole)| whole).collect::<Value>(),
        "stop_reason": reply.stop(STOPS), "stop_details": reply.stop_details(),
        "usage": {
            "input_tokens": input - cached - written, "cache_creation_input_tokens": written,
            "cache_read_input_tokens": cached, "output_tokens": output,
        },
    })
}

pub(super) fn events(reply: &Reply, call: &Call) -> Vec<Value> {
    let mut message = whole(reply, call);
    (message["content"], message["stop_reason"]) = (json!([]), Value::Null);
    let details = message["stop_details"].take();
    let output = std::mem::replace(&mut message["usage"]["output_tokens"], 1.into());
    let mut events =
        vec![json!({"type": "message_start", "message": message}), json!({"type": "ping"})];
    for (index, (start, deltas, _)) in blocks(reply, call).into_iter().enumerate() {
        let delta = |delta| json!({"type": "content_block_delta", "index": index, "delta": delta});
        events.push(json!({"type": "content_block_start", "index": index, "content_block": start}));
        events.extend(deltas.into_iter().map(delta));
        events.push(json!({"type": "content_block_stop", "index": index}));
    }
    match &reply.fault {
        Some(Fault::Error(error)) => {
            let error = json!({"type": "overloaded_error", "message": error["error"]["message"]});
            events.push(json!({"type": "error", "error": error}));
        }
        Some(_) => {}
        None => {
            let usage = json!({"output_tokens": output, "input_tokens": null});
            let delta = json!({"stop_reason": reply.stop(STOPS), "stop_details": details});
            events.push(json!({"type": "message_delta", "delta": delta, "usage": usage}));
            events.push(json!({"type": "message_stop"}));
        }
    }
    events
}
