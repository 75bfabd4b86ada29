//! Lists an App's installations, their repositories, and their open pull requests.

use serde::Deserialize;

use super::app::Scope;
use super::bearer::Bearer;
use super::wire::{Object, RepoPage};
use super::{App, Permissions};
use crate::{Account, InstallationId, InstalledRepo, PullNumber, Result, Sha};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct OpenPull {
    pub number: PullNumber,
    /// The pull request's newest commit.
    pub head: Sha,
}

/// One account's installation of an App.
#[derive(Debug, Clone, Deserialize)]
pub struct InstallationDetails {
    pub id: InstallationId,
    /// The page where the account's owner changes the installation.
    pub html_url: String,
    /// The permissions that the account's owner has granted to this installation. A permission that the App asks for
    /// later is missing until the owner accepts it.
    pub permissions: Permissions,
    suspended_at: Option<String>,
}

impl InstallationDetails {
    pub fn is_suspended(&self) -> bool {
        self.suspended_at.is_some()
    }
}

impl App {
    pub async fn installations(&self) -> Result<Vec<InstallationDetails>> {
        let exchange =
            |request| async move { self.send(&request, None).await.map(|it| (request, it)) };
        let pages: Vec<Vec<_>> =
            super::api::pages(self.url(["app", "installations"]), exchange).await?;
        Ok(pages.into_iter().flatten().collect())
    }

    /// Every repository of every installation that is not suspended.
    pub async fn repositories(&self) -> Result<Vec<InstalledRepo>> {
        let scope = Scope { permissions: [("metadata", "read")].into(), ..Scope::default() };
        let mut repos = Vec::new();
        for installation in self.installations().await?.iter().filter(|it| !it.is_suspended()) {
            let (installation, url) = (installation.id, self.url(["installation", "repositories"]));
            let token = self.mint(installation, &scope).await?.bearer;
            let pages: Vec<RepoPage> = self.github().pages(url, &token).await?;
            let listed = pages.into_iter().flat_map(|page| page.repositories);
            repos.extend(listed.map(|it| InstalledRepo {
                installation,
                id: it.id,
                name: it.full_name,
            }));
        }
        Ok(repos)
    }

    pub async fn open_pulls(&self, repo: &InstalledRepo) -> Result<Vec<OpenPull>> {
        #[derive(Deserialize)]
        struct Listed {
            number: PullNumber,
            head: Object,
        }
        let (owner, name) = repo.name.parts();
        let url = self.url(["repos", owner, name, "pulls"]);
        let token = self.read_only_token(repo, false).await?;
        let pages: Vec<Vec<Listed>> = self.github().pages(url, &Bearer::minted(token)).await?;
        let open = |Listed { number, head }| OpenPull { number, head: head.sha };
        Ok(pages.into_iter().flatten().map(open).collect())
    }
}
