//! Finds the files that git passes through a filter, and keeps their text out of a review.
//!
//! No filter is ever run. So the text on disk is not what git would store, and it may be the plain
//! text of an encrypted file.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;

use nitless_core::{ChangeKind, Content, FileChange, RepoPath, Source};
use nitless_engine::config::rules::is_encrypting_filter;
use sha2::{Digest, Sha256};

use super::command::GitError;
use super::index::{self, Entry, Untracked};
use super::sandbox::Sandbox;
use super::source::{Objects, Version};
use super::{ObjectId, read_regular_file};

/// Words that mark a git filter's name as that of a filter which strips a Jupyter notebook's outputs.
const NOTEBOOK_WORDS: [&str; 5] = ["nb", "notebook", "jupyter", "output", "strip"];

const UNKNOWN_FILTER: &str = "it is under a git filter that may encrypt it; review its commit with \
    --head, or add it to the ignored files";
const NEW_ATTRIBUTE: &str = "it is marked as encrypted, but not on the default branch, and this change edits .gitattributes";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Filter {
    /// Git LFS, whose files count as binary.
    Lfs,
    /// A git filter that is known not to encrypt or replace source code, such as `nbstripout`.
    Harmless,
    /// A git filter whose name shows that it encrypts files, such as `git-crypt`.
    Encrypting,
    /// A git filter that Nitless does not recognise, and so treats as one that may encrypt files.
    Unknown,
}

impl Filter {
    fn named(name: &str, path: &RepoPath) -> Self {
        let is_notebook = Path::new(path.as_str()).extension().is_some_and(|it| it == "ipynb");
        match name {
            "lfs" => Self::Lfs,
            _ if is_encrypting_filter(name) => Self::Encrypting,
            // git-annex puts every file under its filter, which passes ordinary files unchanged.
            "annex" | "nbstripout" => Self::Harmless,
            _ if is_notebook && NOTEBOOK_WORDS.iter().any(|it| name.contains(it)) => Self::Harmless,
            _ => Self::Unknown,
        }
    }

    /// A [`FileChange`] with no text, for a changed file that is under this git filter. `None` if the filter does not
    /// encrypt or replace the text, so that git may diff the file itself.
    fn edit(self, path: &RepoPath, kind: ChangeKind) -> Option<FileChange> {
        let content = match self {
            Self::Lfs => Content::Lfs,
            Self::Encrypting | Self::Unknown => Content::Filtered,
            Self::Harmless => return None,
        };
        Some(FileChange { path: path.clone(), old_path: None, kind, content, commentable: true })
    }
}

/// The files that `.gitattributes` puts under a git filter, such as LFS or git-crypt, each with the kind of its filter.
#[derive(Debug, Default)]
pub(super) struct Filters(HashMap<RepoPath, Filter>);

impl Filters {
    /// Finds which of a commit's `paths` are under a configured git filter that encrypts, since they may have been
    /// committed as plain text before it was added. Other filters do not count: git has already run them.
    pub(super) async fn of_commit(
        sandbox: &Sandbox,
        paths: impl Iterator<Item = &RepoPath>,
    ) -> Result<Self, GitError> {
        let config = &sandbox.repository.config;
        if !config.has_filters() {
            return Ok(Self::default());
        }
        let mut names = values_of(sandbox, "filter", paths).await?;
        names.retain(|_, name| is_encrypting_filter(name) && config.has_filter(name));
        Ok(Self(names.into_keys().map(|path| (path, Filter::Encrypting)).collect()))
    }

    /// Finds the filtered files in the work tree, the index or a diff, whose text may not have been filtered yet.
    ///
    /// An encrypting filter counts even before it is set up, but not for a file that is just as the
    /// commit `head` has it. So a branch cannot hide its source behind an attribute alone.
    pub(super) async fn of_uncommitted(
        sandbox: &Sandbox,
        paths: impl Iterator<Item = &RepoPath>,
        head: Option<&ObjectId>,
    ) -> Result<Self, GitError> {
        let (mut filters, mut not_set_up) = (HashMap::new(), Vec::new());
        for (path, name) in values_of(sandbox, "filter", paths).await? {
            let filter = Filter::named(&name, &path);
            if filter == Filter::Lfs || sandbox.repository.config.has_filter(&name) {
                filters.insert(path, filter);
            } else if is_encrypting_filter(&name) {
                not_set_up.push(path);
            }
        }
        if !not_set_up.is_empty()
            && let Some(head) = head
        {
            let tracked = index::paths(sandbox).await?;
            let edited = index::differing_from(sandbox, head).await?;
            not_set_up.retain(|path| edited.contains(path) || !tracked.contains(path));
        }
        filters.extend(not_set_up.into_iter().map(|path| (path, Filter::Encrypting)));
        Ok(Self(filters))
    }

    /// Finds which `paths` of a diff that git has printed are under a git filter. This includes a file with no filter
    /// that a diff driver may have decrypted, as is usual with SOPS and Ansible Vault.
    pub(super) async fn of_diff(sandbox: &Sandbox, paths: &[RepoPath]) -> Result<Self, GitError> {
        let mut filters = Self::of_uncommitted(sandbox, paths.iter(), None).await?;
        let drivers = values_of(sandbox, "diff", paths.iter()).await?;
        let decrypted = drivers.into_iter().filter(|(_, name)| {
            is_encrypting_filter(name)
                && sandbox.repository.config.get(&format!("diff.{name}.textconv")).is_some()
        });
        filters.0.extend(decrypted.map(|(path, _)| (path, Filter::Encrypting)));
        Ok(filters)
    }

