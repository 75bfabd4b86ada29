//! Signs a person in through the App, and asks what they and the App can both reach.

use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use nitless_settings::Secret;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::json;
use url::Url;

use super::GitHub;
use super::api::{MAX_PAGES, PAGE_SIZE};
use super::bearer::Bearer;
use super::wire::{ListedRepo, RepoPage, User};
use crate::rest::Request;
use crate::{Forge, ForgeError, InstallationId, InstalledRepo, Login, RepoName, Result};

const CONCURRENT_PAGES: usize = 8;

/// The OAuth credentials of our GitHub App, with which people sign in to the dashboard.
#[derive(Debug, Clone)]
pub struct OAuth {
    pub id: String,
    pub secret: Secret,
    /// Where GitHub sends the browser back to. It must be one of the App's callback URLs.
    pub redirect: Url,
}

impl OAuth {
    /// The path of the OAuth callback below the service's address, as a manifest registers it.
    pub const CALLBACK: &str = "auth/callback";
}

/// A GitHub user who has signed in to the dashboard, with their token.
#[derive(Debug, Clone)]
pub struct Person {
    github: GitHub,
    token: Secret,
}

/// The repositories that the GitHub App is installed on and that a person signed in to the dashboard can read.
#[derive(Debug, Clone, Default)]
pub struct Access {
    /// The App's name in URLs. `None` if the signed-in person can reach none of the App's installations.
    pub slug: Option<String>,
    /// The repositories, each with whether the person can push to it.
    pub repos: Vec<(InstalledRepo, bool)>,
}

impl GitHub {
    /// The URL of GitHub's OAuth sign-in page. GitHub passes `state` back to the callback. `challenge` is a PKCE
    /// challenge, made with SHA-256.
    pub fn sign_in_page(&self, client: &OAuth, state: &str, challenge: &str) -> Url {
        let mut url = self.page(["login", "oauth", "authorize"]);
        url.query_pairs_mut().extend_pairs([
            ("client_id", client.id.as_str()),
            ("redirect_uri", client.redirect.as_str()),
            ("state", state),
            ("code_challenge", challenge),
            ("code_challenge_method", "S256"),
        ]);
        url
    }

    /// Exchanges the OAuth `code` from GitHub's sign-in page for the person's token. `verifier` is the PKCE verifier.
    pub async fn sign_in(&self, client: &OAuth, code: &str, verifier: &str) -> Result<Secret> {
        /// GitHub's answer when an OAuth code is exchanged for a token. A refusal also has status 200, so only the body
        /// tells which it is.
        #[derive(Deserialize)]
        #[serde(untagged)]
        enum Answer {
            Granted { access_token: String },
            Refused { error: String },
        }
        let request =
            Request::to_page(self.page(["login", "oauth", "access_token"])).json(&json!({
                "client_id": client.id, "client_secret": client.secret.expose(), "code": code,
                "redirect_uri": client.redirect, "code_verifier": verifier,
            }));
        match request.parse(&self.transport.send(&request, None, &*self.interval).await?)? {
            Answer::Granted { access_token } => Ok(Secret::new(access_token)),
            Answer::Refused { error } => {
                Err(ForgeError::Unauthorized(format!("GitHub refused the sign-in: {error:.100}")))
            }
        }
    }

    /// Creates the client for a person who has signed in, given their token from [`Self::sign_in`].
    pub fn person(&self, token: Secret) -> Person {
        Person { github: self.clone(), token }
    }
}

impl Person {
    pub async fn login(&self) -> Result<Login> {
        Ok(self.get::<User>(self.github.url(["user"])).await?.login)
    }

    /// The organisations of which the signed-in person is an active member. Only those that GitHub lets the App see are
    /// listed.
    pub async fn organisations(&self) -> Result<Vec<Login>> {
        #[derive(Deserialize)]
        struct Membership {
            state: String,
            organization: User,
        }
        let pages: Vec<Vec<Membership>> = self.pages(["user", "memberships", "orgs"]).await?;
        let joined = pages.into_iter().flatten().filter(|it| it.state == "active");
        Ok(joined.map(|it| it.organization.login).collect())
    }

    /// The App's repositories that the signed-in person has been given access to. Being public is not enough. An
    /// installation that is suspended, or that refuses the person's token, is left out.
    pub async fn access(&self) -> Result<Access> {
        #[derive(Deserialize)]
        struct Installations {
            installations: Vec<Installation>,
        }
        #[derive(Deserialize)]
        struct Installation {
            id: InstallationId,
            app_slug: String,
            suspended_at: Option<String>,
        }
        let mut access = Access::default();
        let pages: Vec<Installations> = self.pages(["user", "installations"]).await?;
        let all = pages.into_iter().flat_map(|page| page.installations);
        for Installation { id, app_slug, .. } in all.filter(|it| it.suspended_at.is_none()) {
            match self.repositories(id).await {
                // One organisation's single sign-on or IP allow list must not hide the other organisations.
                Err(ForgeError::Forbidden(_) | ForgeError::NotFound(_)) => {}
                repos => access.repos.extend(repos?),
            }
            access.slug = Some(app_slug);
        }
        Ok(access)
    }

    /// The person's repositories in one installation, each with whether they can push to it. The pages are read
    /// concurrently, because there may be thousands of repositories and the person is waiting.
    async fn repositories(
        &self,
        installation: InstallationId,
    ) -> Result<Vec<(InstalledRepo, bool)>> {
        let page = |number: usize| {
            let path = ["user", "installations", &installation.to_string(), "repositories"];
            let mut url = self.github.url(path);
            url.query_pairs_mut()
                .append_pair("per_page", PAGE_SIZE)
                .append_pair("page", &number.to_string());
            self.get::<RepoPage>(url)
        };
        let RepoPage { total_count, mut repositories } = page(1).await?;
        let last = total_count.div_ceil(repositories.len().max(1));
        if last > MAX_PAGES {
            return Err(ForgeError::Unavailable(format!(
                "GitHub's list of {total_count} repositories is over {MAX_PAGES} pages"
            )));
        }
        let rest: Vec<_> =
            stream::iter(2..=last).map(page).buffered(CONCURRENT_PAGES).try_collect().await?;
        repositories.extend(rest.into_iter().flat_map(|page| page.repositories));
        let granted = |it: ListedRepo| {
            let repo = InstalledRepo { installation, id: it.id, name: it.full_name };
            (repo, it.permissions.is_some_and(|rights| rights.push))
        };
        Ok(repositories.into_iter().map(granted).collect())
    }

    /// Opens a repository with the person's token.
    pub fn forge(&self, repo: RepoName) -> Arc<dyn Forge> {
        self.github.user_forge(repo, self.token.clone())
    }

    async fn get<T: DeserializeOwned>(&self, url: Url) -> Result<T> {
        let (GitHub { transport, interval, .. }, request) = (&self.github, Request::get(url));
        request.parse(&transport.send(&request, Some(&self.token), &**interval).await?)
    }

    async fn pages<T: DeserializeOwned, const N: usize>(&self, path: [&str; N]) -> Result<Vec<T>> {
        let token = Bearer::of_user(self.token.clone());
        self.github.pages(self.github.url(path), &token).await
    }
}
