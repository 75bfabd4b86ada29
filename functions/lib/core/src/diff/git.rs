//! Reads one file of a diff in git's format.

use super::{Cursor, DiffError, edits, file_change, names};
use crate::RepoPath;
use crate::change::{ChangeKind, Content, FileChange};

pub(super) const HEADER: &str = "diff --git ";

/// The first digits of the git blob IDs that have no content: an absent file, and the empty file under SHA-1 and
/// SHA-256.
const NO_LINES: [&str; 3] = ["0000", "e69d", "473a"];
const SYMLINK_MODE: &str = "120000";
const SUBMODULE_MODE: &str = "160000";

/// The header lines that follow `diff --git` for one file, such as `new file mode`, `rename from` and `index`.
#[derive(Default)]
struct ExtendedHeader<'a> {
    kind: Option<ChangeKind>,
    from: Option<RepoPath>,
    to: Option<RepoPath>,
    mode: Option<&'a str>,
    /// Whether the file's header in the diff has an `index` line, which git prints when the content has changed.
    edited: bool,
    /// Whether the old or the new file has any content, going by the blob IDs on the diff's `index` line.
    has_lines: bool,
}

impl<'a> ExtendedHeader<'a> {
    fn read(cursor: &mut Cursor<'a>) -> Self {
        // A name may end in a space. The line after `diff --git` has no name, so it shows whether an
        // editor or a terminal has padded the lines.
        let is_padded = cursor.peek().is_some_and(|line| line.ends_with(char::is_whitespace));
        let name = |name: &str| {
            names::path(&names::unquote(if is_padded { name.trim_end() } else { name }))
        };
        let mut header = Self::default();
        loop {
            if let Some(mode) = cursor.take("new file mode ") {
                (header.kind, header.mode) = (Some(ChangeKind::Added), Some(mode));
            } else if let Some(mode) = cursor.take("deleted file mode ") {
                (header.kind, header.mode) = (Some(ChangeKind::Deleted), Some(mode));
            } else if let Some(mode) = cursor.take("new mode ") {
                header.mode = Some(mode);
            } else if let Some(from) = cursor.take("rename from ") {
                (header.kind, header.from) = (Some(ChangeKind::Renamed), name(from));
            } else if let Some(from) = cursor.take("copy from ") {
                (header.kind, header.from) = (Some(ChangeKind::Copied), name(from));
            } else if let Some(to) = cursor.take("rename to ").or_else(|| cursor.take("copy to ")) {
                header.to = name(to);
            } else if let Some(index) = cursor.take("index ") {
                header.edited = true;
                let mut blobs = index.split(' ').next().unwrap_or_default().split("..");
                header.has_lines = blobs.any(|id| NO_LINES.iter().all(|it| !id.starts_with(it)));
                header.mode = index.split_whitespace().nth(1).or(header.mode);
            } else if ["old mode ", "similarity index ", "dissimilarity index "]
                .iter()
                .all(|unused| cursor.take(unused).is_none())
            {
                return header;
            }
        }
    }

    /// Whether a file's header in a git diff is valid with no hunks after it, as for an empty file, a rename or a mode
    /// change.
    fn is_complete(&self) -> bool {
        match self.kind {
            Some(ChangeKind::Added | ChangeKind::Deleted) => true,
            Some(_) => !self.edited && self.to.is_some(),
            None => !self.edited && self.mode.is_some(),
        }
    }
}

/// Reads the file whose `diff --git` line the cursor is at.
pub(super) fn file(cursor: &mut Cursor<'_>) -> Result<FileChange, DiffError> {
    let unnamed = cursor.error("the file's name cannot be read from this header");
    let pair = cursor.take(HEADER).unwrap_or_default();
    let header = ExtendedHeader::read(cursor);
    let labels = names::labels(cursor);

    let content = if labels.is_some() {
        edits(cursor)?
    } else if cursor.take("Binary file").or_else(|| cursor.take("GIT binary patch")).is_some() {
        Content::Binary
    } else if header.is_complete() && header.has_lines {
        Content::Unavailable("the diff leaves out its lines, as `git diff -D` does".into())
    } else if header.is_complete() {
        Content::Unchanged
    } else {
        return Err(cursor.error("expected `---` and `+++` lines; the diff may be cut short"));
    };
    let content = match header.mode.map(str::trim_end) {
        Some(SYMLINK_MODE) => Content::Symlink,
        Some(SUBMODULE_MODE) => Content::Submodule,
        _ => content,
    };

    let path = (header.to)
        .or_else(|| names::paired(pair, " "))
        .or_else(|| names::paired(pair.trim_end(), " "))
        .or_else(|| {
            labels.as_ref().map_or_else(|| names::second(pair.trim_end(), " "), names::labelled)
        })
        .ok_or(unnamed)?;
    let kind = header.kind.unwrap_or(ChangeKind::Modified);
    Ok(FileChange { old_path: header.from, ..file_change(path, kind, content) })
}

/// Parses a diff line such as `Submodule lib 1234567..89abcde:`. Git prints it in place of a file header when
/// `diff.submodule` is set.
pub(super) fn submodule_notice(line: &str) -> Option<FileChange> {
    let rest = line.strip_prefix("Submodule ")?.trim_end_matches(':');
    let rest = match rest.rsplit_once(" (") {
        Some((before, _)) if rest.ends_with(')') => before,
        _ => rest,
    };
    let (name, commits) = rest.rsplit_once(' ')?;
    let is_range =
        commits.contains("..") && commits.chars().all(|c| c == '.' || c.is_ascii_hexdigit());
    let path = names::path(name)?;
    is_range.then(|| file_change(path, ChangeKind::Modified, Content::Submodule))
}
