//! Works out one model's limits, prices and request parameters from the settings.

use std::fmt;
use std::time::Duration;

use nitless_core::model::{Profile, RetryPolicy};
use nitless_settings::Problems;

use super::ollama::{self, ASSUMED_CONTEXT, USEFUL_CONTEXT};
use crate::budget::{Budget, Lanes};
use crate::client::ResolvedModel;
use crate::endpoint::{Endpoint, EndpointSettings};
use crate::family::Family;
use crate::options::Pricing;
use crate::protocol::{Parameters, Protocol};
use crate::provider::Provider;
use crate::server::Credentials;
use crate::server::ollama::OllamaModel;
use crate::settings::Effort;
use crate::{ModelSettings, known};

/// The settings that apply to every configured language model, whatever its role.
#[derive(Debug, Clone)]
pub(super) struct SharedSettings {
    pub(super) settings: ModelSettings,
    pub(super) budget: Budget,
    pub(super) credentials: Credentials,
    /// Whether the operator has set a reasoning effort, or has set `AI_REASONING_ENABLED` to true.
    pub(super) is_effort_set: bool,
}

/// A model that the operator has configured.
#[derive(Debug, Clone)]
pub(super) struct ConfiguredModel {
    pub(super) endpoint: Endpoint,
    /// The model's limits and parameters. `None` until the server has been asked for the model's name.
    pub(super) resolved: Option<ResolvedModel>,
}

impl fmt::Display for ConfiguredModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = self.resolved.as_ref().map_or("the server's only model", |it| &it.profile.name);
        let Endpoint { provider, protocol, .. } = self.endpoint;
        let provider = provider.map_or("unknown provider".into(), |it| it.to_string());
        write!(f, "{name} at {} ({provider}, {protocol})", self.endpoint.origin())
    }
}

impl SharedSettings {
    /// Checks one model's settings (`own`). If they name the model, it also works out its limits, prices and
    /// parameters. `None` if they give no valid server.
    pub(super) fn configure(
        &self,
        own: &EndpointSettings,
        warnings: &mut Vec<String>,
        problems: &mut Problems,
    ) -> Option<ConfiguredModel> {
        let region = self.settings.region.as_deref();
        let endpoint = Endpoint::read(own, region, &self.credentials.aicore, problems)?;
        if endpoint.key.is_some() && endpoint.is_unencrypted() {
            let key = own.setting("API_KEY");
            warnings.push(format!(
                "{key} is sent unencrypted to {}; use an https URL if you can",
                endpoint.origin()
            ));
        }
        let resolved =
            own.model.as_ref().map(|it| self.resolve(it, &endpoint, None, warnings, problems));
        Some(ConfiguredModel { endpoint, resolved })
    }

    /// Works out a model's limits, prices and parameters. `reported` is what its Ollama server said about it, if
    /// anything.
    pub(super) fn resolve(
        &self,
        name: &str,
        endpoint: &Endpoint,
        reported: Option<OllamaModel>,
        warnings: &mut Vec<String>,
        problems: &mut Problems,
    ) -> ResolvedModel {
        let settings = &self.settings;
        let entry = settings.model_options.as_ref().and_then(|all| all.get(name));
        let known = known::options(name, endpoint);
        let family = Family::of(name);
        let mut options = entry.cloned().unwrap_or_default();
        // A context size that is only assumed is no reason to refuse the operator's limits.
        let mut ignored = Problems::default();
        let mut problems = problems;
        if let Some(reported) = reported {
            let must_think =
                settings.reasoning_enabled == Some(true) || ollama::always_thinks(name);
            reported.apply(name, must_think, &mut options, warnings);
        } else if endpoint.is_own_ollama() && options.context_tokens.is_none() {
            options.context_tokens = Some(ASSUMED_CONTEXT);
            problems = &mut ignored;
        } else if entry.is_none() && known.is_none() && family.reasons() {
            warnings
                .push(format!("Nitless has no price for `{name}`; give its prices in AI_MODELS"));
        } else if entry.is_none() && known.is_none() {
            warnings.push(format!(
                "`{name}` is not a model that Nitless knows; give its context-tokens and prices in \
                 AI_MODELS, and set AI_REASONING_ENABLED=true if it can reason"
            ));
        }
        // A model that is told to reason refuses these two, so setting either turns reasoning off by default.
        let has_sampling = options.sampling().has_temperature_or_top_p();
        let reasons = settings.reasoning_enabled.unwrap_or(family.reasons() && !has_sampling);
        let options = options.with_defaults(&known.unwrap_or_default());
        warnings.extend(self.budget.warning(&options));
        if endpoint.protocol != Protocol::Chat && options.sampling().needs_chat() {
            let protocol = endpoint.protocol;
            warnings.push(format!(
                "the penalties and the seed of `{name}` are not sent, because the protocol {protocol} does not have them"
            ));
        }

        // A server of the operator's own may have no room for long reasoning, unless they say so.
        let has_room =
            options.context_tokens.is_some() || Provider::of_host(endpoint.root.url()).is_some();
        let needs_room = family.reasons() || options.thinks_in_context || (reasons && has_room);
        let sizes = self.budget.fit(&options, needs_room, problems);
        let concise_effort = settings.concise_effort.unwrap_or(settings.effort.min(Effort::Medium));
        // Thinking is turned off by default where an Ollama's context has no room for it.
        let lacks_room =
            reported.is_some_and(|it| it.thinks) && options.context_tokens < Some(USEFUL_CONTEXT);
        let lowest_effort = if ollama::always_thinks(name) { Effort::Low } else { Effort::None };
        let off = (lacks_room && settings.reasoning_enabled.is_none()).then_some(lowest_effort);
        let parameters = Parameters {
            sampling: options.sampling(),
            output_caps: sizes.output_caps,
            is_cap_set: sizes.is_cap_set,
            is_effort_set: self.is_effort_set,
            efforts: Lanes {
                main: if reasons { Some(settings.effort) } else { off },
                concise: if reasons { Some(concise_effort) } else { off },
            },
        };
        let address = endpoint.origin() + endpoint.root.url().path();
        let pricing = options.pricing();
        let Lanes { main, concise } = sizes.limits;
        let longest_prompt = main.prompt_tokens.or_max().max(concise.prompt_tokens.or_max());
        let profile = Profile {
            fingerprint: format!("{address} {} {name} {parameters:?}", endpoint.protocol),
            name: name.to_owned(),
            main,
            concise,
            price: pricing.map(Pricing::price),
            max_price: pricing.map(|pricing| pricing.highest_price(longest_prompt)),
            provider: endpoint.provider.map_or("openai".into(), |it| it.to_string()),
            choices: Vec::new(),
            retry_policy: RetryPolicy {
                max_concurrent_calls: settings.concurrency(Some(endpoint)),
                tries: settings.attempts,
                first_wait: Duration::from_millis(settings.retry_delay_ms.into()),
            },
        };
        ResolvedModel { profile, parameters, pricing }
    }
}
