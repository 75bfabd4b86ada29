//! A scripted model on loopback, one for each test. It speaks each [`Protocol`], and is AI Core too.
//!
//! ```ignore
//! let model = ScriptedModel::start();
//! model.once(Stage::Review, Reply::review([finding("src/pay.rs", 42, "total -= fee;").risk("low")]));
//! model.always(Stage::Verify, Reply::confirm(1));
//! command.envs(model.env());               // for a binary
//! let client = model.connect(&[]).await;   // or in this process
//! assert!(model.calls_to(Stage::Review)[0].user.contains("total -= fee;"));
//! ```
//!
//! It runs on a thread of its own, so a test may block while it waits for a binary. A stage with
//! no script gets a 400. A request that its provider would find malformed gets a 400 too, and fails the
//! test when the server is dropped.

mod aicore;
mod answers;
mod families;
mod ollama;
mod profiles;
mod reply;
mod server;
mod sigv4;
mod strict;
mod wire;

use std::collections::{HashMap, VecDeque};
use std::net::{Ipv4Addr, TcpListener};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use axum::http::HeaderMap;
use nitless_core::Model;
pub use nitless_core::model::Stage;
use nitless_models::{ModelConfig, Waiting};
use nitless_settings::{Origin, Problems, Sources};
use serde_json::Value;
use tokio::sync::{oneshot, watch};

pub use self::answers::{Finding, finding};
pub use self::ollama::Ollama;
pub use self::profiles::{HAIKU_PROFILE, NOVA_PROFILE, SONNET_PROFILE};
pub use self::reply::{Gate, Reply, SIGNATURE};
pub use self::sigv4::AWS_KEYS;
pub use self::wire::Protocol;

/// The one model that the server offers by default.
pub const MODEL: &str = "scripted-model";
/// The key that the server demands.
pub const KEY: &str = concat!("scripted", "-", "model-key");

/// How a server differs from OpenAI's.
#[derive(Debug, Clone)]
pub struct Quirks {
    /// The models that the server lists and serves.
    pub models: &'static [&'static str],
    /// The header that carries the key, if the server wants one.
    pub key_header: Option<&'static str>,
    /// The parameters that the server answers with a 400.
    pub refuses: &'static [&'static str],
    /// The parameters beyond OpenAI's that the server accepts.
    pub extras: &'static [&'static str],
    /// The types of `response_format` that the server accepts.
    pub formats: &'static [&'static str],
    /// Whether the server streams when asked to. Otherwise it always replies with plain JSON.
    pub streams: bool,
    /// Whether chat completions are checked against OpenAI's schema. The other protocols always are.
    pub has_schema: bool,
    /// The most tokens of a prompt that the server reads. It drops the rest, and only its usage shows that.
    pub window: usize,
    /// The workspace that each request has to name, as with an Anthropic key that spans several.
    pub workspace: Option<&'static str>,
    /// What Ollama's own API says about the models, if the server has that API. `window` is their context.
    pub ollama: Option<Ollama>,
}

impl Default for Quirks {
    fn default() -> Self {
        Self {
            models: &[MODEL],
            key_header: Some("authorization"),
            refuses: &[],
            extras: &[],
            formats: &["json_schema", "json_object", "text"],
            streams: true,
            has_schema: false,
            window: usize::MAX,
            workspace: None,
            ollama: None,
        }
    }
}

/// A request for a completion.
#[derive(Debug, Clone)]
pub struct Call {
    /// The header `X-Nitless-Stage`.
    pub stage: String,
    /// The text of the system messages.
    pub system: String,
    /// The text of the user messages.
    pub user: String,
    /// The tool results of earlier turns, in order.
    pub results: Vec<String>,
    pub headers: HeaderMap,
    /// The body, without the messages.
    pub parameters: Value,
    pub messages: Value,
    pub protocol: Protocol,
    /// Whether the request asks for a stream.
    pub streams: bool,
}

impl Call {
    /// The prompt's code from beyond the diff, if it has any.
    pub fn context(&self) -> &str {
        let section = self.user.split_once("\n# Related code\n").map_or("", |(_, rest)| rest);
        section.split("\n# The diff\n").next().unwrap_or_default()
    }

    /// The prompt's diff, and all that follows it.
    pub fn diff(&self) -> &str {
        self.user.split_once("\n# The diff\n").map_or("", |(_, rest)| rest)
    }

    /// Whether the model may call a tool.
    pub fn offers_tools(&self) -> bool {
        let Self { parameters, .. } = self;
        (parameters["tools"].is_array() || parameters["toolConfig"].is_object())
            && parameters["tool_choice"] != "none"
    }
}

type Script = Arc<dyn Fn(&Call) -> Reply + Send + Sync>;

#[derive(Default)]
struct State {
    queued: HashMap<String, VecDeque<Reply>>,
    scripts: HashMap<String, Script>,
    calls: Vec<Call>,
    listings: usize,
    /// How many tokens AI Core has given out. Only the last is good, unless it has been revoked.
    tokens: usize,
    malformed: Vec<String>,
    /// The model that Ollama has in memory. It has room for one.
    loaded: Option<String>,
    in_flight: usize,
    most_in_flight: usize,
}

