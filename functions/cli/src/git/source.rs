//! Reads the files of a commit, of the index and of the work tree.
//!
//! Each source reads only the regular files that git lists. So no path leads through a link, out of the repository, or
//! to a file that git ignores or may encrypt. A source starts git only when it is first used.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use futures::{StreamExt, stream};
use nitless_core::content::decode;
use nitless_core::source::{
    Inventory, MAX_FILE_BYTES, MAX_SCANNED_BYTES, SourceError, Text, Visitor,
};
use nitless_core::{RepoPath, Source};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStdin, ChildStdout};
use tokio::sync::{Mutex, OnceCell};
use tokio::task::spawn_blocking;

use super::ObjectId;
use super::command::{GitError, records};
use super::filters::Filters;
use super::sandbox::Sandbox;

/// How many threads read the work tree's files for a search.
const READING_THREADS: usize = 3;
/// How many work tree files one reading thread reads before it hands them to the text search.
const FILES_PER_THREAD: usize = 32;

/// The version of the repository that [`Objects`] reads files from.
pub(super) enum Version {
    Commit(ObjectId),
    /// The git index, with the git filters that its files are under.
    Index(Filters),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    File,
    /// A file that is read from the git index, not from disk: it is marked `--assume-unchanged` or `--skip-worktree`,
    /// or is unedited and under a git filter that does not encrypt.
    Pinned,
    /// A file whose text must not be read, since it is under a git filter that may encrypt it.
    Hidden,
    Link,
}

struct Entry {
    id: ObjectId,
    kind: Kind,
}

impl Entry {
    fn is_readable(&self) -> bool {
        matches!(self.kind, Kind::File | Kind::Pinned)
    }
}

/// The files of a commit or of the index, from git's object store.
pub(super) struct Objects {
    sandbox: Arc<Sandbox>,
    version: Version,
    /// The regular files and symbolic links of the commit or the git index, by path. Listed on first use.
    entries: OnceCell<HashMap<RepoPath, Entry>>,
    idle: Mutex<Option<Reader>>,
}

impl Objects {
    pub(super) fn new(sandbox: &Arc<Sandbox>, version: Version) -> Self {
        let sandbox = Arc::clone(sandbox);
        Self { sandbox, version, entries: OnceCell::new(), idle: Mutex::default() }
    }

    async fn entries(&self) -> Result<&HashMap<RepoPath, Entry>, SourceError> {
        self.entries.get_or_try_init(|| self.load()).await.map_err(SourceError::unavailable)
    }

    /// Looks up the regular file at `path` in the commit or git index. Fails if a git filter may encrypt it.
    async fn file(&self, path: &RepoPath) -> Result<Option<&Entry>, SourceError> {
        match self.entries().await?.get(path) {
            Some(Entry { kind: Kind::Hidden, .. }) => {
                Err(SourceError::unavailable("it is under a git filter, which may encrypt it"))
            }
            entry => Ok(entry.filter(|it| it.is_readable())),
        }
    }

    async fn load(&self) -> Result<HashMap<RepoPath, Entry>, GitError> {
        let git = self.sandbox.git();
        let git = match &self.version {
            Version::Commit(commit) => git.args(["ls-tree", "-r", "-z", commit.as_str()]),
            Version::Index(_) => git.args(["ls-files", "--stage", "-v", "-z"]),
        };
        let entry = |record| {
            let record = String::from_utf8_lossy(record);
            let (columns, path) = record.split_once('\t')?;
            let (tag, mode, id) = match columns.split(' ').collect::<Vec<_>>()[..] {
                [mode, _type, id] => ("H", mode, id),
                [tag, mode, id, _stage] => (tag, mode, id),
                _ => return None,
            };
            let kind = match (mode, tag) {
                ("120000", _) => Kind::Link,
                _ if !mode.starts_with("100") => return None,
                (_, "h" | "S" | "s") => Kind::Pinned,
                _ => Kind::File,
            };
            Some((RepoPath::from(path), Entry { id: ObjectId(id.into()), kind }))
        };
        let mut entries: HashMap<_, _> = records(&git.output().await?).filter_map(entry).collect();
        let filters = match &self.version {
            Version::Commit(_) => &Filters::of_commit(&self.sandbox, entries.keys()).await?,
            Version::Index(filters) => filters,
        };
        for (path, entry) in &mut entries {
            if entry.is_readable() && filters.hides(path) {
                entry.kind = Kind::Hidden;
            }
        }
        Ok(entries)
    }

