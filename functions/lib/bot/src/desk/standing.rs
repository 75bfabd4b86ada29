//! What control is doing about a pull request right now.

use nitless_forge::Sha;

use super::DashboardActions;
use crate::Error;
use crate::history::Id;
use crate::records::{self, keys};
use crate::run::Run;
use crate::state::{Face, Open, Phase, Skip, State, Step};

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
        let activity = match &state.open {
            _ if state.failed_reads > 0 => Activity::Unreadable,
            Some(open) => self.activity(&state, open).await?,
            None => Activity::Closed,
        };
        let current = state.id().zip(state.open.map(|open| open.subject.head));
        Ok(Standing { activity, current, has_order })
    }

    async fn activity(&self, state: &State, open: &Open) -> Result<Activity, Error> {
        let is_spinning = state
            .check
            .as_ref()
            .is_some_and(|it| it.face.is_spinning() || it.face == Face::Drafted);
        Ok(match &open.phase {
            Phase::Skipped(Skip::Unannounced) => Activity::Unheard,
            Phase::Running(attempt) => {
                let key = keys::run(&self.pull, state.generation, attempt.number);
                match records::get::<Run>(self.store(), &key).await? {
                    Some(Run { progress: (done, total), .. }) => Activity::Reviewing(done, total),
                    None if open.vigil.is_some() => Activity::AwaitingCi,
                    None if attempt.has_waited => Activity::Waiting,
                    None => Activity::Queued,
                }
            }
            Phase::Reviewed(it) if it.step != Step::Done || is_spinning => Activity::Publishing,
            _ => Activity::Resting,
        })
    }
}
