//! Who is asking, and which repositories they may see and change. Every page begins here.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::http::HeaderMap;
use axum::http::request::Parts;
use jiff::Timestamp;
use nitless_bot::history::History;
use nitless_forge::github::Access;
use nitless_forge::{Account, Forge, InstalledRepo, Login};
use nitless_settings::Secret;
use nitless_store::Key;

use crate::Site;
use crate::door::Door;
use crate::problem::{Problem, Result};
use crate::session::{self, Session, Ticket, is_same};

/// How long GitHub's word on what somebody may read is relied on. For a change it is always asked.
const REMEMBERED_FOR: Duration = Duration::from_mins(5);

/// That word, by session.
#[derive(Default)]
pub(crate) struct Remembered(Mutex<HashMap<Key, (Timestamp, Arc<Access>)>>);

/// Somebody who is signed in.
pub(crate) struct Viewer {
    pub(crate) site: Arc<Site>,
    ticket: Ticket,
    session: Session,
    access: Arc<Access>,
    is_fresh: bool,
}

/// A form that one of our own pages has sent.
pub(crate) struct Form {
    pub(crate) ticket: Ticket,
    fields: HashMap<String, String>,
}

/// The same, with the sender's access as it is this moment. Nothing is changed but through this.
pub(crate) struct Submission {
    pub(crate) viewer: Viewer,
    pub(crate) form: Form,
}

fn ticket(site: &Site, headers: &HeaderMap) -> Result<Ticket> {
    site.cookie(headers, session::COOKIE).map(Ticket).ok_or(Problem::SignedOut(None))
}

impl FromRequestParts<Arc<Site>> for Viewer {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, site: &Arc<Site>) -> Result<Self> {
        let viewer = async { Self::new(site, ticket(site, &parts.headers)?, false).await };
        viewer.await.map_err(|problem| match problem {
            Problem::SignedOut(_) if !parts.uri.path().starts_with("/api/") => {
                Problem::SignedOut(parts.uri.path_and_query().map(ToString::to_string))
            }
            other => other,
        })
    }
}

impl FromRequest<Arc<Site>> for Form {
    type Rejection = Problem;

    async fn from_request(request: Request, site: &Arc<Site>) -> Result<Self> {
        let ticket = ticket(site, request.headers())?;
        let sent = axum::Form::from_request(request, &()).await;
        let axum::Form(fields) = sent.map_err(|why| Problem::Invalid(why.body_text()))?;
        let form = Self { ticket, fields };
        if !is_same(&form.ticket.csrf(), form.get("csrf").unwrap_or_default()) {
            return Err(Problem::Forbidden(
                "This form is not from this session. Open its page again.",
            ));
        }
        Ok(form)
    }
}

impl FromRequest<Arc<Site>> for Submission {
    type Rejection = Problem;

    async fn from_request(request: Request, site: &Arc<Site>) -> Result<Self> {
        let form = Form::from_request(request, site).await?;
        Ok(Self { viewer: Viewer::new(site, Ticket(form.ticket.0.clone()), true).await?, form })
    }
}

impl Form {
    pub(crate) fn get(&self, name: &str) -> Option<&str> {
        self.fields.get(name).map(String::as_str)
    }
}

impl Submission {
    /// A repository that the sender can push to.
    pub(crate) fn writable(&self, owner: &str, name: &str) -> Result<&InstalledRepo> {
        self.viewer
            .find(owner, name)
            .ok_or(Problem::NotFound)
            .and_then(|repo| self.viewer.as_writer(repo))
    }
}

impl Viewer {
    async fn new(site: &Arc<Site>, ticket: Ticket, must_be_fresh: bool) -> Result<Self> {
        let session = ticket.session(site).await?.ok_or(Problem::SignedOut(None))?;
        let remembered = {
            let mut all = site.remembered.0.lock().unwrap_or_else(PoisonError::into_inner);
            all.retain(|_, (at, _)| *at + REMEMBERED_FOR > site.platform.clock.now());
            all.get(&ticket.key()).filter(|_| !must_be_fresh).map(|(_, access)| Arc::clone(access))
        };
        let is_known = remembered.is_some();
        let access = remembered.unwrap_or_default();
        let mut viewer = Self { site: Arc::clone(site), ticket, session, access, is_fresh: false };
        if !is_known {
            viewer.refresh().await?;
        }
        Ok(viewer)
    }

