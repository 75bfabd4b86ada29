//! Checks that each model answers, calls a tool and follows a schema.

use nitless_engine::tasks::probe::{ModelCheck, ToolUse, Unfit};
use nitless_service::{ByRepository, Models, Plan};

use super::{Chart, Diagnosis, doubtful, faulty};
use crate::deployment::Deployment;

/// Tries the models from this machine.
pub(super) async fn check(
    plans: Option<&ByRepository<Plan>>,
    deployment: &Deployment,
    chart: &mut Chart,
) -> anyhow::Result<()> {
    let Some(plans) = plans else { return chart.note("Model", Diagnosis::Unchecked) };
    let checks = Models::of(plans).check().await;
    checks.iter().try_for_each(|check| chart.note("Model", diagnose(check, deployment)))
}

pub(super) fn diagnose(
    ModelCheck { name, result }: &ModelCheck,
    deployment: &Deployment,
) -> Diagnosis {
    let without_tools =
        "reviews go without looking code up, until it is a model and a server that take tools";
    let unfit = match result {
        Ok(ToolUse::Works) => {
            return Diagnosis::Sound(format!("the {name} called a tool and answered in JSON"));
        }
        Ok(ToolUse::Refused) => {
            return doubtful(format!("the {name} is served without tools"), without_tools);
        }
        Ok(ToolUse::Ignored) => {
            return doubtful(format!("the {name} made no use of a tool"), without_tools);
        }
        Err(unfit) => unfit,
    };
    let set = deployment.command("config set");
    let fix = match unfit {
        Unfit::Settings(why) => return faulty(why, format!("change that with {set}")),
        Unfit::Cut => {
            "raise its max-output-tokens in AI_MODELS, or lower AI_REASONING_EFFORT".into()
        }
        Unfit::Unreadable => "choose a model that can keep to a schema".into(),
        Unfit::SpendLimit(_) => "add credit at the provider, or raise its limit".into(),
        Unfit::RateLimited(_) => "wait, or raise the provider's rate limit".into(),
        Unfit::Unreachable(_) => {
            "look at its address and at the provider's status, and try again".into()
        }
        Unfit::Rejected(_) => format!("correct its key or its name with {set}"),
    };
    faulty(format!("the {name} failed: {unfit}"), fix)
}
