//! Who may push. Gitea's own answer leaves out the teams that have their access unit by unit, as all
//! but owners and administrators do since 1.24, so those are asked one by one.

use std::collections::HashMap;

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::api::{Api, endpoint, if_there};
use super::repository::Repository;
use crate::{ForgeError, Login, Result};

#[derive(Deserialize)]
pub(super) struct Team {
    id: u64,
    pub(super) name: String,
    permission: String,
    units_map: Option<HashMap<String, String>>,
}

fn writes(level: &str) -> bool {
    matches!(level, "owner" | "admin" | "write")
}

impl Team {
    /// Whether a user is seen to be in it. Only its members and the organisation's owners see who is.
    async fn has(&self, user: &Login, api: &Api) -> Result<bool> {
        is_shown(api, &[&self.id.to_string(), "members", &user.to_string()]).await
    }

    /// Whether the token may see who is in it.
    pub(super) async fn is_open_to(&self, api: &Api) -> Result<bool> {
        is_shown(api, &[&self.id.to_string()]).await
    }
}

async fn is_shown(api: &Api, path: &[&str]) -> Result<bool> {
    match api.get::<IgnoredAny>(api.url(["teams"].iter().chain(path).copied())).await {
        Err(ForgeError::NotFound(_) | ForgeError::Forbidden(_)) => Ok(false),
        other => other.map(|_| true),
    }
}

impl Repository {
    /// Gitea tells that only to an administrator of the repository.
    pub(super) async fn has_writer(&self, user: &Login) -> Result<bool> {
        #[derive(Deserialize)]
        struct Access {
            permission: String,
        }
        let access = self.api.get::<Access>(endpoint!(self, "collaborators", user, "permission"));
        let Some(Access { permission }) = if_there(access.await)? else { return Ok(false) };
        if writes(&permission) {
            return Ok(true);
        }
        for team in self.writing_teams().await? {
            if team.has(user, &self.api).await? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The teams whose members may push, though Gitea does not say so of them.
    pub(super) async fn writing_teams(&self) -> Result<Vec<Team>> {
        let mut teams = match self.api.get::<Vec<Team>>(endpoint!(self, "teams")).await {
            // The owner is a person.
            Err(ForgeError::Refused { .. }) => Vec::new(),
            other => other?,
        };
        teams.retain(|team| {
            let code = team.units_map.as_ref().and_then(|units| units.get("repo.code"));
            !writes(&team.permission) && code.is_some_and(|level| writes(level))
        });
        Ok(teams)
    }
}
