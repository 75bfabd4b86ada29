//! Finds the user's repository, and resolves names in it.

use std::path::{Path, PathBuf};
use std::{env, io};

use anyhow::{Context, bail, ensure};
use url::Url;

use super::ObjectId;
use super::command::{Git, GitError};
use super::config::Config;

/// A repository on this machine. No git command that we run writes to it.
#[derive(Debug)]
pub(crate) struct Repository {
    /// The folder that holds `HEAD` and the index.
    pub(super) git_dir: PathBuf,
    /// The folder that holds what all work trees share: objects, refs and configuration.
    pub(super) common_dir: PathBuf,
    /// The root of the work tree. None in a bare repository.
    pub(crate) work_tree: Option<PathBuf>,
    pub(super) config: Config,
}

/// The commits that the flags `--head` and `--base` resolve to.
pub(super) struct Revisions {
    /// The commit that `--head` names, or else `HEAD`. None on a branch with no commit yet.
    pub(super) head: Option<ObjectId>,
    /// The commit that `--base` names.
    pub(super) base: Option<ObjectId>,
}

impl Repository {
    /// Finds the repository that contains a folder, if there is one.
    pub(crate) async fn find(folder: &Path) -> anyhow::Result<Option<Self>> {
        let shown = folder.display();
        let folder = folder.canonicalize().with_context(|| format!("cannot open `{shown}`"))?;
        ensure!(
            folder.is_dir(),
            "`{shown}` is not a folder; give the repository's folder, or use --diff for a diff file"
        );

        let named = named_by_environment(&folder);
        let git = || named.iter().fold(Git::new(&folder), |git, (name, path)| git.env(name, path));
        let locate = |git: Git| {
            git.args(["rev-parse", "--path-format=relative", "--git-dir", "--git-common-dir"])
                .args(["--is-inside-work-tree", "--show-cdup"])
                .output()
        };
        let output = match locate(git()).await {
            Ok(output) => output,
            // The user's configuration decides whether another user's repository is trusted.
            Err(error) if error.mentions("safe.directory") => {
                locate(git().with_user_configuration()).await?
            }
            Err(error) if is_outside(&folder, &error) => return Ok(None),
            Err(error) => return Err(error.into()),
        };
        let output = String::from_utf8_lossy(&output);
        let (git_dir, common_dir, up) = match output.lines().collect::<Vec<_>>()[..] {
            [git_dir, common_dir, "true", up] => (git_dir, common_dir, Some(up)),
            [git_dir, common_dir, "false", ..] => (git_dir, common_dir, None),
            _ => bail!("cannot read the output of `git rev-parse`; install git 2.31 or later"),
        };
        Ok(Some(Self {
            config: Config::read(git).await.context("cannot read git's configuration")?,
            git_dir: folder.join(git_dir),
            common_dir: folder.join(common_dir),
            work_tree: up.map(|up| folder.join(up)),
        }))
    }

    /// Finds the repository that contains a folder, and fails if there is none.
    pub(crate) async fn open(folder: &Path) -> anyhow::Result<Self> {
        let found = Self::find(folder).await?;
        found.with_context(|| format!("`{}` is not in a git repository", folder.display()))
    }

    /// Prepares git to run in the repository itself, for commands that only read refs.
    pub(super) fn git(&self) -> Git {
        Git::new(&self.git_dir).env("GIT_DIR", &self.git_dir)
    }

    /// The index that git would use. For `git commit -a` and `git commit FILE`, git gives its hooks
    /// a temporary one in `GIT_INDEX_FILE`.
    pub(super) fn index_file(&self) -> PathBuf {
        self.named_index_file().unwrap_or_else(|| self.git_dir.join("index"))
    }

    /// The git index file that `GIT_INDEX_FILE` names, unless it belongs to another repository. That can happen when a
    /// git hook reviews a submodule or another work tree.
    fn named_index_file(&self) -> Option<PathBuf> {
        let root = self.work_tree.as_ref()?.canonicalize().ok()?;
        let file = root.join(env::var_os("GIT_INDEX_FILE")?).canonicalize().ok()?;
        let folder = file.parent()?;
        let is_ours = if folder.join("HEAD").exists() {
            folder == self.git_dir.canonicalize().ok()?
        } else {
            env::current_dir().ok()?.starts_with(root)
        };
        (is_ours && file.is_file()).then_some(file)
    }

