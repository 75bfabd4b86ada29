//! Reads unified diffs, and compares files where there is no diff to read.
//!
//! A hunk's counts decide what is content, so a changed line may look like any header. Whatever cannot be read
//! for certain is an error, because a misread diff would look like a smaller change.

mod compare;
mod cursor;
mod git;
mod hunk;
mod names;
mod plain;
#[cfg(test)]
mod tests;

use std::collections::HashMap;

pub use compare::{between, between_versions};
use cursor::Cursor;

use crate::RepoPath;
use crate::change::{ChangeKind, Content, FileChange, Hunk};

/// The largest diff that is read, in bytes.
pub const MAX_DIFF_BYTES: usize = 256 << 20;

/// Why a diff cannot be read.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("line {line} of the diff: {why}")]
pub struct DiffError {
    /// The line of the diff, counting from 1.
    pub line: usize,
    pub why: String,
}

/// Reads a whole diff, as git or another tool prints it. Prose around the files, such as a commit message, is
/// skipped. Only blank input is an empty change, and each path is listed once.
pub fn parse(diff: &[u8]) -> Result<Vec<FileChange>, DiffError> {
    check_size(diff)?;
    let text = crate::content::decode(diff);
    let text = &*cursor::without_colours(&text);
    if text.contains('\r') && !text.trim().is_empty() && !text.contains('\n') {
        return Err(DiffError { line: 1, why: "its lines end in CR; expected LF or CRLF".into() });
    }
    // Git has a header for every file, so in its output other tools' notices are only prose.
    let from_git = text.lines().any(|line| line.starts_with(git::HEADER));

    let mut cursor = Cursor::new(text);
    let mut files = Files::default();
    while let Some(line) = cursor.peek() {
        let start = cursor.line_number;
        let file = if line.starts_with(git::HEADER) {
            Some(git::file(&mut cursor)?)
        } else if let Some(labels) = names::labels(&mut cursor) {
            Some(plain::file(&labels, &mut cursor)?)
        } else if let Some(why) = unreadable(line) {
            return Err(cursor.error(why));
        } else {
            cursor.advance();
            let line = line.trim_end();
            git::submodule_notice(line)
                .or_else(|| if from_git { None } else { plain::notice(line, &cursor) })
        };
        if let Some(file) = file {
            files.add(file).map_err(|why| DiffError { line: start, why })?;
        }
    }
    if files.list.is_empty() && !text.trim().is_empty() {
        let why = "no changed file is named; expected a unified diff in UTF-8, \
                   as `git diff` or `diff -u` prints it";
        return Err(DiffError { line: 1, why: why.into() });
    }
    Ok(files.list)
}

/// Parses one file's diff as a forge's API returns it: only hunks, with no file header before them.
pub fn parse_patch(patch: &str) -> Result<Content, DiffError> {
    check_size(patch.as_bytes())?;
    let mut cursor = Cursor::new(patch);
    let hunks = hunk::read_all(&mut cursor)?;
    match cursor.peek() {
        None => Ok(text_content(hunks)),
        Some(_) => Err(cursor.error(hunk::EXPECTED)),
    }
}

fn check_size(diff: &[u8]) -> Result<(), DiffError> {
    if diff.len() > MAX_DIFF_BYTES {
        let why = format!("the diff is larger than {} MiB", MAX_DIFF_BYTES >> 20);
        return Err(DiffError { line: 1, why });
    }
    Ok(())
}

/// The error message for a diff line, outside any file's section, that must not be skipped, such as a hunk header with
/// no file. `None` if it may be skipped.
fn unreadable(line: &str) -> Option<String> {
    if ["diff --cc ", "diff --combined ", "@@@ -"].iter().any(|start| line.starts_with(start)) {
        Some("a merge's combined diff cannot be reviewed; compare it with one parent".into())
    } else if let Some(path) = line.strip_prefix("* Unmerged path ") {
        Some(format!("`{path}` has an unresolved merge conflict"))
    } else {
        line.starts_with(hunk::HEADER).then(|| "this hunk follows no file header".into())
    }
}

/// Reads the hunks after a file's `---` and `+++` lines. At least one hunk must change a line.
fn edits(cursor: &mut Cursor<'_>) -> Result<Content, DiffError> {
    let no_change = cursor.error("these hunks change no line; a word diff cannot be reviewed");
    let hunks = hunk::read_all(cursor)?;
    if hunks.is_empty() {
        return Err(cursor.error(hunk::EXPECTED));
    }
    match text_content(hunks) {
        Content::Unchanged => Err(no_change),
        content => Ok(content),
    }
}

fn text_content(mut hunks: Vec<Hunk>) -> Content {
    hunks.retain(|hunk| hunk.lines.iter().any(|line| line.place.is_changed()));
    if hunks.is_empty() { Content::Unchanged } else { Content::Text(hunks) }
}

fn file_change(path: RepoPath, kind: ChangeKind, content: Content) -> FileChange {
    FileChange { path, old_path: None, kind, content, commentable: true }
}

/// The changed files that have been read from a diff so far.
#[derive(Default)]
struct Files {
    list: Vec<FileChange>,
    positions: HashMap<RepoPath, usize>,
}

impl Files {
    /// Adds a changed file to the list. Git prints a change of file type as a deletion and an addition, which are
    /// joined. Any other repeated UTF-8 path is an error: it comes from a series of patches, whose line numbers refer
    /// to different versions.
    fn add(&mut self, file: FileChange) -> Result<(), String> {
        let twice = |path: &RepoPath| {
            format!(
                "`{path}` is changed a second time; give one diff of the whole series, as \
                 `git diff BASE...HEAD` prints it"
            )
        };
        if let (ChangeKind::Renamed, Some(from)) = (file.kind, &file.old_path)
            && self.get(from).is_some_and(|earlier| {
                matches!(earlier.kind, ChangeKind::Added | ChangeKind::Modified)
            })
        {
            return Err(twice(from));
        }
        match self.get(&file.path) {
            Some(earlier) if is_type_change(earlier, &file) => *earlier = file,
            // Different names that are not UTF-8 can read the same.
            Some(_) if !file.path.as_str().contains(char::REPLACEMENT_CHARACTER) => {
                return Err(twice(&file.path));
            }
            _ => {
                self.positions.insert(file.path.clone(), self.list.len());
                self.list.push(file);
            }
        }
        Ok(())
    }

    fn get(&mut self, path: &RepoPath) -> Option<&mut FileChange> {
        self.list.get_mut(*self.positions.get(path)?)
    }
}

fn is_type_change(before: &FileChange, after: &FileChange) -> bool {
    let is_special =
        |file: &FileChange| matches!(file.content, Content::Symlink | Content::Submodule);
    (before.kind, after.kind) == (ChangeKind::Deleted, ChangeKind::Added)
        && (is_special(before) || is_special(after))
}
