//! A store in memory, and the injection of faults into whichever store a simulation has.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;

use async_trait::async_trait;
use jiff::Timestamp;
use nitless_bot::Clock;
use nitless_store::{
    Action, Change, Condition, Item, Key, Revision, Store, StoreError, check_write,
};

use super::chaos::NO_ANSWER;
use super::{Sim, lock};

/// A store in memory. It passes the same contract tests as the real stores.
pub struct MemoryStore {
    clock: Clock,
    items: Mutex<Items>,
}

#[derive(Default)]
struct Items {
    by_key: BTreeMap<Key, Item>,
    by_due: BTreeSet<(Timestamp, Key)>,
}

impl MemoryStore {
    /// An empty store whose items expire by this clock.
    pub fn new(clock: Clock) -> Self {
        Self { clock, items: Mutex::default() }
    }

    /// Every item, expired or not.
    pub fn items(&self) -> Vec<Item> {
        lock(&self.items).by_key.values().cloned().collect()
    }

    fn live(&self, item: &Item) -> Option<Item> {
        item.content.expires_at.is_none_or(|at| at > self.clock.now()).then(|| item.clone())
    }
}

#[async_trait]
impl Store for MemoryStore {
    async fn get(&self, key: &Key) -> Result<Option<Item>, StoreError> {
        key.check()?;
        Ok(lock(&self.items).by_key.get(key).and_then(|item| self.live(item)))
    }

    async fn write(&self, actions: Vec<Action>) -> Result<Revision, StoreError> {
        check_write(&actions)?;
        let Items { by_key, by_due } = &mut *lock(&self.items);
        for Action { key, condition, .. } in &actions {
            let found = by_key.get(key).and_then(|item| self.live(item)).map(|item| item.revision);
            if *condition != Condition::Any && *condition != Condition::unchanged(found) {
                return Err(StoreError::Conflict(key.clone()));
            }
        }
        let revision = Revision::fresh();
        for Action { key, change, .. } in actions {
            if let Some(at) = by_key.remove(&key).and_then(|item| item.content.due_at) {
                by_due.remove(&(at, key.clone()));
            }
            let Change::Put(mut content) = change else { continue };
            content.due_at =
                content.due_at.and_then(|at| Timestamp::from_millisecond(at.as_millisecond()).ok());
            content.expires_at =
                content.expires_at.and_then(|at| Timestamp::from_second(at.as_second()).ok());
            by_due.extend(content.due_at.map(|at| (at, key.clone())));
            by_key.insert(key.clone(), Item { key, revision: revision.clone(), content });
        }
        Ok(revision)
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
        let items = lock(&self.items);
        let from = items.by_key.range(Key::new(partition, start)..);
        let within =
            from.take_while(|(key, _)| key.partition == partition && key.sort.starts_with(prefix));
        Ok(within.filter_map(|(_, item)| self.live(item)).take(limit).collect())
    }

    async fn due(&self, now: Timestamp, limit: usize) -> Result<Vec<Item>, StoreError> {
        let items = lock(&self.items);
        let due = items.by_due.iter().take_while(|(at, _)| *at <= now);
        Ok(due.filter_map(|(_, key)| self.live(&items.by_key[key])).take(limit).collect())
    }
}

impl Sim {
    async fn store_or_fault(&self) -> Result<&dyn Store, StoreError> {
        if self.chaos.read().await { Ok(&*self.store) } else { Err(StoreError::failed(NO_ANSWER)) }
    }
}

#[async_trait]
impl Store for Sim {
    async fn get(&self, key: &Key) -> Result<Option<Item>, StoreError> {
        self.store_or_fault().await?.get(key).await
    }

    async fn write(&self, mut actions: Vec<Action>) -> Result<Revision, StoreError> {
        let mut answers = Vec::new();
        for action in &mut actions {
            let Change::Put(content) = &mut action.change else { continue };
            content.due_at.take_if(|_| self.chaos.drops_timers());
            if action.key.sort.starts_with("journal#") {
                answers.push(content.body.clone());
            }
        }
        let apply = async {
            let revision = self.store.write(actions).await?;
            for answer in &answers {
                self.model().note_journalled(answer);
            }
            Ok(revision)
        };
        self.chaos.effect("store write", apply).await.map_err(|_| StoreError::failed(NO_ANSWER))?
    }

    async fn range(
        &self,
        partition: &str,
        prefix: &str,
        from: &str,
        limit: usize,
    ) -> Result<Vec<Item>, StoreError> {
        self.store_or_fault().await?.range(partition, prefix, from, limit).await
    }

    async fn due(&self, now: Timestamp, limit: usize) -> Result<Vec<Item>, StoreError> {
        self.store_or_fault().await?.due(now, limit).await
    }
}
