//! Separates the cells of a Jupyter notebook from its outputs, line by line.
//!
//! The whole file is parsed, because indentation alone could make code look like an output. A file that does
//! not parse is read as ordinary text.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::change::{Content, FileChange, Hunk, Line, Place, Side};

/// The `heading` of a hunk that is in a Markdown or raw cell of a Jupyter notebook.
pub const TEXT_CELL: &str = "a text cell";

/// What one line of a notebook's file holds.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum LineKind {
    /// One line of a notebook cell's source, without its JSON quoting.
    Source { text: String, cell_type: String },
    /// A notebook line that the model is not shown: a cell's output or attachment, an ID or execution count, or only
    /// JSON punctuation.
    Hidden,
    /// Any other line of a notebook's JSON, such as a cell's type. The model is shown it unchanged.
    Other,
}

/// The kind of each line of one version of a notebook.
#[derive(Default)]
pub(super) struct Layout {
    lines: Vec<LineKind>,
    /// The numbers of the lines, in a notebook's file, that hold source of a code cell.
    code: HashSet<u32>,
}

#[derive(Deserialize)]
struct Notebook<'a> {
    #[serde(borrow)]
    cells: Vec<Cell<'a>>,
    #[serde(borrow, default)]
    metadata: Metadata<'a>,
}

#[derive(Deserialize, Default)]
struct Metadata<'a> {
    /// The saved state of a Jupyter notebook's interactive widgets. Like an output, it is not shown to the model.
    #[serde(borrow)]
    widgets: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Cell<'a> {
    #[serde(default, rename = "cell_type")]
    kind: String,
    #[serde(borrow)]
    source: Option<&'a RawValue>,
    #[serde(borrow)]
    outputs: Option<&'a RawValue>,
    #[serde(borrow)]
    attachments: Option<&'a RawValue>,
}

impl Layout {
    pub(super) fn of(text: &str) -> Option<Self> {
        let Notebook { cells, metadata } = serde_json::from_str(text).ok()?;
        let span = |value: &RawValue| {
            let start = value.get().as_ptr().addr() - text.as_ptr().addr();
            start..start + value.get().len()
        };
        // Each span has its cell's type if it is source, and none if it is not shown.
        let mut spans: Vec<(Range<usize>, Option<&str>)> = Vec::new();
        spans.extend(metadata.widgets.map(|value| (span(value), None)));
        for Cell { kind, source, outputs, attachments } in &cells {
            spans.extend(source.map(|value| (span(value), Some(kind.as_str()))));
            spans.extend(outputs.iter().chain(attachments).map(|value| (span(value), None)));
        }
        spans.sort_by_key(|(span, _)| span.start);

        let (mut layout, mut offset) = (Self::default(), 0);
        let code: Vec<_> = spans.iter().filter(|(_, kind)| *kind == Some("code")).collect();
        for (number, line) in (1..).zip(text.split_inclusive('\n')) {
            let content = line.trim().trim_end_matches(',');
            let start = offset + line.len() - line.trim_start().len();
            offset += line.len();
            let enclosing = spans.get(spans.partition_point(|(span, _)| span.end <= start));
            let enclosing = enclosing
                .filter(|(span, _)| span.start <= start && start + content.len() <= span.end);
            let kind = match enclosing {
                Some((_, None)) => LineKind::Hidden,
                _ if is_structure(content) => LineKind::Hidden,
                Some((_, Some(cell_type))) => source_line(content, cell_type),
                None => LineKind::Other,
            };
            let next_code = code.get(code.partition_point(|(span, _)| span.end <= start));
            if kind != LineKind::Hidden && next_code.is_some_and(|(span, _)| span.start < offset) {
                layout.code.insert(number);
            }
            layout.lines.push(kind);
        }
        Some(layout)
    }

    pub(super) fn line(&self, number: u32) -> &LineKind {
        let index = (number as usize).checked_sub(1);
        index.and_then(|index| self.lines.get(index)).unwrap_or(&LineKind::Other)
    }
}

