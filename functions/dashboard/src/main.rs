//! The Lambda that serves the dashboard.

use std::future::ready;
use std::process::ExitCode;
use std::sync::Arc;

use lambda_http::{Request, service_fn};
use nitless_aws::{Function, ReloadingHandler};
use nitless_bot::Platform;
use nitless_settings::{Group, Problems};
use nitless_telemetry::{TelemetrySettings, logs};
use nitless_web::{Dashboard, DashboardConfig, DashboardSettings};
use tower::ServiceExt;

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    nitless_aws::start(run).await
}

async fn run(function: Function) -> anyhow::Result<()> {
    let live = &ReloadingHandler::start(function, |function| ready(dashboard(&function))).await?;
    let handler = service_fn(|request: Request| async move {
        live.get_once_set_up(Dashboard::is_on).await.routes().oneshot(request).await
    });
    lambda_http::run(handler).await.map_err(anyhow::Error::from_boxed)
}

fn dashboard(function: &Function) -> anyhow::Result<Dashboard> {
    let sources = &function.sources;
    let mut problems = Problems::default();
    function.refuse_shared_secrets(DashboardSettings::SETTINGS, &mut problems);
    let log_level = TelemetrySettings::read(sources, &mut problems).log_level;
    let config = DashboardConfig::read(sources, &mut problems);
    let aws = function.store(&mut problems).zip(function.queues(&mut problems));
    let history = Group::read(sources, &mut problems);
    let (config, (store, queue)) = problems.finish(config.zip(aws))?;
    logs::set_level(log_level);
    Ok(config.start(Platform { history, ..Platform::new(Arc::new(store), Arc::new(queue)) }, None))
}
