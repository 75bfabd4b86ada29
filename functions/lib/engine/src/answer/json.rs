//! Finds JSON objects in a model's reply.
//!
//! General JSON repair would also complete a string that was cut off, so half of a finding would look whole. This
//! module repairs only the errors whose meaning is clear. If it cannot repair a list item, it drops that item and keeps
//! the rest of the answer.

mod string;

use self::string::{Position, RepairedString};

/// How many `{` of a reply are tried as the start of an object. The limit keeps the work linear in the reply's length.
const MAX_STARTS: usize = 64;
/// The JSON fields of a model's answer that hold code, which may be written to a file. If such a string is broken, its
/// text must not be guessed.
const CODE_FIELDS: [&str; 2] = ["\"replacement\"", "\"code\""];

/// A JSON object from the model's answer, as text that was repaired so that a strict parser can try it.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Object {
    /// The object's repaired JSON text. A list item that could not be repaired is `null` in it.
    pub(super) json: String,
    /// Whether the reply ended inside the object. The object then has only the list items that were complete.
    pub(super) cut: bool,
}

/// A value that was parsed from one JSON object in a model's reply.
pub(super) struct Found<'a, T> {
    pub(super) value: T,
    pub(super) cut: bool,
    /// The text that follows the object in the reply.
    pub(super) rest: &'a str,
}

/// Finds the JSON objects in a model's reply, whatever text surrounds them, and returns those that `read` accepts. The
/// JSON `schema` tells which words are field names.
pub(super) fn objects<'r, T>(
    reply: &'r str,
    schema: &str,
    mut read: impl FnMut(&Object) -> Option<T>,
) -> Vec<Found<'r, T>> {
    let starts = reply.match_indices('{').map(|(at, _)| at);
    let mut starts = starts.filter(|at| reply[at + 1..].trim_start().starts_with('"'));
    let (mut found, mut resume) = (Vec::new(), 0);
    for _ in 0..MAX_STARTS {
        let Some(start) = starts.find(|start| *start >= resume) else { break };
        let text = &reply[start..];
        let (object, length) = valid(text).unwrap_or_else(|| repair(text, schema));
        if let Some(value) = read(&object) {
            resume = start + length;
            found.push(Found { value, cut: object.cut, rest: &reply[resume..] });
        }
    }
    found
}

/// The JSON object at the start of `text`, and its length in bytes. `None` if it is not valid JSON.
fn valid(text: &str) -> Option<(Object, usize)> {
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<serde_json::Value>();
    values.next()?.ok()?;
    let length = values.byte_offset();
    Some((Object { json: text[..length].to_owned(), cut: false }, length))
}

/// Repairs the JSON object at the start of `text`, and also returns how many bytes of `text` it takes. Fixes strings,
/// drops trailing commas, and adds missing commas between fields.
fn repair(text: &str, schema: &str) -> (Object, usize) {
    let (mut json, mut open, mut rest) = (String::new(), Vec::new(), text);
    // The last length at which the object could be closed with only complete items, and the brackets that close it.
    let mut last_whole = (0, "");
    // Where the current list item starts, and whether it cannot be repaired.
    let (mut item_start, mut is_item_broken) = (0, false);
    while let Some(c) = rest.chars().next() {
        rest = &rest[c.len_utf8()..];
        match c {
            '"' => {
                let position = match (open.last(), json.trim_end().ends_with(':')) {
                    (Some('['), _) => Position::InList,
                    (_, true) => Position::Value { is_outermost: open.len() == 1 },
                    (_, false) => Position::Name,
                };
                let Some(string) = RepairedString::read(rest, position, schema) else { break };
                rest = &rest[string.length..];
                is_item_broken |= string.has_swallowed_field;
                append(&mut json, &string, position);
            }
            '{' | '[' => {
                if open.len() == 2 {
                    (item_start, is_item_broken) = (json.len(), false);
                }
                json.push(c);
                open.push(c);
                if open == ['{', '['] {
                    last_whole = (json.len(), "]}");
                }
            }
            '}' | ']' => {
                json.truncate(json.trim_end().trim_end_matches(',').len());
                json.push(c);
                open.pop();
                if open == ['{', '['] {
                    if is_item_broken || !is_valid(&json[item_start..]) {
                        json.replace_range(item_start.., "null");
                    }
                    last_whole = (json.len(), "]}");
                } else if open.len() == 1 {
                    last_whole = (json.len(), "}");
                } else if open.is_empty() {
                    return (Object { json, cut: false }, text.len() - rest.len());
                }
            }
            _ => json.push(c),
        }
    }
    json.truncate(last_whole.0);
    json.push_str(last_whole.1);
    (Object { json, cut: true }, text.len())
}

