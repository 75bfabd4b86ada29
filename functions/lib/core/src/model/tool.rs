//! The tools with which a model reads the repository. The engine runs them.
//!
//! The doc comments on the variants of [`Tool`] and on their fields are sent to the model.

use std::sync::LazyLock;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};

/// A tool with the arguments of one call.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Tool {
    /// Reads up to 400 lines of a file.
    ReadFile {
        /// From the repository's root.
        path: String,
        start_line: Option<u32>,
        end_line: Option<u32>,
        /// True for the file as it was before the change.
        before: Option<bool>,
    },
    /// Shows the diff of a changed file that the prompt leaves out.
    ReadDiff {
        path: String,
        /// Lines to pass over.
        skip: Option<usize>,
    },
    /// Lists the files and folders in a folder.
    ListFolder {
        /// Leave it out for the root.
        path: Option<String>,
        /// Lines to pass over.
        skip: Option<usize>,
    },
    /// Finds the lines that hold a text, in any case. It is no pattern. Files over 1 MiB are not searched.
    Search {
        /// Part of one line.
        text: String,
        /// The only folder or file to search.
        path: Option<String>,
    },
    /// Shows the functions, types and constants that have a name.
    FindDefinition {
        /// One name, without its type or module.
        name: String,
        /// The only folder or file to search.
        path: Option<String>,
    },
    /// Finds the lines that hold a name as a whole word, in files of up to 1 MiB.
    FindReferences {
        /// One name, without its type or module.
        name: String,
        /// The only folder or file to search.
        path: Option<String>,
    },
}

impl Tool {
    /// A JSON list of the tools, each with its `name`, `description` and `parameters` schema.
    pub fn declarations() -> &'static str {
        static JSON: LazyLock<String> = LazyLock::new(|| {
            let schema = schemars::schema_for!(Tool).to_value();
            let variants = schema["oneOf"].as_array().into_iter().flatten();
            let tools: Option<Value> = variants.map(declaration).collect();
            format!("{:#}", tools.expect("every tool has named arguments"))
        });
        &JSON
    }
}

/// Builds the JSON that declares one tool to the model, from the JSON Schema of its [`Tool`] variant.
fn declaration(variant: &Value) -> Option<Value> {
    let (name, arguments) = variant["properties"].as_object()?.iter().next()?;
    let mut properties = Map::new();
    for (argument, schema) in arguments["properties"].as_object()? {
        // An optional argument has the types `[T, "null"]`. The model is to leave it out instead of sending null.
        let mut property = json!({"type": schema["type"].get(0).unwrap_or(&schema["type"])});
        if let Some(description) = schema.get("description") {
            property["description"] = description.clone();
        }
        properties.insert(argument.clone(), property);
    }
    let required = arguments["required"].as_array().cloned().unwrap_or_default();
    let parameters = json!({"type": "object", "properties": properties, "required": required});
    Some(json!({"name": name, "description": variant["description"], "parameters": parameters}))
}
