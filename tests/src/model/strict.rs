//! OpenAI's rules for a request, for the parameters that Nitless may send.

use anyhow::{Context, Result, bail, ensure};
use axum::http::HeaderMap;
use serde_json::Value;

const EFFORTS: &[&str] = &["none", "minimal", "low", "medium", "high", "xhigh", "max"];
const DEEPEST_NESTING: usize = 10;
const SCHEMA_KEYWORDS: &[&str] = &[
    "$defs",
    "$ref",
    "additionalProperties",
    "anyOf",
    "const",
    "description",
    "enum",
    "format",
    "items",
    "maxItems",
    "maximum",
    "minItems",
    "minimum",
    "pattern",
    "properties",
    "required",
    "title",
    "type",
];

/// Says what is malformed about a request. `extras` are parameters of the server's own.
pub(super) fn check(headers: &HeaderMap, body: &Value, extras: &[&str]) -> Result<(), String> {
    request(headers, body, extras).map_err(|why| format!("{why:#}"))
}

fn request(headers: &HeaderMap, body: &Value, extras: &[&str]) -> Result<()> {
    let is_json = headers.get("content-type").is_some_and(|value| value == "application/json");
    ensure!(is_json, "the content type is not application/json");
    ensure!(headers.contains_key("x-nitless-stage"), "X-Nitless-Stage is missing");
    let has = |name| body.get(name).is_some();
    ensure!(has("model") && has("messages"), "model and messages are required");
    ensure!(!(has("max_tokens") && has("max_completion_tokens")), "two output limits are set");

    for (name, value) in body.as_object().into_iter().flatten() {
        let within = |low, high| value.as_f64().is_some_and(|n| (low..=high).contains(&n));
        let valid = match name.as_str() {
            "model" | "prompt_cache_key" => value.is_string(),
            "messages" => value
                .as_array()
                .is_some_and(|messages| !messages.is_empty() && messages.iter().all(is_message)),
            "stream" | "store" => value.is_boolean(),
            "stream_options" => body["stream"] == true && value["include_usage"].is_boolean(),
            "max_tokens" | "max_completion_tokens" => value.as_u64().is_some_and(|n| n > 0),
            "temperature" => within(0.0, 2.0),
            "top_p" => within(0.0, 1.0),
            "frequency_penalty" | "presence_penalty" => within(-2.0, 2.0),
            "seed" => value.is_i64(),
            "prompt_cache_options" => {
                ["implicit", "explicit"].iter().any(|it| value["mode"] == *it)
            }
            "reasoning_effort" => EFFORTS.iter().any(|effort| value == effort),
            "response_format" => {
                response_format(value, &body["messages"]).context("invalid response_format")?;
                true
            }
            "tools" => {
                value.as_array().is_some_and(|all| !all.is_empty() && all.iter().all(is_tool))
            }
            "tool_choice" => {
                has("tools") && ["none", "auto", "required"].iter().any(|it| value == it)
            }
            _ if extras.contains(&name.as_str()) => true,
            _ => bail!("unknown parameter '{name}'"),
        };
        ensure!(valid, "invalid value for '{name}'");
    }
    turns(&body["messages"])
}

fn is_message(message: &Value) -> bool {
    ["system", "developer", "user", "assistant", "tool"].iter().any(|role| message["role"] == *role)
        && (message["content"].is_string()
            || message["content"][0]["type"] == "text"
            || message["tool_calls"][0].is_object())
}

fn is_name(name: &Value) -> bool {
    let name = name.as_str().unwrap_or_default();
    (1..=64).contains(&name.len())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c))
}

fn is_tool(tool: &Value) -> bool {
    let function = &tool["function"];
    tool["type"] == "function"
        && is_name(&function["name"])
        && function["parameters"]["type"] == "object"
}

/// Checks that each tool call is followed by its result, and that no result comes without its call.
fn turns(messages: &Value) -> Result<()> {
    let mut awaited = Vec::<&Value>::new();
    for message in messages.as_array().into_iter().flatten() {
        if message["role"] == "tool" {
            let call = awaited.iter().position(|id| **id == message["tool_call_id"]);
            awaited.remove(call.context("a tool's result follows no call")?);
            continue;
        }
        ensure!(awaited.is_empty(), "a call has no result");
        for call in message["tool_calls"].as_array().into_iter().flatten() {
            let function = &call["function"];
            ensure!(
                is_name(&function["name"]) && function["arguments"].is_string(),
                "a call is malformed"
            );
            awaited.push(&call["id"]);
        }
    }
    ensure!(awaited.is_empty(), "a call has no result");
    Ok(())
}

fn response_format(format: &Value, messages: &Value) -> Result<()> {
    match format["type"].as_str() {
        Some("text") => {}
        Some("json_object") => {
            let asked = messages.to_string().to_lowercase().contains("json");
            ensure!(asked, "json_object needs the word JSON in the messages");
        }
        Some("json_schema") => {
            let wrapper = &format["json_schema"];
            ensure!(is_name(&wrapper["name"]), "the schema's name is invalid");
            ensure!(wrapper["schema"]["type"] == "object", "the schema's root is not an object");
            if wrapper["strict"] == true {
                strict_schema(&wrapper["schema"], 1)?;
            }
        }
        _ => bail!("unknown type"),
    }
    Ok(())
}

fn strict_schema(schema: &Value, depth: usize) -> Result<()> {
    ensure!(depth <= DEEPEST_NESTING, "nested too deeply");
    let keywords = schema.as_object().context("a schema is not an object")?;
    if let Some(keyword) = keywords.keys().find(|key| !SCHEMA_KEYWORDS.contains(&key.as_str())) {
        bail!("'{keyword}' is not permitted");
    }
    let is_typed = ["type", "anyOf", "$ref"].iter().any(|key| keywords.contains_key(*key));
    ensure!(is_typed, "a schema has no type");

    let members = |keyword| schema[keyword].as_object().into_iter().flatten();
    let elements = |keyword| schema[keyword].as_array().into_iter().flatten();
    let may_be = |kind: &str| schema["type"] == kind || elements("type").any(|one| one == kind);
    if may_be("object") {
        ensure!(schema["additionalProperties"] == false, "additionalProperties must be false");
        let mut required: Vec<_> = elements("required").filter_map(Value::as_str).collect();
        let mut properties: Vec<_> = members("properties").map(|(name, _)| name).collect();
        required.sort_unstable();
        properties.sort_unstable();
        ensure!(required == properties, "required must list exactly {properties:?}");
    }
    if may_be("array") {
        strict_schema(&schema["items"], depth).context("in items")?;
    }
    for (name, member) in members("properties").chain(members("$defs")) {
        strict_schema(member, depth + 1).with_context(|| format!("in '{name}'"))?;
    }
    elements("anyOf").try_for_each(|option| strict_schema(option, depth))
}
