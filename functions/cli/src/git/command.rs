//! Runs git with nothing inherited from the user.

use std::ffi::OsStr;
use std::path::Path;
use std::process::Stdio;
use std::{env, io};

use nitless_core::diff::MAX_DIFF_BYTES;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, Command};

#[derive(Debug, thiserror::Error)]
pub(super) enum GitError {
    #[error("cannot run git: {0}")]
    Io(#[from] io::Error),
    #[error("git failed: {message}")]
    Failed { status: Option<i32>, message: String },
    #[error("the change is larger than {} MiB", MAX_DIFF_BYTES >> 20)]
    TooLarge,
}

impl GitError {
    /// Whether git's error message contains `text`. The message is in English, since git runs with no locale.
    pub(super) fn mentions(&self, text: &str) -> bool {
        matches!(self, Self::Failed { message, .. } if message.contains(text))
    }
}

pub(super) struct Git(Command);

impl Git {
    /// Prepares a git command to run in `folder`. It gets no `HOME`, so git does not read the user's configuration,
    /// attributes or ignore file.
    pub(super) fn new(folder: &Path) -> Self {
        let mut command = Command::new("git");
        // With `env_clear`, Rust would start git by copying this whole process, which takes milliseconds each time.
        for (name, _) in env::vars_os().filter(|(name, _)| name != "PATH") {
            command.env_remove(name);
        }
        command
            .envs([("GIT_CONFIG_NOSYSTEM", "1"), ("GIT_ATTR_NOSYSTEM", "1")])
            // A partial clone would fetch a missing object, through programs that it names.
            .envs([("GIT_NO_LAZY_FETCH", "1"), ("GIT_ALLOW_PROTOCOL", "")])
            .args(["--no-replace-objects", "-c", "core.fsmonitor=false", "-C"])
            .arg(folder)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true);
        Self(command)
    }

    /// Lets git read the user's and the system's configuration, which [`Self::new`] hides.
    pub(super) fn with_user_configuration(mut self) -> Self {
        let locates_it = |name: &str| {
            // `includeIf` may name the repository by a path through a link, which only `PWD` has.
            matches!(name, "HOME" | "XDG_CONFIG_HOME" | "SUDO_UID" | "PWD")
                || name.starts_with("GIT_CONFIG_")
        };
        let variables = env::vars_os().filter(|(name, _)| name.to_str().is_some_and(locates_it));
        self.0.env_remove("GIT_CONFIG_NOSYSTEM").envs(variables);
        self
    }

    /// Lets git read the system's attributes file, which [`Self::new`] hides, unless the user has switched it off.
    pub(super) fn with_system_attributes(mut self) -> Self {
        let name = "GIT_ATTR_NOSYSTEM";
        self.0.env_remove(name).envs(env::var_os(name).map(|value| (name, value)));
        self
    }

    pub(super) fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.0.env(name, value);
        self
    }

    pub(super) fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.0.args(args);
        self
    }

    /// Starts a git process that reads requests from standard input. Its standard error is discarded, since nothing
    /// reads it.
    pub(super) fn spawn(mut self) -> io::Result<Child> {
        self.0.stderr(Stdio::null()).spawn()
    }

    /// Runs git to the end, and returns its standard output.
    pub(super) async fn output(self) -> Result<Vec<u8>, GitError> {
        self.output_for(b"").await
    }

    /// Runs git to the end with `input` on standard input, and returns its standard output.
    pub(super) async fn output_for(mut self, input: &[u8]) -> Result<Vec<u8>, GitError> {
        let mut child = self.0.spawn()?;
        let stdin = child.stdin.take();
        let feed = async move {
            if let Some(mut stdin) = stdin {
                // This fails only if git has already ended, and then its status says why.
                let _ = stdin.write_all(input).await;
            }
            Ok(())
        };
        let ((), stdout, stderr) =
            tokio::try_join!(feed, drain(child.stdout.take()), drain(child.stderr.take()))?;
        let status = child.wait().await?;
        if !status.success() {
            let message = String::from_utf8_lossy(&stderr).trim().replace("fatal: ", "");
            return Err(GitError::Failed { status: status.code(), message });
        }
        Ok(stdout)
    }
}

async fn drain(pipe: Option<impl AsyncRead + Unpin>) -> Result<Vec<u8>, GitError> {
    let mut bytes = Vec::new();
    if let Some(pipe) = pipe {
        pipe.take(MAX_DIFF_BYTES as u64 + 1).read_to_end(&mut bytes).await?;
    }
    if bytes.len() > MAX_DIFF_BYTES { Err(GitError::TooLarge) } else { Ok(bytes) }
}

/// Splits git's `-z` output into its records.
pub(super) fn records(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split(|&byte| byte == 0).filter(|record| !record.is_empty())
}
