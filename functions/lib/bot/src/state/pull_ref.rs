//! Converts between a repository on the forge and the reference that messages and records hold.

use nitless_events::PullRef;
use nitless_forge::{InstallationId, InstalledRepo, RepoId};

use crate::error::Error;

/// The reference to a pull request of a repository.
pub fn pull_ref(repo: &InstalledRepo, number: u64) -> PullRef {
    let (owner, name) = repo.name.parts();
    PullRef {
        installation_id: repo.installation.0,
        repository_id: repo.id.0,
        owner: owner.into(),
        name: name.into(),
        number,
    }
}

/// The repository of the pull request that a reference names.
pub(crate) fn installed_repo(pull: &PullRef) -> Result<InstalledRepo, Error> {
    Ok(InstalledRepo {
        installation: InstallationId(pull.installation_id),
        id: RepoId(pull.repository_id),
        name: pull.repository().parse()?,
    })
}
