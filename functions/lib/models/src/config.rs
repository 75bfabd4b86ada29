//! From settings to a model that can be asked.

mod ollama;
mod pick;

use std::collections::HashMap;
use std::sync::Arc;

use nitless_core::Model;
use nitless_core::model::{ModelError, Profile};
use nitless_settings::{BaseUrl, Group, Problems, Secret, Sources};

use self::pick::{Common, Pick};
use crate::budget::Budget;
use crate::calls::{Calls, Waiting};
use crate::client::{Chosen, Client};
use crate::provider::{Endpoint, Named, Provider, is_loopback};
use crate::server::{Credentials, Keys, Server};
use crate::team::{Member, Roles, Team};
use crate::{ChoiceSettings, ModelSettings};

/// How many of a server's models a message names.
const MODELS_NAMED: usize = 10;
const EFFORTS: [&str; 2] = ["AI_REASONING_EFFORT", "AI_REASONING_EFFORT_CONCISE"];

/// Model settings that have been checked.
#[derive(Debug, Clone)]
pub struct ModelConfig {
    common: Common,
    picks: Roles<Pick>,
    /// Absent while the reviewer's name is still to be asked of its server.
    profile: Option<Profile>,
    warnings: Vec<String>,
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
    /// Reads and checks the models' settings. The result is only meaningful once
    /// [`Problems::check`] has passed.
    pub fn read(sources: &Sources, problems: &mut Problems) -> Option<Self> {
        let mut settings = ModelSettings::read(sources, problems);
        let of_aws = ["AWS_REGION", "AWS_DEFAULT_REGION"].iter().find_map(|it| sources.get(it));
        settings.region = settings.region.or(of_aws.map(|(region, _)| region.to_owned()));
        let credentials =
            Credentials { aws: Keys::read(sources), aicore: Group::read(sources, problems) };
        let is_effort_set = settings.reasoning_enabled == Some(true)
            || EFFORTS.iter().any(|name| sources.get(name).is_some());
        let budget = Budget::read(sources, problems);
        let common = Common { settings, budget, credentials, is_effort_set };
        let (first, others) = (common.settings.named(), ChoiceSettings::read(sources, problems));

        let mut warnings = Vec::new();
        let reviewer = common.pick(&first, &mut warnings, problems)?;
        let specialist = |model: &String| {
            common.pick(
                &Named { model: Some(model.clone()), ..first.clone() },
                &mut warnings,
                problems,
            )
        };
        let specialists = others.specialists.iter().filter_map(specialist).collect();
        let [concise, verifier, fallback] = others.named().map(|named| {
            if !named.has_server() && named.key.is_none() && named.model.is_none() {
                return None;
            }
            let model = Some(problems.require(&named.setting("MODEL"), named.model.clone())?);
            let beside_first =
                Named { model, key: named.key.clone().or(first.key.clone()), ..first.clone() };
            common.pick(
                if named.has_server() { &named } else { &beside_first },
                &mut warnings,
                problems,
            )
        });
        let picks = Roles { reviewer, concise, verifier, fallback, specialists };
        let profiles = picks.try_map(|pick| pick.chosen.as_ref().map(|it| &it.profile).ok_or(()));
        let profile = profiles.ok().map(|profiles| profiles.joined());

        let reasons = |pick: &Pick| {
            pick.chosen.as_ref().is_some_and(|it| it.parameters.efforts.main.is_some())
        };
        for name in EFFORTS {
            let is_sent =
                common.settings.reasoning_enabled == Some(true) || picks.all().any(reasons);
            if !is_sent && sources.get(name).is_some() {
                warnings.push(format!("{name} has no effect unless AI_REASONING_ENABLED is true"));
            }
        }
        let mut seen = std::collections::HashSet::new();
        warnings.retain(|warning| seen.insert(warning.clone()));
        Some(Self { common, picks, profile, warnings })
    }

    /// What is allowed, but probably not meant.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// Each model's role, with its name, where its prompts are sent and in which protocol.
    pub fn servers(&self) -> Vec<(&'static str, String)> {
        self.picks.named().map(|(role, pick)| (role, pick.to_string())).collect()
    }

