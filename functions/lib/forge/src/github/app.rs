//! A GitHub App: who it is, and the tokens that it makes for its installations.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use jiff::{SignedDuration, Timestamp};
use nitless_settings::{Group, Problems, Secret, Sources};
use reqwest::Method;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::sync::OnceCell;

use super::api::Credential;
use super::key::PrivateKey;
use super::transport::{Effect, Request};
use super::{AppSettings, GitHub};
use crate::{Forge, InstallationId, Login, RepoId, RepoName, Result};

/// A token with less time left than this is replaced before it is used.
const RENEWAL_MARGIN: SignedDuration = SignedDuration::from_mins(5);

/// A GitHub App. Clones share its tokens.
#[derive(Debug, Clone)]
pub struct App(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    github: GitHub,
    id: u64,
    key: PrivateKey,
    login: OnceCell<Login>,
    tokens: Mutex<HashMap<(InstallationId, RepoId), TokenSlot>>,
}

/// Locked while a token is made, so that concurrent calls share one and other repositories go on.
type TokenSlot = Arc<tokio::sync::Mutex<Option<Token>>>;

/// A repository that an App is installed on.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct InstalledRepo {
    /// The installation that covers it.
    pub installation: InstallationId,
    /// Its id, which tokens are narrowed to.
    pub id: RepoId,
    /// Its name. A former one still works.
    pub name: RepoName,
}

/// An installation token for one repository.
#[derive(Debug, Clone)]
pub struct Token {
    /// The token, for [`GitHub::forge`].
    pub secret: Secret,
    /// When GitHub stops accepting it: an hour after it was made.
    pub expires_at: Timestamp,
}

#[derive(Serialize)]
struct TokenRequest {
    repository_ids: [RepoId; 1],
    /// Absent, it means all that the installation granted. Naming one that it did not grant would
    /// fail the whole request.
    #[serde(skip_serializing_if = "Option::is_none")]
    permissions: Option<Permissions>,
}

#[derive(Serialize)]
struct Permissions {
    contents: &'static str,
    pull_requests: &'static str,
}

impl App {
    /// Reads [`AppSettings`] and [`GitHubSettings`](super::GitHubSettings), and checks the key.
    /// Makes no request.
    pub fn from_settings(sources: &Sources, problems: &mut Problems) -> Option<Self> {
        let github = GitHub::from_settings(sources, problems);
        let settings = AppSettings::read(sources, problems);
        let id = problems.require("GITHUB_APP_ID", settings.id);
        let key = PrivateKey::from_settings(&settings, problems);
        Some(Self(Arc::new(Shared {
            github: github?,
            id: id?,
            key: key?,
            login: OnceCell::new(),
            tokens: Mutex::default(),
        })))
    }

    /// The App ID.
    pub fn id(&self) -> u64 {
        self.0.id
    }

    /// The GitHub that the App belongs to.
    pub fn github(&self) -> &GitHub {
        &self.0.github
    }

    /// The login that the App writes under, such as `nitless[bot]`. It is fetched once.
    pub async fn login(&self) -> Result<Login> {
        #[derive(Deserialize)]
        struct Profile {
            slug: String,
        }
        let fetch = || async {
            let url = self.0.github.transport.root().join(["app"]);
            let Profile { slug } = self.call(Request::get(url)).await?;
            Ok(format!("{slug}[bot]").into())
        };
        self.0.login.get_or_try_init(fetch).await.cloned()
    }

    /// A repository with all that the App may do there. Its token is made on first use, kept, and
    /// replaced when it runs out.
    pub fn forge(&self, repo: &InstalledRepo) -> Arc<dyn Forge> {
        let mut tokens = self.0.tokens.lock().unwrap_or_else(PoisonError::into_inner);
        let slot = tokens.entry((repo.installation, repo.id)).or_default().clone();
        let installation = Installation { app: self.clone(), repo: repo.clone(), slot };
        self.0.github.repository(repo.name.clone(), Credential::App(installation))
    }

    /// A new token that can only read one repository's code and pull requests.
    pub async fn read_only_token(&self, repo: &InstalledRepo) -> Result<Token> {
        self.mint(repo, Some(Permissions { contents: "read", pull_requests: "read" })).await
    }

    async fn mint(&self, repo: &InstalledRepo, permissions: Option<Permissions>) -> Result<Token> {
        #[derive(Deserialize)]
        struct Minted {
            token: String,
            expires_at: Timestamp,
        }
        let path = ["app", "installations", &repo.installation.to_string(), "access_tokens"];
        let url = self.0.github.transport.root().join(path);
        let request = Request::new(Method::POST, url, Effect::Invisible)
            .json(&TokenRequest { repository_ids: [repo.id], permissions });
        let Minted { token, expires_at } = self.call(request).await?;
        Ok(Token { secret: Secret::new(token), expires_at })
    }

    async fn call<T: DeserializeOwned>(&self, request: Request) -> Result<T> {
        let jwt = self.0.key.jwt(self.0.id, Timestamp::now());
        request.parse(&self.0.github.transport.send(&request, &jwt).await?)
    }
}

/// An App at work in one repository.
#[derive(Debug)]
pub(super) struct Installation {
    app: App,
    repo: InstalledRepo,
    slot: TokenSlot,
}

impl Installation {
    pub(super) fn app(&self) -> &App {
        &self.app
    }

    /// A token with time left on it, other than the one that GitHub has just `rejected`.
    pub(super) async fn token(&self, rejected: Option<&Secret>) -> Result<Secret> {
        let mut slot = self.slot.lock().await;
        let usable = slot.take().filter(|token| {
            token.expires_at.duration_since(Timestamp::now()) > RENEWAL_MARGIN
                && rejected.is_none_or(|rejected| rejected.expose() != token.secret.expose())
        });
        let token = match usable {
            Some(token) => token,
            None => self.app.mint(&self.repo, None).await?,
        };
        Ok(slot.insert(token).secret.clone())
    }
}
