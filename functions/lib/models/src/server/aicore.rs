//! SAP AI Core, where a token is fetched first and a model is reached at its deployment's address.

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

/// The version of Azure's API that SAP's own client asks for.
const API_VERSION: &str = "2025-03-01-preview";
/// A token is replaced this long before it ends.
const MARGIN: Duration = Duration::from_mins(1);

declare! {
    /// The fields of a service key, for `AI_PROVIDER=aicore`.
    pub struct AiCoreSettings: "SAP AI Core" {
        /// The service key's `clientid`.
        client_id: Option<String> = "AICORE_CLIENT_ID";
        /// Its `clientsecret`.
        pub(crate) client_secret: Option<Secret> = "AICORE_CLIENT_SECRET";
        /// Its `url`, where tokens come from.
        pub(crate) auth_url: Option<BaseUrl> = "AICORE_AUTH_URL";
        /// Its `serviceurls.AI_API_URL`.
        api_url: Option<BaseUrl> = "AICORE_API_URL";
        /// The resource group that holds the model's deployment.
        resource_group: String = "AICORE_RESOURCE_GROUP" or "default";
    }
}

impl AiCoreSettings {
    /// The root of the API. It records each field that is missing.
    pub(crate) fn root(&self, problems: &mut Problems) -> Option<BaseUrl> {
        problems.require("AICORE_CLIENT_ID", self.client_id.as_ref());
        problems.require("AICORE_CLIENT_SECRET", self.client_secret.as_ref());
        problems.require("AICORE_AUTH_URL", self.auth_url.as_ref());
        problems.require("AICORE_API_URL", self.api_url.clone())
    }
}

pub(super) struct AiCore {
    settings: AiCoreSettings,
    to_auth: Transport,
    session: Mutex<Option<Session>>,
}

struct Session {
    token: Secret,
    /// By the wall clock, which runs while Lambda is frozen.
    ends_at: SystemTime,
    deployment: BaseUrl,
}

/// People paste these addresses both with and without their ends.
fn below(root: Option<&BaseUrl>, shared: &[&str], rest: &[&str]) -> Url {
    let root = root.expect("the settings were checked");
    let has_it = root.url().path().ends_with(&format!("/{}", shared.join("/")));
    root.join(shared.iter().filter(|_| !has_it).chain(rest))
}

impl AiCore {
    pub(super) fn new<E>(
        settings: AiCoreSettings,
        connect: impl FnOnce(&Url) -> Result<Transport, E>,
    ) -> Result<Self, E> {
        let to_auth = connect(&below(settings.auth_url.as_ref(), &[], &[]))?;
        Ok(Self { settings, to_auth, session: Mutex::default() })
    }

    /// A request to a model's deployment, which lacks only its body, and the token that it carries.
    pub(super) async fn post(
        &self,
        transport: &Transport,
        protocol: Protocol,
        model: &str,
    ) -> Result<(RequestBuilder, Secret), Failure> {
        let mut kept = self.session.lock().await;
        let session = match kept.take().filter(|it| SystemTime::now() + MARGIN < it.ends_at) {
            Some(session) => kept.insert(session),
            None => kept.insert(self.sign_in(transport, model).await?),
        };
        let request = if protocol == Protocol::Converse {
            transport.request(Method::POST, session.deployment.join(["converse"]))
        } else {
            let url = session.deployment.join(["chat", "completions"]);
            transport.request(Method::POST, url).query(&[("api-version", API_VERSION)])
        };
        Ok((self.signed(request, &session.token), session.token.clone()))
    }

    /// Drops a token and its address, unless another call has replaced them already.
    pub(super) async fn forget(&self, token: &Secret) {
        self.session.lock().await.take_if(|session| session.token.expose() == token.expose());
    }

    fn signed(&self, request: RequestBuilder, token: &Secret) -> RequestBuilder {
        request
            .bearer_auth(token.expose())
            .header("ai-resource-group", &self.settings.resource_group)
    }

    async fn sign_in(&self, transport: &Transport, model: &str) -> Result<Session, Failure> {
        #[derive(Deserialize)]
        struct Granted {
            access_token: String,
            expires_in: Option<u32>,
        }
        let AiCoreSettings { client_id, client_secret, auth_url, .. } = &self.settings;
        let form = url::form_urlencoded::Serializer::new(String::new())
            .append_pair("grant_type", "client_credentials")
            .append_pair("client_id", client_id.as_deref().unwrap_or_default())
            .append_pair("client_secret", client_secret.as_ref().map_or("", Secret::expose))
            .finish();
        let request = (self
            .to_auth
            .request(Method::POST, below(auth_url.as_ref(), &["oauth", "token"], &[])))
        .header(CONTENT_TYPE, "application/x-www-form-urlencoded")
        .body(form);
        let granted: Granted = self.to_auth.fetch(request).await.map_err(|failure| Failure {
            message: format!("AI Core gave no token: {}", failure.message),
            ..failure
        })?;
        let life = Duration::from_secs(granted.expires_in.unwrap_or(3_600).into());
        let token = Secret::new(granted.access_token);
        let deployment = self.deployment(transport, &token, model).await?;
        Ok(Session { token, ends_at: SystemTime::now() + life, deployment })
    }

    async fn deployment(
        &self,
        transport: &Transport,
        token: &Secret,
        model: &str,
    ) -> Result<BaseUrl, Failure> {
        #[derive(Deserialize)]
        struct List {
            resources: Vec<Deployment>,
        }
        let url = below(self.settings.api_url.as_ref(), &["v2"], &["lm", "deployments"]);
        let request = transport.request(Method::GET, url.clone()).query(&[("status", "RUNNING")]);
        let List { resources } = transport.fetch(self.signed(request, token)).await?;
        let running: Vec<_> = resources.iter().filter(|it| it.status == "RUNNING").collect();
        let Some(found) = running.iter().find(|it| it.model() == Some(model)) else {
            let models: Vec<_> = running.iter().filter_map(|it| it.model()).collect();
            let group = &self.settings.resource_group;
            return Err(Failure::rejected(format!(
                "AI Core runs no `{model}` in the resource group `{group}`; it runs {models:?}"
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
        let named = |key| self.details["resources"][key]["model"]["name"].as_str();
        named("backend_details").or_else(|| named("backendDetails"))
    }
}
