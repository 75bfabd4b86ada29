//! A GitHub App: who it is, and the tokens that it makes for its installations.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, PoisonError};

use async_trait::async_trait;
use jiff::{SignedDuration, Timestamp};
use nitless_settings::{Group, Problems, Secret, Sources};
use reqwest::Method;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::sync::OnceCell;
use url::Url;

use super::api::{Api, Credential};
use super::bearer::Bearer;
use super::key::PrivateKey;
use super::repository::Repository;
use super::{AppSettings, GitHub};
use crate::rest::{Effect, Reply, Request};
use crate::{
    Account, Deliveries, Forge, ForgeError, InstallationId, InstalledRepo, Login, Pace, RepoId,
    RepoName, Result, WriteLimits,
};

/// A cached installation token with less time left than this is replaced before it is used.
const RENEWAL_MARGIN: SignedDuration = SignedDuration::from_mins(5);

/// The phrase in GitHub's error when a token is requested for a repository that the installation lacks.
const NOT_ACCESSIBLE: &str = "does not exist or is not accessible";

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

/// Holds the cached access token for one repository. It is locked while a token is made, so concurrent calls share one
/// token, and calls for other repositories do not wait.
type TokenSlot = Arc<tokio::sync::Mutex<Option<Token>>>;

/// An access token that a GitHub App has made for one of its installations.
#[derive(Debug, Clone)]
pub(super) struct Token {
    pub(super) bearer: Bearer,
    /// When the token expires: an hour after it was made.
    expires_at: Timestamp,
}

/// The repositories and permissions to request for a new token. An absent field means all that the installation has.
/// Naming something that it lacks fails the whole request.
#[derive(Default, Serialize)]
pub(super) struct Scope {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) repository_ids: Option<[RepoId; 1]>,
    /// The one repository that the new token is limited to, by its name without the owner.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) repositories: Option<[String; 1]>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) permissions: BTreeMap<&'static str, &'static str>,
}

impl Scope {
    fn of(repo: RepoId) -> Self {
        Self { repository_ids: Some([repo]), ..Self::default() }
    }
}

impl App {
    /// Builds the App from [`AppSettings`] and [`GitHubSettings`](super::GitHubSettings), and checks the key. Makes no
    /// request. `None` if that fails, with the reason in `problems`.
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

    /// The connection to the GitHub server on which the App is registered.
    pub fn github(&self) -> &GitHub {
        &self.0.github
    }

    /// The login that the App writes under, such as `nitless[bot]`. It is fetched once.
    pub async fn login(&self) -> Result<Login> {
        self.0.login.get_or_try_init(|| self.fetch_login()).await.cloned()
    }

    async fn fetch_login(&self) -> Result<Login> {
        Ok(format!("{}[bot]", self.profile().await?.slug).into())
    }

    /// Opens a repository with all of the App's permissions. Its writes are spaced out only within this process, so use
    /// it only where no rate limit has to be shared with other processes.
    pub fn repository(&self, repo: &InstalledRepo) -> Arc<dyn Forge> {
        self.forge(repo, self.0.github.interval.clone())
    }

    pub(super) async fn mint(&self, installation: InstallationId, scope: &Scope) -> Result<Token> {
        #[derive(Deserialize)]
        struct Minted {
            token: String,
            expires_at: Timestamp,
        }
        let url = self.url(["app", "installations", &installation.to_string(), "access_tokens"]);
        let request = Request::new(Method::POST, url, Effect::Invisible).json(scope);
        let Minted { token, expires_at } = self.call(&request).await?;
        Ok(Token { bearer: Bearer::minted(Secret::new(token)), expires_at })
    }

    pub(super) fn url<const N: usize>(&self, path: [&str; N]) -> Url {
        self.0.github.url(path)
    }

    pub(super) async fn call<T: DeserializeOwned>(&self, request: &Request) -> Result<T> {
        request.parse(&self.send(request, None).await?)
    }

    /// Sends a request to GitHub with `token`. Without one, it authenticates as the App itself, with a JWT.
    pub(super) async fn send(&self, request: &Request, token: Option<&Secret>) -> Result<Reply> {
        let bearer = token.cloned().unwrap_or_else(|| self.0.key.jwt(self.0.id, Timestamp::now()));
        self.0.github.transport.send(request, Some(&bearer), &*self.0.github.interval).await
    }
}

#[async_trait]
impl Account for App {
    fn id(&self) -> u64 {
        self.0.id
    }

    async fn name(&self) -> Result<String> {
        Ok(self.login().await?.as_str().trim_end_matches("[bot]").to_owned())
    }

