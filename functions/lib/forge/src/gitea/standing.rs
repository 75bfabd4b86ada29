//! What the bot user's tokens may do, and where. Finding that out changes nothing.

use reqwest::Method;
use serde::Deserialize;

use super::BotUser;
use super::api::Api;
use super::repository::Repository;
use crate::rest::transport::{Effect, Request};
use crate::{ForgeError, RepoName, Result};

/// The scopes that matter to us, each with a request that takes it. Gitea checks the scope before it
/// looks for the repository, and none can be named `-`.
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
    /// `GITEA_TOKEN`.
    Writing,
    /// `GITEA_READ_TOKEN`.
    Reading,
}

/// How a token's scopes differ from those that it should have.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct ScopeMismatch {
    /// Those that it needs and lacks.
    pub missing: Vec<&'static str>,
    /// Those that let it write, though it is only to read.
    pub dangerous: Vec<&'static str>,
}

impl Token {
    /// The scopes that it is made with.
    pub fn scopes(self) -> &'static [&'static str] {
        match self {
            Self::Writing => &["write:repository", "write:issue", "read:organization", "read:user"],
            Self::Reading => &["read:repository", "read:issue", "read:organization"],
        }
    }
}

impl BotUser {
    /// Tries a token's scopes. Only a password can list them.
    pub async fn misfit(&self, token: Token) -> Result<ScopeMismatch> {
        let api = match token {
            Token::Writing => self.api.clone(),
            Token::Reading => Api { token: self.read_token.clone(), ..self.api.clone() },
        };
        let mut misfit = ScopeMismatch::default();
        for (scope, method, path) in PROBES {
            let writes = method != Method::GET;
            let url = api.url(path.split('/'));
            let request =
                if writes { Request::new(method, url, Effect::Edit) } else { Request::get(url) };
            let has = match api.send(&request).await {
                Ok(_) | Err(ForgeError::NotFound(_)) => true,
                Err(ForgeError::Forbidden(_)) => false,
                Err(error) => return Err(error),
            };
            match (token.scopes().contains(&scope), has) {
                (true, false) => misfit.missing.push(scope),
                (false, true) if writes => misfit.dangerous.push(scope),
                _ => {}
            }
        }
        Ok(misfit)
    }

    /// The teams of writers in a repository whose members it cannot see, and so takes for readers.
    pub async fn hidden_teams(&self, repo: &RepoName) -> Result<Vec<String>> {
        let mut hidden = Vec::new();
        for team in Repository::new(self.api.clone(), repo.clone()).writing_teams().await? {
            if !team.is_open_to(&self.api).await? {
                hidden.push(format!("{}/{}", repo.parts().0, team.name));
            }
        }
        Ok(hidden)
    }

    /// The repositories that it has been let into, each with whether it is an administrator there.
    pub async fn repositories(&self) -> Result<Vec<(RepoName, bool)>> {
        #[derive(Deserialize)]
        struct Listed {
            full_name: RepoName,
            permissions: Permissions,
        }
        #[derive(Deserialize)]
        struct Permissions {
            admin: bool,
        }
        let all: Vec<Listed> = self.api.list(self.api.url(["user", "repos"])).await?;
        Ok(all.into_iter().map(|it| (it.full_name, it.permissions.admin)).collect())
    }
}
