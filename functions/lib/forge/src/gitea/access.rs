//! Finds out who may push. Gitea's own answer leaves out teams whose access is set for each unit (code, issues
//! and so on). Since 1.24 that is every team except owners and administrators, so we ask each team.

use std::collections::HashMap;

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::api::Api;
use super::repository::Repository;
use crate::error::if_found;
use crate::rest::endpoint;
use crate::{ForgeError, Login, Result};

#[derive(Deserialize)]
pub(super) struct Team {
    id: u64,
    pub(super) name: String,
    permission: String,
    units_map: Option<HashMap<String, String>>,
}

fn can_write(level: &str) -> bool {
    matches!(level, "owner" | "admin" | "write")
}

impl Team {
    /// Whether a user is a member of the Gitea team. It is also false if our token may not see the members, which only
    /// members and the organisation's owners can.
    async fn has_member(&self, user: &Login, api: &Api) -> Result<bool> {
        is_visible(api, &[&self.id.to_string(), "members", user.as_str()]).await
    }

    /// Whether the token may see the team's members.
    pub(super) async fn is_visible_to(&self, api: &Api) -> Result<bool> {
        is_visible(api, &[&self.id.to_string()]).await
    }
}

async fn is_visible(api: &Api, path: &[&str]) -> Result<bool> {
    match api.get::<IgnoredAny>(api.url(["teams"].iter().chain(path).copied())).await {
        Err(ForgeError::NotFound(_) | ForgeError::Forbidden(_)) => Ok(false),
        other => other.map(|_| true),
    }
}

impl Repository {
    /// Whether a user may push to the Gitea repository, directly or through a team. Gitea answers this only to an
    /// administrator of the repository.
    pub(super) async fn has_writer(&self, user: &Login) -> Result<bool> {
        #[derive(Deserialize)]
        struct Access {
            permission: String,
        }
        let access = self.api.get::<Access>(endpoint!(self, "collaborators", user, "permission"));
        let Some(Access { permission }) = if_found(access.await)? else { return Ok(false) };
        if can_write(&permission) {
            return Ok(true);
        }
        for team in self.writing_teams().await? {
            if team.has_member(user, &self.api).await? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The Gitea teams that have write access to the repository's code, but no general write permission. Their members
    /// may push, although Gitea does not report them as writers.
    pub(super) async fn writing_teams(&self) -> Result<Vec<Team>> {
        let mut teams = match self.api.get::<Vec<Team>>(endpoint!(self, "teams")).await {
            // The owner is a person.
            Err(ForgeError::Refused { .. }) => Vec::new(),
            other => other?,
        };
        teams.retain(|team| {
            let code = team.units_map.as_ref().and_then(|units| units.get("repo.code"));
            !can_write(&team.permission) && code.is_some_and(|level| can_write(level))
        });
        Ok(teams)
    }
}
