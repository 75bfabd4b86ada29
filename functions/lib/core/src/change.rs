//! A change under review, whether it came from git, a file or a forge.

pub mod before;

use serde::{Deserialize, Serialize};

use crate::evidence::Evidence;
use crate::redact::Redactor;

/// A path from the repository's root, with `/` between its parts.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[derive(derive_more::Display)]
#[serde(transparent)]
pub struct RepoPath(String);

impl RepoPath {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn file_name(&self) -> &str {
        self.0.rsplit_once('/').map_or(&self.0, |(_, name)| name)
    }

    /// The path without its last part. It is empty at the root.
    pub fn folder(&self) -> &str {
        self.0.rsplit_once('/').map_or("", |(folder, _)| folder)
    }

    /// Whether the path is inside a folder, at any depth.
    pub fn is_under(&self, folder: &Self) -> bool {
        folder.0.is_empty()
            || self.0.strip_prefix(&folder.0).is_some_and(|rest| rest.starts_with('/'))
    }
}

impl<T: Into<String>> From<T> for RepoPath {
    fn from(path: T) -> Self {
        Self(path.into())
    }
}

/// The change to review, such as a pull request: its text, its changed files and its CI results.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Change {
    /// The author's title. It may be empty.
    pub title: String,
    /// The author's description. It may be empty.
    pub description: String,
    /// The change's commits and linked issues.
    pub background: Background,
    /// What CI has reported about the change.
    pub evidence: Evidence,
    /// The names of the repository's labels, from which the model picks some for the change. Empty if it should pick
    /// none.
    pub known_labels: Vec<String>,
    pub files: Vec<FileChange>,
    /// How many changed files are missing from `files`, because the forge did not list them all.
    pub unlisted_files: usize,
}

/// The commits and issues that explain a change's purpose. None of this text is trusted.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Background {
    /// The subject of each commit, oldest first.
    pub commits: Vec<String>,
    /// For each issue that the change will close: its number, title and body, as one text.
    pub issues: Vec<String>,
    /// Why some commits or issues could not be read, if that happened.
    pub failure: Option<String>,
}

impl Background {
    /// Redacts the secrets in the commit subjects, the issues and the failure message.
    #[must_use]
    pub fn redacted(mut self, redactor: &Redactor) -> Self {
        for text in self.commits.iter_mut().chain(&mut self.issues).chain(&mut self.failure) {
            *text = redactor.text(text).into_owned();
        }
        self
    }
}

/// One changed file: its path, the kind of change, and its diff.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FileChange {
    /// The path after the change; for a deleted file, the path it had.
    pub path: RepoPath,
    /// The path that the file was renamed or copied from.
    pub old_path: Option<RepoPath>,
    pub kind: ChangeKind,
    /// What changed inside the file.
    pub content: Content,
    /// Whether these hunks are in the forge's own diff, so that it accepts comments on their lines. It is false for a
    /// diff that Nitless had to compute itself.
    pub commentable: bool,
}

impl FileChange {
    /// The file's hunks; none unless it is text.
    pub fn hunks(&self) -> &[Hunk] {
        match &self.content {
            Content::Text(hunks) => hunks,
            _ => &[],
        }
    }

    pub fn lines(&self) -> impl Iterator<Item = &Line> {
        self.hunks().iter().flat_map(|hunk| &hunk.lines)
    }
}

/// Whether a change adds, deletes, modifies, renames or copies a file.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum ChangeKind {
    Added,
    Deleted,
    /// The file kept its path.
    Modified,
    /// The file moved to another path.
    Renamed,
    Copied,
}

/// What changed inside a file.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Content {
    /// Lines changed, in at least one hunk.
    Text(Vec<Hunk>),
    /// No line changed, as in a pure rename or copy, a mode change, or an empty file.
    Unchanged,
    Binary,
    /// The file was text, and the change has made it binary.
    MadeBinary,
    /// The changed file in the work tree is managed by Git LFS, so its content is not read.
    Lfs,
    /// Git passes the file through a filter that may encrypt it, so its text is not read.
    Filtered,
    /// The file's text is not read, because its git filter is unknown, or the change's own edit of `.gitattributes` may
    /// have marked it as encrypted. The string is the reason to show to the user.
    Withheld(&'static str),
    Symlink,
    Submodule,
    /// The file changed, but its lines could not be fetched, or the diff leaves them out. The string says why.
    Unavailable(String),
}

/// A run of changed lines with their surroundings.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Hunk {
    /// The text after the second `@@` of the hunk's header. It is usually the enclosing declaration.
    pub heading: String,
    pub lines: Vec<Line>,
}

/// One line of a hunk.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Line {
    /// The line's number in the old version of the file, in the new version, or in both.
    pub place: Place,
    /// The line without its leading `+`, `-` or space, and without its ending, LF or CRLF.
    pub text: String,
}

/// The position of a line in the old and new versions of a file, counting from 1.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Place {
    /// The line is in both versions, with the number `old` before the change and `new` after it.
    Context { old: u32, new: u32 },
    /// The line is only in the new version, with this number.
    Added(u32),
    /// The line is only in the old version, with this number.
    Deleted(u32),
}

impl Place {
    /// The line's number in the old or the new file, as `side` says. `None` if the line is not in that version.
    pub fn on(self, side: Side) -> Option<u32> {
        match (self, side) {
            (Self::Context { new: number, .. } | Self::Added(number), Side::New)
            | (Self::Context { old: number, .. } | Self::Deleted(number), Side::Old) => {
                Some(number)
            }
            _ => None,
        }
    }

    /// The line's number in the new version of the file, or in the old version for a deleted line.
    pub fn number(self) -> u32 {
        let (Self::Context { new: number, .. } | Self::Added(number) | Self::Deleted(number)) =
            self;
        number
    }

    /// The character that a diff puts before the line.
    pub fn marker(self) -> char {
        match self {
            Self::Context { .. } => ' ',
            Self::Added(_) => '+',
            Self::Deleted(_) => '-',
        }
    }

    /// Whether the change added or deleted the line.
    pub fn is_changed(self) -> bool {
        !matches!(self, Self::Context { .. })
    }
}

/// One of the two versions of a file.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[derive(strum::EnumString)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Side {
    /// The file after the change.
    New,
    /// The file before the change.
    Old,
}
