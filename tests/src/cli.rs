//! Runs the real `nitless` binary as a user with an empty home folder would.

use std::env;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Stdio;

use nitless_engine::Report;
use tempfile::TempDir;
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

use crate::workspace;

/// One user of `nitless`. Their runs share a home folder and a cache, and inherit only `PATH`.
#[derive(Debug)]
pub struct Nitless {
    program: Option<PathBuf>,
    home: TempDir,
    folder: PathBuf,
    env: Vec<(OsString, OsString)>,
}

impl Default for Nitless {
    fn default() -> Self {
        let home = TempDir::new().expect("a temporary folder");
        Self { program: None, folder: home.path().to_owned(), home, env: Vec::new() }
    }
}

impl Nitless {
    /// Runs another build of `nitless`, or a program that starts one.
    #[must_use]
    pub fn program(mut self, program: impl Into<PathBuf>) -> Self {
        self.program = Some(program.into());
        self
    }

    /// Runs in this folder, not in the home folder.
    #[must_use]
    pub fn in_folder(mut self, folder: impl Into<PathBuf>) -> Self {
        self.folder = folder.into();
        self
    }

    /// Sets a variable for every run. The last value for a name wins.
    #[must_use]
    pub fn env(self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> Self {
        self.envs([(name, value)])
    }

    /// Sets several variables for every run.
    #[must_use]
    pub fn envs(
        mut self,
        variables: impl IntoIterator<Item = (impl AsRef<OsStr>, impl AsRef<OsStr>)>,
    ) -> Self {
        let owned = variables.into_iter().map(|(k, v)| (k.as_ref().into(), v.as_ref().into()));
        self.env.extend(owned);
        self
    }

    /// The user's home folder.
    pub fn home(&self) -> &Path {
        self.home.path()
    }

    /// The folder that `NITLESS_CACHE_DIR` names.
    pub fn cache(&self) -> PathBuf {
        self.home().join("cache")
    }

    /// The command, for a test that drives the process itself. It is killed when dropped.
    pub fn command(&self, args: &[&str]) -> Command {
        let mut command =
            Command::new(self.program.clone().unwrap_or_else(|| workspace::binary("nitless")));
        command
            .args(args)
            .current_dir(&self.folder)
            .env_clear()
            .envs(env::var_os("PATH").map(|path| ("PATH", path)))
            .env("HOME", self.home())
            .env("NITLESS_CACHE_DIR", self.cache())
            .env("AWS_EC2_METADATA_DISABLED", "true")
            .envs(self.env.iter().cloned())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true);
        command
    }

    /// Runs to the end.
    pub async fn run(&self, args: &[&str]) -> Run {
        self.run_with_input(args, b"").await
    }

    /// Runs to the end, with these bytes on standard input.
    pub async fn run_with_input(&self, args: &[&str], input: &[u8]) -> Run {
        let mut child = self.command(args).spawn().expect("nitless starts");
        let mut stdin = child.stdin.take().expect("standard input is piped");
        // A run that refuses its arguments exits without reading, so the write may fail.
        let feed = async move { stdin.write_all(input).await };
        let (_, output) = tokio::join!(feed, child.wait_with_output());
        let output = output.expect("nitless can be waited for");
        Run {
            status: output.status.code().expect("nitless is not killed by a signal"),
            stdout: String::from_utf8(output.stdout).expect("standard output is UTF-8"),
            stderr: String::from_utf8(output.stderr).expect("standard error is UTF-8"),
        }
    }
}

/// How a run ended.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Run {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    /// The report that `--format json` printed.
    #[track_caller]
    pub fn report(&self) -> Report {
        match serde_json::from_str(&self.stdout) {
            Ok(report) => report,
            Err(error) => panic!("no report was printed ({error}): {self:#?}"),
        }
    }

    /// The message of a run that must have been refused: status 2, and no result.
    #[track_caller]
    pub fn refusal(&self) -> &str {
        assert_eq!((self.status, self.stdout.as_str()), (2, ""), "{self:#?}");
        &self.stderr
    }
}
