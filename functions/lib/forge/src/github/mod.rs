//! GitHub's API as a [`Forge`]: github.com, Enterprise Cloud and Enterprise Server.

mod actions;
mod api;
mod app;
mod bearer;
mod cache;
mod change;
mod checks;
mod discussion;
mod files;
mod graphql;
mod history;
mod installations;
mod key;
mod manifest;
mod oauth;
mod pull_url;
mod registration;
mod repository;
mod required;
mod settings;
mod trees;
mod wire;

use std::sync::Arc;

use nitless_settings::{BaseUrl, Group, Problems, Secret, Sources, Value};
use serde::de::DeserializeOwned;
use url::Url;

use self::api::{Api, Credential};
pub use self::app::App;
use self::bearer::Bearer;
use self::cache::Cache;
pub use self::installations::{InstallationDetails, OpenPull};
pub use self::manifest::{AppRequirements, Level, Permissions};
pub use self::oauth::{Access, OAuth, Person};
pub use self::registration::{CreatedApp, Hook, Profile};
use self::repository::Repository;
pub use self::settings::{AppSettings, GitHubSettings, TokenSettings};
use crate::rest::{Interval, Transport};
use crate::{Forge, Host, Login, PullNumber, RepoName, Result};

/// A connection to one GitHub server. Clones share its sockets, its cache and the timer that spaces out writes.
#[derive(Debug, Clone)]
pub struct GitHub {
    transport: Arc<Transport>,
    interval: Arc<Interval>,
    bot_logins: Arc<[Login]>,
    cache: Arc<Cache>,
}

impl GitHub {
    /// Builds the connection from [`GitHubSettings`]. `None` if that fails, with the reason in `problems`.
    pub fn from_settings(sources: &Sources, problems: &mut Problems) -> Option<Self> {
        let settings = GitHubSettings::read(sources, problems);
        let transport = if settings.api_url.url().host_str() == Some("github.com") {
            Err("is GitHub's website, not its API; use https://api.github.com".into())
        } else {
            Transport::new("GitHub", settings.api_url.clone(), &settings)
        };
        let transport = transport.map_err(|why| problems.add("GITHUB_API_URL", why)).ok()?;
        let cache = Arc::new(Cache::new(settings.snapshot_bytes()));
        let bot_logins = settings.bot_logins.into_iter().map(Login::from).collect();
        let interval = Arc::new(Interval::new(settings.write_interval));
        Some(Self { transport: Arc::new(transport), interval, bot_logins, cache })
    }

    /// Parses the address of a pull request's page on this GitHub. The error is a message for the user.
    pub fn parse_pull_url(&self, url: &str) -> Result<(RepoName, PullNumber), String> {
        pull_url::parse(self.transport.root.url(), url)
    }

    /// The address of one of this GitHub's pages. Each segment is escaped.
    pub fn page<'a>(&self, path: impl IntoIterator<Item = &'a str>) -> Url {
        let api = self.transport.root.url();
        let site = format!("{}://{}", api.scheme(), pull_url::pages_host(api));
        BaseUrl::parse(&site).expect("a host that had a scheme keeps it").join(path)
    }

    /// The page where someone installs the GitHub App named `slug`.
    pub fn install_page(&self, slug: &str) -> Url {
        let is_server = self.transport.root.url().path().ends_with("/api/v3");
        self.page([if is_server { "github-apps" } else { "apps" }, slug, "installations", "new"])
    }

    /// Opens a repository with the token of a person or a CI job, and not as the App.
    pub fn user_forge(&self, repo: RepoName, token: Secret) -> Arc<dyn Forge> {
        self.repository(repo, Bearer::of_user(token))
    }

    /// Fetches every page of a list from GitHub's API, with `token` as the credential.
    async fn pages<T: DeserializeOwned>(&self, url: Url, token: &Bearer) -> Result<Vec<T>> {
        api::pages(url, |request| async move {
            let send = || self.transport.send(&request, Some(&token.secret), &*self.interval);
            let reply = token.retry(send).await?;
            Ok((request, reply))
        })
        .await
    }

    /// The URL of a GitHub API endpoint. Each of `parts` is escaped and becomes one path segment.
    fn url<'a>(&self, parts: impl IntoIterator<Item = &'a str>) -> Url {
        self.transport.root.join(parts)
    }

    /// Opens a repository with a fixed token.
    fn repository(&self, repo: RepoName, token: Bearer) -> Arc<dyn Forge> {
        let credential = Credential::Token(token);
        Repository::open(Api {
            github: self.clone(),
            repo,
            credential,
            pace: self.interval.clone(),
        })
    }
}

impl Host for GitHub {
    fn forge(&self, repo: RepoName, token: Secret) -> Arc<dyn Forge> {
        self.repository(repo, Bearer::minted(token))
    }
}
