//! The forge as the service sees it: one account across many repositories.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use jiff::Timestamp;
use nitless_settings::Secret;

use crate::{Forge, InstallationId, RepoId, RepoName, Result};

/// A client for a forge's server. It opens repositories for a caller that holds only a token.
pub trait Host: Send + Sync {
    /// Opens a repository with a token from [`Account::read_only_token`].
    fn forge(&self, repo: RepoName, token: Secret) -> Arc<dyn Forge>;
}

/// The account on the forge that the bot acts as: a GitHub App, or a Gitea user.
#[async_trait]
pub trait Account: Send + Sync {
    /// The id by which webhooks name this account: the GitHub App's id, or 0 on Gitea.
    fn id(&self) -> u64;

    /// The name that people write after `@` to mention the account.
    async fn name(&self) -> Result<String>;

    /// Opens a repository with all of the account's permissions. Each write waits for `pace` first.
    fn forge(&self, repo: &InstalledRepo, pace: Arc<dyn Pace>) -> Arc<dyn Forge>;

    /// How fast one installation of the account may send writes to the forge.
    fn write_limits(&self) -> WriteLimits;

    /// A read-only token for a repository's code, pull requests and issues, and also its CI if `with_ci`. GitHub makes
    /// one for only this repository. On Gitea it is always `GITEA_READ_TOKEN`.
    async fn read_only_token(&self, repo: &InstalledRepo, with_ci: bool) -> Result<Secret>;

    /// Makes a token that can only read the code of the repository `other`. `None` unless the installation of `repo`
    /// also includes `other`, and always `None` on Gitea.
    async fn external_repo_token(
        &self,
        repo: &InstalledRepo,
        other: &RepoName,
    ) -> Result<Option<Secret>>;

    /// Whether an installation still includes a repository. It is false only if the forge says so, and never because a
    /// request failed or the installation is suspended.
    async fn covers(&self, installation: InstallationId, repo: RepoId) -> Result<bool>;

    /// The id and the current name of each repository that the account can reach.
    async fn repository_names(&self) -> Result<Vec<(RepoId, RepoName)>>;

    /// One page of recent webhook deliveries, newest first. `page` is the previous page's `next`, or `None` for the
    /// first.
    async fn deliveries(&self, page: Option<&str>) -> Result<Deliveries>;

    /// Asks the forge to send a webhook again, given the id of an earlier try at delivering it.
    async fn redeliver(&self, attempt: u64) -> Result<()>;
}

/// Decides when a write may be sent to the forge, so that we stay within its rate limits.
#[async_trait]
pub trait Pace: Send + Sync {
    /// Waits until a write may be sent, or fails with [`Postponed`](crate::ForgeError::Postponed).
    async fn turn(&self, kind: WriteKind) -> Result<()>;
}

/// The kind of a write to a forge, which decides the rate limits that it counts towards.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum WriteKind {
    /// A new comment, reply or review. Only these writes count towards GitHub's hourly limit, because its API
    /// description marks only these as creating content.
    Post,
    /// A write that posts no new comment, reply or review, such as a check run, an edit or a reaction.
    Other,
}

/// A repository that the bot's forge account can reach, with the installation that gives it access.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct InstalledRepo {
    pub installation: InstallationId,
    /// The repository's id. An access token is limited to the repository by this id.
    pub id: RepoId,
    /// The repository's name. A former name still works.
    pub name: RepoName,
}

/// How fast a forge lets one installation write.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct WriteLimits {
    /// The least time between two writes.
    pub interval: Duration,
    /// The most writes in any minute.
    pub per_minute: usize,
    /// The most writes of the kind [`WriteKind::Post`] in any hour.
    pub per_hour: usize,
}

/// One page of the forge's list of attempts to deliver webhooks to us.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Deliveries {
    /// The tries at delivering a webhook that this page lists, newest first.
    pub attempts: Vec<DeliveryAttempt>,
    /// The value to give [`Account::deliveries`] for the next page, if there is one.
    pub next: Option<String>,
}

/// One try at delivering a webhook.
#[derive(Debug, Clone, PartialEq, Eq, serde::Deserialize)]
pub struct DeliveryAttempt {
    /// The id of this try, for [`Account::redeliver`].
    pub id: u64,
    /// The webhook's id, which every try at delivering it shares.
    pub guid: String,
    /// When this try was made, by the forge's clock.
    pub delivered_at: Timestamp,
    /// Whether the webhook had been sent before.
    pub redelivery: bool,
    /// The HTTP status that we answered the webhook with, or 0 if no answer arrived.
    pub status_code: u16,
    /// The kind of event, such as `pull_request`.
    pub event: String,
}

impl DeliveryAttempt {
    /// Whether the webhook needs no redelivery. That includes a body that we refused as malformed or too large,
    /// because we would refuse it again.
    pub fn has_arrived(&self) -> bool {
        matches!(self.status_code, 200..300 | 400 | 413)
    }
}
