//! Works out which two versions the user means, and what changed between them.

use std::sync::Arc;

use anyhow::{Context, anyhow};
use nitless_engine::change::{ChangeKind, Content, FileChange};
use nitless_engine::{Change, diff};

use super::command::{GitError, records};
use super::sandbox::Sandbox;
use super::source::{Objects, WorkTree};
use super::{ObjectId, Repository};
use crate::subject::Subject;

/// The most commit messages that describe a change.
const MAX_MESSAGES: &str = "--max-count=100";

/// The part of a repository's history to review.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Selection<'a> {
    /// The change starts at the merge base with this revision.
    pub(crate) base: Option<&'a str>,
    pub(crate) head: Head<'a>,
    /// Whether the rules are those of the time, and not the default branch's of today.
    pub(crate) is_replay: bool,
}

/// The version under review.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Head<'a> {
    /// The files as they are, untracked ones included.
    WorkTree,
    /// What is staged.
    Index,
    /// A revision, as the user wrote it.
    Commit(&'a str),
}

impl Repository {
    /// The selected change, under this repository's rules.
    pub(crate) async fn select(self, selection: Selection<'_>) -> anyhow::Result<Subject> {
        let named_head = if let Head::Commit(name) = selection.head { Some(name) } else { None };
        let revisions = self.revisions(selection.base, named_head).await?;
        let tip = revisions.head.context(
            "this branch has no commit yet, so there is nothing to compare with; \
             try `git diff --staged | nitless review --diff -`",
        )?;
        let base = match (&revisions.base, selection.head) {
            (Some(base), _) => base,
            (None, Head::Index) => &tip,
            (None, _) => revisions.default_branch.as_ref().context(
                "there is no default branch (origin/HEAD, main or master) to compare with; \
                 name one with --base, or give a diff with --diff",
            )?,
        };

        let sandbox = sandbox(self)?;
        let start = merge_base(&sandbox, base, &tip).await?;
        let today = revisions.default_branch.as_ref().unwrap_or(base);
        let rules = if selection.is_replay { &start } else { today };
        let (files, messages, subject) = tokio::try_join!(
            changed_files(&sandbox, &start, &tip, selection.head),
            messages(&sandbox, &start, &tip),
            under_rules_of(&sandbox, rules),
        )?;
        Ok(Subject {
            change: Change { files, ..described_by(&messages) },
            head: Some(match selection.head {
                Head::WorkTree => Arc::new(WorkTree::of(sandbox)),
                Head::Index => Arc::new(Objects::staged(sandbox)),
                Head::Commit(_) => Arc::new(Objects::committed(sandbox, tip.clone())),
            }),
            commit: named_head.map(|_| tip.0),
            ..subject
        })
    }

    /// The work tree, with what has changed in it since `base`, the default branch or else `HEAD`. In
    /// a repository with no commit, nothing counts as changed.
    pub(crate) async fn select_work_tree(self, base: Option<&str>) -> anyhow::Result<Subject> {
        const EMPTY_TREE: &str = "4b825dc642cb6eb9a060e54bf8d69288fbee4904";
        let revisions = self.revisions(base, None).await?;
        if revisions.head.is_none() {
            let sandbox = sandbox(self)?;
            sandbox.copy_index().context("cannot copy git's index")?;
            sandbox.track_all(&ObjectId(EMPTY_TREE.into())).await?;
            return Ok(Subject {
                head: Some(Arc::new(WorkTree::of(sandbox))),
                ..Subject::default()
            });
        }
        let base = base.or(revisions.default_branch.is_none().then_some("HEAD"));
        self.select(Selection { base, head: Head::WorkTree, is_replay: false }).await
    }

    /// A change from elsewhere, under the rules of this repository's default branch, or else of its
    /// `HEAD`.
    pub(crate) async fn govern(self, change: Change) -> anyhow::Result<Subject> {
        let revisions = self.revisions(None, None).await?;
        let subject = match revisions.default_branch.or(revisions.head) {
            Some(commit) => under_rules_of(&sandbox(self)?, &commit).await?,
            None => Subject::default(),
        };
        Ok(Subject { change, ..subject })
    }
}