fn source_line(json: &str, cell_type: &str) -> LineKind {
    let text = serde_json::from_str::<String>(json);
    match text.as_deref().map(|it| it.trim_end_matches(['\r', '\n'])) {
        Ok(text) if !text.contains('\n') => {
            LineKind::Source { text: text.to_owned(), cell_type: cell_type.to_owned() }
        }
        _ => LineKind::Other,
    }
}

/// Whether a line of a notebook's JSON holds only brackets, or a field such as `execution_count` that says nothing
/// about the code.
fn is_structure(content: &str) -> bool {
    let is_brackets = |text: &str| text.chars().all(|c| "[]{}, ".contains(c));
    let is_word = |text: &str| {
        text.trim().trim_matches('"').chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
    };
    match content.split_once(':') {
        Some((r#""execution_count""# | r#""id""# | r#""outputId""#, value)) => is_word(value),
        Some((r#""source""# | r#""outputs""# | r#""metadata""# | r#""attachments""#, value)) => {
            is_brackets(value)
        }
        _ => is_brackets(content),
    }
}

/// The [`Layout`] of a changed Jupyter notebook, before and after the change.
pub struct NotebookChange {
    old: Layout,
    new: Layout,
    /// The unchanged notebook lines that are in a code cell now but were not before: their text, by new line number.
    became_code: BTreeMap<u32, String>,
}

impl NotebookChange {
    /// Parses both versions of a Jupyter notebook, to find the lines that prompts leave out, such as cell outputs.
    /// `head` is the new text: empty if deleted, `None` to take it from the diff. Returns `None` if the notebook must
    /// be read as plain text, as when it does not parse or an unchanged line of output becomes part of a cell.
    pub fn of(file: &FileChange, head: Option<&str>) -> Option<Self> {
        let layout =
            |text: &str| if text.is_empty() { Some(Layout::default()) } else { Layout::of(text) };
        let head = head.map_or_else(|| new_lines_of(file), str::to_owned);
        let old = layout(&old_version(file, &head)?)?;
        let new = layout(&head)?;
        let places: HashSet<_> = file.lines().map(|line| line.place).collect();
        let old_numbers = (1..).filter(|number| !places.contains(&Place::Deleted(*number)));
        let unchanged =
            (1..).zip(head.lines()).filter(|(number, _)| !places.contains(&Place::Added(*number)));
        let became_code = unchanged
            .zip(old_numbers)
            .filter(|((now, _), before)| new.code.contains(now) && !old.code.contains(before))
            .map(|((number, text), _)| (number, text.to_owned()))
            .collect();
        let this = Self { old, new, became_code };
        // An edit of the brackets can turn an output into code without touching its line.
        let is_uncovered = |place: Place| {
            matches!(place, Place::Context { old, new }
                if *this.old.line(old) == LineKind::Hidden && *this.new.line(new) != LineKind::Hidden)
        };
        let count =
            |layout: &Layout| layout.lines.iter().filter(|it| **it != LineKind::Hidden).count();
        let shown = |on: fn(Place) -> bool| {
            let places = file.lines().map(|line| line.place).filter(|place| on(*place));
            places.filter(|place| *this.kind(*place) != LineKind::Hidden).count()
        };
        let unchanged_before = count(&this.old) - shown(|it| matches!(it, Place::Deleted(_)));
        let unchanged_after = count(&this.new) - shown(|it| matches!(it, Place::Added(_)));
        let is_consistent = unchanged_before == unchanged_after
            && !file.lines().any(|line| is_uncovered(line.place));
        is_consistent.then_some(this)
    }

    fn kind(&self, place: Place) -> &LineKind {
        match place.on(Side::New) {
            Some(number) => self.new.line(number),
            None => self.old.line(place.number()),
        }
    }

    /// Whether a notebook line is itself unchanged, but is in a code cell now and was not before.
    pub fn has_become_code(&self, new_number: u32) -> bool {
        self.became_code.contains_key(&new_number)
    }

    /// Adds hunks that show, as added lines, the unchanged notebook lines whose cell has become a code cell. If any is
    /// outside the forge's diff, the file stops being `commentable`, since a forge accepts no comment there.
    pub fn add_new_code(&self, file: &mut FileChange) {
        let in_diff = file.lines().filter_map(|line| line.place.on(Side::New));
        file.commentable &= in_diff.filter(|number| self.has_become_code(*number)).count()
            == self.became_code.len();
        let Content::Text(hunks) = &mut file.content else { return };
        let added = |(number, text): (&u32, &String)| Line {
            place: Place::Added(*number),
            text: text.clone(),
        };
        let lines: Vec<_> = self.became_code.iter().map(added).collect();
        let runs = lines.chunk_by(|a, b| a.place.number() + 1 == b.place.number());
        hunks.extend(runs.map(|lines| Hunk { heading: String::new(), lines: lines.to_vec() }));
    }

    /// Replaces each line of a notebook cell's source in `hunks` with its plain text, without the JSON quoting.
    pub fn unquote(&self, hunks: &mut [Hunk]) {
        for line in hunks.iter_mut().flat_map(|hunk| &mut hunk.lines) {
            if let LineKind::Source { text, .. } = self.kind(line.place) {
                line.text.clone_from(text);
            }
        }
    }

    /// Whether a line of the notebook is [`LineKind::Hidden`], as a cell's output and JSON punctuation are.
    pub fn hides(&self, place: Place) -> bool {
        *self.kind(place) == LineKind::Hidden
    }

    /// Removes a notebook's [`LineKind::Hidden`] lines from `hunks`, except those in `kept`, and splits the hunks
    /// there. It also removes context lines that have moved into a code cell, and any new hunk with no changed line.
    pub fn without_hidden(&self, hunks: &[Hunk], kept: &HashSet<Place>) -> Vec<Hunk> {
        let is_left_out = |line: &Line| match line.place {
            // `add_new_code` has put this line in a hunk of its own.
            Place::Context { new, .. } if self.has_become_code(new) => true,
            place => self.hides(place) && !kept.contains(&place),
        };
        let runs = hunks.iter().flat_map(|hunk| hunk.lines.split(is_left_out));
        let hunk = |lines: &[Line]| {
            let heading = match self.kind(lines[0].place) {
                LineKind::Source { cell_type, .. } if cell_type == "code" => "a code cell",
                LineKind::Source { .. } => TEXT_CELL,
                LineKind::Hidden | LineKind::Other => "",
            };
            Hunk { heading: heading.into(), lines: lines.to_vec() }
        };
        runs.filter(|lines| lines.iter().any(|line| line.place.is_changed())).map(hunk).collect()
    }
}

/// Joins the added and unchanged lines of a file's hunks. This is the whole new file only if the hunks cover all of it,
/// as for an added file.
fn new_lines_of(file: &FileChange) -> String {
    let lines = file.lines().filter(|line| line.place.on(Side::New).is_some());
    lines.flat_map(|line| [line.text.as_str(), "\n"]).collect()
}

/// Rebuilds a file's old text from its diff and `head`, its new text. `None` if the two do not agree.
fn old_version(file: &FileChange, head: &str) -> Option<String> {
    let mut unread = head.lines();
    let (mut old, mut new_number) = (Vec::new(), 0);
    for line in file.lines() {
        let unchanged = match line.place {
            Place::Deleted(number) => (number as usize).checked_sub(old.len() + 1)?,
            place => (place.number() as usize).checked_sub(new_number + 1)?,
        };
        old.extend(unread.by_ref().take(unchanged));
        new_number += unchanged;
        if line.place.on(Side::New).is_some() {
            new_number += 1;
            if unread.next()? != line.text {
                return None;
            }
        }
        if line.place.on(Side::Old).is_some() {
            old.push(&line.text);
        }
    }
    Some(old.into_iter().chain(unread).collect::<Vec<_>>().join("\n"))
}
