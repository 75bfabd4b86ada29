//! Checks that GitHub accepts the App's key, and that the App has the permissions and events that a review needs.

use nitless_forge::ForgeError;
use nitless_forge::github::{App, AppRequirements, InstallationDetails, Profile};
use nitless_settings::Problems;
use url::Url;

use super::{Diagnosis, DoctorReport, fail, warn};
use crate::deployment::Deployment;
use crate::deployment::branch_rules::{approves, describe, reviews_count};
use crate::output::counted;

/// A GitHub App whose private key works, and the URL of its settings page.
pub(super) type AcceptedApp = (App, Url);

pub(super) async fn check(
    deployment: &Deployment,
    report: &mut DoctorReport,
) -> anyhow::Result<Option<AcceptedApp>> {
    let (app, profile) = match open(deployment).await {
        Ok(accepted) => accepted,
        Err(diagnosis) => {
            report.add("App", diagnosis)?;
            report.skip(&["Permissions", "Events", "Installation", "Branch rules"])?;
            return Ok(None);
        }
    };
    report.add("App", Diagnosis::Pass(format!("GitHub accepts the key of {}", profile.slug)))?;

    let page = profile.settings_page(app.github());
    let lists_members = deployment.sources().get("DASHBOARD_ALLOWED_ORGS").is_some();
    report.add("Permissions", permissions(&profile, &page, lists_members))?;
    report.add("Events", events(&profile, &page))?;
    let installations = app.installations().await;
    let results = match &installations {
        Ok(installations) => installed(installations, &profile),
        Err(error) => vec![request_failed(error)],
    };
    for diagnosis in results {
        report.add("Installation", diagnosis)?;
    }
    let approves = approves(&deployment.sources());
    let rules = installations.map(|all| branch_rules(&all, &profile, &page, approves));
    report.add("Branch rules", rules.unwrap_or(Diagnosis::Unchecked))?;
    Ok(Some((app, page)))
}

async fn open(deployment: &Deployment) -> Result<(App, Profile), Diagnosis> {
    let app = App::from_settings(&deployment.sources(), &mut Problems::default());
    let app = app.ok_or(Diagnosis::Unchecked)?;
    let profile = app.profile().await.map_err(|error| key_refused(&error, deployment))?;
    Ok((app, profile))
}

fn key_refused(error: &ForgeError, deployment: &Deployment) -> Diagnosis {
    let fix = match error {
        ForgeError::Unauthorized(why) if why.contains("claim ('") => {
            "correct this machine's clock".into()
        }
        ForgeError::Unauthorized(_) => format!(
            "the key is not this App's, or was deleted; generate one on the App's page, and pipe it to {}",
            deployment.command("config set GITHUB_PRIVATE_KEY")
        ),
        ForgeError::NotFound(_) => format!(
            "correct GITHUB_APP_ID or GITHUB_API_URL; if the App was deleted, run {}",
            deployment.command("setup --new-app")
        ),
        _ => return request_failed(error),
    };
    fail(error.to_string(), fix)
}

pub(super) fn request_failed(error: &ForgeError) -> Diagnosis {
    fail(error.to_string(), "check GITHUB_API_URL and GitHub's status page, and try again")
}

fn permissions(profile: &Profile, page: &Url, lists_members: bool) -> Diagnosis {
    let least = AppRequirements::least();
    let needs = if lists_members { least.with_members_access() } else { least };
    let missing = needs.missing_permissions(&profile.permissions).join(", ");
    let most = AppRequirements::least().with_thread_resolution();
    let spare =
        most.clone().with_members_access().extra_permissions(&profile.permissions).join(", ");
    if !missing.is_empty() {
        fail(format!("the App lacks {missing}"), format!("grant that at {page}/permissions"))
    } else if !spare.is_empty() {
        warn(format!("the App does not need {spare}"), format!("remove that at {page}/permissions"))
    } else if most.missing_permissions(&profile.permissions).is_empty() {
        Diagnosis::Pass("are enough to review, and to resolve threads".into())
    } else {
        Diagnosis::Pass("are enough to review".into())
    }
}

fn events(profile: &Profile, page: &Url) -> Diagnosis {
    let missing = AppRequirements::least().missing_events(&profile.events).join(", ");
    if missing.is_empty() {
        return Diagnosis::Pass("the App receives all that it needs".into());
    }
    fail(
        format!("the App does not receive {missing}"),
        format!("subscribe to these events at {page}/permissions"),
    )
}

fn branch_rules(
    installations: &[InstallationDetails],
    profile: &Profile,
    page: &Url,
    approves: bool,
) -> Diagnosis {
    let is_asked_for = reviews_count(&profile.permissions);
    let unaccepted =
        installations.iter().find(|it| is_asked_for && !reviews_count(&it.permissions));
    let state = |counts| format!("the App's {} toward them", describe(approves, counts));
    match unaccepted {
        Some(InstallationDetails { id, html_url, .. }) => warn(
            format!("{} in installation {id}", state(false)),
            format!("accept the request for contents: write at {html_url}"),
        ),
        None if is_asked_for => Diagnosis::Pass(state(true)),
        None if approves => warn(
            state(false),
            format!("grant contents: write at {page}/permissions, which also lets the App push"),
        ),
        None => {
            Diagnosis::Pass(format!("{}; to block merges, make its check required", state(false)))
        }
    }
}

fn installed(installations: &[InstallationDetails], profile: &Profile) -> Vec<Diagnosis> {
    if installations.is_empty() {
        let fix = format!("install it at {}", profile.install_page());
        return vec![fail("the App is not installed on any account", fix)];
    }
    let needs = AppRequirements::least();
    let never_asked_for = needs.missing_permissions(&profile.permissions);
    let failure = |installation: &InstallationDetails| {
        let InstallationDetails { id, html_url, permissions, .. } = installation;
        let mut missing = needs.missing_permissions(permissions);
        missing.retain(|permission| !never_asked_for.contains(permission));
        if installation.is_suspended() {
            return Some(fail(
                format!("installation {id} is suspended"),
                format!("unsuspend it at {html_url}"),
            ));
        }
        let cause = format!("installation {id} has not accepted {}", missing.join(", "));
        (!missing.is_empty()).then(|| fail(cause, format!("accept the request at {html_url}")))
    };
    let failures: Vec<_> = installations.iter().filter_map(failure).collect();
    let active = format!("is active on {}", counted(installations.len(), "account"));
    if failures.is_empty() { vec![Diagnosis::Pass(active)] } else { failures }
}
