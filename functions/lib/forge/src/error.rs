//! The ways in which a call to a forge fails, told apart by what the caller should do next.

use std::time::Duration;

use crate::Sha;

/// Why a call failed. Each text names the request and quotes the forge; none holds a credential.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum ForgeError {
    /// The forge asks for a pause that is too long to wait out in the call. Nothing was written.
    #[error("the forge's rate limit is reached for another {} s", wait.as_secs())]
    RateLimited {
        /// How long to stay away.
        wait: Duration,
    },
    /// Our own [`Pace`](crate::Pace) has no room for the write yet. Nothing was sent.
    #[error("the write has to wait another {} s for its turn", wait.as_secs())]
    Postponed {
        /// When to come back.
        wait: Duration,
    },
    /// The key or token is wrong, expired or revoked.
    #[error("{0}")]
    Unauthorized(String),
    /// The credential is good, but does not allow this.
    #[error("{0}")]
    Forbidden(String),
    /// This kind of forge cannot do what was asked, whatever the credential. Nothing was sent.
    #[error("{0}")]
    Unsupported(String),
    /// The thing does not exist, or is hidden from us.
    #[error("{0}")]
    NotFound(String),
    /// The forge will not take the request as it is. Nothing was written.
    #[error("{message}")]
    Refused {
        /// What it objects to.
        why: Refusal,
        /// Its own words.
        message: String,
    },
    /// The forge gave no usable answer. The call is safe to repeat.
    #[error("{0}")]
    Unavailable(String),
    /// The forge's certificate is not trusted, so nothing was sent. Another try at once is of no use,
    /// but the service keeps its work until the certificate has been put right.
    #[error("{0}")]
    Untrusted(String),
    /// A create got no usable answer, so the forge may have stored it, or may still do so.
    #[error("{0}")]
    MaybeApplied(String),
    /// The pull request is no longer at the commit, or on the base, that was being read.
    #[error("the pull request changed while it was read, and is now at {}", now.short())]
    HeadMoved {
        /// Its head now.
        now: Sha,
    },
}

impl ForgeError {
    /// Whether waiting may be enough to put it right.
    pub fn is_transient(&self) -> bool {
        matches!(
            self,
            Self::RateLimited { .. }
                | Self::Postponed { .. }
                | Self::Unavailable(_)
                | Self::Untrusted(_)
                | Self::MaybeApplied(_)
        )
    }
}

/// What a forge objects to in a request.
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
    /// Anything else.
    Other,
}