    fn token(&self) -> Secret {
        Secret::new(self.session.token.clone().unwrap_or_default())
    }

    async fn refresh(&mut self) -> Result<()> {
        let (site, key) = (&self.site, self.ticket.key());
        let remembered = || site.remembered.0.lock().unwrap_or_else(PoisonError::into_inner);
        remembered().remove(&key);
        let mut access = match &site.door {
            Door::GitHub(guests) => {
                guests.admit(&site.github.person(self.token()), self.login()).await?
            }
            // A key that GitHub refuses is no fault of the session's.
            Door::Link(operator) => {
                let all =
                    async { Ok((operator.app.name().await?, operator.app.repositories().await?)) };
                let (slug, repos) = all
                    .await
                    .map_err(|it: nitless_forge::ForgeError| Problem::Forge(it.to_string()))?;
                Access {
                    slug: Some(slug),
                    repos: repos.into_iter().map(|repo| (repo, true)).collect(),
                }
            }
        };
        access.repos.sort_by_cached_key(|(repo, _)| repo.name.as_str().to_lowercase());
        (self.access, self.is_fresh) = (Arc::new(access), true);
        remembered().insert(key, (site.platform.clock.now(), Arc::clone(&self.access)));
        Ok(())
    }

    pub(crate) fn login(&self) -> &Login {
        &self.session.login
    }

    pub(crate) fn csrf(&self) -> String {
        self.ticket.csrf()
    }

    pub(crate) fn history(&self) -> History<'_> {
        History(&self.site.platform)
    }

    /// The App's name.
    pub(crate) fn slug(&self) -> &str {
        self.access.slug.as_deref().unwrap_or_default()
    }

    /// Every repository that they can read and that Nitless has heard from, by name.
    pub(crate) async fn repos(&self) -> Result<Vec<&InstalledRepo>> {
        Ok(self.history().known(self.access.repos.iter().map(|(repo, _)| repo).collect()).await?)
    }

    fn find(&self, owner: &str, name: &str) -> Option<&InstalledRepo> {
        let (wanted, mut all) = (format!("{owner}/{name}"), self.access.repos.iter());
        all.find(|(repo, _)| repo.name.as_str().eq_ignore_ascii_case(&wanted)).map(|(repo, _)| repo)
    }

    /// A repository that they can read. One that they cannot looks like one that does not exist.
    pub(crate) async fn readable(&mut self, owner: &str, name: &str) -> Result<InstalledRepo> {
        if self.find(owner, name).is_none() && !self.is_fresh {
            self.refresh().await?;
        }
        self.find(owner, name).cloned().ok_or(Problem::NotFound)
    }

    pub(crate) fn can_write(&self, repo: &InstalledRepo) -> bool {
        self.access.repos.iter().any(|(own, can_push)| own == repo && *can_push)
    }

    pub(crate) fn as_writer<'r>(&self, repo: &'r InstalledRepo) -> Result<&'r InstalledRepo> {
        let refusal = Problem::Forbidden("That takes write access to this repository.");
        self.can_write(repo).then_some(repo).ok_or(refusal)
    }

    /// A repository on GitHub, to read.
    pub(crate) fn forge(&self, repo: &InstalledRepo) -> Arc<dyn Forge> {
        match &self.site.door {
            Door::GitHub(_) => self.site.github.person(self.token()).forge(repo.name.clone()),
            Door::Link(operator) => operator.app.repository(repo),
        }
    }

    /// A pull request's page on GitHub.
    pub(crate) fn pull_page(&self, repo: &InstalledRepo, number: u64) -> url::Url {
        let (owner, name) = repo.name.parts();
        self.site.github.page([owner, name, "pull", &number.to_string()])
    }
}
