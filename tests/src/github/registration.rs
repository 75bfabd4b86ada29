//! How the App is registered, and the pages and endpoints that make and change it.

use std::collections::{BTreeSet, HashMap};

use serde::Deserialize;
use serde_json::{Value, json};
use url::Url;

use super::auth::Permissions;
use super::http::{Answer, Call, Reply};
use super::shapes::merge;
use super::world::World;
use super::{APP_ID, CLIENT_ID, CLIENT_SECRET, FakeGitHub, keys};
use crate::webhook::{Delivery, SECRET};

/// Each event that can be subscribed to, with the permission that GitHub wants for it.
const EVENTS: [(&str, &str); 10] = [
    ("check_run", "checks"),
    ("check_suite", "checks"),
    ("issue_comment", "issues"),
    ("merge_group", "merge_queues"),
    ("pull_request", "pull_requests"),
    ("pull_request_review", "pull_requests"),
    ("pull_request_review_comment", "pull_requests"),
    ("pull_request_review_thread", "pull_requests"),
    ("push", "contents"),
    ("status", "statuses"),
];
const MAX_NAME_CHARS: usize = 34;

/// The App's registration, as its owner sees it on the settings page.
#[derive(Debug, Clone, PartialEq, Eq)]
#[expect(clippy::struct_excessive_bools, reason = "each is a box on that page")]
pub struct Registration {
    pub exists: bool,
    pub is_public: bool,
    /// The organisation that owns the App. `None` means that a person does.
    pub organisation: Option<String>,
    pub permissions: Permissions,
    pub events: BTreeSet<String>,
    pub webhook_url: Option<String>,
    pub webhook_secret: Option<String>,
    pub verifies_tls: bool,
    pub callback_urls: Vec<String>,
    /// Whether GitHub chooses a webhook secret for an App that it makes.
    pub is_given_secret: bool,
    /// How many Apps have been made. All have the same id and key.
    pub made: usize,
    /// The code that fetches the newest App's secrets. It works once.
    pub code: Option<String>,
}

