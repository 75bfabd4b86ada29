//! The part of the set-up that lets people sign in to the dashboard.

use anyhow::Context;
use nitless_forge::github::{OAuth, Profile};
use nitless_settings::Sources;
use url::Url;

use super::is_gateway;
use crate::deployment::Changes;

/// The settings of the OAuth client for dashboard sign-in. GitHub returns the secret only when it creates the App.
pub(super) const CLIENT: [&str; 2] = ["GITHUB_CLIENT_ID", "GITHUB_CLIENT_SECRET"];
const URL: &str = "DASHBOARD_URL";

/// Adds to `changes` the settings that switch the dashboard on or off, if the user made a `choice`. Returns whether the
/// dashboard will be on.
pub(super) fn choose(
    choice: Option<bool>,
    webhook: Option<&Url>,
    stored: &Sources,
    changes: &mut Changes,
) -> anyhow::Result<bool> {
    let needs_url = stored.get(URL).is_none_or(|(url, _)| webhook.is_some() && is_gateway(url));
    match choice {
        Some(false) => CLIENT.into_iter().chain([URL]).for_each(|name| changes.unset(name)),
        Some(true) if needs_url && !changes.contains(URL) => {
            let webhook =
                webhook.context("--dashboard needs --url, the server's public address")?;
            changes.set(URL, webhook.join(".")?.as_str().trim_end_matches('/'));
        }
        _ => {}
    }
    Ok(choice.unwrap_or(stored.get(CLIENT[0]).is_some()))
}

/// A sentence on who can sign in to the dashboard. A private App admits only its owner, or the members of the
/// organisation that owns it; see GitHub's docs, "Making a GitHub App public or private".
pub(super) fn who_can_sign_in(profile: &Profile) -> String {
    let who =
        profile.organisation().map_or("its owner".into(), |name| format!("members of {name}"));
    format!("While the App is private, only {who} can sign in to the dashboard.")
}

/// A sentence on what the user has left to do for the dashboard, or `None` if `DASHBOARD_URL` is unset. `page` is the
/// App's settings page, and `set` is the command that stores the OAuth client's id and secret.
pub(super) fn step(stored: &Sources, page: &Url, set: &str) -> Option<String> {
    let (url, _) = stored.get(URL)?;
    Some(if stored.get(CLIENT[0]).is_some() {
        format!("Open the dashboard: {url}")
    } else {
        let callback = format!("{url}/{}", OAuth::CALLBACK);
        format!(
            "At {page}, check that {callback} is a callback URL and generate a client secret; then run {set}"
        )
    })
}
