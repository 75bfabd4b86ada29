//! The errors of a call to a forge. Each kind needs a different reaction from the caller.

use std::time::Duration;

use crate::Sha;

/// Why a call to a forge failed. Most texts name the request and quote the forge. None holds a credential.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum ForgeError {
    /// The forge's rate limit lasts for another `wait`, which is too long to sleep before a retry. Nothing was written.
    #[error("the API's rate limit was reached; try again in {} s", wait.as_secs())]
    RateLimited { wait: Duration },
    /// Our own limit on the rate of writes, [`Pace`](crate::Pace), does not allow this one yet. Nothing was sent.
    #[error("Nitless has reached its own limit on posts; the next one can be sent in {} s", wait.as_secs())]
    Postponed { wait: Duration },
    /// The key or token is wrong, expired or revoked.
    #[error("{0}")]
    Unauthorized(String),
    /// The credential is valid, but does not allow the request.
    #[error("{0}")]
    Forbidden(String),
    /// This kind of forge cannot do what was asked, whatever the credential. Nothing was sent.
    #[error("{0}")]
    Unsupported(String),
    /// What the request names does not exist, or our credential may not see it.
    #[error("{0}")]
    NotFound(String),
    /// The forge refuses the request as invalid. Nothing was written.
    #[error("{message}")]
    Refused { why: Refusal, message: String },
    /// The forge gave no usable answer. The call is safe to repeat.
    #[error("{0}")]
    Unavailable(String),
    /// The forge's certificate is not trusted, so nothing was sent. An immediate retry does not help, but the
    /// service keeps its work until the certificate is fixed.
    #[error("{0}")]
    UntrustedCertificate(String),
    /// A request to create something got no usable answer, so the forge may have stored it, or may still do so.
    #[error("{0}")]
    MaybeApplied(String),
    /// The pull request's head commit or base branch changed while it was read. `now` is its current head.
    #[error("the pull request changed while it was read, and is now at {}; review it again", now.short())]
    HeadMoved { now: Sha },
}

impl ForgeError {
    /// Whether the same call may succeed later.
    pub fn is_transient(&self) -> bool {
        matches!(
            self,
            Self::RateLimited { .. }
                | Self::Postponed { .. }
                | Self::Unavailable(_)
                | Self::UntrustedCertificate(_)
                | Self::MaybeApplied(_)
        )
    }
}

/// Why a forge refuses a request.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Refusal {
    /// An inline comment lies outside the diff. The forge does not say which.
    BadAnchor,
    /// We have a pending review of this pull request, which must be deleted first.
    PendingReview,
    /// We opened this pull request, so we can neither approve it nor request changes.
    OwnPullRequest,
    /// The repository does not let the token of a GitHub Actions job approve.
    JobMayNotApprove,
    Other,
}

/// Turns [`ForgeError::NotFound`] into `None`.
pub(crate) fn if_found<T>(result: Result<T, ForgeError>) -> Result<Option<T>, ForgeError> {
    match result {
        Err(ForgeError::NotFound(_)) => Ok(None),
        other => other.map(Some),
    }
}
