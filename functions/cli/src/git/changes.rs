//! Compares a commit with another, with the index or with the work tree.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Context, anyhow};
use nitless_core::{ChangeKind, Content, FileChange, RepoPath, Source, content, diff};

use super::filters::Filters;
use super::index::{self, Untracked};
use super::sandbox::Sandbox;
use super::source::{Objects, Version, WorkTree};
use super::{Head, ObjectId};

/// The files that a change touches, and a reader of all the repository's files after that change.
pub(super) struct Changes {
    pub(super) files: Vec<FileChange>,
    pub(super) head: Arc<dyn Source>,
}

/// Finds the files that changed from the commit `start` to `head`. `tip` is the commit that `head` names, or `HEAD` for
/// uncommitted work.
pub(super) async fn since(
    sandbox: &Arc<Sandbox>,
    start: &ObjectId,
    tip: &ObjectId,
    head: Head<'_>,
) -> anyhow::Result<Changes> {
    if let Head::Commit(_) = head {
        let mut files = diff(sandbox, &["diff-tree", "-r", start.as_str(), tip.as_str()]).await?;
        Filters::of_commit(sandbox, all_paths(&files).iter()).await?.hide_text(&mut files);
        let head = Arc::new(Objects::new(sandbox, Version::Commit(tip.clone())));
        compare_binaries(sandbox, start, &*head, &mut files).await;
        return Ok(Changes { files, head });
    }

    let root = sandbox.repository.work_tree.as_ref();
    let root = root.context("there is no work tree here; name a commit with --head")?;
    sandbox.copy_index().context("cannot copy git's index")?;
    let is_staged = matches!(head, Head::Index);
    let untracked =
        async { if is_staged { Ok(Untracked::default()) } else { Untracked::find(sandbox).await } };
    let (mut untracked, mut paths, removed) =
        tokio::try_join!(untracked, index::paths(sandbox), index::removed_since(sandbox, start))?;
    paths.extend(removed);
    paths.extend(untracked.files.iter().map(|(path, _)| path.clone()));
    let filters = Filters::of_uncommitted(sandbox, paths.iter(), Some(tip)).await?;

    let mut files = if is_staged {
        filters.pin_staged(sandbox).await?;
        diff(sandbox, &["diff-index", "--cached", "--ita-invisible-in-index", start.as_str()])
            .await?
    } else {
        let edits = filters.pin_work_tree(sandbox, root, &mut untracked).await?;
        untracked.track(sandbox, start).await?;
        with_edits(diff(sandbox, &["diff-index", start.as_str()]).await?, edits)
    };
    filters.hide_text(&mut files);
    files.extend(untracked.repositories.into_iter().map(|path| FileChange {
        path,
        old_path: None,
        kind: ChangeKind::Added,
        content: Content::Submodule,
        commentable: true,
    }));
    let staged = Objects::new(sandbox, Version::Index(filters));
    let head: Arc<dyn Source> = if is_staged {
        Arc::new(staged)
    } else {
        Arc::new(WorkTree { root: root.clone(), staged })
    };
    compare_binaries(sandbox, start, &*head, &mut files).await;
    Ok(Changes { files, head })
}

/// Makes a diff of each file that git calls binary but that may be text, such as source in UTF-16. A file that cannot
/// be read stays binary, and the engine then reports it as unread if it is source code.
async fn compare_binaries(
    sandbox: &Arc<Sandbox>,
    start: &ObjectId,
    head: &dyn Source,
    files: &mut [FileChange],
) {
    let base = Objects::new(sandbox, Version::Commit(start.clone()));
    let read = async |source: &dyn Source, path: &RepoPath, is_absent: bool| {
        if is_absent { Some(String::new()) } else { source.read(path).await.ok().flatten() }
    };
    for file in files.iter_mut().filter(|file| content::may_be_text(file)) {
        let old_path = file.old_path.as_ref().unwrap_or(&file.path);
        if let Some(new) = read(head, &file.path, file.kind == ChangeKind::Deleted).await
            && let Some(old) = read(&base, old_path, file.kind == ChangeKind::Added).await
        {
            (file.content, file.commentable) =
                (diff::between_versions(&file.path, old.as_bytes(), new.as_bytes()), false);
        }
    }
}

/// The new and the old paths of some changed files.
pub(super) fn all_paths(files: &[FileChange]) -> Vec<RepoPath> {
    files.iter().flat_map(|file| file.old_path.iter().chain([&file.path])).cloned().collect()
}

async fn diff(sandbox: &Sandbox, command: &[&str]) -> anyhow::Result<Vec<FileChange>> {
    // To see whether a submodule is dirty, git would run in it, under its configuration.
    let options = ["--patch", "--find-renames", "--ignore-submodules=dirty", "--"];
    let patch = sandbox.git().args(command).args(options).output().await.map_err(|error| {
        if sandbox.repository.config.get("remote.origin.promisor").is_some() {
            anyhow!(
                "{error}\nThis is a partial clone. Run `git diff` on the same change to fetch its files, and try again."
            )
        } else {
            error.into()
        }
    })?;
    // The user never sees this diff, so a line number in it would only confuse.
    diff::parse(&patch).map_err(|error| anyhow!(error.why))
}

/// Merges `edits`, the changes to files under a git filter such as LFS, into the changed `files` that git found. Git's
/// own diff cannot see those changes.
fn with_edits(mut files: Vec<FileChange>, edits: Vec<FileChange>) -> Vec<FileChange> {
    if edits.is_empty() {
        return files;
    }
    let mut edits: HashMap<_, _> = edits.into_iter().map(|it| (it.path.clone(), it)).collect();
    for file in &mut files {
        if let Some(edit) = edits.remove(&file.path) {
            file.content = edit.content;
            if file.kind == ChangeKind::Deleted {
                file.kind = ChangeKind::Modified;
            }
        }
    }
    files.extend(edits.into_values());
    files.sort_by(|a, b| a.path.cmp(&b.path));
    files
}
