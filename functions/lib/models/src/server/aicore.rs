//! SAP AI Core. A call needs an access token, and goes to the URL of its model's deployment.

use std::time::{Duration, SystemTime};

use nitless_settings::{BaseUrl, Problems, Secret, Value, declare};
use reqwest::header::CONTENT_TYPE;
use reqwest::{Method, RequestBuilder};
use serde::Deserialize;
use tokio::sync::Mutex;
use url::Url;

use crate::failure::Failure;
use crate::protocol::Protocol;
use crate::transport::Transport;

/// The `api-version` of Azure OpenAI that is sent to SAP AI Core. It is the one that SAP's own client sends.
const API_VERSION: &str = "2025-03-01-preview";
/// How long before its expiry an access token for SAP AI Core is replaced.
const EXPIRY_MARGIN: Duration = Duration::from_mins(1);

declare! {
    /// How to reach SAP AI Core, for `AI_PROVIDER=aicore`. Most values come from your AI Core service key.
    pub struct AiCoreSettings: "SAP AI Core" {
        /// The `clientid` in your SAP AI Core service key.
        client_id: Option<String> = "AICORE_CLIENT_ID";
        /// The `clientsecret` in your SAP AI Core service key.
        pub(crate) client_secret: Option<Secret> = "AICORE_CLIENT_SECRET";
        /// The `url` in your SAP AI Core service key. Access tokens are fetched from it.
        pub(crate) auth_url: Option<BaseUrl> = "AICORE_AUTH_URL";
        /// The `serviceurls.AI_API_URL` in your SAP AI Core service key.
        api_url: Option<BaseUrl> = "AICORE_API_URL";
        /// The resource group that holds the model's deployment.
        resource_group: String = "AICORE_RESOURCE_GROUP" or "default";
    }
}

impl AiCoreSettings {
    /// The root of SAP AI Core's API, or `None` if it is unset. Records a problem for each required setting that is
    /// missing.
    pub(crate) fn root(&self, problems: &mut Problems) -> Option<BaseUrl> {
        problems.require("AICORE_CLIENT_ID", self.client_id.as_ref());
        problems.require("AICORE_CLIENT_SECRET", self.client_secret.as_ref());
        problems.require("AICORE_AUTH_URL", self.auth_url.as_ref());
        problems.require("AICORE_API_URL", self.api_url.clone())
    }
}

pub(super) struct AiCore {
    settings: AiCoreSettings,
    auth_transport: Transport,
    session: Mutex<Option<Session>>,
}

struct Session {
    token: Secret,
    /// When the SAP AI Core access token expires, by the wall clock, which also runs while Lambda is frozen.
    expires_at: SystemTime,
    deployment_url: BaseUrl,
}

/// Builds a SAP AI Core URL from `root`, then the path segments `optional`, then `rest`. `optional` is left out if
/// `root` already ends with it, as people paste both forms. Panics if `root` is `None`.
fn join_url(root: Option<&BaseUrl>, optional: &[&str], rest: &[&str]) -> Url {
    let root = root.expect("the settings were checked");
    let has_optional = root.url().path().ends_with(&format!("/{}", optional.join("/")));
    if has_optional { root.join(rest) } else { root.join(optional.iter().chain(rest)) }
}

impl AiCore {
    pub(super) fn new<E>(
        settings: AiCoreSettings,
        connect: impl FnOnce(&Url) -> Result<Transport, E>,
    ) -> Result<Self, E> {
        let auth_transport = connect(&join_url(settings.auth_url.as_ref(), &[], &[]))?;
        Ok(Self { settings, auth_transport, session: Mutex::default() })
    }

