//! Control's part of the probe of `nitless doctor --stack`.

use nitless_events::{ProbeWork, PullRef, RepoToken};
use nitless_forge::{ForgeError, InstalledRepo};

use super::Control;
use super::pace::Urgency;
use crate::error::Error;
use crate::probe::{Hop, Probe, REQUEST};
use crate::records::{self, keys};
use crate::state::installed_repo;

impl Control {
    pub(super) async fn probe(&self, id: u64, is_returning: bool) -> Result<(), Error> {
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

    async fn try_forge(&self, repo: &InstalledRepo) -> Result<RepoToken, ForgeError> {
        let (forge, _) = self.forge(repo, Urgency::Ordinary);
        forge.is_public().await?;
        let token = self.account.read_only_token(repo, false).await?;
        Ok(RepoToken { repository: repo.name.as_str().to_lowercase(), token })
    }
}
