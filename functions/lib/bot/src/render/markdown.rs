//! Turns text that anyone may have written into Markdown that does nothing but show it.
//!
//! Each function bounds the size of its result, and cuts its input before parsing it, so a cut
//! never falls inside a fence or a span of the output.

mod blocks;
mod disabled;
mod inline;

use std::borrow::Cow;
use std::fmt::Display;
use std::sync::LazyLock;

use askama::Template;
use askama::filters::Safe;
use jiff::Timestamp;
use nitless_core::RepoPath;
use pulldown_cmark::{Event, Parser};
use regex::{Captures, Regex};
use url::Url;

pub use self::disabled::{DisabledSyntax, disabled_syntax};
use self::inline::Inline;

/// Markdown that is safe to post: the only thing that a `.md` template can print.
pub(super) type Markdown = Safe<String>;

/// The type that `askama.toml` names as the escaper of `.md` templates. It does not implement
/// [`askama::filters::Escaper`] on purpose, so a template that prints anything but [`Markdown`] does not compile.
pub(super) struct Refuse;

/// Untrusted text that is rendered as one line or one code span is cut to this many bytes.
const LINE_BYTES: usize = 2_000;
/// The most bytes in one rendered passage of prose or one code block. Three fit in a comment, with room to spare.
const PASSAGE_BYTES: usize = 16_000;

/// Renders one of our own Markdown templates.
pub(super) fn fill(template: &impl Template) -> Markdown {
    Safe(template.render().expect("our templates print only strings"))
}

/// Renders untrusted text as one line of safe Markdown. Its code spans stay, and all other Markdown syntax is escaped.
pub(super) fn line(text: impl Display) -> Markdown {
    let text = mask(&visible(&text.to_string(), LINE_BYTES).replace('\n', " "));
    let mut inline = Inline::default();
    let mut done = 0;
    for (event, range) in Parser::new(&text).into_offset_iter() {
        if let Event::Code(code) = event {
            inline.text(&unmask(&text[done..range.start]));
            inline.code(&unmask(&code));
            done = range.end;
        }
    }
    inline.text(&unmask(&text[done..]));
    Safe(inline.finish())
}

/// Renders untrusted Markdown with its paragraphs, lists, emphasis and code. A heading becomes a paragraph, a
/// horizontal rule is dropped, and other syntax, such as a link or HTML, shows as text. Long text is cut.
pub(super) fn prose(text: &str) -> Markdown {
    // Escapes and indentation make the output longer than the input, by no fixed factor.
    let mut limit = PASSAGE_BYTES;
    loop {
        let passage = blocks::rewrite(&mask(&visible(text, limit)));
        if passage.len() <= PASSAGE_BYTES {
            return Safe(passage);
        }
        limit /= 2;
    }
}

/// Renders untrusted text, such as a path or a name, as a Markdown code span.
pub(super) fn code(text: impl Display) -> Markdown {
    Safe(inline::span(&visible(&text.to_string().replace('\n', "\\n"), LINE_BYTES)))
}

/// Renders the first 12 names as code spans, separated by commas, with "…" if there are more.
pub(super) fn names(names: &[String]) -> Markdown {
    const MOST: usize = 12;
    let first = names.iter().take(MOST).map(|name| code(cut(name, 200)).0);
    Safe(first.chain((names.len() > MOST).then(|| "…".into())).collect::<Vec<_>>().join(", "))
}

/// A Mermaid block for GitHub to draw. `None` if it cannot be shown exactly, for example because it is too long.
pub(super) fn diagram(mermaid: &str) -> Option<Markdown> {
    exact("mermaid", mermaid)
}

/// Renders text as a Markdown code block with no highlighting, for the reader to copy.
pub(super) fn block(text: &str) -> Markdown {
    Safe(blocks::fence("text", &visible(text, PASSAGE_BYTES)))
}

/// Renders a fix's new lines as a code block, for the reader to copy. `None` if they cannot be shown exactly, for
/// example because they are too long, or hold hidden characters or carriage returns.
pub(super) fn replacement(path: &RepoPath, lines: &str) -> Option<Markdown> {
    exact(language_of(path), lines)
}

