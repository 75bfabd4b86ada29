//! Makes one changed file safe to show to a model, as its kind of content requires.

use std::borrow::Cow;
use std::collections::HashSet;
use std::ops::Range;

use nitless_core::content::notebook::NotebookChange;
use nitless_core::content::{self, Format, MAX_LINE_BYTES, View};
use nitless_core::journal::Key;
use nitless_core::redact::{Hit, Redactor};
use nitless_core::text::without_whitespace;
use nitless_core::{ChangeKind, Content, FileChange, Hunk, Line, Place, RepoPath, Source};

use super::kind::kind_after_rename;
use super::redaction::{depends_on_surroundings, redact};
use super::whitespace;
use crate::config::Rules;
use crate::report::{FileReport, FileStatus, excerpted};
use crate::scope::Kind;

pub(crate) struct ScopedFile {
    /// The file, redacted. A file that is not read has no hunks, so that no later step can leak them.
    pub(crate) change: FileChange,
    pub(crate) kind: Kind,
    /// If the model does not read this file: its status for the report, and the reason.
    pub(crate) skip_reason: Option<(FileStatus, String)>,
    /// Whether the file has a change that the model does not read, such as to a binary or ignored file. That prevents
    /// an approval.
    pub(crate) unseen: bool,
    /// Whether the file's diff has the character U+FFFD, which stands for bytes that are not UTF-8.
    pub(crate) has_invalid_bytes: bool,
    /// The secrets that the file adds, each with its line.
    pub(crate) secrets: Vec<(u32, Hit)>,
    /// The ranges of added lines that the diff leaves out because they only moved here, in order.
    pub(crate) moved_here: Vec<Range<u32>>,
    /// A hash of each added line that the model does not read, because the file is not read or only white space
    /// changed.
    unread_lines: HashSet<u64>,
}

impl ScopedFile {
    pub(super) async fn new(
        mut change: FileChange,
        rules: &Rules,
        head: Option<&dyn Source>,
    ) -> Self {
        let mut kind = kind_after_rename(&mut change, rules, head).await;
        let mut unread_lines = HashSet::new();
        if kind == Kind::Text {
            unread_lines
                .extend(whitespace::hide(&mut change, head).await.iter().map(|it| hash(it)));
            if change.content == Content::Unchanged {
                kind = Kind::NothingToRead("only its line ends or indentation changed");
            }
        }
        let skip_reason = kind.skip_reason();
        let was_excluded =
            change.old_path.as_ref().is_some_and(|old| rules.exclusion(old).is_some());
        let is_empty =
            matches!(kind, Kind::NothingToRead(_)) && change.content == Content::Unchanged;
        let mut file = Self {
            unseen: was_excluded || (skip_reason.is_some() && !is_empty),
            has_invalid_bytes: false,
            secrets: Vec::new(),
            moved_here: Vec::new(),
            unread_lines,
            change,
            kind,
            skip_reason,
        };
        if file.kind.is_scanned() {
            let text = file.text_if_needed(head, rules.redactor()).await;
            file.show_and_redact(text.as_deref(), rules.redactor());
        }
        if file.skip_reason.is_some() {
            let added = file.change.lines().filter(|line| matches!(line.place, Place::Added(_)));
            file.unread_lines.extend(added.map(|line| hash(&line.text)));
            if let Content::Text(hunks) = &mut file.change.content {
                hunks.clear();
            }
        }
        file.has_invalid_bytes = file.change.lines().any(|line| line.text.contains('\u{fffd}'));
        // Code can decode its data and run it, so a person has to approve what a stub stands for.
        let is_added_stub =
            |line: &Line| matches!(line.place, Place::Added(_)) && content::has_stub(line);
        let adds_data = file.change.lines().any(is_added_stub);
        let is_code = Format::of(&file.change.path).is_code();
        file.unseen |= file.has_invalid_bytes || (adds_data && is_code);
        file
    }

    /// The file's whole text after the change, if its hunks alone do not tell which lines are notebook outputs or
    /// secrets. Also `None` if that text cannot be read.
    async fn text_if_needed(
        &self,
        head: Option<&dyn Source>,
        redactor: &Redactor,
    ) -> Option<String> {
        let head = head?;
        if matches!(self.change.kind, ChangeKind::Added | ChangeKind::Deleted) {
            return None;
        }
        let depends = |hunk| depends_on_surroundings(hunk, &self.change.path, redactor);
        let is_needed = self.kind == Kind::Notebook || self.change.hunks().iter().any(depends);
        if is_needed { head.read(&self.change.path).await.ok().flatten() } else { None }
    }

