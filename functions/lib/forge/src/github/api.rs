//! Calls one repository's endpoints with one credential.

use std::sync::Arc;

use nitless_core::diff::MAX_DIFF_BYTES;
use nitless_settings::Secret;
use reqwest::Method;
use serde::de::DeserializeOwned;
use serde_json::Value;
use url::Url;

use super::GitHub;
use super::app::Installation;
use super::bearer::Bearer;
use super::cache::Cache;
use super::wire::User;
use crate::rest::{Effect, Reply, Request, Site};
use crate::{Account, ForgeError, Login, Pace, RepoName, Result};

pub(super) const PAGE_SIZE: &str = "100";
pub(super) const MAX_PAGES: usize = 200;

/// What requests to GitHub are authenticated with.
#[derive(Debug, Clone)]
pub(super) enum Credential {
    /// A fixed token, which is used until it expires.
    Token(Bearer),
    /// A GitHub App's installation, which makes new access tokens as it needs them.
    App(Installation),
}

pub(super) struct Api {
    pub(super) github: GitHub,
    pub(super) repo: RepoName,
    pub(super) credential: Credential,
    pub(super) pace: Arc<dyn Pace>,
}

impl Api {
    /// The URL of a GitHub API endpoint of the repository. Each of `parts` is escaped and becomes one path segment.
    pub(super) fn url<'a>(&'a self, parts: impl IntoIterator<Item = &'a str>) -> Url {
        let repo = self.repo.as_str().split('/');
        self.github.url(["repos"].into_iter().chain(repo).chain(parts))
    }

    /// The URL of the GraphQL API. Enterprise Server has REST at `/api/v3` and GraphQL at `/api/graphql`.
    pub(super) fn graphql_url(&self) -> Url {
        let mut url = self.github.url(["graphql"]);
        let path = url.path().replace("/api/v3/graphql", "/api/graphql");
        url.set_path(&path);
        url
    }

    /// The id of the GitHub App that makes the requests. `None` for a fixed token.
    pub(super) fn app_id(&self) -> Option<u64> {
        match &self.credential {
            Credential::Token(_) => None,
            Credential::App(installation) => Some(installation.app.id()),
        }
    }

    /// The login of the user or App that the credential belongs to.
    pub(super) async fn login(&self) -> Result<Login> {
        match &self.credential {
            Credential::Token(_) => Ok(self.get::<User>(self.github.url(["user"])).await?.login),
            Credential::App(installation) => installation.app.login().await,
        }
    }

    pub(super) async fn send(&self, request: &Request) -> Result<Reply> {
        self.send_and_read(request, Ok).await
    }

    /// Sends a request to GitHub, and parses the reply with `read`. GitHub can refuse a token in a reply with status
    /// 200. If `read` returns such an error, the request is retried as for any refused token.
    pub(super) async fn send_and_read<T>(
        &self,
        request: &Request,
        read: impl Fn(Reply) -> Result<T>,
    ) -> Result<T> {
        let installation = match &self.credential {
            Credential::Token(token) => return self.send_with(token, request, &read).await,
            Credential::App(installation) => installation,
        };
        let token = installation.token(None).await?;
        match self.send_with(&token, request, &read).await {
            // An unauthorized request changed nothing, so even a create is safe to repeat.
            Err(ForgeError::Unauthorized(_)) => {
                let token = installation.token(Some(&token.secret)).await?;
                self.send_with(&token, request, &read).await
            }
            result => result,
        }
    }

    async fn send_with<T>(
        &self,
        token: &Bearer,
        request: &Request,
        read: &impl Fn(Reply) -> Result<T>,
    ) -> Result<T> {
        let send = || self.github.transport.send(request, Some(&token.secret), &*self.pace);
        token.retry(|| async { read(send().await?) }).await
    }

    /// Requests `url` from GitHub, and starts the download that it redirects to, if `site` allows that host.
    pub(super) async fn download(&self, url: Url, site: Site) -> Result<reqwest::Response> {
        let request = Request::redirect(url);
        self.github.transport.download(&request, &self.send(&request).await?, site).await
    }

    /// A client for another repository, which uses `token`, or else this client's credential. It has its own cache, so
    /// that this repository's cache is kept.
    pub(super) fn external_repo(&self, repo: RepoName, token: Option<Secret>) -> Self {
        let token = token.map(Bearer::minted);
        let credential = token.map_or_else(|| self.credential.clone(), Credential::Token);
        let github = GitHub { cache: Arc::new(Cache::new(1 << 20)), ..self.github.clone() };
        Self { github, repo, credential, pace: self.pace.clone() }
    }

    pub(super) async fn call<T: DeserializeOwned>(&self, request: Request) -> Result<T> {
        request.parse(&self.send(&request).await?)
    }

    pub(super) async fn get<T: DeserializeOwned>(&self, url: Url) -> Result<T> {
        self.call(Request::get(url)).await
    }

    /// Sends a write that is safe to repeat, and ignores the answer's body.
    pub(super) async fn edit(&self, method: Method, url: Url, body: Value) -> Result<()> {
        self.send(&Request::new(method, url, Effect::Edit).json(&body)).await.map(drop)
    }

    /// Fetches the items of every page of a list.
    pub(super) async fn list<T: DeserializeOwned>(&self, url: Url) -> Result<Vec<T>> {
        Ok(self.pages::<Vec<T>>(url).await?.into_iter().flatten().collect())
    }

    pub(super) async fn pages<T: DeserializeOwned>(&self, url: Url) -> Result<Vec<T>> {
        pages(url, |request| async move { self.send(&request).await.map(|reply| (request, reply)) })
            .await
    }
}

/// Fetches every page of a GitHub list, sending each request with `exchange`. A list that is too long is an error, and
/// is never cut short.
pub(super) async fn pages<T, F>(mut url: Url, exchange: impl Fn(Request) -> F) -> Result<Vec<T>>
where
    T: DeserializeOwned,
    F: Future<Output = Result<(Request, Reply)>>,
{
    url.query_pairs_mut().append_pair("per_page", PAGE_SIZE);
    let (mut pages, mut bytes) = (Vec::new(), 0);
    while pages.len() < MAX_PAGES && bytes < MAX_DIFF_BYTES {
        let (request, reply) = exchange(Request::get(url.clone())).await?;
        bytes += reply.body.len();
        pages.push(request.parse(&reply)?);
        match reply.next_page() {
            Some(query) => url.set_query(Some(query)),
            None => return Ok(pages),
        }
    }
    Err(ForgeError::Unavailable(format!(
        "GitHub's list at {} is over {MAX_PAGES} pages or {} MiB",
        url.path(),
        MAX_DIFF_BYTES >> 20
    )))
}
