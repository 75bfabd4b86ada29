//! The probe of `nitless doctor --stack`, which follows the path of a real review.
//!
//! Doctor stores the probe and sends its id to ingress. Control and review each try what they need, store
//! a result for every hop, and pass the probe on. Doctor reads the results. A hop that has none did not run.

use std::error::Error as StdError;
use std::iter::successors;
use std::time::Duration;

use jiff::Timestamp;
use nitless_engine::tasks::probe::ModelCheck;
use nitless_events::{About, Event, Pass, ProbeWork, PullRef};
use nitless_forge::{ForgeError, InstalledRepo};
use nitless_store::{Action, Condition, Store, StoreError};
use serde::Serialize;

use crate::control::installed_repo;
use crate::error::words;
use crate::records::{self, keys};
use crate::{Control, Error, Worker, pull_ref};

const KEPT_FOR: Duration = Duration::from_hours(1);
const REQUEST: &str = "request";
const MODELS: &str = "models";

/// A step on the probe's way, in order. The models come after [`Hop::ReviewToForge`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Hop {
    /// Control takes the probe from the events queue.
    EventsToControl,
    /// Control makes a token for the repository, and reads the repository as itself.
    ControlToForge,
    /// Control sends the probe to the work queue.
    ControlToWork,
    /// Review takes the probe from the work queue.
    WorkToReview,
    /// Review reads the repository with control's token.
    ReviewToForge,
    /// Review sends the probe to the events queue.
    ReviewToEvents,
    /// Control takes the probe from the events queue again.
    BackToControl,
}

/// How a hop went. The text is the cause of its failure, redacted.
pub type HopResult = Result<(), String>;

/// One probe, and the store that holds its results.
pub struct Probe<'a> {
    /// The store.
    pub store: &'a dyn Store,
    /// Its id.
    pub id: u64,
}

impl Probe<'_> {
    /// Stores the probe, with the repository that it is to read. Control ignores a probe that is not
    /// stored, so the webhook secret alone cannot cause calls to the models.
    pub async fn create(&self, repo: Option<&InstalledRepo>) -> Result<(), Error> {
        self.put(REQUEST, &repo.map(|repo| pull_ref(repo, 0))).await.map(drop)
    }

    /// The result of a hop, once it has one.
    pub async fn result(&self, hop: Hop) -> Result<Option<HopResult>, Error> {
        records::get(self.store, &keys::probe(self.id, hop.into())).await
    }

    /// The results of the models, once review has tried all of them.
    pub async fn models(&self) -> Result<Option<Vec<ModelCheck>>, Error> {
        records::get(self.store, &keys::probe(self.id, MODELS)).await
    }

    /// Stores that the probe has reached a function. False means that this message is a repeat.
    async fn arrive(&self, hop: Hop) -> Result<bool, Error> {
        self.put(hop.into(), &HopResult::Ok(())).await
    }

    /// Stores how a hop went, and gives its value if it worked.
    async fn record<T>(
        &self,
        hop: Hop,
        result: Result<T, impl StdError>,
    ) -> Result<Option<T>, Error> {
        let stored = result.as_ref().map(drop).map_err(|error| root_cause(error));
        self.put(hop.into(), &stored).await?;
        Ok(result.ok())
    }

    /// Stores a value unless there is one already, and says whether it did.
    async fn put(&self, name: &str, value: &impl Serialize) -> Result<bool, Error> {
        let content = records::encode(value, Some(Timestamp::now() + KEPT_FOR));
        let action = Action::put(keys::probe(self.id, name), content, Condition::Absent);
        match self.store.write(vec![action]).await {
            Ok(_) => Ok(true),
            Err(StoreError::Conflict(_)) => Ok(false),
            Err(error) => Err(error.into()),
        }
    }
}

/// The AWS SDK wraps a refusal in several errors that say nothing.
fn root_cause(error: &dyn StdError) -> String {
    words(&successors(Some(error), |&error| error.source()).last().unwrap_or(error))
}

impl Control {
    pub(crate) async fn probe(&self, id: u64, is_returning: bool) -> Result<(), Error> {
        let probe = Probe { store: &*self.platform.store, id };
        let request: Option<Option<PullRef>> =
            records::get(probe.store, &keys::probe(id, REQUEST)).await?;
        let Some(repo) = request else { return Ok(()) };
        if is_returning {
            return probe.arrive(Hop::BackToControl).await.map(drop);
        }
        if !probe.arrive(Hop::EventsToControl).await? {
            return Ok(());
        }
        let mut pass = None;
        if let Some(repo) = repo {
            let tried = self.try_forge(&installed_repo(&repo)?).await;
            pass = probe.record(Hop::ControlToForge, tried).await?;
        }
        let sent = self.platform.queue.send_probe(&ProbeWork { probe: id, pass }).await;
        probe.record(Hop::ControlToWork, sent).await.map(drop)
    }

    async fn try_forge(&self, repo: &InstalledRepo) -> Result<Pass, ForgeError> {
        self.forge(repo).is_public().await?;
        let token = self.account.read_only_token(repo, false).await?;
        Ok(Pass { repository: repo.name.as_str().to_lowercase(), token })
    }
}

impl Worker {
    /// Does review's part of a probe. `models` tries every model of the deployment.
    pub async fn probe(
        &self,
        work: &ProbeWork,
        models: impl Future<Output = Vec<ModelCheck>>,
    ) -> Result<(), Error> {
        let probe = Probe { store: &*self.platform.store, id: work.probe };
        if !probe.arrive(Hop::WorkToReview).await? {
            return Ok(());
        }
        if let Some(Pass { repository, token }) = &work.pass {
            let forge = self.host.forge(repository.parse()?, token.clone());
            probe.record(Hop::ReviewToForge, forge.is_public().await).await?;
        }
        probe.put(MODELS, &models.await).await?;
        let event = Event::new("returning", About::Probe { id: probe.id, is_returning: true });
        let sent = self.platform.queue.send_event(&event).await;
        probe.record(Hop::ReviewToEvents, sent).await.map(drop)
    }
}
