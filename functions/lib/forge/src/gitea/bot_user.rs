//! An ordinary user of Gitea, as the [`Account`] that the service acts as.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use nitless_settings::{Group, Problems, Secret, Sources};
use serde::de::IgnoredAny;
use tokio::sync::OnceCell;

use super::api::Api;
use super::repository::Repository;
use super::wire::ListedRepo;
use super::{Gitea, GiteaSettings};
use crate::error::if_found;
use crate::{
    Account, Deliveries, Forge, ForgeError, InstallationId, InstalledRepo, Login, Pace, RepoId,
    RepoName, Result, WriteLimits,
};

/// Gitea does not limit writes. These limits only stop a bug of ours from flooding it with requests.
const WRITE_LIMITS: WriteLimits =
    WriteLimits { interval: Duration::ZERO, per_minute: 300, per_hour: 2_000 };

/// The Gitea user that the bot acts as. The settings hold its tokens.
pub struct BotUser {
    pub(super) api: Api,
    pub(super) read_token: Secret,
    login: Arc<OnceCell<Login>>,
}

impl BotUser {
    /// Builds the user from `GITEA_URL`, `GITEA_TOKEN` and `GITEA_READ_TOKEN`. Makes no request.
    pub fn from_settings(sources: &Sources, problems: &mut Problems) -> Option<Self> {
        let GiteaSettings { token, read_token, .. } = Group::read(sources, problems);
        let token = problems.require("GITEA_TOKEN", token);
        let (token, read_token) = token.zip(problems.require("GITEA_READ_TOKEN", read_token))?;
        if token.expose() == read_token.expose() {
            problems.add(
                "GITEA_READ_TOKEN",
                "must differ from GITEA_TOKEN; create a second token that can only read",
            );
        }
        let api = Gitea::from_settings(sources, problems)?.unpaced(token);
        Some(Self { api, read_token, login: Arc::default() })
    }

    pub(crate) fn gitea(&self) -> &Gitea {
        &self.api.gitea
    }
}

#[async_trait]
impl Account for BotUser {
    /// Always 0, because Gitea's webhook events have no id for the bot's account.
    fn id(&self) -> u64 {
        0
    }

    async fn repository_names(&self) -> Result<Vec<(RepoId, RepoName)>> {
        let all: Vec<ListedRepo> = self.api.list(self.api.url(["user", "repos"])).await?;
        Ok(all.into_iter().map(|repo| (repo.id, repo.full_name)).collect())
    }

    async fn name(&self) -> Result<String> {
        Ok(self.login.get_or_try_init(|| self.api.login()).await?.to_string())
    }

    fn forge(&self, repo: &InstalledRepo, pace: Arc<dyn Pace>) -> Arc<dyn Forge> {
        let api = Api { pace, ..self.api.clone() };
        Arc::new(Repository {
            login: Arc::clone(&self.login),
            ..Repository::new(api, repo.name.clone())
        })
    }

    fn write_limits(&self) -> WriteLimits {
        WRITE_LIMITS
    }

    /// Returns `GITEA_READ_TOKEN` for every repository. On Gitea, making a token needs a password, and a token cannot
    /// be limited to one repository.
    async fn read_only_token(&self, _: &InstalledRepo, _: bool) -> Result<Secret> {
        Ok(self.read_token.clone())
    }

    async fn external_repo_token(&self, _: &InstalledRepo, _: &RepoName) -> Result<Option<Secret>> {
        Ok(None)
    }

    async fn covers(&self, _: InstallationId, repo: RepoId) -> Result<bool> {
        let url = self.api.url(["repositories", &repo.to_string()]);
        Ok(if_found(self.api.get::<IgnoredAny>(url).await)?.is_some())
    }

    /// Always empty, because Gitea's API does not list webhook deliveries.
    async fn deliveries(&self, _: Option<&str>) -> Result<Deliveries> {
        Ok(Deliveries::default())
    }

    async fn redeliver(&self, _: u64) -> Result<()> {
        Err(ForgeError::Unsupported("Gitea's API cannot send a webhook again".into()))
    }
}
