//! Finds the user's repository, and resolves names in it.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use url::Url;

use super::ObjectId;
use super::command::{Git, GitError, records};

/// Where the default branch is looked for, in order.
const DEFAULT_BRANCHES: [&str; 3] =
    ["refs/remotes/origin/HEAD", "refs/heads/main", "refs/heads/master"];

/// A repository on this machine. Git never writes to it for us.
#[derive(Debug)]
pub(crate) struct Repository {
    /// Holds `HEAD` and the index.
    pub(super) git_dir: PathBuf,
    /// Holds what all work trees share: objects, refs and configuration.
    pub(super) common_dir: PathBuf,
    /// A bare repository has none.
    pub(crate) work_tree: Option<PathBuf>,
    /// The repository's own configuration file, with no includes.
    config: HashMap<String, String>,
}

/// The commits that a review starts from.
pub(super) struct Revisions {
    /// What `--head` names, or `HEAD` unless it has no commit yet.
    pub(super) head: Option<ObjectId>,
    /// What `--base` names.
    pub(super) base: Option<ObjectId>,
    pub(super) default_branch: Option<ObjectId>,
}

impl Repository {
    /// The repository that holds a folder, if one does.
    pub(crate) async fn holding(folder: &Path) -> anyhow::Result<Option<Self>> {
        let shown = folder.display();
        let folder = folder.canonicalize().with_context(|| format!("cannot open `{shown}`"))?;
        ensure!(folder.is_dir(), "`{shown}` is not a folder; a diff file goes after --diff");

        let locate = |git: Git| {
            git.args(["rev-parse", "--path-format=relative", "--git-dir", "--git-common-dir"])
                .args(["--is-inside-work-tree", "--show-cdup"])
                .output()
        };
        let output = match locate(Git::new(&folder)).await {
            Ok(output) => output,
            // Whether to trust somebody else's repository is for the user's configuration to say.
            Err(error) if error.says("safe.directory") => {
                locate(Git::new(&folder).with_user_configuration()).await?
            }
            Err(error) if is_outside(&folder, &error) => return Ok(None),
            Err(error) => return Err(error.into()),
        };
        let output = String::from_utf8_lossy(&output);
        let (git_dir, common_dir, up) = match output.lines().collect::<Vec<_>>()[..] {
            [git_dir, common_dir, "true", up] => (git_dir, common_dir, Some(up)),
            [git_dir, common_dir, "false", ..] => (git_dir, common_dir, None),
            _ => bail!("cannot read where git says the repository is; git 2.31 or later is needed"),
        };
        let common_dir = folder.join(common_dir);
        Ok(Some(Self {
            config: read_config(&common_dir).await?,
            git_dir: folder.join(git_dir),
            work_tree: up.map(|up| folder.join(up)),
            common_dir,
        }))
    }

    /// A value from the repository's own configuration, by its lower-case name.
    pub(super) fn config(&self, name: &str) -> Option<&str> {
        self.config.get(name).map(String::as_str)
    }

    /// Where it was cloned from, without any credential: CI jobs get a new one each time.
    pub(super) fn origin(&self) -> Option<String> {
        let origin = self.config("remote.origin.url")?;
        Some(
            Url::parse(origin).map_or(origin.into(), |url| url[url::Position::BeforeHost..].into()),
        )
    }

    pub(super) fn is_shallow(&self) -> bool {
        self.common_dir.join("shallow").exists()
    }

    /// Resolves the names that the user gave, and finds the default branch.
    pub(super) async fn revisions(
        &self,
        base: Option<&str>,
        head: Option<&str>,
    ) -> anyhow::Result<Revisions> {
        let [first, second, third] = DEFAULT_BRANCHES;
        let names = [base.unwrap_or("HEAD"), head.unwrap_or("HEAD"), first, second, third];
        let [at_base, at_head, default_branches @ ..] = self.commits(names).await?;
        for (flag, name, commit) in [("--base", base, &at_base), ("--head", head, &at_head)] {
            if let (Some(name), None) = (name, commit) {
                let hint = if self.is_shallow() { ", which is a shallow clone" } else { "" };
                bail!("{flag}: `{name}` does not name one commit of this repository{hint}");
            }
        }
        Ok(Revisions {
            head: at_head,
            base: base.and(at_base),
            default_branch: default_branches.into_iter().flatten().next(),
        })
    }

    /// The names go to git as input, a line each, where none can be taken for an option.
    async fn commits<const N: usize>(
        &self,
        names: [&str; N],
    ) -> anyhow::Result<[Option<ObjectId>; N]> {
        ensure!(!names.iter().any(|name| name.contains('\n')), "a revision has one line");
        let questions = names.map(|name| format!("{name}^{{commit}}\n")).concat();
        let answers = Git::new(&self.git_dir)
            .env("GIT_DIR", &self.git_dir)
            .args(["cat-file", "--batch-check=%(objectname)"])
            .output_for(questions.as_bytes())
            .await?;
        let answers = String::from_utf8_lossy(&answers);
        // Any other answer is the name and a word for what is wrong with it.
        let mut commits =
            answers.lines().map(|id| (!id.contains(' ')).then(|| ObjectId(id.into())));
        Ok(names.map(|_| commits.next().flatten()))
    }
}

/// Whether a failure only means that there is no repository. A diff can be reviewed without git.
fn is_outside(folder: &Path, error: &GitError) -> bool {
    match error {
        GitError::Io(error) if error.kind() == io::ErrorKind::NotFound => {
            !folder.ancestors().any(|folder| folder.join(".git").exists())
        }
        _ => error.says("not a git repository (or any"),
    }
}

async fn read_config(common_dir: &Path) -> Result<HashMap<String, String>, GitError> {
    let output = Git::new(common_dir)
        .env("GIT_DIR", common_dir)
        .args(["config", "--local", "--no-includes", "--list", "-z"])
        .output()
        .await?;
    let entry = |record| {
        let record = String::from_utf8_lossy(record);
        let (name, value) = record.split_once('\n').unwrap_or((&record, "true"));
        (name.to_owned(), value.to_owned())
    };
    Ok(records(&output).map(entry).collect())
}
