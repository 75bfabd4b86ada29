//! Traces fixes back to the commits that wrote the lines which they changed.

use std::collections::BTreeMap;

use anyhow::{Context, ensure};
use nitless_core::{FileChange, Place, RepoPath, diff};
use nitless_syntax::{is_comment, is_import};

use super::Repository;
use super::command::{GitError, records};
use super::sandbox::Sandbox;
use super::selection::sandbox;

const MAX_COMMITS: &str = "--max-count=20000";
/// The most files of product code that a bug-fix commit may change to be traced. A larger fix does not show where the
/// bug was.
const MAX_FIXED_FILES: usize = 3;
/// The most lines of code that a bug-fix commit may delete or rewrite to be traced.
const MAX_FIXED_LINES: usize = 20;
/// The most lines in a commit that introduced a bug. A larger one is an import or a bulk edit, which nobody reviewed.
const MAX_BUG_COMMIT_LINES: usize = 2_000;

const FIX_WORDS: [&str; 7] = ["fix", "fixes", "fixed", "bugfix", "hotfix", "bug", "regression"];
const CHORE_WORDS: &str = "build chore ci clippy comment comments doc docs format formatting lint \
    linter linting spelling style test tests typo typos warning warnings";

/// A commit that introduced a bug, found by `git blame` on the lines that a later fix deleted. This is a guess: the
/// lines may have been correct when they were written.
#[derive(Debug)]
pub(crate) struct Trace {
    pub(crate) parent: String,
    pub(crate) bug_commit: String,
    /// The file with the bug, as it was named in `bug_commit`.
    pub(crate) path: RepoPath,
    /// The first and the last line of the bug in `bug_commit`. If its lines are far apart, only the first group counts.
    pub(crate) lines: (u32, u32),
    pub(crate) fix: String,
    pub(crate) message: String,
}

impl Repository {
    /// Finds the commits that introduced the bugs which the newest commits on `HEAD` fix. Returns at most `limit`.
    pub(crate) async fn traces(self, limit: usize) -> anyhow::Result<Vec<Trace>> {
        let head =
            self.revisions(None, None).await?.head.context("this branch has no commit yet")?;
        let sandbox = sandbox(self)?;
        let log =
            ["log", "-z", "--no-merges", "--format=%H %P%n%B", MAX_COMMITS, head.as_str(), "--"];
        let log = sandbox.git().args(log).output().await?;
        let (mut traces, mut failures) = (Vec::new(), Vec::new());
        for record in records(&log).map(String::from_utf8_lossy) {
            let Some((commits, message)) = record.split_once('\n') else { continue };
            let Some((fix, parent)) = commits.trim().split_once(' ') else { continue };
            if traces.len() == limit {
                break;
            } else if is_fix(message) {
                match trace(&sandbox, parent, fix, message).await {
                    Ok(trace) => traces.extend(trace),
                    Err(error) => failures.push(error),
                }
            }
        }
        if let Some(first) = failures.first() {
            let why = format!(
                "git could not trace {} of the fixes, perhaps because this is a partial clone: {first:#}",
                failures.len()
            );
            ensure!(!traces.is_empty(), why);
            tracing::warn!("{why}");
        }
        Ok(traces)
    }
}

fn is_fix(message: &str) -> bool {
    let subject = message.lines().next().unwrap_or_default().to_lowercase();
    let words = || subject.split(|c: char| !c.is_alphanumeric());
    words().any(|word| FIX_WORDS.contains(&word))
        && !words().any(|word| CHORE_WORDS.split(' ').any(|chore| chore == word))
}

/// The files that a commit changed. Empty if the diff is too large to read.
async fn changes(sandbox: &Sandbox, parent: &str, commit: &str) -> anyhow::Result<Vec<FileChange>> {
    let diff =
        ["diff-tree", "-r", "--patch", "--find-renames", "--unified=0", parent, commit, "--"];
    match sandbox.git().args(diff).output().await {
        Err(GitError::TooLarge) => Ok(Vec::new()),
        patch => Ok(diff::parse(&patch?)?),
    }
}