    /// The URL of the remote `origin` without its scheme and its credentials, which change with each CI job. An address
    /// that is not a URL, such as `git@host:repo`, is returned whole.
    pub(super) fn origin(&self) -> Option<String> {
        let origin = self.config.get("remote.origin.url")?;
        Some(
            Url::parse(origin).map_or(origin.into(), |url| url[url::Position::BeforeHost..].into()),
        )
    }

    /// The full name of the branch that is checked out. None if `HEAD` is detached.
    pub(super) fn branch_name(&self) -> Option<String> {
        let head = std::fs::read_to_string(self.git_dir.join("HEAD")).ok()?;
        Some(head.strip_prefix("ref: ")?.trim_end().to_owned())
    }

    pub(super) fn is_shallow(&self) -> bool {
        self.common_dir.join("shallow").exists()
    }

    /// Resolves the values of `--base` and `--head` to commits.
    pub(super) async fn revisions(
        &self,
        base: Option<&str>,
        head: Option<&str>,
    ) -> anyhow::Result<Revisions> {
        let names = [base, head].map(|name| name.unwrap_or("HEAD"));
        ensure!(
            !names.iter().any(|name| name.contains('\n')),
            "--base and --head cannot contain a line break"
        );
        // The names go to git's standard input, where none can be taken for an option.
        let questions = names.map(|name| format!("{name}^{{commit}}\n")).concat();
        let ask = self.git().args(["cat-file", "--batch-check=%(objectname)"]);
        let answers = ask.output_for(questions.as_bytes()).await?;
        let answers = String::from_utf8_lossy(&answers);
        // For an unknown name, git prints the name, a space and what is wrong.
        let mut commits =
            answers.lines().map(|id| (!id.contains(' ')).then(|| ObjectId(id.into())));
        let (at_base, at_head) = (commits.next().flatten(), commits.next().flatten());
        for (flag, name, commit) in [("--base", base, &at_base), ("--head", head, &at_head)] {
            if let (Some(name), None) = (name, commit) {
                let hint = if self.is_shallow() { ", which is a shallow clone" } else { "" };
                bail!("{flag}: `{name}` does not name one commit of this repository{hint}");
            }
        }
        Ok(Revisions { head: at_head, base: base.and(at_base) })
    }

    /// The full ref name of a git revision, such as `refs/heads/main` for `HEAD`. `None` if it names no ref.
    pub(super) async fn full_name(&self, revision: &str) -> Option<String> {
        let ask = ["rev-parse", "--verify", "--symbolic-full-name", "--end-of-options", revision];
        let output = self.git().args(ask).output().await.ok()?;
        String::from_utf8_lossy(&output).lines().next().map(str::to_owned)
    }
}

/// Whether a git error only means that `folder` is in no repository. That includes git not being installed, if no
/// `.git` is in or above `folder`: the review of a diff needs no git.
fn is_outside(folder: &Path, error: &GitError) -> bool {
    match error {
        GitError::Io(error) if error.kind() == io::ErrorKind::NotFound => {
            !folder.ancestors().any(|folder| folder.join(".git").exists())
        }
        _ => error.mentions("not a git repository (or any"),
    }
}

/// The names and values of `GIT_DIR` and `GIT_WORK_TREE`: the only way to find a work tree whose git folder is
/// elsewhere. Empty unless both are set, and `folder` is the current folder and is inside that work tree.
fn named_by_environment(folder: &Path) -> Vec<(&'static str, PathBuf)> {
    let variable = |name| Some((name, Path::new(&env::var_os(name)?).canonicalize().ok()?));
    match (variable("GIT_DIR"), variable("GIT_WORK_TREE")) {
        (Some(git_dir), Some(work_tree))
            if folder.starts_with(&work_tree.1)
                && env::current_dir().is_ok_and(|current| current == folder) =>
        {
            vec![git_dir, work_tree]
        }
        _ => Vec::new(),
    }
}