fn append(json: &mut String, string: &RepairedString, position: Position) {
    let before = json.trim_end();
    let name = before.trim_end_matches(':').trim_end();
    let is_code = CODE_FIELDS.iter().any(|field| name.ends_with(field));
    if position == Position::Name && !before.ends_with(['{', ',']) {
        json.push(',');
    }
    json.push_str(if is_code && string.is_guess { "null" } else { &string.json });
}

fn is_valid(json: &str) -> bool {
    serde_json::from_str::<serde_json::Value>(json).is_ok()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn all(reply: &str) -> Vec<(Value, bool)> {
        let read = |object: &Object| Some((serde_json::from_str(&object.json).ok()?, object.cut));
        let schema = r#"{"a":{},"b":{},"code":{}}"#;
        objects(reply, schema, read).into_iter().map(|found| found.value).collect()
    }

    #[test]
    fn an_object_is_found_among_prose_fences_and_other_braces() {
        let reply = "In `fn f() { \"x }` I see:\n```json\n{\"a\": \"```\\n}\"}\n```\nDone {}.";
        assert_eq!(all(reply), [(json!({"a": "```\n}"}), false)]);
    }

    #[test]
    fn syntax_errors_with_one_meaning_are_repaired() {
        let reply = "{\"a\": \"one\ntwo\t\\d+ \\\\\" \"b\": [1, 2, ], }";
        assert_eq!(all(reply), [(json!({"a": "one\ntwo\t\\d+ \\", "b": [1, 2]}), false)]);
    }

    #[test]
    fn code_that_can_be_read_in_two_ways_is_dropped() {
        for (code, expected) in [
            (r#"say("x")"#, json!(r#"say("x")"#)),
            (r#"5" disk"#, json!(null)),
            (r"C:\users\new", json!(null)),
        ] {
            let reply = format!(r#"{{"code": "{code}", "a": 1}}"#);
            assert_eq!(all(&reply), [(json!({"code": expected, "a": 1}), false)]);
        }
    }

    #[test]
    fn an_item_that_cannot_be_repaired_becomes_null() {
        for item in
            [r#"{"b": two}"#, r#"{"b": "C:\", "a": "x", "code": "y"}"#, r#"{"b": "\ud83d"}"#]
        {
            let reply = format!(r#"{{"a": [{item}, {{"b": 1}}]}}"#);
            assert_eq!(all(&reply), [(json!({"a": [null, {"b": 1}]}), false)], "{item}");
        }
    }

    #[test]
    fn a_cut_object_keeps_only_its_complete_items() {
        let cut = |reply, kept| assert_eq!(all(reply), [(kept, true)]);
        cut(r#"{"a": [{"b": 1}, {"b": "ha"#, json!({"a": [{"b": 1}]}));
        cut(r#"{"a": [{"b": 1, "c": [2]"#, json!({"a": []}));
        cut(r#"{"a": [{"b": 1}], "c": "ha"#, json!({"a": [{"b": 1}]}));
        cut(r#"{"a": [{"b": "x"}"#, json!({"a": [{"b": "x"}]}));
        cut(r#"{"a": [{"b": "x"}, {"#, json!({"a": [{"b": "x"}]}));
    }
}
