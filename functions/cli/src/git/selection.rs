//! Works out which two versions the user means, and what changed between them.

use std::sync::Arc;

use anyhow::{Context, ensure};
use nitless_core::Change;

use super::changes::{self, Changes};
use super::command::records;
use super::default_branch::DefaultBranch;
use super::filters::Filters;
use super::sandbox::Sandbox;
use super::source::{Objects, Version};
use super::{Branch, ObjectId, Repository, Subject};

/// The limit on how many commit messages are read to describe a change.
const MAX_MESSAGES: &str = "--max-count=100";

const NO_SANDBOX: &str = "cannot set up a temporary git folder";

/// Which change of a git repository to review: where it starts, and the version that it ends at.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Selection<'a> {
    /// The git revision from `--base`. The change under review starts at the merge base with it.
    pub(crate) base: Option<&'a str>,
    pub(crate) head: Head<'a>,
    /// Whether the review rules are read from the commit that the change starts at, not from today's default branch.
    pub(crate) is_replay: bool,
}

/// The version of the repository that is reviewed: the work tree, the staged files or a commit.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Head<'a> {
    /// The files on disk, with uncommitted edits and untracked files.
    WorkTree,
    /// The staged files.
    Index,
    /// A commit, named by a git revision as the user wrote it, such as a branch or a hash.
    Commit(&'a str),
}

impl Repository {
    /// Reads the selected change, with the files that hold this repository's review rules.
    pub(crate) async fn select(self, selection: Selection<'_>) -> anyhow::Result<Subject> {
        let named_head = if let Head::Commit(name) = selection.head { Some(name) } else { None };
        let (revisions, default_branch) =
            tokio::join!(self.revisions(selection.base, named_head), self.default_branch());
        let (revisions, mut default_branch) = (revisions?, default_branch?);
        let sandbox = sandbox(self)?;
        let is_staged = matches!(selection.head, Head::Index);
        let Some(tip) = revisions.head else {
            ensure!(
                is_staged,
                "this branch has no commit yet, so there is nothing to compare with; \
                 stage the files and use --staged"
            );
            let rules = default_branch.as_ref().map(|it| &it.main_copy().commit);
            return before_first_commit(&sandbox, Head::Index, rules).await;
        };

        let had_choice = default_branch.as_ref().is_some_and(DefaultBranch::copies_differ);
        let mut nearest = None;
        if let Some(default_branch) = &mut default_branch {
            default_branch.leave_out_head(&sandbox, named_head, &tip).await?;
            if revisions.base.is_none() {
                nearest = Some(default_branch.nearest(&sandbox, &tip).await?.clone());
            }
        }
        let base = revisions.base.as_ref().or(nearest.as_ref().map(|it| &it.commit));
        let base = base.or(is_staged.then_some(&tip)).context(
            "there is no default branch (origin/HEAD, main or master) to compare with; \
             name one with --base, or give a diff with --diff",
        )?;
        let is_from_head = is_staged && selection.base.is_none();
        let start = if is_from_head || *base == tip {
            tip.clone()
        } else {
            merge_base(&sandbox, base, &tip).await?
        };
        let rules = match &default_branch {
            _ if selection.is_replay => &start,
            Some(default_branch) => default_branch.rules_for(&sandbox, base).await?,
            None => base,
        };

        let (Changes { files, head }, described, subject) = tokio::try_join!(
            changes::since(&sandbox, &start, &tip, selection.head),
            described_by_commits(&sandbox, &start, &tip),
            under_rules_of(&sandbox, Some(rules)),
        )?;
        let chosen = if had_choice && !is_from_head { nearest.as_ref() } else { None };
        Ok(Subject {
            change: Change { files, ..described },
            head: Some(head),
            commit: named_head.map(|_| tip.0.clone()),
            base: chosen.map(|it| format!("`{}` at {:.7}", it.name(), start.as_str())),
            branch: sandbox.repository.branch_name().map(|name| Branch {
                name: format!("{name} {selection:?}"),
                start: start.0,
                tip: tip.0,
            }),
            ..subject
        })
    }

    /// Reads the work tree, with what has changed in it since `base`, the default branch or else `HEAD`. In a
    /// repository with no commit, nothing counts as changed.
    pub(crate) async fn select_work_tree(self, base: Option<&str>) -> anyhow::Result<Subject> {
        if self.revisions(base, None).await?.head.is_none() {
            let subject = before_first_commit(&sandbox(self)?, Head::WorkTree, None).await?;
            return Ok(Subject { change: Change::default(), ..subject });
        }
        let base = base.or(self.default_branch().await?.is_none().then_some("HEAD"));
        self.select(Selection { base, head: Head::WorkTree, is_replay: false }).await
    }

