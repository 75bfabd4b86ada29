//! Replaces some lines of a file, and keeps every other byte.

use std::ops::RangeInclusive;

/// An edit of a text file: a range of whole lines, and the text that replaces them.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Edit<'a> {
    /// The lines to replace, counted from 1.
    pub lines: RangeInclusive<u32>,
    /// The new lines, with LF between them and none at the end. It is empty for a deletion.
    pub text: &'a str,
}

/// Why a set of line edits cannot be applied to a text file.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Conflict {
    /// Two edits both replace the line with this number.
    #[error("two edits overlap at line {0}")]
    Overlap(u32),
    /// An edit includes this line, which the file does not have.
    #[error("it has no line {0}")]
    NoSuchLine(u32),
}

/// Applies edits to a text. New lines get the line ending of the lines that they replace.
pub fn apply(text: &str, mut edits: Vec<Edit<'_>>) -> Result<String, Conflict> {
    edits.sort_by_key(|edit| *edit.lines.start());
    edits.dedup();
    let body = text.trim_start_matches('\u{feff}');
    let lines: Vec<_> = body.split_inclusive('\n').collect();
    let mut edited = text[..text.len() - body.len()].to_owned();
    let mut done = 0;
    for Edit { lines: range, text } in edits {
        let (first, last) = range.into_inner();
        let start = (first as usize).checked_sub(1).ok_or(Conflict::NoSuchLine(first))?;
        let old = lines.get(start..last as usize).and_then(<[_]>::last);
        let old = old.ok_or(Conflict::NoSuchLine(last))?;
        edited.extend(lines.get(done..start).ok_or(Conflict::Overlap(first))?.iter().copied());
        // A file's last line may have no ending, so an earlier line's is used.
        let between = lines[..=start].iter().map(|line| ending(line)).rfind(|it| !it.is_empty());
        // A diff shows the byte order mark as part of the first line, and the file's own mark has been kept.
        let text = if start == 0 { text.trim_start_matches('\u{feff}') } else { text };
        if !text.is_empty() {
            edited.extend([&text.replace('\n', between.unwrap_or("\n")), ending(old)]);
        }
        done = last as usize;
    }
    edited.extend(lines[done..].iter().copied());
    Ok(edited)
}

fn ending(line: &str) -> &'static str {
    ["\r\n", "\n"].into_iter().find(|ending| line.ends_with(ending)).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn edited(text: &str, edits: &[(u32, u32, &str)]) -> Result<String, Conflict> {
        let edits = edits.iter().map(|&(first, last, text)| Edit { lines: first..=last, text });
        apply(text, edits.collect())
    }

    #[test]
    fn endings_and_a_byte_order_mark_are_kept() {
        for (text, edit, expected) in [
            ("a\nb\nc\n", (2, 2, "x\ny"), "a\nx\ny\nc\n"),
            ("a\r\nb\r\nc\r\n", (1, 2, "x\ny"), "x\r\ny\r\nc\r\n"),
            ("a\r\nb", (2, 2, "x\ny"), "a\r\nx\r\ny"),
            ("a\nb\r\nc\n", (2, 2, "x\ny"), "a\nx\r\ny\r\nc\n"),
            ("\u{feff}a\nb\n", (1, 1, "x"), "\u{feff}x\nb\n"),
            ("\u{feff}a\n", (1, 1, "\u{feff}x"), "\u{feff}x\n"),
            ("a\nb\nc\n", (1, 2, ""), "c\n"),
        ] {
            assert_eq!(edited(text, &[edit]).as_deref(), Ok(expected));
        }
    }

    #[test]
    fn edits_use_the_original_line_numbers() {
        let edits = [(3, 3, "z"), (1, 1, "x\ny"), (3, 3, "z")];
        assert_eq!(edited("a\nb\nc\n", &edits).as_deref(), Ok("x\ny\nb\nz\n"));
    }

    #[test]
    fn conflicting_edits_are_refused() {
        assert_eq!(edited("a\nb\nc\n", &[(2, 3, "x"), (1, 2, "y")]), Err(Conflict::Overlap(2)));
        assert_eq!(edited("a\n", &[(1, 2, "x")]), Err(Conflict::NoSuchLine(2)));
    }
}
