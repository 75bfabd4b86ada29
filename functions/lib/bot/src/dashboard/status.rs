//! What control is doing about a pull request right now.

use nitless_forge::Sha;

use super::DashboardActions;
use super::draft::has_expired;
use crate::error::Error;
use crate::records::{self, keys};
use crate::state::run::Run;
use crate::state::{DashboardCommand, DashboardRequest, Id, Phase, Skip, State, Step};

/// The status of a pull request, as control last saved it.
#[derive(Debug)]
pub struct PullStatus {
    pub activity: Activity,
    /// The ID of the pull request's newest review, and the commit under review.
    pub current: Option<(Id, Sha)>,
    /// Whether a request from the dashboard is still waiting for control.
    pub has_pending_request: bool,
    /// Whether control has accepted a request for a draft and has not started it, as when reviews are paused.
    pub has_deferred_request: bool,
    /// Whether a `/pause` comment has paused the pull request's reviews.
    pub is_paused: bool,
    /// The pull request's draft, unless it has none, or control has accepted a decision on it, or it has expired.
    pub waiting_draft: Option<Id>,
    /// The salts of the requests for a review that are waiting, or that the current review serves.
    salts: Vec<String>,
}

/// What the service is doing for a pull request.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Activity {
    /// The service has had no event about the pull request, or only comments.
    Unknown,
    /// The pull request could not be read from the forge.
    Unreadable,
    /// The pull request was closed when it was last read.
    Closed,
    /// The review waits for a worker, or for the delay after a push.
    Queued,
    /// The review waits for results from CI.
    AwaitingCi,
    /// The review waits until the limit on concurrent model calls lets it make one.
    Waiting,
    /// A worker is reviewing. The numbers are the steps that are done and the steps in all.
    Reviewing(usize, usize),
    /// The review is being posted.
    Publishing,
    /// The forge has not accepted a post of the review, and control will try again.
    RetryingPost,
    /// The review is posted, and its verdict waits for CI to pass.
    HeldForCi,
    /// Nothing is in progress. The newest review shows the result.
    Idle,
}

impl PullStatus {
    /// Whether a review of the pull request is requested, running or being posted.
    pub fn is_in_progress(&self) -> bool {
        use Activity::{AwaitingCi, Publishing, Queued, RetryingPost, Reviewing, Waiting};
        self.has_pending_request
            || matches!(
                self.activity,
                Queued | AwaitingCi | Waiting | Reviewing(..) | Publishing | RetryingPost
            )
    }

    /// Whether the pull request's status will change by itself, so that its dashboard page should refresh.
    pub fn is_live(&self) -> bool {
        self.is_in_progress()
            || self.has_deferred_request
            || matches!(self.activity, Activity::HeldForCi | Activity::Unreadable)
    }

    /// Whether the request for a review with this salt is waiting, or is the one that the current review serves.
    pub fn has_received(&self, salt: &str) -> bool {
        self.salts.iter().any(|own| own == salt)
    }
}

impl DashboardActions<'_> {
    /// Reads from the store what Nitless was last doing for the pull request, for its page on the dashboard.
    pub async fn pull_status(&self) -> Result<PullStatus, Error> {
        // Control deletes a request in the write that saves the state. Reading the request first cannot miss both.
        let pending: Option<DashboardRequest> =
            records::get(self.store(), &keys::dashboard_request(&self.pull)).await?;
        let state = records::state(self.store(), &self.pull).await?;
        let activity = match &state {
            Some(state) if state.failed_reads > 0 => Activity::Unreadable,
            Some(state) => self.activity(state).await?,
            None => Activity::Unknown,
        };
        let state = state.unwrap_or_default();
        let accepted = state.requests.request.as_ref();
        let served = state.current.as_ref().and_then(|current| current.request.as_ref());
        let sent = pending.as_ref().and_then(|pending| match &pending.kind {
            DashboardCommand::Review(request) => Some(request),
            DashboardCommand::Decide(_) => None,
        });
        let draft = state.draft().filter(|it| !has_expired(it.ended_at, self.platform.now()));
        Ok(PullStatus {
            activity,
            current: state.id().zip(state.subject().map(|subject| subject.head.clone())),
            has_pending_request: pending.is_some(),
            has_deferred_request: accepted.is_some_and(|it| it.is_draft),
            is_paused: state.requests.is_paused(),
            waiting_draft: draft.and(state.id()),
            salts: [sent, accepted, served]
                .into_iter()
                .flatten()
                .map(|it| it.salt.clone())
                .collect(),
        })
    }

    async fn activity(&self, state: &State) -> Result<Activity, Error> {
        let Some(current) = &state.current else { return Ok(Activity::Closed) };
        let check = state.check.as_ref().filter(|check| check.id.is_some());
        let is_check_open = check.is_some_and(|check| check.check_state.is_unfinished());
        Ok(match &current.phase {
            Phase::Skipped(Skip::Unannounced) => Activity::Unknown,
            Phase::Running(attempt) => {
                let key = keys::run(&self.pull, state.generation, attempt.number);
                match records::get::<Run>(self.store(), &key).await? {
                    Some(Run { progress: (done, total), .. }) => Activity::Reviewing(done, total),
                    None if current.ci_wait.is_some() => Activity::AwaitingCi,
                    None if attempt.has_waited => Activity::Waiting,
                    None => Activity::Queued,
                }
            }
            Phase::Reviewed(it) if it.step != Step::Done || is_check_open => {
                let has_failed = state.failed_actions > 0 || state.rate_limited > 0;
                if has_failed { Activity::RetryingPost } else { Activity::Publishing }
            }
            Phase::Reviewed(it) if it.reread_ci_at.is_some() => Activity::HeldForCi,
            _ => Activity::Idle,
        })
    }
}