/// Renders a whole file as a code block, which may fill most of a comment. `None` if it cannot be shown exactly, for
/// example because it is too long, or holds hidden characters or carriage returns.
pub(super) fn file(path: &RepoPath, lines: &str) -> Option<Markdown> {
    (visible(lines, 3 * PASSAGE_BYTES) == lines)
        .then(|| Safe(blocks::fence(language_of(path), lines)))
}

fn language_of(path: &RepoPath) -> &'static str {
    blocks::highlighting(path.file_name().rsplit('.').next().unwrap_or_default())
}

/// Renders lines as a `suggestion` block, which GitHub offers to commit. `None` if they cannot be shown exactly, for
/// example because they are too long, or hold hidden characters or carriage returns.
pub(super) fn suggestion(lines: &str) -> Option<Markdown> {
    exact("suggestion", lines)
}

fn exact(info: &str, lines: &str) -> Option<Markdown> {
    (visible(lines, PASSAGE_BYTES) == lines).then(|| Safe(blocks::fence(info, lines)))
}

/// Escapes a URL from the forge, for use as the target of a Markdown link.
pub(super) fn target(url: &Url) -> Markdown {
    let url = url.as_str().replace('(', "%28").replace(')', "%29").replace('\\', "%5C");
    Safe(url.replace('&', "&amp;"))
}

/// Renders Markdown as one item of a bulleted list, with its later lines indented.
pub(super) fn item(Safe(content): &Markdown) -> Markdown {
    Safe(blocks::indent_lines("- ", "  ", content))
}

/// Formats a time for a post, such as "14:05 UTC on 3 May".
pub(super) fn time(at: &Timestamp) -> Markdown {
    Safe(at.strftime("%H:%M UTC on %-d %B").to_string())
}

/// A number, with commas between its thousands.
pub(super) fn number(number: usize) -> Markdown {
    Safe(match number {
        0..1000 => number.to_string(),
        _ => format!("{},{:03}", self::number(number / 1000), number % 1000),
    })
}

/// A number and a noun whose plural ends in "s", such as "3 files".
pub(super) fn count(count: usize, noun: &'static str) -> Markdown {
    Safe(format!("{} {noun}{}", number(count), if count == 1 { "" } else { "s" }))
}

/// Cuts a text to `limit` bytes, and escapes the characters that hide or reorder others.
///
/// A very long run of backticks is shortened too: GitHub's parser knows no code span delimited by
/// more than 80, and lets 255 close any fence.
fn visible(text: &str, limit: usize) -> String {
    static HIDDEN: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(
            r"(?x) (?<ticks>`{64})`+ | [\p{Cc}--\n\t] | [\u{2028}-\u{202E}\u{2066}-\u{2069}]
            | [\u{E0000}-\u{E007F}]",
        )
        .expect("the pattern is valid")
    });
    let text = cut(text, limit).replace("\r\n", "\n");
    let text = HIDDEN.replace_all(&text, |found: &Captures<'_>| match found.name("ticks") {
        Some(ticks) => format!("{}…", ticks.as_str()),
        None => found[0].escape_default().to_string(),
    });
    cut(&text, limit).into_owned()
}

fn cut(text: &str, limit: usize) -> Cow<'_, str> {
    const MARK: &str = "… (cut short)";
    if text.len() <= limit {
        return text.into();
    }
    let end = text.floor_char_boundary(limit.saturating_sub(MARK.len()));
    format!("{}{MARK}", &text[..end]).into()
}

/// Pairs each character that starts a Markdown link, definition, HTML tag, entity, escape or quote with a control
/// character that replaces it during parsing. So `Vec<T>`, `a[i](x)`, `&amp;` and `\.` stay plain text, as a reviewer
/// of code means them. [`visible`] has already removed these control characters from the text.
const MASKS: [(char, char); 5] =
    [('[', '\x01'), ('<', '\x02'), ('&', '\x03'), ('\\', '\x04'), ('>', '\x05')];

fn mask(text: &str) -> String {
    swap(text, MASKS)
}

fn unmask(text: &str) -> String {
    swap(text, MASKS.map(|(real, mask)| (mask, real)))
}

fn swap(text: &str, pairs: [(char, char); 5]) -> String {
    let swap = |c| pairs.iter().find(|(from, _)| *from == c).map_or(c, |(_, to)| *to);
    text.chars().map(swap).collect()
}

#[cfg(test)]
mod tests;
