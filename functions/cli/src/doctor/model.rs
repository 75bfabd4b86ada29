//! Whether each model answers, calls a tool and keeps to a schema.

use nitless_engine::model::ErrorKind;
use nitless_engine::probe::{ToolUse, Unfit, probe};
use nitless_models::{ConnectError, ModelConfig, Waiting};
use nitless_service::{ByRepository, Plan};

use super::{Chart, Diagnosis, doubtful, faulty};
use crate::deployment::Deployment;

pub(super) async fn check(
    plans: Option<&ByRepository<Plan>>,
    deployment: &Deployment,
    chart: &mut Chart,
) -> anyhow::Result<()> {
    let Some(plans) = plans else { return chart.note("Model", Diagnosis::Unchecked) };
    let mut tried: Vec<ModelConfig> = Vec::new();
    for (pattern, plan) in plans.iter() {
        for (role, model) in plan.model().each() {
            if tried.iter().any(|earlier| earlier.is_same_model(&model)) {
                continue;
            }
            let whose = if pattern.is_empty() { String::new() } else { format!(" for {pattern}") };
            let name = format!("{}{whose}, {},", role.to_lowercase(), model.servers()[0].1);
            chart.note("Model", examine(&name, &model, deployment).await)?;
            tried.push(model);
        }
    }
    Ok(())
}

async fn examine(name: &str, model: &ModelConfig, deployment: &Deployment) -> Diagnosis {
    let outcome = match model.connect(Waiting::ByCaller).await {
        Ok(model) => probe(&*model).await,
        Err(ConnectError::Server(error)) => Err(Unfit::Unreachable(error)),
        Err(ConnectError::Settings(problems)) => {
            let why: Vec<_> = problems.iter().map(|(name, why)| format!("{name} {why}")).collect();
            return faulty(
                why.join("; "),
                format!("change that with {}", deployment.command("config set")),
            );
        }
    };
    let without_tools =
        "reviews go without looking code up, until it is a model and a server that take tools";
    let unfit = match outcome {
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
    let fix = match &unfit {
        Unfit::Cut => {
            "raise its max-output-tokens in AI_MODELS, or lower AI_REASONING_EFFORT".into()
        }
        Unfit::Unreadable => "choose a model that can keep to a schema".into(),
        Unfit::Unreachable(error) => match error.kind {
            ErrorKind::SpendLimit => "add credit at the provider, or raise its limit".into(),
            ErrorKind::RateLimited(_) => "wait, or raise the provider's rate limit".into(),
            ErrorKind::Transient => {
                "look at its address and at the provider's status, and try again".into()
            }
            _ => format!("correct its key or its name with {}", deployment.command("config set")),
        },
    };
    faulty(format!("the {name} failed: {unfit}"), fix)
}
