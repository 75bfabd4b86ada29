//! Asks Ollama's own API how it runs a model, because its OpenAI-compatible API does not report that.

use std::time::Duration;

use nitless_core::ModelError;
use reqwest::Method;
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Value, json};
use tokio::time::timeout;

use super::Server;
use crate::failure::Failure;

/// The time limit for asking Ollama about a model, which includes loading it. The service waits for this as it starts.
const LOAD_TIMEOUT: Duration = Duration::from_mins(2);
/// The temperature that Ollama uses for a model whose Modelfile sets none.
const DEFAULT_TEMPERATURE: f64 = 0.8;
const DEFAULT_TOP_P: f64 = 0.9;

/// How Ollama runs one model.
#[derive(Debug, Clone, Copy)]
pub(crate) struct OllamaModel {
    pub(crate) context_tokens: usize,
    pub(crate) thinks: bool,
    /// The temperature and `top_p` that `ollama run` would use. None for a model in Ollama's cloud.
    pub(crate) sampling: Option<(f64, f64)>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Description {
    capabilities: Vec<String>,
    /// The parameters in an Ollama model's Modelfile, such as `temperature`, one on each line.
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
    /// Asks Ollama how it runs a model, with no retry.
    pub(crate) async fn ask_ollama(&self, model: &str) -> Result<OllamaModel, ModelError> {
        let timed_out =
            |_| Err(Failure::transient(format!("it took over {LOAD_TIMEOUT:?} to load")));
        let reported = timeout(LOAD_TIMEOUT, self.describe(model)).await.unwrap_or_else(timed_out);
        reported.map_err(|failure| self.runner.to_model_error(&failure))
    }

    async fn describe(&self, model: &str) -> Result<OllamaModel, Failure> {
        let description: Description =
            self.call_native_api("show", Some(json!({"model": model}))).await?;
        let is_remote = description.remote_host.is_some()
            || model.ends_with(":cloud")
            || model.ends_with("-cloud");
        let context = if is_remote {
            description.trained_context()
        } else {
            self.loaded_context(model).await?
        };
        let sampling = (
            description.parameter("temperature").unwrap_or(DEFAULT_TEMPERATURE),
            description.parameter("top_p").unwrap_or(DEFAULT_TOP_P),
        );
        Ok(OllamaModel {
            context_tokens: context
                .filter(|&tokens| tokens > 0)
                .ok_or_else(|| Failure::rejected("the server reports no context size for it"))?,
            thinks: description.capabilities.iter().any(|capability| capability == "thinking"),
            sampling: (!is_remote).then_some(sampling),
        })
    }

    /// Loads an Ollama model and reads its context size in tokens, which depends on the server's settings and memory.
    /// `None` if Ollama reports none. A chat with no messages loads the model in the same way as our calls will.
    async fn loaded_context(&self, model: &str) -> Result<Option<usize>, Failure> {
        let chat = json!({"model": model, "messages": [], "stream": false});
        let _: IgnoredAny = self.call_native_api("chat", Some(chat)).await?;
        let Loaded { models } = self.call_native_api("ps", None).await?;
        let loaded = models.into_iter().find(|it| short_name(&it.name) == short_name(model));
        Ok(loaded.and_then(|it| it.context_length))
    }

    /// Calls `/api/{name}` in Ollama's own API, which is next to `/v1`. It is a POST with a `body`, and a GET without.
    async fn call_native_api<T: DeserializeOwned>(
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

/// An Ollama model's name in lower case, without the default `registry.ollama.ai/library/` and `:latest`.
fn short_name(model: &str) -> String {
    let name = model.to_lowercase();
    let name = name.trim_start_matches("registry.ollama.ai/").trim_start_matches("library/");
    name.trim_end_matches(":latest").to_owned()
}
