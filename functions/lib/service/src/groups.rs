//! The table of all groups of settings.
//!
//! `nitless config`, `docs/settings.md`, the overrides and the worker's check of secrets all read this table.

use std::path::PathBuf;

use nitless_bot::{
    CommandSettings, HistorySettings, LimitSettings, TriggerSettings, VerdictSettings,
};
use nitless_engine::ReviewSettings;
use nitless_events::WebhookSettings;
use nitless_forge::gitea::GiteaSettings;
use nitless_forge::github::{AppSettings, GitHubSettings, TokenSettings};
use nitless_models::{AiCoreSettings, BudgetSettings, ExtraModelSettings, ModelSettings};
use nitless_settings::{Declaration, Group, Problems, Sources, declare};
use nitless_telemetry::TelemetrySettings;
use nitless_web::DashboardSettings;

use self::folder::{CONTROL, DASHBOARD, INGRESS, REVIEW, SHARED};
use crate::overrides::OverrideSettings;

/// The folders of an AWS stack's settings in SSM Parameter Store. Each Lambda function has its own, for its secrets.
pub mod folder {
    pub const INGRESS: &str = "ingress";
    pub const CONTROL: &str = "control";
    pub const REVIEW: &str = "review";
    pub const DASHBOARD: &str = "dashboard";
    /// The SSM folder for every setting that is not a secret. The control, review and dashboard Lambdas share it.
    pub const SHARED: &str = "settings";

    pub const ALL: [&str; 5] = [INGRESS, CONTROL, REVIEW, DASHBOARD, SHARED];
}

/// Every group of settings, in the order that users see them, with the folder of its secrets.
pub const GROUPS: &[GroupInfo] = &[
    per_repository::<ModelSettings>(REVIEW),
    per_repository::<ExtraModelSettings>(REVIEW),
    per_repository::<AiCoreSettings>(REVIEW),
    per_repository::<BudgetSettings>(SHARED),
    per_repository::<ReviewSettings>(SHARED),
    per_repository::<LimitSettings>(SHARED),
    per_repository::<TriggerSettings>(SHARED),
    per_repository::<VerdictSettings>(SHARED),
    per_repository::<CommandSettings>(SHARED),
    per_deployment::<OverrideSettings>(REVIEW),
    per_deployment::<GitHubSettings>(SHARED),
    per_deployment::<AppSettings>(CONTROL),
    per_deployment::<GiteaSettings>(CONTROL),
    per_deployment::<WebhookSettings>(INGRESS),
    per_deployment::<DashboardSettings>(DASHBOARD),
    per_deployment::<HistorySettings>(SHARED),
    per_deployment::<TelemetrySettings>(SHARED),
    cli_only::<TokenSettings>(),
    cli_only::<CacheSettings>(),
];

/// The description of one group of settings in [`GROUPS`].
pub struct GroupInfo {
    pub title: &'static str,
    pub settings: &'static [Declaration],
    /// Parses the group's settings, and records a problem for each invalid value.
    pub check: fn(&Sources, &mut Problems),
    /// The SSM [`folder`] that holds the secrets of this group of settings. `None` if an AWS stack does not use the
    /// group.
    pub secrets_folder: Option<&'static str>,
    pub(crate) can_be_overridden: bool,
}

/// Describes a group of settings that the operator can override for some repositories. On AWS, its secrets are in the
/// SSM folder `secrets_folder`.
const fn per_repository<G: Group>(secrets_folder: &'static str) -> GroupInfo {
    GroupInfo { can_be_overridden: true, ..per_deployment::<G>(secrets_folder) }
}

/// Describes a group of settings that is the same for all repositories. On AWS, its secrets are in the SSM folder
/// `secrets_folder`.
const fn per_deployment<G: Group>(secrets_folder: &'static str) -> GroupInfo {
    GroupInfo { secrets_folder: Some(secrets_folder), ..cli_only::<G>() }
}

/// A group of settings that only the command line uses, and an AWS stack does not.
const fn cli_only<G: Group>() -> GroupInfo {
    GroupInfo {
        title: G::TITLE,
        settings: G::SETTINGS,
        check: |sources, problems| drop(G::read(sources, problems)),
        secrets_folder: None,
        can_be_overridden: false,
    }
}

// Only the CLI reads these. They are declared here because the table cannot import from a binary.
declare! {
    /// Where `nitless review` caches the model's answers between runs.
    pub struct CacheSettings: "Command line" {
        /// Where `nitless review` keeps model answers, for a week. By default, `nitless` in the user's cache folder.
        pub folder: Option<PathBuf> = "NITLESS_CACHE_DIR";
    }
}
