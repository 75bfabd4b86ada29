//! Decides which files of a change are read, and takes the secrets out of them.

use std::borrow::Cow;
use std::collections::HashMap;
use std::ops::RangeInclusive;

use crate::change::{Background, ChangeKind, Content, FileChange, Hunk, Place, Side};
use crate::evidence::Evidence;
use crate::redact::{Hit, Redactor};
use crate::report::{FileReport, FileStatus};
use crate::{Change, RepoPath, Rules};

/// Git keeps 80 bytes of a heading, less any half of a character, and `diff -p` keeps 40.
const MAYBE_CUT_HEADING_BYTES: [RangeInclusive<usize>; 2] = [37..=40, 77..=80];

/// A change that is safe to show to a model.
pub(crate) struct Scope {
    pub(crate) intent: Intent,
    pub(crate) evidence: Evidence,
    pub(crate) known_labels: Vec<String>,
    /// Every changed file, in the change's order.
    pub(crate) files: Vec<ScopedFile>,
    pub(crate) unlisted_files: usize,
    by_path: HashMap<String, usize>,
}

/// What a change is said to be for.
#[derive(Clone)]
pub(crate) struct Intent {
    /// The author's title and description.
    pub(crate) description: String,
    pub(crate) issues: String,
    pub(crate) commits: String,
    /// Why the last two are unknown.
    pub(crate) failure: Option<String>,
}

impl Intent {
    pub(crate) fn is_stated(&self) -> bool {
        [&self.description, &self.issues, &self.commits].iter().any(|text| !text.is_empty())
    }
}

pub(crate) struct ScopedFile {
    /// The file, redacted. One that is set aside has no hunks, so that no later step can leak them.
    pub(crate) change: FileChange,
    /// Why it is not read, if it is not.
    pub(crate) set_aside: Option<(FileStatus, String)>,
    /// Whether it brings in content that is not read.
    pub(crate) unseen: bool,
    /// The secrets that it adds, each with its line.
    pub(crate) secrets: Vec<(u32, Hit)>,
}

impl Scope {
    pub(crate) fn new(change: Change, rules: &Rules) -> Self {
        let description = format!("{}\n\n{}", change.title.trim(), change.description.trim());
        let Background { commits, issues, failure } = change.background.redacted(rules.redactor());
        let intent = Intent {
            description: rules.redactor().text(description.trim()).into_owned(),
            issues: issues.join("\n\n"),
            commits: commits.join("\n"),
            failure,
        };
        let paths = change.files.iter().enumerate().rev();
        Self {
            by_path: paths.map(|(at, file)| (file.path.as_str().to_owned(), at)).collect(),
            intent,
            evidence: change.evidence,
            known_labels: change.known_labels,
            files: change.files.into_iter().map(|file| ScopedFile::new(file, rules)).collect(),
            unlisted_files: change.unlisted_files,
        }
    }

    /// The same change with other hunks in each file, for a round that reads only some of it.
    pub(crate) fn with_hunks(&self, hunks: impl Fn(usize, &[Hunk]) -> Vec<Hunk>) -> Self {
        let file = |(at, file): (usize, &ScopedFile)| {
            let FileChange { path, old_path, kind, content, commentable } = &file.change;
            let content = match content {
                Content::Text(all) => Content::Text(hunks(at, all)),
                other => other.clone(),
            };
            let (path, old_path) = (path.clone(), old_path.clone());
            ScopedFile {
                change: FileChange {
                    path,
                    old_path,
                    kind: *kind,
                    content,
                    commentable: *commentable,
                },
                set_aside: file.set_aside.clone(),
                unseen: file.unseen,
                secrets: Vec::new(),
            }
        };
        Self {
            intent: self.intent.clone(),
            evidence: self.evidence.clone(),
            known_labels: self.known_labels.clone(),
            files: self.files.iter().enumerate().map(file).collect(),
            unlisted_files: self.unlisted_files,
            by_path: self.by_path.clone(),
        }
    }

    /// Sets aside each file for which there is a reason.
    pub(crate) fn skip(&mut self, reason: impl Fn(&FileChange) -> Option<&'static str>) {
        for file in self.files.iter_mut().filter(|file| file.set_aside.is_none()) {
            if let Some(why) = reason(&file.change) {
                file.set_aside = Some((FileStatus::Skipped, why.to_owned()));
                (file.change.content, file.unseen) = (Content::Text(Vec::new()), true);
            }
        }
    }

    /// The files that are meant to be read, each with its index.
    pub(crate) fn readable(&self) -> impl Iterator<Item = (usize, &FileChange)> {
        let files = self.files.iter().enumerate();
        files.filter(|(_, file)| file.set_aside.is_none()).map(|(at, file)| (at, &file.change))
    }

    /// How many lines were added and deleted in the files that are meant to be read.
    pub(crate) fn changed_lines(&self) -> usize {
        let lines = self.readable().flat_map(|(_, file)| file.hunks()).flat_map(|hunk| &hunk.lines);
        lines.filter(|line| line.place.is_changed()).count()
    }

