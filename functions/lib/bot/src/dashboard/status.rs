//! What control is doing about a pull request right now.

use nitless_forge::Sha;

use super::DashboardActions;
use crate::error::Error;
use crate::records::{self, keys};
use crate::state::run::Run;
use crate::state::{Id, Phase, Skip, State, Step};

/// The status of a pull request, as control last saved it.
#[derive(Debug)]
pub struct PullStatus {
    pub activity: Activity,
    /// The ID of the pull request's newest review, and the commit under review.
    pub current: Option<(Id, Sha)>,
    /// Whether a request from the dashboard is still waiting for control.
    pub has_pending_request: bool,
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
    /// Nothing is in progress. The newest review shows the result.
    Idle,
}

impl PullStatus {
    /// Whether the pull request's status will soon change by itself, so that its dashboard page should refresh.
    pub fn is_live(&self) -> bool {
        use Activity::{Publishing, Queued, Reviewing, Waiting};
        self.has_pending_request
            || matches!(self.activity, Queued | Waiting | Reviewing(..) | Publishing)
    }
}

impl DashboardActions<'_> {
    /// Reads from the store what Nitless was last doing for the pull request, for its page on the dashboard.
    pub async fn pull_status(&self) -> Result<PullStatus, Error> {
        // Control deletes a request in the write that saves the state. Reading the request first cannot miss both.
        let has_pending_request =
            self.store().get(&keys::dashboard_request(&self.pull)).await?.is_some();
        let state = records::state(self.store(), &self.pull).await?;
        let activity = match &state {
            Some(state) if state.failed_reads > 0 => Activity::Unreadable,
            Some(state) => self.activity(state).await?,
            None => Activity::Unknown,
        };
        let current = state.and_then(|state| Some((state.id()?, state.current?.subject.head)));
        Ok(PullStatus { activity, current, has_pending_request })
    }

    async fn activity(&self, state: &State) -> Result<Activity, Error> {
        let Some(current) = &state.current else { return Ok(Activity::Closed) };
        let is_check_open = state.check.as_ref().is_some_and(|it| it.check_state.is_unfinished());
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
            Phase::Reviewed(it) if it.step != Step::Done || is_check_open => Activity::Publishing,
            _ => Activity::Idle,
        })
    }
}
