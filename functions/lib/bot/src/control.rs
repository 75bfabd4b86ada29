//! Handles events. Control alone changes a pull request's state and writes to the forge.

mod act;
mod base;
mod check;
mod comments;
mod commit;
mod labels;
mod learning;
mod ledger;
mod overrides;
mod pace;
mod policy;
mod probe;
mod pull;
mod redelivery;
mod removal;
mod saved;
pub(crate) mod sweep;
mod task_results;
mod threads;

use std::sync::Arc;

use futures::FutureExt;
use nitless_events::{About, Event};
use nitless_forge::{Account, Forge, InstalledRepo};
use tracing::field::Empty;

use self::pace::{Pacer, Urgency};
use self::pull::WakeReason;
#[cfg(test)]
pub(crate) use self::{pace::Writes, redelivery::Cursor, redelivery::FailedWebhook};
use crate::error::Error;
use crate::platform::Platform;
use crate::records::Repo;
use crate::settings::ControlSettings;

/// The part of the service that makes every change to a pull request and to its stored state. It holds the forge App's
/// private key, and cannot call a model.
pub struct Control {
    pub settings: ControlSettings,
    /// The App or the user that the bot acts as on the forge.
    pub account: Arc<dyn Account>,
    pub platform: Platform,
}

impl Control {
    /// Handles one event from the queue: reads the current state of its subject, such as a pull request, and does all
    /// the work that is possible for it now.
    #[tracing::instrument(
        name = "control",
        skip_all,
        fields(delivery = event.id, repository = Empty, pull_request = Empty, run = Empty)
    )]
    pub async fn handle(&self, event: &Event) -> Result<(), Error> {
        let result = match &event.about {
            About::Pull { pull, cause } => {
                pull::reconcile(self, event, pull, WakeReason::Cause(*cause)).boxed().await
            }
            About::MergeGroup { pull, commit } => {
                pull::reconcile(self, event, pull, WakeReason::MergeGroup(commit)).boxed().await
            }
            &About::Commit { installation_id, repository_id, ref commit, rerun_of } => {
                let repo = Repo { installation_id, repository_id };
                commit::fan_out(self, event, repo, commit, rerun_of).await
            }
            &About::Branch { installation_id, repository_id, ref branch, is_forced } => {
                let repo = Repo { installation_id, repository_id };
                base::fan_out(self, event, repo, branch, is_forced).await
            }
            About::Removal { installation_id, repository_ids } => {
                removal::schedule_check(&self.platform, *installation_id, repository_ids).await
            }
            &About::Repository { installation_id, repository_id } => {
                removal::check_access(self, Repo { installation_id, repository_id }).await
            }
            About::Deliveries => redelivery::run_pass(self).await,
            About::Probe { id, is_returning } => self.probe(*id, *is_returning).await,
        };
        result.inspect_err(|error| tracing::warn!(%error, "the event was not handled"))
    }

    /// A forge client for a repository, and the [`Pacer`] that delays its writes to fit the installation's rate limit.
    fn forge(&self, repo: &InstalledRepo, urgency: Urgency) -> (Arc<dyn Forge>, Arc<Pacer>) {
        let pacer = Arc::new(Pacer::new(self, repo.installation, urgency));
        (self.account.forge(repo, pacer.clone()), pacer)
    }
}
