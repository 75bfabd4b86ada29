//! Reads the entries of a list, a mapping or a section, and keeps where each value stands.
//!
//! A parser for each format would not work: the text may be a part of a file, a template, or code.

use std::ops::Range;

use super::literals::{self, Literal, QUOTES};
use super::names::{is_name_byte, name_length};

/// The most bytes in the key of a `key: value` pair that is recognised in the search for secrets.
const MAX_KEY_BYTES: usize = 256;

/// One item of a list, mapping or section that is searched for secrets: the range of its value, and its key if it has
/// one.
pub(super) struct Entry<'t> {
    pub(super) key: Option<&'t str>,
    pub(super) value: Range<usize>,
    /// Whether the entry is in a nested list or mapping, and not directly under the heading such as `passwords:`.
    pub(super) is_nested: bool,
}

/// One line of a text that is searched for secrets: its trimmed text, its offset and its indentation.
pub(super) struct Line<'t> {
    pub(super) text: &'t str,
    pub(super) start: usize,
    pub(super) indent: usize,
}

impl Line<'_> {
    pub(super) fn end(&self) -> usize {
        self.start + self.text.len()
    }

    /// Whether the line starts like a comment (`#`, `;`) or a template tag (`{{`, `{%`). The indentation of such a line
    /// does not end a block.
    pub(super) fn is_comment(&self) -> bool {
        self.text.starts_with(['#', ';'])
            || self.text.starts_with("{{")
            || self.text.starts_with("{%")
    }

    /// The line without `prefix` and the space after it, if it starts with `prefix`.
    pub(super) fn after(&self, prefix: &str) -> Option<Self> {
        let text = self.text.strip_prefix(prefix)?.trim_start();
        let skipped = self.text.len() - text.len();
        Some(Self { text, start: self.start + skipped, indent: self.indent + skipped })
    }
}

/// The lines of `text` from `at` on that are not blank.
pub(super) fn lines(text: &str, mut at: usize) -> impl Iterator<Item = Line<'_>> {
    let lines = text[at..].split_inclusive('\n').map(move |line| {
        let indent = line.len() - line.trim_start().len();
        let start = at + indent;
        at += line.len();
        Line { text: line.trim(), start, indent }
    });
    lines.filter(|line| !line.text.is_empty())
}

/// Splits `key: value` or `key = value` into the key and the rest of the line. `operators` are the characters
/// that may follow the key.
pub(super) fn split<'t>(line: &Line<'t>, operators: &[char]) -> Option<(&'t str, Line<'t>)> {
    let start = &line.text[..line.text.floor_char_boundary(MAX_KEY_BYTES)];
    let length = match start.chars().next().filter(|it| QUOTES.contains(it)) {
        Some(quote) => start[1..].find(quote)? + 2,
        None => start.find(|c: char| c.is_whitespace() || operators.contains(&c))?,
    };
    let key = &line.text[..length];
    let rest = line.after(key)?;
    let operator = rest.text.get(..1).filter(|it| it.starts_with(operators))?;
    Some((key.trim_matches(QUOTES), rest.after(operator)?))
}

/// Reads the quoted string that starts at offset `at`, if there is one. The usual limit on a literal's length does not
/// apply to a string in double quotes.
fn string(text: &str, at: usize) -> Option<Literal> {
    text[at..].strip_prefix(QUOTES)?;
    literals::quoted(text, at).or_else(|| {
        if text[..at].ends_with('\\') {
            return None;
        }
        let inside = text[at..].strip_prefix('"')?;
        let mut ends = inside.match_indices(['"', '\n']);
        let (length, end) =
            ends.find(|(at, end)| *end == "\n" || !inside[..*at].ends_with('\\'))?;
        let range = at + 1..at + 1 + length;
        (end == "\"").then(|| Literal { end: range.end + 1, range, quoted: true })
    })
}

/// The byte range in `text` of a configuration value, without its quotes or a comment after it. `rest` is the part of
/// the line after the key and its `:` or `=`.
pub(super) fn scalar(text: &str, rest: &Line<'_>) -> Range<usize> {
    string(text, rest.start).map_or_else(
        || {
            let comments = [" #", "\t#", " ;"].into_iter().filter_map(|it| rest.text.find(it));
            let value = rest.text[..comments.min().unwrap_or(rest.text.len())].trim_end();
            rest.start..rest.start + value.len()
        },
        |it| it.range,
    )
}

/// Reads the YAML block that starts at offset `at`, under a key that is indented by `indent`. Returns its entries and
/// the offset of its end.
pub(super) fn indented(text: &str, at: usize, indent: usize) -> (Vec<Entry<'_>>, usize) {
    let (mut entries, mut end, mut first_indent) = (Vec::new(), at, None);
    // The key of a value that goes over several lines, and the key's indentation.
    let mut long_value = None;
    for line in lines(text, at) {
        if let Some((key, _)) = long_value.filter(|(_, indent)| line.indent > *indent) {
            entries.push(Entry { key, value: line.start..line.end(), is_nested: true });
            end = line.end();
            continue;
        }
        if line.is_comment() {
            continue;
        }
        let item = line.after("- ");
        if line.indent < indent || line.indent == indent && item.is_none() {
            break;
        }
        (end, long_value) = (line.end(), None);
        let (first_indent, is_item) = (*first_indent.get_or_insert(line.indent), item.is_some());
        let line = item.unwrap_or(line);
        let pair = split(&line, &[':'])
            .filter(|(_, rest)| rest.text.is_empty() || text[..rest.start].ends_with([' ', '\t']));
        match pair {
            Some((key, rest))
                if matches!(rest.text, "" | "|" | "|-" | "|+" | ">" | ">-" | ">+") =>
            {
                long_value = (!rest.text.is_empty()).then_some((Some(key), line.indent));
            }
            Some((key, rest)) => {
                entries.extend(values(text, Some(key), &rest, line.indent > first_indent));
            }
            None if is_item || !line.text.contains([' ', '(']) => {
                entries.extend(values(text, None, &line, true));
            }
            None => {}
        }
    }
    (entries, end)
}