#[derive(Deserialize)]
struct Requirements {
    #[serde(default)]
    public: bool,
    default_permissions: Permissions,
    default_events: BTreeSet<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Manifest {
    name: Option<String>,
    #[serde(rename = "url")]
    _home: Url,
    #[serde(rename = "description")]
    _description: Option<String>,
    hook_attributes: Hook,
    redirect_url: Url,
    #[serde(default)]
    callback_urls: Vec<String>,
    #[serde(flatten)]
    needs: Requirements,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Hook {
    url: Url,
    active: bool,
}

/// An App that was made from `infra/github-app.json`.
impl Default for Registration {
    fn default() -> Self {
        let needs = include_str!("../../../infra/github-app.json");
        let needs: Requirements = serde_json::from_str(needs).expect("the manifest is valid");
        Self {
            exists: true,
            is_public: needs.public,
            organisation: None,
            permissions: needs.default_permissions,
            events: needs.default_events,
            webhook_url: None,
            webhook_secret: Some(SECRET.into()),
            verifies_tls: true,
            callback_urls: Vec::new(),
            is_given_secret: true,
            made: 0,
            code: None,
        }
    }
}

impl World {
    /// Serves one of GitHub's web pages, as if the user had agreed to everything. `None` if the path is no such page.
    pub(super) fn page(&mut self, call: &Call) -> Option<Answer> {
        let path: Vec<_> = call.url.path_segments()?.collect();
        Some(match (call.method.as_str(), path.as_slice()) {
            ("POST", ["settings", "apps", "new"]) => self.make_app(call, None),
            ("POST", ["organizations", name, "settings", "apps", "new"]) => {
                self.make_app(call, Some(name))
            }
            ("GET", ["apps", "nitless", "installations", "new"]) if self.app.exists => {
                (self.is_installed, self.granted) = (true, self.app.permissions.clone());
                Ok(Reply::raw(200, b"Installed.".into()))
            }
            ("GET", ["login", "oauth", "authorize"]) => self.authorize(call),
            ("POST", ["login", "oauth", "access_token"]) => Ok(self.exchange(call)),
            _ => return None,
        })
    }

    fn make_app(&mut self, call: &Call, organisation: Option<&str>) -> Answer {
        let form = call.body.as_str().unwrap_or_default().as_bytes();
        let form: HashMap<_, _> = url::form_urlencoded::parse(form).collect();
        let Manifest {
            name, hook_attributes: hook, mut redirect_url, callback_urls, needs, ..
        } = serde_json::from_str(form.get("manifest").map_or("", AsRef::as_ref))
            .map_err(|why| Reply::invalid(why.to_string()))?;
        let is_allowed = |event: &&String| {
            EVENTS
                .iter()
                .any(|(name, of)| name == event && needs.default_permissions.contains_key(*of))
        };
        if let Some(event) = needs.default_events.iter().find(|event| !is_allowed(event)) {
            return Err(Reply::invalid(format!("Default events unsupported: {event}")));
        } else if name.is_some_and(|name| name.chars().count() > MAX_NAME_CHARS) {
            return Err(Reply::invalid("Name cannot be longer than 34 characters"));
        }

        let code = format!("{:040x}", self.ids.next());
        redirect_url.query_pairs_mut().append_pair("code", &code).extend_pairs(call.query());
        self.is_installed = false;
        self.app = Registration {
            exists: true,
            is_public: needs.public,
            organisation: organisation.map(Into::into),
            permissions: needs.default_permissions,
            events: needs.default_events,
            webhook_url: hook.active.then(|| hook.url.into()),
            webhook_secret: self.app.is_given_secret.then(|| format!("made-{code}")),
            verifies_tls: true,
            callback_urls,
            made: self.app.made + 1,
            code: Some(code),
            ..self.app
        };
        Ok(Reply::raw(302, Vec::new()).with("location", redirect_url.into()))
    }

    pub(super) fn convert(&mut self, code: &str) -> Answer {
        self.app.code.take_if(|known| known == code).ok_or_else(Reply::not_found)?;
        let secrets = json!({
            "client_id": CLIENT_ID, "client_secret": CLIENT_SECRET,
            "pem": keys::app().pkcs1, "webhook_secret": self.app.webhook_secret,
        });
        Ok(Reply::json(201, merge(self.own_app(), secrets)))
    }

    pub(super) fn own_app(&self) -> Value {
        let Registration { permissions, events, organisation, .. } = &self.app;
        let app =
            merge(self.site.app(APP_ID), json!({"permissions": permissions, "events": events}));
        let owner = |name: &String| merge(self.site.user(name), json!({"type": "Organization"}));
        organisation.iter().fold(app, |app, name| merge(app, json!({"owner": owner(name)})))
    }

    /// Reads or changes the webhook's configuration. Answers 404 if the App's webhook is not active.
    pub(super) fn hook(&mut self, call: &Call) -> Answer {
        self.check_jwt(call)?;
        let app = &mut self.app;
        let url = app.webhook_url.as_mut().ok_or_else(Reply::not_found)?;
        let changed = |field: &str| call.body[field].as_str().map(str::to_owned);
        *url = changed("url").unwrap_or_else(|| url.clone());
        app.webhook_secret = changed("secret").or(app.webhook_secret.take());
        let insecure = if app.verifies_tls { "0" } else { "1" };
        let mut hook = json!({"url": url, "content_type": "json", "insecure_ssl": insecure});
        if app.webhook_secret.is_some() {
            hook["secret"] = "********".into();
        }
        Ok(Reply::json(200, hook))
    }
}

impl FakeGitHub {
    /// The App as it is now.
    pub fn app(&self) -> Registration {
        self.world.lock().app.clone()
    }

    /// The App's owner changes its registration.
    pub fn change_app(&self, change: impl FnOnce(&mut Registration)) {
        change(&mut self.world.lock().app);
    }

    /// Sends a webhook to the App's own address with the App's own secret, and lists the attempt.
    pub async fn deliver(&self, delivery: Delivery, client: &reqwest::Client) -> u16 {
        let Registration { webhook_url, webhook_secret, .. } = self.app();
        let delivery = delivery.signed_with(&webhook_secret.expect("the App has a secret"));
        let status = delivery.post_with(client, &webhook_url.expect("the App has a webhook")).await;
        self.record_delivery(&delivery, status);
        status
    }
}
