//! Walks the lines of a diff.

use std::borrow::Cow;
use std::str::Lines;
use std::sync::LazyLock;

use regex::Regex;

use super::DiffError;

/// Takes the colours out of a diff whose headers have some, as after `git diff --color`. In any other
/// diff, an escape sequence is part of a file and stays.
pub(super) fn without_colours(diff: &str) -> Cow<'_, str> {
    static COLOUR: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\x1b\[[0-9;]*[mK]").expect("a pattern"));
    let is_coloured = diff.lines().any(|line| line.starts_with("\x1b["))
        && !diff.lines().any(|line| line.starts_with(super::hunk::HEADER));
    if is_coloured { COLOUR.replace_all(diff, "") } else { diff.into() }
}

/// A parser's position in the lines of a diff. Clone it to look ahead without moving the original.
#[derive(Clone)]
pub(super) struct Cursor<'a> {
    current: Option<&'a str>,
    rest: Lines<'a>,
    pub(super) line_number: usize,
}

impl<'a> Cursor<'a> {
    pub(super) fn new(text: &'a str) -> Self {
        let mut rest = text.lines();
        Self { current: rest.next(), rest, line_number: 1 }
    }

    /// The current line of the diff, without advancing. All trailing CRs are removed, since the diff of a CRLF file has
    /// two if it was itself saved with CRLF.
    pub(super) fn peek(&self) -> Option<&'a str> {
        self.current.map(|line| line.trim_end_matches('\r'))
    }

    pub(super) fn advance(&mut self) {
        self.current = self.rest.next();
        self.line_number += 1;
    }

    /// If the diff's current line starts with `prefix`, moves to the next line and returns the text after `prefix`.
    pub(super) fn take(&mut self, prefix: &str) -> Option<&'a str> {
        let rest = self.peek()?.strip_prefix(prefix)?;
        self.advance();
        Some(rest)
    }

    pub(super) fn skip_blank_lines(&mut self) {
        while self.peek().is_some_and(|line| line.trim().is_empty()) {
            self.advance();
        }
    }

    /// An error at the current line. If the line has an invisible character that may be the cause, the error names it.
    pub(super) fn error(&self, why: impl Into<String>) -> DiffError {
        let hidden = [('\u{a0}', "a no-break space"), ('\x1b', "a colour code")];
        let line = self.peek().unwrap_or_default();
        let why = match hidden.into_iter().find(|(character, _)| line.contains(*character)) {
            Some((_, name)) => format!("{} (the line has {name})", why.into()),
            None => why.into(),
        };
        DiffError { line: self.line_number, why }
    }
}