/// Reads the INI or TOML section whose content starts at offset `at`. Returns its entries and the offset of its end.
pub(super) fn section(text: &str, at: usize) -> (Vec<Entry<'_>>, usize) {
    let (mut entries, mut end) = (Vec::new(), at);
    let lines = lines(text, at).take_while(|line| !line.text.starts_with(['[', '`']));
    for line in lines.filter(|line| !line.is_comment()) {
        match split(&line, &['=', ':']) {
            Some((key, rest)) => entries.extend(values(text, Some(key), &rest, false)),
            None if line.text.starts_with(QUOTES) => {
                entries.extend(values(text, None, &line, true));
            }
            None => {}
        }
        end = line.end();
    }
    (entries, end)
}

/// Reads the value in `rest`, the part of a line after `key`: one entry, or one for each item of a list or mapping in
/// brackets. `is_nested` says that the line is not directly under the heading (`passwords:`).
fn values<'t>(
    text: &'t str,
    key: Option<&'t str>,
    rest: &Line<'_>,
    is_nested: bool,
) -> Vec<Entry<'t>> {
    let is_list = rest.text.starts_with(['[', '{'])
        && !rest.text.starts_with("{{")
        && rest.text.contains([' ', '"', '\'']);
    if is_list {
        let (inner, _) = bracketed(&text[..rest.end()], rest.start + 1, 0, true);
        inner.into_iter().map(|it| Entry { key: it.key.or(key), is_nested: true, ..it }).collect()
    } else {
        vec![Entry { key, value: scalar(text, rest), is_nested }]
    }
}

/// Reads a list or mapping from `at`, just after its opening bracket; returns its entries and end. `indent` is its
/// first line's indentation. Skips strings in `f(…)` or `a[…]`, and unquoted values unless `has_bare_values`.
pub(super) fn bracketed(
    text: &str,
    mut at: usize,
    indent: usize,
    has_bare_values: bool,
) -> (Vec<Entry<'_>>, usize) {
    let (mut entries, mut key) = (Vec::new(), None);
    let (mut depth, mut call_depth, mut last_sign) = (0, None, ',');
    while let Some(next) = text[at..].chars().next() {
        let (before, rest) = text.split_at(at);
        let token = if let Some(string) = string(text, at) {
            Some((string.range, string.end, true))
        } else if has_bare_values && !next.is_whitespace() && !"[]{},:=#".contains(next) {
            let length = bare_length(rest);
            Some((at..at + rest[..length].trim_end().len(), at + length, true))
        } else if next.is_ascii_alphanumeric() {
            let end = at + name_length(rest.bytes());
            Some((at..end, end, false))
        } else {
            None
        };
        if let Some((range, end, is_value)) = token {
            if text[end..].trim_start_matches(' ').starts_with([':', '=']) {
                key = Some(&text[range]);
            } else if is_value && call_depth.is_none() {
                entries.push(Entry { key, value: range, is_nested: depth > 0 });
            }
            (at, last_sign) = (end, '"');
            continue;
        }
        if (next == '#' || rest.starts_with("//")) && before.ends_with(char::is_whitespace) {
            at += rest.find('\n').unwrap_or(rest.len());
            continue;
        }
        match next {
            '(' | '[' | '{' => {
                if before.bytes().next_back().is_some_and(is_name_byte) {
                    call_depth.get_or_insert(depth);
                }
                depth += 1;
            }
            ')' | ']' | '}' if depth == 0 => break,
            ')' | ']' | '}' => {
                depth -= 1;
                call_depth = call_depth.filter(|it| *it < depth);
            }
            ',' => key = None,
            // A bracket that is never closed ends where the indentation does.
            '\n' if !",([{".contains(last_sign) => {
                let line = &rest[1..];
                let content = line.trim_start_matches([' ', '\t']);
                if line.len() - content.len() <= indent && !content.starts_with(['\r', '\n']) {
                    break;
                }
            }
            _ => {}
        }
        if !next.is_whitespace() {
            last_sign = next;
        }
        at += next.len_utf8();
    }
    (entries, at)
}

/// The length of the unquoted key or value at the start of `text`, inside a list or mapping such as `{a: b, c: d}`.
fn bare_length(text: &str) -> usize {
    let ends = |&(at, c): &(usize, char)| {
        matches!(c, ',' | ']' | '}' | '\n')
            || matches!(c, ':' | '=') && text[at + 1..].starts_with([' ', '"', '\'', '\r', '\n'])
    };
    text.char_indices().find(ends).map_or(text.len(), |(at, _)| at)
}
