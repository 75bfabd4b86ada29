//! Checks that each model answers, calls a tool and follows a schema.

use nitless_engine::tasks::probe::{ModelCheck, ProbeError, ToolUse};
use nitless_service::{ByRepository, Models, WorkerSettings};

use super::{Diagnosis, DoctorReport, fail, warn};
use crate::deployment::Deployment;

/// Checks each configured model for `nitless doctor`, with a test request from this machine. `settings` is `None` if
/// they are wrong or missing; the check is then reported as not run.
pub(super) async fn check(
    settings: Option<&ByRepository<WorkerSettings>>,
    deployment: &Deployment,
    report: &mut DoctorReport,
) -> anyhow::Result<()> {
    let Some(settings) = settings else { return report.add("Model", Diagnosis::Unchecked) };
    let checks = Models::of(settings).check().await;
    checks.iter().try_for_each(|check| report.add("Model", diagnose(check, deployment)))
}

pub(super) fn diagnose(
    ModelCheck { name, result }: &ModelCheck,
    deployment: &Deployment,
) -> Diagnosis {
    let without_tools = "choose a model and a server that support tool calls; until then, the model cannot search the repository";
    let unfit = match result {
        Ok(ToolUse::Works) => {
            return Diagnosis::Pass(format!("the {name} called a tool and answered in JSON"));
        }
        Ok(ToolUse::Refused) => {
            return warn(
                format!("the {name} is on a server that refuses tool calls"),
                without_tools,
            );
        }
        Ok(ToolUse::Ignored) => {
            return warn(
                format!("the {name} did not use the tool that it was given"),
                without_tools,
            );
        }
        Err(unfit) => unfit,
    };
    let set = deployment.command("config set");
    let fix = match unfit {
        ProbeError::Settings(why) => return fail(why, format!("change that with {set}")),
        ProbeError::Cut => {
            "raise its max-output-tokens in AI_MODELS, or lower AI_REASONING_EFFORT".into()
        }
        ProbeError::Unreadable => "choose a model that can follow a JSON schema".into(),
        ProbeError::SpendLimit(_) => "add credit at the provider, or raise its limit".into(),
        ProbeError::RateLimited(_) => "wait, or raise the provider's rate limit".into(),
        ProbeError::Unreachable(_) => {
            "check its address and the provider's status page, and try again".into()
        }
        ProbeError::Rejected(_) => format!("correct its key or its name with {set}"),
    };
    fail(format!("the {name} failed: {unfit}"), fix)
}
