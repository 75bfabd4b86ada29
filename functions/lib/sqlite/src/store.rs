//! The [`Store`], as one table.

use async_trait::async_trait;
use jiff::Timestamp;
use nitless_store::{
    Action, Change, Condition, Content, Item, Key, Revision, Store, StoreError, check_write,
};
use rusqlite::{OptionalExtension, Row, Transaction, params};

use crate::Database;

/// The start of an SQL query for the stored items that have not expired by the time `?1`.
const LIVE_ITEMS: &str = "SELECT partition, sort, revision, body, due_at, expires_at FROM items \
                          WHERE (expires_at IS NULL OR expires_at > ?1)";

#[async_trait]
impl Store for Database {
    async fn get(&self, key: &Key) -> Result<Option<Item>, StoreError> {
        key.check()?;
        let key = key.clone();
        self.transact(move |db, now| get(db, now, &key)).await.map_err(StoreError::failed)
    }

    async fn write(&self, actions: Vec<Action>) -> Result<Revision, StoreError> {
        check_write(&actions)?;
        let write = self.transact(move |db, now| {
            for action in &actions {
                if !condition_holds(db, now, action)? {
                    return Ok(Err(StoreError::Conflict(action.key.clone())));
                }
            }
            let revision = Revision::fresh();
            for action in &actions {
                apply(db, action, &revision)?;
            }
            Ok(Ok(revision))
        });
        write.await.map_err(StoreError::failed)?
    }

    async fn range(
        &self,
        partition: &str,
        prefix: &str,
        from: &str,
        limit: usize,
    ) -> Result<Vec<Item>, StoreError> {
        let start = format!("{prefix}{from}");
        Key::check_prefix(partition, &start)?;
        let (partition, prefix) = (partition.to_owned(), prefix.to_owned());
        // A range rather than LIKE, which has wildcards and ignores case. No UTF-8 holds the byte
        // FF, so the upper bound lies just past every key with the prefix.
        let sql = format!(
            "{LIVE_ITEMS} AND partition = ?2 AND sort >= ?4 AND sort < ?3 || x'FF' ORDER BY sort"
        );
        self.transact(move |db, now| {
            let parameters = params![now, partition, prefix, start];
            db.prepare_cached(&sql)?.query_map(parameters, to_item)?.take(limit).collect()
        })
        .await
        .map_err(StoreError::failed)
    }

    async fn due(&self, now: Timestamp, limit: usize) -> Result<Vec<Item>, StoreError> {
        let sql = format!("{LIVE_ITEMS} AND due_at <= ?2 ORDER BY due_at");
        let due_by = now.as_millisecond();
        self.transact(move |db, now| {
            db.prepare_cached(&sql)?.query_map([now, due_by], to_item)?.take(limit).collect()
        })
        .await
        .map_err(StoreError::failed)
    }
}

fn get(db: &Transaction, now: i64, key: &Key) -> rusqlite::Result<Option<Item>> {
    db.prepare_cached(&format!("{LIVE_ITEMS} AND partition = ?2 AND sort = ?3"))?
        .query_one(params![now, key.partition, key.sort], to_item)
        .optional()
}

fn condition_holds(db: &Transaction, now: i64, action: &Action) -> rusqlite::Result<bool> {
    if action.condition == Condition::Any {
        return Ok(true);
    }
    let revision = get(db, now, &action.key)?.map(|item| item.revision);
    Ok(action.condition == Condition::unchanged(revision))
}

fn apply(db: &Transaction, action: &Action, revision: &Revision) -> rusqlite::Result<usize> {
    let Key { partition, sort } = &action.key;
    match &action.change {
        Change::Put(Content { body, due_at, expires_at }) => db.execute(
            "REPLACE INTO items (partition, sort, revision, body, due_at, expires_at) \
             VALUES (?, ?, ?, ?, ?, ?)",
            params![
                partition,
                sort,
                revision.as_str(),
                body,
                due_at.map(Timestamp::as_millisecond),
                expires_at.map(|at| at.as_second() * 1000),
            ],
        ),
        Change::Delete => {
            db.execute("DELETE FROM items WHERE partition = ? AND sort = ?", [partition, sort])
        }
    }
}

fn to_item(row: &Row) -> rusqlite::Result<Item> {
    let time = |column| {
        let out_of_range = |millis| rusqlite::Error::IntegralValueOutOfRange(column, millis);
        row.get::<_, Option<i64>>(column)?
            .map(|millis| Timestamp::from_millisecond(millis).map_err(|_| out_of_range(millis)))
            .transpose()
    };
    Ok(Item {
        key: Key { partition: row.get(0)?, sort: row.get(1)? },
        revision: Revision::stored(row.get(2)?),
        content: Content { body: row.get(3)?, due_at: time(4)?, expires_at: time(5)? },
    })
}
