//! Builds each part from its function's settings. A part reads only its own, so it starts without the others' secrets.

use std::sync::Arc;

use nitless_aws::{Function, SqsReceiver};
use nitless_bot::{Control, Platform};
use nitless_service::groups::{GROUPS, folder};
use nitless_service::{ByRepository, WorkerSettings, Workers};
use nitless_settings::{Group, Problems};
use nitless_telemetry::{Metrics, Otlp, TelemetrySettings, logs};

/// The control handlers for all repositories, or an error if no forge account has been set up yet.
pub(crate) type Controls = Result<ByRepository<Control>, NotSetUp>;

#[derive(Debug, Clone, thiserror::Error)]
#[error("{0}")]
pub(crate) struct NotSetUp(String);

pub(crate) fn control(function: &Function) -> anyhow::Result<(Controls, SqsReceiver)> {
    let (sources, mut problems) = (&function.sources, Problems::default());
    let settings = nitless_service::control_settings(sources, &mut problems);
    let account = if nitless_forge::has_account_settings(sources) {
        nitless_forge::account(sources, &mut problems).map(Ok)
    } else {
        Some(Err(NotSetUp(function.not_set_up())))
    };
    let aws = platform(function, &mut problems).zip(function.events_inbox(&mut problems));
    let ((settings, account), (platform, inbox)) =
        problems.finish(settings.zip(account).zip(aws))?;
    Ok((account.map(|account| settings.start(&account, &platform)), inbox))
}

pub(crate) async fn review(function: Function) -> anyhow::Result<(Workers, SqsReceiver)> {
    let (sources, mut problems) = (&function.sources, Problems::default());
    let settings = WorkerSettings::read(sources, &mut problems);
    let host = nitless_forge::host(sources, &mut problems);
    let aws = platform(&function, &mut problems).zip(function.work_inbox(&mut problems));
    let ((settings, host), (platform, inbox)) = problems.finish(settings.zip(host).zip(aws))?;
    Ok((settings.start(&host, &platform).await?, inbox))
}

pub(crate) fn sweep(function: &Function) -> anyhow::Result<Platform> {
    let mut problems = Problems::default();
    let platform = platform(function, &mut problems);
    Ok(problems.finish(platform)?)
}

fn platform(function: &Function, problems: &mut Problems) -> Option<Platform> {
    // The dashboard checks its own secret.
    for folder in [folder::INGRESS, folder::CONTROL, folder::REVIEW] {
        for group in GROUPS.iter().filter(|group| group.secrets_folder == Some(folder)) {
            function.refuse_shared_secrets(group.settings, problems);
        }
    }
    let telemetry = TelemetrySettings::read(&function.sources, problems);
    logs::set_level(telemetry.log_level);
    let metrics = Metrics::default().and(function.cloudwatch(problems));
    let metrics = metrics.and(Otlp::from_settings(&telemetry, problems));
    let history = Group::read(&function.sources, problems);
    let (store, queue) = function.store(problems).zip(function.queues(problems))?;
    Some(Platform { metrics, history, ..Platform::new(Arc::new(store), Arc::new(queue)) })
}
