//! Reads and edits a file of `NAME=value` lines.
//!
//! The usual libraries follow the shell: they expand `$`, which silently changes a secret, and
//! they refuse an unquoted list or YAML. Here a value is what was written.

use std::collections::HashMap;
use std::ops::Range;

/// An env file's values by name. As in a shell, the last assignment of a name counts.
pub(crate) type Values = HashMap<String, String>;

/// A line of an env file that cannot be parsed. The error does not quote the line, which may hold a secret.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line} {why}")]
pub(crate) struct ParseError {
    line: usize,
    why: &'static str,
}

const BLANKS: [char; 2] = [' ', '\t'];

/// One `NAME=value` assignment in an env file, and the byte range of its lines.
struct Entry<'a> {
    name: &'a str,
    value: String,
    span: Range<usize>,
}

pub(crate) fn parse(text: &str) -> Result<Values, ParseError> {
    let text = normalize(text);
    Ok(entries(&text)?.into_iter().map(|entry| (entry.name.to_owned(), entry.value)).collect())
}

/// Returns an env file's text with `changes` applied; `None` removes a setting. Other lines stay as they were.
pub(crate) fn edit<'a>(
    original: &str,
    changes: impl IntoIterator<Item = (&'a str, Option<&'a str>)>,
) -> Result<String, ParseError> {
    let mut text = normalize(original);
    if !text.is_empty() && !text.ends_with('\n') {
        text.push('\n');
    }
    for (name, value) in changes {
        let of_name = entries(&text)?.into_iter().filter(|entry| entry.name == name);
        let mut spans: Vec<_> = of_name.map(|entry| entry.span).collect();
        let line = value.map(|value| format!("{name}={}\n", quote(value))).unwrap_or_default();
        text.replace_range(spans.pop().unwrap_or(text.len()..text.len()), &line);
        spans.into_iter().rev().for_each(|span| text.replace_range(span, ""));
    }
    Ok(if original.contains("\r\n") { text.replace('\n', "\r\n") } else { text })
}

/// The characters that need a backslash in an env file's double-quoted value. The backslash must come first.
const ESCAPED: [char; 4] = ['\\', '"', '$', '`'];

/// Quotes a value, so that this parser and a shell both read it back unchanged.
fn quote(value: &str) -> String {
    if value.chars().all(|c| c.is_ascii_alphanumeric() || "-_./:,@+=".contains(c)) {
        value.to_owned()
    } else if !value.contains('\'') {
        format!("'{value}'")
    } else {
        let escape = |text: String, special| text.replace(special, &format!("\\{special}"));
        format!("\"{}\"", ESCAPED.into_iter().fold(value.to_owned(), escape))
    }
}

/// Removes a byte order mark, and turns every line ending into a line feed.
pub(crate) fn normalize(text: &str) -> String {
    text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n")
}

fn entries(text: &str) -> Result<Vec<Entry<'_>>, ParseError> {
    let mut entries = Vec::new();
    let mut rest = text.trim_start();
    while !rest.is_empty() {
        let start = text.len() - rest.len();
        let after = if rest.starts_with('#') {
            first_line(rest).1
        } else {
            let (name, value, after) = assignment(rest)
                .map_err(|why| ParseError { line: text[..start].matches('\n').count() + 1, why })?;
            let start = text[..start].trim_end_matches(BLANKS).len();
            entries.push(Entry { name, value, span: start..text.len() - after.len() });
            after
        };
        rest = after.trim_start();
    }
    Ok(entries)
}

/// Parses the `NAME=value` at the start of an env file's `text`. Returns the name, the value and the rest.
fn assignment(text: &str) -> Result<(&str, String, &str), &'static str> {
    let not_an_assignment = "is not NAME=value; a value of several lines needs quotes";
    let (name, written) = text.split_once('=').ok_or(not_an_assignment)?;
    let exported = name.strip_prefix("export").filter(|name| name.starts_with(BLANKS));
    let name = exported.unwrap_or(name).trim_matches(BLANKS);
    if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || "_.-".contains(c)) {
        return Err(not_an_assignment);
    }

    let start = written.trim_start_matches(BLANKS);
    let (value, after) = if let Some(quoted) = start.strip_prefix('"') {
        double_quoted(quoted)
    } else if let Some(quoted) = start.strip_prefix('\'') {
        quoted.split_once('\'').map(|(value, after)| (value.to_owned(), after))
    } else {
        let (value, after) = unquoted(written)?;
        return Ok((name, without_comment(value).trim().to_owned(), after));
    }
    .ok_or("opens a quote that is never closed")?;

    let (trailing, after) = first_line(after);
    if !trailing.trim_start().starts_with('#') && !trailing.trim().is_empty() {
        return Err("has text after its closing quote, or lacks that quote");
    }
    Ok((name, value, after))
}

/// Splits env file `text` into an unquoted value and the rest. The value ends with its line or, for a pasted PEM key,
/// with the key's last line.
fn unquoted(text: &str) -> Result<(&str, &str), &'static str> {
    let last_line = if text.trim_start_matches(BLANKS).starts_with("-----BEGIN ") {
        text.find("-----END ").ok_or("begins a PEM key that has no -----END line")?
    } else {
        0
    };
    let (last, after) = first_line(&text[last_line..]);
    Ok((&text[..last_line + last.len()], after))
}

