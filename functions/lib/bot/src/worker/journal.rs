//! The journal that the engine is given. The engine makes do when it fails, and the worker can do
//! better: another attempt, where there would be a second bill.

use std::time::Duration;

use async_trait::async_trait;
use nitless_core::Journal;
use nitless_core::journal::{JournalError, Key};
use nitless_store::StoreError;
use tokio::time::sleep;

use super::attempt::{AttemptContext, PATIENCE, POLL};
use crate::error::Error;
use crate::records::{self, keys};
use crate::state::run::{Run, RunStatus};

const RETENTION: Duration = Duration::from_hours(7 * 24);
const AWAY_FOR_AN_ANSWER: Duration = Duration::from_secs(20);
/// An answer is worth waiting for the store: the seconds before each further try at keeping it.
const PAUSES: [u64; 3] = [1, 3, 10];

#[async_trait]
impl Journal for AttemptContext<'_> {
    async fn get(&self, key: Key) -> Result<Option<String>, JournalError> {
        let entry = self
            .await_answer(key)
            .await
            .map_err(|error| JournalError(self.fail(&error).message))?;
        self.accounting.set_asking(question(key), entry.is_none());
        Ok(entry)
    }

    async fn put(&self, key: Key, entry: &str) -> Result<(), JournalError> {
        let question = question(key);
        let (platform, key) =
            (&self.accounting.worker.platform, keys::answer(&self.accounting.work.pull, key));
        let content = records::encode(&entry, Some(platform.now() + RETENTION));
        let mut pauses = PAUSES.into_iter().map(Duration::from_secs);
        loop {
            match (
                records::put(&*platform.store, key.clone(), content.clone()).await,
                pauses.next(),
            ) {
                (Ok(()), _) => break,
                (Err(Error::Store(StoreError::Failed(_))), Some(pause)) => sleep(pause).await,
                (Err(error), _) => return Err(JournalError(error.to_string())),
            }
        }
        self.accounting.set_asking(question, false);
        self.note_progress();
        Ok(())
    }
}

impl AttemptContext<'_> {
    /// Reads the journal, once no run that this one has overtaken is waiting for the same answer.
    async fn await_answer(&self, key: Key) -> Result<Option<String>, Error> {
        let (store, pull) = (&*self.accounting.worker.platform.store, &self.accounting.work.pull);
        let gives_up_at = self.now() + PATIENCE;
        loop {
            let is_coming = self.is_being_asked(&question(key)).await?;
            let entry = records::get(store, &keys::answer(pull, key)).await?;
            if entry.is_some() || !is_coming || self.stopped().is_some() {
                return Ok(entry);
            }
            if self.now() >= gives_up_at && !self.accounting.is_busy().await {
                self.stop(RunStatus::Deferred { until: self.now() + AWAY_FOR_AN_ANSWER });
            }
            sleep(POLL).await;
        }
    }

    async fn is_being_asked(&self, question: &String) -> Result<bool, Error> {
        let (store, pull) = (&*self.accounting.worker.platform.store, &self.accounting.work.pull);
        for it in self.superseded {
            let run: Option<Run> =
                records::get(store, &keys::run(pull, it.generation, it.attempt)).await?;
            if let Some(Run { status: RunStatus::Leased { until }, asking, .. }) = run
                && until > self.now()
                && asking.contains(question)
            {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// Enough of a key to tell one question from another.
fn question(key: Key) -> String {
    key.to_string()[..12].to_owned()
}