    /// Takes a change that was given as a diff, and adds the rules of this repository's default branch, or else of its
    /// `HEAD`. `git diff` prints an encrypted file as plain text, which is removed here.
    pub(crate) async fn select_diff(self, mut change: Change) -> anyhow::Result<Subject> {
        let default_branch = self.default_branch().await?;
        let head = self.revisions(None, None).await?.head;
        // This sandbox makes no diff, and has to see the attributes as the user's git did.
        let sandbox = Arc::new(Sandbox::new(self).context(NO_SANDBOX)?);
        sandbox.copy_index().context(NO_SANDBOX)?;
        let filters = Filters::of_diff(&sandbox, &changes::all_paths(&change.files)).await?;
        filters.hide_text(&mut change.files);
        let rules = default_branch.as_ref().map(|it| &it.main_copy().commit).or(head.as_ref());
        Ok(Subject { change, ..under_rules_of(&sandbox, rules).await? })
    }
}

/// A review's input for a branch that has no commit yet, so every file counts as added. `rules` is the commit to read
/// the review rules from, if any.
async fn before_first_commit(
    sandbox: &Arc<Sandbox>,
    head: Head<'_>,
    rules: Option<&ObjectId>,
) -> anyhow::Result<Subject> {
    let nothing = sandbox.empty_tree().await?;
    let Changes { files, head } = changes::since(sandbox, &nothing, &nothing, head).await?;
    let subject = under_rules_of(sandbox, rules).await?;
    Ok(Subject { change: Change { files, ..Change::default() }, head: Some(head), ..subject })
}

pub(super) fn sandbox(repository: Repository) -> anyhow::Result<Arc<Sandbox>> {
    let sandbox = Sandbox::new(repository).context(NO_SANDBOX)?;
    sandbox.override_attributes().context(NO_SANDBOX)?;
    Ok(Arc::new(sandbox))
}

/// A review's input with no change yet, whose rules are read from `commit`, if any. The repository is identified by its
/// origin, or else by its first commit, so it keeps its cache when it is moved or cloned again.
async fn under_rules_of(
    sandbox: &Arc<Sandbox>,
    commit: Option<&ObjectId>,
) -> anyhow::Result<Subject> {
    let Some(commit) = commit else { return Ok(Subject::default()) };
    let repository = if let Some(origin) = sandbox.repository.origin() {
        origin
    } else {
        let first = ["rev-list", "--max-parents=0", "--first-parent", commit.as_str(), "--"];
        String::from_utf8_lossy(&sandbox.git().args(first).output().await?).into_owned()
    };
    let default_branch = Objects::new(sandbox, Version::Commit(commit.clone()));
    Ok(Subject { repository, default_branch: Some(Arc::new(default_branch)), ..Subject::default() })
}

async fn merge_base(
    sandbox: &Sandbox,
    base: &ObjectId,
    tip: &ObjectId,
) -> anyhow::Result<ObjectId> {
    let found = sandbox.merge_base(tip, [base]).await?;
    found.context(if sandbox.repository.is_shallow() {
        "this shallow clone does not have the merge base; run `git fetch --unshallow`"
    } else {
        "the change shares no history with its base; name another base with --base"
    })
}

/// A `Change` with no files yet, whose title and description come from the commit messages between `start` and `tip`,
/// oldest first.
async fn described_by_commits(
    sandbox: &Sandbox,
    start: &ObjectId,
    tip: &ObjectId,
) -> anyhow::Result<Change> {
    if start == tip {
        return Ok(Change::default());
    }
    let range = format!("{}..{}", start.as_str(), tip.as_str());
    let log = ["log", "-z", "--format=%B", "--no-merges", "--reverse", MAX_MESSAGES, &range, "--"];
    let log = sandbox.git().args(log).output().await?;
    let messages = records(&log).map(|it| String::from_utf8_lossy(it).trim().to_owned());
    let text = messages.collect::<Vec<_>>().join("\n\n");
    let (title, description) = text.split_once('\n').unwrap_or((&text, ""));
    Ok(Change { title: title.into(), description: description.trim().into(), ..Change::default() })
}
