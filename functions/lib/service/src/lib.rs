//! Builds the service's handlers, with each repository's own settings.
//!
//! A handler knows one set of settings. Where the operator has overridden some, there is one handler
//! for each set, and a message goes to that of its repository.

mod by_repository;
pub mod groups;
mod models;
mod overrides;
mod renames;

use std::sync::Arc;

use jiff::Timestamp;
use nitless_bot::{
    Control, ControlSettings, Error, LimitSettings, Platform, TriggerSettings, Worker,
};
use nitless_engine::ReviewSettings;
use nitless_events::{About, Event, Job, Work};
use nitless_forge::{Account, Host};
use nitless_models::{ConnectError, ModelConfig, Waiting};
use nitless_settings::{Group, Problems, Sources};

pub use self::by_repository::ByRepository;
pub use self::models::Models;
pub use self::overrides::sources_by_repository;

/// Reads the settings of control, the part of the service that handles events, for each repository pattern. `None` if
/// `problems` holds any mistake afterwards.
pub fn control_settings(
    sources: &Sources,
    problems: &mut Problems,
) -> Option<ByRepository<ControlSettings>> {
    let read = |sources: &_, problems: &mut _| Some(ControlSettings::read(sources, problems));
    sources_by_repository(sources, problems).read(read, problems)
}

impl ByRepository<ControlSettings> {
    /// Builds one [`Control`] event handler for the general settings, and one for each repository pattern.
    pub fn start(self, account: &Arc<dyn Account>, platform: &Platform) -> ByRepository<Control> {
        self.map(|settings| Control {
            settings,
            account: Arc::clone(account),
            platform: platform.clone(),
        })
    }
}

impl ByRepository<Control> {
    /// Handles an event with its repository's settings. An event that names no pull request gets the general settings,
    /// since it only leads to other events that do name one.
    pub async fn handle(&self, event: &Event) -> Result<(), Error> {
        // `Deliveries` is the only event that comes every few minutes, so it serves as a timer.
        if event.about == About::Deliveries {
            self.learn_names().await?;
        }
        let (About::Pull { pull, .. } | About::MergeGroup { pull, .. }) = &event.about else {
            return self.general().handle(event).await;
        };
        let store = &*self.general().platform.store;
        let found = self.override_name(store, pull.repository_id, pull.repository()).await?;
        found.save(store).await?;
        self.of(&found.name).handle(event).await
    }
}

/// The checked settings of a worker, which is the part of the service that runs reviews and calls the models.
pub struct WorkerSettings {
    settings: ReviewSettings,
    limits: LimitSettings,
    is_paused: bool,
    model: ModelConfig,
}

impl WorkerSettings {
    /// Reads the worker's settings for each repository pattern. `None` if `problems` holds any mistake afterwards.
    pub fn read(sources: &Sources, problems: &mut Problems) -> Option<ByRepository<Self>> {
        let read = |sources: &Sources, problems: &mut Problems| {
            let worker = Self {
                settings: Group::read(sources, problems),
                limits: Group::read(sources, problems),
                is_paused: TriggerSettings::read(sources, problems).paused,
                model: ModelConfig::read(sources, problems)?,
            };
            if let Some(profile) = worker.model.profile()
                && let Err(unpriced) = worker.limits.check_prices(profile)
            {
                problems.add_all(unpriced, "");
            }
            Some(worker)
        };
        sources_by_repository(sources, problems).read(read, problems)
    }

    /// The settings of the models that the worker calls.
    pub fn model(&self) -> &ModelConfig {
        &self.model
    }
}

impl ByRepository<WorkerSettings> {
    /// Connects to the models, and builds a worker for each set of settings.
    pub async fn start(
        self,
        host: &Arc<dyn Host>,
        platform: &Platform,
    ) -> Result<Workers, ConnectError> {
        let (mut workers, mut warned) = (Vec::new(), Vec::new());
        let models = Models::of(&self);
        let groups: Vec<_> = self.iter().map(|(_, worker)| self.model_group(worker)).collect();
        for ((pattern, own), model_group) in self.values.into_iter().zip(groups) {
            let WorkerSettings { settings, limits, is_paused, model } = own;
            for warning in model.warnings() {
                if !warned.contains(warning) {
                    tracing::warn!("{warning}");
                    warned.push(warning.clone());
                }
            }
            let model = model.connect(Waiting::ByCaller).await?;
            // Prices are checked again, since some models get their name from the server.
            limits.check_prices(model.profile())?;
            let (host, platform) = (Arc::clone(host), platform.clone());
            let worker = Worker { settings, limits, is_paused, host, model, model_group, platform };
            workers.push((pattern, worker));
        }
        let by_repository = ByRepository { values: workers, with_server: self.with_server };
        Ok(Workers { by_repository, models })
    }

    /// Names the group of workers that use the same models and API keys as `worker`, and so share a rate limit. The
    /// name is the first repository pattern with those models and keys, or `None` if the general settings have them.
    fn model_group(&self, worker: &WorkerSettings) -> Option<String> {
        let own = worker.model.each();
        let has_same_models = |other: &WorkerSettings| {
            let other = other.model.each();
            own.len() == other.len() && own.iter().zip(&other).all(|(a, b)| a.1.is_same_model(&b.1))
        };
        let (pattern, _) = self.iter().find(|(_, other)| has_same_models(other))?;
        (!pattern.is_empty()).then(|| pattern.to_owned())
    }
}

/// Handles the work queue. It has one worker for each pattern of repositories in `REVIEW_OVERRIDES`, and one for all
/// other repositories.
pub struct Workers {
    by_repository: ByRepository<Worker>,
    models: Models,
}

impl Workers {
    /// The worker for a repository that has no settings of its own.
    pub fn general(&self) -> &Worker {
        self.by_repository.general()
    }

    /// Handles a message from the work queue. Work that is unfinished at `deadline`, if there is one, is left to
    /// another attempt.
    pub async fn handle_job(&self, job: &Job, deadline: Option<Timestamp>) -> Result<(), Error> {
        match job {
            Job::Work(work) => self.handle(work, deadline).await,
            Job::Probe(probe) => self.general().probe(probe, self.models.check()).await,
        }
    }

    /// Handles one piece of work on a pull request, such as a review, with its repository's settings. Work that is
    /// unfinished at `deadline`, if there is one, is left to another attempt.
    pub async fn handle(&self, work: &Work, deadline: Option<Timestamp>) -> Result<(), Error> {
        let store = &*self.general().platform.store;
        let (id, name) = (work.pull.repository_id, work.pull.repository());
        let found = self.by_repository.override_name(store, id, name).await?;
        self.by_repository.of(&found.name).handle(work, deadline).await
    }
}
