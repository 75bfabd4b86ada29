//! `template.yaml`, as data.

use std::fs;
use std::sync::LazyLock;

use serde_json::Value;

use crate::workspace;

/// The template, with each function of CloudFormation's replaced by its argument.
pub static TEMPLATE: LazyLock<Value> = LazyLock::new(|| {
    let text = fs::read_to_string(workspace::root().join("template.yaml")).expect("a template");
    let tags = ["!Equals ", "!FindInMap ", "!GetAtt ", "!Not ", "!Ref ", "!Sub "];
    let text = tags.iter().fold(text, |text, tag| text.replace(tag, ""));
    serde_saphyr::from_str(&text).expect("YAML")
});

/// The properties of one of the template's resources.
pub fn properties(resource: &str) -> &'static Value {
    &TEMPLATE["Resources"][resource]["Properties"]
}

/// The strings of a value that is a string or a list of strings.
pub fn texts(value: &Value) -> Vec<&str> {
    let list = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    list.iter().filter_map(Value::as_str).collect()
}
