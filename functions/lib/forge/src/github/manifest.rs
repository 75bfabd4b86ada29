//! What the App needs of GitHub, and the manifest that asks for it.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use url::Url;

use super::OAuth;

/// The level of one permission, from least to most.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Read,
    /// Read and write access.
    Write,
    /// Administration, or a level that GitHub has added since. Nitless asks for neither.
    #[serde(other)]
    Admin,
}

/// Levels by the name of the permission, such as `pull_requests`.
pub type Permissions = BTreeMap<String, Level>;

/// The permissions and the events that Nitless works with.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct AppRequirements {
    /// Whether anybody may install the App. It is false, because their reviews would spend the operator's money.
    public: bool,
    #[serde(rename = "default_permissions")]
    permissions: Permissions,
    #[serde(rename = "default_events")]
    events: BTreeSet<String>,
}

impl AppRequirements {
    /// The minimum that Nitless needs.
    pub fn least() -> Self {
        serde_json::from_str(include_str!("../../../../../infra/github-app.json"))
            .expect("the file is part of the build")
    }

    /// Adds the permission to resolve threads, which also lets the App push.
    #[must_use]
    pub fn with_thread_resolution(mut self) -> Self {
        self.permissions.insert("contents".into(), Level::Write);
        self
    }

    /// Adds the permission to see every member of an organisation.
    #[must_use]
    pub fn with_members_access(mut self) -> Self {
        self.permissions.insert("members".into(), Level::Read);
        self
    }

    /// Each permission that is needed and not granted, as in `checks: write`.
    pub fn missing_permissions(&self, granted: &Permissions) -> Vec<String> {
        exceeding(&self.permissions, granted)
    }

    /// Each permission that is granted and not needed, as in `checks: write`.
    pub fn extra_permissions(&self, granted: &Permissions) -> Vec<String> {
        exceeding(granted, &self.permissions)
    }

    /// Each event that is needed and not subscribed to. An App that may write checks gets their
    /// events whether or not it lists them.
    pub fn missing_events(&self, subscribed: &BTreeSet<String>) -> Vec<String> {
        let missing = self.events.difference(subscribed);
        missing.filter(|event| !event.starts_with("check_")).cloned().collect()
    }
}

fn exceeding(some: &Permissions, others: &Permissions) -> Vec<String> {
    let describe = |(name, level): (&String, &Level)| format!("{name}: {level:?}").to_lowercase();
    some.iter().filter(|(name, level)| others.get(*name) < Some(level)).map(describe).collect()
}

/// The manifest that a browser posts to GitHub to create an App.
#[derive(Debug, Clone, Serialize)]
pub struct Manifest {
    name: String,
    url: Url,
    description: &'static str,
    hook_attributes: HookAttributes,
    redirect_url: Url,
    callback_urls: [Url; 1],
    #[serde(flatten)]
    needs: AppRequirements,
}

#[derive(Debug, Clone, Serialize)]
struct HookAttributes {
    url: Url,
    active: bool,
}

impl Manifest {
    /// Describes an App whose webhooks go to `webhook`. GitHub then sends the browser to `redirect` with a code.
    pub fn new(name: String, needs: AppRequirements, webhook: Url, redirect: Url) -> Self {
        Self {
            name,
            url: webhook.join(".").expect("an HTTP URL is a base"),
            callback_urls: [webhook.join(OAuth::CALLBACK).expect("an HTTP URL is a base")],
            description: "Reviews pull requests.",
            hook_attributes: HookAttributes { url: webhook, active: true },
            redirect_url: redirect,
            needs,
        }
    }
}
