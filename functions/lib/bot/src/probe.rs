//! The probe of `nitless doctor --stack`, which follows the path of a real review.
//!
//! Doctor stores the probe and sends its id to ingress. Control and review each try what they need, store
//! a result for every hop, and pass the probe on. Doctor reads the results. A hop that has none did not run.

use std::error::Error as StdError;
use std::iter::successors;
use std::time::Duration;

use jiff::Timestamp;
use nitless_engine::tasks::probe::ModelCheck;
use nitless_forge::InstalledRepo;
use nitless_store::Store;
use serde::Serialize;

use crate::error::{Error, redacted_message};
use crate::records::{self, keys};
use crate::state::pull_ref;

const KEPT_FOR: Duration = Duration::from_hours(1);
pub(crate) const REQUEST: &str = "request";
pub(crate) const MODELS: &str = "models";

/// A step, in order, of the test message that `nitless doctor --stack` sends through a deployment. The models are tried
/// after [`Hop::ReviewToForge`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Hop {
    /// Control takes the test message of `nitless doctor` from the events queue.
    EventsToControl,
    /// In the `nitless doctor` test, control gets a forge token for a worker, and reads the repository with its own
    /// credentials.
    ControlToForge,
    /// Control sends the test message of `nitless doctor` to the work queue.
    ControlToWork,
    /// A worker takes the test message of `nitless doctor` from the work queue.
    WorkToReview,
    /// A worker reads the repository with the token that control made for it.
    ReviewToForge,
    /// A worker sends the test message of `nitless doctor` to the events queue.
    ReviewToEvents,
    /// Control takes the test message of `nitless doctor` from the events queue again, after a worker has sent it back.
    BackToControl,
}

/// The result of one step of the test that `nitless doctor --stack` runs. The error is the redacted cause.
pub type HopResult = Result<(), String>;

/// A test message that `nitless doctor --stack` sends through a deployment, and the store that holds its results.
pub struct Probe<'a> {
    pub store: &'a dyn Store,
    pub id: u64,
}

impl Probe<'_> {
    /// Stores a record of this `nitless doctor` test, with the repository that the test should read, if any. Control
    /// ignores a test with no record, so the webhook secret alone cannot cause calls to the models.
    pub async fn create(&self, repo: Option<&InstalledRepo>) -> Result<(), Error> {
        self.put(REQUEST, &repo.map(|repo| pull_ref(repo, 0))).await.map(drop)
    }

    /// Reads the stored result of one step of this `nitless doctor` test. `None` until the step has one.
    pub async fn result(&self, hop: Hop) -> Result<Option<HopResult>, Error> {
        records::get(self.store, &keys::probe(self.id, hop.into())).await
    }

    /// The result of a test call to each model. `None` until the worker has tried all of them.
    pub async fn models(&self) -> Result<Option<Vec<ModelCheck>>, Error> {
        records::get(self.store, &keys::probe(self.id, MODELS)).await
    }

    /// Stores that the test message of `nitless doctor` has reached the step `hop`. Returns false if that was stored
    /// already.
    pub(crate) async fn arrive(&self, hop: Hop) -> Result<bool, Error> {
        self.put(hop.into(), &HopResult::Ok(())).await
    }

    /// Stores the result of one step of this `nitless doctor` test, and returns the value if the step worked.
    pub(crate) async fn record<T>(
        &self,
        hop: Hop,
        result: Result<T, impl StdError>,
    ) -> Result<Option<T>, Error> {
        let stored = result.as_ref().map(drop).map_err(|error| root_cause(error));
        self.put(hop.into(), &stored).await?;
        Ok(result.ok())
    }

    /// Stores a value for this `nitless doctor` test under `name`, unless one is there. Returns whether it was stored.
    pub(crate) async fn put(&self, name: &str, value: &impl Serialize) -> Result<bool, Error> {
        let content = records::encode(value, Some(Timestamp::now() + KEPT_FOR));
        records::create(self.store, keys::probe(self.id, name), content).await
    }
}

/// The redacted message of the innermost error. The AWS SDK wraps a refusal in several errors that say nothing.
fn root_cause(error: &dyn StdError) -> String {
    redacted_message(&successors(Some(error), |&error| error.source()).last().unwrap_or(error))
}
