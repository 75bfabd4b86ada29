//! The Lambda that checks a webhook and enqueues it.

use std::convert::Infallible;
use std::future::ready;
use std::process::ExitCode;
use std::sync::Arc;

use lambda_http::{Request, service_fn};
use nitless_aws::{Function, Live};
use nitless_events::{Ingress, WebhookSettings};
use nitless_settings::{Group, Problems};
use nitless_telemetry::{TelemetrySettings, logs};

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    nitless_aws::start(run).await
}

async fn run(function: Function) -> anyhow::Result<()> {
    let ingress = &Live::start(function, |function| ready(ingress(&function))).await?;
    // The runtime has already undone the gateway's base64, so the body is what GitHub signed.
    let handler = service_fn(|request: Request| async move {
        Ok::<_, Infallible>(ingress.get().await.receive(request.headers(), request.body()).await)
    });
    lambda_http::run(handler).await.map_err(anyhow::Error::from_boxed)
}

fn ingress(function: &Function) -> anyhow::Result<Ingress> {
    let mut problems = Problems::default();
    let log_level = TelemetrySettings::read(&function.sources, &mut problems).log_level;
    let secret = WebhookSettings::required_secret(&function.sources, &mut problems);
    let queue = function.queues(&mut problems);
    let (secret, queue) = problems.finish(secret.zip(queue))?;
    logs::set_level(log_level);
    Ok(Ingress::new(secret, Arc::new(queue)))
}
