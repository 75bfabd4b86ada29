//! A reply in OpenAI's Responses.

use serde_json::{Value, json};

use super::{Call, Fault, Reply, SIGNATURE, pieces};

pub(super) fn whole(reply: &Reply, call: &Call) -> Value {
    let mut items = Vec::new();
    if !reply.reasoning.is_empty() {
        let is_asked = call.parameters["include"][0] == "reasoning.encrypted_content";
        let summary = json!([{"type": "summary_text", "text": reply.reasoning}]);
        let sealed = is_asked.then_some(SIGNATURE);
        items.push(json!({"type": "reasoning", "id": "rs_1", "summary": summary, "encrypted_content": sealed}));
    }
    if !reply.commentary.is_empty() {
        let content = json!([{"type": "output_text", "text": reply.commentary}]);
        items.push(json!({"type": "message", "id": "msg_0", "role": "assistant", "phase": "commentary", "content": content}));
    }
    let parts = [("output_text", "text", &reply.text), ("refusal", "refusal", &reply.refusal)];
    for (kind, field, text) in parts.into_iter().filter(|(.., text)| !text.is_empty()) {
        let content = json!([{"type": kind, field: text}]);
        items.push(
            json!({"type": "message", "id": "msg_1", "role": "assistant", "phase": "final_answer", "content": content}),
        );
    }
    items.extend(reply.numbered_calls().map(|(id, name, arguments)| {
        json!({"type": "function_call", "id": "fc_1", "call_id": id, "name": name, "arguments": arguments})
    }));
    let status = reply.stop(["completed", "incomplete", "completed", "completed"]);
    let [input, cached, output] = reply.counts(call).unwrap_or_default();
    json!({
        "object": "response", "id": "resp_1", "model": call.parameters["model"], "status": status,
        "error": null, "output": items,
        "incomplete_details": (status == "incomplete").then(|| json!({"reason": "max_output_tokens"})),
        "usage": {
            "input_tokens": input, "output_tokens": output,
            "input_tokens_details": {"cached_tokens": cached, "cache_write_tokens": (input - cached) / 10},
        },
    })
}

pub(super) fn events(reply: &Reply, call: &Call) -> Vec<Value> {
    let begun = json!({"object": "response", "status": "in_progress", "output": [], "usage": null});
    let mut events = vec![json!({"type": "response.created", "response": begun})];
    let item = json!({"type": "message", "id": "msg_1", "role": "assistant", "content": []});
    let added = json!({"type": "response.output_item.added", "output_index": 0, "item": item});
    events.extend((!reply.text.is_empty()).then_some(added));
    let deltas = pieces(&reply.commentary).chain(pieces(&reply.text));
    events.extend(deltas.map(|it| json!({"type": "response.output_text.delta", "delta": it})));
    let response = match &reply.fault {
        Some(Fault::Error(error)) => {
            let error = json!({"code": "server_error", "message": error["error"]["message"]});
            json!({"object": "response", "status": "failed", "output": [], "error": error, "usage": null})
        }
        Some(_) => return events,
        None => whole(reply, call),
    };
    let kind = format!("response.{}", response["status"].as_str().expect("a status"));
    events.push(json!({"type": kind, "response": response}));
    events
}
