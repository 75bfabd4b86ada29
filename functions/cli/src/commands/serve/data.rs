//! The data folder: private to its owner, and used by one process at a time.

use std::fs::{File, TryLockError};
use std::io::{self, Write};
#[cfg(unix)]
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use etcetera::BaseStrategy;
use nitless_sqlite::Database;
use nitless_store::{Action, Condition, Content, Key, Store};
use tokio::sync::Mutex;

use crate::system::create_private_folder;

/// The database's file name in the data folder.
pub(crate) const FILE: &str = "nitless.db";
/// The free disk space that the health check of `nitless serve` requires. A database write is not enough of a test:
/// SQLite reuses its log, so a small write can succeed on a full disk.
const MIN_FREE_BYTES: usize = 256 << 10;

/// The folder for the database of `nitless serve`: `named`, or else the default one.
pub(crate) fn folder(named: Option<PathBuf>) -> anyhow::Result<PathBuf> {
    let default = || Some(etcetera::choose_base_strategy().ok()?.data_dir().join("nitless"));
    named
        .or_else(default)
        .context("there is no home folder for the data; name a folder with --data")
}

/// A data folder that is locked for this process until the value is dropped.
pub(super) struct DataFolder {
    path: PathBuf,
    pub(super) database: Database,
    /// A lock that runs health checks one at a time. Anybody can request one, and each writes to the database, so
    /// without it they could delay other writes for long.
    health_check: Mutex<()>,
    /// The open file whose lock keeps other processes out of the data folder. The operating system releases the lock
    /// however the process ends, so it is never stale.
    _lock: File,
}

impl DataFolder {
    /// Creates the data folder if it is missing, locks it, and opens its database.
    pub(super) async fn open(named: Option<PathBuf>) -> anyhow::Result<Self> {
        let path = folder(named)?;
        Self::at(&path).await.with_context(|| format!("cannot keep data in {}", path.display()))
    }

    async fn at(path: &Path) -> anyhow::Result<Self> {
        create_private_folder(path)?;
        let lock = private_file(&path.join("nitless.lock"))?;
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) => bail!(
                "another `nitless serve` is using it; stop that one, or name another folder with --data"
            ),
            locked => locked?,
        }

        // A folder that was already there keeps its permissions, so the file needs its own. SQLite
        // gives the same ones to its write-ahead log.
        let file = path.join(FILE);
        private_file(&file)?;
        let database = Database::open(&file)?;
        database.reclaim().await?;
        Ok(Self { path: path.to_owned(), database, health_check: Mutex::default(), _lock: lock })
    }

    /// Fails unless the disk has room, and the database takes a write.
    pub(super) async fn check_health(&self) -> anyhow::Result<()> {
        let _turn = self.health_check.lock().await;
        let folder = self.path.clone();
        let fill = move || tempfile::tempfile_in(folder)?.write_all(&vec![1; MIN_FREE_BYTES]);
        tokio::task::spawn_blocking(fill).await?.context("the data folder cannot be written")?;
        // This takes more pages than an event does, so it fails wherever a webhook would.
        let content = Content::new(" ".repeat(32 << 10));
        let write = Action::put(Key::new("health", "probe"), content, Condition::Any);
        self.database.write(vec![write]).await.context("the database cannot be written")?;
        Ok(())
    }
}

fn private_file(path: &Path) -> io::Result<File> {
    let mut options = File::options();
    #[cfg(unix)]
    options.mode(0o600);
    options.write(true).create(true).truncate(false).open(path)
}
