//! The repositories that a deployment serves, and whether each override names one of them.

use nitless_forge::gitea::BotUser;
use nitless_forge::github::App;
use nitless_forge::{ForgeKind, InstallationId, InstalledRepo, RepoId};
use nitless_service::{ByRepository, WorkerSettings};
use nitless_settings::Problems;

use super::{Diagnosis, warn};
use crate::deployment::Deployment;

/// Lists the repositories that the bot can review. None if that fails; `nitless doctor` has then already said why.
pub(super) async fn list(deployment: &Deployment) -> Option<Vec<InstalledRepo>> {
    let (sources, problems) = (&deployment.sources(), &mut Problems::default());
    match ForgeKind::from_settings(sources) {
        ForgeKind::GitHub => App::from_settings(sources, problems)?.repositories().await.ok(),
        ForgeKind::Gitea => {
            let listed = BotUser::from_settings(sources, problems)?.repositories().await.ok()?;
            // Gitea's tokens are tied to neither id.
            let named =
                |(name, _)| InstalledRepo { installation: InstallationId(0), id: RepoId(0), name };
            Some(listed.into_iter().map(named).collect())
        }
    }
}

pub(super) fn check_overrides(
    settings: &ByRepository<WorkerSettings>,
    repositories: Option<&[InstalledRepo]>,
    deployment: &Deployment,
) -> Diagnosis {
    let Some(repositories) = repositories else { return Diagnosis::Unchecked };
    let names: Vec<_> = repositories.iter().map(|repo| repo.name.as_str()).collect();
    let unmatched = settings.unmatched(&names).join(", ");
    if unmatched.is_empty() {
        return Diagnosis::Pass("each one matches a repository".into());
    }
    let command = deployment.command("config set REVIEW_OVERRIDES");
    let fix = format!("if the name is misspelt or has changed, correct it with {command}");
    warn(format!("no repository matches {unmatched}"), fix)
}
