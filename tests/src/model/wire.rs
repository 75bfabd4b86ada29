//! The model protocols: how each checks a request, and the shape of its errors.

use std::fs;
use std::sync::OnceLock;

use anyhow::{Context, Result, ensure};
use axum::http::HeaderMap;
use jsonschema::Validator;
use serde_json::{Value, json};

use super::Reply;
use crate::workspace;

/// A protocol for calling a model.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Protocol {
    /// OpenAI's chat completions.
    Chat,
    /// OpenAI's Responses.
    Responses,
    /// Anthropic's Messages.
    Messages,
    /// Bedrock's Converse.
    Converse,
}

impl Protocol {
    /// A 429 that a retry may get past.
    pub fn rate_limit(self) -> Reply {
        match self {
            Self::Chat | Self::Responses => Reply::rate_limit(),
            Self::Messages => self.error(429, "rate_limit_error", "Slow down."),
            Self::Converse => self.error(429, "ThrottlingException", "Too many requests."),
        }
    }

    /// A limit that no retry gets past.
    pub fn spend_limit(self) -> Reply {
        match self {
            Self::Chat | Self::Responses => Reply::spend_limit(),
            Self::Messages => {
                let details = json!({"error_code": "enforced_spend_limit_reached"});
                let error =
                    json!({"type": "rate_limit_error", "message": "No more.", "details": details});
                Reply::raw(
                    429,
                    "application/json",
                    json!({"type": "error", "error": error}).to_string(),
                )
            }
            Self::Converse => self.error(400, "ServiceQuotaExceededException", "No more."),
        }
    }

    /// The prompt is too long for the model.
    pub fn overflow(self) -> Reply {
        match self {
            Self::Chat | Self::Responses => Reply::overflow(),
            Self::Messages => self.refusal("prompt is too long: 201234 tokens > 200000 maximum"),
            Self::Converse => self.refusal("Input is too long for requested model."),
        }
    }

    /// A 400.
    pub fn refusal(self, message: &str) -> Reply {
        let code =
            if self == Self::Converse { "ValidationException" } else { "invalid_request_error" };
        self.error(400, code, message)
    }

    /// An error in this protocol's shape.
    pub fn error(self, status: u16, code: &str, message: &str) -> Reply {
        let raw = |body: Value| Reply::raw(status, "application/json", body.to_string());
        match self {
            Self::Chat | Self::Responses => Reply::error(status, code, message),
            Self::Messages => {
                raw(json!({"type": "error", "error": {"type": code, "message": message}}))
            }
            Self::Converse => raw(json!({"message": message}))
                .header("x-amzn-errortype", &format!("{code}:http://internal.amazon.com/")),
        }
    }

    /// Checks a body against the schema that `infra/schemas.py` has made from its provider's SDK.
    pub(super) fn conforms(self, body: &Value) -> Result<()> {
        static SCHEMAS: [OnceLock<Validator>; 4] = [const { OnceLock::new() }; 4];
        let schema = SCHEMAS[self as usize].get_or_init(|| {
            let file = workspace::tool(&format!("schemas/{self:?}.json").to_lowercase());
            let schema = serde_json::from_slice(&fs::read(file).expect("a file")).expect("JSON");
            jsonschema::validator_for(&schema).expect("a schema")
        });
        schema.validate(body).map_err(|error| anyhow::anyhow!("{}: {error}", error.instance_path()))
    }

    /// Checks a request in any protocol but Chat, by its schema and by the rules that the schema lacks.
    pub(super) fn check(self, headers: &HeaderMap, body: &Value) -> Result<()> {
        ensure!(headers.contains_key("x-nitless-stage"), "X-Nitless-Stage is missing");
        let mut body = body.clone();
        if self == Self::Messages {
            let version =
                headers.get("anthropic-version").context("anthropic-version is missing")?;
            // The SDK's schema is of the newer version, which has no sampling.
            if version == "2023-06-01" {
                body.as_object_mut().context("no object")?.remove("temperature");
            }
            let budget = body["thinking"]["budget_tokens"].as_u64();
            let fits = |it| it >= 1_024 && Some(it) < body["max_tokens"].as_u64();
            ensure!(budget.is_none_or(fits), "budget_tokens is out of range");
        }
        self.conforms(&body)?;
        let text = body.to_string();
        let points = text.matches("\"cache_control\"").chain(text.matches("\"cachePoint\""));
        ensure!(points.count() <= 4, "there are more than four cache points");

        let (mut awaited, mut has_calls) = (Vec::new(), false);
        for block in self.blocks(&body[self.messages()]) {
            ensure!(block.get("text").is_none_or(|text| text != ""), "a text block is empty");
            if let Some((id, _)) = result_of(block) {
                let call = awaited.iter().position(|it| *it == id);
                awaited.remove(call.context("a result follows no call")?);
            } else if let Some(id) = id_of_call(block) {
                has_calls = true;
                awaited.push(id);
            }
        }
        ensure!(awaited.is_empty(), "a call has no result");
        let has_tools = body["tools"].is_array() || body["toolConfig"].is_object();
        ensure!(has_tools || !has_calls, "there are calls, and no tools are declared");
        Ok(())
    }

    /// The field of a request that holds its messages.
    pub fn messages(self) -> &'static str {
        if self == Self::Responses { "input" } else { "messages" }
    }

    fn blocks(self, messages: &Value) -> Vec<&Value> {
        let messages = messages.as_array().into_iter().flatten();
        match self {
            Self::Chat | Self::Responses => messages.collect(),
            _ => messages.filter_map(|it| it["content"].as_array()).flatten().collect(),
        }
    }

    /// A request's system text, user text and tool results.
    pub(super) fn texts(
        self,
        parameters: &Value,
        messages: &Value,
    ) -> (String, String, Vec<String>) {
        let blocks = self.blocks(messages);
        let results = blocks.iter().filter_map(|it| result_of(it)).map(|it| text(it.1)).collect();
        let of = |roles: &[&str]| {
            let own = blocks.iter().filter(|it| roles.iter().any(|role| it["role"] == *role));
            own.map(|it| text(&it["content"])).collect()
        };
        match self {
            Self::Chat | Self::Responses => (of(&["system", "developer"]), of(&["user"]), results),
            _ => (text(&parameters["system"]), text(&messages[0]["content"]), results),
        }
    }
}

/// The text of some content, which is a string or a list of parts.
fn text(content: &Value) -> String {
    let parts = content.as_array().into_iter().flatten().filter_map(|part| part["text"].as_str());
    content.as_str().into_iter().chain(parts).collect()
}

fn id_of_call(block: &Value) -> Option<&Value> {
    let of_messages = block.get("id").filter(|_| block["type"] == "tool_use");
    of_messages.or(block.get("call_id")).or(block.pointer("/toolUse/toolUseId"))
}

/// The id of the call that a block answers, and the answer.
fn result_of(block: &Value) -> Option<(&Value, &Value)> {
    [
        ("/tool_call_id", "/content"),
        ("/call_id", "/output"),
        ("/tool_use_id", "/content"),
        ("/toolResult/toolUseId", "/toolResult/content/0/text"),
    ]
    .into_iter()
    .find_map(|(id, text)| block.pointer(id).zip(block.pointer(text)))
}
