//! The store and the queues on one SQLite file.
//!
//! `nitless serve` uses [`Database`] where the Lambda stack uses DynamoDB and SQS. When a call returns, its changes are
//! on the disk.

mod queue;
mod store;

use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use jiff::Timestamp;
pub use queue::{Delivery, MAX_RECEIVES, QueueKind};
use rusqlite::{Connection, Transaction};
use tokio::sync::watch;

/// The version of the schema that this build writes, kept in SQLite's `user_version`.
const FORMAT: u32 = 1;

/// One SQLite file, as a [`Store`](nitless_store::Store) and a [`Queue`](nitless_events::Queue).
/// Clones share the connection.
#[derive(Clone)]
pub struct Database {
    connection: Arc<Mutex<Connection>>,
    /// Tells waiting receivers that a message may have become deliverable.
    queues_changed: watch::Sender<()>,
}

/// Why the database could not be used.
#[derive(Debug, thiserror::Error)]
pub enum DatabaseError {
    /// The database file has this schema version, from a later release of Nitless, and cannot be read.
    #[error("the database has format {0}, and this release of Nitless reads up to {FORMAT}")]
    Newer(u32),
    #[error(transparent)]
    Sqlite(#[from] rusqlite::Error),
    /// The task that ran a database transaction did not finish, as happens when the process shuts down.
    #[error(transparent)]
    Interrupted(#[from] tokio::task::JoinError),
}

impl Database {
    /// Opens the SQLite database file at `path`, and creates it if there is none.
    pub fn open(path: &Path) -> Result<Self, DatabaseError> {
        Self::from_connection(Connection::open(path)?)
    }

    fn from_connection(mut connection: Connection) -> Result<Self, DatabaseError> {
        connection.pragma_update(None, "journal_mode", "WAL")?;
        // A webhook is answered once its event is committed, so a commit must survive a power cut.
        connection.pragma_update(None, "synchronous", "FULL")?;
        // Work messages hold tokens, which should not stay in free pages.
        connection.pragma_update(None, "secure_delete", true)?;
        connection.set_transaction_behavior(rusqlite::TransactionBehavior::Immediate);

        let transaction = connection.transaction()?;
        match transaction.pragma_query_value(None, "user_version", |row| row.get(0))? {
            0 => {
                transaction.execute_batch(include_str!("schema.sql"))?;
                transaction.pragma_update(None, "user_version", FORMAT)?;
            }
            FORMAT => {}
            newer => return Err(DatabaseError::Newer(newer)),
        }
        transaction.commit()?;
        let queues_changed = watch::Sender::new(());
        Ok(Self { connection: Arc::new(Mutex::new(connection)), queues_changed })
    }

    /// Deletes expired rows from the database to free their space. Other methods give the same results with or without
    /// this.
    pub async fn purge(&self) -> Result<(), DatabaseError> {
        let purge = self.transact(|db, now| {
            db.execute("DELETE FROM items WHERE expires_at <= ?", [now])?;
            db.execute("DELETE FROM recent_events WHERE expires_at <= ?", [now])?;
            db.execute("DELETE FROM dead_letters WHERE expires_at <= ?", [now])
        });
        purge.await.map(drop)
    }

    /// How many dead letters are kept. A dead letter is a message that failed too often to be delivered again.
    pub async fn dead_letters(&self) -> Result<u32, DatabaseError> {
        let sql = "SELECT count(*) FROM dead_letters WHERE expires_at > ?";
        self.transact(move |db, now| db.query_one(sql, [now], |row| row.get(0))).await
    }

    /// Runs `run` in one SQLite transaction on a blocking thread. Its `i64` is the current Unix time in milliseconds.
    async fn transact<T: Send + 'static>(
        &self,
        run: impl FnOnce(&Transaction, i64) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T, DatabaseError> {
        let connection = Arc::clone(&self.connection);
        tokio::task::spawn_blocking(move || {
            // A panic rolls its transaction back, so the connection can still be used.
            let mut connection = connection.lock().unwrap_or_else(PoisonError::into_inner);
            let transaction = connection.transaction()?;
            let result = run(&transaction, Timestamp::now().as_millisecond())?;
            transaction.commit()?;
            Ok(result)
        })
        .await?
    }
}

#[cfg(test)]
mod tests {
    use nitless_store::{Action, Condition, Content, Key, Store};

    use super::*;

    fn put(sort: &str, expires_at: Option<Timestamp>) -> Action {
        Action::put(Key::new("p", sort), Content { expires_at, ..Content::new("") }, Condition::Any)
    }

    #[tokio::test]
    async fn items_are_there_after_a_restart() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("db");
        let revision = Database::open(&path).unwrap().write(vec![put("a", None)]).await.unwrap();
        let item = Database::open(&path).unwrap().get(&Key::new("p", "a")).await.unwrap();
        assert_eq!(item.unwrap().revision, revision);
    }

    #[tokio::test]
    async fn a_purge_removes_only_what_has_expired() {
        let database = Database::from_connection(Connection::open_in_memory().unwrap()).unwrap();
        let items = vec![
            put("gone", Some(Timestamp::UNIX_EPOCH)),
            put("later", Some(Timestamp::MAX)),
            put("never", None),
        ];
        database.write(items).await.unwrap();
        database.purge().await.unwrap();
        let left = database.transact(|db, _| {
            db.query_one("SELECT group_concat(sort ORDER BY sort) FROM items", [], |row| {
                row.get::<_, String>(0)
            })
        });
        assert_eq!(left.await.unwrap(), "later,never");
    }

    #[test]
    fn a_file_from_a_later_release_is_refused() {
        let connection = Connection::open_in_memory().unwrap();
        connection.pragma_update(None, "user_version", 2).unwrap();
        assert_eq!(
            Database::from_connection(connection).err().unwrap().to_string(),
            "the database has format 2, and this release of Nitless reads up to 1"
        );
    }
}
