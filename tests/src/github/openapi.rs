//! GitHub's OpenAPI description: which operation a request is, and whether it and its reply conform.
//!
//! The check is stricter than JSON Schema in one way: a field that the description does not name
//! is a violation, since GitHub would silently ignore it, or never send it.

use std::collections::HashMap;
use std::fs;
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use jsonschema::{Draft, Validator};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};

use crate::workspace;

/// The fields where GitHub sends null although its description does not allow that: for a deleted account, a deleted
/// fork and an outdated comment.
const NULLABLE: [(&str, &str); 4] = [
    ("pull-request", "/properties/user"),
    ("pull-request", "/properties/head/properties/user"),
    ("pull-request", "/properties/head/properties/repo"),
    ("pull-request-review-comment", "/properties/line"),
];

type Unparsed = HashMap<String, Box<RawValue>>;

/// The description, of which only the parts in use are ever parsed or compiled.
#[derive(Deserialize)]
pub struct Description {
    paths: HashMap<String, Unparsed>,
    components: HashMap<String, Unparsed>,
    #[serde(skip)]
    validators: Mutex<HashMap<String, Arc<Validator>>>,
}

/// The description, loaded once for each process.
pub fn description() -> &'static Description {
    static LOADED: LazyLock<Description> = LazyLock::new(|| {
        let file = workspace::tool("octokit/openapi/generated/api.github.com.json");
        let text = fs::read_to_string(file).expect("the description is readable");
        serde_json::from_str(&text).expect("the description is OpenAPI")
    });
    &LOADED
}

impl Description {
    /// The operation at a decoded path. Of several, the one with the most fixed segments wins.
    pub fn operation(&'static self, method: &str, path: &[String]) -> Option<Operation> {
        let method = method.to_lowercase();
        let candidates = self.paths.iter().filter_map(|(template, operations)| {
            let (fixed, arguments) = bind(template, path)?;
            Some((fixed, arguments, operations.get(&method)?))
        });
        let (_, arguments, spec) = candidates.max_by_key(|(fixed, ..)| *fixed)?;
        Some(Operation { description: self, spec: parse(spec), arguments })
    }

    /// The component that a value refers to, or else the value itself.
    fn resolve(&self, value: &Value) -> Value {
        value["$ref"].as_str().map_or_else(|| value.clone(), |target| self.component(target))
    }

    fn component(&self, target: &str) -> Value {
        let place = target.strip_prefix("#/components/").and_then(|rest| rest.split_once('/'));
        let (kind, name) = place.expect("a reference names a component");
        let mut component = parse(&self.components[kind][name]);
        for (_, field) in NULLABLE.iter().filter(|(schema, _)| *schema == name) {
            component.pointer_mut(field).expect("a described field")["nullable"] = true.into();
        }
        // The description requires this field of a pull request's labels, and forgets to name it.
        if name == "pull-request" {
            component["properties"]["labels"]["items"]["properties"]["archived_at"] = json!({});
        }
        component
    }

    /// Turns OpenAPI's dialect into JSON Schema, and gathers the components that it refers to.
    fn translate(&self, mut schema: Value, used: &mut Map<String, Value>) -> Value {
        let Some(fields) = schema.as_object_mut() else { return schema };
        if let Some(Value::String(target)) = fields.get_mut("$ref") {
            let name = target.rsplit('/').next().unwrap_or_default().to_owned();
            if !used.contains_key(&name) {
                used.insert(name.clone(), Value::Null);
                used[&name] = self.translate(self.component(target), used);
            }
            *target = format!("#/definitions/{name}");
        }
        // With unnamed fields forbidden, nothing fits two shapes at once. So only the first shape is checked, or the
        // last if that one allows the fields of the others.
        if let Some(Value::Array(shapes)) = fields.get_mut("allOf") {
            if shapes.last().is_some_and(|last| last["additionalProperties"] == true) {
                shapes.reverse();
            }
            shapes.truncate(1);
        }
        for (keyword, value) in fields.iter_mut() {
            let children = match (keyword.as_str(), value) {
                ("properties", Value::Object(properties)) => properties.values_mut().collect(),
                ("oneOf" | "anyOf" | "allOf", Value::Array(choices)) => {
                    choices.iter_mut().collect()
                }
                ("items" | "additionalProperties", child) => vec![child],
                _ => Vec::new(),
            };
            for child in children {
                *child = self.translate(child.take(), used);
            }
        }
        if fields.contains_key("properties") {
            fields.entry("additionalProperties").or_insert(false.into());
        }
        match fields.remove("nullable") {
            Some(Value::Bool(true)) => {
                json!({"if": {"not": {"type": "null"}}, "then": schema})
            }
            _ => schema,
        }
    }

