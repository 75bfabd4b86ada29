//! Every setting of the workspace, in the order that users see them.

use anyhow::anyhow;
use nitless_bot::{
    CommandSettings, HistorySettings, LimitSettings, TriggerSettings, VerdictSettings,
};
use nitless_engine::ReviewSettings;
use nitless_events::WebhookSettings;
use nitless_forge::gitea::GiteaSettings;
use nitless_forge::github::{AppSettings, GitHubSettings, TokenSettings};
use nitless_models::{AiCoreSettings, BudgetSettings, ChoiceSettings, ModelSettings};
use nitless_service::OverrideSettings;
use nitless_settings::{Declaration, Group, Origin, Problems, Sources};
use nitless_telemetry::TelemetrySettings;
use nitless_web::DashboardSettings;

use crate::job::cache::CacheSettings;

/// The SSM folder that control, review and the dashboard share. All that is no secret lies there.
const SHARED: &str = "settings";

/// A [`Group`] without its type.
pub(super) struct Section {
    pub(super) title: &'static str,
    pub(super) settings: &'static [Declaration],
    /// Records the values that do not parse.
    pub(super) check: fn(&Sources, &mut Problems),
    /// The SSM folder of its secrets. None if a stack has no use for the group.
    folder: Option<&'static str>,
}

const fn section<G: Group>(folder: Option<&'static str>) -> Section {
    Section {
        title: G::TITLE,
        settings: G::SETTINGS,
        check: |sources, problems| drop(G::read(sources, problems)),
        folder,
    }
}

pub(super) const SECTIONS: &[Section] = &[
    section::<ModelSettings>(Some("review")),
    section::<ChoiceSettings>(Some("review")),
    section::<AiCoreSettings>(Some("review")),
    section::<BudgetSettings>(Some(SHARED)),
    section::<ReviewSettings>(Some(SHARED)),
    section::<LimitSettings>(Some(SHARED)),
    section::<TriggerSettings>(Some(SHARED)),
    section::<VerdictSettings>(Some(SHARED)),
    section::<CommandSettings>(Some(SHARED)),
    section::<OverrideSettings>(Some("review")),
    section::<GitHubSettings>(Some(SHARED)),
    section::<AppSettings>(Some("control")),
    section::<GiteaSettings>(Some("control")),
    section::<WebhookSettings>(Some("ingress")),
    section::<DashboardSettings>(Some("dashboard")),
    section::<HistorySettings>(Some(SHARED)),
    section::<TelemetrySettings>(Some(SHARED)),
    section::<TokenSettings>(None),
    section::<CacheSettings>(None),
];

/// Every SSM folder that a function reads.
pub(crate) const FOLDERS: [&str; 5] = ["ingress", "control", "review", "dashboard", SHARED];

/// How alike two names must be, from 0 to 1, for one to be offered in place of the other.
const ALIKE: f64 = 0.8;

pub(crate) fn settings() -> impl Iterator<Item = &'static Declaration> {
    SECTIONS.iter().flat_map(|section| section.settings)
}

/// The setting with a name. The error does not repeat a text that may be a value.
pub(crate) fn find(name: &str) -> anyhow::Result<&'static Declaration> {
    let is_like_a_name = name.bytes().all(|b| b.is_ascii_uppercase() || b == b'_');
    settings().find(|setting| setting.name == name).ok_or_else(|| match nearest(name) {
        Some(meant) => anyhow!("{name} is not a setting; did you mean {meant}?"),
        None if is_like_a_name => anyhow!("{name} is not a setting"),
        None => anyhow!("an argument is not a setting's name, or NAME=value"),
    })
}

/// The SSM folders that a setting belongs in. There are none for one that a stack cannot use.
pub(crate) fn folders_of(name: &str) -> Vec<&'static str> {
    let of_section = |section: &Section| {
        let setting = section.settings.iter().find(|setting| setting.name == name)?;
        section.folder.map(|folder| if setting.secret { folder } else { SHARED })
    };
    match name {
        "GITHUB_PRIVATE_KEY_PATH" => Vec::new(),
        "LOG_LEVEL" => vec!["ingress", SHARED],
        _ => SECTIONS.iter().filter_map(of_section).collect(),
    }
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
    fn no_secret_that_opens_github_or_a_model_lies_in_the_shared_folder() {
        let shared = settings().filter(|it| it.secret && folders_of(it.name).contains(&SHARED));
        assert_eq!(shared.map(|it| it.name).collect::<Vec<_>>(), ["OTEL_EXPORTER_OTLP_HEADERS"]);
    }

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
