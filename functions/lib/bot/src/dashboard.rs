//! What people do to a pull request from the dashboard: ask for a draft, edit it, and decide on it.
//!
//! Nothing here changes the pull request or its state. Each action stores a [`DashboardRequest`], which control deletes
//! in the same write that accepts it. The request is due at once, so the sweep delivers it if its event is lost.

mod draft;
mod status;

use nitless_core::Redactor;
use nitless_events::{Cause, Event, PullRef};
use nitless_forge::InstalledRepo;
use nitless_store::{Action, Condition, Content, Store, StoreError};

pub use self::draft::{Draft, DraftStatus, Preview};
pub use self::status::{Activity, PullStatus};
use crate::error::Error;
use crate::platform::Platform;
pub use crate::records::edits::{Edit, Edits};
use crate::records::{self, RETENTION, keys};
use crate::state::{
    DashboardCommand, DashboardRequest, MAX_ARGUMENT_CHARS, ReviewRequest, pull_ref,
};

/// The dashboard's actions on one pull request. The caller has to check that the user may take them.
#[derive(Clone)]
pub struct DashboardActions<'a> {
    platform: &'a Platform,
    pull: PullRef,
}

/// Why a dashboard action was refused. Each message is for the person who asked.
#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    /// The review was never a draft, or its stored records have expired.
    #[error("This draft does not exist. Look up the pull request to see its reviews.")]
    NotFound,
    /// The draft (an unpublished review) is not the pull request's current one.
    #[error(
        "This draft can no longer be published, because the pull request has changed or a newer review was started."
    )]
    Replaced,
    /// The draft (an unpublished review) is so old that its stored records will soon expire.
    #[error(
        "This draft is over four weeks old, so it cannot be published. You can start a new draft on the pull request's page."
    )]
    Expired,
    /// Somebody has chosen to publish the draft.
    #[error(
        "Somebody has already published this draft. To add something, comment on the pull request."
    )]
    Published,
    /// Somebody has chosen to discard the draft.
    #[error(
        "Somebody has already discarded this draft. You can start a new draft on the pull request's page."
    )]
    Discarded,
    /// The edits have changed since the person opened the draft.
    #[error("Somebody edited this draft after you opened it.")]
    Changed,
    /// Control has not yet read the dashboard's previous request for this pull request.
    #[error(
        "Nitless is still handling an earlier request for this pull request. Try again in a minute."
    )]
    Busy,
    /// The edits of the draft review are invalid, for this reason.
    #[error("{0}")]
    Invalid(String),
    #[error(transparent)]
    Failed(#[from] Error),
}

impl<'a> DashboardActions<'a> {
    /// Creates the handle for dashboard actions on a pull request, which need not have a stored state yet.
    pub fn new(platform: &'a Platform, repo: &InstalledRepo, number: u64) -> Self {
        Self { platform, pull: pull_ref(repo, number) }
    }

    /// Asks for a draft: a review that is not posted until a person publishes it. `focus` says what to concentrate on,
    /// like the text after `/review`. `salt` must be a new value, so that the journal's answers are not reused.
    /// Nothing changes if the same `salt` is still waiting or being served, as after a double click.
    pub async fn request(&self, focus: &str, salt: &str) -> Result<(), Refusal> {
        if self.pull_status().await?.has_received(salt) {
            return Ok(());
        }
        let focus =
            self.redactor().await?.text(focus.trim()).chars().take(MAX_ARGUMENT_CHARS).collect();
        let request = ReviewRequest { salt: salt.to_owned(), focus: Some(focus), is_draft: true };
        match self.send(DashboardCommand::Review(request), None).await {
            Err(Refusal::Busy) if self.pull_status().await?.has_received(salt) => Ok(()),
            other => other,
        }
    }

    fn store(&self) -> &dyn Store {
        &*self.platform.store
    }

    async fn redactor(&self) -> Result<Redactor, Error> {
        Ok(records::last_valid(self.store(), &self.pull).await?.redactor())
    }

    /// Stores a dashboard request for control, in one transaction with `extra_write`, and sends control an event.
    async fn send(
        &self,
        kind: DashboardCommand,
        extra_write: Option<Action>,
    ) -> Result<(), Refusal> {
        let now = self.platform.now();
        let request = DashboardRequest { pull: self.pull.clone(), kind };
        let content =
            Content { due_at: Some(now), ..records::encode(&request, Some(now + RETENTION)) };
        let write = Action::put(keys::dashboard_request(&self.pull), content, Condition::Absent);
        let revision = self.write(extra_write.into_iter().chain([write]).collect()).await?;
        let event = Event::pull(format!("order {revision}"), request.pull, Cause::Dashboard);
        if let Err(error) = self.platform.queue.send_event(&event).await {
            tracing::warn!(%error, "a dashboard request has to wait for the sweep");
        }
        Ok(())
    }

    /// Runs a store transaction, and returns the version tag that the store gave it. A conflict with another write
    /// becomes the matching [`Refusal`].
    async fn write(&self, actions: Vec<Action>) -> Result<String, Refusal> {
        match self.store().write(actions).await {
            Ok(revision) => Ok(revision.as_str().to_owned()),
            Err(StoreError::Conflict(key)) if key.sort == keys::DASHBOARD_REQUEST => {
                Err(Refusal::Busy)
            }
            Err(StoreError::Conflict(_)) => Err(Refusal::Changed),
            Err(StoreError::Refused(_)) => {
                let why = "Your edits are larger than 384 KB in total. Shorten some of them.";
                Err(Refusal::Invalid(why.into()))
            }
            Err(error) => Err(Error::from(error).into()),
        }
    }
}
