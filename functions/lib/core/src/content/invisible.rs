//! Finds the characters that a model reads and a person cannot see.

use std::borrow::Cow;
use std::fmt::Write;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::regex;

pub(super) const ESCAPE_START: &str = "<U+";

/// Matches invisible characters. Tabs, form feeds and line endings have a visible effect, so they do not count.
/// A carriage return inside a line does.
static INVISIBLE: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"\r\n|[[\p{Default_Ignorable_Code_Point}\p{Cc}\u{2028}\u{2029}]--[\t\n\f\r]]+|\r")
});

/// Returns `code` with an escape such as `<U+202E>` in place of each invisible character. Harmless ones, such as the
/// joiners in emoji, stay.
pub fn escape_invisible(code: &str) -> Cow<'_, str> {
    replace_invisible(code, |run| {
        run.chars().fold(String::new(), |mut escapes, c| {
            write!(escapes, "{ESCAPE_START}{:04X}>", u32::from(c))
                .expect("a string takes any text");
            escapes
        })
    })
}

/// Returns `prose` without its invisible characters. Harmless ones, such as the joiners in emoji, stay.
pub fn remove_invisible(prose: &str) -> Cow<'_, str> {
    replace_invisible(prose, |_| String::new())
}

fn replace_invisible(text: &str, replacement: impl Fn(&str) -> String) -> Cow<'_, str> {
    if text.bytes().all(|byte| matches!(byte, b' '..=b'~' | b'\t' | b'\n')) {
        return text.into();
    }
    let replaced = INVISIBLE.replace_all(text, |found: &Captures<'_>| {
        let run = found.get_match();
        if is_ordinary(run.as_str(), &text[..run.start()]) {
            run.as_str().to_owned()
        } else {
            replacement(run.as_str())
        }
    });
    if replaced == text { text.into() } else { replaced }
}

/// Whether the invisible characters in `run`, which follow the text `before`, are harmless: a line ending, a byte order
/// mark, or the one or two joiners and selectors that emoji and scripts such as Persian need.
fn is_ordinary(run: &str, before: &str) -> bool {
    let is_joiner = |c| matches!(c, '\u{200c}' | '\u{200d}' | '\u{fe0e}' | '\u{fe0f}');
    run == "\r\n"
        || (run == "\u{feff}" && before.is_empty())
        || (run.chars().count() <= 2
            && run.chars().all(is_joiner)
            && before.ends_with(|c: char| !c.is_ascii()))
}