struct Shared {
    quirks: Quirks,
    state: Mutex<State>,
    arrived: watch::Sender<usize>,
}

impl Shared {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The running server. It stops when dropped.
pub struct ScriptedModel {
    url: String,
    shared: Arc<Shared>,
    _stop: oneshot::Sender<()>,
}

impl ScriptedModel {
    /// Starts a server that behaves as OpenAI's does.
    pub fn start() -> Self {
        Self::start_with(Quirks::default())
    }

    /// Starts a server that differs from OpenAI's in these ways.
    pub fn start_with(quirks: Quirks) -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).expect("a free port");
        let url = format!("http://{}/v1", listener.local_addr().expect("a bound address"));
        let shared =
            Arc::new(Shared { quirks, state: Mutex::default(), arrived: watch::Sender::new(0) });
        let (stop, stopped) = oneshot::channel();
        let served = Arc::clone(&shared);
        std::thread::spawn(move || server::run(listener, served, stopped));
        Self { url, shared, _stop: stop }
    }

    /// The value for `AI_BASE_URL`.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// The settings that connect Nitless to this server, with almost no wait between retries.
    pub fn env(&self) -> Vec<(&'static str, String)> {
        [
            ("AI_BASE_URL", self.url()),
            ("AI_API_KEY", KEY),
            ("AI_MODEL", MODEL),
            ("AI_MODELS", "{scripted-model: {}}"),
            ("REVIEW_AI_RETRY_BASE_DELAY_MS", "1"),
        ]
        .map(|(name, value)| (name, value.to_owned()))
        .into()
    }

    /// The settings for this server. `settings` overrule [`Self::env`], and an empty value unsets.
    pub fn sources(&self, settings: &[(&str, &str)]) -> Sources {
        let overruled = |name: &str| settings.iter().any(|&(set, _)| set == name);
        Sources::default()
            .then(Origin::Environment, settings.iter().copied())
            .then(Origin::Environment, self.env().into_iter().filter(|(name, _)| !overruled(name)))
    }

    /// The real model configuration for [`Self::sources`].
    pub fn config(&self, settings: &[(&str, &str)]) -> ModelConfig {
        let sources = self.sources(settings);
        let mut problems = Problems::default();
        let config = ModelConfig::read(&sources, &mut problems);
        problems.finish(config).expect("valid model settings")
    }

    /// The real client, connected to this server.
    pub async fn connect(&self, settings: &[(&str, &str)]) -> Arc<dyn Model> {
        self.config(settings)
            .connect(Waiting::InCall)
            .await
            .expect("a connection to the scripted model")
    }

    /// Queues a reply for one call of a stage. The queue is served before any standing script.
    pub fn once(&self, stage: Stage, reply: Reply) -> &Self {
        self.shared.state().queued.entry(stage.to_string()).or_default().push_back(reply);
        self
    }

    /// Gives every call of a stage the same reply.
    pub fn always(&self, stage: Stage, reply: Reply) -> &Self {
        self.script(stage, move |_| reply.clone())
    }

    /// Works out the reply to each call of a stage.
    pub fn script(
        &self,
        stage: Stage,
        script: impl Fn(&Call) -> Reply + Send + Sync + 'static,
    ) -> &Self {
        self.shared.state().scripts.insert(stage.to_string(), Arc::new(script));
        self
    }

    /// Every request for a completion so far, refused ones included, in order of arrival.
    pub fn calls(&self) -> Vec<Call> {
        self.shared.state().calls.clone()
    }

    /// The requests of one stage.
    pub fn calls_to(&self, stage: Stage) -> Vec<Call> {
        let stage = stage.to_string();
        self.shared.state().calls.iter().filter(|call| call.stage == stage).cloned().collect()
    }

    /// Waits until so many requests for a completion have arrived.
    pub async fn wait_for_calls(&self, count: usize) {
        let mut arrived = self.shared.arrived.subscribe();
        arrived.wait_for(|&arrived| arrived >= count).await.expect("the server is running");
    }

    /// Makes AI Core refuse the token that it gave out last.
    pub fn revoke_token(&self) {
        self.shared.state().tokens += 1;
    }

    /// How often the list of models was asked for.
    pub fn listings(&self) -> usize {
        self.shared.state().listings
    }

    /// The most calls that were waiting for their replies at one time.
    pub fn most_in_flight(&self) -> usize {
        self.shared.state().most_in_flight
    }

    /// Takes the complaints about malformed requests, for a test that sent them on purpose.
    pub fn take_malformed(&self) -> Vec<String> {
        std::mem::take(&mut self.shared.state().malformed)
    }
}

impl Drop for ScriptedModel {
    fn drop(&mut self) {
        // The client recovers from some malformed requests by changing them, which would hide the mistake.
        let malformed = self.take_malformed();
        assert!(std::thread::panicking() || malformed.is_empty(), "malformed: {malformed:#?}");
    }
}