/// Parses a value up to its closing double quote, and returns the text after it too. A backslash that starts no escape
/// stays, so that a regular expression can be written as it is.
fn double_quoted(text: &str) -> Option<(String, &str)> {
    let mut value = String::new();
    let mut chars = text.chars();
    loop {
        match chars.next()? {
            '"' => return Some((value, chars.as_str())),
            '\\' => match chars.next()? {
                'n' => value.push('\n'),
                escaped if ESCAPED.contains(&escaped) => value.push(escaped),
                other => value.extend(['\\', other]),
            },
            other => value.push(other),
        }
    }
}

/// Removes a comment from the end of a value in an env file. A `#` begins one only after a space or a tab.
fn without_comment(text: &str) -> &str {
    let comment = text.match_indices('#').find(|&(at, _)| text[..at].ends_with(BLANKS));
    comment.map_or(text, |(at, _)| &text[..at])
}

fn first_line(text: &str) -> (&str, &str) {
    text.split_once('\n').unwrap_or((text, ""))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Checks an assignment alone, and again among other lines in a file saved on Windows.
    #[track_caller]
    fn check(assignment: &str, expected: &str) {
        assert_eq!(parse(assignment).unwrap()["A"], expected);
        let saved = format!("\u{feff}B=1\n# it's a comment\n\n{assignment}\nC=2\n");
        let all = [("A", expected), ("B", "1"), ("C", "2")].map(|(k, v)| (k.into(), v.into()));
        assert_eq!(parse(&saved.replace('\n', "\r\n")), Ok(all.into()));
    }

    #[test]
    fn an_unquoted_value_is_what_was_written() {
        for value in ["a, b", "{m: {seed: 1}}", "pa$$word${HOME}", r"C:\new", "#a#b", "it's=é", ""]
        {
            check(&format!("A={value}"), value);
        }
    }

    #[test]
    fn the_text_around_a_value_is_ignored() {
        check("  export A = b c  # why", "b c");
        check("A= # to be filled in", "");
        check("A='b # c' # why", "b # c");
        check("A=old\nA=new", "new");
    }

    #[test]
    fn only_double_quotes_have_escapes() {
        check(r#"A="a\n\"$b\$\\ \d""#, "a\n\"$b$\\ \\d");
        check(r#"A='a\n"$b'"#, r#"a\n"$b"#);
    }

    #[test]
    fn a_shell_reads_a_quoted_value_unchanged() {
        let value = r#"it's `echo a` $(echo b) "\""#;
        let script = format!("printf %s {}", quote(value));
        let shell = std::process::Command::new("sh").args(["-c", &script]).output().unwrap();
        assert_eq!(shell.stdout, value.as_bytes());
    }

    #[test]
    fn a_key_may_span_lines_with_or_without_quotes() {
        let key = "-----BEGIN THING-----\nYWJj\nZA==\n-----END THING-----";
        for quote in ["", "'", "\""] {
            check(&format!("A={quote}{key}{quote}"), key);
        }
    }

    #[test]
    fn an_edit_touches_only_the_lines_of_its_names() {
        let before = "# Models\r\nA=1\r\n\r\n  export B='x\r\ny'\r\nA=2\r\n# last\r\nC=3 # why";
        let after = edit(before, [("A", Some("4")), ("B", None), ("D", Some("5"))]).unwrap();
        assert_eq!(after, "# Models\r\n\r\nA=4\r\n# last\r\nC=3 # why\r\nD=5\r\n");
    }

    #[test]
    fn an_edit_reads_back_exactly_whatever_the_value() {
        let mut random = fastrand::Rng::with_seed(1);
        let pieces =
            ["a", " ", "\n", "'", "\"", "\\", "n", "$", "`", "#", "=", "B=", "é", "-----BEGIN "];
        for _ in 0..2000 {
            let value: String = (0..8).filter_map(|_| random.choice(pieces)).collect();
            let read = parse(&edit("A=old\nB=kept", [("A", Some(&*value))]).unwrap()).unwrap();
            assert_eq!(read, [("A".into(), value), ("B".into(), "kept".into())].into());
        }
    }

    #[test]
    fn an_error_gives_the_line_number_instead_of_the_text() {
        for (text, expected) in [
            ("A=1\n\nhunter2\nB=2", "line 3 is not NAME=value"),
            ("A: hunter2", "line 1 is not NAME=value"),
            ("A='1\n2'\nB=\"hunter2", "line 3 opens a quote that is never closed"),
            ("A=\"hunter2\nB=\"x\"", "line 1 has text after its closing quote"),
            (
                "# c\nA=-----BEGIN THING-----\nhunter2",
                "line 2 begins a PEM key that has no -----END line",
            ),
        ] {
            let message = parse(text).unwrap_err().to_string();
            assert!(message.starts_with(expected) && !message.contains("hunter2"), "{message}");
        }
    }
}
