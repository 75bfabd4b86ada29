//! Finds the parts of a text that have a word long enough to be a token. Token detectors skip the rest.

use std::ops::Range;

use super::Mark;

/// How many bytes before a long word (a possible access token) are also searched for secrets. It leaves room for
/// `aws_secret_access_key = "`.
const LEAD_BYTES: usize = 48;
/// How many bytes after a long word (a possible access token) are also searched for secrets.
const TAIL_BYTES: usize = 8;

/// The parts of a text that may hold an access token: each word that is long enough, with a little text around it.
pub(super) struct LongWords<'t> {
    text: &'t str,
    pub(super) spans: Vec<Range<usize>>,
}

impl<'t> LongWords<'t> {
    /// Finds the parts of `text` that may hold an access token: the words of at least `length` bytes.
    pub(super) fn of(text: &'t str, length: usize) -> Self {
        let bytes = text.as_bytes();
        let mut spans = Vec::<Range<usize>>::new();
        let mut start = 0;
        // Reading each window from its end lets one space rule out all of it.
        while let Some(window) = bytes.get(start..start + length) {
            if let Some(gap) = window.iter().rposition(|byte| !is_word_byte(*byte)) {
                start += gap + 1;
                continue;
            }
            let end = start + bytes[start..].iter().take_while(|byte| is_word_byte(**byte)).count();
            let from = text.floor_char_boundary(start.saturating_sub(LEAD_BYTES));
            let to = text.ceil_char_boundary(end + TAIL_BYTES);
            match spans.last_mut() {
                Some(last) if from <= last.end => last.end = to,
                _ => spans.push(from..to),
            }
            start = end;
        }
        Self { text, spans }
    }

    /// Runs the secret detector `find` only on the parts of the text that may hold an access token. The marks that it
    /// returns have offsets in the whole text.
    pub(super) fn search<M: IntoIterator<Item = Mark>>(
        &self,
        find: impl Fn(&'t str) -> M,
    ) -> impl Iterator<Item = Mark> {
        self.spans.iter().flat_map(move |span| {
            find(&self.text[span.clone()]).into_iter().map(move |mark| Mark {
                range: span.start + mark.range.start..span.start + mark.range.end,
                ..mark
            })
        })
    }
}

fn is_word_byte(byte: u8) -> bool {
    // A table is several times faster here than comparisons.
    const TABLE: [bool; 256] = {
        let (mut table, mut byte) = ([false; 256], 0_u8);
        while byte < 128 {
            table[byte as usize] = byte.is_ascii_alphanumeric()
                || matches!(byte, b'_' | b'-' | b'.' | b'/' | b'+' | b'~' | b'=' | b'\\' | b'@');
            byte += 1;
        }
        table
    };
    TABLE[usize::from(byte)]
}
