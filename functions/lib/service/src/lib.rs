//! Builds the service's handlers, with each repository's own settings.
//!
//! A handler knows one set of settings. Where the operator has overridden some, there is one handler
//! for each set, and a message goes to that of its repository.

mod by_repository;
mod overrides;

use std::sync::Arc;

use nitless_bot::{Control, ControlSettings, LimitSettings, Platform, TriggerSettings, Worker};
use nitless_engine::ReviewSettings;
use nitless_events::{About, Event, Work};
use nitless_forge::{Account, Host};
use nitless_models::{ConnectError, ModelConfig, Waiting};
use nitless_settings::{Group, Problems, Sources};

pub use self::by_repository::ByRepository;
pub use self::overrides::{OverrideSettings, sources_by_repository};

/// Control's settings.
pub fn control_settings(
    sources: &Sources,
    problems: &mut Problems,
) -> Option<ByRepository<ControlSettings>> {
    let read = |sources: &_, problems: &mut _| Some(ControlSettings::read(sources, problems));
    sources_by_repository(sources, problems).read(read, problems)
}

impl ByRepository<ControlSettings> {
    /// Control, as each repository has it.
    pub fn start(self, account: &Arc<dyn Account>, platform: &Platform) -> ByRepository<Control> {
        self.map(|settings| Control {
            settings,
            account: Arc::clone(account),
            platform: platform.clone(),
        })
    }
}

impl ByRepository<Control> {
    /// The handler of an event. One that names no pull request only leads to others that do.
    pub fn of_event(&self, event: &Event) -> &Control {
        match &event.about {
            About::Pull { pull, .. } | About::MergeGroup { pull, .. } => {
                self.of(&pull.repository())
            }
            _ => self.general(),
        }
    }
}

/// A worker's settings, once they have been checked.
pub struct Plan {
    settings: ReviewSettings,
    limits: LimitSettings,
    is_paused: bool,
    model: ModelConfig,
}

impl Plan {
    /// Reads them for each repository.
    pub fn read(sources: &Sources, problems: &mut Problems) -> Option<ByRepository<Self>> {
        let read = |sources: &_, problems: &mut _| {
            let plan = Self {
                settings: Group::read(sources, problems),
                limits: Group::read(sources, problems),
                is_paused: TriggerSettings::read(sources, problems).paused,
                model: ModelConfig::read(sources, problems)?,
            };
            if let Some(Err(unpriced)) = plan.model.profile().map(|it| plan.limits.check_prices(it))
            {
                Problems::add_all(problems, unpriced, "");
            }
            Some(plan)
        };
        sources_by_repository(sources, problems).read(read, problems)
    }

    /// The models that it asks.
    pub fn model(&self) -> &ModelConfig {
        &self.model
    }
}

impl ByRepository<Plan> {
    /// The worker, as each repository has it.
    pub async fn start(
        self,
        host: &Arc<dyn Host>,
        platform: &Platform,
    ) -> Result<ByRepository<Worker>, ConnectError> {
        let (mut workers, mut warned) = (Vec::new(), Vec::new());
        for (pattern, Plan { settings, limits, is_paused, model }) in self.0 {
            for warning in model.warnings() {
                if !warned.contains(warning) {
                    tracing::warn!("{warning}");
                    warned.push(warning.clone());
                }
            }
            let model = model.connect(Waiting::ByCaller).await?;
            // Only now is a model known whose name its server had to tell.
            limits.check_prices(model.profile())?;
            let (host, platform) = (Arc::clone(host), platform.clone());
            workers.push((pattern, Worker { settings, limits, is_paused, host, model, platform }));
        }
        Ok(ByRepository(workers))
    }
}

impl ByRepository<Worker> {
    /// The handler of a piece of work.
    pub fn of_work(&self, work: &Work) -> &Worker {
        self.of(&work.pull.repository())
    }
}
