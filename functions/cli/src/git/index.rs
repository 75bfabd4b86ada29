//! Reads and edits the sandbox's copy of the index.

use std::collections::HashSet;
use std::fs::Metadata;
use std::time::UNIX_EPOCH;

use nitless_core::RepoPath;

use super::ObjectId;
use super::command::{GitError, records};
use super::sandbox::Sandbox;

/// A regular file, as the git index lists it.
pub(super) struct Entry {
    pub(super) path: RepoPath,
    /// False if the entry is one side of an unresolved merge conflict.
    pub(super) is_merged: bool,
    /// The file's size when it was staged. The git index keeps only the low 32 bits of a size or a date.
    size: u32,
    /// The time at which the file was last modified before it was staged, in seconds since 1970.
    seconds: u32,
    nanoseconds: u32,
}

impl Entry {
    /// Parses one git index entry: its header `MODE ID STAGE\tPATH`, and the lines that `git ls-files --debug` prints
    /// after it. `None` unless it is a regular file.
    fn parse(header: &str, details: &str) -> Option<Self> {
        // The mode of a regular file starts with 100.
        let (columns, path) = header.strip_prefix("100")?.split_once('\t')?;
        let [_, _, stage] = columns.split(' ').collect::<Vec<_>>()[..] else { return None };
        let field = |name| details.split_once(name)?.1.split_whitespace().next();
        let (seconds, nanoseconds) = field("mtime: ")?.split_once(':')?;
        Some(Self {
            path: path.into(),
            is_merged: stage == "0",
            size: field("size: ")?.parse().ok()?,
            seconds: seconds.parse().ok()?,
            nanoseconds: nanoseconds.parse().ok()?,
        })
    }

    /// Whether a file on disk has the same size and modification time as when it was staged. Git is not asked, since it
    /// compares whole seconds, and runs the file's filter when the times are too close to tell.
    pub(super) fn matches(&self, file: &Metadata) -> bool {
        let date = file.modified().ok().and_then(|it| it.duration_since(UNIX_EPOCH).ok());
        let low_bits = |number: u64| number & u64::from(u32::MAX);
        low_bits(file.len()) == u64::from(self.size)
            && date.is_some_and(|date| {
                low_bits(date.as_secs()) == u64::from(self.seconds)
                    && [0, date.subsec_nanos()].contains(&self.nanoseconds)
            })
    }
}

/// Lists the regular files in the git index, sorted by path. Call this before any edit of the index, since git then
/// clears the size of a recent entry that differs from its file on disk.
pub(super) async fn entries(sandbox: &Sandbox) -> Result<Vec<Entry>, GitError> {
    let output = sandbox.git().args(["ls-files", "--stage", "--debug", "-z"]).output().await?;
    let output = String::from_utf8_lossy(&output);
    // A NUL ends each header. The indented details follow it, and then the next header.
    let mut parts = output.split('\0');
    let (mut header, mut entries) = (parts.next().unwrap_or_default(), Vec::new());
    for part in parts {
        let details = part.split_inclusive('\n').take_while(|line| line.starts_with(' '));
        let (details, next_header) = part.split_at(details.map(str::len).sum());
        entries.extend(Entry::parse(header, details));
        header = next_header;
    }
    Ok(entries)
}

/// Every path in the git index.
pub(super) async fn paths(sandbox: &Sandbox) -> Result<HashSet<RepoPath>, GitError> {
    Ok(paths_in(&sandbox.git().args(["ls-files", "-z"]).output().await?))
}

/// The paths that are in a commit, but not in the index.
pub(super) async fn removed_since(
    sandbox: &Sandbox,
    commit: &ObjectId,
) -> Result<HashSet<RepoPath>, GitError> {
    let diff =
        ["diff-index", "--cached", "--diff-filter=D", "--name-only", "-z", commit.as_str(), "--"];
    Ok(paths_in(&sandbox.git().args(diff).output().await?))
}

/// The paths that may differ from a commit, in the index or on disk.
pub(super) async fn differing_from(
    sandbox: &Sandbox,
    commit: &ObjectId,
) -> Result<HashSet<RepoPath>, GitError> {
    let diff = ["diff-index", "--name-only", "-z", "--ignore-submodules", commit.as_str(), "--"];
    Ok(paths_in(&sandbox.git().args(diff).output().await?))
}

/// The files and nested repositories in the work tree that are neither in the index nor ignored.
#[derive(Default)]
pub(super) struct Untracked {
    /// Each untracked file's path, and the raw bytes of that path, which may not be UTF-8.
    pub(super) files: Vec<(RepoPath, Vec<u8>)>,
    pub(super) repositories: Vec<RepoPath>,
}

impl Untracked {
    pub(super) async fn find(sandbox: &Sandbox) -> Result<Self, GitError> {
        let list = sandbox.git().args(["ls-files", "--others", "--exclude-standard", "-z"]);
        let mut untracked = Self::default();
        for name in records(&list.output().await?) {
            match name.strip_suffix(b"/") {
                Some(folder) => untracked.repositories.push(String::from_utf8_lossy(folder).into()),
                None => untracked.files.push((String::from_utf8_lossy(name).into(), name.into())),
            }
        }
        Ok(untracked)
    }

    /// Adds the untracked files to the sandbox's index, without `git add`, which would write objects. The new entries
    /// match no file's size or date, so git reads each from the work tree and never looks at its `placeholder` content.
    pub(super) async fn track(
        &self,
        sandbox: &Sandbox,
        placeholder: &ObjectId,
    ) -> Result<(), GitError> {
        let id = placeholder.as_str().as_bytes();
        let entries =
            self.files.iter().flat_map(|(_, name)| [b"100644 ", id, b"\t", name, b"\0"].concat());
        update(sandbox, &["--index-info"], &entries.collect::<Vec<_>>()).await
    }
}

/// Marks these files `--assume-unchanged` in the sandbox's index, so that git never reads them from disk.
pub(super) async fn pin(
    sandbox: &Sandbox,
    paths: impl IntoIterator<Item = &RepoPath>,
) -> Result<(), GitError> {
    // A name that is not UTF-8 has lost some bytes, so git would not find it.
    let paths = paths.into_iter().filter(|it| !it.as_str().contains(char::REPLACEMENT_CHARACTER));
    let input = joined(paths);
    update(sandbox, &["--assume-unchanged", "--stdin"], input.as_bytes()).await
}

async fn update(sandbox: &Sandbox, options: &[&str], input: &[u8]) -> Result<(), GitError> {
    if !input.is_empty() {
        sandbox.git().args(["update-index", "-z"]).args(options).output_for(input).await?;
    }
    Ok(())
}

/// Joins paths with NUL bytes, as input for a git command with `-z`.
pub(super) fn joined<'a>(paths: impl IntoIterator<Item = &'a RepoPath>) -> String {
    paths.into_iter().flat_map(|path| [path.as_str(), "\0"]).collect()
}

fn paths_in(output: &[u8]) -> HashSet<RepoPath> {
    records(output).map(|path| String::from_utf8_lossy(path).into()).collect()
}
