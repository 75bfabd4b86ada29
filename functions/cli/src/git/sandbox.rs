//! A temporary git folder through which a repository is read without its configuration.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use nitless_engine::RepoPath;
use tempfile::TempDir;

use super::command::{Git, GitError, records};
use super::{ObjectId, Repository};
use crate::cache::create_private_folder;

/// `autocrlf = input` reads a checkout the same whether or not it was given CRLF endings.
const CONFIG: &str = "\
[core]
repositoryformatversion = 1
autocrlf = input
safecrlf = false
splitindex = false
untrackedcache = false
";

/// Outranks every `.gitattributes`, so that content alone decides whether a file is binary, and
/// no part of a line is hidden.
const ATTRIBUTES: &str = "* !diff !filter !ident\n";

/// What git found out about the file system when it made the repository. These are facts, not
/// preferences: without them, files that nobody touched would seem changed.
const FILE_SYSTEM: [&str; 4] =
    ["core.filemode", "core.symlinks", "core.ignorecase", "core.precomposeunicode"];

/// A git folder with no hooks, remotes, drivers or refs. It borrows the repository's objects, and
/// is given no command that writes one.
#[derive(Debug)]
pub(super) struct Sandbox {
    pub(super) repository: Repository,
    folder: TempDir,
}

impl Sandbox {
    pub(super) fn around(repository: Repository) -> io::Result<Self> {
        let folder = tempfile::Builder::new().prefix("nitless-").tempdir()?;
        // The temporary folder may lie inside the work tree.
        fs::write(folder.path().join(".gitignore"), "*")?;
        let sandbox = Self { repository, folder };

        let (git_dir, repository) = (sandbox.git_dir(), &sandbox.repository);
        create_private_folder(&git_dir.join("refs"))?;
        create_private_folder(&git_dir.join("info"))?;
        let hash = match repository.config("extensions.objectformat") {
            Some("sha256") => "[extensions]\nobjectformat = sha256\n",
            _ => "",
        };
        fs::write(git_dir.join("config"), [CONFIG, hash].concat())?;
        fs::write(git_dir.join("HEAD"), "ref: refs/heads/none\n")?;
        fs::write(git_dir.join("info/attributes"), ATTRIBUTES)?;
        for name in ["shallow", "info/exclude"] {
            copy_if_present(&repository.common_dir.join(name), &git_dir.join(name))?;
        }
        Ok(sandbox)
    }

    fn git_dir(&self) -> PathBuf {
        self.folder.path().join("git")
    }

    /// Git at the root of the work tree.
    pub(super) fn git(&self) -> Git {
        let root = self.repository.work_tree.as_deref().unwrap_or(self.folder.path());
        let git = Git::new(root)
            .env("GIT_DIR", self.git_dir())
            .env("GIT_WORK_TREE", ".")
            .env("GIT_OBJECT_DIRECTORY", self.repository.common_dir.join("objects"));
        FILE_SYSTEM.iter().fold(git, |git, name| match self.repository.config(name) {
            Some(value) => git.args(["-c", &format!("{name}={value}")]),
            None => git,
        })
    }

    /// Takes a copy of the index, with the shared parts that a split one refers to.
    pub(super) fn copy_index(&self) -> io::Result<()> {
        for entry in fs::read_dir(&self.repository.git_dir)? {
            let (name, path) = entry.map(|entry| (entry.file_name(), entry.path()))?;
            if name == "index" || name.as_encoded_bytes().starts_with(b"sharedindex.") {
                copy_if_present(&path, &self.git_dir().join(name))?;
            }
        }
        Ok(())
    }

    /// Enters the untracked files in the copy of the index, and gives the untracked repositories,
    /// which cannot be entered.
    ///
    /// `git add` would write objects. These entries match no file's size or date, so git reads each
    /// from the work tree and never looks at the `placeholder` that stands for its content.
    pub(super) async fn track_all(
        &self,
        placeholder: &ObjectId,
    ) -> Result<Vec<RepoPath>, GitError> {
        let untracked =
            self.git().args(["ls-files", "--others", "--exclude-standard", "-z"]).output().await?;
        let (mut entries, mut repositories) = (Vec::new(), Vec::new());
        for path in records(&untracked) {
            match path.strip_suffix(b"/") {
                Some(folder) => repositories.push(String::from_utf8_lossy(folder).into()),
                None => entries.extend(
                    [b"100644 ", placeholder.as_str().as_bytes(), b"\t", path, b"\0"].concat(),
                ),
            }
        }
        if !entries.is_empty() {
            self.git().args(["update-index", "-z", "--index-info"]).output_for(&entries).await?;
        }
        Ok(repositories)
    }
}

/// The copy keeps the file's date. Git compares an index's date with those of its entries to
/// notice an edit that was made in the same instant as the index.
fn copy_if_present(from: &Path, to: &Path) -> io::Result<()> {
    let mut from = match File::open(from) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
        opened => opened?,
    };
    let mut to = File::create(to)?;
    io::copy(&mut from, &mut to)?;
    to.set_modified(from.metadata()?.modified()?)
}