    /// Each model by itself, with its role: no other stands beside it or in for it.
    pub fn each(&self) -> Vec<(&'static str, Self)> {
        let alone = |pick: &Pick| Self {
            picks: Roles {
                reviewer: pick.clone(),
                concise: None,
                verifier: None,
                fallback: None,
                specialists: Vec::new(),
            },
            profile: pick.chosen.as_ref().map(|chosen| chosen.profile.clone()),
            ..self.clone()
        };
        self.picks.named().map(|(role, pick)| (role, alone(pick))).collect()
    }

    /// Whether both ask the same reviewer on the same server, with the same key.
    pub fn is_same_model(&self, other: &Self) -> bool {
        let [own, other] = [self, other].map(|config| {
            let (pick, aicore) = (&config.picks.reviewer, &config.common.credentials.aicore);
            let keys = [&pick.endpoint.key, &aicore.client_secret];
            (pick.to_string(), &pick.endpoint.root, keys.map(|it| it.as_ref().map(Secret::expose)))
        });
        own == other
    }

    /// The root of the reviewer's API.
    pub fn root(&self) -> &BaseUrl {
        &self.picks.reviewer.endpoint.root
    }

    /// Each key, with the address that it is sent to.
    pub fn keys(&self) -> Vec<(&Secret, &BaseUrl)> {
        let aicore = &self.common.credentials.aicore;
        let endpoints = self.picks.all().map(|pick| &pick.endpoint);
        let keys = endpoints.filter_map(|it| Some((it.key.as_ref()?, &it.root)));
        keys.chain(aicore.client_secret.as_ref().zip(aicore.auth_url.as_ref())).collect()
    }

    /// Whether a model is on the machine that asks it.
    pub fn is_on_loopback(&self) -> bool {
        self.picks.all().any(|pick| is_loopback(pick.endpoint.root.url()))
    }

    /// Whether a model's limits are still to be asked of an Ollama.
    pub fn asks_ollama(&self) -> bool {
        self.picks.all().any(|pick| pick.endpoint.is_own_ollama())
    }

    /// Whether a model is called with AWS's own credentials.
    pub fn needs_aws(&self) -> bool {
        let mut endpoints = self.picks.all().map(|pick| &pick.endpoint);
        endpoints.any(|it| it.provider == Some(Provider::Bedrock) && it.key.is_none())
    }

    /// The limits and prices to plan with, unless the model's name is still to be asked of the server.
    pub fn profile(&self) -> Option<&Profile> {
        self.profile.as_ref()
    }

    /// Gives the model. A server is contacted only to learn the name if `AI_MODEL` is unset, and to
    /// learn how an Ollama runs the model.
    ///
    /// The cap on concurrent calls belongs to the result, so a process connects once and shares it.
    pub async fn connect(&self, waiting: Waiting) -> Result<Arc<dyn Model>, ConnectError> {
        let Common { settings, credentials, .. } = &self.common;
        let (shared, mut by_server) = (Calls::new(settings, waiting), HashMap::new());
        let mut server = |endpoint: &Endpoint| {
            let calls = match settings.concurrency(Some(endpoint)) {
                cap if cap == settings.concurrency(None) => &shared,
                cap => &*by_server.entry(endpoint.origin()).or_insert_with(|| shared.capped(cap)),
            };
            Server::new(endpoint.clone(), settings, credentials, calls)
        };
        // These are on the heap, to keep the futures of the callers small.
        let mut picks = Box::new(self.picks.clone());
        for Pick { endpoint, chosen } in picks.all_mut() {
            if chosen.is_none() {
                *chosen = Some(self.discover(&server(endpoint)?).await?);
            }
            if let Some(chosen) = chosen.as_mut().filter(|_| endpoint.is_own_ollama()) {
                Box::pin(self.common.fit_to_ollama(&server(endpoint)?, chosen)).await?;
            }
        }
        let members = picks.try_map(|Pick { endpoint, chosen }| {
            let chosen = chosen.clone().expect("every model has a name by now");
            server(endpoint).map(|it| Member::new(Client::new(it, chosen, settings.streams)))
        })?;
        Ok(Arc::new(Team::new(members)))
    }

