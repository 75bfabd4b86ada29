//! Writes a diff the way the model reads it, with a number on every line.

use std::fmt::{self, Write};
use std::ops::Range;

use crate::change::{FileChange, Hunk, Line};
use crate::rulebook::Rulebook;
use crate::scope::Scope;

/// The longest line that is shown, in bytes. Beyond it a line is data or minified code.
pub(crate) const MAX_LINE_BYTES: usize = 20_000;

/// Consecutive lines of one hunk.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Piece {
    /// An index into the scope's files.
    pub(crate) file: usize,
    pub(crate) hunk: usize,
    pub(crate) lines: Range<usize>,
}

impl Piece {
    fn hunk<'s>(&self, scope: &'s Scope) -> &'s Hunk {
        &scope.files[self.file].change.hunks()[self.hunk]
    }

    pub(crate) fn lines<'s>(&self, scope: &'s Scope) -> &'s [Line] {
        &self.hunk(scope).lines[self.lines.clone()]
    }
}

/// Lists pieces, which are grouped by file.
pub(crate) fn list(pieces: &[Piece], scope: &Scope, rules: &Rulebook) -> String {
    let mut text = String::new();
    for of_file in pieces.chunk_by(|a, b| a.file == b.file) {
        text += &file_header(&scope.files[of_file[0].file].change, rules);
        for piece in of_file {
            text += &hunk_header(piece.hunk(scope));
            for line in piece.lines(scope) {
                write!(text, "{}", Numbered(line)).expect("a string takes any text");
            }
        }
    }
    text
}

/// A file's path and what happened to it, on one line whatever the path holds.
pub(crate) fn describe(file: &FileChange) -> String {
    let from = file.old_path.as_ref().map(|old| format!(" from {old}")).unwrap_or_default();
    format!("{} ({}{from})", file.path, file.kind).replace(char::is_control, "\u{fffd}")
}

pub(crate) fn file_header(file: &FileChange, rules: &Rulebook) -> String {
    let names: Vec<_> =
        rules.own_to_any(&[&file.path]).iter().map(|rule| format!("`{}`", rule.name)).collect();
    let governed =
        if names.is_empty() { String::new() } else { format!(", rules: {}", names.join(", ")) };
    format!("\n=== {}{governed}\n", describe(file))
}

pub(crate) fn hunk_header(hunk: &Hunk) -> String {
    let heading = crate::answer::shorten(hunk.heading.trim(), 200);
    if heading.is_empty() { "@@\n".into() } else { format!("@@ {heading}\n") }
}

/// A line with its marker, number and ending.
pub(crate) struct Numbered<'a>(pub(crate) &'a Line);

impl fmt::Display for Numbered<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Line { place, text } = self.0;
        let text = if text.len() > MAX_LINE_BYTES { "(too long to show)" } else { text };
        writeln!(f, "{}{}|{text}", place.marker(), place.number())
    }
}

/// Code that a model copied together with the markers, numbers and bars, without them. `None`
/// unless every line has them.
pub(crate) fn without_gutter(code: &str) -> Option<String> {
    let lines = code.lines().map(|line| {
        let (gutter, text) = line.split_once('|')?;
        gutter.trim_start_matches([' ', '+', '-']).parse::<u32>().ok().map(|_| text)
    });
    Some(lines.collect::<Option<Vec<_>>>()?.join("\n"))
}
