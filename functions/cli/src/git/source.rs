//! Reads the files of a commit, of the index and of the work tree.
//!
//! Each reads only the regular files that git lists, so no path leads through a link, out of the
//! repository, or to a file that git ignores. None starts git before it is first asked.

use std::collections::HashMap;
use std::fmt::Display;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use nitless_engine::source::{MAX_FILE_BYTES, SourceError};
use nitless_engine::{RepoPath, Source};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStdin, ChildStdout};
use tokio::sync::{Mutex, OnceCell};

use super::ObjectId;
use super::command::records;
use super::sandbox::Sandbox;

/// The regular files of a commit, or else of the sandbox's index.
struct Listing {
    sandbox: Arc<Sandbox>,
    commit: Option<ObjectId>,
    files: OnceCell<HashMap<RepoPath, ObjectId>>,
}

impl Listing {
    fn new(sandbox: Arc<Sandbox>, commit: Option<ObjectId>) -> Self {
        Self { sandbox, commit, files: OnceCell::new() }
    }

    async fn find(&self, path: &RepoPath) -> Result<Option<&ObjectId>, SourceError> {
        Ok(self.files.get_or_try_init(|| self.list()).await?.get(path))
    }

    async fn list(&self) -> Result<HashMap<RepoPath, ObjectId>, SourceError> {
        let (git, id_column) = match &self.commit {
            Some(commit) => (self.sandbox.git().args(["ls-tree", "-r", "-z", commit.as_str()]), 2),
            None => (self.sandbox.git().args(["ls-files", "--stage", "-z"]), 1),
        };
        let output = git.output().await.map_err(unavailable)?;
        let regular_file = |record| {
            let record = String::from_utf8_lossy(record);
            let (columns, path) = record.split_once('\t')?;
            let id = columns.split(' ').nth(id_column).filter(|_| columns.starts_with("100"))?;
            Some((path.into(), ObjectId(id.into())))
        };
        Ok(records(&output).filter_map(regular_file).collect())
    }
}

/// The files of a commit or of the index, from git's object store.
pub(super) struct Objects {
    listing: Listing,
    idle: Mutex<Option<Reader>>,
}

impl Objects {
    pub(super) fn committed(sandbox: Arc<Sandbox>, commit: ObjectId) -> Self {
        Self { listing: Listing::new(sandbox, Some(commit)), idle: Mutex::default() }
    }

    pub(super) fn staged(sandbox: Arc<Sandbox>) -> Self {
        Self { listing: Listing::new(sandbox, None), idle: Mutex::default() }
    }
}

#[async_trait]
impl Source for Objects {
    async fn read(&self, path: &RepoPath) -> Result<Option<String>, SourceError> {
        let Some(id) = self.listing.find(path).await? else { return Ok(None) };
        // The reader goes back only after a whole answer. One that failed or was cancelled half-way
        // is dropped, so the rest of its answer is never taken for the next file.
        let mut idle = self.idle.lock().await;
        let mut reader = match idle.take() {
            Some(reader) => reader,
            None => Reader::start(&self.listing.sandbox).map_err(unavailable)?,
        };
        let bytes = reader.blob(id).await.map_err(unavailable)?.ok_or(SourceError::TooLarge)?;
        *idle = Some(reader);
        Ok(Some(String::from_utf8_lossy(&bytes).into_owned()))
    }
}

/// A running `git cat-file --batch`.
struct Reader {
    questions: ChildStdin,
    answers: BufReader<ChildStdout>,
    _process: Child,
}

impl Reader {
    fn start(sandbox: &Sandbox) -> io::Result<Self> {
        let mut process = sandbox.git().args(["cat-file", "--batch=%(objectsize)"]).spawn()?;
        let questions = process.stdin.take().expect("git's input is piped");
        let answers = BufReader::new(process.stdout.take().expect("git's output is piped"));
        Ok(Self { questions, answers, _process: process })
    }

    /// A blob's bytes, unless there are too many.
    async fn blob(&mut self, id: &ObjectId) -> io::Result<Option<Vec<u8>>> {
        self.questions.write_all(format!("{}\n", id.as_str()).as_bytes()).await?;
        let mut header = String::new();
        self.answers.read_line(&mut header).await?;
        let size: usize = header.trim_end().parse().map_err(|_| {
            io::Error::other(format!("the object {} is not in this clone", id.as_str()))
        })?;
        if size > MAX_FILE_BYTES {
            return Ok(None);
        }
        let mut bytes = vec![0; size];
        self.answers.read_exact(&mut bytes).await?;
        let _line_feed = self.answers.read_u8().await?;
        Ok(Some(bytes))
    }
}

/// The files of the work tree.
pub(super) struct WorkTree(Listing);

impl WorkTree {
    /// The sandbox's index must already list the untracked files.
    pub(super) fn of(sandbox: Arc<Sandbox>) -> Self {
        Self(Listing::new(sandbox, None))
    }
}

#[async_trait]
impl Source for WorkTree {
    async fn read(&self, path: &RepoPath) -> Result<Option<String>, SourceError> {
        let (Some(root), Some(_)) =
            (&self.0.sandbox.repository.work_tree, self.0.find(path).await?)
        else {
            return Ok(None);
        };
        match read_regular_file(root, Path::new(path.as_str())) {
            Ok(Some(bytes)) if bytes.len() > MAX_FILE_BYTES => Err(SourceError::TooLarge),
            Ok(bytes) => Ok(bytes.map(|bytes| String::from_utf8_lossy(&bytes).into_owned())),
            Err(error) => Err(unavailable(error)),
        }
    }
}

/// Since the index was written, the file or any folder above it may have become a link.
fn read_regular_file(root: &Path, path: &Path) -> io::Result<Option<Vec<u8>>> {
    let kind = |path| fs::symlink_metadata(root.join(path)).map(|metadata| metadata.file_type());
    if !path.ancestors().skip(1).all(|folder| kind(folder).is_ok_and(|kind| kind.is_dir()))
        || !kind(path).is_ok_and(|kind| kind.is_file())
    {
        return Ok(None);
    }
    let mut bytes = Vec::new();
    File::open(root.join(path))?.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    Ok(Some(bytes))
}

fn unavailable(error: impl Display) -> SourceError {
    SourceError::Unavailable(error.to_string())
}
