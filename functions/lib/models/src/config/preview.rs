//! Gives a model's limits and prices for a preview of a review, even if no model is set up or its server is down.

use std::time::Duration;

use async_trait::async_trait;
use nitless_core::Model;
use nitless_core::model::{Completion, ErrorKind, ModelError, Profile, Request, Spend};
use nitless_settings::{Origin, Problems, Sources};
use tokio::time::timeout;

use super::ModelConfig;
use crate::known;
use crate::runner::Waiting;

/// How long a preview waits for the models' servers to report their models' names and limits.
const SERVER_TIMEOUT: Duration = Duration::from_secs(30);
/// The model's name in a preview, if neither `AI_MODEL` nor the server gives one.
const UNKNOWN_MODEL: &str = "an unknown model";
/// The provider that a preview assumes for a model whose maker is unknown. No request is sent to it.
const ANY_PROVIDER: &str = "openai";

/// A model that has limits and prices but answers no request, for `--estimate` and `--explain`.
#[derive(Debug)]
pub struct PreviewModel {
    profile: Profile,
    /// Sentences for the user on what is unknown about the model, and what was assumed in its place.
    pub notes: Vec<String>,
}

impl PreviewModel {
    /// Works out the models' limits and prices. A missing setting or a server that fails is replaced by an assumption.
    /// Fails only if a setting has a wrong value.
    pub async fn new(sources: &Sources) -> Result<Self, Problems> {
        let mut problems = Problems::default();
        let config = ModelConfig::read(sources, &mut problems);
        let missing = problems.take_missing();
        problems.check()?;

        let has_server = config.is_some();
        let cause = match config {
            Some(config) if missing.is_empty() => match Self::from_servers(config).await {
                Ok(model) => return Ok(model),
                Err(why) => format!("A review would fail: {}.", why.trim_end_matches('.')),
            },
            _ if ModelConfig::is_chosen(sources) => {
                format!("Before a review, you must set {}.", missing.join(" and "))
            }
            _ => "No model provider is set up.".into(),
        };
        Self::assumed(sources, has_server, cause)
    }

    /// Asks the servers what a review would ask them before its first model call, with no retry.
    async fn from_servers(mut config: ModelConfig) -> Result<Self, String> {
        config.shared.settings.attempts = 1;
        let mut notes = Vec::new();
        let built = timeout(SERVER_TIMEOUT, config.build_model(Waiting::InCall, &mut notes)).await;
        let model = built.map_err(|_| {
            format!("the model's server did not answer in {} seconds", SERVER_TIMEOUT.as_secs())
        })?;
        let profile = model.map_err(|error| error.on_one_line())?.profile().clone();
        Ok(Self { profile, notes })
    }

    /// Works out the limits and prices from the settings alone. Unless the settings give a server (`has_server`), the
    /// model's maker is taken as its provider. `cause` is a sentence on why something must be assumed.
    fn assumed(sources: &Sources, has_server: bool, cause: String) -> Result<Self, Problems> {
        let name = sources.get("AI_MODEL").map_or(UNKNOWN_MODEL, |(name, _)| name);
        let maker = if has_server { None } else { known::maker(name) };
        let mut assumed = vec![("AI_MODEL", name)];
        if !has_server {
            assumed.push(("AI_PROVIDER", maker.unwrap_or(ANY_PROVIDER)));
        }
        let sources = Sources::default().then(Origin::Environment, assumed).over(sources);
        let mut problems = Problems::default();
        let config = ModelConfig::read(&sources, &mut problems);
        problems.take_missing();
        let profile = problems.finish(config.and_then(|config| config.profile))?;

        let size = match profile.main.prompt_tokens.get() {
            Some(tokens) => format!("up to {tokens} tokens"),
            None => "any size".into(),
        };
        let prices = maker.map(|it| format!(" at the list prices of {it}")).unwrap_or_default();
        let mut notes =
            vec![cause, format!("This assumes {name}{prices}, with prompts of {size}.")];
        if name == UNKNOWN_MODEL {
            notes.push("To use the limits and prices of a certain model, set AI_MODEL.".into());
        }
        Ok(Self { profile, notes })
    }
}

#[async_trait]
impl Model for PreviewModel {
    fn profile(&self) -> &Profile {
        &self.profile
    }

    async fn complete(&self, _: &Request) -> (Result<Completion, ModelError>, Spend) {
        let message = "a preview does not call the model".into();
        (Err(ModelError { kind: ErrorKind::Stopped, message }), Spend::default())
    }
}
