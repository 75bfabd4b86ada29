//! Derives the JSON Schema of an answer from its type.

use std::any::TypeId;
use std::collections::BTreeMap;
use std::sync::{LazyLock, Mutex};

use schemars::generate::SchemaSettings;
use serde_json::{Map, Value, json};

use super::{Answer, ReviewAnswer, VerifyAnswer};

/// A JSON schema with the answer fields of both a review and a verification, for their requests to share.
pub(crate) static REVIEW_AND_VERIFY: LazyLock<String> = LazyLock::new(|| {
    let mut properties = strict_properties(&derive::<ReviewAnswer>());
    properties.extend(strict_properties(&derive::<VerifyAnswer>()));
    strict_object(&properties).to_string()
});

/// The JSON Schema of the model answer type `A`, as compact text. It is built once for each type.
pub(crate) fn of<A: Answer>() -> &'static str {
    static SCHEMAS: Mutex<BTreeMap<TypeId, &str>> = Mutex::new(BTreeMap::new());
    let mut schemas = SCHEMAS.lock().expect("no holder of the lock panics");
    schemas.entry(TypeId::of::<A>()).or_insert_with(|| strict(&derive::<A>()).to_string().leak())
}

fn derive<A: Answer>() -> Value {
    let settings = SchemaSettings::default().with(|it| it.inline_subschemas = true);
    settings.into_generator().into_root_schema_for::<A>().to_value()
}

/// Rewrites a derived schema in the subset that OpenAI's strict mode accepts: every field is required, no other field
/// is allowed, and null is an `anyOf`. Doc comments and number formats are left out.
fn strict(schema: &Value) -> Value {
    let nullable = |schema: Value| json!({"anyOf": [schema, {"type": "null"}]});
    // An `Option` is derived as `anyOf: [T, null]` or as `type: [T, "null"]`.
    if let Some(inner) = schema["anyOf"].get(0) {
        return nullable(strict(inner));
    }
    let kind = schema["type"].get(0).unwrap_or(&schema["type"]);
    let values = enum_values(schema);
    let rewritten = match kind.as_str() {
        Some("object") => strict_object(&strict_properties(schema)),
        Some("array") => json!({"type": "array", "items": strict(&schema["items"])}),
        _ if values.is_empty() => json!({"type": kind}),
        _ => json!({"type": "string", "enum": values}),
    };
    if schema["type"].is_array() { nullable(rewritten) } else { rewritten }
}

fn strict_properties(schema: &Value) -> Map<String, Value> {
    let properties = schema["properties"].as_object().into_iter().flatten();
    properties.map(|(name, schema)| (name.clone(), strict(schema))).collect()
}

fn strict_object(properties: &Map<String, Value>) -> Value {
    let required: Vec<_> = properties.keys().collect();
    json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false})
}

/// The strings that the JSON Schema of an enum allows. `schemars` writes a variant that has a doc comment as a `const`
/// inside `oneOf`, so those are collected too.
fn enum_values(schema: &Value) -> Vec<&str> {
    let items = |key| schema[key].as_array().into_iter().flatten();
    let own = items("enum").chain(schema.get("const")).filter_map(Value::as_str);
    own.chain(items("oneOf").flat_map(enum_values)).collect()
}