    async fn text(&self, id: &ObjectId) -> Text {
        // The reader is kept only after a whole response. A reader that failed or was cancelled half-way is dropped, so
        // the rest of its response is never taken for the next file.
        let mut idle = self.idle.lock().await;
        let mut reader = match idle.take() {
            Some(reader) => reader,
            None => Reader::start(&self.sandbox).map_err(SourceError::unavailable)?,
        };
        request(&mut reader.requests, [id]).await.map_err(SourceError::unavailable)?;
        let blob = read_response(&mut reader.responses, MAX_FILE_BYTES)
            .await
            .map_err(SourceError::unavailable)?;
        *idle = Some(reader);
        match blob {
            Blob::Read(bytes) => Ok(Some(decode(&bytes).into_owned())),
            Blob::TooLarge => Err(SourceError::TooLarge),
            Blob::Missing => {
                Err(SourceError::unavailable(format!("the object {} is not in this clone", id.0)))
            }
        }
    }
}

#[async_trait]
impl Source for Objects {
    async fn read(&self, path: &RepoPath) -> Text {
        let Some(file) = self.file(path).await? else { return Ok(None) };
        self.text(&file.id).await
    }

    async fn read_links(&self, paths: &[RepoPath]) -> Vec<Text> {
        let target = async |path| match self.entries().await?.get(path) {
            Some(Entry { id, kind: Kind::Link }) => self.text(id).await,
            _ => Ok(None),
        };
        let mut targets = Vec::new();
        for path in paths {
            targets.push(target(path).await);
        }
        targets
    }

    async fn list(&self, folder: &RepoPath) -> Result<Vec<RepoPath>, SourceError> {
        Ok(self.entries().await?.keys().filter(|it| it.is_under(folder)).cloned().collect())
    }

    async fn open(&self, _: &[&RepoPath]) -> Result<Inventory, SourceError> {
        let files = self.entries().await?.iter().filter(|(_, entry)| entry.is_readable());
        Ok(Inventory { paths: files.map(|(path, _)| path.clone()).collect(), shortfall: None })
    }

    async fn scan(&self, paths: &[&RepoPath], visit: &mut Visitor<'_>) -> Result<(), SourceError> {
        let entries = self.entries().await?;
        let id = |path| Some(&entries.get(path).filter(|it| it.is_readable())?.id);
        let (indices, ids): (Vec<_>, Vec<_>) =
            paths.iter().enumerate().filter_map(|(at, path)| Some((at, id(*path)?))).unzip();
        let mut reader = Reader::start(&self.sandbox).map_err(SourceError::unavailable)?;
        let Reader { requests, responses, .. } = &mut reader;
        let listen = async {
            for at in indices {
                if let Blob::Read(bytes) = read_response(responses, MAX_SCANNED_BYTES).await? {
                    visit(at, &bytes);
                }
            }
            Ok(())
        };
        tokio::try_join!(request(requests, ids), listen).map(drop).map_err(SourceError::unavailable)
    }

    fn commit(&self) -> Option<&str> {
        match &self.version {
            Version::Commit(commit) => Some(commit.as_str()),
            Version::Index(_) => None,
        }
    }
}

/// A running `git cat-file --batch`.
struct Reader {
    requests: ChildStdin,
    responses: BufReader<ChildStdout>,
    _process: Child,
}

impl Reader {
    fn start(sandbox: &Sandbox) -> io::Result<Self> {
        let mut process = sandbox.git().args(["cat-file", "--batch=%(objectsize)"]).spawn()?;
        let requests = process.stdin.take().expect("git's input is piped");
        let output = process.stdout.take().expect("git's output is piped");
        let responses = BufReader::with_capacity(1 << 16, output);
        Ok(Self { requests, responses, _process: process })
    }
}

enum Blob {
    Read(Vec<u8>),
    TooLarge,
    /// Git does not have the file's content, as can happen in a partial clone.
    Missing,
}

async fn request(
    requests: &mut ChildStdin,
    ids: impl IntoIterator<Item = &ObjectId>,
) -> io::Result<()> {
    let lines: String = ids.into_iter().flat_map(|id| [id.as_str(), "\n"]).collect();
    requests.write_all(lines.as_bytes()).await
}

/// Reads the next object from `git cat-file --batch`. One of over `limit` bytes is read but discarded.
async fn read_response(responses: &mut BufReader<ChildStdout>, limit: usize) -> io::Result<Blob> {
    let mut header = String::new();
    if responses.read_line(&mut header).await? == 0 {
        return Err(io::Error::other("git stopped before it had given every file"));
    }
    let Ok(size) = header.trim_end().parse::<usize>() else { return Ok(Blob::Missing) };
    let blob = if size > limit {
        tokio::io::copy(&mut responses.take(size as u64), &mut tokio::io::sink()).await?;
        Blob::TooLarge
    } else {
        let mut bytes = vec![0; size];
        responses.read_exact(&mut bytes).await?;
        Blob::Read(bytes)
    };
    let _line_feed = responses.read_u8().await?;
    Ok(blob)
}

