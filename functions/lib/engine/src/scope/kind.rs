//! Decides what kind of file a changed file is. The kind decides whether the model sees it, whether it
//! is scanned for secrets, and whether a check may pass without it being read.

use nitless_core::content::{Format, lfs};
use nitless_core::{ChangeKind, Content, FileChange, RepoPath, Source, diff};

use crate::config::{Rules, rules};
use crate::report::FileStatus;

const WORKFLOW_FOLDERS: [&str; 3] = [".github/workflows", ".gitea/workflows", ".forgejo/workflows"];

/// The kind of a changed file, which decides whether the model reads it and whether it is scanned for secrets.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Kind {
    /// Code, configuration, prose or data whose lines are read.
    Text,
    /// A Jupyter notebook. Its cells are read, and its outputs are only scanned for secrets.
    Notebook,
    /// A file that exists to hold secrets. It is scanned for them, and never shown.
    Denied,
    /// A file that was renamed or copied from a file of secrets ([`Self::Denied`]), and is treated like one.
    /// `is_source` is true if the change also edits it and gives it the name of a source file.
    FromDenied { why: String, is_source: bool },
    /// A file in the work tree to which a git filter applies. It is not read, because the filter may encrypt it.
    Filtered,
    /// A file that the operator or the default branch has excluded, for this reason.
    Ignored(String),
    /// A binary, a Git LFS pointer, a symbolic link, a submodule or a file with no changed line. The string says which.
    NothingToRead(&'static str),
    /// Source code that cannot be read, for this reason. The review's check on the pull request must not pass.
    UnreadableSource(String),
    /// A changed file whose diff could not be got from the forge or git, for this reason.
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
            let why = format!("{} from {old}, which may hold secrets", file.kind);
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
                "its name says that it is source code, but its content is binary".into(),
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

    /// The status and the reason of a file that the model does not read. `None` for a kind that it reads.
    pub(crate) fn skip_reason(&self) -> Option<(FileStatus, String)> {
        Some(match self {
            Self::Text | Self::Notebook => return None,
            Self::Denied => (FileStatus::Ignored, rules::DENIED.into()),
            Self::Filtered => {
                (FileStatus::Ignored, "it has a git filter, which may encrypt it".into())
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

    /// Whether the added lines of a file of this kind are scanned for secrets.
    pub(crate) fn is_scanned(&self) -> bool {
        matches!(self, Self::Text | Self::Notebook) || self.is_private()
    }

    /// Whether the file exists to hold secrets, or came from such a file. None of its text may be shown, even redacted.
    pub(crate) fn is_private(&self) -> bool {
        matches!(self, Self::Denied | Self::FromDenied { .. })
    }
}

fn has_binary_lines(file: &FileChange) -> bool {
    file.lines().any(|line| line.text.contains(['\0', '\u{fffd}']))
}

/// What a file can do, judging by its path. From least to most: nothing, configure something, or run as code. If a
/// rename lets a file do more, the review reads the whole file.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Capability {
    None,
    Configures,
    Runs,
}

impl Capability {
    fn of(path: &RepoPath) -> Self {
        match Format::of(path) {
            Format::Code | Format::Notebook => Self::Runs,
            Format::Configuration if WORKFLOW_FOLDERS.contains(&path.folder()) => Self::Runs,
            Format::Configuration => Self::Configures,
            Format::Binary | Format::Other => Self::None,
        }
    }
}

/// Classifies a changed file. If a rename makes it reviewable, for example by leaving an ignored path, its whole text
/// from `head` replaces its diff. The diff shows only the edits, and no review has read the rest as source.
pub(super) async fn kind_after_rename(
    file: &mut FileChange,
    rules: &Rules,
    head: Option<&dyn Source>,
) -> Kind {
    let kind = Kind::of(file, rules);
    let may_have_lines = match kind {
        Kind::Text | Kind::Notebook => true,
        Kind::NothingToRead(_) => {
            file.content == Content::Unchanged && Format::of(&file.path) != Format::Binary
        }
        _ => false,
    };
    let was_unread = file.old_path.as_ref().is_some_and(|old| {
        rules.reason_to_ignore(old).is_some() || Capability::of(old) < Capability::of(&file.path)
    });
    if !may_have_lines || !was_unread {
        return kind;
    }
    let text = match head {
        Some(head) => head.read(&file.path).await.ok().flatten(),
        None => None,
    };
    match text {
        Some(text) => {
            file.content = diff::between_versions(&file.path, b"", text.as_bytes());
            // The forge takes comments only on the lines of its own diff.
            file.commentable = false;
            Kind::of(file, rules)
        }
        None if Format::of(&file.path).is_source() => Kind::UnreadableSource(
            "it was renamed to a source file, and its whole text could not be read".into(),
        ),
        None => kind,
    }
}
