//! One model on one server, in whatever dialect that has been found to take.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, MutexGuard, PoisonError};

use async_trait::async_trait;
use nitless_core::Model;
use nitless_core::journal::Key;
use nitless_core::model::{
    Completion, ErrorKind, Lookup, ModelError, Profile, Request, Spend, Tools,
};
use tokio::sync::OnceCell;

use crate::dialect::{Depth, Dialect, ToolSupport};
use crate::failure::{self, Failure, Retry};
use crate::family::is_application_profile;
use crate::protocol::{Call, Draft, Parameters, Protocol};
use crate::server::Server;
use crate::tuning::Tariff;

/// These show that a server will not take back the reasoning of an earlier turn.
const STALE_REASONING: &[&str] = &["signature", "invalid_encrypted_content", "cannot be modified"];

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
    dialect: Mutex<Dialect>,
    /// Set once Bedrock has been asked for the model behind an application inference profile.
    profile_read: OnceCell<()>,
}

/// What one call has come to know, from one try to the next.
#[derive(Default)]
struct Tries {
    /// It has been refused for no reason that a dialect avoids, and its tools may be to blame.
    lacks_tools: AtomicBool,
    /// The reasoning of its turns has been refused.
    has_stale_reasoning: AtomicBool,
    has_renewed: AtomicBool,
}

impl Client {
    pub(crate) fn new(server: Server, chosen: Chosen, streams: bool) -> Self {
        let (endpoint, name) = (&server.endpoint, &chosen.profile.name);
        Self {
            dialect: Mutex::new(Dialect::of(endpoint.provider, endpoint.protocol, name)),
            profile_read: OnceCell::new(),
            streams: streams && server.can_stream(),
            server,
            chosen,
        }
    }

    /// Whether this model made the last call of tools in a request.
    pub(crate) fn wrote_last_turn(&self, request: &Request) -> bool {
        request.turns.last().is_some_and(|turn| turn.lookup.author == self.author(request))
    }

    fn dialect(&self) -> MutexGuard<'_, Dialect> {
        self.dialect.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Suits the dialect to the model behind an application inference profile. If Bedrock does not
    /// name it, the dialect stays that of the newest Claude, and refusals correct it.
    async fn read_profile(&self) {
        let (endpoint, name) = (&self.server.endpoint, &self.chosen.profile.name);
        match self.server.model_behind(name).await {
            Ok(model) => {
                let mut dialect = Dialect::of(endpoint.provider, endpoint.protocol, &model);
                if !dialect.family.reasons() && !self.chosen.parameters.is_effort_set {
                    dialect.depth = Depth::Missing;
                }
                *self.dialect() = dialect;
            }
            Err(failure) => tracing::warn!(
                "`{name}` is taken for a current Claude, since bedrock:GetInferenceProfile failed: {}",
                self.server.calls.report(&failure)
            ),
        }
    }

    /// Marks the turns whose reasoning can go back with a request. Reasoning is bound to its model,
    /// and Claude's also to the instructions, whose date is later if a turn comes from the journal. See
    /// <https://platform.claude.com/docs/en/build-with-claude/preserved-thinking>
    fn author(&self, request: &Request) -> String {
        let (origin, name) = (self.server.endpoint.origin(), &self.chosen.profile.name);
        format!("{origin} {name} {}", Key::of([request.system.as_str()]))
    }

    /// An answer with its model's name, and without our key.
    fn signed(&self, request: &Request, mut answer: Completion) -> Completion {
        let model = answer.model.get_or_insert_with(|| self.chosen.profile.name.clone());
        let of_lookup = answer.lookup.iter_mut().flat_map(|lookup| {
            let Lookup { text, calls, opaque, author, .. } = lookup;
            *author = self.author(request);
            let calls =
                calls.iter_mut().flat_map(|it| [&mut it.id, &mut it.name, &mut it.arguments]);
            calls.chain([text]).chain(opaque)
        });
        for text in of_lookup.chain([&mut answer.text, model]) {
            *text = self.server.calls.without_key(text);
        }
        answer
    }

    /// Whether closed tools have to be left out of a request, and its turns go in as text.
    fn drops_closed_tools(&self, dialect: Dialect) -> bool {
        // Converse cannot forbid a call. Elsewhere, once none is wanted, the format is worth more
        // than the form of the turns.
        let cannot_close = self.server.endpoint.protocol == Protocol::Converse
            || dialect.tools == ToolSupport::WithoutFormat;
        cannot_close && !dialect.leaves_tools_open()
    }

    /// How many of a request's first turns cannot go back with their reasoning.
    fn stale_turns(&self, request: &Request, tries: &Tries) -> usize {
        if tries.has_stale_reasoning.load(Relaxed) {
            return request.turns.len();
        }
        let author = self.author(request);
        request.turns.iter().rposition(|turn| turn.lookup.author != author).map_or(0, |at| at + 1)
    }

    /// Sends the request once, and gathers its answer in `draft`.
    async fn ask(
        &self,
        request: &Request,
        tries: &Tries,
        draft: &mut Draft,
    ) -> Result<Completion, Failure> {
        let Tries { lacks_tools, has_stale_reasoning, has_renewed } = tries;
        let (dialect, Chosen { profile, parameters, .. }) = (*self.dialect(), &self.chosen);
        let lacked_tools = request.tools != Tools::None
            && (dialect.tools == ToolSupport::Missing || lacks_tools.load(Relaxed));
        let is_closed = request.tools == Tools::Spent && self.drops_closed_tools(dialect);
        let request = &if lacked_tools || is_closed {
            request.without_tools()
        } else {
            request.clone().with_turns_as_text(self.stale_turns(request, tries))
        };
        let (model, streams, limits) = (&profile.name, self.streams, profile.limits(request.stage));
        let call = Call { model, parameters, dialect, request, streams, limits };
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
            _ if failure.is_of_account => false,
            200 | 400 | 422 | 501 => failure.kind == ErrorKind::Rejected,
            // Bedrock denies access to a model that cannot cache.
            403 => says(&["caching"]),
            // OpenRouter finds no provider for a model that takes no tools.
            404 => says(&["tool"]),
            // Some local servers take a feature that they lack for a fault of their own.
            500 => says(&["response_format", "--jinja", "tool"]),
            _ => false,
        };
        if refused && !request.turns.is_empty() && says(STALE_REASONING) {
            has_stale_reasoning.store(true, Relaxed);
            return Err(Failure { retry: Retry::Reworded, ..failure });
        }
        match dialect.after(&failure.message, call.sent()).filter(|_| refused) {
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
        if is_application_profile(&self.chosen.profile.name) {
            self.profile_read.get_or_init(|| self.read_profile()).await;
        }
        let tries = Tries::default();
        let send = || async {
            let mut draft = Draft::default();
            let answer = self.ask(request, &tries, &mut draft).await;
            let output_limit = *request.output_range(&self.chosen.profile).end();
            let spend = draft.spend(request, answer.as_ref().err(), output_limit);
            let tariff = self.chosen.tariff.filter(|_| answer.is_err() || spend.tokens() > 0);
            let cost_usd = tariff.map(|tariff| tariff.of(spend, draft.cache_writes));
            (answer.map(|answer| self.signed(request, answer)), Spend { cost_usd, ..spend })
        };
        self.server.calls.run(send).await
    }
}
