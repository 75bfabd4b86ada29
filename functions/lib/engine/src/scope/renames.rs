//! Reads the whole of a file that a rename turns into source. Its diff shows only the edits, and no review has read the
//! rest as source.

use nitless_core::change::{Content, FileChange};
use nitless_core::content::Format;
use nitless_core::{RepoPath, Source, diff};

use crate::config::rules::Rules;
use crate::scope::Kind;

const WORKFLOW_FOLDERS: [&str; 3] = [".github/workflows", ".gitea/workflows", ".forgejo/workflows"];

/// What a file can do by its name, from the least to the most.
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

/// The kind of a changed file. If a rename brings it under review, its content becomes its whole text.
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
            "a rename makes it source, and its whole text is not available".into(),
        ),
        None => kind,
    }
}
