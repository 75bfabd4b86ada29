//! Builds the handlers from the settings, and builds them again when those change.

use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use nitless_bot::{Control, ControlSettings, Platform, Worker};
use nitless_engine::redact::Redactor;
use nitless_events::{Ingress, WebhookSettings};
use nitless_forge::github::{App, AppSettings};
use nitless_service::ByRepository;
use nitless_settings::{Group, Problems, Secret, Sources};
use nitless_telemetry::{Metrics, Otlp, TelemetrySettings, logs};
use tokio::sync::watch;
use tracing::{error, info};

use crate::sources;

const LOOK_EVERY: Duration = Duration::from_secs(2);
/// The wait after settings that could not be used. A file may have been caught half-written, or the
/// model's server down.
const LOOK_AGAIN_AFTER: Duration = Duration::from_secs(30);

/// The handlers, under one set of settings.
pub(super) struct Service {
    pub ingress: Ingress,
    pub control: ByRepository<Control>,
    pub worker: ByRepository<Worker>,
}

/// Gives the newest [`Service`]. A message in hand is finished by the one that took it.
pub(super) type Latest = watch::Receiver<Arc<Service>>;

/// All that the service is built from.
#[derive(PartialEq)]
pub(super) struct Source<'a> {
    env_file: Option<&'a Path>,
    sources: Sources,
    key_file: Option<Vec<u8>>,
}

impl<'a> Source<'a> {
    pub(super) fn read(env_file: Option<&'a Path>) -> anyhow::Result<Self> {
        let sources = sources::gather(env_file)?;
        // Whatever is wrong with these is reported when they are checked.
        let key_path = AppSettings::read(&sources, &mut Problems::default()).private_key_path;
        let key_file = key_path.filter(|path| path.is_file()).and_then(|path| fs::read(path).ok());
        Ok(Self { env_file, sources, key_file })
    }
}

/// Settings that have been checked.
pub(super) struct Plan {
    secret: Secret,
    app: App,
    control: ByRepository<ControlSettings>,
    worker: ByRepository<nitless_service::Plan>,
    telemetry: TelemetrySettings,
    metrics: Metrics,
}

impl Plan {
    pub(super) fn check(Source { sources, .. }: &Source<'_>) -> Result<Self, Problems> {
        let mut problems = Problems::default();
        let secret = WebhookSettings::required_secret(sources, &mut problems);
        let app = App::from_settings(sources, &mut problems);
        let control = nitless_service::control_settings(sources, &mut problems);
        let worker = nitless_service::Plan::read(sources, &mut problems);
        let telemetry = TelemetrySettings::read(sources, &mut problems);
        let metrics = Metrics::default().and(Otlp::from_settings(&telemetry, &mut problems));
        let ((secret, app), (control, worker)) =
            problems.finish(secret.zip(app).zip(control.zip(worker)))?;
        Ok(Self { secret, app, control, worker, telemetry, metrics })
    }

    pub(super) async fn build(self, platform: &Platform) -> anyhow::Result<Service> {
        let platform = Platform { metrics: self.metrics, ..platform.clone() };
        let host = Arc::new(self.app.github().clone());
        let worker = self.worker.start(&(host as _), &platform).await?;
        logs::set_level(self.telemetry.log_level);
        Ok(Service {
            ingress: Ingress::new(self.secret, platform.queue.clone()),
            control: self.control.start(&(Arc::new(self.app) as _), &platform),
            worker,
        })
    }
}

/// Replaces the service whenever its settings change. It never returns.
pub(super) async fn follow(
    mut source: Source<'_>,
    platform: &Platform,
    latest: &watch::Sender<Arc<Service>>,
) {
    loop {
        tokio::time::sleep(LOOK_EVERY).await;
        let refresh = async {
            let newer = Source::read(source.env_file)?;
            if newer != source {
                latest.send_replace(Arc::new(Plan::check(&newer)?.build(platform).await?));
                source = newer;
                info!("changed settings are in force");
            }
            anyhow::Ok(())
        };
        if let Err(cause) = refresh.await {
            let cause = format!("{cause:#}");
            error!("the earlier settings stay in force: {}", Redactor::default().text(&cause));
            tokio::time::sleep(LOOK_AGAIN_AFTER).await;
        }
    }
}
