//! Distinguishes text from binary data, and shows text as the model may see it.

mod encoded;
mod invisible;
pub mod lfs;
mod names;
pub mod notebook;
mod prose;
mod role;

use std::borrow::Cow;

use regex::Regex;

pub use self::encoded::View;
pub use self::invisible::{escape_invisible, remove_invisible};
pub use self::names::{Format, may_hold_lines_of};
use self::notebook::{Layout, LineKind};
pub use self::prose::visible_prose;
pub use self::role::Role;
use crate::RepoPath;
use crate::change::{Content, FileChange, Line};

/// The longest line of a file that the model is shown whole, in bytes. A longer line is shown in parts.
pub const MAX_LINE_BYTES: usize = 6_000;
/// Git calls a file binary if it has a NUL within this many bytes.
pub const PROBE_BYTES: usize = 8_000;

/// Turns bytes into text. A byte order mark chooses the encoding and is removed. Without one the
/// bytes are UTF-8, and those that are not valid become U+FFFD.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

/// Whether git calls these bytes binary.
pub fn git_calls_binary(bytes: &[u8]) -> bool {
    bytes[..bytes.len().min(PROBE_BYTES)].contains(&0)
}

/// Whether bytes can be read as text. Unlike git, this allows UTF-16 with a byte order mark, a few
/// NULs, and anything in a script that starts with `#!`.
pub fn is_text(bytes: &[u8]) -> bool {
    if !git_calls_binary(bytes) {
        return true;
    }
    let start = decode(&bytes[..bytes.len().min(PROBE_BYTES)]);
    let is_odd = |c: &char| (c.is_control() && !c.is_whitespace()) || *c == '\u{fffd}';
    start.starts_with("#!") || start.chars().filter(is_odd).count() * 10 <= start.chars().count()
}

/// Whether a file can be read as text, going by its bytes and its name. A file with no dot in its name is also text if
/// its first line is printable ASCII, because a shell would run it.
pub(crate) fn is_text_at(path: &RepoPath, bytes: &[u8]) -> bool {
    let is_script = || {
        let first_line = bytes.split(|byte| *byte == b'\n').next().unwrap_or_default();
        !path.file_name().contains('.')
            && first_line.iter().all(|byte| matches!(byte, b' '..=b'~' | b'\t'))
    };
    !git_calls_binary(bytes) || (names::may_decode(path) && (is_text(bytes) || is_script()))
}

/// Whether git calls a changed file binary, although a file with its name may be text. Its two versions should then be
/// compared with [`crate::diff::between_versions`].
pub fn may_be_text(file: &FileChange) -> bool {
    file.content == Content::Binary && names::may_decode(&file.path)
}

/// A whole file as the model sees it, before redaction. Every line keeps its number.
pub fn show_file<'t>(text: &'t str, path: &RepoPath) -> Cow<'t, str> {
    let layout = (Format::of(path) == Format::Notebook).then(|| Layout::of(text)).flatten();
    let view = View::new(path, text.lines());
    if layout.is_none() && text.lines().all(|line| matches!(view.show(line), Cow::Borrowed(_))) {
        return text.into();
    }
    let shown = (1..).zip(text.lines()).map(|(number, line)| {
        let line = match layout.as_ref().map(|layout| layout.line(number)) {
            Some(LineKind::Source { text, .. }) => text,
            Some(LineKind::Hidden) => "",
            Some(LineKind::Other) | None => line,
        };
        view.show(line).into_owned() + "\n"
    });
    shown.collect::<String>().into()
}

/// Whether the line contains `<DATA: `, the start of the note that [`View::show`] puts in place of encoded data.
pub fn has_stub(line: &Line) -> bool {
    line.text.contains(encoded::STUB_START)
}

/// Whether text that the model was shown contains `<DATA: `, `<U+` or U+FFFD, which may stand in place of the file's
/// real content. Such text must not be written to the file.
pub fn is_altered(shown: &str) -> bool {
    shown.contains('\u{fffd}')
        || shown.contains(encoded::STUB_START)
        || shown.contains(invisible::ESCAPE_START)
}

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("a built-in pattern is valid")
}
