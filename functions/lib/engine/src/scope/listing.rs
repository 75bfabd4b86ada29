//! Writes a diff the way the model reads it, with a number on every line.

use std::collections::BTreeSet;
use std::fmt::{self, Write};
use std::ops::Range;

use nitless_core::content::MAX_LINE_BYTES;
use nitless_core::{FileChange, Hunk, Line};

use crate::scope::{PromptRules, Scope};

/// How many bytes of a very long line are shown if the line is only context.
const START_BYTES: usize = 200;

/// Consecutive lines of one hunk, or a part of one line.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Piece {
    /// The index of the changed file in [`Scope::files`].
    pub(crate) file: usize,
    pub(crate) hunk: usize,
    pub(crate) lines: Range<usize>,
    /// The byte range within the line, if this piece of the diff is only a part of one long line.
    pub(crate) part: Option<Range<usize>>,
}

impl Piece {
    pub(crate) fn new(file: usize, hunk: usize, lines: Range<usize>) -> Self {
        Self { file, hunk, lines, part: None }
    }

    fn hunk<'s>(&self, scope: &'s Scope) -> &'s Hunk {
        &scope.files[self.file].change.hunks()[self.hunk]
    }

    pub(crate) fn lines<'s>(&self, scope: &'s Scope) -> &'s [Line] {
        &self.hunk(scope).lines[self.lines.clone()]
    }
}

/// The diff text of some pieces for a prompt, with file headers and line numbers. The pieces must be grouped by file.
pub(crate) fn list(pieces: &[Piece], scope: &Scope, rules: &PromptRules) -> String {
    let mut text = String::new();
    for of_file in pieces.chunk_by(|a, b| a.file == b.file) {
        text += &file_header(&scope.files[of_file[0].file].change, rules);
        let mut last_header = String::new();
        for piece in of_file {
            let header = hunk_header(piece.hunk(scope));
            text += if header == last_header { "@@\n" } else { &header };
            last_header = header;
            for line in piece.lines(scope) {
                write!(text, "{}", Numbered(line, piece.part.clone()))
                    .expect("a string takes any text");
            }
        }
    }
    text
}

/// A changed file's path and kind of change, such as a rename, as one line. Control characters are replaced.
pub(crate) fn describe(file: &FileChange) -> String {
    let from = file.old_path.as_ref().map(|old| format!(" from {old}")).unwrap_or_default();
    format!("{} ({}{from})", file.path, file.kind).replace(char::is_control, "\u{fffd}")
}

pub(crate) fn file_header(file: &FileChange, rules: &PromptRules) -> String {
    let sets: BTreeSet<_> = rules.specific_to(&[&file.path]).iter().map(|(set, _)| *set).collect();
    let sets: Vec<_> = sets.iter().map(usize::to_string).collect();
    let suffix =
        if sets.is_empty() { String::new() } else { format!(", rule sets: {}", sets.join(", ")) };
    format!("\n=== {}{suffix}\n", describe(file))
}

pub(crate) fn hunk_header(hunk: &Hunk) -> String {
    let heading = nitless_core::text::shorten(hunk.heading.trim(), 200);
    if heading.is_empty() { "@@\n".into() } else { format!("@@ {heading}\n") }
}

/// Displays a diff line for a prompt, with its `+` or `-` marker, its number and a line break. If a byte range is
/// given, only that part is shown. Without one, a very long line shows only its start.
pub(crate) struct Numbered<'a>(pub(crate) &'a Line, pub(crate) Option<Range<usize>>);

impl fmt::Display for Numbered<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Line { place, text } = self.0;
        let shown = match &self.1 {
            Some(part) => part.clone(),
            None if text.len() > MAX_LINE_BYTES => 0..text.floor_char_boundary(START_BYTES),
            None => 0..text.len(),
        };
        let before = if shown.start > 0 { "…" } else { "" };
        let after = if shown.end < text.len() { "…" } else { "" };
        writeln!(f, "{}{}|{before}{}{after}", place.marker(), place.number(), &text[shown])
    }
}

/// Removes the prefix, such as `+12|`, that a model copied from the diff with each line of some code. Returns `None`
/// unless every line has one.
pub(crate) fn without_gutter(code: &str) -> Option<String> {
    let lines = code.lines().map(|line| {
        let (gutter, text) = line.split_once('|')?;
        gutter.trim_start_matches([' ', '+', '-']).parse::<u32>().ok().map(|_| text)
    });
    Some(lines.collect::<Option<Vec<_>>>()?.join("\n"))
}
