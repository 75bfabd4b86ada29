//! Finds where a literal ends, without knowing the language that it is written in.

use std::ops::Range;

use super::looks;
use super::names::{MAX_NAME_BYTES, is_name_byte};
use super::words::WordList;

/// How many bytes of a literal are read to judge whether it is a secret. The limit keeps the time linear.
const MAX_LITERAL_BYTES: usize = 256;

/// The length of the shortest literal that can count as a secret. Shorter ones are ignored.
pub(super) const MIN_BYTES: usize = 6;

/// Short field names, such as `uid` in `…;uid=…`, that the search for secrets must not take for random text.
const SHORT_FIELDS: WordList = WordList::new("ssl tls uid url sig key pwd dbname");

pub(super) const XML_QUOTE: &str = "&quot;";
pub(super) const QUOTES: [char; 3] = ['"', '\'', '`'];

/// The position of a value, quoted or not, in a text that is searched for secrets.
pub(super) struct Literal {
    /// The byte range of the value in the searched text, without its quotes.
    pub(super) range: Range<usize>,
    /// Where the text after the value starts, past its quotes or the punctuation that closes it.
    pub(super) end: usize,
    /// Whether the value is in quotes or between XML tags, and so is data. An unquoted value may be code instead.
    pub(super) quoted: bool,
}

/// The rest of the line from `at`, up to [`MAX_LITERAL_BYTES`].
fn line_from(text: &str, at: usize) -> &str {
    let window = &text[at..text.floor_char_boundary(at + MAX_LITERAL_BYTES)];
    window.split('\n').next().unwrap_or(window)
}

/// The length in bytes of the line break at the start of `text`, real or escaped (`\n`). `None` if there is none.
pub(super) fn line_break(text: &str) -> Option<usize> {
    match text.as_bytes() {
        [b'\n', ..] => Some(1),
        [b'\\', b'n', ..] => Some(2),
        [b'\\', b'\\', b'n', ..] => Some(3),
        [b'\\', b'r', b'\\', b'n', ..] => Some(4),
        _ => None,
    }
}

