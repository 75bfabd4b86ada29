//! Sends requests to a model's server, and authenticates them.

pub(crate) mod aicore;
pub(crate) mod aws;
mod bedrock;
pub(crate) mod ollama;

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use nitless_core::{ModelError, Spend};
use nitless_settings::Secret;
use reqwest::header::{CONTENT_TYPE, HeaderValue};
use reqwest::{Method, RequestBuilder, StatusCode};
use serde::Deserialize;
use url::Url;

use self::aicore::{AiCore, AiCoreSettings};
use self::aws::Signer;
use crate::ModelSettings;
use crate::endpoint::Endpoint;
use crate::failure::{self, Failure, Retry};
use crate::protocol::{Call, Protocol};
use crate::provider::Provider;
use crate::runner::CallRunner;
use crate::transport::{Reply, Transport};

pub(crate) struct Server {
    pub(crate) endpoint: Endpoint,
    pub(crate) runner: CallRunner,
    transport: Transport,
    auth: Auth,
    bill_to: Option<String>,
}

/// How requests to a server are authenticated.
enum Auth {
    /// Requests carry the API key, if the operator has set one.
    Key,
    Aws(Box<Signer>),
    AiCore(Box<AiCore>),
}

/// The credentials for Bedrock and SAP AI Core, the model providers that can be used without an API key.
#[derive(Debug, Clone)]
pub(crate) struct Credentials {
    pub(crate) aws: Option<aws_credential_types::Credentials>,
    pub(crate) aicore: AiCoreSettings,
}

impl Server {
    pub(crate) fn new(
        endpoint: Endpoint,
        settings: &ModelSettings,
        credentials: &Credentials,
        runner: &CallRunner,
    ) -> Result<Self, ModelError> {
        let is_aicore = endpoint.provider == Some(Provider::AiCore);
        let secret = if is_aicore { &credentials.aicore.client_secret } else { &endpoint.key };
        let runner = runner.with_key(secret.clone());
        let connect =
            |url: &Url| Transport::new(url, settings).map_err(|it| runner.to_model_error(&it));
        let auth = match (endpoint.provider, &endpoint.key, &endpoint.region) {
            (Some(Provider::AiCore), ..) => {
                Auth::AiCore(Box::new(AiCore::new(credentials.aicore.clone(), connect)?))
            }
            (Some(Provider::Bedrock), None, Some(region)) => {
                Auth::Aws(Box::new(Signer::new(region.clone(), credentials.aws.clone())))
            }
            _ => Auth::Key,
        };
        let may_bill = matches!(endpoint.provider, None | Some(Provider::HuggingFace));
        let bill_to = if may_bill { settings.bill_to.clone() } else { None };
        let transport = connect(endpoint.root.url())?;
        Ok(Self { endpoint, runner, transport, auth, bill_to })
    }

    /// Whether we can read this model server's streamed replies. It is `false` only for the Converse protocol on SAP AI
    /// Core, whose form of stream is undocumented.
    pub(crate) fn can_stream(&self) -> bool {
        !(matches!(self.auth, Auth::AiCore(_)) && self.endpoint.protocol == Protocol::Converse)
    }

    /// Sends a model call, and waits for the headers of its reply, whose status may be an error. `has_renewed_token` is
    /// set when the call drops its SAP AI Core access token to get a new one, which it may do only once.
    pub(crate) async fn post(
        &self,
        call: &Call<'_>,
        has_renewed_token: &AtomicBool,
    ) -> Result<Reply, Failure> {
        let Endpoint { protocol, root, .. } = &self.endpoint;
        let mut url = root.join(protocol.path(call));
        let body = protocol.body(call);
        if *protocol == Protocol::Converse {
            escape_colons(&mut url);
        }
        let mut session = None;
        let mut request = match &self.auth {
            Auth::Key => self.with_key(self.transport.request(Method::POST, url)),
            Auth::Aws(signer) => {
                let signature = signer.sign("POST", &url, &body).await?;
                self.transport.request(Method::POST, url).headers(signature)
            }
            Auth::AiCore(aicore) => {
                let (request, token) = aicore.post(&self.transport, *protocol, call.model).await?;
                session = Some((aicore, token));
                request
            }
        };
        if let Some((name, value)) = protocol.header(call.parameters) {
            request = request.header(name, value);
        }
        if let Some(organisation) = &self.bill_to {
            request = request.header("x-hf-bill-to", organisation);
        }
        let stage: &str = call.request.stage.into();
        let request =
            request.header("x-nitless-stage", stage).header(CONTENT_TYPE, "application/json");
        let may_think_first = *protocol == Protocol::Converse && call.streams;
        let reply = self.transport.send(request.body(body), may_think_first).await?;
        let may_be_stale =
            matches!(reply.status(), StatusCode::UNAUTHORIZED | StatusCode::NOT_FOUND);
        if may_be_stale
            && let Some((aicore, token)) = session
            && !has_renewed_token.swap(true, Relaxed)
        {
            aicore.forget(&token).await;
            return Err(Failure { retry: Retry::Immediately, ..failure::from_reply(reply).await });
        }
        Ok(reply)
    }

    /// Asks the server for the names of the models that it offers.
    pub(crate) async fn list_models(&self) -> Result<Vec<String>, ModelError> {
        self.runner.run(|| async { (self.list_models_once().await, Spend::default()) }).await.0
    }

    async fn list_models_once(&self) -> Result<Vec<String>, Failure> {
        #[derive(Deserialize)]
        struct List {
            data: Option<Vec<Listed>>,
        }
        #[derive(Deserialize)]
        struct Listed {
            id: String,
        }

        let request = self.transport.request(Method::GET, self.endpoint.root.join(["models"]));
        let list: List = self.transport.fetch(self.with_key(request)).await?;
        Ok(list.data.into_iter().flatten().map(|model| self.runner.redact_key(&model.id)).collect())
    }

    fn with_key(&self, request: RequestBuilder) -> RequestBuilder {
        let Endpoint { key: Some(key), provider, protocol, .. } = &self.endpoint else {
            return request;
        };
        match (provider, protocol) {
            (_, Protocol::Messages) => request.header("x-api-key", sensitive_header(key)),
            (Some(Provider::Azure), _) => request.header("api-key", sensitive_header(key)),
            _ => request.bearer_auth(key.expose()),
        }
    }
}

/// Escapes the colons of a model's id in a URL, as AWS's own clients do. A path is signed exactly as it is sent.
fn escape_colons(url: &mut Url) {
    url.set_path(&url.path().replace(':', "%3A"));
}

fn sensitive_header(key: &Secret) -> HeaderValue {
    let mut key = HeaderValue::from_str(key.expose()).expect("the key was checked");
    key.set_sensitive(true);
    key
}