    async fn discover(&self, server: &Server) -> Result<Chosen, ConnectError> {
        let models = server.models().await.map_err(|error| ModelError {
            message: format!("AI_MODEL is unset, and listing the server's models failed: {error}"),
            ..error
        })?;
        let (mut problems, mut warnings) = (Problems::default(), Vec::new());
        let chosen = if let [only] = models.as_slice() {
            Some(self.common.choose(only, &server.endpoint, None, &mut warnings, &mut problems))
        } else {
            let (count, named) = (models.len(), &models[..models.len().min(MODELS_NAMED)]);
            let why = format!("is required, since the server lists {count} models: {named:?}");
            problems.add("AI_MODEL", why);
            None
        };
        for warning in warnings {
            tracing::warn!("{warning}");
        }
        Ok(problems.finish(chosen)?)
    }
}

/// Some settings, with those of `base` for what they leave out.
///
/// Whoever names a server means the code to go there and nowhere else. So they inherit no other
/// server, neither in its place nor beside it, and no key that was meant for one.
pub fn lay_over(own: Sources, base: &Sources) -> Sources {
    const OTHERS: [&str; 4] = ["AI_CONCISE_", "AI_VERIFIER_", "AI_FALLBACK_", "AI_SPECIALIST_"];
    const OF_SERVER: [&str; 5] = ["PROVIDER", "BASE_URL", "API_KEY", "PROTOCOL", "BILL_TO"];
    let has_server = |prefix: &str| {
        OF_SERVER[..2].iter().any(|end| own.get(&format!("{prefix}{end}")).is_some())
    };
    let has_tenant = ["AICORE_API_URL", "AICORE_AUTH_URL"].iter().any(|it| own.get(it).is_some());
    let has_place = has_server("AI_") || has_tenant || own.get("AI_REGION").is_some();
    let is_replaced = |name: &str| {
        let is_of = |prefix| name.strip_prefix(prefix).is_some_and(|end| OF_SERVER.contains(&end));
        OTHERS.into_iter().chain(["AI_"]).any(|prefix| is_of(prefix) && has_server(prefix))
            || has_place && OTHERS.iter().any(|prefix| name.starts_with(prefix))
            || name == "AICORE_CLIENT_SECRET" && has_tenant
    };
    let inherited: Vec<_> = base.names().filter(|(name, _)| !is_replaced(name)).collect();
    inherited.into_iter().fold(own, |all, (name, origin)| {
        all.then(origin.clone(), base.get(name).map(|(value, _)| (name, value)))
    })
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
        const LISTED: (&str, &str) = ("AI_MODELS", "m: {}");
        assert_eq!(read(&[("AI_API_KEY", "k"), LISTED]).warnings(), [""; 0]);
        assert!(read(&[]).warnings()[0].contains("`m` is not a model that Nitless knows"));
        for (values, expected) in [
            (&[("AI_MODELS", "{other: {seed: 1}}")][..], "`m` is not a model"),
            (&[("AI_MODEL", "claude-opus-9")], "no price for `claude-opus-9`"),
            (&[("AI_REASONING_EFFORT", "high")], "AI_REASONING_EFFORT has no effect"),
            (&[("AI_BASE_URL", "http://vllm/v1"), ("AI_API_KEY", "k")], "unencrypted"),
            (&[("AI_PROTOCOL", "messages"), ("AI_MODELS", "m: {seed: 1}")], "no seed"),
            (&[("REVIEW_MAX_INPUT_TOKENS", "500000")], "only 128000"),
        ] {
            let warnings = read(&[values, &[LISTED]].concat()).warnings;
            assert!(matches!(&warnings[..], [only] if only.contains(expected)), "{warnings:?}");
        }
    }

    #[test]
    fn a_known_model_reasons_and_has_its_makers_prices_unless_the_operator_says_otherwise() {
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
            let Chosen { profile, parameters, .. } = config.picks.reviewer.chosen.unwrap();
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
            let all = lay_over(sources(&[own]), &sources(&base));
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
