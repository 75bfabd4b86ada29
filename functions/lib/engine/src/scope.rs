//! Decides which files of a change are read, and takes the secrets out of them.

pub(crate) mod baseline;
pub(crate) mod coverage;
mod file;
mod kind;
pub(crate) mod listing;
pub(crate) mod prompt_rules;
mod redaction;
mod shortening;
mod whitespace;

use std::collections::HashMap;

use nitless_core::content::{remove_invisible, visible_prose};
use nitless_core::evidence::Evidence;
use nitless_core::{Background, Change, Content, FileChange, Hunk, RepoPath, Source};

pub(crate) use self::baseline::Delta;
pub(crate) use self::coverage::{Gap, UnreadReason};
pub(crate) use self::file::ScopedFile;
pub(crate) use self::kind::Kind;
pub(crate) use self::listing::Piece;
pub(crate) use self::prompt_rules::PromptRules;
use crate::config::Rules;
use crate::report::FileStatus;

/// A change that is safe to show to a model: secrets are redacted, and excluded files have no lines.
pub(crate) struct Scope {
    pub(crate) intent: Intent,
    pub(crate) evidence: Evidence,
    pub(crate) known_labels: Vec<String>,
    /// Every changed file, in the change's order.
    pub(crate) files: Vec<ScopedFile>,
    pub(crate) unlisted_files: usize,
    by_path: HashMap<String, usize>,
}

/// What the author says that a change is for: its title and description, its linked issues and its commit messages.
#[derive(Clone)]
pub(crate) struct Intent {
    /// The author's title and description.
    pub(crate) description: String,
    pub(crate) issues: String,
    pub(crate) commits: String,
    /// Why the linked issues and the commit messages could not be read, if they could not.
    pub(crate) failure: Option<String>,
}

impl Intent {
    pub(crate) fn is_stated(&self) -> bool {
        [&self.description, &self.issues, &self.commits].iter().any(|text| !text.is_empty())
    }
}

impl Scope {
    /// Classifies and redacts a change. `head` is read only if the hunks alone do not show which lines are notebook
    /// outputs or secrets.
    pub(crate) async fn new(change: Change, rules: &Rules, head: Option<&dyn Source>) -> Self {
        let redacted = |text: &str| rules.redactor().text(text.trim()).into_owned();
        let (title, description) =
            (remove_invisible(change.title.trim()), visible_prose(&change.description));
        let Background { commits, issues, failure } = change.background;
        let issues: Vec<_> = issues.iter().map(|issue| visible_prose(issue)).collect();
        let intent = Intent {
            description: redacted(&format!("{title}\n\n{}", description.trim())),
            issues: redacted(&issues.join("\n\n")),
            commits: redacted(&remove_invisible(&commits.join("\n"))),
            failure: failure.as_deref().map(redacted),
        };
        let paths = change.files.iter().enumerate().rev();
        let by_path = paths.map(|(at, file)| (file.path.as_str().to_owned(), at)).collect();
        let mut files = Vec::with_capacity(change.files.len());
        for file in change.files {
            files.push(ScopedFile::new(file, rules, head).await);
        }
        Self {
            intent,
            evidence: change.evidence,
            known_labels: change.known_labels,
            files,
            unlisted_files: change.unlisted_files,
            by_path,
        }
    }

    /// A copy of the change with other hunks in each file, for reading only a part of it. `hunks` gets each file's
    /// index and its present hunks, and returns the new ones.
    pub(crate) fn with_hunks(&self, hunks: impl Fn(usize, &[Hunk]) -> Vec<Hunk>) -> Self {
        let files = self.files.iter().enumerate();
        Self {
            intent: self.intent.clone(),
            evidence: self.evidence.clone(),
            known_labels: self.known_labels.clone(),
            files: files.map(|(at, file)| file.with_hunks(|all| hunks(at, all))).collect(),
            unlisted_files: self.unlisted_files,
            by_path: self.by_path.clone(),
        }
    }

    /// Marks as skipped, and removes the hunks of, each changed file for which `reason` returns `Some`.
    pub(crate) fn skip(&mut self, reason: impl Fn(&FileChange) -> Option<&'static str>) {
        for file in self.files.iter_mut().filter(|file| file.skip_reason.is_none()) {
            if let Some(why) = reason(&file.change) {
                file.skip_reason = Some((FileStatus::Skipped, why.to_owned()));
                (file.change.content, file.unseen) = (Content::Text(Vec::new()), true);
            }
        }
    }

    /// The files that the model is meant to read, each with its index.
    pub(crate) fn readable(&self) -> impl Iterator<Item = (usize, &FileChange)> {
        let files = self.files.iter().enumerate();
        files.filter(|(_, file)| file.skip_reason.is_none()).map(|(at, file)| (at, &file.change))
    }

    /// How many lines were added and deleted in the files that are meant to be read.
    pub(crate) fn changed_lines(&self) -> usize {
        let lines = self.readable().flat_map(|(_, file)| file.lines());
        lines.filter(|line| line.place.is_changed()).count()
    }

    /// Whether the change has a file at `path`, even one that the model does not read.
    pub(crate) fn has(&self, path: &RepoPath) -> bool {
        self.by_path.contains_key(path.as_str())
    }

    /// The changed file at exactly `path`, even if the model does not read it.
    pub(crate) fn file(&self, path: &RepoPath) -> Option<&ScopedFile> {
        self.by_path.get(path.as_str()).map(|at| &self.files[*at])
    }

    /// A sentence for the summary about the files with bytes that are not UTF-8, if there are any.
    pub(crate) fn encoding_note(&self) -> Option<String> {
        let files = self.files.iter().filter(|file| file.has_invalid_bytes);
        let paths: Vec<_> = files.map(|file| file.change.path.as_str()).collect();
        (!paths.is_empty()).then(|| {
            format!(
                "Some characters in {} are not UTF-8 and could not be read, so Nitless cannot approve this change. To fix that, convert the text to UTF-8.",
                crate::config::rules::list_names(&paths)
            )
        })
    }

    /// The index of the readable changed file that a model means by `path`. Models may keep a diff's `b/`, use the name
    /// from before a rename, or drop leading folders. `None` if no file matches, or several do.
    pub(crate) fn find(&self, path: &str) -> Option<usize> {
        if let Some(&at) = self.by_path.get(path) {
            return self.files[at].skip_reason.is_none().then_some(at);
        }
        let bare = ["./", "/", "a/", "b/"].iter().find_map(|prefix| path.strip_prefix(prefix));
        let tail = format!("/{path}");
        let mut matches = self.readable().filter(|(_, file)| {
            Some(file.path.as_str()) == bare
                || file.path.as_str().ends_with(&tail)
                || file.old_path.as_ref().is_some_and(|old| old.as_str() == path)
        });
        let (at, _) = matches.next()?;
        matches.next().is_none().then_some(at)
    }
}