    /// Whether the change touches a path, read or not.
    pub(crate) fn has(&self, path: &RepoPath) -> bool {
        self.by_path.contains_key(path.as_str())
    }

    /// The readable file that a model means by a path. Models keep a diff's `b/`, use the name from
    /// before a rename, and drop leading folders; a name that could mean two files means neither.
    pub(crate) fn find(&self, path: &str) -> Option<usize> {
        if let Some(&at) = self.by_path.get(path) {
            return self.files[at].set_aside.is_none().then_some(at);
        }
        let bare = ["./", "/", "a/", "b/"].iter().find_map(|prefix| path.strip_prefix(prefix));
        let tail = format!("/{path}");
        let mut matches = self.readable().filter(|(_, file)| {
            Some(file.path.as_str()) == bare
                || file.path.as_str().ends_with(&tail)
                || file.old_path.as_ref().is_some_and(|old| old.as_str() == path)
        });
        matches.next().filter(|_| matches.next().is_none()).map(|(at, _)| at)
    }
}

impl ScopedFile {
    fn new(mut change: FileChange, rules: &Rules) -> Self {
        let set_aside = reason_to_set_aside(&change, rules);
        let old_path_is_excluded =
            change.old_path.as_ref().is_some_and(|old| rules.exclusion(old).is_some());
        let unseen = old_path_is_excluded
            || match &set_aside {
                Some((FileStatus::Skipped, _)) => change.content != Content::Unchanged,
                other => other.is_some(),
            };
        let mut secrets = Vec::new();
        if let Content::Text(hunks) = &mut change.content {
            if set_aside.is_some() {
                hunks.clear();
            }
            secrets.extend(hunks.iter_mut().flat_map(|hunk| redact(hunk, rules.redactor())));
        }
        Self { change, set_aside, unseen, secrets }
    }

    /// The file's entry in the report, given why any of it that was meant to be read was not.
    pub(crate) fn report(&self, gap: Option<(FileStatus, String)>) -> FileReport {
        let unseen = self.unseen || gap.is_some();
        let (status, reason) = self.set_aside.clone().or(gap).unzip();
        FileReport {
            path: self.change.path.clone(),
            old_path: self.change.old_path.clone(),
            status: status.unwrap_or(FileStatus::Reviewed),
            reason,
            summary: None,
            unseen,
        }
    }
}

fn reason_to_set_aside(file: &FileChange, rules: &Rules) -> Option<(FileStatus, String)> {
    if let Some(why) = rules.exclusion(&file.path) {
        return Some((FileStatus::Ignored, why));
    }
    if let Some(old) = file.old_path.as_ref().filter(|old| rules.is_denied(old)) {
        return Some((FileStatus::Ignored, format!("{} from {old}, a denied file", file.kind)));
    }
    let why = match (&file.content, file.kind) {
        (Content::Text(_), _) => return None,
        (Content::Unavailable(why), _) => {
            return Some((FileStatus::Failed, rules.redactor().text(why).into_owned()));
        }
        (Content::Binary, _) => "binary file",
        (Content::Symlink, _) => "symbolic link",
        (Content::Submodule, _) => "submodule",
        (Content::Unchanged, ChangeKind::Renamed) => "renamed without an edit",
        (Content::Unchanged, ChangeKind::Copied) => "copied without an edit",
        (Content::Unchanged, ChangeKind::Modified) => "only its mode changed",
        (Content::Unchanged, ChangeKind::Added | ChangeKind::Deleted) => "empty file",
    };
    Some((FileStatus::Skipped, why.to_owned()))
}

/// Redacts a hunk in place, and returns the secrets on its added lines. Each version is scanned on
/// its own, since a key over many lines is only in one piece there.
fn redact(hunk: &mut Hunk, redactor: &Redactor) -> Vec<(u32, Hit)> {
    // Git cuts a long heading wherever it must, and half a secret has no shape.
    if MAYBE_CUT_HEADING_BYTES.iter().any(|range| range.contains(&hunk.heading.len())) {
        hunk.heading.truncate(hunk.heading.rfind(' ').unwrap_or(0));
    }
    if let Cow::Owned(heading) = redactor.text(&hunk.heading) {
        hunk.heading = heading;
    }
    let [old, new] = [Side::Old, Side::New].map(|side| {
        let lines = hunk.lines.iter().enumerate().filter(|(_, line)| line.place.on(side).is_some());
        let (indices, texts): (Vec<_>, Vec<_>) =
            lines.map(|(at, line)| (at, line.text.as_str())).unzip();
        (indices, redactor.lines(&texts))
    });
    let added = new.1.hits.iter().filter_map(|hit| match hunk.lines[new.0[hit.index]].place {
        Place::Added(number) => Some((number, hit.clone())),
        _ => None,
    });
    let added = added.collect();
    for (indices, redacted) in [old, new] {
        for (at, text) in redacted.lines {
            hunk.lines[indices[at]].text = text;
        }
    }
    added
}
