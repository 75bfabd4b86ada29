//! Calls one model on one server, and corrects the dialect when the server refuses a request.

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

use crate::dialect::{Dialect, ThinkingControl, ToolSupport};
use crate::failure::{self, Failure, Retry};
use crate::family::is_application_profile;
use crate::options::Pricing;
use crate::protocol::{Call, Parameters, PartialAnswer, Protocol};
use crate::server::Server;

/// Phrases in a server's error which show that it does not accept the reasoning sent back from an earlier reply.
const STALE_REASONING_PHRASES: &[&str] =
    &["signature", "invalid_encrypted_content", "cannot be modified"];

/// A model's limits, request parameters and prices. They can be worked out only once its name is known.
#[derive(Debug, Clone)]
pub(crate) struct ResolvedModel {
    pub(crate) profile: Profile,
    pub(crate) parameters: Parameters,
    pub(crate) pricing: Option<Pricing>,
}

pub(crate) struct Client {
    server: Server,
    resolved: ResolvedModel,
    streams: bool,
    dialect: Mutex<Dialect>,
    /// Set once Bedrock has been asked for the model behind an application inference profile.
    inference_profile_read: OnceCell<()>,
}

/// What one model call remembers from one try to the next.
#[derive(Default)]
struct RetryState {
    /// Whether to retry the model call without tools. It is set when the server rejects the request, no other form of
    /// the request helps, and the tools may be the cause.
    lacks_tools: AtomicBool,
    /// Whether the server has rejected the reasoning that was sent back from the model's earlier replies.
    has_stale_reasoning: AtomicBool,
    /// Whether the call has already fetched a new access token.
    has_renewed_token: AtomicBool,
}

impl Client {
    pub(crate) fn new(server: Server, resolved: ResolvedModel, streams: bool) -> Self {
        let endpoint = &server.endpoint;
        let dialect = Dialect::guess(endpoint.provider, endpoint.protocol, &resolved.profile.name);
        Self {
            dialect: Mutex::new(dialect),
            inference_profile_read: OnceCell::new(),
            streams: streams && server.can_stream(),
            server,
            resolved,
        }
    }

    /// Whether the latest tool calls in the request came from this model, on this server and with this system prompt.
    pub(crate) fn wrote_last_turn(&self, request: &Request) -> bool {
        request.turns.last().is_some_and(|turn| turn.lookup.author == self.author(request))
    }

    fn dialect(&self) -> MutexGuard<'_, Dialect> {
        self.dialect.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Asks Bedrock which model is behind an application inference profile, and sets the request format for it. If that
    /// fails, the format for the newest Claude is kept, and is adjusted when the server rejects a request.
    async fn read_inference_profile(&self) {
        let endpoint = &self.server.endpoint;
        let name = &self.resolved.profile.name;
        match self.server.model_behind(name).await {
            Ok(model) => {
                let mut dialect = Dialect::guess(endpoint.provider, endpoint.protocol, &model);
                if !dialect.family.reasons() && !self.resolved.parameters.is_effort_set {
                    dialect.thinking_control = ThinkingControl::Unsupported;
                }
                *self.dialect() = dialect;
            }
            Err(failure) => tracing::warn!(
                "Nitless assumes that `{name}` is a current Claude model, because bedrock:GetInferenceProfile failed: {}",
                self.server.runner.to_model_error(&failure)
            ),
        }
    }

    /// An id made of the server, the model and the system prompt, which is stored with each model reply that has tool
    /// calls. The reply's reasoning can be sent back only in a request with the same id, because reasoning is valid
    /// only for the model that wrote it. Claude also needs the same system prompt, whose date may differ if the reply
    /// comes from the journal. See <https://platform.claude.com/docs/en/build-with-claude/preserved-thinking>
    fn author(&self, request: &Request) -> String {
        let instructions = Key::of([request.system.as_str()]);
        format!("{} {} {instructions}", self.server.endpoint.origin(), self.resolved.profile.name)
    }

    /// Completes a model's answer: adds the model's name, records which server, model and system prompt made its tool
    /// calls ([`Self::author`]), and redacts our API key.
    fn finalize(&self, request: &Request, mut answer: Completion) -> Completion {
        let redact = |text: &mut String| *text = self.server.runner.redact_key(text);
        redact(&mut answer.text);
        redact(answer.model.get_or_insert_with(|| self.resolved.profile.name.clone()));
        if let Some(Lookup { text, calls, opaque, author, .. }) = &mut answer.lookup {
            *author = self.author(request);
            redact(text);
            opaque.iter_mut().for_each(redact);
            for call in calls {
                [&mut call.id, &mut call.name, &mut call.arguments].into_iter().for_each(redact);
            }
        }
        answer
    }

