//! Writes the inside of one paragraph so that its text stays text.

use std::mem;
use std::sync::LazyLock;

use regex::Regex;

/// Matches a word that GitHub would act on in a post: a mention, a URL, an issue reference, math, an emoji, or another
/// bot's command. GitHub finds these after Markdown's escapes are gone, so only a code span stops it.
pub(super) static ACTIVE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r"(?xi-u) (?<mention>@) | (?<link>://|www\.)
        | (?<reference>\#|!|gh-|/issues/|/pull/|/discussions/)\d | \$ | :[\w+-]+: | ^/\w",
    )
    .expect("the pattern is valid")
});

/// Builds one paragraph of safe Markdown from untrusted text, escaping whatever would act as syntax.
#[derive(Debug, Default)]
pub(super) struct Inline {
    written: String,
    /// Text that waits to be escaped and added to the paragraph, since the Markdown parser may split a word into
    /// pieces.
    pending: String,
}

impl Inline {
    /// Adds untrusted text to the paragraph, to be escaped. It must hold no line break.
    pub(super) fn text(&mut self, text: &str) {
        self.pending.push_str(text);
    }

    pub(super) fn code(&mut self, code: &str) {
        self.flush();
        self.span(code);
    }

    /// Adds our own Markdown to the paragraph, unescaped: a line break, or the asterisks of italic or bold text.
    pub(super) fn mark(&mut self, mark: &'static str) {
        self.flush();
        self.written.push_str(mark);
    }

    pub(super) fn finish(mut self) -> String {
        self.flush();
        self.written.trim_end().to_owned()
    }

    fn at_line_start(&self) -> bool {
        self.written.is_empty() || self.written.ends_with('\n')
    }

    fn flush(&mut self) {
        let pending = mem::take(&mut self.pending);
        let mut rest = if self.at_line_start() { pending.trim_start() } else { &pending };
        while !rest.is_empty() {
            let (word, after) = split_run(rest, |c| c.is_ascii_graphic());
            let (gap, after) = split_run(after, |c| !c.is_ascii_graphic());
            self.word(word);
            self.written.push_str(gap);
            rest = after;
        }
    }

    fn word(&mut self, word: &str) {
        let (before, rest) = split_run(word, |c| "(\"'".contains(c));
        if !ACTIVE.is_match(rest) {
            return self.escape(word);
        }
        // The sentence's punctuation stays outside the span.
        let closes = if rest.contains('(') { ".,;!?" } else { ".,;!?)\"'" };
        let core = rest.trim_end_matches(|c| closes.contains(c));
        self.escape(before);
        self.span(core);
        self.escape(&rest[core.len()..]);
    }

    fn span(&mut self, code: &str) {
        if self.written.ends_with('`') {
            self.written.push(' ');
        }
        self.written.push_str(&span(code));
    }

    /// Writes an ASCII word with its Markdown syntax escaped. It uses as few escapes as it can, as people also read the
    /// raw Markdown.
    fn escape(&mut self, word: &str) {
        let opens_block = if self.at_line_start() { block_opener(word) } else { None };
        let last_semicolon = word.rfind(';');
        let alphanumeric = |at| word.as_bytes().get(at).is_some_and(u8::is_ascii_alphanumeric);
        for (at, c) in word.char_indices() {
            match c {
                '<' => self.written.push_str("&lt;"),
                '&' if last_semicolon > Some(at) => self.written.push_str("&amp;"),
                '_' if at > 0 && alphanumeric(at - 1) && alphanumeric(at + 1) => {
                    self.written.push(c);
                }
                _ if opens_block == Some(at) || "\\`*_~[]|".contains(c) => {
                    self.written.extend(['\\', c]);
                }
                _ => self.written.push(c),
            }
        }
    }
}

/// The index of the character in `word` that might start a Markdown block, such as a heading, list or quote, if `word`
/// began a line. Only the word's start is examined, so `#tag` counts too.
fn block_opener(word: &str) -> Option<usize> {
    match split_run(word, |c| c.is_ascii_digit()) {
        ("", _) => word.starts_with(['#', '>', '-', '+', '=', ':']).then_some(0),
        (digits, "." | ")") => Some(digits.len()),
        _ => None,
    }
}

fn split_run(text: &str, in_run: impl Fn(char) -> bool) -> (&str, &str) {
    text.split_at(text.find(|c| !in_run(c)).unwrap_or(text.len()))
}

/// A code span that shows exactly `code`, which holds no line break.
pub(super) fn span(code: &str) -> String {
    let ticks = "`".repeat(longest_ticks(code) + 1);
    // A parser takes one space off each end, if both have one and there is more than spaces.
    let spaced = code.starts_with(' ') && code.ends_with(' ') && code.contains(|c| c != ' ');
    let padded = spaced || code.is_empty() || code.starts_with('`') || code.ends_with('`');
    let pad = if padded { " " } else { "" };
    format!("{ticks}{pad}{code}{pad}{ticks}")
}

/// The length of the longest run of backticks.
pub(super) fn longest_ticks(code: &str) -> usize {
    code.split(|c| c != '`').map(str::len).max().unwrap_or(0)
}
