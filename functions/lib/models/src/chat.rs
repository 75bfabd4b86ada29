//! OpenAI's chat completions, which most other servers speak too, each with its own accent.

mod dialect;
mod reply;
mod request;
mod tools;

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, MutexGuard, PoisonError};

use async_trait::async_trait;
use nitless_engine::Model;
use nitless_engine::model::{
    Completion, ErrorKind, Lookup, ModelError, Profile, Request, Spend, Tools,
};
use reqwest::header::HeaderValue;
use reqwest::{Method, RequestBuilder};
use serde::Deserialize;

use self::dialect::{Dialect, ToolSupport};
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

    fn without_key(&self, mut answer: Completion) -> Completion {
        let of_lookup =
            answer.lookup.iter_mut().flat_map(|Lookup { text, calls, opaque, .. }| {
                let calls =
                    calls.iter_mut().flat_map(|it| [&mut it.id, &mut it.name, &mut it.arguments]);
                calls.chain([text]).chain(opaque)
            });
        for text in of_lookup.chain([&mut answer.text]) {
            *text = self.server.calls.without_key(text);
        }
        answer
    }

    /// Sends the request once, and gathers its answer in `draft`. `lacks_tools` is set once the
    /// request has been refused for no reason that a dialect avoids, and its tools may be to blame.
    async fn ask(
        &self,
        request: &Request,
        lacks_tools: &AtomicBool,
        draft: &mut Draft,
    ) -> Result<Completion, Failure> {
        let dialect = *self.dialect();
        let lacked_tools = request.tools != Tools::None
            && (dialect.tools == ToolSupport::Missing || lacks_tools.load(Relaxed));
        // Once no call is wanted, the format is worth more than the form of the turns.
        let wants_format =
            request.tools == Tools::Spent && dialect.tools == ToolSupport::WithoutFormat;
        let request = if lacked_tools || wants_format { &request.without_tools() } else { request };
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
                Ok(completion) => return Ok(Completion { lacked_tools, ..completion }),
                Err(failure) => failure,
            }
        } else {
            reply::failure(reply).await
        };

        let refused = match status.as_u16() {
            200 | 400 | 422 | 501 => failure.kind == ErrorKind::Rejected,
            // Some local servers take a feature that they lack for a fault of their own.
            500 => {
                ["response_format", "--jinja", "tool"].iter().any(|it| failure.message.contains(it))
            }
            // OpenRouter finds no provider for a model that takes no tools.
            404 => failure.message.contains("tool"),
            _ => false,
        };
        match dialect.after(&failure.message, request).filter(|_| refused) {
            Some(plainer) => {
                // If a concurrent call has moved on already, what it learnt stands.
                let mut current = self.dialect();
                if *current == dialect {
                    *current = plainer;
                }
                Err(Failure { retry: Retry::Reworded, ..failure })
            }
            None if refused && request.tools != Tools::None => {
                lacks_tools.store(true, Relaxed);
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
        let (calls, lacks_tools) = (&self.server.calls, AtomicBool::new(false));
        let send = || async {
            let mut draft = Draft::default();
            let answer = self.ask(request, &lacks_tools, &mut draft).await;
            let answer = answer.map(|answer| self.without_key(answer));
            let estimate = answer.is_err().then(|| draft.estimate(request)).flatten();
            (answer, estimate.unwrap_or(draft.spend()))
        };
        calls.run(send).await
    }
}
