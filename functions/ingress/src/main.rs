//! The Lambda that checks a webhook and enqueues it.

use std::convert::Infallible;
use std::process::ExitCode;
use std::sync::Arc;

use lambda_http::{Request, service_fn};
use nitless_aws::Function;
use nitless_events::{Ingress, WebhookSettings};
use nitless_settings::Problems;

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    nitless_aws::start(run).await
}

async fn run(function: Function) -> anyhow::Result<()> {
    let mut problems = Problems::default();
    let secret = WebhookSettings::required_secret(&function.sources, &mut problems);
    let queue = function.events_queue(&mut problems);
    let (secret, queue) = problems.finish(secret.zip(queue))?;

    // The runtime has already undone the gateway's base64, so the body is what GitHub signed.
    let ingress = &Ingress::new(secret, Arc::new(queue));
    let handler = service_fn(|request: Request| async move {
        Ok::<_, Infallible>(ingress.receive(request.headers(), request.body()).await)
    });
    lambda_http::run(handler).await.map_err(anyhow::Error::from_boxed)
}
