//! What control is doing about a pull request right now.

use nitless_forge::Sha;

use super::DashboardActions;
use crate::error::Error;
use crate::records::{self, keys};
use crate::state::run::Run;
use crate::state::{CheckState, Generation, Id, Phase, Skip, State, Step};

/// A pull request, as control last left it.
#[derive(Debug)]
pub struct Standing {
    /// What is going on.
    pub activity: Activity,
    /// Its newest review, and the commit that this is of.
    pub current: Option<(Id, Sha)>,
    /// Whether something that a person has asked for is yet to be taken in.
    pub has_order: bool,
}

/// What is going on with a pull request.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Activity {
    /// No event has told of it, or only a comment.
    Unheard,
    /// The forge has not let it be read.
    Unreadable,
    /// It was closed when it was last read.
    Closed,
    /// Its review waits for a worker, or for a pause after a push.
    Queued,
    /// Its review waits for evidence from CI.
    AwaitingCi,
    /// Its review waits for room at the model.
    Waiting,
    /// A worker has ended so many of so many steps.
    Reviewing(usize, usize),
    /// Its review is being posted.
    Publishing,
    /// Nothing is under way. Its newest review says how things were left.
    Resting,
}

impl Standing {
    /// Whether it will soon change by itself.
    pub fn is_live(&self) -> bool {
        use Activity::{Publishing, Queued, Reviewing, Waiting};
        self.has_order || matches!(self.activity, Queued | Waiting | Reviewing(..) | Publishing)
    }
}

impl DashboardActions<'_> {
    /// How the pull request stands.
    pub async fn standing(&self) -> Result<Standing, Error> {
        // An order goes with the write that takes it in, so in this order it is never missed in both.
        let has_order = self.store().get(&keys::order(&self.pull)).await?.is_some();
        let Some(state) = self.state().await? else {
            return Ok(Standing { activity: Activity::Unheard, current: None, has_order });
        };
        let activity = match &state.current {
            _ if state.failed_reads > 0 => Activity::Unreadable,
            Some(current) => self.activity(&state, current).await?,
            None => Activity::Closed,
        };
        let current = state.id().zip(state.current.map(|current| current.subject.head));
        Ok(Standing { activity, current, has_order })
    }

    async fn activity(&self, state: &State, current: &Generation) -> Result<Activity, Error> {
        let is_pending = state
            .check
            .as_ref()
            .is_some_and(|it| it.check_state.is_pending() || it.check_state == CheckState::Drafted);
        Ok(match &current.phase {
            Phase::Skipped(Skip::Unannounced) => Activity::Unheard,
            Phase::Running(attempt) => {
                let key = keys::run(&self.pull, state.generation, attempt.number);
                match records::get::<Run>(self.store(), &key).await? {
                    Some(Run { progress: (done, total), .. }) => Activity::Reviewing(done, total),
                    None if current.ci_wait.is_some() => Activity::AwaitingCi,
                    None if attempt.has_waited => Activity::Waiting,
                    None => Activity::Queued,
                }
            }
            Phase::Reviewed(it) if it.step != Step::Done || is_pending => Activity::Publishing,
            _ => Activity::Resting,
        })
    }
}
