//! Finds out whether the server can still store what it is sent.

use std::io::Write;
use std::path::PathBuf;

use anyhow::Context;
use nitless_sqlite::Database;
use nitless_store::{Action, Condition, Content, Key, Store};
use tokio::sync::Mutex;

/// The free space that the data folder needs. SQLite reuses its log file, so a small write can
/// succeed on a disk that is full.
const MIN_FREE_BYTES: usize = 256 << 10;

/// Writes to the data folder, to see whether that works.
pub(super) struct HealthCheck {
    folder: PathBuf,
    /// Anybody can request a check, so checks run one at a time and cannot delay other writes for long.
    database: Mutex<Database>,
}

impl HealthCheck {
    pub(super) fn new(folder: PathBuf, database: Database) -> Self {
        Self { folder, database: Mutex::new(database) }
    }

    /// Fails unless the disk has room, and the database takes a write.
    pub(super) async fn run(&self) -> anyhow::Result<()> {
        let (database, folder) = (self.database.lock().await, self.folder.clone());
        let fill = move || tempfile::tempfile_in(folder)?.write_all(&vec![1; MIN_FREE_BYTES]);
        tokio::task::spawn_blocking(fill).await?.context("the data folder cannot be written")?;
        // This takes more pages than an event does, so it fails wherever a webhook would.
        let content = Content::new(" ".repeat(32 << 10));
        let write = Action::put(Key::new("health", "probe"), content, Condition::Any);
        database.write(vec![write]).await.context("the database cannot be written")?;
        Ok(())
    }
}
