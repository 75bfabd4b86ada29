//! Checks the permissions of the bot user's tokens, without changing anything.

use reqwest::Method;

use super::BotUser;
use super::api::Api;
use super::repository::Repository;
use super::wire::ListedRepo;
use crate::rest::{Effect, Request};
use crate::{ForgeError, RepoName, Result};

/// The Gitea token scopes that we test for, each with a harmless request that needs it. Gitea checks the scope before
/// it looks for the repository, and no repository can be named `-`.
const PROBES: [(&str, Method, &str); 6] = [
    ("read:repository", Method::GET, "repos/-/-"),
    ("write:repository", Method::PATCH, "repos/-/-"),
    ("read:issue", Method::GET, "repos/-/-/issues/1"),
    ("write:issue", Method::PATCH, "repos/-/-/issues/1"),
    ("read:organization", Method::GET, "teams/0"),
    ("read:user", Method::GET, "user"),
];

/// One of the bot user's two tokens.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Token {
    /// The token in `GITEA_TOKEN`, which can read and write.
    Writing,
    /// The token in `GITEA_READ_TOKEN`, which can only read.
    Reading,
}

/// How a token's scopes differ from those that it should have.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct ScopeMismatch {
    /// The scopes that the token needs and lacks.
    pub missing: Vec<&'static str>,
    /// The write scopes that the token has, although it should be read-only.
    pub dangerous: Vec<&'static str>,
}

impl Token {
    /// The scopes that the token should have.
    pub fn scopes(self) -> &'static [&'static str] {
        match self {
            Self::Writing => &["write:repository", "write:issue", "read:organization", "read:user"],
            Self::Reading => &["read:repository", "read:issue", "read:organization"],
        }
    }
}

impl BotUser {
    /// Compares a Gitea token's scopes with the expected ones. It sends a test request for each scope, because listing
    /// a token's scopes needs a password.
    pub async fn scope_mismatch(&self, token: Token) -> Result<ScopeMismatch> {
        let api = match token {
            Token::Writing => self.api.clone(),
            Token::Reading => Api { token: self.read_token.clone(), ..self.api.clone() },
        };
        let mut mismatch = ScopeMismatch::default();
        for (scope, method, path) in PROBES {
            let is_write = method != Method::GET;
            let url = api.url(path.split('/'));
            let request =
                if is_write { Request::new(method, url, Effect::Edit) } else { Request::get(url) };
            let has = match api.send(&request).await {
                Ok(_) | Err(ForgeError::NotFound(_)) => true,
                Err(ForgeError::Forbidden(_)) => false,
                Err(error) => return Err(error),
            };
            match (token.scopes().contains(&scope), has) {
                (true, false) => mismatch.missing.push(scope),
                (false, true) if is_write => mismatch.dangerous.push(scope),
                _ => {}
            }
        }
        Ok(mismatch)
    }

    /// The teams that may push to a repository, but whose members the bot cannot see and so treats as unable to push.
    pub async fn hidden_teams(&self, repo: &RepoName) -> Result<Vec<String>> {
        let mut hidden = Vec::new();
        for team in Repository::new(self.api.clone(), repo.clone()).writing_teams().await? {
            if !team.is_visible_to(&self.api).await? {
                hidden.push(format!("{}/{}", repo.parts().0, team.name));
            }
        }
        Ok(hidden)
    }

    /// The repositories that the bot user can reach, each with whether it is an administrator there.
    pub async fn repositories(&self) -> Result<Vec<(RepoName, bool)>> {
        let all: Vec<ListedRepo> = self.api.list(self.api.url(["user", "repos"])).await?;
        Ok(all.into_iter().map(|it| (it.full_name, it.permissions.admin)).collect())
    }
}
