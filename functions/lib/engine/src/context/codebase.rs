//! The only access to the files of the revision under review. It hides the files that the rules keep from the model.

mod document;

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, OnceLock};

use nitless_core::source::{Inventory, MAX_SCANNED_BYTES};
use nitless_core::{ChangeKind, Redactor, RepoPath, Source, content};
use tokio::sync::OnceCell;

pub(crate) use self::document::{Document, MAX_WIDTH, ShownLines, heading, numbered};
use crate::config::Rules;
use crate::scope::Scope;

type Opened = Result<Arc<Document>, ReadError>;

pub(crate) struct Codebase<'a> {
    head: Option<&'a dyn Source>,
    pub(crate) rules: &'a Rules,
    redactor: Arc<Redactor>,
    changed: Vec<&'a RepoPath>,
    /// The files that the change has renamed from a path that may hold secrets.
    moved_from_denied: HashSet<&'a RepoPath>,
    paths: OnceCell<Vec<RepoPath>>,
    shortfall: OnceLock<String>,
    documents: Mutex<HashMap<RepoPath, Arc<OnceCell<Opened>>>>,
}

/// Why a file of the repository cannot be opened for a prompt or for one of the model's tools.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum ReadError {
    Outside,
    Excluded,
    /// The repository has no regular file at the path.
    Missing,
    Binary,
    Unreadable(String),
}

impl<'a> Codebase<'a> {
    /// Creates the view of the repository's files at `head`. `whole` is the whole change, even if only a part of it is
    /// reviewed.
    pub(crate) fn new(head: Option<&'a dyn Source>, rules: &'a Rules, whole: &'a Scope) -> Self {
        let present = whole.readable().filter(|(_, file)| file.kind != ChangeKind::Deleted);
        let moved_from_denied = whole.files.iter().map(|file| &file.change);
        let moved_from_denied = moved_from_denied
            .filter(|it| it.old_path.as_ref().is_some_and(|old| rules.is_denied(old)));
        Self {
            head: if rules.broken().is_none() { head } else { None },
            rules,
            redactor: Arc::new(rules.redactor().clone()),
            changed: present.map(|(_, file)| &file.path).collect(),
            moved_from_denied: moved_from_denied.map(|file| &file.path).collect(),
            paths: OnceCell::new(),
            shortfall: OnceLock::new(),
            documents: Mutex::default(),
        }
    }

    /// Whether the revision's files are available, and not only the diff. False also if the rules are unusable.
    pub(crate) fn is_available(&self) -> bool {
        self.head.is_some()
    }

    pub(crate) fn commit(&self) -> Option<&str> {
        self.head?.commit()
    }

    /// Why only a part of the repository can be searched. `None` if no such problem has been met so far.
    pub(crate) fn shortfall(&self) -> Option<&str> {
        self.shortfall.get().map(String::as_str)
    }

    /// The sorted paths of all files at the head commit that may be shown to the model.
    pub(crate) async fn paths(&self) -> &[RepoPath] {
        let list = async || {
            let Some(head) = self.head else { return Vec::new() };
            let Inventory { mut paths, shortfall } =
                head.open(&self.changed).await.unwrap_or_else(|error| {
                    self.shortfall.get_or_init(|| error.to_string());
                    Inventory::default()
                });
            if let Some(shortfall) = shortfall {
                self.shortfall.get_or_init(|| shortfall.why.to_string());
            }
            paths.retain(|path| !self.is_excluded(path));
            paths.sort_unstable();
            paths
        };
        self.paths.get_or_init(list).await
    }

    /// Calls `visit` with the index and the unredacted text of each of the given paths from [`Self::paths`]. Skips
    /// files that are binary, very large or not downloaded.
    pub(crate) async fn scan(
        &self,
        paths: &[&RepoPath],
        mut visit: impl FnMut(usize, &str) + Send,
    ) {
        let mut visit = |at, bytes: &[u8]| {
            if content::is_text(bytes) {
                visit(at, &content::decode(bytes));
            }
        };
        if let Some(head) = self.head
            && let Err(error) = head.scan(paths, &mut visit).await
        {
            self.shortfall.get_or_init(|| error.to_string());
        }
    }

    fn is_excluded(&self, path: &RepoPath) -> bool {
        self.moved_from_denied.contains(path) || !self.rules.may_open(path)
    }

    /// Opens a file at the head commit, or says why it may not or cannot be read. The [`Document`] has both the raw and
    /// the redacted text. With only a diff, no file is found.
    pub(crate) async fn document(&self, path: &RepoPath) -> Opened {
        if self.is_excluded(path) {
            return Err(ReadError::Excluded);
        }
        let cell = {
            let mut documents = self.documents.lock().expect("no holder of the lock panics");
            Arc::clone(documents.entry(path.clone()).or_default())
        };
        let read = async || match self.head.ok_or(ReadError::Missing)?.read(path).await {
            Ok(Some(text)) if !content::is_text(text.as_bytes()) => Err(ReadError::Binary),
            Ok(Some(text)) => {
                Ok(Arc::new(Document::new(path.clone(), text, Arc::clone(&self.redactor))))
            }
            Ok(None) => Err(ReadError::Missing),
            Err(error) => Err(ReadError::Unreadable(error.to_string())),
        };
        let opened = cell.get_or_init(read).await.clone();
        // A model may open any number of large files, so those are not kept in memory.
        let is_large = opened.as_ref().is_ok_and(|it| it.unredacted().len() > MAX_SCANNED_BYTES);
        if is_large && !self.changed.contains(&path) {
            self.documents.lock().expect("no holder of the lock panics").remove(path);
        }
        opened
    }

    /// Opens the file at a path that a model gave, after normalising the path.
    pub(crate) async fn named(&self, path: &str) -> Opened {
        self.document(&normalised(path)?).await
    }
}

/// Normalises a path that a model gave. The result is empty for the root. An absolute path or `..` is an error.
pub(crate) fn normalised(path: &str) -> Result<RepoPath, ReadError> {
    let parts: Vec<_> = path.trim().split('/').filter(|part| !matches!(*part, "" | ".")).collect();
    let is_absolute = path.trim().starts_with('/') && !parts.is_empty();
    if is_absolute || parts.contains(&"..") {
        Err(ReadError::Outside)
    } else {
        Ok(parts.join("/").into())
    }
}
