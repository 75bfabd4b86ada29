//! The engine's journal, kept in the store. If a read fails, the engine would go on and pay for the call again, so the
//! worker starts another attempt instead.

use std::time::Duration;

use async_trait::async_trait;
use nitless_core::Journal;
use nitless_core::journal::{JournalError, Key};
use nitless_store::StoreError;
use tokio::time::sleep;

use super::attempt::{AttemptContext, MAX_IDLE_WAIT, POLL};
use crate::error::Error;
use crate::records::{self, keys};
use crate::state::run::{Run, RunStatus};

const RETENTION: Duration = Duration::from_hours(7 * 24);
/// How long an attempt is postponed when an earlier generation is still waiting for a model answer that both need.
const DEFER_FOR_AN_ANSWER: Duration = Duration::from_secs(20);
/// The seconds to wait before each retry of storing a model's answer in the journal. The answer is paid for, so it is
/// worth the wait.
const PAUSES: [u64; 3] = [1, 3, 10];

#[async_trait]
impl Journal for AttemptContext<'_> {
    async fn get(&self, key: Key) -> Result<Option<String>, JournalError> {
        let entry = self.await_answer(key).await;
        let entry = entry.map_err(|error| JournalError(self.fail(&error).message))?;
        self.accounting.set_pending(key_prefix(key), entry.is_none());
        Ok(entry)
    }

    async fn put(&self, key: Key, entry: &str) -> Result<(), JournalError> {
        let store_key = keys::journal_entry(&self.work.pull, key);
        let content = records::encode(&entry, Some(self.now() + RETENTION));
        let mut pauses = PAUSES.into_iter().map(Duration::from_secs);
        while let Err(error) = records::put(self.store(), store_key.clone(), content.clone()).await
        {
            match (error, pauses.next()) {
                (Error::Store(StoreError::Failed(_)), Some(pause)) => sleep(pause).await,
                (error, _) => return Err(JournalError(error.to_string())),
            }
        }
        self.accounting.set_pending(key_prefix(key), false);
        self.note_progress();
        Ok(())
    }
}

impl AttemptContext<'_> {
    /// Reads a model's answer from the journal; `None` if there is none. If a worker of an earlier generation still
    /// waits for the same answer, this waits too, or postpones the attempt if that takes long.
    async fn await_answer(&self, key: Key) -> Result<Option<String>, Error> {
        let (store, pull) = (self.store(), &self.work.pull);
        let gives_up_at = self.now() + MAX_IDLE_WAIT;
        loop {
            let is_coming = self.is_being_asked(&key_prefix(key)).await?;
            let entry = records::get(store, &keys::journal_entry(pull, key)).await?;
            if entry.is_some() || !is_coming || self.stopped().is_some() {
                return Ok(entry);
            }
            if self.now() >= gives_up_at && !self.accounting.is_busy().await {
                self.stop(RunStatus::Deferred { until: self.now() + DEFER_FOR_AN_ANSWER });
            }
            sleep(POLL).await;
        }
    }

    /// Whether a worker of an earlier generation is still waiting for the model's answer to a journal key.
    async fn is_being_asked(&self, key_prefix: &String) -> Result<bool, Error> {
        let (store, pull) = (self.store(), &self.work.pull);
        for it in &self.state.superseded {
            let run: Option<Run> =
                records::get(store, &keys::run(pull, it.generation, it.attempt)).await?;
            if let Some(Run { status: RunStatus::Leased { until }, pending_keys, .. }) = run
                && until > self.now()
                && pending_keys.contains(key_prefix)
            {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// The first 12 digits of a journal key, which are enough to distinguish one model call from another.
fn key_prefix(key: Key) -> String {
    key.to_string()[..12].to_owned()
}
