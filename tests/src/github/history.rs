//! The git repository behind a hosted one, and the edits that tests commit to it.

use std::collections::HashMap;
use std::io::{Seek, Write};
use std::sync::Arc;

use nitless_forge::Sha;

use super::diff::{self, FileDiff};
use crate::git;

/// The edits of one commit. A list of paths and texts converts into one that writes them.
#[derive(Debug, Clone, Default)]
pub struct Files(Vec<u8>);

// The edits are kept as commands for `git fast-import`, which commits thousands of files of any
// mode in one process and needs no work tree.
impl Files {
    /// No edits yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds or replaces a file.
    #[must_use]
    pub fn write(self, path: &str, content: impl AsRef<[u8]>) -> Self {
        self.blob("100644", path, content.as_ref())
    }

    /// Adds or replaces a file, and makes it executable.
    #[must_use]
    pub fn executable(self, path: &str, content: impl AsRef<[u8]>) -> Self {
        self.blob("100755", path, content.as_ref())
    }

    /// Puts a symbolic link at a path.
    #[must_use]
    pub fn link(self, path: &str, target: &str) -> Self {
        self.blob("120000", path, target.as_bytes())
    }

    /// Puts a submodule at a path, pinned to a commit's full hash.
    #[must_use]
    pub fn submodule(self, path: &str, commit: &str) -> Self {
        self.line(&format!("M 160000 {commit} {}", quoted(path)))
    }

    /// Deletes a file.
    #[must_use]
    pub fn delete(self, path: &str) -> Self {
        self.line(&format!("D {}", quoted(path)))
    }

    /// Moves a file.
    #[must_use]
    pub fn rename(self, from: &str, to: &str) -> Self {
        self.line(&format!("R {} {}", quoted(from), quoted(to)))
    }

    fn blob(self, mode: &str, path: &str, content: &[u8]) -> Self {
        let mut files =
            self.line(&format!("M {mode} inline {}\ndata {}", quoted(path), content.len()));
        files.0.extend(content);
        files.line("")
    }

    fn line(mut self, line: &str) -> Self {
        self.0.extend(line.bytes().chain([b'\n']));
        self
    }
}

fn quoted(path: &str) -> String {
    format!("\"{}\"", path.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n"))
}

impl<P: AsRef<str>, C: AsRef<[u8]>> FromIterator<(P, C)> for Files {
    fn from_iter<I: IntoIterator<Item = (P, C)>>(files: I) -> Self {
        files.into_iter().fold(Self::new(), |all, (path, text)| all.write(path.as_ref(), text))
    }
}

impl<const N: usize> From<[(&str, &str); N]> for Files {
    fn from(files: [(&str, &str); N]) -> Self {
        files.into_iter().collect()
    }
}

impl From<&[(&str, &str)]> for Files {
    fn from(files: &[(&str, &str)]) -> Self {
        files.iter().copied().collect()
    }
}

/// A repository's objects, together with those of its forks, as on GitHub.
pub(super) struct History {
    repo: git::Repo,
    commits: usize,
    diffs: HashMap<(Sha, Sha), Arc<[FileDiff]>>,
}

impl History {
    pub(super) fn new() -> Self {
        Self { repo: git::Repo::init(), commits: 0, diffs: HashMap::new() }
    }

    pub(super) fn commit(&mut self, parent: Option<&Sha>, files: &Files) -> Sha {
        self.commits += 1;
        let count = self.commits;
        let mut header = Files::new()
            .line(&format!("commit refs/commits/{count}\nmark :1"))
            .line("committer Test <test@example.com> 1767225600 +0000")
            .line(&format!("data <<END\nCommit {count}\nEND"));
        if let Some(parent) = parent {
            header = header.line(&format!("from {parent}"));
        }
        let mut script = tempfile::tempfile().expect("a temporary file");
        let commands = [&header.0[..], &files.0, b"\nget-mark :1\n"].concat();
        script.write_all(&commands).and_then(|()| script.rewind()).expect("a writable file");
        let mut import = git::command(self.repo.path());
        let output = import.args(["fast-import", "--quiet"]).stdin(script).output().expect("git");
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        text(&output.stdout).parse().expect("git names the commit")
    }

    /// Runs git and returns its output, or `None` if it fails, as it does for an unknown object.
    pub(super) fn run_git(&self, args: &[&str]) -> Option<Vec<u8>> {
        let output = git::command(self.repo.path()).args(args).output().expect("git is installed");
        output.status.success().then_some(output.stdout)
    }

    pub(super) fn run_git_text(&self, args: &[&str]) -> Option<String> {
        self.run_git(args).as_deref().map(text)
    }

    /// The commit that a full hash names.
    pub(super) fn find(&self, hash: &str) -> Option<Sha> {
        let sha = hash.parse().ok()?;
        (self.run_git_text(&["cat-file", "-t", hash])? == "commit").then_some(sha)
    }

    pub(super) fn merge_base(&self, base: &Sha, head: &Sha) -> Sha {
        let found = self.repo.git(&["merge-base", base.as_str(), head.as_str()]);
        found.parse().expect("git names the merge base")
    }

    /// The diff of `head` against its merge base with `base`.
    pub(super) fn diff(&mut self, base: &Sha, head: &Sha) -> Arc<[FileDiff]> {
        let key = (base.clone(), head.clone());
        if !self.diffs.contains_key(&key) {
            let files = diff::between(&self.repo, &self.merge_base(base, head), head);
            self.diffs.insert(key.clone(), files.into());
        }
        self.diffs[&key].clone()
    }
}

fn text(output: &[u8]) -> String {
    String::from_utf8_lossy(output).trim_end().to_owned()
}
