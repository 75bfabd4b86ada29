//! Publishes a report once, with a user's token and no store.

use std::time::Duration;

use nitless_engine::Report;
use nitless_engine::redact::Redactor;
use nitless_forge::{Forge, ForgeError, PullNumber, PullRequest};
use url::Url;

use crate::VerdictSettings;

/// A report to publish as whoever holds the forge's token. There is no check run, and publishing
/// it again repeats nothing.
pub struct Post<'a> {
    /// The repository.
    pub forge: &'a dyn Forge,
    /// The pull request's number.
    pub number: PullNumber,
    /// The pull request as it was when its change was read.
    pub pull: &'a PullRequest,
    /// The review of that change.
    pub report: &'a Report,
    /// How long the review took.
    pub elapsed: Duration,
    /// What the review may do.
    pub settings: &'a VerdictSettings,
    /// Covers the forge's words where the summary quotes them.
    pub redactor: &'a Redactor,
}

impl Post<'_> {
    /// Posts the review and the summary, and returns the summary's address if one is called for.
    /// Fails with [`ForgeError::HeadMoved`] if the pull request has moved on.
    pub async fn publish(&self) -> Result<Option<Url>, ForgeError> {
        todo!()
    }
}
