//! Checks the model settings, and builds a [`Model`] from them.

mod ollama;
mod preview;
mod resolve;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use nitless_core::{Model, ModelError, Profile};
use nitless_settings::{BaseUrl, Group, Problems, Secret, Sources};

pub use self::preview::PreviewModel;
use self::resolve::{ConfiguredModel, SharedSettings};
use crate::budget::Budget;
use crate::client::{Client, ResolvedModel};
use crate::endpoint::{Endpoint, EndpointSettings, is_loopback};
use crate::provider::Provider;
use crate::router::{ModelRouter, Roles, RoutedModel};
use crate::runner::{CallRunner, Waiting};
use crate::server::{Credentials, Server, aws};
use crate::{ExtraModelSettings, ModelSettings};

/// The most model names that an error message lists.
const MAX_MODELS_NAMED: usize = 10;
const EFFORT_SETTINGS: [&str; 2] = ["AI_REASONING_EFFORT", "AI_REASONING_EFFORT_CONCISE"];

/// The checked settings of every language model that the operator has configured.
#[derive(Debug, Clone)]
pub struct ModelConfig {
    shared: SharedSettings,
    models: Roles<ConfiguredModel>,
    /// The combined token limits and prices of all configured models. `None` while the name of the reviewing model is
    /// unknown, because the server has yet to be asked for it.
    profile: Option<Profile>,
    warnings: Vec<String>,
}