    fn show_and_redact(&mut self, text: Option<&str>, redactor: &Redactor) {
        let is_notebook = self.kind == Kind::Notebook;
        let notebook = is_notebook.then(|| NotebookChange::of(&self.change, text)).flatten();
        if let Some(notebook) = &notebook {
            notebook.add_new_code(&mut self.change);
        }
        let file: Option<Vec<_>> = text.map(|text| text.lines().collect());
        let FileChange { path, content: Content::Text(hunks), .. } = &mut self.change else {
            return;
        };
        if let Some(notebook) = &notebook {
            notebook.unquote(hunks);
        }
        for Hunk { lines, .. } in hunks.iter_mut() {
            let view = View::new(path, lines.iter().map(|line| line.text.as_str()));
            for line in lines {
                if let Cow::Owned(shown) = view.show(&line.text) {
                    line.text = shown;
                }
            }
        }
        self.secrets = redact(hunks, path, file.as_deref(), redactor);
        if let Some(notebook) = notebook {
            // Outputs are full of random ids, so only a known shape is reported there.
            self.secrets.retain(|(line, hit)| hit.certain || !notebook.hides(Place::Added(*line)));
            self.secrets.retain(|(line, _)| !notebook.has_become_code(*line));
            let with_secrets = self.secrets.iter().map(|(line, _)| Place::Added(*line)).collect();
            *hunks = notebook.without_hidden(hunks, &with_secrets);
            if hunks.is_empty() {
                self.skip_reason = Some((FileStatus::Skipped, "only its outputs changed".into()));
            }
        }
    }

    /// A copy of the file with other hunks. It lacks the secrets and line hashes, which only the whole change needs.
    pub(super) fn with_hunks(&self, hunks: impl FnOnce(&[Hunk]) -> Vec<Hunk>) -> Self {
        let FileChange { path, old_path, kind, content, commentable } = &self.change;
        let content = match content {
            Content::Text(all) => Content::Text(hunks(all)),
            other => other.clone(),
        };
        let (path, old_path) = (path.clone(), old_path.clone());
        Self {
            change: FileChange { path, old_path, kind: *kind, content, commentable: *commentable },
            kind: self.kind.clone(),
            skip_reason: self.skip_reason.clone(),
            secrets: Vec::new(),
            moved_here: self.moved_here.clone(),
            unread_lines: HashSet::new(),
            ..*self
        }
    }

    /// Whether the model may see a line in another form than the file has it, such as escaped, cut or from a notebook.
    pub(crate) fn has_altered_lines(&self) -> bool {
        self.change.lines().any(|Line { text, .. }| {
            self.kind == Kind::Notebook || text.len() > MAX_LINE_BYTES || content::is_altered(text)
        })
    }

    /// Whether the change is known to leave no added or deleted line of code in the file.
    pub(crate) fn has_no_changed_code(&self) -> bool {
        matches!(self.change.content, Content::Unchanged | Content::Symlink | Content::Submodule)
            || (self.kind == Kind::Notebook && self.skip_reason.is_some())
    }

    /// Whether `line`, which was in the file `origin`, may have moved into a part of this file that the model does not
    /// read.
    pub(crate) fn may_hide(&self, line: &str, origin: &RepoPath) -> bool {
        match self.kind {
            Kind::UnreadableSource(_) | Kind::Unavailable(_) => {
                self.change.kind != ChangeKind::Deleted
                    && content::may_hold_lines_of(&self.change.path, origin)
            }
            _ => self.unread_lines.contains(&hash(line)),
        }
    }

    /// The file's status for the review's report. `gap` says why a part that should have been read was not.
    pub(crate) fn report(&self, gap: Option<(FileStatus, String)>) -> FileReport {
        let unseen = self.unseen || gap.is_some();
        let (status, reason) = self.skip_reason.clone().or(gap).unzip();
        let invalid = self.has_invalid_bytes.then(|| "some characters are not UTF-8".to_owned());
        FileReport {
            path: self.change.path.clone(),
            old_path: self.change.old_path.clone(),
            status: status.unwrap_or(FileStatus::Reviewed),
            reason: reason.or(invalid),
            summary: None,
            unseen,
        }
    }
}

fn hash(line: &str) -> u64 {
    Key::of([&*without_whitespace(&excerpted(line))]).number()
}
