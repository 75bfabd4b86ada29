//! What the settings come to for one model.

use std::fmt;
use std::time::Duration;

use nitless_core::model::{Profile, RetryPolicy};
use nitless_settings::Problems;

use super::ollama::{self, ASSUMED_CONTEXT, USEFUL_CONTEXT};
use crate::budget::{Budget, Lanes};
use crate::client::Chosen;
use crate::family::Family;
use crate::protocol::{Parameters, Protocol};
use crate::provider::{Endpoint, Named, Provider};
use crate::server::Credentials;
use crate::server::ollama::Served;
use crate::settings::Effort;
use crate::tuning::Tariff;
use crate::{ModelSettings, known};

/// The settings that hold for every model.
#[derive(Debug, Clone)]
pub(super) struct Common {
    pub(super) settings: ModelSettings,
    pub(super) budget: Budget,
    pub(super) credentials: Credentials,
    /// Whether the operator has asked for an effort.
    pub(super) is_effort_set: bool,
}

#[derive(Debug, Clone)]
pub(super) struct Pick {
    pub(super) endpoint: Endpoint,
    /// Absent while the model's name is still to be asked of the server.
    pub(super) chosen: Option<Chosen>,
}

impl fmt::Display for Pick {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = self.chosen.as_ref().map_or("the model that is listed", |it| &it.profile.name);
        let Endpoint { provider, protocol, .. } = self.endpoint;
        let provider = provider.map_or("unknown provider".into(), |it| it.to_string());
        write!(f, "{name} at {} ({provider}, {protocol})", self.endpoint.origin())
    }
}

impl Common {
    pub(super) fn pick(
        &self,
        named: &Named,
        warnings: &mut Vec<String>,
        problems: &mut Problems,
    ) -> Option<Pick> {
        let (region, aicore) = (self.settings.region.as_deref(), &self.credentials.aicore);
        let endpoint = Endpoint::read(named, region, aicore, problems)?;
        if endpoint.key.is_some() && endpoint.is_exposed() {
            let key = named.setting("API_KEY");
            warnings.push(format!("{key} travels unencrypted to {}", endpoint.origin()));
        }
        let chosen =
            named.model.as_ref().map(|it| self.choose(it, &endpoint, None, warnings, problems));
        Some(Pick { endpoint, chosen })
    }

    pub(super) fn choose(
        &self,
        name: &str,
        endpoint: &Endpoint,
        served: Option<Served>,
        warnings: &mut Vec<String>,
        problems: &mut Problems,
    ) -> Chosen {
        let settings = &self.settings;
        let entry = settings.tunings.as_ref().and_then(|tunings| tunings.get(name));
        let known = known::entry(name, endpoint);
        let family = Family::of(name);
        let mut tuning = entry.cloned().unwrap_or_default();
        // The operator's limits are not refused over a context that is only assumed.
        let (mut unchecked, mut problems) = (Problems::default(), problems);
        if let Some(served) = served {
            let must_think =
                settings.reasoning_enabled == Some(true) || ollama::always_thinks(name);
            served.apply(name, must_think, &mut tuning, warnings);
        } else if endpoint.is_own_ollama() && tuning.context_tokens.is_none() {
            (tuning.context_tokens, problems) = (Some(ASSUMED_CONTEXT), &mut unchecked);
        } else if entry.is_none() && known.is_none() && family.reasons() {
            warnings
                .push(format!("Nitless has no price for `{name}`; give its prices in AI_MODELS"));
        } else if entry.is_none() && known.is_none() {
            warnings.push(format!(
                "`{name}` is not a model that Nitless knows; give its context-tokens and prices in \
                 AI_MODELS, and set AI_REASONING_ENABLED=true if it can reason"
            ));
        }
        // A model that is told to reason refuses these, and the operator's word goes before ours.
        let samples = tuning.sampling().temperature.or(tuning.sampling().top_p).is_some();
        let reasons = settings.reasoning_enabled.unwrap_or(family.reasons() && !samples);
        let tuning = tuning.over(&known.unwrap_or_default());
        warnings.extend(self.budget.warning(&tuning));
        if endpoint.protocol != Protocol::Chat && tuning.sampling().needs_chat() {
            let protocol = endpoint.protocol;
            warnings.push(format!(
                "`{name}` is asked in {protocol}, which has no penalties and no seed"
            ));
        }

        // A server of the operator's own may have no room for long reasoning, unless they say so.
        let has_room =
            tuning.context_tokens.is_some() || Provider::hosting(endpoint.root.url()).is_some();
        let needs_room = family.reasons() || tuning.thinks_in_context || reasons && has_room;
        let sizes = self.budget.fit(&tuning, needs_room, problems);
        let concise = settings.concise_effort.unwrap_or(settings.effort.min(Effort::Medium));
        let is_cramped =
            served.is_some_and(|it| it.thinks) && tuning.context_tokens < Some(USEFUL_CONTEXT);
        let least = if ollama::always_thinks(name) { Effort::Low } else { Effort::None };
        let off = (is_cramped && settings.reasoning_enabled.is_none()).then_some(least);
        let parameters = Parameters {
            sampling: tuning.sampling(),
            output_caps: sizes.output_caps,
            is_cap_set: sizes.is_cap_set,
            is_effort_set: self.is_effort_set,
            efforts: Lanes {
                main: reasons.then_some(settings.effort).or(off),
                concise: reasons.then_some(concise).or(off),
            },
        };
        let (origin, path, tariff) =
            (endpoint.origin(), endpoint.root.url().path(), tuning.tariff());
        let Lanes { main, concise } = sizes.limits;
        let longest_prompt = main.prompt_tokens.or_max().max(concise.prompt_tokens.or_max());
        let profile = Profile {
            fingerprint: format!("{origin}{path} {} {name} {parameters:?}", endpoint.protocol),
            name: name.to_owned(),
            main,
            concise,
            price: tariff.map(Tariff::price),
            dearest: tariff.map(|tariff| tariff.dearest(longest_prompt)),
            provider: endpoint.provider.map_or("openai".into(), |it| it.to_string()),
            choices: Vec::new(),
            manners: RetryPolicy {
                max_concurrent_calls: settings.concurrency(Some(endpoint)),
                tries: settings.attempts,
                first_wait: Duration::from_millis(settings.retry_delay_ms.into()),
            },
        };
        Chosen { profile, parameters, tariff }
    }
}
