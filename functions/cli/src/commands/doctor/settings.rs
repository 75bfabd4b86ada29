//! Checks that the service can start with its settings, and that its secrets are stored safely.

use nitless_bot::TriggerSettings;
use nitless_forge::gitea::Gitea;
use nitless_service::ByRepository;
use nitless_settings::{Group, Problems};

use super::{Diagnosis, doubtful, faulty};
use crate::deployment::Deployment;
use crate::settings::check::Checked;

pub(super) fn check(deployment: &Deployment, checked: &Checked) -> Vec<Diagnosis> {
    let is_gitea = Gitea::is_chosen(&deployment.sources());
    let wrong = |(name, why): (&str, &str)| {
        let (setting, is_override) =
            name.split_once(' ').map_or((name, false), |_| ("REVIEW_OVERRIDES", true));
        let is_of_setup =
            !is_gitea && (setting.starts_with("GITHUB_") || setting.starts_with("AI_"));
        let is_missing = why.starts_with("is required") && is_of_setup && !is_override;
        let command = if is_missing { "setup".into() } else { format!("config set {setting}") };
        faulty(format!("{name} {why}"), format!("run {}", deployment.command(&command)))
    };
    let mut found: Vec<_> = checked.problems.iter().map(wrong).collect();
    found.extend(deployment.hazards().into_iter().map(Diagnosis::Faulty));
    found.extend(deployment.bedrock_fault(checked.plans.as_ref()).map(Diagnosis::Faulty));
    let mut plans = checked.plans.iter().flat_map(ByRepository::iter);
    if deployment.stack().is_some() && plans.any(|(_, plan)| plan.model().is_on_loopback()) {
        let cause = "a model is on loopback, which on Lambda is the function itself";
        found.push(doubtful(cause, "give it an address that can be reached from the internet"));
    }
    if TriggerSettings::read(&deployment.sources(), &mut Problems::default()).paused {
        let fix = format!("run {}", deployment.command("config unset REVIEW_PAUSED"));
        found.push(faulty("all reviews are paused", fix));
    }
    if !found.iter().any(|it| matches!(it, Diagnosis::Faulty(_))) {
        found.insert(0, Diagnosis::Sound(format!("are complete in {deployment}")));
    }
    // Each warning already says what to do, so it needs no separate fix.
    found.extend(checked.warnings.iter().map(|warning| doubtful(warning, "")));
    found
}
