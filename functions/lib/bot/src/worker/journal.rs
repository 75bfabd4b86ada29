//! The engine's journal, kept in the store. If a read fails, the engine would go on and pay for the call again, so the
//! worker starts another attempt instead.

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
/// How long an attempt is deferred while a superseded run waits for an answer that both need.
const AWAY_FOR_AN_ANSWER: Duration = Duration::from_secs(20);
/// The seconds before each further try at storing an answer. The answer is paid for, so it is worth the wait.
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
    /// Reads the journal. If a superseded run is waiting for the same answer, this waits for it too.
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

    /// Whether a superseded run is still waiting for the answer to a journal key.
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

/// A prefix of a journal key, long enough to tell one call from another.
fn question(key: Key) -> String {
    key.to_string()[..12].to_owned()
}
