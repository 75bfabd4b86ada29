//! Decides what kind of content a file or a line is. The kind decides what the model sees, what the
//! secret scan sees, and whether a check may pass without the file being read.

mod encoded;
mod invisible;
mod lfs;
mod names;
pub(crate) mod notebook;
mod prose;

use std::borrow::Cow;

pub(crate) use self::invisible::{escape_invisible, remove_invisible};
pub(crate) use self::names::{Format, may_hold_lines_of};
use self::notebook::{Layout, LineKind};
pub use self::prose::visible_prose;
use crate::change::{ChangeKind, Content, FileChange, Line};
use crate::report::FileStatus;
use crate::{RepoPath, Rules, rules};

/// Git calls a file binary if it has a NUL within this many bytes.
pub const PROBE_BYTES: usize = 8_000;

/// Turns bytes into text. A byte order mark chooses the encoding and is removed. Without one the
/// bytes are UTF-8, and those that are not valid become U+FFFD.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

/// Whether git calls these bytes binary.
pub(crate) fn git_calls_binary(bytes: &[u8]) -> bool {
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

/// Whether the file at a path can be read as text. One with no extension is also text if its first line
/// is, since a shell would run it.
pub(crate) fn is_text_at(path: &RepoPath, bytes: &[u8]) -> bool {
    let is_script = || {
        let first_line = bytes.split(|byte| *byte == b'\n').next().unwrap_or_default();
        !path.file_name().contains('.')
            && first_line.iter().all(|byte| matches!(byte, b' '..=b'~' | b'\t'))
    };
    !git_calls_binary(bytes) || (names::may_decode(path) && (is_text(bytes) || is_script()))
}

/// Whether git calls a changed file binary, though its name allows for text. Its two versions should
/// then be compared with [`crate::diff::between_versions`].
pub fn may_be_text(file: &FileChange) -> bool {
    file.content == Content::Binary && names::may_decode(&file.path)
}

/// What a changed file is.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Kind {
    /// Code, configuration, prose or data whose lines are read.
    Text,
    /// A Jupyter notebook. Its cells are read, and its outputs are only scanned for secrets.
    Notebook,
    /// A file that exists to hold secrets. It is scanned for them, and never shown.
    Denied,
    /// A file that was renamed or copied from a denied one, and is treated like it. It `is_source` if the
    /// change also edits it, and gives it the name of source.
    FromDenied { why: String, is_source: bool },
    /// A file on disk that git would pass through a filter, which may encrypt it.
    Filtered,
    /// A file that the operator or the default branch has excluded, for this reason.
    Ignored(String),
    /// A binary, an LFS pointer, a link, a submodule or a file with no changed line, as described.
    NothingToRead(&'static str),
    /// Source that cannot be read, for this reason. The check must not pass over it.
    UnreadableSource(String),
    /// Lines that the forge or git would not give, for this reason.
    Unavailable(String),
}

impl Kind {
    pub(crate) fn of(file: &FileChange, rules: &Rules) -> Self {
        if let Some(why) = rules.reason_to_ignore(&file.path) {
            return Self::Ignored(why);
        }
        if rules.is_denied(&file.path) {
            return Self::Denied;
        }
        let format = Format::of(&file.path);
        let brings_source = format.is_source() && file.kind != ChangeKind::Deleted;
        if let Some(old) = file.old_path.as_ref().filter(|old| rules.is_denied(old)) {
            let why = format!("{} from {old}, a denied file", file.kind);
            let is_source = brings_source && file.content != Content::Unchanged;
            return Self::FromDenied { why, is_source };
        }
        let in_lfs = |was_pointer: bool| {
            if brings_source && !was_pointer && !rules.is_in_lfs(&file.path) {
                Self::UnreadableSource(
                    "this change puts it in Git LFS, where it is not read".into(),
                )
            } else {
                Self::NothingToRead("binary file in Git LFS")
            }
        };
        match &file.content {
            Content::Text(hunks) if lfs::is_pointer(file) => in_lfs(lfs::was_pointer(hunks)),
            Content::Lfs => in_lfs(false),
            Content::Withheld(why) if brings_source && format.is_code() => {
                Self::UnreadableSource((*why).into())
            }
            Content::Filtered | Content::Withheld(_) => Self::Filtered,
            Content::Text(_) if format == Format::Binary && has_binary_lines(file) => {
                Self::NothingToRead("binary file")
            }
            Content::Text(_) if format == Format::Notebook => Self::Notebook,
            Content::Text(_) => Self::Text,
            Content::Binary if brings_source => Self::UnreadableSource(
                "its name is that of source, but its content is given as binary".into(),
            ),
            Content::MadeBinary if format != Format::Binary => {
                Self::UnreadableSource("it was text, and this change makes it binary".into())
            }
            Content::Binary | Content::MadeBinary => Self::NothingToRead("binary file"),
            Content::Symlink => Self::NothingToRead("symbolic link"),
            Content::Submodule => Self::NothingToRead("submodule"),
            Content::Unavailable(why) => Self::Unavailable(rules.redactor().text(why).into_owned()),
            Content::Unchanged => Self::NothingToRead(match file.kind {
                ChangeKind::Renamed => "renamed without an edit",
                ChangeKind::Copied => "copied without an edit",
                ChangeKind::Modified => "only its mode or its encoding changed",
                ChangeKind::Added | ChangeKind::Deleted => "empty file",
            }),
        }
    }

    /// The status and the reason of a file that the model does not read.
    pub(crate) fn set_aside(&self) -> Option<(FileStatus, String)> {
        Some(match self {
            Self::Text | Self::Notebook => return None,
            Self::Denied => (FileStatus::Ignored, rules::DENIED.into()),
            Self::Filtered => {
                (FileStatus::Ignored, "under a git filter, which may encrypt it".into())
            }
            Self::Ignored(why) | Self::FromDenied { why, is_source: false } => {
                (FileStatus::Ignored, why.clone())
            }
            Self::NothingToRead(what) => (FileStatus::Skipped, (*what).into()),
            Self::UnreadableSource(why) | Self::FromDenied { why, is_source: true } => {
                (FileStatus::Omitted, why.clone())
            }
            Self::Unavailable(why) => (FileStatus::Failed, why.clone()),
        })
    }

    /// Whether the added lines of such a file are scanned for secrets.
    pub(crate) fn is_scanned(&self) -> bool {
        matches!(self, Self::Text | Self::Notebook) || self.is_private()
    }

    /// Whether none of its text may leave the process, even redacted.
    pub(crate) fn is_private(&self) -> bool {
        matches!(self, Self::Denied | Self::FromDenied { .. })
    }
}

fn has_binary_lines(file: &FileChange) -> bool {
    file.lines().any(|line| line.text.contains(['\0', '\u{fffd}']))
}

/// Shows the lines of one file, or of one hunk, as the model sees them before redaction.
pub(crate) struct View(encoded::Stubs);

impl View {
    pub(crate) fn new<'l>(path: &RepoPath, mut lines: impl Iterator<Item = &'l str>) -> Self {
        Self(encoded::Stubs::new(path, lines.any(|line| line.contains("PRIVATE KEY"))))
    }

    /// A line with a stub in place of each run of encoded data, and an escape in place of each invisible
    /// character.
    pub(crate) fn show<'l>(&self, line: &'l str) -> Cow<'l, str> {
        match self.0.apply(line) {
            Cow::Borrowed(line) => escape_invisible(line),
            Cow::Owned(line) => escape_invisible(&line).into_owned().into(),
        }
    }
}

/// A whole file as the model sees it, before redaction. Every line keeps its number.
pub(crate) fn show_file<'t>(text: &'t str, path: &RepoPath) -> Cow<'t, str> {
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

/// Whether a line that [`View::show`] gave has a stub.
pub(crate) fn has_stub(line: &Line) -> bool {
    line.text.contains(encoded::STUB_START)
}

/// Whether shown text differs from what the file holds, so that it must not be written back.
pub(crate) fn is_altered(shown: &str) -> bool {
    shown.contains('\u{fffd}')
        || shown.contains(encoded::STUB_START)
        || shown.contains(invisible::ESCAPE_START)
}
