//! One model on one server, in whatever dialect that has been found to take.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, MutexGuard, PoisonError};

use async_trait::async_trait;
use nitless_engine::Model;
use nitless_engine::model::{
    Completion, ErrorKind, Lookup, ModelError, Profile, Request, Spend, Tools,
};

use crate::dialect::{Dialect, ToolSupport};
use crate::failure::{self, Failure, Retry};
use crate::protocol::{Call, Draft, Parameters, Protocol};
use crate::server::Server;
use crate::tuning::Tariff;

/// What follows from the settings once a model's name is known.
#[derive(Debug, Clone)]
pub(crate) struct Chosen {
    pub(crate) profile: Profile,
    pub(crate) parameters: Parameters,
    pub(crate) tariff: Option<Tariff>,
}

pub(crate) struct Client {
    server: Server,
    chosen: Chosen,
    streams: bool,
    /// Tells its own turns from another model's.
    author: String,
    dialect: Mutex<Dialect>,
}

/// What one call has come to know, from one try to the next.
#[derive(Default)]
struct Tries {
    /// It has been refused for no reason that a dialect avoids, and its tools may be to blame.
    lacks_tools: AtomicBool,
    has_renewed: AtomicBool,
}

impl Client {
    pub(crate) fn new(server: Server, chosen: Chosen, streams: bool) -> Self {
        let (endpoint, name) = (&server.endpoint, &chosen.profile.name);
        Self {
            dialect: Mutex::new(Dialect::of(endpoint.provider, endpoint.protocol, name)),
            author: format!("{} {name}", endpoint.origin()),
            streams: streams && server.can_stream(),
            server,
            chosen,
        }
    }

    fn dialect(&self) -> MutexGuard<'_, Dialect> {
        self.dialect.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// An answer with its model's name, and without our key.
    fn signed(&self, mut answer: Completion) -> Completion {
        let model = answer.model.get_or_insert_with(|| self.chosen.profile.name.clone());
        let of_lookup = answer.lookup.iter_mut().flat_map(|lookup| {
            let Lookup { text, calls, opaque, author, .. } = lookup;
            author.clone_from(&self.author);
            let calls =
                calls.iter_mut().flat_map(|it| [&mut it.id, &mut it.name, &mut it.arguments]);
            calls.chain([text]).chain(opaque)
        });
        for text in of_lookup.chain([&mut answer.text, model]) {
            *text = self.server.calls.without_key(text);
        }
        answer
    }

    /// Whether a request's turns have to go into its prompt as text.
    fn retells(&self, request: &Request, dialect: Dialect) -> bool {
        // Converse cannot forbid a call. Elsewhere, once none is wanted, the format is worth more
        // than the form of the turns.
        let cannot_close = self.server.endpoint.protocol == Protocol::Converse
            || dialect.tools == ToolSupport::WithoutFormat;
        // Reasoning is signed for the model that wrote it, and a fallback may have taken over.
        let is_anothers = request.turns.iter().any(|turn| turn.lookup.author != self.author);
        request.tools == Tools::Spent && cannot_close || is_anothers
    }

    /// Sends the request once, and gathers its answer in `draft`.
    async fn ask(
        &self,
        request: &Request,
        Tries { lacks_tools, has_renewed }: &Tries,
        draft: &mut Draft,
    ) -> Result<Completion, Failure> {
        let (dialect, Chosen { profile, parameters, .. }) = (*self.dialect(), &self.chosen);
        let lacked_tools = request.tools != Tools::None
            && (dialect.tools == ToolSupport::Missing || lacks_tools.load(Relaxed));
        let is_retold = lacked_tools || self.retells(request, dialect);
        let request = if is_retold { &request.without_tools() } else { request };
        let answer_tokens = profile.limits(request.stage).answer_tokens;
        let (model, streams) = (&profile.name, self.streams);
        let call = Call { model, parameters, dialect, request, streams, answer_tokens };
        let reply = self.server.post(&call, has_renewed).await?;
        let status = reply.status();
        let failure = if status.is_success() {
            match draft.read(self.server.endpoint.protocol, reply).await {
                Ok(completion) => return Ok(Completion { lacked_tools, ..completion }),
                Err(failure) => failure,
            }
        } else {
            failure::failure(reply).await
        };

        let says = |words: &[&str]| failure::mentions(&failure.message, words);
        let refused = match status.as_u16() {
            200 | 400 | 422 | 501 => failure.kind == ErrorKind::Rejected,
            // Bedrock denies access to a model that cannot cache.
            403 => says(&["caching"]),
            // OpenRouter finds no provider for a model that takes no tools.
            404 => says(&["tool"]),
            // Some local servers take a feature that they lack for a fault of their own.
            500 => says(&["response_format", "--jinja", "tool"]),
            _ => false,
        };
        match dialect.after(&failure.message, request).filter(|_| refused) {
            Some(plainer) => {
                // If a concurrent call has moved on already, what it learnt stands.
                let mut current = self.dialect();
                if *current == dialect {
                    *current = plainer;
                }
            }
            None if refused && request.tools != Tools::None => lacks_tools.store(true, Relaxed),
            None => return Err(failure),
        }
        Err(Failure { retry: Retry::Reworded, ..failure })
    }
}

#[async_trait]
impl Model for Client {
    fn profile(&self) -> &Profile {
        &self.chosen.profile
    }

    async fn complete(&self, request: &Request) -> (Result<Completion, ModelError>, Spend) {
        let tries = Tries::default();
        let send = || async {
            let mut draft = Draft::default();
            let answer = self.ask(request, &tries, &mut draft).await;
            let spend = draft.spend(request, answer.is_ok());
            let tariff = self.chosen.tariff.filter(|_| answer.is_err() || spend.tokens() > 0);
            let cost_usd = tariff.map(|tariff| tariff.of(spend, draft.cache_writes));
            (answer.map(|answer| self.signed(answer)), Spend { cost_usd, ..spend })
        };
        self.server.calls.run(send).await
    }
}
