//! What particular models refuse, in requests that their protocol allows. The messages are the
//! real ones, where a provider's documentation or a field report quotes them.

use anyhow::{Result, bail, ensure};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{Call, Protocol, SIGNATURE, profiles};

/// The Claudes that always think, and that bind their thinking to the conversation before it.
const CURRENT_CLAUDES: &[&str] = &["sonnet-5-5", "sonnet-5-6", "opus-5-5", "opus-5-6", "fable"];

/// The model that answers a call.
fn model(call: &Call) -> &str {
    let name = call.parameters["model"].as_str().unwrap_or_default();
    profiles::model_of(name).unwrap_or(name)
}

/// Whether a client can tell the model from its name, so that a refusal is the client's mistake.
pub(super) fn is_named(call: &Call) -> bool {
    call.parameters["model"] == model(call)
}

/// Says why the model would refuse a call.
pub(super) fn check(call: &Call) -> Result<()> {
    match model(call) {
        name if name.contains("claude-") && call.protocol != Protocol::Chat => claude(name, call),
        name if name.contains("nova") => nova(&call.parameters),
        name if name.starts_with("gpt-5") || name.starts_with("gpt-6") => gpt(name, call),
        name if name.starts_with("gemini-") => gemini(call),
        name if name.starts_with("deepseek-") => deepseek(call),
        _ => Ok(()),
    }
}

fn messages(call: &Call) -> &[Value] {
    call.messages.as_array().map_or(&[], Vec::as_slice)
}

fn claude(name: &str, call: &Call) -> Result<()> {
    let body = &call.parameters;
    let own = body.get("additionalModelRequestFields").unwrap_or(body);
    let thinking = own["thinking"]["type"].as_str();
    if name.contains("haiku-4-5") {
        let effort = own["output_config"].get("effort").or(body["outputConfig"].get("effort"));
        ensure!(effort.is_none(), "This model does not support the effort parameter.");
        ensure!(thinking != Some("adaptive"), "adaptive thinking is not supported on this model");
    }
    if !CURRENT_CLAUDES.iter().any(|it| name.contains(it)) {
        return Ok(());
    }
    if let Some(kind) = thinking.filter(|kind| *kind != "adaptive") {
        bail!(
            "\"thinking.type.{kind}\" is not supported for this model. Use \
             \"thinking.type.adaptive\" and \"output_config.effort\" to control thinking behavior."
        );
    }
    for (position, message) in messages(call).iter().enumerate() {
        let blocks = message["content"].as_array().into_iter().flatten();
        let mut signatures = blocks.filter_map(|block| {
            block.get("signature").or(block.pointer("/reasoningContent/reasoningText/signature"))
        });
        ensure!(
            signatures.all(|it| *it == signature_after(call, position)),
            "messages.{position}.content.0: Invalid `signature` in `thinking` block. The block is \
             bound to a different conversation."
        );
    }
    Ok(())
}

/// The signature of the thinking in Claude's reply to a call.
pub(super) fn signature(call: &Call) -> String {
    signature_after(call, messages(call).len())
}

/// The signature of thinking that follows `count` messages. It covers the instructions, the tools and those messages,
/// but no cache marks.
fn signature_after(call: &Call, count: usize) -> String {
    let unmarked = |blocks: &Value| -> Value {
        let mut blocks = blocks.as_array().cloned().unwrap_or_default();
        blocks.retain(|block| block.get("cachePoint").is_none());
        for block in blocks.iter_mut().filter_map(Value::as_object_mut) {
            block.shift_remove("cache_control");
        }
        blocks.into()
    };
    let body = &call.parameters;
    let earlier: Value =
        messages(call)[..count].iter().map(|it| unmarked(&it["content"])).collect();
    let prefix = json!([unmarked(&body["system"]), body["tools"], body["toolConfig"], earlier]);
    format!("{SIGNATURE}{}", hex::encode(&Sha256::digest(prefix.to_string())[..4]))
}

fn nova(body: &Value) -> Result<()> {
    ensure!(
        body["inferenceConfig"]["maxTokens"].as_u64() <= Some(10_000),
        "The maximum tokens you requested exceeds the model limit of 10000. Try again with a \
         maximum tokens value that is lower than 10000."
    );
    ensure!(body["outputConfig"].is_null(), "This model doesn't support the outputConfig field.");
    match body["additionalModelRequestFields"].as_object().and_then(|it| it.keys().next()) {
        Some(key) => bail!("Malformed input request: #: extraneous key [{key}] is not permitted"),
        None => Ok(()),
    }
}

fn gpt(name: &str, call: &Call) -> Result<()> {
    ensure!(
        call.parameters["max_tokens"].is_null(),
        "Unsupported parameter: 'max_tokens' is not supported with this model. Use \
         'max_completion_tokens' instead."
    );
    // OpenAI's SDK gives both fields as supported by `gpt-5.6` and later.
    let has_breakpoints = call.parameters.get("prompt_cache_options").is_some()
        || call.messages.to_string().contains("\"prompt_cache_breakpoint\"");
    ensure!(
        !has_breakpoints || name.starts_with("gpt-5.6") || name.starts_with("gpt-6"),
        "prompt_cache_breakpoint is not supported on this model"
    );
    Ok(())
}

/// The thought signature that Gemini sends with the first tool call of each turn, and wants back.
pub(super) fn extra_content(call: &Call) -> Option<Value> {
    model(call).starts_with("gemini-").then(|| json!({"google": {"thought_signature": SIGNATURE}}))
}

fn gemini(call: &Call) -> Result<()> {
    let mut first_calls = messages(call).iter().filter_map(|it| it["tool_calls"].get(0));
    ensure!(
        first_calls.all(|it| it.get("extra_content") == extra_content(call).as_ref()),
        "Function call is missing a thought_signature in functionCall parts."
    );
    Ok(())
}

fn deepseek(call: &Call) -> Result<()> {
    ensure!(
        call.parameters["response_format"]["type"] != "json_schema",
        "This response_format type is unavailable now"
    );
    let mut turns = messages(call).iter().filter(|it| it["tool_calls"].is_array());
    ensure!(
        turns.all(|it| it["reasoning_content"].is_string()),
        "The `reasoning_content` in the thinking mode must be passed back to the API."
    );
    Ok(())
}
