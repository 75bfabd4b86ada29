//! Tries each model of a deployment once, for `nitless doctor`.

use nitless_engine::tasks::probe::{ModelCheck, ProbeError, ToolUse, probe};
use nitless_models::{ConnectError, ModelConfig, Waiting};

use crate::{ByRepository, WorkerSettings};

/// Every distinct model in the settings, for any purpose or repository, each with the name to show for it.
pub struct Models(Vec<(String, ModelConfig)>);

impl Models {
    /// Collects the models that these settings use.
    pub fn of(settings: &ByRepository<WorkerSettings>) -> Self {
        let mut all: Vec<(String, ModelConfig)> = Vec::new();
        for (pattern, own) in settings.iter() {
            let whose = if pattern.is_empty() { String::new() } else { format!(" for {pattern}") };
            for (role, model) in own.model().each() {
                if !all.iter().any(|(_, earlier)| earlier.is_same_model(&model)) {
                    let name = format!("{}{whose}, {},", role.to_lowercase(), model.servers()[0].1);
                    all.push((name, model));
                }
            }
        }
        Self(all)
    }

    /// Sends a test call to each model and returns the results. It goes one by one, since a small server takes one call
    /// at a time.
    pub async fn check(&self) -> Vec<ModelCheck> {
        let mut checks = Vec::new();
        for (name, model) in &self.0 {
            checks.push(ModelCheck { name: name.clone(), result: try_model(model).await });
        }
        checks
    }
}

async fn try_model(model: &ModelConfig) -> Result<ToolUse, ProbeError> {
    match model.connect(Waiting::ByCaller).await {
        Ok(model) => probe(&*model).await,
        Err(ConnectError::Server(error)) => Err(error.into()),
        Err(error @ ConnectError::Settings(_)) => Err(ProbeError::Settings(error.on_one_line())),
    }
}
