//! Checks a whole set of settings, without any network request.

use nitless_events::WebhookSettings;
use nitless_forge::github::AppSettings;
use nitless_forge::{Capabilities, ForgeKind};
use nitless_models::ModelConfig;
use nitless_service::groups::GROUPS;
use nitless_service::{ByRepository, WorkerSettings};
use nitless_settings::{Group, Problems, Sources};
use nitless_web::DashboardSettings;

use super::catalog::unknown_names;
use super::hints::SET_HOSTED_MODEL;

/// What the settings are checked for, which decides the ones that are required.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    /// The settings must be enough to run the service that reviews pull requests.
    Service,
    /// The settings must be enough to review in the terminal, which needs a model and nothing of the service.
    Terminal,
    /// The settings may be for any command. Not every command needs a GitHub App or a model, so each of those two
    /// groups of settings is checked only if some setting in it is set.
    Any,
}

impl Purpose {
    /// What this machine's settings are meant for: the service if any setting that only it uses is set, or else the
    /// terminal.
    pub(crate) fn intended_by(sources: &Sources) -> Self {
        let groups =
            [AppSettings::SETTINGS, WebhookSettings::SETTINGS, DashboardSettings::SETTINGS];
        let mut names = groups.into_iter().flatten().map(|it| it.name).chain(["GITEA_READ_TOKEN"]);
        if names.any(|name| sources.get(name).is_some()) { Self::Service } else { Self::Terminal }
    }
}

/// The mistakes and warnings that a check of all settings has found.
pub(crate) struct SettingsCheck {
    pub(crate) problems: Problems,
    /// Warnings about settings that are allowed, but probably not meant.
    pub(crate) warnings: Vec<String>,
    /// The worker's settings for each repository. None if they are wrong or missing.
    pub(crate) worker_settings: Option<ByRepository<WorkerSettings>>,
}

impl SettingsCheck {
    pub(crate) fn of(sources: &Sources, purpose: Purpose) -> Self {
        let (mut problems, mut warnings) = (Problems::default(), unknown_names(sources));
        let is_wanted = |name| purpose == Purpose::Service || sources.get(name).is_some();

        let worker_settings = if purpose != Purpose::Any || ModelConfig::is_chosen(sources) {
            WorkerSettings::read(sources, &mut problems)
        } else {
            warnings.push(format!(
                "no model is chosen; set one, for example with `nitless {SET_HOSTED_MODEL}`"
            ));
            None
        };
        let models =
            worker_settings.iter().flat_map(ByRepository::iter).map(|(_, own)| own.model());
        for warning in models.flat_map(ModelConfig::warnings) {
            if !warnings.contains(warning) {
                warnings.push(warning.clone());
            }
        }

        nitless_service::control_settings(sources, &mut problems);
        nitless_web::DashboardConfig::read(sources, &mut problems);
        for group in GROUPS {
            (group.check)(sources, &mut problems);
        }
        let has_app = Capabilities::of(ForgeKind::from_settings(sources)).has_app;
        if !has_app && purpose != Purpose::Service {
            nitless_forge::host(sources, &mut problems);
        } else if AppSettings::SETTINGS.iter().any(|setting| is_wanted(setting.name)) {
            nitless_forge::account(sources, &mut problems);
        }
        if purpose == Purpose::Service {
            WebhookSettings::required_sender(sources, &mut problems);
        }
        Self { problems, warnings, worker_settings }
    }
}
