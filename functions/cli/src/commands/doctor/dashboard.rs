//! Checks that the dashboard can be reached, if it is on or needed.

use std::time::Duration;

use nitless_bot::HistorySettings;
use nitless_service::control_settings;
use nitless_settings::{Group, Problems};
use nitless_web::DashboardConfig;

use super::{Diagnosis, fail};
use crate::deployment::Deployment;

const TIMEOUT: Duration = Duration::from_secs(30);

pub(super) async fn check(deployment: &Deployment) -> Diagnosis {
    let (sources, ignored) = (&deployment.sources(), &mut Problems::default());
    let holds = control_settings(sources, ignored)
        .is_some_and(|all| all.iter().any(|(_, it)| it.verdicts.hold));
    let Some(plan) = DashboardConfig::read(sources, ignored) else { return Diagnosis::Unchecked };
    let url = match HistorySettings::read(sources, ignored).url {
        Some(url) if plan.has_oauth() => url,
        _ if deployment.stack().is_none() => {
            return Diagnosis::Pass("sign in with the link that `nitless serve` prints".into());
        }
        _ if holds => {
            let fix = format!("run {}", deployment.command("setup --dashboard"));
            return fail("it is off, so nobody can publish the drafts that REVIEW_HOLD makes", fix);
        }
        _ => return Diagnosis::Pass("is off".into()),
    };
    let answer = async {
        let client = reqwest::Client::builder().user_agent("nitless").timeout(TIMEOUT).build()?;
        client.get(url.join(["signin"])).send().await?.error_for_status()
    };
    match answer.await {
        Ok(_) => Diagnosis::Pass(format!("is at {url}")),
        Err(error) => {
            let cause =
                format!("{url} has no sign-in page: {}", anyhow::Error::new(error).root_cause());
            fail(cause, format!("run {}", deployment.command("config set DASHBOARD_URL")))
        }
    }
}
