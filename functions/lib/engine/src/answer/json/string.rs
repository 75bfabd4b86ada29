//! Reads one JSON string in which a model may have left quotes, backslashes or line breaks unescaped.

use std::fmt::Write;
use std::sync::LazyLock;

use regex::Regex;

static WINDOWS_PATH: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?-u)\b[A-Za-z]:(?:\\[\w.$-]+)+").expect("a built-in pattern is valid")
});

/// The longest JSON field name that is recognised while a broken string is repaired.
const MAX_NAME_BYTES: usize = 64;

/// Whether a JSON string is a field's name, a field's value or a list item. This decides what may follow it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Position {
    Name,
    Value { is_outermost: bool },
    InList,
}

/// A JSON string from a model's reply, with its missing escapes added.
pub(super) struct RepairedString {
    /// The string as valid JSON, with its quotes.
    pub(super) json: String,
    /// How many bytes of the reply the string takes, with its closing quote.
    pub(super) length: usize,
    /// Whether the broken string could also have been repaired to a different text.
    pub(super) is_guess: bool,
    /// Whether the real end of the string was missed, so that the string contains the next field.
    pub(super) has_swallowed_field: bool,
}

impl RepairedString {
    /// Reads and repairs a JSON string. `text` starts just after the opening quote. `None` if the string never ends.
    pub(super) fn read(text: &str, position: Position, schema: &str) -> Option<Self> {
        let (mut inner_quotes, mut has_swallowed_field) = (0, false);
        let mut bytes = text.bytes().enumerate();
        let end = loop {
            match bytes.next()? {
                (_, b'\\') => drop(bytes.next()),
                (at, b'"')
                    if ends_string(&text[at + 1..], position, inner_quotes % 2 == 0, schema) =>
                {
                    break at;
                }
                (at, b'"') => {
                    inner_quotes += 1;
                    has_swallowed_field |= text[..at].trim_end().ends_with(',')
                        && name_at(&text[at..]).is_some_and(|name| is_field(name, schema));
                }
                _ => {}
            }
        };
        let (json, has_path) = escape(&text[..end]);
        let is_guess = has_path || inner_quotes % 2 == 1;
        Some(Self { json, length: end + 1, is_guess, has_swallowed_field })
    }
}

/// Whether a `"` ends a JSON string of a model's reply, judged by the text `after` it. Quotes inside a string mostly
/// come in pairs, so the test is stricter after an odd number of them (`are_pairs_closed` is false).
fn ends_string(after: &str, position: Position, are_pairs_closed: bool, schema: &str) -> bool {
    let after = after.trim_start();
    let after_comma = after.strip_prefix(',').map(str::trim_start);
    let is_next_field = |text: &str| name_at(text).is_some_and(|name| is_field(name, schema));
    match position {
        _ if after.is_empty() => true,
        Position::Name => true,
        Position::InList => are_pairs_closed && after.starts_with([',', ']']),
        Position::Value { is_outermost } => {
            let Some(outside) = after_comma.unwrap_or(after).strip_prefix('}').map(str::trim_start)
            else {
                return is_next_field(after_comma.unwrap_or(after))
                    || (are_pairs_closed && after_comma.and_then(name_at).is_some());
            };
            let next = outside.strip_prefix(',').map(|it| it.trim_start().trim_start_matches('{'));
            if are_pairs_closed {
                is_outermost || outside.is_empty() || outside.starts_with([',', ']', '}'])
            } else {
                outside.starts_with(']') || next.is_some_and(|it| is_next_field(it.trim_start()))
            }
        }
    }
}

/// The JSON field name at the start of `text`: the `name` of `"name":`.
fn name_at(text: &str) -> Option<&str> {
    let rest = text.strip_prefix('"')?;
    let end = rest.bytes().take(MAX_NAME_BYTES).position(|byte| byte == b'"')?;
    rest[end + 1..].trim_start().starts_with(':').then_some(&rest[..end])
}

/// Whether a schema in compact JSON has a field with this name.
fn is_field(name: &str, schema: &str) -> bool {
    schema.contains(&format!("\"{name}\":{{")) && !matches!(name, "properties" | "items")
}

/// Converts the inside of a model's broken JSON string to a valid one, with quotes. Also returns whether something that
/// looks like an escape, such as `\n`, was kept as plain characters because it is in a Windows path.
fn escape(raw: &str) -> (String, bool) {
    // If one backslash in a path is not a valid escape, no backslash in that path is meant as one.
    let has_stray = |path: &str| path.split('\\').skip(1).any(|rest| !starts_escape(rest));
    let mut paths = WINDOWS_PATH.find_iter(raw).filter(|path| has_stray(path.as_str())).peekable();
    let (mut json, mut has_path) = (String::from('"'), false);
    let mut chars = raw.char_indices();
    while let Some((at, c)) = chars.next() {
        while paths.next_if(|path| path.end() <= at).is_some() {}
        let is_in_path = paths.peek().is_some_and(|path| path.start() <= at);
        match c {
            '\\' if starts_escape(&raw[at + 1..]) && !is_in_path => {
                json.push(c);
                json.extend(chars.next().map(|(_, escaped)| escaped));
            }
            '\\' | '"' => {
                has_path |= is_in_path && starts_escape(&raw[at + 1..]);
                json.extend(['\\', c]);
            }
            ..' ' => write!(json, "\\u{:04x}", u32::from(c)).expect("a string takes any text"),
            _ => json.push(c),
        }
    }
    (json + "\"", has_path)
}

/// Whether the text after a backslash forms a valid escape.
fn starts_escape(rest: &str) -> bool {
    match rest.as_bytes() {
        [b'u', digits @ ..] => {
            digits.get(..4).is_some_and(|it| it.iter().all(u8::is_ascii_hexdigit))
        }
        [first, ..] => b"\"\\/bfnrt".contains(first),
        [] => false,
    }
}
