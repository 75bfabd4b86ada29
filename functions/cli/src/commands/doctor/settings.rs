//! Checks that the settings are complete and valid, and that their secrets are stored safely.

use nitless_bot::TriggerSettings;
use nitless_forge::{Capabilities, ForgeKind};
use nitless_models::ModelConfig;
use nitless_service::ByRepository;
use nitless_settings::{Group, Problems};

use super::{Diagnosis, fail, warn};
use crate::deployment::Deployment;
use crate::settings::check::{Purpose, SettingsCheck};
use crate::settings::hints::SET_HOSTED_MODEL;

pub(super) fn check(
    deployment: &Deployment,
    checked: &SettingsCheck,
    purpose: Purpose,
) -> Vec<Diagnosis> {
    let (sources, is_service) = (deployment.sources(), purpose == Purpose::Service);
    let has_app = is_service && Capabilities::of(ForgeKind::from_settings(&sources)).has_app;
    let wrong = |(name, why): (&str, &str)| {
        if name == "AI_BASE_URL" && !has_app && !ModelConfig::is_chosen(&sources) {
            let command = deployment.command(SET_HOSTED_MODEL);
            return fail("no model is chosen", format!("set one, for example with {command}"));
        }
        // A problem in an override is named like `AI_MODEL for acme/*`.
        let is_override = name.contains(' ');
        let setting = if is_override { "REVIEW_OVERRIDES" } else { name };
        let is_of_setup = has_app && (setting.starts_with("GITHUB_") || setting.starts_with("AI_"));
        let is_missing = Problems::is_missing(why) && is_of_setup && !is_override;
        let command = if is_missing { "setup".into() } else { format!("config set {setting}") };
        fail(format!("{name} {why}"), format!("run {}", deployment.command(&command)))
    };
    let mut found: Vec<_> = checked.problems.iter().map(wrong).collect();
    found.extend(deployment.storage_problems().into_iter().map(Diagnosis::Fail));
    let bedrock = deployment.missing_bedrock_permission(checked.worker_settings.as_ref());
    found.extend(bedrock.map(Diagnosis::Fail));
    let mut all = checked.worker_settings.iter().flat_map(ByRepository::iter);
    if deployment.stack().is_some() && all.any(|(_, own)| own.model().is_on_loopback()) {
        let cause = "a model is on a loopback address, which a Lambda function cannot reach";
        found.push(warn(cause, "give it an address that can be reached from the internet"));
    }
    if is_service && TriggerSettings::read(&sources, &mut Problems::default()).paused {
        let fix = format!("run {}", deployment.command("config unset REVIEW_PAUSED"));
        found.push(fail("all reviews are paused", fix));
    }
    if !found.iter().any(|it| matches!(it, Diagnosis::Fail(_))) {
        found.insert(
            0,
            Diagnosis::Pass(format!("are complete; changes are stored in {deployment}")),
        );
    }
    // Each warning already says what to do, so it needs no separate fix.
    found.extend(checked.warnings.iter().map(|warning| warn(warning, "")));
    found
}
