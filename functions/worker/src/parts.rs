//! Builds each part from its function's settings. A part reads only its own, so it starts without
//! the others' secrets.

use std::sync::Arc;

use nitless_aws::{Function, Inbox};
use nitless_bot::{Control, ControlSettings, LimitSettings, Platform, TriggerSettings, Worker};
use nitless_engine::ReviewSettings;
use nitless_events::WebhookSettings;
use nitless_forge::github::{App, AppSettings, GitHub};
use nitless_models::{ModelConfig, ModelSettings, Waiting};
use nitless_settings::{Group, Problems};
use nitless_telemetry::{Metrics, Otlp, TelemetrySettings, logs};

pub(crate) fn control(function: &Function) -> anyhow::Result<(Control, Inbox)> {
    let (sources, mut problems) = (&function.sources, Problems::default());
    let settings = ControlSettings::read(sources, &mut problems);
    let app = App::from_settings(sources, &mut problems);
    let aws = platform(function, &mut problems).zip(function.events_inbox(&mut problems));
    let (app, (platform, inbox)) = problems.finish(app.zip(aws))?;
    Ok((Control { settings, account: Arc::new(app), platform }, inbox))
}

pub(crate) async fn review(function: Function) -> anyhow::Result<(Worker, Inbox)> {
    let (sources, mut problems) = (&function.sources, Problems::default());
    let settings = ReviewSettings::read(sources, &mut problems);
    let limits = LimitSettings::read(sources, &mut problems);
    let is_paused = TriggerSettings::read(sources, &mut problems).paused;
    let github = GitHub::from_settings(sources, &mut problems);
    let model = ModelConfig::read(sources, &mut problems);
    let aws = platform(&function, &mut problems).zip(function.work_inbox(&mut problems));
    let ((github, model), (platform, inbox)) = problems.finish(github.zip(model).zip(aws))?;
    for warning in model.warnings() {
        tracing::warn!("{warning}");
    }
    let model = model.connect(Waiting::ByCaller).await?;
    limits.check_prices(model.profile())?;
    Ok((Worker { settings, limits, is_paused, host: Arc::new(github), model, platform }, inbox))
}

pub(crate) fn sweep(function: &Function) -> anyhow::Result<Platform> {
    let mut problems = Problems::default();
    let platform = platform(function, &mut problems);
    Ok(problems.finish(platform)?)
}

fn platform(function: &Function, problems: &mut Problems) -> Option<Platform> {
    for settings in [WebhookSettings::SETTINGS, AppSettings::SETTINGS, ModelSettings::SETTINGS] {
        function.refuse_shared_secrets(settings, problems);
    }
    let telemetry = TelemetrySettings::read(&function.sources, problems);
    logs::set_level(telemetry.log_level);
    let metrics = Metrics::default().and(function.cloudwatch(problems));
    let metrics = metrics.and(Otlp::from_settings(&telemetry, problems));
    let (store, queue) = function.store(problems).zip(function.queues(problems))?;
    Some(Platform { metrics, ..Platform::new(Arc::new(store), Arc::new(queue)) })
}
