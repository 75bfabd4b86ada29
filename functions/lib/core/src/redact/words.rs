//! Splits names into words.

/// A fixed set of words for detecting secrets, stored as one lower-case string with spaces between them.
#[derive(Clone, Copy)]
pub(super) struct WordList {
    words: &'static str,
    /// The [`filter_bit`]s of all words in the list, combined. A word whose bit is not set needs no search.
    filter: u128,
}

impl WordList {
    pub(super) const fn new(words: &'static str) -> Self {
        let bytes = words.as_bytes();
        let mut filter = 0;
        let mut start = 0;
        let mut end = 0;
        while end < bytes.len() {
            end += 1;
            if end == bytes.len() || bytes[end] == b' ' {
                filter |= filter_bit(bytes[start], end - start);
                start = end + 1;
            }
        }
        Self { words, filter }
    }

    /// Whether `word` is in the list, ignoring upper and lower case.
    pub(super) fn has(self, word: &str) -> bool {
        let mut list = self.words.as_bytes().split(|byte| *byte == b' ');
        word.bytes().next().is_some_and(|first| self.filter & filter_bit(first, word.len()) != 0)
            && list.any(|it| it.eq_ignore_ascii_case(word.as_bytes()))
    }

    /// Whether any word of the identifier `name`, such as `key` in `apiKey`, is in the list.
    pub(super) fn has_part_of(self, name: &str) -> bool {
        parts(name).any(|part| self.has(part))
    }
}

/// The bit in a [`WordList`]'s quick filter that stands for all words with this first letter and length.
const fn filter_bit(first: u8, length: usize) -> u128 {
    1 << (((first & 31) as usize + length * 27) % 128)
}

pub(super) fn is_number(part: &str) -> bool {
    part.bytes().all(|byte| byte.is_ascii_digit())
}

/// Splits an identifier into its ASCII words and numbers: `parseHTTPDate2` gives `parse`, `HTTP`, `Date` and `2`.
pub(super) fn parts(name: &str) -> impl Iterator<Item = &str> {
    let bytes = name.as_bytes();
    let mut at = 0;
    std::iter::from_fn(move || {
        let run = |from: usize, class: fn(&u8) -> bool| {
            from + bytes[from..].iter().take_while(|byte| class(byte)).count()
        };
        let start = run(at, |byte| !byte.is_ascii_alphanumeric());
        at = if bytes.get(start)?.is_ascii_digit() {
            run(start, u8::is_ascii_digit)
        } else {
            let capitals = run(start, u8::is_ascii_uppercase);
            let end = run(capitals, u8::is_ascii_lowercase);
            // The last of several capitals starts the next word.
            if capitals - start > 1 && end > capitals { capitals - 1 } else { end }
        };
        Some(&name[start..at])
    })
}
