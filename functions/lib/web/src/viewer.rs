//! The person who sent a request, and which repositories they may see and change. Every page begins here.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::http::HeaderMap;
use axum::http::request::Parts;
use jiff::Timestamp;
use nitless_bot::dashboard::DashboardActions;
use nitless_bot::history::History;
use nitless_forge::github::Access;
use nitless_forge::{Account, Forge, InstalledRepo, Login};
use nitless_settings::Secret;
use nitless_store::{Key, Revision};

use crate::Site;
use crate::auth::SignInMethod;
use crate::error::{PageError, Result};
use crate::layout::SignedIn;
use crate::session::{self, Session, SessionId, secrets_match};

/// How long a person's access to repositories is cached. A request that changes something always asks GitHub again.
const ACCESS_CACHE_LIFETIME: Duration = Duration::from_mins(5);

/// A cache of the repositories that each dashboard session may access.
#[derive(Default)]
pub(crate) struct AccessCache(Mutex<HashMap<Key, CachedAccess>>);

/// The repositories that one dashboard session may access, as they were last read from GitHub.
struct CachedAccess {
    access: Arc<Access>,
    read_at: Timestamp,
    /// The value of [`History::last_added_repo`] at the time. If it has changed, `access` may lack a new repository.
    last_added_repo: Option<Revision>,
}

/// A person who is signed in to the dashboard, with the repositories that they may see.
pub(crate) struct Viewer {
    pub(crate) site: Arc<Site>,
    session_id: SessionId,
    session: Session,
    access: Arc<Access>,
    /// Whether the viewer's access to repositories was read from GitHub during this request, and not from the cache.
    is_fresh: bool,
    /// The value of [`History::last_added_repo`] when this request began.
    last_added_repo: Option<Revision>,
}

/// A submitted form whose CSRF token has been checked.
pub(crate) struct Form {
    pub(crate) session_id: SessionId,
    fields: HashMap<String, String>,
}

/// A submitted dashboard [`Form`], with its sender's access to repositories freshly read from GitHub. Every dashboard
/// request that changes something for a repository uses this.
pub(crate) struct Submission {
    pub(crate) viewer: Viewer,
    pub(crate) form: Form,
}

fn session_id(site: &Site, headers: &HeaderMap) -> Result<SessionId> {
    site.cookie(headers, session::COOKIE).map(SessionId).ok_or(PageError::SignedOut(None))
}

/// The person whose session cookie is in `headers`. `None` if there is no valid session, or it cannot be read.
pub(crate) async fn signed_in_account(site: &Site, headers: &HeaderMap) -> Option<SignedIn> {
    let session_id = session_id(site, headers).ok()?;
    let session = session_id.session(site).await.ok()??;
    Some(SignedIn { login: session.login, csrf: session_id.csrf() })
}

impl FromRequestParts<Arc<Site>> for Viewer {
    type Rejection = PageError;

    async fn from_request_parts(parts: &mut Parts, site: &Arc<Site>) -> Result<Self> {
        let viewer = async { Self::new(site, session_id(site, &parts.headers)?, false).await };
        viewer.await.map_err(|error| match error {
            PageError::SignedOut(_) if !parts.uri.path().starts_with("/api/") => {
                PageError::SignedOut(parts.uri.path_and_query().map(ToString::to_string))
            }
            other => other,
        })
    }
}

impl FromRequest<Arc<Site>> for Form {
    type Rejection = PageError;

    async fn from_request(request: Request, site: &Arc<Site>) -> Result<Self> {
        let session_id = session_id(site, request.headers())?;
        let submission = axum::Form::from_request(request, &()).await;
        let axum::Form(fields) = submission.map_err(|why| PageError::Invalid(why.body_text()))?;
        let form = Self { session_id, fields };
        if !secrets_match(&form.session_id.csrf(), form.get("csrf").unwrap_or_default()) {
            return Err(PageError::Forbidden(
                "This form is from an earlier sign-in. Reload its page and try again.",
            ));
        }
        Ok(form)
    }
}

impl FromRequest<Arc<Site>> for Submission {
    type Rejection = PageError;

    async fn from_request(request: Request, site: &Arc<Site>) -> Result<Self> {
        let form = Form::from_request(request, site).await?;
        let viewer = Viewer::new(site, SessionId(form.session_id.0.clone()), true).await?;
        Ok(Self { viewer, form })
    }
}

impl Form {
    pub(crate) fn get(&self, name: &str) -> Option<&str> {
        self.fields.get(name).map(String::as_str)
    }
}

impl Submission {
    /// Finds a repository by name. Fails unless the person who submitted the form can push to it.
    pub(crate) fn writable(&self, owner: &str, name: &str) -> Result<&InstalledRepo> {
        let repo = self.viewer.find(owner, name).ok_or(PageError::NotFound)?;
        self.viewer.require_write_access(repo)?;
        Ok(repo)
    }
}

