//! Finds a quote in lines of code, whatever the model did to its white space.

use nitless_core::text::without_whitespace;

/// The search for a model's quote stops after this many matches. Such a quote is too common to identify any lines.
const MAX_OCCURRENCES: usize = 1_000;

/// A position in the lines that are searched for a quote: the line's index, and a byte offset in that line.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Position {
    pub(crate) line: usize,
    pub(crate) byte: usize,
}

/// Where a model's quote was found in the code: from its first non-space character to just after its last.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Span {
    pub(crate) start: Position,
    pub(crate) end: Position,
}

/// Where a quote occurs in consecutive `lines`, ignoring white space, up to [`MAX_OCCURRENCES`] times. A match that
/// starts or ends in the middle of a word does not count.
pub(crate) fn occurrences(quote: &str, lines: &[&str]) -> Vec<Span> {
    let needle = without_whitespace(quote);
    let Some(last) = needle.chars().next_back() else { return Vec::new() };
    let (mut haystack, mut starts) = (String::new(), Vec::with_capacity(lines.len()));
    for line in lines {
        starts.push(haystack.len());
        haystack.extend(line.split_whitespace());
    }
    // Offsets only grow, so each search goes on from the last position and its offset.
    let mut reached = (Position { line: 0, byte: 0 }, 0);
    let mut position = |offset: usize| {
        let line = starts.partition_point(|start| *start <= offset) - 1;
        let (from, mut before) =
            if reached.0.line == line { (reached.0.byte, reached.1) } else { (0, starts[line]) };
        let mut visible = lines[line][from..].char_indices().filter(|(_, c)| !c.is_whitespace());
        let (byte, _) = visible.find(|(_, c)| {
            before += c.len_utf8();
            before > offset
        })?;
        reached = (Position { line, byte: from + byte }, offset);
        Some(reached.0)
    };
    let spans = haystack.match_indices(&needle).take(MAX_OCCURRENCES).filter_map(|(at, _)| {
        let (start, end) = (position(at)?, position(at + needle.len() - last.len_utf8())?);
        Some(Span { start, end: Position { byte: end.byte + last.len_utf8(), ..end } })
    });
    spans.filter(|span| !splits_word(lines, span.start) && !splits_word(lines, span.end)).collect()
}

fn splits_word(lines: &[&str], at: Position) -> bool {
    let in_word = |c: char| c.is_ascii_alphanumeric() || c == '_';
    let (before, after) = lines[at.line].split_at(at.byte);
    // In a notebook's JSON, `\n` ends a line of code.
    before.ends_with(in_word) && !before.ends_with("\\n") && after.starts_with(in_word)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(quote: &str, lines: &[&str]) -> Vec<[usize; 4]> {
        let spans = occurrences(quote, lines).into_iter();
        spans.map(|Span { start, end }| [start.line, start.byte, end.line, end.byte]).collect()
    }

    #[test]
    fn white_space_does_not_matter() {
        assert_eq!(found("f(é, b)\r\n", &["", "\tlet x = f(é,", "", "    b);"]), [[1, 9, 3, 6]]);
    }

    #[test]
    fn part_of_a_word_is_not_a_quote() {
        assert_eq!(found("count", &["recount(counts)", "count"]), [[1, 0, 1, 5]]);
    }

    #[test]
    fn a_blank_quote_is_nowhere() {
        assert!(found(" \n", &["a b"]).is_empty());
    }
}
