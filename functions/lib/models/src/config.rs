//! From settings to a model that can be asked.

use std::sync::Arc;
use std::time::Duration;

use nitless_engine::Model;
use nitless_engine::model::{Manners, ModelError, Profile};
use nitless_settings::{Group, Problems, Sources};

use crate::ModelSettings;
use crate::budget::{Budget, Lanes};
use crate::calls::{Calls, Waiting};
use crate::chat::{Chat, Parameters, Server};
use crate::provider::Endpoint;
use crate::settings::Effort;
use crate::transport::Transport;
use crate::tuning::Tuning;

/// How many of a server's models a message names.
const MODELS_NAMED: usize = 10;

/// Model settings that have been checked.
#[derive(Debug, Clone)]
pub struct ModelConfig {
    settings: ModelSettings,
    endpoint: Endpoint,
    budget: Budget,
    /// Absent while the model's name is still to be asked of the server.
    chosen: Option<Chosen>,
    warnings: Vec<String>,
}

/// What follows once the model's name is known.
#[derive(Debug, Clone)]
struct Chosen {
    profile: Profile,
    parameters: Parameters,
}

/// Why no model could be had.
#[derive(Debug, thiserror::Error)]
pub enum ConnectError {
    /// The settings do not suit what the server offers.
    #[error(transparent)]
    Settings(#[from] Problems),
    /// The server could not be asked.
    #[error(transparent)]
    Server(#[from] ModelError),
}

impl ModelConfig {
    /// Reads and checks the model's settings. The result is only meaningful once
    /// [`Problems::check`] has passed.
    pub fn read(sources: &Sources, problems: &mut Problems) -> Option<Self> {
        let settings = ModelSettings::read(sources, problems);
        let budget = Budget::read(sources, problems);
        let endpoint = Endpoint::read(&settings, problems)?;

        let mut warnings = Vec::new();
        if endpoint.key.is_some() && !endpoint.is_encrypted() && !endpoint.is_loopback() {
            warnings.push(format!("AI_API_KEY travels unencrypted to {}", endpoint.origin()));
        }
        for name in ["AI_REASONING_EFFORT", "AI_REASONING_EFFORT_CONCISE"] {
            if !settings.reasoning_enabled && sources.get(name).is_some() {
                warnings.push(format!("{name} has no effect while AI_REASONING_ENABLED is false"));
            }
        }

        let mut config = Self { settings, endpoint, budget, chosen: None, warnings };
        if let Some(model) = config.settings.model.clone() {
            config.warnings.extend(config.warnings_for(&model));
            config.chosen = Some(config.choose(model, problems));
        }
        Some(config)
    }

    /// What is allowed, but probably not meant.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// Where code is sent, and which provider is taken to be there.
    pub fn server(&self) -> String {
        let provider = self.endpoint.provider.map(|provider| provider.to_string());
        format!(
            "{} ({})",
            self.endpoint.origin(),
            provider.as_deref().unwrap_or("OpenAI-compatible")
        )
    }

    /// The model's limits and prices, unless its name is still to be asked of the server.
    pub fn profile(&self) -> Option<&Profile> {
        self.chosen.as_ref().map(|chosen| &chosen.profile)
    }

    /// Gives the model. The server is contacted only if `AI_MODEL` is unset, to learn the name.
    ///
    /// The cap on concurrent calls belongs to the result, so a process connects once and shares it.
    pub async fn connect(&self, waiting: Waiting) -> Result<Arc<dyn Model>, ConnectError> {
        let calls = Calls::new(&self.settings, waiting);
        let transport = Transport::new(&self.endpoint, self.settings.silence)
            .map_err(|failure| calls.report(&failure))?;
        let server = Server { endpoint: self.endpoint.clone(), transport, calls };
        let Chosen { profile, parameters } = match &self.chosen {
            Some(chosen) => chosen.clone(),
            None => self.discover(&server).await?,
        };
        Ok(Arc::new(Chat::new(server, profile, parameters)))
    }

    async fn discover(&self, server: &Server) -> Result<Chosen, ConnectError> {
        let models = server.models().await.map_err(|error| ModelError {
            message: format!("AI_MODEL is unset, and listing the server's models failed: {error}"),
            ..error
        })?;
        let mut problems = Problems::default();
        let chosen = if let [only] = models.as_slice() {
            for warning in self.warnings_for(only) {
                tracing::warn!("{warning}");
            }
            Some(self.choose(only.clone(), &mut problems))
        } else {
            let (count, named) = (models.len(), &models[..models.len().min(MODELS_NAMED)]);
            let why = format!("is required, since the server lists {count} models: {named:?}");
            problems.add("AI_MODEL", why);
            None
        };
        Ok(problems.finish(chosen)?)
    }

    fn entry(&self, model: &str) -> Option<&Tuning> {
        self.settings.tunings.as_ref()?.get(model)
    }

    fn warnings_for(&self, model: &str) -> Vec<String> {
        let entry = self.entry(model);
        let unlisted = (self.settings.tunings.is_some() && entry.is_none())
            .then(|| format!("AI_MODELS has no entry for `{model}`, so none of it applies"));
        let tuning = entry.cloned().unwrap_or_default();
        let assumed = self.endpoint.assumed_context().filter(|_| tuning.context_tokens.is_none());
        let assumed = assumed.map(|tokens| {
            format!(
                "Ollama's context is taken to be {tokens} tokens; set OLLAMA_CONTEXT_LENGTH on the \
                 server, and the same context-tokens for `{model}` in AI_MODELS"
            )
        });
        [unlisted, assumed, self.budget.warning(&tuning)].into_iter().flatten().collect()
    }

    fn choose(&self, name: String, problems: &mut Problems) -> Chosen {
        let mut tuning = self.entry(&name).cloned().unwrap_or_default();
        tuning.context_tokens = tuning.context_tokens.or(self.endpoint.assumed_context());
        let sizes = self.budget.fit(&tuning, problems);

        let ModelSettings { reasoning_enabled, effort, concise_effort, .. } = self.settings;
        let parameters = Parameters {
            sampling: tuning.sampling(),
            output_caps: sizes.output_caps,
            efforts: Lanes {
                main: reasoning_enabled.then_some(effort),
                concise: reasoning_enabled
                    .then_some(concise_effort.unwrap_or(effort.min(Effort::Low))),
            },
        };
        let (origin, path) = (self.endpoint.origin(), self.endpoint.root.url().path());
        let profile = Profile {
            fingerprint: format!("{origin}{path} {name} {parameters:?}"),
            name,
            main: sizes.limits.main,
            concise: sizes.limits.concise,
            price: tuning.price(),
            provider: self.endpoint.provider.map_or("openai".into(), |it| it.to_string()),
            manners: Manners {
                max_concurrent_calls: self.settings.max_concurrent_calls,
                tries: self.settings.attempts,
                first_wait: Duration::from_millis(self.settings.retry_delay_ms.into()),
            },
        };
        Chosen { profile, parameters }
    }
}

#[cfg(test)]
mod tests {
    use nitless_settings::Origin;

    use super::*;

    fn read(values: &[(&str, &str)]) -> ModelConfig {
        let base = [("AI_BASE_URL", "http://127.0.0.1:1/v1"), ("AI_MODEL", "m")];
        let sources =
            Sources::default().then(Origin::Environment, values.iter().copied().chain(base));
        let mut problems = Problems::default();
        let config = ModelConfig::read(&sources, &mut problems);
        problems.finish(config).unwrap()
    }

    #[test]
    fn what_is_probably_not_meant_gets_one_warning() {
        assert_eq!(read(&[("AI_API_KEY", "k")]).warnings(), [""; 0]);
        for (values, expected) in [
            (&[("AI_MODELS", "{other: {seed: 1}}")][..], "no entry for `m`"),
            (&[("AI_REASONING_EFFORT", "high")], "AI_REASONING_EFFORT has no effect"),
            (&[("AI_BASE_URL", "http://vllm/v1"), ("AI_API_KEY", "k")], "unencrypted"),
            (&[("AI_PROVIDER", "ollama")], "OLLAMA_CONTEXT_LENGTH"),
            (&[("REVIEW_MAX_INPUT_TOKENS", "500000")], "only 128000"),
        ] {
            let warnings = read(values).warnings;
            assert!(matches!(&warnings[..], [only] if only.contains(expected)), "{warnings:?}");
        }
    }

    #[test]
    fn prompts_fit_ollamas_default_context_until_a_larger_one_is_declared() {
        let size = |models| {
            let config = read(&[("AI_PROVIDER", "ollama"), ("AI_MODELS", models)]);
            let limits = config.profile().unwrap().main;
            limits.prompt_tokens.or_max() + limits.answer_tokens
        };
        assert!(size("") <= 4096);
        assert!(size("m: {context-tokens: 32768}") > 30_000);
    }

    #[test]
    fn the_fingerprint_follows_what_shapes_an_answer_and_nothing_else() {
        let fingerprint = |setting| read(&[setting]).profile().unwrap().fingerprint.clone();
        let plain = fingerprint(("AI_TIMEOUT", "1s"));
        for same in [
            ("AI_API_KEY", "k"),
            ("AI_BASE_URL", "http://127.0.0.1:1/v1?key=k"),
            ("AI_MODELS", "m: {input-per-1m: 1, output-per-1m: 1}"),
        ] {
            assert_eq!(fingerprint(same), plain);
        }
        for other in [
            ("AI_BASE_URL", "http://127.0.0.1:2/v1"),
            ("AI_MODEL", "n"),
            ("AI_MODELS", "m: {temperature: 0}"),
            ("AI_REASONING_ENABLED", "true"),
            ("REVIEW_CONCISE_MAX_OUTPUT_TOKENS", "100"),
        ] {
            assert_ne!(fingerprint(other), plain);
        }
    }
}
