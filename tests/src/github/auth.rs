//! Who is calling, and what they may do.

use std::collections::BTreeMap;

use jiff::Timestamp;
use jsonwebtoken::{Algorithm, Validation};
use nitless_forge::Login;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::http::{Answer, Call, Reply};
use super::registration::Registration;
use super::world::World;
use super::{APP_ID, BOT, INSTALLATION_ID, keys};

const MAX_JWT_SECS: i64 = 600;

/// The level of one of a token's permissions.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Read,
    Write,
}

pub(super) type Permissions = BTreeMap<String, Level>;

/// The permissions that the App's manifest asks for. Every test thereby shows that they are enough.
pub(super) fn app_permissions() -> Permissions {
    Registration::default().permissions
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Actor {
    App,
    Job,
    User(Login),
}

impl Actor {
    pub(super) fn login(&self) -> Login {
        match self {
            Self::App => BOT.into(),
            Self::Job => "github-actions[bot]".into(),
            Self::User(login) => login.clone(),
        }
    }
}

/// The holder, repositories, permissions and expiry of a token.
#[derive(Clone)]
pub(super) struct Grant {
    pub(super) actor: Actor,
    /// The repositories that the token covers. `None` means all.
    repos: Option<Vec<u64>>,
    permissions: Permissions,
    expires: Timestamp,
}

impl Grant {
    pub(super) fn covers(&self, repo: u64) -> bool {
        self.repos.as_ref().is_none_or(|repos| repos.contains(&repo))
    }

    pub(super) fn require(&self, permission: &str, level: Level) -> Result<(), Reply> {
        let allowed = self.permissions.get(permission) >= Some(&level);
        allowed.then_some(()).ok_or_else(not_accessible)
    }
}

/// How a new token of the App's is refused, and for how many requests.
#[derive(Clone, Copy)]
pub(super) struct TokenLag {
    pub(super) status: u16,
    pub(super) requests: usize,
}

pub(super) fn not_accessible() -> Reply {
    Reply::error(403, "Resource not accessible by integration")
}

impl World {
    pub(super) fn issue_to(&mut self, actor: Actor) -> String {
        let (permissions, expires) = (app_permissions(), Timestamp::MAX);
        self.issue(Grant { actor, repos: None, permissions, expires })
    }

    pub(super) fn issue_to_job(&mut self, mut permissions: Permissions) -> String {
        permissions.insert("metadata".into(), Level::Read);
        self.issue(Grant { actor: Actor::Job, repos: None, permissions, expires: Timestamp::MAX })
    }

    /// Issues a token in GitHub's long form, with dots and dashes.
    fn issue(&mut self, grant: Grant) -> String {
        let filler = "a-b_c".repeat(90);
        let token = ["gh", &format!("s_{APP_ID}_{}.{filler}.x", self.ids.next())].concat();
        self.tokens.insert(token.clone(), grant);
        token
    }

    pub(super) fn grant(&self, call: &Call) -> Result<Grant, Reply> {
        let token = call.bearer().ok_or_else(|| Reply::error(401, "Requires authentication"))?;
        let grant = self.tokens.get(token).filter(|grant| grant.expires > self.now());
        let unknown = || Reply::error(401, "Bad credentials");
        let grant = grant.cloned().ok_or_else(unknown)?;
        let uses = || self.calls.iter().filter(|it| it.bearer() == Some(token)).count();
        match self.token_lag.filter(|lag| grant.actor == Actor::App && uses() <= lag.requests) {
            Some(TokenLag { status: 401, .. }) => Err(unknown()),
            Some(_) => Ok(Grant { permissions: Permissions::new(), ..grant }),
            None => Ok(grant),
        }
    }

    pub(super) fn check_jwt(&self, call: &Call) -> Result<(), Reply> {
        #[derive(Deserialize)]
        struct Claims {
            iss: serde_json::Value,
            iat: i64,
            exp: i64,
        }
        let mut signature_only = Validation::new(Algorithm::RS256);
        signature_only.validate_exp = false;
        let jwt = call.bearer().unwrap_or_default();
        let Claims { iss, iat, exp } =
            jsonwebtoken::decode(jwt, &keys::app().verifier, &signature_only)
                .map_err(|_| Reply::error(401, "A JSON web token could not be decoded"))?
                .claims;
        let now = self.now().as_second();
        let (status, message) =
            if iss.to_string().trim_matches('"') != APP_ID.to_string() || !self.app.exists {
                (404, "Integration not found")
            } else if iat > now {
                (401, "'Issued at' claim ('iat') must be in the past")
            } else if exp > now + MAX_JWT_SECS {
                (401, "'Expiration time' claim ('exp') is too far in the future")
            } else if exp <= now {
                (401, "'Expiration time' claim ('exp') must be in the future")
            } else {
                return Ok(());
            };
        Err(Reply::error(status, message))
    }

    pub(super) fn create_token(&mut self, call: &Call, installation: &str) -> Answer {
        #[derive(Default, Deserialize)]
        #[serde(deny_unknown_fields)]
        struct TokenRequest {
            repository_ids: Option<Vec<u64>>,
            repositories: Option<Vec<String>>,
            permissions: Option<Permissions>,
        }
        self.check_jwt(call)?;
        if installation != INSTALLATION_ID.to_string() || !self.is_installed {
            return Err(Reply::not_found());
        }
        let TokenRequest { repository_ids, repositories, permissions } =
            Option::deserialize(&call.body)
                .map_err(|error| Reply::error(422, &error.to_string()))?
                .unwrap_or_default();
        let id_of = |name: &String| {
            self.repos
                .iter()
                .find(|it| it.name.split('/').nth(1) == Some(name))
                .map_or(0, |it| it.id)
        };
        let repos = repository_ids.or_else(|| Some(repositories?.iter().map(id_of).collect()));
        if repos.iter().flatten().any(|id| self.repos.iter().all(|repo| repo.id != *id)) {
            let why = "There is at least one repository that does not exist or is not accessible";
            return Err(Reply::error(422, why));
        }
        let mut permissions = permissions.unwrap_or_else(|| self.granted.clone());
        if permissions.iter().any(|(name, level)| self.granted.get(name) < Some(level)) {
            let why = "The permissions requested are not granted to this installation.";
            return Err(Reply::error(422, why));
        }
        permissions.insert("metadata".into(), Level::Read);
        let expires = self.now() + self.token_lifetime;
        let mut reply = json!({"expires_at": format!("{expires:.0}"), "permissions": permissions});
        reply["token"] =
            self.issue(Grant { actor: Actor::App, repos, permissions, expires }).into();
        Ok(Reply::json(201, reply))
    }
}