/// Reads the string that opens at offset `at`; `None` if, for example, it does not close soon on that line. In a string
/// within a string, as in a Jupyter notebook, the quotes have backslashes before them.
pub(super) fn quoted(text: &str, at: usize) -> Option<Literal> {
    if let Some(inside) = text[at..].strip_prefix(XML_QUOTE) {
        let start = text.len() - inside.len();
        let end = start + line_from(text, start).find(XML_QUOTE)?;
        return Some(Literal { range: start..end, end: end + XML_QUOTE.len(), quoted: true });
    }
    let escapes = text[at..].bytes().take(8).take_while(|byte| *byte == b'\\').count();
    let quote = text[at + escapes..].chars().next().filter(|c| QUOTES.contains(c))?;
    let opener = &text[at..=at + escapes];
    let is_triple =
        text[at + opener.len()..].strip_prefix(opener).is_some_and(|it| it.starts_with(opener));
    let start = at + opener.len() * if is_triple { 3 } else { 1 };
    let line = line_from(text, start);

    let mut quotes = line.match_indices(quote).map(|(index, _)| index);
    let length = loop {
        let index = quotes.next()?;
        let backslashes = index - line[..index].trim_end_matches('\\').len();
        let next = &line[index + 1..];
        if backslashes % (2 * escapes + 2) != escapes {
            // This quote is escaped.
            continue;
        }
        if next.starts_with(quote) && !is_triple && quote == '\'' && index > 0 {
            // SQL and YAML write a quote in a string twice.
            quotes.next();
        } else if next.starts_with(|c: char| c.is_ascii_alphanumeric()) {
            // This quote opens a string, so the one at `at` closed one.
            return None;
        } else {
            break index - escapes;
        }
    };
    let value = &line[..length];
    // In `"a=" + b + "c"`, what stands between the two strings is code.
    let is_between_strings = value.starts_with(' ')
        || value.trim_end() == ","
        || value.starts_with([',', ')', '+', '.'])
            && value.ends_with(['+', '.', ' ', '(', ','])
            && looks::is_readable(value);
    let value = value.strip_suffix(r"\n").unwrap_or(value);
    let end = start + length + opener.len();
    // A string may hold nothing but another string.
    let inner =
        value.starts_with(r#"\""#).then(|| quoted(&text[..start + length], start)).flatten();
    let range = inner
        .filter(|it| it.end == start + length)
        .map_or(start..start + value.len(), |it| it.range);
    (!is_between_strings).then_some(Literal { range, end, quoted: true })
}

/// Reads the content of an XML element, if a start tag ends at offset `at`. `None` if, for example, the content is
/// empty, is more markup, or does not end on that line.
pub(super) fn element(text: &str, at: usize) -> Option<Literal> {
    const CDATA: &str = "<![CDATA[";
    text[..at].strip_suffix('>').filter(|it| !it.ends_with(['=', '-']))?;
    let line = line_from(text, at);
    let (start, length) = match line.strip_prefix(CDATA) {
        Some(data) => (at + CDATA.len(), data.find("]]>")?),
        None => (at, closing_tag(line)?),
    };
    let value = &text[start..start + length];
    let is_markup = value.starts_with(['<', '{']) && looks::is_readable(value);
    (!is_markup && length > 0).then_some(Literal {
        range: start..start + length,
        end: start + length,
        quoted: true,
    })
}

/// The offset in `text` of the first closing tag, such as `</name>`.
fn closing_tag(text: &str) -> Option<usize> {
    let mut starts = text.match_indices("</").map(|(at, _)| at);
    starts.find(|at| {
        let name = text[at + 2..]
            .trim_start_matches(|c: char| c.is_ascii_alphanumeric() || "_-:.".contains(c));
        name.starts_with('>') && name.len() + at + 3 < text.len()
    })
}

/// Whether `text` starts with a readable (not random) identifier of at least three bytes, whose next character is in
/// `followers`.
pub(super) fn starts_with_name(text: &str, followers: &[char]) -> bool {
    let length =
        text.bytes().take(MAX_NAME_BYTES).take_while(|it| is_name_byte(*it) || *it == b'.').count();
    length > 2
        && text[length..].starts_with(followers)
        && (looks::is_readable(&text[..length]) || SHORT_FIELDS.has(&text[..length]))
}

/// Reads the unquoted value at offset `at`; `None` if it is too short or is a call with a string. A password may hold
/// any punctuation, so the value runs to the next space, unless another field clearly starts first.
pub(super) fn bare(text: &str, at: usize) -> Option<Literal> {
    let window = &text[at..text.floor_char_boundary(at + MAX_LITERAL_BYTES)];
    if window.as_bytes().get(..MIN_BYTES)?.iter().any(u8::is_ascii_whitespace) {
        return None;
    }
    let ends_value = |&(index, c): &(usize, char)| {
        let next = &window[index + c.len_utf8()..];
        match c {
            ';' | '&' | ',' => {
                let is_last_word = next.len() > 3 && next.bytes().all(|it| it.is_ascii_lowercase());
                starts_with_name(next, &['=', ' ', '\r', '\n'])
                    || is_last_word && looks::is_readable(next)
            }
            '<' => {
                text[at + index..].strip_prefix("</").is_some_and(|it| starts_with_name(it, &['>']))
            }
            '\\' => line_break(&window[index..]).is_some_and(|length| {
                let next = &window[index + length..];
                next.is_empty()
                    || next.starts_with([' ', '"', '\'', '\n'])
                    || starts_with_name(next, &['=', ':'])
            }),
            // The string around the value ends, and the next one of a list or an object starts.
            '"' | '\'' => next
                .strip_prefix([',', ':'])
                .and_then(|it| it.strip_prefix(c))
                .is_some_and(|it| it.starts_with(char::is_alphanumeric)),
            _ => c.is_whitespace() || matches!(c, '，' | '。' | '；' | '：' | '（' | '）'),
        }
    };
    let word = &window[..window.char_indices().find(ends_value).map_or(window.len(), |it| it.0)];

    // What closes the string or the call around the value is no part of it.
    let mut value = word.strip_suffix([',', ';']).unwrap_or(word);
    for _ in 0..3 {
        let count = |c| value.chars().filter(|it| *it == c).count();
        let is_unopened = match value.chars().next_back() {
            Some(')') => count(')') > count('('),
            Some(']') => count(']') > count('['),
            Some('}') => count('}') > count('{'),
            Some(quote @ ('"' | '\'' | '`')) => count(quote) % 2 == 1,
            Some('\\' | ';') => value.len() < word.len(),
            _ => false,
        };
        if !is_unopened {
            break;
        }
        value = &value[..value.len() - 1];
    }
    let literal = Literal { range: at..at + value.len(), end: at + word.len(), quoted: false };
    (!is_call_with_string(word)).then_some(literal)
}

/// Whether a word is a function call with a string argument, such as `run(decode("…"))`. Only the string can be a
/// secret, so the call is not redacted.
fn is_call_with_string(word: &str) -> bool {
    let Some((function, arguments)) = word.split_once('(') else { return false };
    let is_name = |c: char| c.is_ascii_alphanumeric() || "_.:!$->".contains(c);
    let closes_string = |quote: char| {
        let after = arguments.splitn(3, quote).nth(2);
        after.is_some_and(|rest| rest.starts_with([')', ',']))
    };
    !function.is_empty() && function.chars().all(is_name) && QUOTES.into_iter().any(closes_string)
}

/// Extends a secret's `range` to its real end, if reading it stopped at [`MAX_LITERAL_BYTES`].
pub(super) fn whole(text: &str, range: Range<usize>) -> Range<usize> {
    // A few bytes of what was read may have been cut off as punctuation.
    if range.len() + 8 < MAX_LITERAL_BYTES {
        return range;
    }
    let rest = &text[range.end..];
    let length = rest.find(|c: char| c.is_whitespace() || QUOTES.contains(&c) || c == '<');
    range.start..range.end + rest[..length.unwrap_or(rest.len())].trim_end_matches('\\').len()
}
