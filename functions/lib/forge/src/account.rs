//! The forge as the service sees it: one account across many repositories.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use jiff::Timestamp;
use nitless_settings::Secret;

use crate::{Forge, InstallationId, RepoId, RepoName, Result};

/// A forge's server, for someone who holds only a token.
pub trait Host: Send + Sync {
    /// A repository as the holder of a token from [`Account::read_only_token`] sees it.
    fn forge(&self, repo: RepoName, token: Secret) -> Arc<dyn Forge>;
}

/// The account that the bot acts as.
#[async_trait]
pub trait Account: Send + Sync {
    /// The number by which the forge's events name the account.
    fn id(&self) -> u64;

    /// What people write after `@` to mention it.
    async fn name(&self) -> Result<String>;

    /// A repository with all that the account may do there. Each write asks `pace` first.
    fn forge(&self, repo: &InstalledRepo, pace: Arc<dyn Pace>) -> Arc<dyn Forge>;

    /// How fast one installation may write.
    fn write_limits(&self) -> WriteLimits;

    /// A new token that can only read one repository's code and pull requests, and if asked its CI.
    async fn read_only_token(&self, repo: &InstalledRepo, with_ci: bool) -> Result<Secret>;

    /// A new token that can only read the code of another repository, if one installation has both.
    async fn neighbour_token(
        &self,
        repo: &InstalledRepo,
        other: &RepoName,
    ) -> Result<Option<Secret>>;

    /// Whether an installation still has a repository. False is the forge's plain word, never a
    /// guess from a failure or a suspension.
    async fn covers(&self, installation: InstallationId, repo: RepoId) -> Result<bool>;

    /// The id and the present name of each repository that it has.
    async fn repository_names(&self) -> Result<Vec<(RepoId, RepoName)>>;

    /// A page of the webhook deliveries of the last days, newest first.
    async fn deliveries(&self, page: Option<&str>) -> Result<Deliveries>;

    /// Has the forge send a webhook again.
    async fn redeliver(&self, attempt: u64) -> Result<()>;
}

/// Decides when a write may be sent.
#[async_trait]
pub trait Pace: Send + Sync {
    /// Returns when it may, or fails with [`ForgeError::Postponed`](crate::ForgeError::Postponed).
    async fn turn(&self) -> Result<()>;
}

/// A repository that the account is installed on.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct InstalledRepo {
    /// The installation that covers it.
    pub installation: InstallationId,
    /// Its id, which tokens are narrowed to.
    pub id: RepoId,
    /// Its name. A former one still works.
    pub name: RepoName,
}

/// How fast a forge lets one installation write.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct WriteLimits {
    /// The least time between two writes.
    pub interval: Duration,
    /// The most writes in any minute.
    pub per_minute: usize,
    /// The most writes in any hour.
    pub per_hour: usize,
}

/// A page of deliveries.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Deliveries {
    /// Its attempts, newest first.
    pub attempts: Vec<DeliveryAttempt>,
    /// What asks for the page after it.
    pub next: Option<String>,
}

/// One try at delivering a webhook.
#[derive(Debug, Clone, PartialEq, Eq, serde::Deserialize)]
pub struct DeliveryAttempt {
    /// What [`Account::redeliver`] takes.
    pub id: u64,
    /// The webhook's id, which all its attempts share.
    pub guid: String,
    /// When it was made, by the forge's clock.
    pub delivered_at: Timestamp,
    /// Whether an earlier one was made.
    pub redelivery: bool,
    /// The HTTP status of the answer, or 0 for none.
    pub status_code: u16,
    /// The kind of event, such as `pull_request`.
    pub event: String,
}

impl DeliveryAttempt {
    /// Whether nothing is gained by sending it again. A body that we refused as malformed or too
    /// large would be refused again.
    pub fn has_arrived(&self) -> bool {
        matches!(self.status_code, 200..300 | 400 | 413)
    }
}
