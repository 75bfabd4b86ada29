//! Reads a file of `NAME=value` lines.
//!
//! The usual libraries follow the shell: they expand `$`, which silently changes a secret, and
//! they refuse an unquoted list or YAML. Here a value is what was written.

use std::collections::HashMap;

/// The values by name. As in a shell, the last assignment counts.
pub(super) type Values = HashMap<String, String>;

/// A line that cannot be read. It is not quoted, as it may hold a secret.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line} {why}")]
pub(super) struct Mistake {
    line: usize,
    why: &'static str,
}

const BLANKS: [char; 2] = [' ', '\t'];

pub(super) fn parse(text: &str) -> Result<Values, Mistake> {
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
    let mut values = Values::new();
    let mut rest = text.trim_start();
    while !rest.is_empty() {
        let after = if rest.starts_with('#') {
            first_line(rest).1
        } else {
            let (name, value, after) = assignment(rest).map_err(|why| Mistake {
                line: text[..text.len() - rest.len()].matches('\n').count() + 1,
                why,
            })?;
            values.insert(name.to_owned(), value);
            after
        };
        rest = after.trim_start();
    }
    Ok(values)
}

/// The name and value at the start of the text, and the text after them.
fn assignment(text: &str) -> Result<(&str, String, &str), &'static str> {
    let not_one = "is not NAME=value; a value of several lines needs quotes";
    let (name, written) = text.split_once('=').ok_or(not_one)?;
    let exported = name.strip_prefix("export").filter(|name| name.starts_with(BLANKS));
    let name = exported.unwrap_or(name).trim_matches(BLANKS);
    if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || "_.-".contains(c)) {
        return Err(not_one);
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

/// The rest of the line, or all the lines of a pasted PEM key.
fn unquoted(text: &str) -> Result<(&str, &str), &'static str> {
    let last_line = if text.trim_start_matches(BLANKS).starts_with("-----BEGIN ") {
        text.find("-----END ").ok_or("begins a key that never ends")?
    } else {
        0
    };
    Ok(text.split_at(last_line + first_line(&text[last_line..]).0.len()))
}

/// Any other backslash stays, so that a regular expression can be written as it is.
fn double_quoted(text: &str) -> Option<(String, &str)> {
    let mut value = String::new();
    let mut chars = text.chars();
    loop {
        match chars.next()? {
            '"' => return Some((value, chars.as_str())),
            '\\' => match chars.next()? {
                'n' => value.push('\n'),
                escaped @ ('"' | '\\' | '$') => value.push(escaped),
                other => value.extend(['\\', other]),
            },
            plain => value.push(plain),
        }
    }
}

/// A `#` begins a comment only after a blank.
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

    /// Checks a value as it stands, and again between neighbours in a file saved on Windows.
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
    fn export_blanks_and_comments_are_not_part_of_it() {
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
    fn a_key_may_span_lines_with_or_without_quotes() {
        let key = "-----BEGIN THING-----\nYWJj\nZA==\n-----END THING-----";
        for quote in ["", "'", "\""] {
            check(&format!("A={quote}{key}{quote}"), key);
        }
    }

    #[test]
    fn a_mistake_is_named_by_its_line_and_not_quoted() {
        for (text, expected) in [
            ("A=1\n\nhunter2\nB=2", "line 3 is not NAME=value"),
            ("A: hunter2", "line 1 is not NAME=value"),
            ("A='1\n2'\nB=\"hunter2", "line 3 opens a quote that is never closed"),
            ("A=\"hunter2\nB=\"x\"", "line 1 has text after its closing quote"),
            ("# c\nA=-----BEGIN THING-----\nhunter2", "line 2 begins a key that never ends"),
        ] {
            let message = parse(text).unwrap_err().to_string();
            assert!(message.starts_with(expected) && !message.contains("hunter2"), "{message}");
        }
    }
}