    /// Whether a file's text must not be read, because its git filter may encrypt it.
    pub(super) fn hides(&self, path: &RepoPath) -> bool {
        matches!(self.0.get(path), Some(Filter::Encrypting | Filter::Unknown))
    }

    /// Removes the text of each changed file that must not be read, under its new or its old name.
    pub(super) fn hide_text(&self, files: &mut [FileChange]) {
        let attributes = files.iter().filter(|file| file.path.file_name() == ".gitattributes");
        let edited: HashSet<_> = attributes.map(|file| file.path.folder().to_owned()).collect();
        for file in files {
            let Some(path) = file.old_path.iter().chain([&file.path]).find(|it| self.hides(it))
            else {
                continue;
            };
            let mut folders = Path::new(path.as_str()).ancestors().filter_map(Path::to_str);
            file.content = if self.0[path] == Filter::Unknown {
                Content::Withheld(UNKNOWN_FILTER)
            } else if folders.any(|folder| edited.contains(folder)) {
                Content::Withheld(NEW_ATTRIBUTE)
            } else {
                Content::Filtered
            };
        }
    }

    /// Makes git read the staged copy of each file that is under a git filter. Otherwise, for a file that is unchanged
    /// since it was staged, git would read the unfiltered copy on disk.
    pub(super) async fn pin_staged(&self, sandbox: &Sandbox) -> Result<(), GitError> {
        let entries = self.entries(sandbox).await?;
        index::pin(sandbox, entries.iter().filter(|it| it.is_merged).map(|it| &it.path)).await
    }

    /// Hides work tree files under a git filter from git's diff, and returns their changes, with no text. A new or
    /// edited file is left to git if its filter does not encrypt or replace the text.
    pub(super) async fn pin_work_tree(
        &self,
        sandbox: &Arc<Sandbox>,
        root: &Path,
        untracked: &mut Untracked,
    ) -> Result<Vec<FileChange>, GitError> {
        let (mut pinned, mut edits) = (Vec::new(), Vec::new());
        let entries = self.entries(sandbox).await?;
        let staged = Objects::new(sandbox, Version::Index(Self::default()));
        for entry in &entries {
            let (path, filter) = (&entry.path, self.0[&entry.path]);
            // Git needs no filter to tell that a file is gone, or has become a link.
            let metadata = fs::symlink_metadata(root.join(path.as_str())).ok();
            let Some(metadata) = metadata.filter(fs::Metadata::is_file) else { continue };
            let is_edited = !entry.matches(&metadata);
            if is_edited && filter == Filter::Harmless {
                continue;
            }
            if entry.is_merged {
                pinned.push(path);
            }
            if is_edited && !(filter == Filter::Lfs && is_as_staged(&staged, root, path).await) {
                edits.extend(filter.edit(path, ChangeKind::Modified));
            }
        }
        index::pin(sandbox, pinned).await?;
        untracked.files.retain(|(path, _)| {
            let edit = self.0.get(path).and_then(|filter| filter.edit(path, ChangeKind::Added));
            let is_left_to_git = edit.is_none();
            edits.extend(edit);
            is_left_to_git
        });
        Ok(edits)
    }

    async fn entries(&self, sandbox: &Sandbox) -> Result<Vec<Entry>, GitError> {
        if self.0.is_empty() {
            return Ok(Vec::new());
        }
        let mut entries = index::entries(sandbox).await?;
        entries.retain(|entry| self.0.contains_key(&entry.path));
        entries.dedup_by(|a, b| a.path == b.path);
        Ok(entries)
    }
}

/// The value of a `.gitattributes` attribute, for each of the paths that has one.
async fn values_of(
    sandbox: &Sandbox,
    attribute: &str,
    paths: impl Iterator<Item = &RepoPath>,
) -> Result<HashMap<RepoPath, String>, GitError> {
    // A diff may name a path outside the repository, which git would refuse. The paths are sorted, so that git reads
    // each folder's attributes only once.
    let inside: BTreeSet<_> =
        paths.filter(|path| path.as_str().split('/').all(|part| part != "..")).collect();
    let check =
        sandbox.git().env("GIT_FLUSH", "0").args(["check-attr", "--stdin", "-z", attribute]);
    let output = check.output_for(index::joined(inside).as_bytes()).await?;
    let fields: Vec<_> = output.split(|&byte| byte == 0).map(String::from_utf8_lossy).collect();
    let named = fields.chunks_exact(3).filter(|it| !matches!(&*it[2], "unspecified" | "unset"));
    Ok(named.map(|it| ((*it[0]).into(), (*it[2]).into())).collect())
}

/// Whether a Git LFS file on disk is unchanged: it has the staged pointer's size and hash, or is that pointer.
async fn is_as_staged(staged: &Objects, root: &Path, path: &RepoPath) -> bool {
    let Ok(Some(pointer)) = staged.read(path).await else { return false };
    let file = root.join(path.as_str());
    let has_line = |line: String| pointer.lines().any(|own| own == line);
    if file.metadata().is_ok_and(|metadata| has_line(format!("size {}", metadata.len())))
        && sha256(&file).is_ok_and(|hash| has_line(format!("oid sha256:{hash}")))
    {
        return true;
    }
    let bytes = read_regular_file(root, path, pointer.len(), &mut None);
    bytes.is_ok_and(|bytes| bytes.as_deref() == Some(pointer.as_bytes()))
}

fn sha256(file: &Path) -> io::Result<String> {
    let (mut file, mut hash, mut buffer) = (File::open(file)?, Sha256::new(), vec![0; 1 << 16]);
    loop {
        match file.read(&mut buffer)? {
            0 => return Ok(hex::encode(hash.finalize())),
            length => hash.update(&buffer[..length]),
        }
    }
}
