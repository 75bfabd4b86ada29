//! The Lambda that runs control, review and sweep.
//!
//! One binary is deployed three times, and each function's `Handler` says which part it runs.

mod batch;
mod parts;

use std::convert::Infallible;
use std::env;
use std::future::ready;
use std::process::ExitCode;

use anyhow::bail;
use aws_lambda_events::sqs::SqsEvent;
use jiff::Timestamp;
use lambda_runtime::{LambdaEvent, service_fn};
use nitless_aws::{Function, ReloadingHandler};
use nitless_events::{About, Event, Job};
use serde::de::IgnoredAny;

#[tokio::main]
async fn main() -> ExitCode {
    Box::pin(nitless_aws::start(run)).await
}

async fn run(function: Function) -> anyhow::Result<()> {
    // Lambda passes a custom runtime its function's handler in this variable.
    let served = match env::var("_HANDLER").unwrap_or_default().as_str() {
        "control" => control(function).await,
        "review" => review(function).await,
        "sweep" => sweep(&function).await,
        other => bail!("the function's handler is `{other}`, not control, review or sweep"),
    };
    served.map_err(anyhow::Error::from_boxed)
}

async fn control(function: Function) -> Result<(), lambda_runtime::Error> {
    let live =
        &ReloadingHandler::start(function, |function| ready(parts::control(&function))).await?;
    lambda_runtime::run(service_fn(|invocation: LambdaEvent<SqsEvent>| async move {
        let is_probe = |event: Event| matches!(event.about, About::Probe { .. });
        if batch::contains(&invocation.payload, is_probe) {
            live.reload().await;
        }
        let (control, inbox) = &*live.get_once_set_up(|(control, _)| control.is_ok()).await;
        let failures = match control {
            Ok(control) => {
                let handle = |event: Event| async move { control.handle(&event).await };
                let failures = batch::handle(invocation.payload, handle).await;
                control.general().platform.metrics.flush().await;
                failures
            }
            // The sweep sends `Deliveries` events from the first minute on. With no App there is nothing to check, and
            // failing would end in dead letters and an alarm.
            Err(why) => {
                let handle = |event: Event| match event.about {
                    About::Deliveries => ready(Ok(())),
                    _ => ready(Err(why.clone())),
                };
                batch::handle(invocation.payload, handle).await
            }
        };
        Ok::<_, Infallible>(batch::report(failures, inbox).await)
    }))
    .await
}

async fn review(function: Function) -> Result<(), lambda_runtime::Error> {
    let live = &ReloadingHandler::start(function, parts::review).await?;
    lambda_runtime::run(service_fn(|invocation: LambdaEvent<SqsEvent>| async move {
        if batch::contains(&invocation.payload, |job| matches!(job, Job::Probe(_))) {
            live.reload().await;
        }
        let (worker, inbox) = &*live.get().await;
        let deadline = Timestamp::try_from(invocation.context.deadline()).ok();
        let handle = |job: Job| async move { worker.handle_job(&job, deadline).await };
        let failures = batch::handle(invocation.payload, handle).await;
        worker.general().platform.metrics.flush().await;
        Ok::<_, Infallible>(batch::report(failures, inbox).await)
    }))
    .await
}

async fn sweep(function: &Function) -> Result<(), lambda_runtime::Error> {
    let platform = &parts::sweep(function)?;
    lambda_runtime::run(service_fn(|_: LambdaEvent<IgnoredAny>| async move {
        let swept = nitless_bot::sweep(platform).await;
        swept.map_err(|error| format!("{:#}", anyhow::Error::new(error)))
    }))
    .await
}