/// Why connecting to the models failed.
#[derive(Debug, thiserror::Error)]
pub enum ConnectError {
    /// The model settings do not match what the model's server offers.
    #[error(transparent)]
    Settings(#[from] Problems),
    /// A request to the model's server failed.
    #[error(transparent)]
    Server(#[from] ModelError),
}

impl ConnectError {
    /// The error's message on one line. Several mistakes in the settings are joined by semicolons.
    pub fn on_one_line(&self) -> String {
        match self {
            Self::Server(error) => error.to_string(),
            Self::Settings(problems) => {
                let all: Vec<_> =
                    problems.iter().map(|(name, why)| format!("{name} {why}")).collect();
                all.join("; ")
            }
        }
    }
}

impl ModelConfig {
    /// Reads and checks the models' settings, and records mistakes in `problems`. Use the result only if
    /// [`Problems::check`] passes. `None` if the settings give no valid server for the reviewing model.
    pub fn read(sources: &Sources, problems: &mut Problems) -> Option<Self> {
        let mut settings = ModelSettings::read(sources, problems);
        let aws_region = ["AWS_REGION", "AWS_DEFAULT_REGION"].iter().find_map(|it| sources.get(it));
        settings.region = settings.region.or(aws_region.map(|(region, _)| region.to_owned()));
        let credentials =
            Credentials { aws: aws::read_keys(sources), aicore: Group::read(sources, problems) };
        let is_reasoning_enabled = settings.reasoning_enabled == Some(true);
        let is_effort_set =
            is_reasoning_enabled || EFFORT_SETTINGS.iter().any(|name| sources.get(name).is_some());
        let budget = Budget::read(sources, problems);
        let main = settings.endpoint();
        let shared = SharedSettings { settings, budget, credentials, is_effort_set };
        let extra = ExtraModelSettings::read(sources, problems);

        let mut warnings = Vec::new();
        let reviewer = shared.configure(&main, &mut warnings, problems)?;
        let mut specialists = Vec::new();
        for name in &extra.specialists {
            let endpoint = EndpointSettings { model: Some(name.clone()), ..main.clone() };
            specialists.extend(shared.configure(&endpoint, &mut warnings, problems));
        }
        let [concise, verifier, fallback] = extra.endpoints().map(|mut own| {
            if !own.has_server() && own.key.is_none() && own.model.is_none() {
                return None;
            }
            problems.require(&own.setting("MODEL"), own.model.as_ref())?;
            // A model with no server of its own is on the main model's server.
            if !own.has_server() {
                let key = own.key.or(main.key.clone());
                own = EndpointSettings { model: own.model, key, ..main.clone() };
            }
            shared.configure(&own, &mut warnings, problems)
        });
        let models = Roles { reviewer, concise, verifier, fallback, specialists };
        let profiles =
            models.try_map(|model| model.resolved.as_ref().map(|it| &it.profile).ok_or(()));
        let profile = profiles.ok().map(|profiles| profiles.combined());

        let has_effort = |model: &ResolvedModel| model.parameters.efforts.main.is_some();
        let sends_effort = is_reasoning_enabled
            || models.all().any(|model| model.resolved.as_ref().is_some_and(has_effort));
        for name in EFFORT_SETTINGS {
            if !sends_effort && sources.get(name).is_some() {
                warnings.push(format!("{name} has no effect unless AI_REASONING_ENABLED is true"));
            }
        }
        let mut seen = HashSet::new();
        warnings.retain(|warning| seen.insert(warning.clone()));
        Some(Self { shared, models, profile, warnings })
    }

    /// Whether the settings name a provider or a server for the reviewing model.
    pub fn is_chosen(sources: &Sources) -> bool {
        ["AI_PROVIDER", "AI_BASE_URL"].iter().any(|name| sources.get(name).is_some())
    }

    /// Warnings about settings that are valid, but probably mistakes.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// Each model's role, such as `Verifier`, with a line that gives its name, server and protocol.
    pub fn servers(&self) -> Vec<(&'static str, String)> {
        self.models.with_role_names().map(|(role, model)| (role, model.to_string())).collect()
    }

    /// Each model's role, such as `Verifier`, with a configuration that has only that model, and so no fallback.
    pub fn each(&self) -> Vec<(&'static str, Self)> {
        let alone = |model: &ConfiguredModel| Self {
            models: Roles {
                reviewer: model.clone(),
                concise: None,
                verifier: None,
                fallback: None,
                specialists: Vec::new(),
            },
            profile: model.resolved.as_ref().map(|resolved| resolved.profile.clone()),
            ..self.clone()
        };
        self.models.with_role_names().map(|(role, model)| (role, alone(model))).collect()
    }

    /// Whether two configurations review with the same model on the same server, with the same API key.
    pub fn is_same_model(&self, other: &Self) -> bool {
        let [own, other] = [self, other].map(|config| {
            let model = &config.models.reviewer;
            let keys = [&model.endpoint.key, &config.shared.credentials.aicore.client_secret];
            let keys = keys.map(|it| it.as_ref().map(Secret::expose));
            (model.to_string(), &model.endpoint.root, keys)
        });
        own == other
    }

    /// The root URL of the API of the model that reviews.
    pub fn root(&self) -> &BaseUrl {
        &self.models.reviewer.endpoint.root
    }

    /// Each model's API key and SAP AI Core's client secret, with the address that each is sent to. AWS credentials are
    /// not included.
    pub fn keys(&self) -> Vec<(&Secret, &BaseUrl)> {
        let aicore = &self.shared.credentials.aicore;
        let endpoints = self.models.all().map(|model| &model.endpoint);
        let keys = endpoints.filter_map(|it| Some((it.key.as_ref()?, &it.root)));
        keys.chain(aicore.client_secret.as_ref().zip(aicore.auth_url.as_ref())).collect()
    }

    /// Whether any model's server has a loopback address.
    pub fn is_on_loopback(&self) -> bool {
        self.models.all().any(|model| is_loopback(model.endpoint.root.url()))
    }

    /// Whether any model runs on the user's own Ollama server, which [`Self::connect`] will ask for its limits.
    pub fn asks_ollama(&self) -> bool {
        self.models.all().any(|model| model.endpoint.is_own_ollama())
    }

    /// Whether any model is called with AWS credentials, and not with a key.
    pub fn needs_aws(&self) -> bool {
        let mut endpoints = self.models.all().map(|model| &model.endpoint);
        endpoints.any(|it| it.provider == Some(Provider::Bedrock) && it.key.is_none())
    }

    /// The combined token limits and prices of all configured models. `None` while the name of the reviewing model is
    /// unknown, because the server has yet to be asked for it.
    pub fn profile(&self) -> Option<&Profile> {
        self.profile.as_ref()
    }

    /// Builds the [`Model`] that callers use. A server is contacted only to learn the model's name if `AI_MODEL` is
    /// unset, and to learn how Ollama runs the model.
    ///
    /// The cap on concurrent calls belongs to the result, so a process connects once and shares it.
    pub async fn connect(&self, waiting: Waiting) -> Result<Arc<dyn Model>, ConnectError> {
        let mut warnings = Vec::new();
        let model = Box::pin(self.build_model(waiting, &mut warnings)).await;
        for warning in warnings {
            tracing::warn!("{warning}");
        }
        model
    }

    /// Builds the [`Model`], and adds to `warnings` what the operator should know about the servers' answers.
    async fn build_model(
        &self,
        waiting: Waiting,
        warnings: &mut Vec<String>,
    ) -> Result<Arc<dyn Model>, ConnectError> {
        let SharedSettings { settings, credentials, .. } = &self.shared;
        let shared_runner = CallRunner::new(settings, waiting);
        // A server with a cap of its own, such as an Ollama, gets a runner of its own.
        let mut own_runners = HashMap::new();
        let mut server = |endpoint: &Endpoint| {
            let cap = settings.concurrency(Some(endpoint));
            let runner = if cap == settings.concurrency(None) {
                &shared_runner
            } else {
                &*own_runners
                    .entry(endpoint.origin())
                    .or_insert_with(|| shared_runner.with_own_cap(cap))
            };
            Server::new(endpoint.clone(), settings, credentials, runner)
        };
        // These are on the heap, to keep the futures of the callers small.
        let mut models = Box::new(self.models.clone());
        for ConfiguredModel { endpoint, resolved } in models.all_mut() {
            if resolved.is_none() {
                *resolved = Some(self.discover(&server(endpoint)?, warnings).await?);
            }
            if endpoint.is_own_ollama()
                && let Some(resolved) = resolved
            {
                Box::pin(self.shared.fit_to_ollama(&server(endpoint)?, resolved, warnings)).await?;
            }
        }
        let routed = models.try_map(|ConfiguredModel { endpoint, resolved }| {
            let resolved = resolved.clone().expect("every model has a name by now");
            server(endpoint).map(|it| RoutedModel::new(Client::new(it, resolved, settings.streams)))
        })?;
        Ok(Arc::new(ModelRouter::new(routed)))
    }

    /// Finds the model to use when `AI_MODEL` is unset, by listing the server's models. Fails unless there is exactly
    /// one.
    async fn discover(
        &self,
        server: &Server,
        warnings: &mut Vec<String>,
    ) -> Result<ResolvedModel, ConnectError> {
        let models = server.list_models().await.map_err(|error| ModelError {
            message: format!("AI_MODEL is unset, and listing the server's models failed: {error}"),
            ..error
        })?;
        let mut problems = Problems::default();
        let resolved = if let [only] = models.as_slice() {
            Some(self.shared.resolve(only, &server.endpoint, None, warnings, &mut problems))
        } else {
            let count = models.len();
            let names = &models[..count.min(MAX_MODELS_NAMED)];
            let why = format!("is required, since the server lists {count} models: {names:?}");
            problems.add("AI_MODEL", why);
            None
        };
        Ok(problems.finish(resolved)?)
    }
}

/// Adds to `own` the settings of `base` that it lacks.
///
/// If `own` names a model server, the code under review must go there and nowhere else. So `own` then inherits no other
/// server, for any of its models, and no key that was meant for another server.
pub fn inherit_settings(own: Sources, base: &Sources) -> Sources {
    const EXTRA_MODELS: [&str; 4] =
        ["AI_CONCISE_", "AI_VERIFIER_", "AI_FALLBACK_", "AI_SPECIALIST_"];
    const SUFFIXES: [&str; 5] = ["PROVIDER", "BASE_URL", "API_KEY", "PROTOCOL", "BILL_TO"];
    let is_set = |name: &str| own.get(name).is_some();
    let has_server =
        |prefix: &str| is_set(&format!("{prefix}PROVIDER")) || is_set(&format!("{prefix}BASE_URL"));
    let has_tenant = is_set("AICORE_API_URL") || is_set("AICORE_AUTH_URL");
    let moves_main_model = has_server("AI_") || has_tenant || is_set("AI_REGION");
    let is_replaced = |name: &str| {
        let is_of = |prefix| name.strip_prefix(prefix).is_some_and(|end| SUFFIXES.contains(&end));
        let is_of_replaced_server = |prefix| is_of(prefix) && has_server(prefix);
        let is_of_extra_model = EXTRA_MODELS.iter().any(|prefix| name.starts_with(prefix));
        EXTRA_MODELS.into_iter().chain(["AI_"]).any(is_of_replaced_server)
            || (moves_main_model && is_of_extra_model)
            || (has_tenant && name == "AICORE_CLIENT_SECRET")
    };
    let mut inherited = Sources::default();
    for (name, origin) in base.names().filter(|(name, _)| !is_replaced(name)) {
        inherited = inherited.then(origin.clone(), base.get(name).map(|(value, _)| (name, value)));
    }
    own.over(&inherited)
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
    fn a_likely_mistake_gets_one_warning() {
        const LISTED: (&str, &str) = ("AI_MODELS", "m: {}");
        assert_eq!(read(&[("AI_API_KEY", "k"), LISTED]).warnings(), [""; 0]);
        assert!(read(&[]).warnings()[0].contains("`m` is not a model that Nitless knows"));
        for (values, expected) in [
            (&[("AI_MODELS", "{other: {seed: 1}}")][..], "`m` is not a model"),
            (&[("AI_MODEL", "claude-opus-9")], "no price for `claude-opus-9`"),
            (&[("AI_REASONING_EFFORT", "high")], "AI_REASONING_EFFORT has no effect"),
            (&[("AI_BASE_URL", "http://vllm/v1"), ("AI_API_KEY", "k")], "unencrypted"),
            (&[("AI_PROTOCOL", "messages"), ("AI_MODELS", "m: {seed: 1}")], "and the seed"),
            (&[("REVIEW_MAX_INPUT_TOKENS", "500000")], "only 128000"),
        ] {
            let warnings = read(&[values, &[LISTED]].concat()).warnings;
            assert!(matches!(&warnings[..], [only] if only.contains(expected)), "{warnings:?}");
        }
    }

    #[test]
    fn the_operators_settings_override_a_known_models_defaults() {
        let own = ("AI_BASE_URL", "https://api.anthropic.com");
        let priced = ("AI_MODELS", "claude-opus-5: {input-per-1m: 1, output-per-1m: 2}");
        for (values, input_price, reasons) in [
            (&[own][..], Some(5.0), true),
            (&[own, priced], Some(1.0), true),
            (&[own, ("AI_REASONING_ENABLED", "false")], Some(5.0), false),
            (&[own, ("AI_MODELS", "claude-opus-5: {temperature: 0}")], Some(5.0), false),
            (&[], None, true),
        ] {
            let config =
                read(&[values, &[("AI_MODEL", "claude-opus-5"), ("AI_API_KEY", "k")]].concat());
            let ResolvedModel { profile, parameters, .. } =
                config.models.reviewer.resolved.unwrap();
            let found = (profile.price.map(|it| it.input), parameters.efforts.main.is_some());
            assert_eq!((found, config.warnings.len()), ((input_price, reasons), 0), "{values:?}");
        }
    }

    #[test]
    fn a_prompt_fits_every_model_that_may_get_it() {
        let small = ("AI_MODELS", "small: {context-tokens: 8192}");
        for (role, main, concise) in
            [("AI_VERIFIER_MODEL", 35_827, 5_529), ("AI_FALLBACK_MODEL", 5_529, 5_529)]
        {
            let profile = read(&[(role, "small"), small]).profile.unwrap();
            let sizes = [profile.main, profile.concise].map(|lane| lane.prompt_tokens.or_max());
            assert_eq!(sizes, [main, concise]);
        }
    }

    #[test]
    fn settings_that_name_a_server_inherit_no_other_and_no_key() {
        let sources = |names: &[&str]| {
            Sources::default().then(Origin::Environment, names.iter().map(|name| (*name, "x")))
        };
        let base = ["AI_API_KEY", "AI_FALLBACK_API_KEY", "AI_FALLBACK_MODEL", "AI_PROVIDER"];
        for (own, inherited) in [
            ("AI_MODEL", &base[..]),
            ("AI_FALLBACK_BASE_URL", &["AI_API_KEY", "AI_FALLBACK_MODEL", "AI_PROVIDER"]),
            ("AI_BASE_URL", &[]),
            ("AI_REGION", &["AI_API_KEY", "AI_PROVIDER"]),
            ("AICORE_API_URL", &["AI_API_KEY", "AI_PROVIDER"]),
        ] {
            let all = inherit_settings(sources(&[own]), &sources(&base));
            assert_eq!(
                base.into_iter().filter(|it| all.get(it).is_some()).collect::<Vec<_>>(),
                inherited
            );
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
    fn only_settings_that_affect_the_answer_change_the_fingerprint() {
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
