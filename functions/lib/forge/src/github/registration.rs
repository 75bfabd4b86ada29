//! Creates an App, and reads and changes its registration on GitHub.

use std::collections::BTreeSet;

use nitless_settings::Secret;
use reqwest::Method;
use serde::Deserialize;
use serde_json::json;
use url::Url;

use super::{App, GitHub, Permissions};
use crate::rest::{Effect, Request};
use crate::{ForgeError, Result};

/// An App, as GitHub describes it.
#[derive(Debug, Clone, Deserialize)]
pub struct Profile {
    pub id: u64,
    /// The App's name in addresses and mentions.
    pub slug: String,
    /// The permissions that the App asks for.
    pub permissions: Permissions,
    /// The events that the App has subscribed to.
    pub events: BTreeSet<String>,
    html_url: Url,
    owner: Owner,
}

/// The account that owns a GitHub App. For an enterprise, both fields are `None`.
#[derive(Debug, Clone, Deserialize)]
struct Owner {
    login: Option<String>,
    #[serde(rename = "type")]
    kind: Option<String>,
}

impl Profile {
    /// The page where someone installs the App on repositories.
    pub fn install_page(&self) -> String {
        format!("{}/installations/new", self.html_url)
    }

    /// The page where the App's owner changes it.
    pub fn settings_page(&self, github: &GitHub) -> Url {
        github.apps_page(self.organisation(), &self.slug)
    }

    /// The organisation that owns the App, if one does.
    pub fn organisation(&self) -> Option<&str> {
        let is_organisation = self.owner.kind.as_deref() == Some("Organization");
        if is_organisation { self.owner.login.as_deref() } else { None }
    }
}

/// An App that has just been created. GitHub gives these secrets only once.
#[derive(Debug)]
pub struct CreatedApp {
    pub profile: Profile,
    /// The App's private key, as PEM.
    pub private_key: Secret,
    /// The secret that signs the App's webhooks, if GitHub has made one.
    pub webhook_secret: Option<Secret>,
    /// The App's OAuth client ID and client secret.
    pub client: (String, Secret),
}

/// A GitHub App's webhook configuration: where its webhooks go, and how they are secured.
#[derive(Debug, Clone)]
pub struct Hook {
    pub url: Url,
    /// Whether GitHub has a secret to sign the webhooks with.
    pub is_signed: bool,
    /// Whether GitHub checks the certificate of `url`.
    pub verifies_tls: bool,
}

impl GitHub {
    /// The URL to which a browser posts a manifest to create a GitHub App. Its owner is `organisation`, or else the
    /// signed-in user. GitHub then redirects the browser with `state` and a code for [`Self::create_app`].
    pub fn new_app_page(&self, organisation: Option<&str>, state: &str) -> Url {
        let mut url = self.apps_page(organisation, "new");
        url.query_pairs_mut().append_pair("state", state);
        url
    }

    fn apps_page(&self, organisation: Option<&str>, last: &str) -> Url {
        let owner = organisation.into_iter().flat_map(|name| ["organizations", name]);
        self.page(owner.chain(["settings", "apps", last]))
    }

    /// Finishes creating a GitHub App, and returns its secrets. `code` is what GitHub gave the browser that posted the
    /// App's manifest. It can be used once, within an hour.
    pub async fn create_app(&self, code: &str) -> Result<CreatedApp> {
        #[derive(Deserialize)]
        struct Secrets {
            pem: String,
            webhook_secret: Option<String>,
            client_id: String,
            client_secret: String,
        }
        let url = self.url(["app-manifests", code, "conversions"]);
        let request = Request::new(Method::POST, url, Effect::Create);
        let reply = self.transport.send(&request, None, &*self.interval).await?;
        let Secrets { pem, webhook_secret, client_id, client_secret } = request.parse(&reply)?;
        Ok(CreatedApp {
            profile: request.parse(&reply)?,
            private_key: Secret::new(pem),
            webhook_secret: webhook_secret.map(Secret::new),
            client: (client_id, Secret::new(client_secret)),
        })
    }
}

impl App {
    pub async fn profile(&self) -> Result<Profile> {
        self.call(&Request::get(self.url(["app"]))).await
    }

    /// Reads how the App's webhooks are sent. `None` if it has no webhook.
    pub async fn hook(&self) -> Result<Option<Hook>> {
        #[derive(Deserialize)]
        struct Config {
            url: Option<String>,
            secret: Option<String>,
            /// Whether GitHub skips the certificate check: `0` or `1`, as a number or as text.
            #[serde(default)]
            insecure_ssl: serde_json::Value,
        }
        let config = self.call(&Request::get(self.url(["app", "hook", "config"]))).await;
        let Config { url, secret, insecure_ssl } = match config {
            // A wrong App ID gives a 404 too.
            Err(ForgeError::NotFound(_)) => return self.profile().await.map(|_| None),
            config => config?,
        };
        Ok(url.and_then(|url| url.parse().ok()).map(|url| Hook {
            url,
            is_signed: secret.is_some(),
            verifies_tls: insecure_ssl != "1" && insecure_ssl != 1,
        }))
    }

    /// Sets the App's webhook address and secret. The payloads are sent as JSON.
    pub async fn set_hook(&self, url: &Url, secret: &Secret) -> Result<()> {
        let config = json!({"url": url, "secret": secret.expose(), "content_type": "json"});
        let request =
            Request::new(Method::PATCH, self.url(["app", "hook", "config"]), Effect::Edit);
        self.send(&request.json(&config), None).await.map(drop)
    }
}
