//! Temporary git repositories that ignore the git configuration of whoever runs the tests.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use tempfile::TempDir;

/// A repository that is deleted when dropped. Any failure panics.
#[derive(Debug)]
pub struct Repo(TempDir);

impl Repo {
    /// A repository on `main`, with no commit yet.
    pub fn init() -> Self {
        let repo = Self(TempDir::new().expect("a temporary folder"));
        repo.git(&["init", "--quiet", "--template=", "--initial-branch=main"]);
        repo
    }

    /// A repository with these files committed on `main`, and a new branch `change` checked out.
    pub fn branched_from(files: &[(&str, &str)]) -> Self {
        let repo = Self::init();
        for (path, content) in files {
            repo.write(path, content);
        }
        repo.commit("Start");
        repo.git(&["switch", "--quiet", "--create", "change"]);
        repo
    }

    /// The root of the work tree.
    pub fn path(&self) -> &Path {
        self.0.path()
    }

    /// Writes a file in the work tree, with its folders.
    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) -> &Self {
        let path = self.path().join(path);
        fs::create_dir_all(path.parent().expect("a file has a folder")).expect("a writable folder");
        fs::write(path, content).expect("a writable file");
        self
    }

    /// Deletes a file from the work tree.
    pub fn remove(&self, path: &str) -> &Self {
        fs::remove_file(self.path().join(path)).expect("the file exists");
        self
    }

    /// Commits everything in the work tree, and gives the commit's SHA.
    pub fn commit(&self, message: &str) -> String {
        self.git(&["add", "--all"]);
        self.git(&["commit", "--quiet", "--allow-empty", "--message", message]);
        self.git(&["rev-parse", "HEAD"])
    }

    /// Runs git, and gives its output as text with no final line ending.
    pub fn git(&self, args: &[&str]) -> String {
        String::from_utf8_lossy(&self.git_bytes(args)).trim_end_matches('\n').to_owned()
    }

    /// Runs git, and gives its output untouched.
    pub fn git_bytes(&self, args: &[&str]) -> Vec<u8> {
        let output = command(self.path()).args(args).output().expect("git is installed");
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success(), "git {args:?} failed: {stderr}");
        output.stdout
    }
}

/// Git in a folder, with no outside configuration. Author and dates are fixed, so the same history
/// always has the same SHAs.
pub fn command(folder: &Path) -> Command {
    let mut git = Command::new("git");
    git.current_dir(folder).env_clear().envs(env::var_os("PATH").map(|path| ("PATH", path)));
    git.env("GIT_CONFIG_NOSYSTEM", "1");
    for role in ["AUTHOR", "COMMITTER"] {
        git.env(format!("GIT_{role}_NAME"), "Test")
            .env(format!("GIT_{role}_EMAIL"), "test@example.com")
            .env(format!("GIT_{role}_DATE"), "2026-01-01T00:00:00Z");
    }
    git.args(["-c", "maintenance.auto=false"]);
    git
}
