//! Decodes code that is kept in JSON strings, as in a Jupyter notebook, so that it reads like a file of its own.

use std::ops::Range;

/// Consecutive lines of JSON strings, with escapes such as `\n` decoded, so that they can be searched for secrets.
#[derive(Default)]
pub(super) struct Decoded {
    pub(super) text: String,
    /// Maps offsets in `text` back to the undecoded text: where each piece starts in `text`, and in the original.
    /// Within a piece, bytes map one to one.
    pieces: Vec<(usize, usize)>,
}

impl Decoded {
    /// Converts a byte range in the decoded text to the matching range in the original text, which has the escapes.
    pub(super) fn original(&self, range: &Range<usize>) -> Range<usize> {
        let place = |at: usize| {
            let (start, original) = self.pieces[self.pieces.partition_point(|it| it.0 <= at) - 1];
            original + (at - start)
        };
        place(range.start)..place(range.end)
    }

    /// Decodes the escapes of JSON strings in one line, and appends it. `offset` is where the line starts in the
    /// undecoded text.
    fn push_line(&mut self, line: &str, offset: usize) {
        let mut at = 0;
        while let Some(length) = line[at..].find(['\\', '"']) {
            self.push(&line[at..at + length], offset + at);
            at += length;
            let (decoded, length) = match line.as_bytes()[at..] {
                // One string ends or starts, and the next has other text.
                [b'"', ..] => ("\n", 1),
                [_, b'"', ..] => ("\"", 2),
                [_, b'\\', ..] => ("\\", 2),
                [_, b'n', ..] => ("\n", 2),
                [_, b'r' | b't', ..] => (" ", 2),
                _ => ("\\", 1),
            };
            self.push(decoded, offset + at);
            at += length;
        }
        self.push(&line[at..], offset + at);
        if !self.text.ends_with('\n') {
            self.push("\n", offset + line.len());
        }
    }

    fn push(&mut self, piece: &str, original: usize) {
        self.pieces.push((self.text.len(), original));
        self.text.push_str(piece);
    }
}

/// Finds the groups of consecutive lines that end in a JSON string with escapes, as a Jupyter notebook's do, and
/// decodes each group.
pub(super) fn decode(text: &str) -> Vec<Decoded> {
    let (mut runs, mut run, mut offset) = (Vec::new(), Decoded::default(), 0);
    if !text.contains('\\') {
        return runs;
    }
    for line in text.split_inclusive('\n') {
        let open = line.trim_end_matches([',', '}', ']', ' ', '\r', '\n']).strip_suffix('"');
        // A notebook's line is a string and nothing else. The last of a cell has no `\n`.
        let content = open.and_then(|it| it.trim_start().strip_prefix('"'));
        match open {
            Some(open) if open.contains('\\') || content.is_some() && !run.text.is_empty() => {
                let content = content.unwrap_or(open);
                run.push_line(content, offset + open.len() - content.len());
            }
            _ if run.text.is_empty() => {}
            _ => runs.push(std::mem::take(&mut run)),
        }
        offset += line.len();
    }
    runs.extend((!run.text.is_empty()).then_some(run));
    runs
}
