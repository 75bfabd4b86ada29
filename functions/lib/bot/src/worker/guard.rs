//! Stands between the engine and the world, and stops an attempt that should not go on.

use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::Duration;

use async_trait::async_trait;
use jiff::Timestamp;
use nitless_engine::model::{Completion, ErrorKind, ModelError, Profile, Request, Spend};
use nitless_engine::source::SourceError;
use nitless_engine::{Model, RepoPath, Source};
use nitless_events::Work;
use nitless_forge::{Forge, ForgeError, PullNumber, Sha};

use super::Worker;
use crate::clock::between;
use crate::error::cause;
use crate::records::RETENTION;
use crate::run::RunStatus;

/// No call starts in the last third of a worker's time, or in this much of it if that is less.
const LONGEST_MARGIN: Duration = Duration::from_mins(5);

/// One attempt. As a [`Model`], it refuses every call once the attempt is stopped; calls in flight
/// go on, so that their answers reach the journal.
pub(super) struct Guard<'a> {
    pub worker: &'a Worker,
    pub work: &'a Work,
    pub forge: &'a dyn Forge,
    last_call_at: Option<Timestamp>,
    spend: Mutex<Spend>,
    stop: OnceLock<RunStatus>,
}

impl<'a> Guard<'a> {
    pub(super) fn new(
        worker: &'a Worker,
        work: &'a Work,
        forge: &'a dyn Forge,
        spent_before: Spend,
        deadline: Option<Timestamp>,
    ) -> Self {
        let now = worker.clock.now();
        let last_call_at = deadline.map(|at| at - (between(now, at) / 3).min(LONGEST_MARGIN));
        let (spend, stop) = (Mutex::new(spent_before), OnceLock::new());
        Self { worker, work, forge, last_call_at, spend, stop }
    }

    /// What the generation has spent so far.
    pub(super) fn spend(&self) -> Spend {
        *self.spend.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Why the attempt was stopped. Whatever the engine reports after that is incomplete.
    pub(super) fn stopped(&self) -> Option<RunStatus> {
        self.stop.get().cloned()
    }

    /// Stops the attempt if the error is one that control can put right.
    pub(super) fn stop_if_curable(&self, error: &ForgeError) {
        let status = match error {
            ForgeError::RateLimited { wait } => {
                RunStatus::RateLimited { until: self.worker.clock.now() + (*wait).min(RETENTION) }
            }
            ForgeError::Unauthorized(_) | ForgeError::HeadMoved { .. } => {
                RunStatus::Failed(cause(&self.worker.redactor, error))
            }
            _ => return,
        };
        self.stop.get_or_init(|| status);
    }

    /// The files of a commit.
    pub(super) fn source(&self, commit: &Sha) -> impl Source + use<'_, 'a> {
        Watched { files: self.forge.source(commit), guard: self }
    }
}

#[async_trait]
impl Model for Guard<'_> {
    fn profile(&self) -> &Profile {
        self.worker.model.profile()
    }

    async fn complete(&self, request: &Request) -> (Result<Completion, ModelError>, Spend) {
        if self.last_call_at.is_some_and(|at| at <= self.worker.clock.now()) {
            self.stop.get_or_init(|| RunStatus::OutOfTime);
        }
        // A store that cannot be read could not keep the answer either.
        let stale = match self.worker.wanted(self.work).await {
            Ok(subject) => subject.is_none().then(|| "the review was superseded".to_owned()),
            Err(error) => Some(cause(&self.worker.redactor, &error)),
        };
        if let Some(why) = stale {
            self.stop.get_or_init(|| RunStatus::Failed(why));
        }
        if self.stop.get().is_some() {
            let message = "the attempt was stopped".to_owned();
            return (Err(ModelError { kind: ErrorKind::Stopped, message }), Spend::default());
        }
        let (answer, spend) = self.worker.model.complete(request).await;
        *self.spend.lock().unwrap_or_else(PoisonError::into_inner) += spend;
        (answer, spend)
    }
}

/// Files whose failures are looked into, so that an expired token or a rate limit leads to another
/// attempt and not to a poorer review.
struct Watched<'a> {
    files: Arc<dyn Source>,
    guard: &'a Guard<'a>,
}

#[async_trait]
impl Source for Watched<'_> {
    async fn read(&self, path: &RepoPath) -> Result<Option<String>, SourceError> {
        let result = self.files.read(path).await;
        // A source's error is only words. Another request with the same token tells its kind.
        let Guard { forge, work, stop, .. } = self.guard;
        if matches!(result, Err(SourceError::Unavailable(_)))
            && stop.get().is_none()
            && let Err(error) = forge.pull_request(PullNumber(work.pull.number)).await
        {
            self.guard.stop_if_curable(&error);
        }
        result
    }
}
