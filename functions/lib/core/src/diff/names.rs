//! Turns the names in a diff's headers into paths.

use std::borrow::Cow;

use super::Cursor;
use crate::RepoPath;

/// The prefixes that git puts before paths: by default, and under `diff.mnemonicPrefix`.
const PREFIXES: [&str; 8] = ["a", "b", "c", "i", "o", "w", "1", "2"];

/// The longest pair of file names in a diff header that is searched for its separator: four times `PATH_MAX`.
const LONGEST_PAIR: usize = 16 << 10;

/// One version of a file, as a `---` or `+++` line names it.
pub(super) struct Label<'a> {
    name: Cow<'a, str>,
    /// The text after the file's name on a diff's `---` or `+++` line: a timestamp, or a Subversion revision.
    remark: &'a str,
}

impl<'a> Label<'a> {
    fn parse(text: &'a str) -> Self {
        // A tab ends a name that has a space in it. Without one, spaces at the end are only padding.
        let (name, remark) = text.split_once('\t').unwrap_or((text.trim_end(), ""));
        Self { name: unquote(name), remark }
    }

    /// The file name on a diff's `---` or `+++` line. `None` if it is `/dev/null`.
    pub(super) fn name(&self) -> Option<&str> {
        (self.name.trim_end() != "/dev/null").then_some(&self.name)
    }

    /// Whether a diff's `---` or `+++` line says that the file does not exist on that side. `diff -N` says so by dating
    /// the file at the Unix epoch, in local time.
    pub(super) fn is_absent(&self) -> bool {
        let marks = ["1970-01-01 ", "1969-12-31 ", "(nonexistent)", "(revision 0)"];
        self.name().is_none() || marks.iter().any(|mark| self.remark.starts_with(mark))
    }
}

/// Takes a `---` line and the `+++` line after it, if the cursor is at such a pair.
pub(super) fn labels<'a>(cursor: &mut Cursor<'a>) -> Option<[Label<'a>; 2]> {
    let mut ahead = cursor.clone();
    let labels = [ahead.take("--- ")?, ahead.take("+++ ")?].map(Label::parse);
    *cursor = ahead;
    Some(labels)
}

/// The path of the file that a `---` line and a `+++` line name; the new one if they differ. `None` if neither names a
/// file.
pub(super) fn labelled([old, new]: &[Label<'_>; 2]) -> Option<RepoPath> {
    match (old.name(), new.name()) {
        (Some(old), Some(new)) => path(shared(old, new).unwrap_or_else(|| without_prefix(new))),
        (old, new) => path(without_prefix(new.or(old)?)),
    }
}

/// The path in a diff header that names the same file twice, such as `a/x y b/x y`. A name may contain the separator,
/// so the text is split where both halves give the same path.
pub(super) fn paired(text: &str, separator: &str) -> Option<RepoPath> {
    if text.len() > LONGEST_PAIR {
        return None;
    }
    text.match_indices(separator).find_map(|(at, _)| {
        let (old, new) = (unquote(&text[..at]), unquote(&text[at + separator.len()..]));
        path(shared(&old, &new)?)
    })
}

/// The new path in a diff header that names an old and a new file, with `separator` between them. `None` unless
/// `separator` occurs exactly once.
pub(super) fn second(text: &str, separator: &str) -> Option<RepoPath> {
    let (_, new) = text.split_once(separator).filter(|(_, new)| !new.contains(separator))?;
    path(without_prefix(&unquote(new)))
}

/// The path that a diff's old and new file names share, if they are equal or differ only in their first folder, as
/// `a/x` and `b/x` do.
fn shared<'a>(old: &str, new: &'a str) -> Option<&'a str> {
    if old == new {
        return Some(new);
    }
    let (_, old) = old.split_once('/')?;
    let (_, new) = new.split_once('/')?;
    (old == new).then_some(new)
}

fn without_prefix(name: &str) -> &str {
    name.split_once('/')
        .filter(|(first, _)| PREFIXES.contains(first))
        .map_or(name, |(_, rest)| rest)
}

/// Turns a file name from a diff into a path, without empty and `.` parts. `None` if no part is left.
pub(super) fn path(name: &str) -> Option<RepoPath> {
    let parts: Vec<_> = name.split('/').filter(|part| !matches!(*part, "" | ".")).collect();
    (!parts.is_empty()).then(|| parts.join("/").into())
}

/// Undoes the C-style quoting that git gives a file name with unusual bytes. An unquoted name stays as it is.
pub(super) fn unquote(name: &str) -> Cow<'_, str> {
    match name.strip_prefix('"').and_then(|name| name.strip_suffix('"')).and_then(unescape) {
        Some(bytes) => String::from_utf8_lossy(&bytes).into_owned().into(),
        None => name.into(),
    }
}

fn unescape(quoted: &str) -> Option<Vec<u8>> {
    let mut rest = quoted.bytes();
    let mut bytes = Vec::new();
    while let Some(byte) = rest.next() {
        bytes.push(match byte {
            b'"' => return None,
            b'\\' => match rest.next()? {
                b'a' => 0x07,
                b'b' => 0x08,
                b't' => b'\t',
                b'n' => b'\n',
                b'v' => 0x0b,
                b'f' => 0x0c,
                b'r' => b'\r',
                literal @ (b'"' | b'\\') => literal,
                first => {
                    let digits = [first, rest.next()?, rest.next()?];
                    u8::from_str_radix(str::from_utf8(&digits).ok()?, 8).ok()?
                }
            },
            other => other,
        });
    }
    Some(bytes)
}
