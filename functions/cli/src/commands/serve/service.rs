//! Builds the handlers from the settings, and builds them again when those change.

use std::fs;
use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use nitless_bot::{Control, ControlSettings, HistorySettings, Platform};
use nitless_core::Redactor;
use nitless_events::{Ingress, Sender, WebhookSettings};
use nitless_forge::Connection;
use nitless_forge::github::AppSettings;
use nitless_service::{ByRepository, Workers};
use nitless_settings::{Group, Problems, Sources};
use nitless_telemetry::{Metrics, Otlp, TelemetrySettings, logs};
use nitless_web::{Dashboard, Operator};
use tokio::sync::watch;
use tracing::{error, info};

use crate::output::terminal;
use crate::settings::sources;

const RELOAD_INTERVAL: Duration = Duration::from_secs(2);
/// How long to wait before settings that failed to load are tried again. Their file may have been half-written, or the
/// model's server down.
const RELOAD_RETRY_DELAY: Duration = Duration::from_secs(30);

/// The handlers of webhooks, queue messages and dashboard requests, all built from one set of settings.
pub(super) struct Service {
    pub ingress: Ingress,
    pub control: ByRepository<Control>,
    pub worker: Workers,
    pub dashboard: Dashboard,
}

/// A handle to the [`Service`] that was built from the newest settings. A queue message in progress is finished by the
/// service that received it.
pub(super) type LatestService = watch::Receiver<Arc<Service>>;

/// The settings as text, and the GitHub App's key file. `nitless serve` rebuilds its handlers when either changes.
#[derive(PartialEq)]
pub(super) struct RawSettings<'a> {
    env_file: Option<&'a Path>,
    sources: Sources,
    key_file: Option<Vec<u8>>,
}

impl<'a> RawSettings<'a> {
    pub(super) fn read(env_file: Option<&'a Path>) -> anyhow::Result<Self> {
        let sources = sources::gather(env_file)?;
        // `CheckedSettings::check` reports any problem with these settings.
        let key_path = AppSettings::read(&sources, &mut Problems::default()).private_key_path;
        let key_file = key_path.filter(|path| path.is_file()).and_then(|path| fs::read(path).ok());
        Ok(Self { env_file, sources, key_file })
    }
}

/// The parsed and valid settings that `nitless serve` builds its handlers from.
pub(super) struct CheckedSettings {
    sender: Sender,
    forge: Connection,
    control: ByRepository<ControlSettings>,
    worker: ByRepository<nitless_service::WorkerSettings>,
    dashboard: nitless_web::DashboardConfig,
    history: HistorySettings,
    telemetry: TelemetrySettings,
    metrics: Metrics,
}

impl CheckedSettings {
    pub(super) fn check(RawSettings { sources, .. }: &RawSettings<'_>) -> Result<Self, Problems> {
        let mut problems = Problems::default();
        let sender = WebhookSettings::required_sender(sources, &mut problems);
        let forge = Connection::from_settings(sources, &mut problems);
        let control = nitless_service::control_settings(sources, &mut problems);
        let worker = nitless_service::WorkerSettings::read(sources, &mut problems);
        let telemetry = TelemetrySettings::read(sources, &mut problems);
        let metrics = Metrics::default().and(Otlp::from_settings(&telemetry, &mut problems));
        let dashboard = nitless_web::DashboardConfig::read(sources, &mut problems);
        let history = HistorySettings::read(sources, &mut problems);
        problems.finish(forge.and_then(|forge| {
            Some(Self {
                sender: sender?,
                forge,
                control: control?,
                worker: worker?,
                dashboard: dashboard?,
                history,
                telemetry,
                metrics,
            })
        }))
    }

    /// Builds the handlers of `nitless serve` from these settings. `address` is where the server listens.
    pub(super) async fn build(
        self,
        platform: &Platform,
        address: SocketAddr,
    ) -> anyhow::Result<Service> {
        let root =
            self.history.url.as_ref().map_or(format!("http://{address}"), ToString::to_string);
        let platform =
            Platform { metrics: self.metrics, history: self.history, ..platform.clone() };
        let Connection { host, account, app } = self.forge;
        let worker = self.worker.start(&host, &platform).await?;

        // The link is a credential, so it stays out of the log.
        let announce = Box::new(move |path: &str| {
            terminal::print(&format!(
                "Sign in to the dashboard with this one-time link: {root}{path}\n"
            ))
            .ok();
        });
        let dashboard =
            self.dashboard.start(platform.clone(), app.map(|app| Operator { app, announce }));
        dashboard.announce_link().await?;
        logs::set_level(self.telemetry.log_level);
        Ok(Service {
            ingress: Ingress::new(self.sender, platform.queue.clone()),
            control: self.control.start(&account, &platform),
            worker,
            dashboard,
        })
    }
}

/// Polls the settings of `nitless serve`, and sends a new [`Service`] to `latest` whenever they have changed and are
/// valid. It never returns.
pub(super) async fn reload_on_change(
    mut raw: RawSettings<'_>,
    platform: &Platform,
    address: SocketAddr,
    latest: &watch::Sender<Arc<Service>>,
) {
    loop {
        tokio::time::sleep(RELOAD_INTERVAL).await;
        let refresh = async {
            let newer = RawSettings::read(raw.env_file)?;
            if newer != raw {
                latest.send_replace(Arc::new(
                    CheckedSettings::check(&newer)?.build(platform, address).await?,
                ));
                raw = newer;
                info!("changed settings are in force");
            }
            anyhow::Ok(())
        };
        if let Err(cause) = refresh.await {
            let cause = format!("{cause:#}");
            error!("the earlier settings stay in force: {}", Redactor::default().text(&cause));
            tokio::time::sleep(RELOAD_RETRY_DELAY).await;
        }
    }
}
