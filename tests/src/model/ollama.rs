//! The part of Ollama's own API that describes a model, after its `server/routes.go`.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use serde_json::{Value, json};

use super::Shared;

/// The context that the models were trained with. They are served with a smaller one.
const TRAINED_CONTEXT: usize = 131_072;

/// What Ollama knows of its models.
#[derive(Debug, Clone, Copy, Default)]
pub struct Ollama {
    /// Whether the models can think.
    pub thinks: bool,
    /// The parameters of the Modelfile, one on each line.
    pub parameters: &'static str,
    /// Whether the models run in Ollama's cloud, and so are never in this server's memory.
    pub is_remote: bool,
}

type Answer = Result<Json<Value>, (StatusCode, Json<Value>)>;

/// The model that a request names, with its tag.
fn find(shared: &Shared, body: &Value) -> Result<(Ollama, String), (StatusCode, Json<Value>)> {
    let name = body["model"].as_str().unwrap_or_default();
    let error = json!({"error": format!("model '{name}' not found")});
    let ollama = shared.quirks.ollama.filter(|_| shared.quirks.models.contains(&name));
    let tagged = if name.contains(':') { name.to_owned() } else { format!("{name}:latest") };
    Ok((ollama.ok_or((StatusCode::NOT_FOUND, Json(error)))?, tagged))
}

pub(super) async fn show(State(shared): State<Arc<Shared>>, Json(body): Json<Value>) -> Answer {
    let (ollama, _) = find(&shared, &body)?;
    let capabilities =
        ["completion", "tools"].into_iter().chain(ollama.thinks.then_some("thinking"));
    let mut model = json!({
        "capabilities": capabilities.collect::<Value>(),
        "model_info": {"general.architecture": "qwen3", "qwen3.context_length": TRAINED_CONTEXT},
    });
    if !ollama.parameters.is_empty() {
        model["parameters"] = ollama.parameters.into();
    }
    if ollama.is_remote {
        model["remote_host"] = "https://ollama.com:443".into();
    }
    Ok(Json(model))
}

/// Loads a model, as Ollama does for a chat with no messages.
pub(super) async fn load(State(shared): State<Arc<Shared>>, Json(body): Json<Value>) -> Answer {
    let (ollama, name) = find(&shared, &body)?;
    if !ollama.is_remote {
        shared.state().loaded = Some(name);
    }
    Ok(Json(json!({"model": body["model"], "done": true, "done_reason": "load"})))
}

pub(super) async fn running(State(shared): State<Arc<Shared>>) -> Json<Value> {
    let describe = |name: &String| json!({"name": name, "context_length": shared.quirks.window});
    let other = json!({"name": "embedder:latest", "context_length": 512});
    let loaded = shared.state().loaded.as_ref().map(describe);
    let models: Value = [other].into_iter().chain(loaded).collect();
    Json(json!({"models": models}))
}
