//! Repeats a request whose token GitHub has only just made.
//!
//! GitHub takes some seconds to replicate an installation token. Until then it can answer 401, since it
//! does not know the token, or 403, since it does not know the token's permissions. See
//! <https://github.com/octokit/auth-app.js/issues/589>.

use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use nitless_settings::Secret;
use tokio::time::Instant;

use crate::{ForgeError, Result};

/// How long GitHub may still refuse a token that it has just made. Octokit, GitHub's own client, allows five seconds,
/// which its users have found too short.
const REPLICATION_TIME: Duration = Duration::from_secs(7);

/// The delays between tries of a request whose new token GitHub refuses. They add up to more than [`REPLICATION_TIME`].
const RETRIES: ExponentialBuilder =
    ExponentialBuilder::new().with_min_delay(Duration::from_millis(250)).with_max_times(5);

/// The phrase in GitHub's error for a token that lacks a permission. Any other 403 is not about the token.
const LACKS_PERMISSION: &str = "not accessible by integration";

/// The token that a request is sent with.
#[derive(Debug, Clone)]
pub(super) struct Bearer {
    pub(super) secret: Secret,
    /// Until when GitHub may refuse the token only because it is too new.
    new_until: Option<Instant>,
}

impl Bearer {
    /// Wraps an installation token that this or another process has just made. If GitHub refuses it in the first
    /// seconds, the request is retried.
    pub(super) fn minted(secret: Secret) -> Self {
        Self { secret, new_until: Some(Instant::now() + REPLICATION_TIME) }
    }

    /// The token of a person or a CI job. If GitHub refuses it, the request is not retried.
    pub(super) fn of_user(secret: Secret) -> Self {
        Self { secret, new_until: None }
    }

    /// Runs `attempt`, and repeats it while GitHub refuses the token and the token is only seconds old. A refused
    /// request has changed nothing, so even one that creates something may be repeated.
    pub(super) async fn retry<T, F>(&self, attempt: impl FnMut() -> F) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        attempt
            .retry(RETRIES)
            .when(|error| self.new_until > Some(Instant::now()) && is_refusal_of_token(error))
            .notify(|error, delay| tracing::debug!(%error, ?delay, "trying a new token again"))
            .await
    }
}

fn is_refusal_of_token(error: &ForgeError) -> bool {
    match error {
        ForgeError::Unauthorized(_) => true,
        ForgeError::Forbidden(message) => message.contains(LACKS_PERMISSION),
        _ => false,
    }
}
