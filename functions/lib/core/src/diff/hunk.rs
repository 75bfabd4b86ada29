//! Reads hunks by their counts.

use std::ops::Range;

use super::{Cursor, DiffError};
use crate::change::{Hunk, Line, Place};

pub(super) const HEADER: &str = "@@ -";
pub(super) const EXPECTED: &str = "expected a hunk header such as `@@ -1,3 +1,4 @@`";

/// The start of a diff's line `\ No newline at end of file`. The rest of that line may be translated.
const NO_NEWLINE: &str = "\\";

/// Parses the hunks of one file, from the cursor's position in the diff. Fails if they overlap or are out of order.
pub(super) fn read_all(cursor: &mut Cursor<'_>) -> Result<Vec<Hunk>, DiffError> {
    let mut hunks = Vec::new();
    let (mut old_end, mut new_end) = (0, 0);
    cursor.skip_blank_lines();
    while let Some(line) = cursor.peek().and_then(|line| line.strip_prefix(HEADER)) {
        let header = Header::parse(line).ok_or_else(|| cursor.error(EXPECTED))?;
        for (lines, end) in [(&header.old, &mut old_end), (&header.new, &mut new_end)] {
            if !lines.is_empty() {
                if lines.start < *end {
                    return Err(cursor.error("this hunk starts before the last one ends"));
                }
                *end = lines.end;
            }
        }
        hunks.push(read(header, cursor)?);
    }
    Ok(hunks)
}

/// A hunk's parsed `@@` line: its line numbers in the old and the new file, and the text after them.
struct Header<'a> {
    old: Range<u32>,
    new: Range<u32>,
    heading: &'a str,
}

impl<'a> Header<'a> {
    fn parse(line: &'a str) -> Option<Self> {
        let (ranges, heading) = line.split_once(" @@")?;
        let (old, new) = ranges.split_once(" +")?;
        Some(Self { old: range(old)?, new: range(new)?, heading: heading.trim() })
    }
}

fn range(text: &str) -> Option<Range<u32>> {
    let (start, count) = text.split_once(',').unwrap_or((text, "1"));
    let (start, count): (u32, u32) = (start.parse().ok()?, count.parse().ok()?);
    (start > 0 || count == 0).then_some(start..start.checked_add(count)?)
}

fn read(header: Header<'_>, cursor: &mut Cursor<'_>) -> Result<Hunk, DiffError> {
    let Header { mut old, mut new, heading } = header;
    let start = cursor.line_number;
    let mismatch = |cursor: &Cursor<'_>, how: &str| {
        cursor.error(format!("the hunk at line {start} has {how} lines than its header counts"))
    };
    cursor.advance();

    let mut lines = Vec::new();
    while !(old.is_empty() && new.is_empty()) {
        let mut text = cursor.peek().ok_or_else(|| mismatch(cursor, "fewer"))?.chars();
        let place = match text.next() {
            // Editors and mail programs strip the space from an empty line of context.
            Some(' ') | None => {
                old.next().zip(new.next()).map(|(old, new)| Place::Context { old, new })
            }
            Some('-') => old.next().map(Place::Deleted),
            Some('+') => new.next().map(Place::Added),
            Some(_) => return Err(mismatch(cursor, "fewer")),
        };
        let place = place.ok_or_else(|| mismatch(cursor, "other"))?;
        lines.push(Line { place, text: text.as_str().to_owned() });
        cursor.advance();
        cursor.take(NO_NEWLINE);
    }

    cursor.skip_blank_lines();
    if is_left_over(cursor) {
        return Err(mismatch(cursor, "more"));
    }
    Ok(Hunk { heading: heading.to_owned(), lines })
}

/// Whether the diff line after a complete hunk still looks like a hunk's line. That is an error, since the line would
/// otherwise be skipped silently.
fn is_left_over(cursor: &Cursor<'_>) -> bool {
    cursor.peek().is_some_and(|line| {
        let is_mail_signature = line.trim_end() == "--";
        let is_next_file = super::names::labels(&mut cursor.clone()).is_some();
        line.starts_with([' ', '+', '-']) && !is_mail_signature && !is_next_file
    })
}
