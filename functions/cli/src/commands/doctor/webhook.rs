//! Checks that GitHub's webhooks reach the service.

use std::collections::HashSet;

use jiff::{SignedDuration, Timestamp};
use nitless_events::{Sender, WebhookSettings};
use nitless_forge::github::{App, Hook};
use nitless_forge::{Account, DeliveryAttempt, ForgeError};
use nitless_settings::{Group, Problems};
use url::Url;

use super::app::{AcceptedApp, request_failed};
use super::{Diagnosis, DoctorReport, fail, warn};
use crate::deployment::Deployment;
use crate::deployment::webhook::Endpoint;
use crate::output::counted;

/// How far back GitHub's log of webhook deliveries is read.
const RECENT: SignedDuration = SignedDuration::from_hours(24);
const MAX_PAGES: usize = 5;

pub(super) async fn check(
    app: Option<&AcceptedApp>,
    deployment: &Deployment,
    report: &mut DoctorReport,
) -> anyhow::Result<()> {
    let Some((app, page)) = app else { return report.skip(&["Webhook", "Deliveries"]) };
    let hook = match app.hook().await {
        Ok(Some(hook)) => endpoint(hook, page, deployment).await,
        Ok(None) => {
            let fix = format!("make it active at {page}, and run {}", deployment.command("setup"));
            fail("the App has no webhook", fix)
        }
        Err(error) => request_failed(&error),
    };
    report.add("Webhook", hook)?;
    let recent = recent(app).await.map(|attempts| deliveries(&attempts, page, deployment));
    report.add("Deliveries", recent.unwrap_or_else(|error| request_failed(&error)))
}

async fn endpoint(hook: Hook, page: &Url, deployment: &Deployment) -> Diagnosis {
    let Hook { url, is_signed, verifies_tls } = hook;
    if !is_signed {
        let fix = format!("run {}", deployment.command("setup"));
        return fail("the App does not sign its webhooks", fix);
    }
    let settings = WebhookSettings::read(&deployment.sources(), &mut Problems::default());
    let Some(secret) = settings.secret else { return Diagnosis::Unchecked };
    let own = deployment.stack().map(|stack| Endpoint::url_for(stack.parts.url.clone()));
    let is_elsewhere = own.as_ref().is_some_and(|own| *own != url);
    let setup = own.map(|own| format!("run {}", deployment.command(&format!("setup --url {own}"))));
    let setup = setup.unwrap_or_default();

    let ping = async { Endpoint::new(url.clone(), Sender::github(secret))?.ping().await };
    let cause = match ping.await {
        Err(error) => {
            format!("{url} cannot be reached: {}", anyhow::Error::new(error).root_cause())
        }
        Ok(status) if status == 401 => {
            format!("the service at {url} has a different webhook secret")
        }
        Ok(status) if status != 200 => format!("{url} answers {status}"),
        Ok(_) if !verifies_tls => {
            let cause = "GitHub does not check the certificate of the App's webhook";
            return warn(cause, format!("enable SSL verification at {page}"));
        }
        Ok(_) if is_elsewhere => {
            let cause = format!("{url} answers, but is not the stack's own address");
            return warn(cause, format!("if it does not forward to the stack, {setup}"));
        }
        Ok(_) => return Diagnosis::Pass(format!("{url} accepts a signed webhook")),
    };
    let fix = match deployment.stack() {
        Some(_) if is_elsewhere => format!("that is not the stack's address; {setup}"),
        Some(stack) => format!(
            "if you just changed a setting, wait a minute; otherwise read the log group {}",
            stack.path("ingress")
        ),
        None => format!(
            "start {} behind that address, or set another address with {}",
            deployment.command("serve"),
            deployment.command("setup --url URL")
        ),
    };
    fail(cause, fix)
}

/// GitHub's webhook deliveries of the last day, newest first, from at most [`MAX_PAGES`] pages. Pings are left out:
/// GitHub sends one when it creates an App, before the service has the webhook secret.
async fn recent(app: &App) -> Result<Vec<DeliveryAttempt>, ForgeError> {
    let (since, mut attempts, mut page) = (Timestamp::now() - RECENT, Vec::new(), None);
    for _ in 0..MAX_PAGES {
        let listed = app.deliveries(page.as_deref()).await?;
        attempts.extend(listed.attempts);
        page = listed.next;
        if page.is_none() || attempts.last().is_none_or(|it| it.delivered_at <= since) {
            break;
        }
    }
    attempts.retain(|attempt| attempt.delivered_at > since && attempt.event != "ping");
    Ok(attempts)
}

fn deliveries(attempts: &[DeliveryAttempt], page: &Url, deployment: &Deployment) -> Diagnosis {
    let (arrived, mut failed): (Vec<_>, Vec<_>) = attempts.iter().partition(|it| it.has_arrived());
    let mut seen: HashSet<_> = arrived.iter().map(|attempt| &attempt.guid).collect();
    let count = seen.len();
    failed.retain(|attempt| seen.insert(&attempt.guid));
    let Some(last) = failed.first() else {
        return Diagnosis::Pass(format!("none has failed in the last day, and {count} arrived"));
    };

    let answer = match last.status_code {
        0 => "no answer".into(),
        status => status.to_string(),
    };
    let cause =
        format!("{} did not arrive; the last got {answer}", counted(failed.len(), "webhook"));
    if attempts[0].has_arrived() {
        warn(
            cause,
            "later ones have arrived, and Nitless asks GitHub to send these again automatically",
        )
    } else if last.status_code == 401 {
        fail(
            cause,
            format!("the App has a different webhook secret; run {}", deployment.command("setup")),
        )
    } else {
        fail(
            cause,
            format!(
                "read the responses at {page}/advanced; Nitless asks GitHub to send these webhooks again"
            ),
        )
    }
}