    /// Opens a repository. Its token is made on first use, cached, and replaced before it expires.
    fn forge(&self, repo: &InstalledRepo, pace: Arc<dyn Pace>) -> Arc<dyn Forge> {
        let mut tokens = self.0.tokens.lock().unwrap_or_else(PoisonError::into_inner);
        let slot = tokens.entry((repo.installation, repo.id)).or_default().clone();
        let installation = Installation { app: self.clone(), repo: repo.clone(), slot };
        let credential = Credential::App(installation);
        let github = self.0.github.clone();
        Repository::open(Api { github, repo: repo.name.clone(), credential, pace })
    }

    fn write_limits(&self) -> WriteLimits {
        WriteLimits { interval: self.0.github.interval.length, per_minute: 80, per_hour: 500 }
    }

    async fn read_only_token(&self, repo: &InstalledRepo, with_ci: bool) -> Result<Secret> {
        const NEEDED: [&str; 2] = ["contents", "pull_requests"];
        // The other permissions are optional. If one has not been granted, they are dropped from the end.
        let optional: &[&str] =
            if with_ci { &["checks", "statuses", "issues", "actions"] } else { &["issues"] };
        let mut wanted = [&NEEDED[..], optional].concat();
        loop {
            let permissions = wanted.iter().map(|name| (*name, "read")).collect();
            match self.mint(repo.installation, &Scope { permissions, ..Scope::of(repo.id) }).await {
                Err(ForgeError::Refused { message, .. })
                    if message.contains("not granted") && wanted.len() > NEEDED.len() =>
                {
                    wanted.pop()
                }
                minted => return minted.map(|token| token.bearer.secret),
            };
        }
    }

    async fn external_repo_token(
        &self,
        repo: &InstalledRepo,
        other: &RepoName,
    ) -> Result<Option<Secret>> {
        let (owner, name) = other.parts();
        if !owner.eq_ignore_ascii_case(repo.name.parts().0) {
            return Ok(None);
        }
        let scope = Scope {
            repository_ids: None,
            repositories: Some([name.to_owned()]),
            permissions: [("contents", "read")].into(),
        };
        match self.mint(repo.installation, &scope).await {
            Err(ForgeError::Refused { message, .. }) if message.contains(NOT_ACCESSIBLE) => {
                Ok(None)
            }
            minted => minted.map(|token| Some(token.bearer.secret)),
        }
    }

    async fn covers(&self, installation: InstallationId, repo: RepoId) -> Result<bool> {
        match self.mint(installation, &Scope::of(repo)).await {
            Ok(_) => Ok(true),
            // A wrong App ID or API URL gives a 404 too, and must not look like an uninstall.
            Err(ForgeError::NotFound(_)) => self.fetch_login().await.map(|_| false),
            Err(ForgeError::Refused { message, .. }) if message.contains(NOT_ACCESSIBLE) => {
                Ok(false)
            }
            Err(error) => Err(error),
        }
    }

    async fn repository_names(&self) -> Result<Vec<(RepoId, RepoName)>> {
        Ok(self.repositories().await?.into_iter().map(|repo| (repo.id, repo.name)).collect())
    }

    async fn deliveries(&self, page: Option<&str>) -> Result<Deliveries> {
        let mut url = self.url(["app", "hook", "deliveries"]);
        url.set_query(page.or(Some("per_page=100")));
        let request = Request::get(url);
        let reply = self.send(&request, None).await?;
        Ok(Deliveries { attempts: request.parse(&reply)?, next: reply.next_page().map(Into::into) })
    }

    async fn redeliver(&self, attempt: u64) -> Result<()> {
        let url = self.url(["app", "hook", "deliveries", &attempt.to_string(), "attempts"]);
        self.send(&Request::new(Method::POST, url, Effect::Invisible), None).await.map(drop)
    }
}

/// A GitHub App's access to one repository, with the cached access token for it.
#[derive(Debug, Clone)]
pub(super) struct Installation {
    pub(super) app: App,
    repo: InstalledRepo,
    slot: TokenSlot,
}

impl Installation {
    /// The installation's access token for the repository. A new one is made if the cached one expires soon, or is the
    /// one that GitHub has just `rejected`.
    pub(super) async fn token(&self, rejected: Option<&Secret>) -> Result<Bearer> {
        let mut slot = self.slot.lock().await;
        let usable = slot.take().filter(|token| {
            token.expires_at.duration_since(Timestamp::now()) > RENEWAL_MARGIN
                && rejected.is_none_or(|rejected| rejected.expose() != token.bearer.secret.expose())
        });
        let token = match usable {
            Some(token) => token,
            None => self.app.mint(self.repo.installation, &Scope::of(self.repo.id)).await?,
        };
        Ok(slot.insert(token).bearer.clone())
    }
}
