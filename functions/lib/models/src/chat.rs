//! OpenAI's chat completions, which most other servers speak too, each with its own accent.

mod dialect;
mod reply;
mod request;

use std::sync::{Mutex, MutexGuard, PoisonError};

use async_trait::async_trait;
use nitless_engine::Model;
use nitless_engine::model::{Completion, ErrorKind, ModelError, Profile, Request, Spend};
use reqwest::header::HeaderValue;
use reqwest::{Method, RequestBuilder};
use serde::Deserialize;

use self::dialect::Dialect;
use self::reply::Draft;
use self::request::Body;
pub(crate) use self::request::Parameters;
use crate::calls::Calls;
use crate::failure::{Failure, Retry};
use crate::provider::{Endpoint, Provider};
use crate::transport::Transport;

/// A server, before any of its models is chosen.
pub(crate) struct Server {
    pub(crate) endpoint: Endpoint,
    pub(crate) transport: Transport,
    pub(crate) calls: Calls,
}

impl Server {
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

        let reply = self.transport.send(self.request(Method::GET, &["models"])).await?;
        if !reply.status().is_success() {
            return Err(reply::failure(reply).await);
        }
        let list: List = reply::parse(&reply.body().await?)?;
        Ok(list.data.into_iter().flatten().map(|model| self.calls.without_key(&model.id)).collect())
    }

    fn request(&self, method: Method, path: &[&str]) -> RequestBuilder {
        let request = self.transport.request(method, self.endpoint.root.join(path));
        match (&self.endpoint.key, self.endpoint.provider) {
            (None, _) => request,
            (Some(key), Some(Provider::Azure)) => {
                let mut key = HeaderValue::from_str(key.expose()).expect("the key was checked");
                key.set_sensitive(true);
                request.header("api-key", key)
            }
            (Some(key), _) => request.bearer_auth(key.expose()),
        }
    }
}

/// One model on a server.
pub(crate) struct Chat {
    server: Server,
    profile: Profile,
    parameters: Parameters,
    dialect: Mutex<Dialect>,
}

impl Chat {
    pub(crate) fn new(server: Server, profile: Profile, parameters: Parameters) -> Self {
        let dialect = Mutex::new(Dialect::of(server.endpoint.provider));
        Self { server, profile, parameters, dialect }
    }

    fn dialect(&self) -> MutexGuard<'_, Dialect> {
        self.dialect.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Sends the request once, and gathers its answer in `draft`.
    async fn ask(&self, request: &Request, draft: &mut Draft) -> Result<Completion, Failure> {
        let dialect = *self.dialect();
        let body = Body::new(&self.profile.name, &self.parameters, dialect, request);
        let post = self
            .server
            .request(Method::POST, &["chat", "completions"])
            .header("x-nitless-stage", <&str>::from(request.stage))
            .json(&body);
        let reply = self.server.transport.send(post).await?;
        let status = reply.status();
        let failure = if status.is_success() {
            match draft.read(reply).await {
                Ok(completion) => return Ok(completion),
                Err(failure) => failure,
            }
        } else {
            reply::failure(reply).await
        };

        let refused = match status.as_u16() {
            200 | 400 | 422 | 501 => failure.kind == ErrorKind::Rejected,
            // Some local servers take a format that they lack for a fault of their own.
            500 => failure.message.contains("response_format"),
            _ => false,
        };
        match dialect.after(&failure.message, request.reasoning).filter(|_| refused) {
            Some(plainer) => {
                // If a concurrent call has moved on already, what it learnt stands.
                let mut current = self.dialect();
                if *current == dialect {
                    *current = plainer;
                }
                Err(Failure { retry: Retry::Reworded, ..failure })
            }
            None => Err(failure),
        }
    }
}

#[async_trait]
impl Model for Chat {
    fn profile(&self) -> &Profile {
        &self.profile
    }

    async fn complete(&self, request: &Request) -> (Result<Completion, ModelError>, Spend) {
        let calls = &self.server.calls;
        let send = || async {
            let mut draft = Draft::default();
            let answer = self.ask(request, &mut draft).await;
            let answer =
                answer.map(|answer| Completion { text: calls.without_key(&answer.text), ..answer });
            let estimate = answer.is_err().then(|| draft.estimate(request)).flatten();
            (answer, estimate.unwrap_or(draft.spend()))
        };
        calls.run(send).await
    }
}
