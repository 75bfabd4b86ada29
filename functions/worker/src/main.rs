//! The Lambda that runs control, review and sweep.
//!
//! One binary is deployed three times, and each function's `Handler` says which part it plays.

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
use nitless_aws::{Function, Live};
use nitless_events::{Event, Work};
use serde::de::IgnoredAny;

#[tokio::main]
async fn main() -> ExitCode {
    nitless_aws::start(run).await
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
    let live = &Live::start(function, |function| ready(parts::control(&function))).await?;
    lambda_runtime::run(service_fn(|invocation: LambdaEvent<SqsEvent>| async move {
        let (control, inbox) = &*live.get().await;
        let handle = |event: Event| async move { control.of_event(&event).handle(&event).await };
        let failures = batch::handle(invocation.payload, handle).await;
        control.general().platform.metrics.flush().await;
        Ok::<_, Infallible>(batch::report(failures, inbox).await)
    }))
    .await
}

async fn review(function: Function) -> Result<(), lambda_runtime::Error> {
    let live = &Live::start(function, parts::review).await?;
    lambda_runtime::run(service_fn(|invocation: LambdaEvent<SqsEvent>| async move {
        let (worker, inbox) = &*live.get().await;
        let deadline = Timestamp::try_from(invocation.context.deadline()).ok();
        let handle =
            |work: Work| async move { worker.of_work(&work).handle(&work, deadline).await };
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