/// The files of the work tree, as git sees them.
pub(super) struct WorkTree {
    pub(super) root: PathBuf,
    /// A reader of the files in the sandbox's copy of the git index, which must already list the untracked files.
    pub(super) staged: Objects,
}

#[async_trait]
impl Source for WorkTree {
    async fn read(&self, path: &RepoPath) -> Text {
        let Some(file) = self.staged.file(path).await? else { return Ok(None) };
        if file.kind == Kind::Pinned {
            return self.staged.text(&file.id).await;
        }
        match read_regular_file(&self.root, path, MAX_FILE_BYTES, &mut None) {
            Ok(Some(bytes)) if bytes.len() > MAX_FILE_BYTES => Err(SourceError::TooLarge),
            Ok(bytes) => Ok(bytes.map(|bytes| decode(&bytes).into_owned())),
            Err(error) => Err(SourceError::unavailable(error)),
        }
    }

    async fn read_links(&self, paths: &[RepoPath]) -> Vec<Text> {
        let entries = self.staged.entries().await;
        let target = |path: &RepoPath| {
            let is_listed = entries.clone()?.contains_key(path);
            let target = is_listed.then(|| fs::read_link(self.root.join(path.as_str())).ok());
            Ok(target.flatten().map(|it| it.to_string_lossy().into_owned()))
        };
        paths.iter().map(target).collect()
    }

    async fn list(&self, folder: &RepoPath) -> Result<Vec<RepoPath>, SourceError> {
        self.staged.list(folder).await
    }

    async fn open(&self, changed: &[&RepoPath]) -> Result<Inventory, SourceError> {
        self.staged.open(changed).await
    }

    async fn scan(&self, paths: &[&RepoPath], visit: &mut Visitor<'_>) -> Result<(), SourceError> {
        let entries = self.staged.entries().await?;
        let is_on_disk =
            |path: &RepoPath| entries.get(path).is_some_and(|it| it.kind == Kind::File);
        // Other threads read the next files while this one visits the last.
        let read_ahead = |group: &[&RepoPath]| {
            let group: Vec<_> =
                group.iter().map(|path| is_on_disk(path).then(|| (*path).clone())).collect();
            let root = self.root.clone();
            spawn_blocking(move || read_for_scan(&root, &group))
        };
        let groups = stream::iter(paths.chunks(FILES_PER_THREAD)).map(read_ahead);
        let mut reading = groups.buffered(READING_THREADS).boxed();
        let mut paths = paths.iter().enumerate();
        while let Some(group) = reading.next().await {
            let group = group.map_err(SourceError::unavailable)?;
            for (mut bytes, (at, path)) in group.into_iter().zip(&mut paths) {
                // What a sparse checkout leaves out is not searched.
                if let Some(Entry { kind: Kind::Pinned, id }) = entries.get(path)
                    && self.root.join(path.as_str()).exists()
                {
                    bytes = self.staged.text(id).await.ok().flatten().map(String::into_bytes);
                }
                if let Some(bytes) = bytes.filter(|it| it.len() <= MAX_SCANNED_BYTES) {
                    visit(at, &bytes);
                }
            }
        }
        Ok(())
    }
}

/// Reads the start of each work tree file in `paths`, for a text search. A file's result is `None` if its path is
/// `None` or it cannot be read.
fn read_for_scan(root: &Path, paths: &[Option<RepoPath>]) -> Vec<Option<Vec<u8>>> {
    let mut checked_folder = None;
    let mut read =
        |path| read_regular_file(root, path, MAX_SCANNED_BYTES, &mut checked_folder).ok()?;
    paths.iter().map(|path| read(path.as_ref()?)).collect()
}

/// Reads a file, up to one byte past `limit`. `None` if it is missing or not a regular file, or if a folder above it is
/// a link. `checked_folder` remembers the last folder that was found to have no link in its path.
pub(crate) fn read_regular_file<'p>(
    root: &Path,
    path: &'p RepoPath,
    limit: usize,
    checked_folder: &mut Option<&'p str>,
) -> io::Result<Option<Vec<u8>>> {
    let metadata_of = |path: &Path| fs::symlink_metadata(root.join(path)).ok();
    let is_folder = |path| metadata_of(path).is_some_and(|it| it.is_dir());
    if *checked_folder != Some(path.folder())
        && !Path::new(path.folder()).ancestors().all(is_folder)
    {
        return Ok(None);
    }
    *checked_folder = Some(path.folder());
    let path = Path::new(path.as_str());
    let Some(metadata) = metadata_of(path).filter(fs::Metadata::is_file) else { return Ok(None) };
    let mut bytes = Vec::with_capacity(metadata.len().try_into().unwrap_or(limit).min(limit) + 1);
    File::open(root.join(path))?.take(limit as u64 + 1).read_to_end(&mut bytes)?;
    Ok(Some(bytes))
}
