//! The Lambda that runs control, review and sweep.
//!
//! One binary is deployed three times, and each function's `Handler` says which part it plays. A
//! part reads only its own settings, so it starts without the others' secrets.

mod batch;

use std::convert::Infallible;
use std::env;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::bail;
use aws_lambda_events::sqs::SqsEvent;
use jiff::Timestamp;
use lambda_runtime::{LambdaEvent, service_fn};
use nitless_aws::Function;
use nitless_bot::{Clock, Control, TriggerSettings, VerdictSettings, Worker};
use nitless_engine::ReviewSettings;
use nitless_engine::redact::Redactor;
use nitless_events::{Event, WebhookSettings, Work};
use nitless_forge::github::{App, AppSettings, GitHub};
use nitless_models::{ModelConfig, ModelSettings};
use nitless_settings::{Group, Problems};
use serde::de::IgnoredAny;

#[tokio::main]
async fn main() -> ExitCode {
    nitless_aws::start(run).await
}

async fn run(function: Function) -> anyhow::Result<()> {
    let mut problems = Problems::default();
    for settings in [WebhookSettings::SETTINGS, AppSettings::SETTINGS, ModelSettings::SETTINGS] {
        function.refuse_shared_secrets(settings, &mut problems);
    }
    // Lambda passes a custom runtime its function's handler in this variable.
    let served = match env::var("_HANDLER").unwrap_or_default().as_str() {
        "control" => control(&function, problems).await,
        "review" => review(&function, problems).await,
        "sweep" => sweep(&function, problems).await,
        other => bail!("the function's handler is `{other}`, not control, review or sweep"),
    };
    served.map_err(anyhow::Error::from_boxed)
}

async fn control(function: &Function, mut problems: Problems) -> Result<(), lambda_runtime::Error> {
    let sources = &function.sources;
    let triggers = TriggerSettings::read(sources, &mut problems);
    let verdicts = VerdictSettings::read(sources, &mut problems);
    let app = App::from_settings(sources, &mut problems);
    let aws = function.store(&mut problems).zip(function.queues(&mut problems));
    let (app, (store, queue)) = problems.finish(app.zip(aws))?;

    let control = &Control {
        triggers,
        verdicts,
        app,
        store: Arc::new(store),
        queue: Arc::new(queue),
        redactor: Redactor::default(),
        clock: Clock::default(),
    };
    lambda_runtime::run(service_fn(|invocation: LambdaEvent<SqsEvent>| async move {
        let handle = |event: Event| async move { control.handle(&event).await };
        Ok::<_, Infallible>(batch::handle(invocation.payload, handle).await)
    }))
    .await
}

async fn review(function: &Function, mut problems: Problems) -> Result<(), lambda_runtime::Error> {
    let sources = &function.sources;
    let settings = ReviewSettings::read(sources, &mut problems);
    let github = GitHub::from_settings(sources, &mut problems);
    let model = ModelConfig::read(sources, &mut problems);
    let aws = function.store(&mut problems).zip(function.events_queue(&mut problems));
    let ((github, model), (store, queue)) = problems.finish(github.zip(model).zip(aws))?;
    for warning in model.warnings() {
        tracing::warn!("{warning}");
    }

    let worker = &Worker {
        settings,
        github,
        model: model.connect().await?,
        store: Arc::new(store),
        queue: Arc::new(queue),
        redactor: Redactor::default(),
        clock: Clock::default(),
    };
    lambda_runtime::run(service_fn(|invocation: LambdaEvent<SqsEvent>| async move {
        let deadline = Timestamp::try_from(invocation.context.deadline()).ok();
        let handle = |work: Work| async move { worker.handle(&work, deadline).await };
        Ok::<_, Infallible>(batch::handle(invocation.payload, handle).await)
    }))
    .await
}

async fn sweep(function: &Function, mut problems: Problems) -> Result<(), lambda_runtime::Error> {
    let aws = function.store(&mut problems).zip(function.events_queue(&mut problems));
    let (store, queue) = &problems.finish(aws)?;

    lambda_runtime::run(service_fn(|_: LambdaEvent<IgnoredAny>| async move {
        let woken = nitless_bot::sweep(store, queue, Timestamp::now()).await;
        woken.map_err(|error| format!("{:#}", anyhow::Error::new(error)))
    }))
    .await
}
