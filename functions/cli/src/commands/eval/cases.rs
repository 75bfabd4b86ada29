//! Labelled changes: their file format, and how one is opened in its repository.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Component, Path};

use anyhow::{Context, Result, ensure};
use nitless_core::RepoPath;
use nitless_engine::Risk;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::git::{Head, Repository, Selection, Subject, Trace};

const MAX_FILE_BYTES: usize = 64 << 20;

/// One test case of an evaluation: a change to review, and its known defects.
pub(super) struct Case {
    pub(super) id: String,
    pub(super) subject: Subject,
    pub(super) defects: Vec<Label>,
    /// Review comments on this test case's change that are known to be wrong.
    pub(super) false_alarms: Vec<Label>,
}

/// A test case of `nitless eval`, as it is written in a JSON file. Unknown fields are ignored.
#[derive(Serialize, Deserialize)]
pub(super) struct Labelled {
    pub(super) id: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    repo: Option<String>,
    base_sha: String,
    head_sha: String,
    issues: Vec<Label>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    rejected_comments: Vec<Label>,
}

/// A known defect in a test case's change, or a review comment that is known to be wrong, with its lines.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Label {
    pub(super) path: RepoPath,
    pub(super) line: u32,
    pub(super) end_line: Option<u32>,
    #[serde(default)]
    pub(super) side: Side,
    #[serde(default)]
    pub(super) description: String,
    /// The defect's severity: `critical`, `high`, `medium` or `low`. Any other value counts as no severity.
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub(super) severity: Value,
    /// Other lines that show the same known defect. In `nitless eval`, a finding there matches it too.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) other_sites: Vec<Site>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Site {
    pub(super) path: RepoPath,
    pub(super) line: u32,
    pub(super) end_line: Option<u32>,
}

impl Case {
    /// What is wrong with the file, line or severity of a known defect, if anything. Such a defect may count as missed.
    pub(super) async fn label_error(&self, label: &Label) -> Option<&'static str> {
        let Subject { change, head, .. } = &self.subject;
        match head.as_ref()?.read(&label.path).await {
            Ok(None) if change.files.iter().all(|file| file.path != label.path) => {
                Some("names a file that the case does not have")
            }
            Ok(Some(text))
                if label.side == Side::Right
                    && !(1..=text.lines().count()).contains(&(label.line as usize)) =>
            {
                Some("names a line that its file does not have")
            }
            _ if !label.severity.is_null() && label.severity().is_none() => {
                Some("has a severity other than critical, high, medium or low")
            }
            _ => None,
        }
    }
}

impl Label {
    pub(super) fn severity(&self) -> Option<Risk> {
        self.severity.as_str()?.to_lowercase().parse().ok()
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Side {
    #[serde(alias = "LEFT", alias = "old")]
    Left,
    #[default]
    #[serde(alias = "RIGHT", alias = "new")]
    Right,
}

pub(super) fn read_json<T: DeserializeOwned>(file: &Path) -> Result<T> {
    let text = io::read_to_string(File::open(file)?.take(MAX_FILE_BYTES as u64 + 1))?;
    ensure!(text.len() <= MAX_FILE_BYTES, "it is larger than {} MiB", MAX_FILE_BYTES >> 20);
    Ok(serde_json::from_str(text.trim_start_matches('\u{feff}'))?)
}

pub(super) fn read(file: &Path) -> Result<Vec<Labelled>> {
    let parse = || {
        let cases: Vec<Labelled> = read_json(file)?;
        ensure!(!cases.is_empty(), "it has no cases");
        let mut ids = HashSet::new();
        for Labelled { id, .. } in &cases {
            ensure!(ids.insert(id), "two cases have the id `{id}`");
        }
        Ok(cases)
    };
    parse().with_context(|| format!("cannot read cases from `{}`", file.display()))
}

/// Traces up to `limit` of the newest bug-fix commits, and makes a test case of each commit that introduced one of
/// their bugs.
pub(super) async fn from_history(folder: &Path, limit: usize) -> Result<Vec<Labelled>> {
    let mut cases = Vec::<Labelled>::new();
    for Trace { parent, bug_commit, path, lines, fix, message } in
        Repository::open(folder).await?.traces(limit).await?
    {
        let description = format!("Fixed by {fix:.12}: {message}");
        let (line, end_line) = (lines.0, Some(lines.1));
        let label = Label { path, line, end_line, description, ..Label::default() };
        let overlaps = |it: &Label| {
            it.path == label.path && Some(it.line) <= end_line && Some(line) <= it.end_line
        };
        match cases.iter_mut().find(|case| case.head_sha == bug_commit) {
            // Two fixes of the same lines are taken for one bug, which one finding can match.
            Some(case) if case.issues.iter().any(overlaps) => {}
            Some(case) => case.issues.push(label),
            None => cases.push(Labelled {
                id: format!("{bug_commit:.12}"),
                repo: None,
                base_sha: parent,
                head_sha: bug_commit,
                issues: vec![label],
                rejected_comments: Vec::new(),
            }),
        }
    }
    ensure!(
        !cases.is_empty(),
        "no fix could be traced to the commit that caused its bug. That needs a small commit with `fix` or \
         `bug` in its subject that changes lines of code, and a clone with the full history"
    );
    Ok(cases)
}

impl Labelled {
    /// Loads an evaluation case from its clone in the folder `repos`: the change, the files at its head and the review
    /// rules at its base. No later commit is read.
    pub(super) async fn open(self, repos: &Path) -> Result<Case> {
        let name = Path::new(self.repo.as_deref().unwrap_or_default());
        let open = async || {
            ensure!(
                name.components().all(|it| matches!(it, Component::Normal(_))),
                "`repo` must be OWNER/NAME"
            );
            let mut folders =
                [name.as_os_str()].into_iter().chain(name.file_name()).map(|it| repos.join(it));
            let folder = folders.find(|it| it.is_dir()).unwrap_or_else(|| repos.to_owned());
            let base = Some(&*self.base_sha);
            let head = Head::Commit(&self.head_sha);
            Repository::open(&folder).await?.select(Selection { base, head, is_replay: true }).await
        };
        let subject = open().await.with_context(|| {
            let clone = repos.join(name);
            format!(
                "the case `{}` needs a clone with its two commits at `{}`",
                self.id,
                clone.display()
            )
        })?;
        ensure!(
            !subject.change.files.is_empty(),
            "the case `{}` changes no file: `base_sha` must come before `head_sha`",
            self.id
        );
        Ok(Case {
            id: self.id,
            subject,
            defects: self.issues,
            false_alarms: self.rejected_comments,
        })
    }
}