    /// Builds a request to a model's deployment on SAP AI Core, without its body, and signs in first if needed. Also
    /// returns the access token that the request carries.
    pub(super) async fn post(
        &self,
        transport: &Transport,
        protocol: Protocol,
        model: &str,
    ) -> Result<(RequestBuilder, Secret), Failure> {
        let mut cached = self.session.lock().await;
        let session =
            match cached.take().filter(|it| SystemTime::now() + EXPIRY_MARGIN < it.expires_at) {
                Some(session) => cached.insert(session),
                None => cached.insert(self.sign_in(transport, model).await?),
            };
        let request = if protocol == Protocol::Converse {
            transport.request(Method::POST, session.deployment_url.join(["converse"]))
        } else {
            let url = session.deployment_url.join(["chat", "completions"]);
            transport.request(Method::POST, url).query(&[("api-version", API_VERSION)])
        };
        Ok((self.with_token(request, &session.token), session.token.clone()))
    }

    /// Drops the cached access token if it is still `token`. A newer one, fetched by another model call, is kept.
    pub(super) async fn forget(&self, token: &Secret) {
        self.session.lock().await.take_if(|session| session.token.expose() == token.expose());
    }

    fn with_token(&self, request: RequestBuilder, token: &Secret) -> RequestBuilder {
        request
            .bearer_auth(token.expose())
            .header("ai-resource-group", &self.settings.resource_group)
    }

    async fn sign_in(&self, transport: &Transport, model: &str) -> Result<Session, Failure> {
        #[derive(Deserialize)]
        struct TokenResponse {
            access_token: String,
            expires_in: Option<u32>,
        }
        let AiCoreSettings { client_id, client_secret, auth_url, .. } = &self.settings;
        let form = url::form_urlencoded::Serializer::new(String::new())
            .append_pair("grant_type", "client_credentials")
            .append_pair("client_id", client_id.as_deref().unwrap_or_default())
            .append_pair("client_secret", client_secret.as_ref().map_or("", Secret::expose))
            .finish();
        let url = join_url(auth_url.as_ref(), &["oauth", "token"], &[]);
        let request = self.auth_transport.request(Method::POST, url);
        let request = request.header(CONTENT_TYPE, "application/x-www-form-urlencoded").body(form);
        let response: TokenResponse =
            self.auth_transport.fetch(request).await.map_err(|failure| Failure {
                message: format!("AI Core gave no token: {}", failure.message),
                ..failure
            })?;
        let lifetime = Duration::from_secs(response.expires_in.unwrap_or(3_600).into());
        let token = Secret::new(response.access_token);
        let deployment_url = self.deployment_url(transport, &token, model).await?;
        Ok(Session { token, expires_at: SystemTime::now() + lifetime, deployment_url })
    }

    async fn deployment_url(
        &self,
        transport: &Transport,
        token: &Secret,
        model: &str,
    ) -> Result<BaseUrl, Failure> {
        #[derive(Deserialize)]
        struct List {
            resources: Vec<Deployment>,
        }
        let url = join_url(self.settings.api_url.as_ref(), &["v2"], &["lm", "deployments"]);
        let request = transport.request(Method::GET, url.clone()).query(&[("status", "RUNNING")]);
        let List { resources } = transport.fetch(self.with_token(request, token)).await?;
        let running: Vec<_> = resources.iter().filter(|it| it.status == "RUNNING").collect();
        let Some(found) = running.iter().find(|it| it.model() == Some(model)) else {
            let models: Vec<_> = running.iter().filter_map(|it| it.model()).collect();
            let group = &self.settings.resource_group;
            return Err(Failure::rejected(format!(
                "AI Core has no running deployment of `{model}` in the resource group `{group}`; it runs {models:?}"
            )));
        };
        let address = BaseUrl::parse(found.address.as_deref().unwrap_or_default()).ok();
        address.filter(|it| it.url().origin() == url.origin()).ok_or_else(|| {
            Failure::rejected(format!(
                "the deployment of `{model}` is not on AICORE_API_URL's host"
            ))
        })
    }
}

#[derive(Deserialize)]
struct Deployment {
    status: String,
    #[serde(rename = "deploymentUrl")]
    address: Option<String>,
    #[serde(default)]
    details: serde_json::Value,
}

impl Deployment {
    fn model(&self) -> Option<&str> {
        let name_under = |key| self.details["resources"][key]["model"]["name"].as_str();
        name_under("backend_details").or_else(|| name_under("backendDetails"))
    }
}
