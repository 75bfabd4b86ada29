//! A temporary git folder through which a repository is read without its configuration.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::command::{Git, GitError};
use super::{ObjectId, Repository};
use crate::system::create_private_folder;

/// The temporary git folder's configuration. With `autocrlf = input`, files read the same with or without CRLF.
const CONFIG: &str = "\
[core]
repositoryformatversion = 1
autocrlf = input
safecrlf = false
splitindex = false
untrackedcache = false
";

/// Git attributes that override all others, so that content alone decides whether a file is binary, and no part of a
/// line is hidden. `filter` is not overridden: it does nothing in the sandbox, where no filter has a program.
const ATTRIBUTES: &str = "\n* !diff !ident\n";

/// The only git settings that are copied into the sandbox. None of them names a program. The first four describe the
/// file system: without them, files that nobody touched would seem changed.
const SETTINGS: [&str; 6] = [
    "core.filemode",
    "core.symlinks",
    "core.ignorecase",
    "core.precomposeunicode",
    "core.excludesfile",
    "core.attributesfile",
];

/// A temporary git folder with no hooks, remotes, drivers or refs, through which a repository is read. It borrows the
/// repository's objects, and is given no command that writes one.
#[derive(Debug)]
pub(super) struct Sandbox {
    pub(super) repository: Repository,
    folder: TempDir,
}

impl Sandbox {
    pub(super) fn new(repository: Repository) -> io::Result<Self> {
        let folder = tempfile::Builder::new().prefix("nitless-").tempdir()?;
        // The temporary folder may lie inside the work tree.
        fs::write(folder.path().join(".gitignore"), "*")?;
        let sandbox = Self { repository, folder };

        let (git_dir, repository) = (sandbox.git_dir(), &sandbox.repository);
        create_private_folder(&git_dir.join("refs"))?;
        create_private_folder(&git_dir.join("info"))?;
        let hash = match repository.config.get("extensions.objectformat") {
            Some("sha256") => "[extensions]\nobjectformat = sha256\n",
            _ => "",
        };
        fs::write(git_dir.join("config"), [CONFIG, hash].concat())?;
        fs::write(git_dir.join("HEAD"), "ref: refs/heads/none\n")?;
        for name in ["shallow", "info/exclude", "info/attributes"] {
            copy_if_present(&repository.common_dir.join(name), &git_dir.join(name))?;
        }
        Ok(sandbox)
    }

    fn git_dir(&self) -> PathBuf {
        self.folder.path().join("git")
    }

    /// Prepares git to run in the sandbox, at the root of the work tree.
    pub(super) fn git(&self) -> Git {
        let root = self.repository.work_tree.as_deref().unwrap_or(self.folder.path());
        let git = Git::new(root)
            .with_system_attributes()
            .env("GIT_DIR", self.git_dir())
            .env("GIT_WORK_TREE", ".")
            .env("GIT_OBJECT_DIRECTORY", self.repository.common_dir.join("objects"));
        SETTINGS.iter().fold(git, |git, name| match self.repository.config.get(name) {
            Some(value) => git.args(["-c", &format!("{name}={value}")]),
            None => git,
        })
    }

    /// Makes a diff depend only on the files' content, whatever `.gitattributes` says.
    pub(super) fn override_attributes(&self) -> io::Result<()> {
        let file =
            File::options().create(true).append(true).open(self.git_dir().join("info/attributes"));
        file?.write_all(ATTRIBUTES.as_bytes())
    }

    /// Copies the repository's index into the sandbox, with the shared files that a split index refers to.
    pub(super) fn copy_index(&self) -> io::Result<()> {
        copy_if_present(&self.repository.index_file(), &self.git_dir().join("index"))?;
        for entry in fs::read_dir(&self.repository.git_dir)? {
            let (name, path) = entry.map(|entry| (entry.file_name(), entry.path()))?;
            if name.as_encoded_bytes().starts_with(b"sharedindex.") {
                copy_if_present(&path, &self.git_dir().join(name))?;
            }
        }
        Ok(())
    }

    /// The merge base of `tip` and any of `others`, if there is one.
    pub(super) async fn merge_base(
        &self,
        tip: &ObjectId,
        others: impl IntoIterator<Item = &ObjectId>,
    ) -> Result<Option<ObjectId>, GitError> {
        let git = self.git().args(["merge-base", tip.as_str()]);
        let git = git.args(others.into_iter().map(ObjectId::as_str));
        let output = match git.output().await {
            Err(GitError::Failed { status: Some(1), .. }) => return Ok(None),
            output => output?,
        };
        Ok(String::from_utf8_lossy(&output).lines().next().map(|id| ObjectId(id.into())))
    }

    /// Whether a commit is `branch`, or one of its ancestors.
    pub(super) async fn contains(
        &self,
        branch: &ObjectId,
        commit: &ObjectId,
    ) -> Result<bool, GitError> {
        Ok(branch == commit || self.merge_base(commit, [branch]).await?.as_ref() == Some(commit))
    }

    /// The id of the empty tree, which git knows without storing it.
    pub(super) async fn empty_tree(&self) -> Result<ObjectId, GitError> {
        let output = self.git().args(["hash-object", "-t", "tree", "--stdin"]).output().await?;
        Ok(ObjectId(String::from_utf8_lossy(&output).trim().into()))
    }
}

/// Copies a file, if it exists, with its date. Git compares an index's date with those of its entries to notice an edit
/// that was made in the same instant as the index.
fn copy_if_present(from: &Path, to: &Path) -> io::Result<()> {
    let mut from = match File::open(from) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
        opened => opened?,
    };
    let mut to = File::create(to)?;
    io::copy(&mut from, &mut to)?;
    to.set_modified(from.metadata()?.modified()?)
}
