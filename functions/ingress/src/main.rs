//! The Lambda that checks a webhook and enqueues it.

use std::convert::Infallible;
use std::future::ready;
use std::process::ExitCode;
use std::sync::Arc;

use lambda_http::{Request, service_fn};
use nitless_aws::{Function, ReloadingHandler};
use nitless_events::{Ingress, WebhookSettings, unavailable};
use nitless_settings::{Group, Problems};
use nitless_telemetry::{TelemetrySettings, logs};

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    nitless_aws::start(run).await
}

async fn run(function: Function) -> anyhow::Result<()> {
    let ingress = &ReloadingHandler::start(function, |function| ready(ingress(&function))).await?;
    // The runtime has already undone the gateway's base64, so the body is what the forge signed.
    let handler = service_fn(|request: Request| async move {
        Ok::<_, Infallible>(match &*ingress.get_once_set_up(Result::is_ok).await {
            Ok(ingress) => {
                ingress.receive_at(request.uri().path(), request.headers(), request.body()).await
            }
            Err(why) => unavailable(why),
        })
    });
    lambda_http::run(handler).await.map_err(anyhow::Error::from_boxed)
}

/// Builds the webhook endpoint. While there is no webhook secret, the inner error is the message to answer with.
fn ingress(function: &Function) -> anyhow::Result<Result<Ingress, String>> {
    let mut problems = Problems::default();
    let log_level = TelemetrySettings::read(&function.sources, &mut problems).log_level;
    let sender = WebhookSettings::sender(&function.sources, &mut problems);
    let queue = function.queues(&mut problems);
    let queue = Arc::new(problems.finish(queue)?);
    logs::set_level(log_level);
    Ok(sender.map(|sender| Ingress::new(sender, queue)).ok_or_else(|| function.not_set_up()))
}
