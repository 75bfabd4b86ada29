//! What an App has: its webhook, its repositories, and their open pull requests.

use nitless_settings::Secret;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use url::Url;

use super::App;
use super::app::Scope;
use super::transport::Request;
use super::wire::Object;
use crate::{Account, InstallationId, InstalledRepo, PullNumber, RepoId, RepoName, Result, Sha};

/// An open pull request, as a list shows it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct OpenPull {
    /// Its number.
    pub number: PullNumber,
    /// Its newest commit.
    pub head: Sha,
}

impl App {
    /// Where the App's webhooks go.
    pub async fn webhook_url(&self) -> Result<Url> {
        #[derive(Deserialize)]
        struct Hook {
            url: Url,
        }
        Ok(self.call::<Hook>(&Request::get(self.url(["app", "hook", "config"]))).await?.url)
    }

    /// Every repository of every installation that is not suspended.
    pub async fn repositories(&self) -> Result<Vec<InstalledRepo>> {
        #[derive(Deserialize)]
        struct Installation {
            id: InstallationId,
            suspended_at: Option<String>,
        }
        #[derive(Deserialize)]
        struct Page {
            repositories: Vec<Repo>,
        }
        #[derive(Deserialize)]
        struct Repo {
            id: RepoId,
            full_name: RepoName,
        }
        let all: Vec<Vec<Installation>> =
            self.pages(self.url(["app", "installations"]), None).await?;
        let scope = Scope { permissions: [("metadata", "read")].into(), ..Scope::default() };
        let mut repos = Vec::new();
        for installation in all.iter().flatten().filter(|it| it.suspended_at.is_none()) {
            let (installation, url) = (installation.id, self.url(["installation", "repositories"]));
            let token = self.mint(installation, &scope).await?.secret;
            let pages: Vec<Page> = self.pages(url, Some(&token)).await?;
            let listed = pages.into_iter().flat_map(|page| page.repositories);
            repos.extend(listed.map(|it| InstalledRepo {
                installation,
                id: it.id,
                name: it.full_name,
            }));
        }
        Ok(repos)
    }

    /// A repository's open pull requests.
    pub async fn open_pulls(&self, repo: &InstalledRepo) -> Result<Vec<OpenPull>> {
        #[derive(Deserialize)]
        struct Listed {
            number: PullNumber,
            head: Object,
        }
        let (owner, name) = repo.name.parts();
        let (url, token) =
            (self.url(["repos", owner, name, "pulls"]), self.read_only_token(repo).await?);
        let pages: Vec<Vec<Listed>> = self.pages(url, Some(&token)).await?;
        let open = |Listed { number, head }| OpenPull { number, head: head.sha };
        Ok(pages.into_iter().flatten().map(open).collect())
    }

    async fn pages<T: DeserializeOwned>(&self, url: Url, token: Option<&Secret>) -> Result<Vec<T>> {
        super::api::pages(url, |request| async move {
            self.send(&request, token).await.map(|reply| (request, reply))
        })
        .await
    }
}
