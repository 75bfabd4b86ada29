//! Asks Ollama's own API how it runs a model, since its OpenAI-compatible API does not tell.

use std::time::Duration;

use nitless_core::model::ModelError;
use reqwest::Method;
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Value, json};
use tokio::time::timeout;

use super::Server;
use crate::failure::Failure;

/// The time for the questions, which includes loading the model. The service waits for them as it starts.
const LONGEST_WAIT: Duration = Duration::from_mins(2);
/// Ollama's defaults, for a Modelfile that has none.
const DEFAULT_TEMPERATURE: f64 = 0.8;
const DEFAULT_TOP_P: f64 = 0.9;

/// How Ollama runs one model.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Served {
    pub(crate) context_tokens: usize,
    pub(crate) thinks: bool,
    /// The temperature and `top_p` that `ollama run` would use. None for a model in Ollama's cloud.
    pub(crate) sampling: Option<(f64, f64)>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Description {
    capabilities: Vec<String>,
    /// The Modelfile's parameters, one on each line.
    parameters: String,
    model_info: Value,
    remote_host: Option<String>,
}

#[derive(Deserialize)]
struct Loaded {
    models: Vec<LoadedModel>,
}

#[derive(Deserialize)]
struct LoadedModel {
    name: String,
    context_length: Option<usize>,
}

impl Description {
    fn parameter(&self, name: &str) -> Option<f64> {
        let mut pairs = self.parameters.lines().filter_map(|line| line.split_once(' '));
        pairs.find(|(key, _)| *key == name)?.1.trim().parse().ok()
    }

    fn trained_context(&self) -> Option<usize> {
        let architecture = self.model_info["general.architecture"].as_str()?;
        self.model_info[format!("{architecture}.context_length")].as_u64()?.try_into().ok()
    }
}

impl Server {
    /// Finds out how Ollama runs a model. It tries once.
    pub(crate) async fn ask_ollama(&self, model: &str) -> Result<Served, ModelError> {
        let late = |_| Err(Failure::transient(format!("it took over {LONGEST_WAIT:?} to load")));
        let served = timeout(LONGEST_WAIT, self.served(model)).await.unwrap_or_else(late);
        served.map_err(|failure| self.calls.report(&failure))
    }

    async fn served(&self, model: &str) -> Result<Served, Failure> {
        let about: Description = self.native("show", Some(json!({"model": model}))).await?;
        let is_remote =
            about.remote_host.is_some() || model.ends_with(":cloud") || model.ends_with("-cloud");
        let context =
            if is_remote { about.trained_context() } else { self.loaded_context(model).await? };
        let sampling = (
            about.parameter("temperature").unwrap_or(DEFAULT_TEMPERATURE),
            about.parameter("top_p").unwrap_or(DEFAULT_TOP_P),
        );
        Ok(Served {
            context_tokens: context
                .filter(|&tokens| tokens > 0)
                .ok_or_else(|| Failure::rejected("the server reports no context for it"))?,
            thinks: about.capabilities.iter().any(|capability| capability == "thinking"),
            sampling: (!is_remote).then_some(sampling),
        })
    }

    /// The context depends on the server's settings and memory, and is known only once the model is
    /// loaded. A chat with no messages loads it just as our calls will.
    async fn loaded_context(&self, model: &str) -> Result<Option<usize>, Failure> {
        let chat = json!({"model": model, "messages": [], "stream": false});
        let _: IgnoredAny = self.native("chat", Some(chat)).await?;
        let Loaded { models } = self.native("ps", None).await?;
        let loaded = models.into_iter().find(|it| short_name(&it.name) == short_name(model));
        Ok(loaded.and_then(|it| it.context_length))
    }

    /// Calls an endpoint under `/api`, which lies beside `/v1`.
    async fn native<T: DeserializeOwned>(
        &self,
        name: &str,
        body: Option<Value>,
    ) -> Result<T, Failure> {
        let mut url = self.endpoint.root.url().clone();
        let path = url.path().trim_end_matches('/').trim_end_matches("/v1");
        url.set_path(&format!("{path}/api/{name}"));
        let request = match body {
            Some(body) => self.transport.request(Method::POST, url).json(&body),
            None => self.transport.request(Method::GET, url),
        };
        self.transport.fetch(self.with_key(request)).await
    }
}

/// A model's name without the parts that Ollama fills in by default.
fn short_name(model: &str) -> String {
    let name = model.to_lowercase();
    let name = name.trim_start_matches("registry.ollama.ai/").trim_start_matches("library/");
    name.trim_end_matches(":latest").to_owned()
}
