//! What the App needs of GitHub, and the manifest that asks for it.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::json;
use url::Url;

use super::OAuth;

/// The access level of one GitHub App permission. The variants go from least to most access.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Read,
    Write,
    /// The permission level `admin`, or any level that Nitless does not know. Nitless asks for neither.
    #[serde(other)]
    Admin,
}

/// A GitHub App's permissions: the access level for each permission's name, such as `pull_requests`.
pub type Permissions = BTreeMap<String, Level>;

/// The permissions and the webhook events that Nitless's GitHub App needs.
#[derive(Debug, Clone, Deserialize)]
pub struct AppRequirements {
    /// Whether any GitHub account may install the App. It is false, because reviews for strangers would spend the
    /// operator's money.
    public: bool,
    #[serde(rename = "default_permissions")]
    permissions: Permissions,
    #[serde(rename = "default_events")]
    events: BTreeSet<String>,
}

impl AppRequirements {
    /// The fewest permissions and events that Nitless can work with.
    pub fn least() -> Self {
        serde_json::from_str(include_str!("../../../../../infra/github-app.json"))
            .expect("the file is part of the build")
    }

    /// Adds the permission `contents: write`, which the App needs to resolve threads. It also allows pushes.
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

    /// Each webhook event that is needed and not in `subscribed`. The `check_*` events are never listed, because an App
    /// that may write checks gets them in any case.
    pub fn missing_events(&self, subscribed: &BTreeSet<String>) -> Vec<String> {
        let missing = self.events.difference(subscribed);
        missing.filter(|event| !event.starts_with("check_")).cloned().collect()
    }

    /// The JSON that a browser posts to GitHub to create an App with these requirements, whose webhooks go to
    /// `webhook`. GitHub then sends the browser to `redirect` with a code.
    pub fn manifest(&self, name: &str, webhook: &Url, redirect: &Url) -> String {
        let beside_webhook = |path| webhook.join(path).expect("an HTTP URL is a base");
        let manifest = json!({
            "name": name,
            "url": beside_webhook("."),
            "description": "Reviews pull requests.",
            "hook_attributes": {"url": webhook, "active": true},
            "redirect_url": redirect,
            "callback_urls": [beside_webhook(OAuth::CALLBACK)],
            "public": self.public,
            "default_permissions": self.permissions,
            "default_events": self.events,
        });
        manifest.to_string()
    }
}

fn exceeding(some: &Permissions, others: &Permissions) -> Vec<String> {
    let describe = |(name, level): (&String, &Level)| format!("{name}: {level:?}").to_lowercase();
    some.iter().filter(|(name, level)| others.get(*name) < Some(level)).map(describe).collect()
}
