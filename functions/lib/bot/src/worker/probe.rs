//! The worker's part of the probe of `nitless doctor --stack`.

use nitless_engine::tasks::probe::ModelCheck;
use nitless_events::{About, Event, ProbeWork, RepoToken};

use super::Worker;
use crate::error::Error;
use crate::probe::{Hop, MODELS, Probe};

impl Worker {
    /// Checks for `nitless doctor --stack` that the worker can reach the forge, the models and the events queue, and
    /// stores the results for it. `models` tries every model in use.
    pub async fn probe(
        &self,
        work: &ProbeWork,
        models: impl Future<Output = Vec<ModelCheck>>,
    ) -> Result<(), Error> {
        let probe = Probe { store: &*self.platform.store, id: work.probe };
        if !probe.arrive(Hop::WorkToReview).await? {
            return Ok(());
        }
        if let Some(RepoToken { repository, token }) = &work.pass {
            let forge = self.host.forge(repository.parse()?, token.clone());
            probe.record(Hop::ReviewToForge, forge.is_public().await).await?;
        }
        probe.put(MODELS, &models.await).await?;
        let event = Event::new("returning", About::Probe { id: probe.id, is_returning: true });
        let sent = self.platform.queue.send_event(&event).await;
        probe.record(Hop::ReviewToEvents, sent).await.map(drop)
    }
}
