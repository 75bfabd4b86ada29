//! Finds JSON objects in a model's reply.
//!
//! General JSON repair would also finish a string that was cut off, and so pass half a finding
//! off as a whole one. This mends only what has a single possible meaning.

use std::fmt::Write;

/// How many opening braces are tried, which keeps the work linear in the reply's length.
const MAX_STARTS: usize = 64;

/// An object from a reply, mended so that a strict parser can try it.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Object {
    pub(super) json: String,
    /// Whether the reply ended inside it. It then holds only the list items that were complete.
    pub(super) cut: bool,
}

/// What was made of an object.
pub(super) struct Found<'a, T> {
    pub(super) value: T,
    pub(super) cut: bool,
    /// What follows it in the reply.
    pub(super) rest: &'a str,
}

/// What `read` makes of each object in a reply that it accepts, whatever surrounds them.
pub(super) fn objects<T>(
    reply: &str,
    mut read: impl FnMut(&Object) -> Option<T>,
) -> Vec<Found<'_, T>> {
    let starts = reply.match_indices('{').map(|(at, _)| at);
    let mut starts = starts.filter(|at| reply[at + 1..].trim_start().starts_with('"'));
    let (mut found, mut resume) = (Vec::new(), 0);
    for _ in 0..MAX_STARTS {
        let Some(start) = starts.find(|start| *start >= resume) else { break };
        let (object, length) = mend(&reply[start..]);
        if let Some(value) = read(&object) {
            resume = start + length;
            found.push(Found { value, cut: object.cut, rest: &reply[resume..] });
        }
    }
    found
}

/// Copies the object that `text` starts with, and tells how much of `text` it took. Raw control
/// characters and stray backslashes in strings are escaped, and trailing commas dropped.
fn mend(text: &str) -> (Object, usize) {
    let mut json = String::new();
    let (mut depth, mut in_string) = (0_usize, false);
    // Where the object could be closed without keeping half of anything, and with what.
    let mut last_whole = (0, "");
    let mut chars = text.char_indices().peekable();
    while let Some((at, c)) = chars.next() {
        match c {
            '\\' if in_string => {
                let escaped = chars.next_if(|(_, next)| "\"\\/bfnrtu".contains(*next));
                json.extend(['\\', escaped.map_or('\\', |(_, next)| next)]);
            }
            ..' ' if in_string => {
                write!(json, "\\u{:04x}", u32::from(c)).expect("a string takes any text");
            }
            '"' => {
                in_string = !in_string;
                json.push(c);
            }
            '{' | '[' if !in_string => {
                json.push(c);
                depth += 1;
                if (c, depth) == ('[', 2) {
                    last_whole = (json.len(), "]}");
                }
            }
            '}' | ']' if !in_string => {
                json.truncate(json.trim_end().trim_end_matches(',').len());
                json.push(c);
                depth -= 1;
                match depth {
                    0 => return (Object { json, cut: false }, at + 1),
                    1 => last_whole = (json.len(), "}"),
                    2 => last_whole = (json.len(), "]}"),
                    _ => {}
                }
            }
            _ => json.push(c),
        }
    }
    json.truncate(last_whole.0);
    json.push_str(last_whole.1);
    (Object { json, cut: true }, text.len())
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn all(reply: &str) -> Vec<(Value, bool)> {
        objects(reply, |object| Some((serde_json::from_str(&object.json).ok()?, object.cut)))
            .into_iter()
            .map(|found| found.value)
            .collect()
    }

    #[test]
    fn an_object_is_found_among_prose_fences_and_other_braces() {
        let reply = "In `fn f() { \"x }` I see:\n```json\n{\"a\": \"```\\n}\"}\n```\nDone {}.";
        assert_eq!(all(reply), [(json!({"a": "```\n}"}), false)]);
    }

    #[test]
    fn slips_with_one_meaning_are_mended() {
        let reply = "{\"a\": \"one\ntwo\t\\d+ \\\\\", \"b\": [1, 2, ], }";
        assert_eq!(all(reply), [(json!({"a": "one\ntwo\t\\d+ \\", "b": [1, 2]}), false)]);
    }

    #[test]
    fn a_cut_object_keeps_only_its_complete_items() {
        let cut = |reply, kept| assert_eq!(all(reply), [(kept, true)]);
        cut(r#"{"a": [{"b": 1}, {"b": "ha"#, json!({"a": [{"b": 1}]}));
        cut(r#"{"a": [{"b": 1, "c": [2]"#, json!({"a": []}));
        cut(r#"{"a": [{"b": 1}], "c": "ha"#, json!({"a": [{"b": 1}]}));
    }
}
