//! Every setting of the workspace, in the order that users see them.

use nitless_bot::{LimitSettings, TalkSettings, TriggerSettings, VerdictSettings};
use nitless_engine::ReviewSettings;
use nitless_events::WebhookSettings;
use nitless_forge::github::{AppSettings, GitHubSettings, TokenSettings};
use nitless_models::{AiCoreSettings, BudgetSettings, ChoiceSettings, ModelSettings};
use nitless_service::OverrideSettings;
use nitless_settings::{Declaration, Group, Origin, Problems, Sources};
use nitless_telemetry::TelemetrySettings;

use crate::cache::CacheSettings;

/// A [`Group`] without its type.
pub(super) struct Section {
    pub(super) title: &'static str,
    pub(super) settings: &'static [Declaration],
    /// Records the values that do not parse.
    pub(super) check: fn(&Sources, &mut Problems),
}

const fn section<G: Group>() -> Section {
    Section {
        title: G::TITLE,
        settings: G::SETTINGS,
        check: |sources, problems| drop(G::read(sources, problems)),
    }
}

pub(super) const SECTIONS: &[Section] = &[
    section::<ModelSettings>(),
    section::<ChoiceSettings>(),
    section::<AiCoreSettings>(),
    section::<BudgetSettings>(),
    section::<ReviewSettings>(),
    section::<LimitSettings>(),
    section::<TriggerSettings>(),
    section::<VerdictSettings>(),
    section::<TalkSettings>(),
    section::<OverrideSettings>(),
    section::<GitHubSettings>(),
    section::<AppSettings>(),
    section::<WebhookSettings>(),
    section::<TelemetrySettings>(),
    section::<TokenSettings>(),
    section::<CacheSettings>(),
];

/// How alike two names must be, from 0 to 1, for one to be offered in place of the other.
const ALIKE: f64 = 0.8;

pub(super) fn settings() -> impl Iterator<Item = &'static Declaration> {
    SECTIONS.iter().flat_map(|section| section.settings)
}

/// A warning for each name in a file that is no setting. The environment is not ours to judge.
pub(crate) fn unknown_names(sources: &Sources) -> Vec<String> {
    let mut warnings: Vec<_> = sources
        .names()
        .filter(|(_, origin)| matches!(origin, Origin::File(_)))
        .filter(|(name, _)| settings().all(|setting| setting.name != *name))
        .map(|(name, file)| match nearest(name) {
            Some(meant) => format!("{name} in {file} is not a setting; did you mean {meant}?"),
            None if name == name.to_uppercase() => format!("{name} in {file} is not a setting"),
            // The last line of a key that lacks its quotes can look like an assignment.
            None => format!("a name in {file} is not a setting; settings are in capitals"),
        })
        .collect();
    warnings.sort();
    warnings.dedup();
    warnings
}

/// The setting that a name misspells, or merely puts a prefix on.
fn nearest(name: &str) -> Option<&'static str> {
    let name = name.to_uppercase();
    let likeness = |known: &str| {
        if name.ends_with(known) {
            1.0
        } else {
            strsim::normalized_damerau_levenshtein(&name, known)
        }
    };
    let rated = settings().map(|setting| (setting.name, likeness(setting.name)));
    let (nearest, likeness) = rated.max_by(|(_, a), (_, b)| a.total_cmp(b))?;
    (likeness >= ALIKE).then_some(nearest)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_setting_that_was_meant_is_offered() {
        for (name, meant) in [
            ("AI_MODLE", Some("AI_MODEL")),
            ("ai_api_key", Some("AI_API_KEY")),
            ("OPENAI_API_KEY", Some("AI_API_KEY")),
            ("REVIEW_MAX_INPUT_TOKEN", Some("REVIEW_MAX_INPUT_TOKENS")),
            ("OTHERBOT_REVIEW_MAX_AI_RETRIES", Some("REVIEW_MAX_AI_RETRIES")),
            ("DATABASE_URL", None),
        ] {
            assert_eq!(nearest(name), meant, "{name}");
        }
    }
}