    fn check(&self, schema: &Value, instance: &Value) -> Result<(), String> {
        let mut validators = self.validators.lock().unwrap_or_else(PoisonError::into_inner);
        let compile = || {
            let mut used = Map::new();
            let root = self.translate(schema.clone(), &mut used);
            let options =
                jsonschema::options().with_draft(Draft::Draft7).should_validate_formats(true);
            let whole = json!({"allOf": [root], "definitions": used});
            Arc::new(options.build(&whole).expect("the description's schemas compile"))
        };
        let validator = validators.entry(schema.to_string()).or_insert_with(compile).clone();
        drop(validators);
        validator
            .validate(instance)
            .map_err(|error| format!("at `{}`: {:.300}", error.instance_path(), error.to_string()))
    }
}

fn parse(raw: &RawValue) -> Value {
    serde_json::from_str(raw.get()).expect("it was read as JSON")
}

/// Matches a path to a template, giving the number of fixed segments and the other segments by
/// name. A git reference at the end may span several.
fn bind(template: &str, path: &[String]) -> Option<(usize, HashMap<String, String>)> {
    let (mut fixed, mut arguments, mut path) = (0, HashMap::new(), path.iter());
    for part in template.split('/').skip(1) {
        let mut segment = path.next()?.clone();
        let name = part.strip_prefix('{').and_then(|part| part.strip_suffix('}'));
        match name.filter(|name| !name.contains('{')) {
            Some(name) => {
                if template.ends_with("/git/ref/{ref}") && name == "ref" {
                    segment = path.by_ref().fold(segment, |all, next| all + "/" + next);
                }
                arguments.insert(name.to_owned(), segment);
            }
            None if part == segment => fixed += 1,
            None => return None,
        }
    }
    path.next().is_none().then_some((fixed, arguments))
}

/// One endpoint, with the arguments that a request's path gave it.
pub struct Operation {
    description: &'static Description,
    spec: Value,
    pub(super) arguments: HashMap<String, String>,
}

impl Operation {
    /// The operation's name, such as `pulls/get`.
    pub fn id(&self) -> &str {
        self.spec["operationId"].as_str().unwrap_or_default()
    }

    /// Checks a request's path arguments, query and body; null stands for no body.
    pub fn check_request(
        &self,
        query: &HashMap<String, String>,
        body: &Value,
    ) -> Result<(), String> {
        let described = self.spec["parameters"].as_array().into_iter().flatten();
        let described: Vec<_> = described.map(|value| self.description.resolve(value)).collect();
        for (place, given) in [("path", &self.arguments), ("query", query)] {
            for (name, text) in given {
                let parameter = (described.iter().find(|p| p["in"] == place && p["name"] == *name))
                    .ok_or_else(|| format!("there is no {place} parameter `{name}`"))?;
                let value = match text.parse::<u64>() {
                    Ok(number) if parameter["schema"]["type"] == "integer" => number.into(),
                    _ => text.as_str().into(),
                };
                (self.description.check(&parameter["schema"], &value))
                    .map_err(|why| format!("parameter `{name}` {why}"))?;
            }
        }
        match json_schema(&self.spec["requestBody"]) {
            _ if body.is_null() && self.spec["requestBody"]["required"] != true => Ok(()),
            Some(schema) => self.description.check(schema, body),
            None => Err("the operation takes no body".into()),
        }
    }

    /// Checks a reply in JSON. Any operation may redirect or fail, whether or not it says so.
    pub fn check_reply(&self, status: u16, body: &Value) -> Result<(), String> {
        let response = match self.spec["responses"].get(status.to_string()) {
            Some(response) => self.description.resolve(response),
            None if status < 300 => return Err("the operation has no such status".into()),
            None => Value::Null,
        };
        let general = if status == 422 { "validation-error" } else { "basic-error" };
        let general = json!({"$ref": format!("#/components/schemas/{general}")});
        self.description.check(json_schema(&response).unwrap_or(&general), body)
    }
}

fn json_schema(message: &Value) -> Option<&Value> {
    message.pointer("/content/application~1json/schema")
}
