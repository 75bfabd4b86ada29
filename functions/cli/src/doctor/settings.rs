//! Whether the service can start with its settings, and keeps its secrets as it should.

use nitless_aws::Stack;
use nitless_models::ModelConfig;
use nitless_service::ByRepository;

use super::{Diagnosis, doubtful, faulty};
use crate::config::check::Checked;
use crate::deployment::Deployment;

pub(super) fn check(deployment: &Deployment, checked: &Checked) -> Vec<Diagnosis> {
    let wrong = |(name, why): (&str, &str)| {
        let (setting, is_override) =
            name.split_once(' ').map_or((name, false), |_| ("REVIEW_OVERRIDES", true));
        let is_of_setup = setting.starts_with("GITHUB_") || setting.starts_with("AI_");
        let is_missing = why.starts_with("is required") && is_of_setup && !is_override;
        let command = if is_missing { "setup".into() } else { format!("config set {setting}") };
        faulty(format!("{name} {why}"), format!("run {}", deployment.command(&command)))
    };
    let mut found: Vec<_> = checked.problems.iter().map(wrong).collect();
    found.extend(deployment.hazards().into_iter().map(Diagnosis::Faulty));
    if let Some(stack) = deployment.stack() {
        let plans = checked.plans.iter().flat_map(ByRepository::iter);
        found.extend(reach(stack, &plans.map(|(_, plan)| plan.model()).collect::<Vec<_>>()));
    }
    if !found.iter().any(|it| matches!(it, Diagnosis::Faulty(_))) {
        found.insert(0, Diagnosis::Sound(format!("are complete in {deployment}")));
    }
    // Each of these says itself what to do.
    found.extend(checked.warnings.iter().map(|warning| doubtful(warning, "")));
    found
}

/// What would work from this machine, where the model is tried, and not from the review function.
fn reach(stack: &Stack, models: &[&ModelConfig]) -> Vec<Diagnosis> {
    let mut found = Vec::new();
    if !stack.parts.bedrock && models.iter().any(|model| model.needs_aws()) {
        let fix = format!("run `make deploy STACK={} PARAMETERS=Bedrock=true`", stack.name);
        found.push(faulty("the review function may not call Bedrock", fix));
    }
    if models.iter().any(|model| model.is_on_loopback()) {
        let cause = "a model is on loopback, which on Lambda is the function itself";
        found.push(doubtful(cause, "give it an address that can be reached from the internet"));
    }
    found
}
