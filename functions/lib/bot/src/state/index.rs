//! The references and records by which pull requests and repositories are found.

use nitless_events::PullRef;
use nitless_forge::{CheckId, InstallationId, InstalledRepo, RepoId, Sha};
use serde::{Deserialize, Serialize};

use crate::error::Error;

/// A stored record that lets a pull request be found by a commit that is, or was, its head.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct HeadIndexEntry {
    pub pull: PullRef,
    pub head: Sha,
    /// The ID of the pull request's newest check run on the commit `head`.
    pub check: Option<CheckId>,
}

/// A repository in the stored list of an App installation's repositories. While the App may have lost access to the
/// repository, this record has a timer (`due_at`).
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct RepoIndexEntry {
    pub installation_id: u64,
    pub repository_id: u64,
    /// Whether the repository's stored data was already deleted once after the App lost access. It is deleted a second
    /// time, to remove late writes.
    pub emptied: bool,
}

/// Makes the reference by which events and stored records identify pull request `number` of `repo`.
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

/// Builds the `InstalledRepo` for the repository that `pull` is in. Fails if the repository's name is invalid.
pub(crate) fn installed_repo(pull: &PullRef) -> Result<InstalledRepo, Error> {
    Ok(InstalledRepo {
        installation: InstallationId(pull.installation_id),
        id: RepoId(pull.repository_id),
        name: pull.repository().parse()?,
    })
}
