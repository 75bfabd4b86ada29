//! A model's server: where a request goes, and how it is signed in.

pub(crate) mod aicore;
mod aws;
mod bedrock;
pub(crate) mod ollama;

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use nitless_core::model::{ModelError, Spend};
use nitless_settings::Secret;
use reqwest::header::{CONTENT_TYPE, HeaderValue};
use reqwest::{Method, RequestBuilder, StatusCode};
use serde::Deserialize;
use url::Url;

use self::aicore::{AiCore, AiCoreSettings};
pub(crate) use self::aws::Keys;
use self::aws::Signer;
use crate::ModelSettings;
use crate::calls::Calls;
use crate::failure::{self, Failure, Retry};
use crate::protocol::{Call, Protocol};
use crate::provider::{Endpoint, Provider};
use crate::transport::{Reply, Transport};

pub(crate) struct Server {
    pub(crate) endpoint: Endpoint,
    pub(crate) calls: Calls,
    transport: Transport,
    access: Access,
    bill_to: Option<String>,
}

enum Access {
    /// By the endpoint's key, if it has one.
    Key,
    Aws(Box<Signer>),
    AiCore(Box<AiCore>),
}

/// What lets us in where no key does.
#[derive(Debug, Clone)]
pub(crate) struct Credentials {
    pub(crate) aws: Option<Keys>,
    pub(crate) aicore: AiCoreSettings,
}

impl Server {
    pub(crate) fn new(
        endpoint: Endpoint,
        settings: &ModelSettings,
        credentials: &Credentials,
        calls: &Calls,
    ) -> Result<Self, ModelError> {
        let is_aicore = endpoint.provider == Some(Provider::AiCore);
        let secret = if is_aicore { &credentials.aicore.client_secret } else { &endpoint.key };
        let calls = calls.hiding(secret.clone());
        let connect = |url: &Url| Transport::new(url, settings).map_err(|it| calls.report(&it));
        let access = match (endpoint.provider, &endpoint.key, &endpoint.region) {
            (Some(Provider::AiCore), ..) => {
                Access::AiCore(Box::new(AiCore::new(credentials.aicore.clone(), connect)?))
            }
            (Some(Provider::Bedrock), None, Some(region)) => {
                Access::Aws(Box::new(Signer::new(region.clone(), credentials.aws.clone())))
            }
            _ => Access::Key,
        };
        let may_bill = matches!(endpoint.provider, None | Some(Provider::HuggingFace));
        let bill_to = settings.bill_to.clone().filter(|_| may_bill);
        let transport = connect(endpoint.root.url())?;
        Ok(Self { endpoint, calls, transport, access, bill_to })
    }

    /// AI Core's stream for these models is not Bedrock's, and has no published form.
    pub(crate) fn can_stream(&self) -> bool {
        !(matches!(self.access, Access::AiCore(_)) && self.endpoint.protocol == Protocol::Converse)
    }

    /// Sends a call, and waits for the head of its reply. `has_renewed` is set once the call has had
    /// its one fresh token.
    pub(crate) async fn post(
        &self,
        call: &Call<'_>,
        has_renewed: &AtomicBool,
    ) -> Result<Reply, Failure> {
        let Endpoint { protocol, root, .. } = &self.endpoint;
        let (mut url, body) = (root.join(protocol.path(call)), protocol.body(call));
        if *protocol == Protocol::Converse {
            escape_colons(&mut url);
        }
        let mut session = None;
        let request = match &self.access {
            Access::Key => self.with_key(self.transport.request(Method::POST, url)),
            Access::Aws(signer) => {
                let signature = signer.sign("POST", &url, &body).await?;
                self.transport.request(Method::POST, url).headers(signature)
            }
            Access::AiCore(aicore) => {
                let (request, token) = aicore.post(&self.transport, *protocol, call.model).await?;
                session = Some((aicore, token));
                request
            }
        };
        let billing = self.bill_to.as_deref().map(|name| ("x-hf-bill-to", name));
        let stage = ("x-nitless-stage", call.request.stage.into());
        let headers = protocol.header(call.parameters).into_iter().chain(billing).chain([stage]);
        let request = headers.fold(request, |request, (name, value)| request.header(name, value));
        let reply = self
            .transport
            .send(
                request.header(CONTENT_TYPE, "application/json").body(body),
                *protocol == Protocol::Converse && call.streams,
            )
            .await?;
        let may_be_stale =
            matches!(reply.status(), StatusCode::UNAUTHORIZED | StatusCode::NOT_FOUND);
        if let Some((aicore, token)) = session.filter(|_| may_be_stale)
            && !has_renewed.swap(true, Relaxed)
        {
            aicore.forget(&token).await;
            return Err(Failure { retry: Retry::Reworded, ..failure::failure(reply).await });
        }
        Ok(reply)
    }

    /// The names of the models on offer.
    pub(crate) async fn models(&self) -> Result<Vec<String>, ModelError> {
        self.calls.run(|| async { (self.list().await, Spend::default()) }).await.0
    }

    async fn list(&self) -> Result<Vec<String>, Failure> {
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
        Ok(list.data.into_iter().flatten().map(|model| self.calls.without_key(&model.id)).collect())
    }

    fn with_key(&self, request: RequestBuilder) -> RequestBuilder {
        let Endpoint { key: Some(key), provider, protocol, .. } = &self.endpoint else {
            return request;
        };
        match (provider, protocol) {
            (_, Protocol::Messages) => request.header("x-api-key", sensitive(key)),
            (Some(Provider::Azure), _) => request.header("api-key", sensitive(key)),
            _ => request.bearer_auth(key.expose()),
        }
    }
}

/// AWS's own clients escape the colons in a model's id, and a path is signed as it is sent.
fn escape_colons(url: &mut Url) {
    url.set_path(&url.path().replace(':', "%3A"));
}

fn sensitive(key: &Secret) -> HeaderValue {
    let mut key = HeaderValue::from_str(key.expose()).expect("the key was checked");
    key.set_sensitive(true);
    key
}
