//! Reads one file of a diff from `diff -u`, Mercurial, Subversion or Bazaar.

use super::names::{self, Label};
use super::{Cursor, DiffError, edits, file_change};
use crate::change::{ChangeKind, Content, FileChange, Side};

/// Reads one file's change from a plain (not git) diff, given its `---` and `+++` lines as `labels`.
pub(super) fn file(
    labels: &[Label<'_>; 2],
    cursor: &mut Cursor<'_>,
) -> Result<FileChange, DiffError> {
    let path = names::labelled(labels)
        .ok_or_else(|| cursor.error("the header above this line names no file"))?;
    let mut file = file_change(path, ChangeKind::Modified, edits(cursor)?);
    // Build systems date real files at the epoch too, so the lines have to agree with the label.
    let is_absent = |label: &Label<'_>, side| {
        label.is_absent() && file.lines().all(|line| line.place.on(side).is_none())
    };
    file.kind = match labels {
        [old, _] if is_absent(old, Side::Old) => ChangeKind::Added,
        [_, new] if is_absent(new, Side::New) => ChangeKind::Deleted,
        _ => ChangeKind::Modified,
    };
    Ok(file)
}

/// Parses a diff line that reports a changed file without its content, such as `Binary files a and b differ`. `cursor`
/// is at the line after it.
pub(super) fn notice(line: &str, cursor: &Cursor<'_>) -> Option<FileChange> {
    let inside = |start, end| line.strip_prefix(start)?.strip_suffix(end);
    let (path, content) = if let Some(pair) = inside("Binary files ", " differ") {
        (names::paired(pair, " and ").or_else(|| names::second(pair, " and "))?, Content::Binary)
    } else if let Some(name) = inside("Binary file ", " has changed") {
        (names::path(name)?, Content::Binary)
    } else if let Some(name) = inside("Index: ", "") {
        let mut ahead = cursor.clone();
        ahead.take("====").and_then(|_| ahead.take("Cannot display: "))?;
        (names::path(name)?, Content::Binary)
    } else {
        let (folder, name) = inside("Only in ", "")?.split_once(": ")?;
        let why = "the diff only says that it exists on one side; `diff -N` includes its lines";
        (names::path(&format!("{folder}/{name}"))?, Content::Unavailable(why.into()))
    };
    Some(file_change(path, ChangeKind::Modified, content))
}