    /// Whether a request in which the model may call no more tools must leave out the tool definitions, and send the
    /// earlier tool calls as plain text.
    fn drops_spent_tools(&self, dialect: Dialect) -> bool {
        // Converse cannot forbid a tool call. Elsewhere, when no call is wanted, a response format matters more than
        // sending the turns in their own form.
        let must_drop = self.server.endpoint.protocol == Protocol::Converse
            || dialect.tools == ToolSupport::WithoutFormat;
        must_drop && !dialect.keeps_tools_callable()
    }

    /// How many of a request's oldest turns (tool calls with their results) cannot be sent back with their reasoning.
    fn stale_turns(&self, request: &Request, state: &RetryState) -> usize {
        if state.has_stale_reasoning.load(Relaxed) {
            return request.turns.len();
        }
        let author = self.author(request);
        request.turns.iter().rposition(|turn| turn.lookup.author != author).map_or(0, |at| at + 1)
    }

    /// Sends the request to the model's server once, and collects the answer in `partial` as it arrives.
    async fn send_once(
        &self,
        request: &Request,
        state: &RetryState,
        partial: &mut PartialAnswer,
    ) -> Result<Completion, Failure> {
        let RetryState { lacks_tools, has_stale_reasoning, has_renewed_token } = state;
        let ResolvedModel { profile, parameters, .. } = &self.resolved;
        let dialect = *self.dialect();
        let lacked_tools = request.tools != Tools::None
            && (dialect.tools == ToolSupport::Unsupported || lacks_tools.load(Relaxed));
        let drops_tools = request.tools == Tools::Spent && self.drops_spent_tools(dialect);
        let request = &if lacked_tools || drops_tools {
            request.without_tools()
        } else {
            request.clone().with_turns_as_text(self.stale_turns(request, state))
        };
        let limits = profile.limits(request.stage);
        let streams = self.streams;
        let call = Call { model: &profile.name, parameters, dialect, request, streams, limits };
        let reply = self.server.post(&call, has_renewed_token).await?;
        let status = reply.status();
        let failure = if status.is_success() {
            match partial.read(self.server.endpoint.protocol, reply).await {
                Ok(completion) => return Ok(Completion { lacked_tools, ..completion }),
                Err(failure) => failure,
            }
        } else {
            failure::from_reply(reply).await
        };

        let says = |phrases: &[&str]| failure::mentions(&failure.message, phrases);
        let is_refused = match status.as_u16() {
            _ if failure.is_account_error => false,
            200 | 400 | 422 | 501 => failure.kind == ErrorKind::Rejected,
            // Bedrock denies access to a model that cannot cache.
            403 => says(&["caching"]),
            // OpenRouter finds no provider for a model that takes no tools.
            404 => says(&["tool"]),
            // Some local servers report a feature that they lack as an internal error.
            500 => says(&["response_format", "--jinja", "tool"]),
            _ => false,
        };
        if !is_refused {
            return Err(failure);
        }
        if !request.turns.is_empty() && says(STALE_REASONING_PHRASES) {
            has_stale_reasoning.store(true, Relaxed);
            return Err(Failure { retry: Retry::Immediately, ..failure });
        }
        match dialect.after_refusal(&failure.message, call.as_refused()) {
            Some(next) => {
                // If a concurrent call has changed the dialect already, its change stays.
                let mut current = self.dialect();
                if *current == dialect {
                    *current = next;
                }
            }
            None if request.tools != Tools::None => lacks_tools.store(true, Relaxed),
            None => return Err(failure),
        }
        Err(Failure { retry: Retry::Immediately, ..failure })
    }
}

#[async_trait]
impl Model for Client {
    fn profile(&self) -> &Profile {
        &self.resolved.profile
    }

    async fn complete(&self, request: &Request) -> (Result<Completion, ModelError>, Spend) {
        if is_application_profile(&self.resolved.profile.name) {
            self.inference_profile_read.get_or_init(|| self.read_inference_profile()).await;
        }
        let state = RetryState::default();
        let send = || async {
            let mut partial = PartialAnswer::default();
            let answer = self.send_once(request, &state, &mut partial).await;
            let output_limit = *request.output_range(&self.resolved.profile).end();
            let spend = partial.spend(request, answer.as_ref().err(), output_limit);
            // The cost of an answer whose server reported no usage is unknown, and not zero.
            let is_cost_known = answer.is_err() || spend.tokens() > 0;
            let cost_usd = match self.resolved.pricing {
                Some(pricing) if is_cost_known => Some(pricing.cost(spend, partial.cache_writes)),
                _ => None,
            };
            (answer.map(|answer| self.finalize(request, answer)), Spend { cost_usd, ..spend })
        };
        self.server.runner.run(send).await
    }
}