pub(super) fn sandbox(repository: Repository) -> anyhow::Result<Arc<Sandbox>> {
    Sandbox::around(repository).map(Arc::new).context("cannot set up a temporary git folder")
}

/// A subject with no change yet. A repository goes by its origin, or else by its first commit, so
/// that it stays the same one when it is moved or cloned again.
async fn under_rules_of(sandbox: &Arc<Sandbox>, commit: &ObjectId) -> anyhow::Result<Subject> {
    let repository = if let Some(origin) = sandbox.repository.origin() {
        origin
    } else {
        let first = ["rev-list", "--max-parents=0", "--first-parent", commit.as_str(), "--"];
        String::from_utf8_lossy(&sandbox.git().args(first).output().await?).into_owned()
    };
    let default_branch = Objects::committed(Arc::clone(sandbox), commit.clone());
    Ok(Subject { repository, default_branch: Some(Arc::new(default_branch)), ..Subject::default() })
}

async fn merge_base(
    sandbox: &Sandbox,
    base: &ObjectId,
    tip: &ObjectId,
) -> anyhow::Result<ObjectId> {
    if base == tip {
        return Ok(tip.clone());
    }
    let found = match sandbox.git().args(["merge-base", base.as_str(), tip.as_str()]).output().await
    {
        Err(GitError::Failed { status: Some(1), .. }) => None,
        output => ObjectId::first_in(&output?),
    };
    found.context(if sandbox.repository.is_shallow() {
        "this shallow clone does not reach back to the merge base; run `git fetch --unshallow`"
    } else {
        "the change shares no history with its base; name another with --base"
    })
}

async fn changed_files(
    sandbox: &Sandbox,
    start: &ObjectId,
    tip: &ObjectId,
    head: Head<'_>,
) -> anyhow::Result<Vec<FileChange>> {
    if !matches!(head, Head::Commit(_)) {
        let work_tree = sandbox.repository.work_tree.as_ref();
        work_tree.context("there is no work tree here; name a commit with --head")?;
        sandbox.copy_index().context("cannot copy git's index")?;
    }
    let (versions, untracked_repositories) = match head {
        Head::WorkTree => (vec!["diff-index", start.as_str()], sandbox.track_all(start).await?),
        Head::Index => {
            (vec!["diff-index", "--cached", "--ita-invisible-in-index", start.as_str()], Vec::new())
        }
        Head::Commit(_) => (vec!["diff-tree", "-r", start.as_str(), tip.as_str()], Vec::new()),
    };
    // To see whether a submodule is dirty, git would run in it, under its configuration.
    let options = ["--patch", "--find-renames", "--ignore-submodules=dirty", "--"];
    let patch = sandbox.git().args(versions).args(options).output().await.map_err(|error| {
        if sandbox.repository.config("remote.origin.promisor").is_some() {
            anyhow!(
                "{error}\nThis is a partial clone: `git diff` of the same change fetches its files."
            )
        } else {
            error.into()
        }
    })?;

    // The user never sees this diff, so a line number in it would only confuse.
    let mut files = diff::parse(&patch).map_err(|error| anyhow!(error.why))?;
    files.extend(untracked_repositories.into_iter().map(|path| FileChange {
        path,
        old_path: None,
        kind: ChangeKind::Added,
        content: Content::Submodule,
        commentable: true,
    }));
    Ok(files)
}

/// The messages of the change's commits, oldest first.
async fn messages(
    sandbox: &Sandbox,
    start: &ObjectId,
    tip: &ObjectId,
) -> anyhow::Result<Vec<String>> {
    if start == tip {
        return Ok(Vec::new());
    }
    let range = format!("{}..{}", start.as_str(), tip.as_str());
    let log = ["log", "-z", "--format=%B", "--no-merges", "--reverse", MAX_MESSAGES, &range, "--"];
    let log = sandbox.git().args(log).output().await?;
    Ok(records(&log).map(|message| String::from_utf8_lossy(message).trim().to_owned()).collect())
}

/// The first subject line is the title, and all that follows it is the description.
fn described_by(messages: &[String]) -> Change {
    let text = messages.join("\n\n");
    let (title, description) = text.split_once('\n').unwrap_or((&text, ""));
    Change {
        title: title.to_owned(),
        description: description.trim().to_owned(),
        ..Change::default()
    }
}
