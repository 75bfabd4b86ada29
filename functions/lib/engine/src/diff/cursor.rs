//! Walks the lines of a diff.

use std::str::Lines;

use super::DiffError;

/// A position in a diff. A clone looks ahead without moving the original.
#[derive(Clone)]
pub(super) struct Cursor<'a> {
    current: Option<&'a str>,
    rest: Lines<'a>,
    line_number: usize,
}

impl<'a> Cursor<'a> {
    pub(super) fn new(text: &'a str) -> Self {
        let mut rest = text.lines();
        Self { current: rest.next(), rest, line_number: 1 }
    }

    /// The current line without its ending. The diff of a CRLF file, saved with CRLF, has two CRs.
    pub(super) fn peek(&self) -> Option<&'a str> {
        self.current.map(|line| line.trim_end_matches('\r'))
    }

    pub(super) fn advance(&mut self) {
        self.current = self.rest.next();
        self.line_number += 1;
    }

    /// Takes the current line if it starts with `prefix`, and gives the rest of it.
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

    pub(super) fn line_number(&self) -> usize {
        self.line_number
    }

    /// An error at the current line.
    pub(super) fn error(&self, why: impl Into<String>) -> DiffError {
        DiffError { line: self.line_number, why: why.into() }
    }
}