impl Viewer {
    async fn new(site: &Arc<Site>, session_id: SessionId, must_be_fresh: bool) -> Result<Self> {
        let session = session_id.session(site).await?.ok_or(PageError::SignedOut(None))?;
        let last_added_repo = History(&site.platform).last_added_repo().await?;
        let cached = {
            let mut all = site.access_cache.0.lock().unwrap_or_else(PoisonError::into_inner);
            all.retain(|_, cached| {
                cached.read_at + ACCESS_CACHE_LIFETIME > site.platform.clock.now()
            });
            let cached =
                all.get(&session_id.key()).filter(|it| it.last_added_repo == last_added_repo);
            cached.map(|cached| Arc::clone(&cached.access))
        };
        let must_refresh = must_be_fresh || cached.is_none();
        let access = cached.unwrap_or_default();
        let mut viewer = Self {
            site: Arc::clone(site),
            session_id,
            session,
            access,
            is_fresh: false,
            last_added_repo,
        };
        if must_refresh {
            viewer.refresh().await?;
        }
        Ok(viewer)
    }

    fn token(&self) -> Secret {
        Secret::new(self.session.token.clone().unwrap_or_default())
    }

    async fn refresh(&mut self) -> Result<()> {
        let site = &self.site;
        let key = self.session_id.key();
        let cache = || site.access_cache.0.lock().unwrap_or_else(PoisonError::into_inner);
        cache().remove(&key);
        let mut access = match &site.sign_in {
            SignInMethod::GitHub(oauth) => {
                oauth.authorize(&site.github.person(self.token()), self.login()).await?
            }
            SignInMethod::Link(operator) => {
                // If GitHub refuses the App's key, the session is still valid. So no error here signs the viewer out.
                let to_error =
                    |error: nitless_forge::ForgeError| PageError::Forge(error.to_string());
                let slug = operator.app.name().await.map_err(to_error)?;
                let repos = operator.app.repositories().await.map_err(to_error)?;
                let repos = repos.into_iter().map(|repo| (repo, true)).collect();
                Access { slug: Some(slug), repos }
            }
        };
        access.repos.sort_by_cached_key(|(repo, _)| repo.name.as_str().to_lowercase());
        self.access = Arc::new(access);
        self.is_fresh = true;
        let cached = CachedAccess {
            access: Arc::clone(&self.access),
            read_at: site.platform.clock.now(),
            last_added_repo: self.last_added_repo.clone(),
        };
        cache().insert(key, cached);
        Ok(())
    }

    pub(crate) fn login(&self) -> &Login {
        &self.session.login
    }

    pub(crate) fn account(&self) -> SignedIn {
        SignedIn { login: self.login().clone(), csrf: self.session_id.csrf() }
    }

    pub(crate) fn history(&self) -> History<'_> {
        History(&self.site.platform)
    }

    pub(crate) fn actions(&self, repo: &InstalledRepo, number: u64) -> DashboardActions<'_> {
        DashboardActions::new(&self.site.platform, repo, number)
    }

    /// The GitHub App's name, as it is written in URLs.
    pub(crate) fn slug(&self) -> &str {
        self.access.slug.as_deref().unwrap_or_default()
    }

    /// Every repository that the viewer can read and that Nitless has had an event from, sorted by name.
    pub(crate) async fn repos(&self) -> Result<Vec<&InstalledRepo>> {
        let repos = self.access.repos.iter().map(|(repo, _)| repo).collect();
        Ok(self.history().with_data(repos).await?)
    }

    fn find(&self, owner: &str, name: &str) -> Option<&InstalledRepo> {
        let wanted = format!("{owner}/{name}");
        let mut repos = self.access.repos.iter().map(|(repo, _)| repo);
        repos.find(|repo| repo.name.as_str().eq_ignore_ascii_case(&wanted))
    }

    /// Finds a repository by name. One that the viewer cannot read gives the same error as one that does not exist.
    pub(crate) async fn readable(&mut self, owner: &str, name: &str) -> Result<InstalledRepo> {
        if self.find(owner, name).is_none() && !self.is_fresh {
            self.refresh().await?;
        }
        self.find(owner, name).cloned().ok_or(PageError::NotFound)
    }

    pub(crate) fn can_write(&self, repo: &InstalledRepo) -> bool {
        self.access.repos.iter().any(|(own, can_push)| own == repo && *can_push)
    }

    /// Fails unless the viewer can push to `repo`.
    pub(crate) fn require_write_access(&self, repo: &InstalledRepo) -> Result<()> {
        let refusal = PageError::Forbidden("You need write access to this repository to do that.");
        if self.can_write(repo) { Ok(()) } else { Err(refusal) }
    }

    /// A GitHub client that reads a repository as the viewer, or as the GitHub App if the viewer is the operator.
    pub(crate) fn forge(&self, repo: &InstalledRepo) -> Arc<dyn Forge> {
        match &self.site.sign_in {
            SignInMethod::GitHub(_) => {
                self.site.github.person(self.token()).forge(repo.name.clone())
            }
            SignInMethod::Link(operator) => operator.app.repository(repo),
        }
    }

    /// The URL of the page of pull request `number` on GitHub.
    pub(crate) fn pull_page(&self, repo: &InstalledRepo, number: u64) -> url::Url {
        let (owner, name) = repo.name.parts();
        self.site.github.page([owner, name, "pull", &number.to_string()])
    }
}
