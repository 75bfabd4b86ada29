//! The data folder: private to its owner, and used by one process at a time.

use std::fs::{File, TryLockError};
use std::io;
#[cfg(unix)]
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use etcetera::BaseStrategy;
use nitless_sqlite::Database;

use crate::system::create_private_folder;

/// The database's file name in the data folder.
pub(crate) const FILE: &str = "nitless.db";

/// The folder that the user named, or the default one.
pub(crate) fn folder(named: Option<PathBuf>) -> anyhow::Result<PathBuf> {
    let default = || Some(etcetera::choose_base_strategy().ok()?.data_dir().join("nitless"));
    named
        .or_else(default)
        .context("there is no home folder for the data; name a folder with --data")
}

/// A data folder that is locked for this process until the value is dropped.
pub(super) struct DataFolder {
    pub(super) path: PathBuf,
    pub(super) database: Database,
    /// The system releases the lock however the process ends, so none is ever stale.
    _lock: File,
}

impl DataFolder {
    /// Opens the [`folder`], which is created if need be.
    pub(super) async fn open(named: Option<PathBuf>) -> anyhow::Result<Self> {
        let path = folder(named)?;
        Self::at(&path).await.with_context(|| format!("cannot keep data in {}", path.display()))
    }

    async fn at(path: &Path) -> anyhow::Result<Self> {
        create_private_folder(path)?;
        let lock = private_file(&path.join("nitless.lock"))?;
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) => bail!("another `nitless serve` is using it"),
            locked => locked?,
        }

        // A folder that was already there keeps its permissions, so the file needs its own. SQLite
        // gives the same ones to its write-ahead log.
        let file = path.join(FILE);
        private_file(&file)?;
        let database = Database::open(&file)?;
        database.reclaim().await?;
        Ok(Self { path: path.to_owned(), database, _lock: lock })
    }
}

fn private_file(path: &Path) -> io::Result<File> {
    let mut options = File::options();
    #[cfg(unix)]
    options.mode(0o600);
    options.write(true).create(true).truncate(false).open(path)
}