/// The old line numbers of the code that a change deletes, without lines such as comments and imports.
fn deleted_code(file: &FileChange) -> Vec<u32> {
    // A name or a string alone is most often one of a list of imports.
    let is_code = |text: &str| {
        let word = text.trim().trim_end_matches(',');
        let is_lone = word.starts_with('"') && word.ends_with('"') && !word.contains(' ')
            || word.chars().all(|c| c.is_alphanumeric() || c == '_');
        text.contains(char::is_alphanumeric) && !is_lone && !is_comment(text) && !is_import(text)
    };
    let deleted =
        file.lines().filter(|line| matches!(line.place, Place::Deleted(_)) && is_code(&line.text));
    deleted.map(|line| line.place.number()).collect()
}

/// Finds the commit that wrote most of the lines that the bug-fix commit `fix` deletes. `before` is the parent of
/// `fix`. `None` if that gives no usable case, for example if `fix` deletes no code or either commit is too large.
async fn trace(
    sandbox: &Sandbox,
    before: &str,
    fix: &str,
    message: &str,
) -> anyhow::Result<Option<Trace>> {
    let mut files = changes(sandbox, before, fix).await?;
    files.retain(|file| file.path.is_product_code());
    let fixed: Vec<_> = files
        .iter()
        .map(|file| (file.old_path.as_ref().unwrap_or(&file.path), deleted_code(file)))
        .collect();
    if files.len() > MAX_FIXED_FILES
        || fixed.iter().map(|(_, it)| it.len()).sum::<usize>() > MAX_FIXED_LINES
    {
        return Ok(None);
    }
    let mut authors = BTreeMap::<_, Vec<u32>>::new();
    for (path, lines) in fixed.iter().filter(|(_, lines)| !lines.is_empty()) {
        for (commit, path, line) in blame(sandbox, before, path, lines).await? {
            authors.entry((commit, path)).or_default().push(line);
        }
    }
    let Some(((bug_commit, path), mut lines)) = authors.into_iter().max_by_key(|(_, it)| it.len())
    else {
        return Ok(None);
    };
    let log = ["log", "--format=%P", "--max-count=1", &bug_commit, "--"];
    let parents = sandbox.git().args(log).output().await?;
    let parents = String::from_utf8_lossy(&parents);
    let [parent] = parents.split_whitespace().collect::<Vec<_>>()[..] else { return Ok(None) };
    let written = changes(sandbox, parent, &bug_commit).await?;
    let size = written.iter().flat_map(FileChange::lines).count();
    // If the lines are far apart, the first group of them is taken as the bug.
    lines.sort_unstable();
    let Some(group) = lines.chunk_by(|a, b| b - a <= 3).next() else { return Ok(None) };
    let is_usable =
        (1..=MAX_BUG_COMMIT_LINES).contains(&size) && written.iter().any(|it| it.path == path);
    Ok(is_usable.then(|| Trace {
        parent: parent.to_owned(),
        bug_commit,
        path,
        lines: (group[0], group[group.len() - 1]),
        fix: fix.to_owned(),
        message: message.trim().to_owned(),
    }))
}

/// Runs `git blame` on `lines`. Returns for each the commit that wrote it, and its path and line number there.
async fn blame(
    sandbox: &Sandbox,
    commit: &str,
    path: &RepoPath,
    lines: &[u32],
) -> anyhow::Result<Vec<(String, RepoPath, u32)>> {
    let blame = ["-c", "core.quotepath=false", "blame", "--line-porcelain", "-w", "-M", "-C"];
    let git = sandbox.git().args(blame).args(lines.iter().map(|line| format!("-L{line},{line}")));
    let output = git.args([commit, "--", path.as_str()]).output().await?;
    let output = String::from_utf8_lossy(&output);
    let output: Vec<_> = output.lines().collect();
    // Each record ends with the line itself, after a tab.
    let origin = |record: &[&str]| {
        let mut header = record.first()?.split(' ');
        let commit = header.next()?.to_owned();
        let line = header.next()?.parse().ok()?;
        Some((commit, record.iter().find_map(|it| it.strip_prefix("filename "))?.into(), line))
    };
    Ok(output.split_inclusive(|line| line.starts_with('\t')).filter_map(origin).collect())
}
