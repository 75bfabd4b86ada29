//! Serves the endpoints, and records each call.

use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, State};
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::serve::ListenerExt;
use axum::{Json, Router};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::sync::oneshot;

use super::{
    Call, KEY, Protocol, Quirks, Reply, Shared, aicore, families, ollama, profiles, sigv4, strict,
};

pub(super) fn run(
    listener: std::net::TcpListener,
    shared: Arc<Shared>,
    stopped: oneshot::Receiver<()>,
) {
    let routes = Router::new()
        .route("/v1/models", get(list))
        .route("/v1/inference-profiles/{arn}", get(profiles::get))
        .route("/v1/chat/completions", post(complete))
        .route("/v1/responses", post(complete))
        .route("/v1/messages", post(complete))
        .route("/v1/model/{model}/{converse}", post(complete))
        .route("/api/show", post(ollama::show))
        .route("/api/chat", post(ollama::load))
        .route("/api/ps", get(ollama::running))
        .route("/oauth/token", post(aicore::token))
        .route("/v2/lm/deployments", get(aicore::deployments))
        .route("/v2/inference/deployments/{model}/chat/completions", post(complete))
        .route("/v2/inference/deployments/{model}/converse", post(complete))
        .layer(DefaultBodyLimit::disable())
        .with_state(shared);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    runtime.expect("a runtime").block_on(async {
        listener.set_nonblocking(true).expect("a non-blocking socket");
        let listener = TcpListener::from_std(listener).expect("a listening socket");
        // Otherwise each small chunk would wait for the last to be acknowledged.
        let listener = listener.tap_io(|socket| drop(socket.set_nodelay(true)));
        tokio::select! {
            served = axum::serve(listener, routes) => served.expect("the server keeps serving"),
            _ = stopped => {}
        }
    });
}

async fn list(State(shared): State<Arc<Shared>>, headers: HeaderMap) -> Response {
    shared.state().listings += 1;
    if !has_key(&shared.quirks, &headers) {
        let error = json!({"error": {"message": "Wrong key.", "code": "invalid_api_key"}});
        return (StatusCode::UNAUTHORIZED, Json(error)).into_response();
    }
    let models: Vec<_> =
        shared.quirks.models.iter().map(|id| json!({"id": id, "object": "model"})).collect();
    Json(json!({"object": "list", "data": models})).into_response()
}

async fn complete(
    State(shared): State<Arc<Shared>>,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    let (quirks, path) = (&shared.quirks, uri.path());
    let mut segments = path.rsplit('/');
    let protocol = match segments.next() {
        Some("responses") => Protocol::Responses,
        Some("messages") => Protocol::Messages,
        Some("converse" | "converse-stream") => Protocol::Converse,
        _ => Protocol::Chat,
    };
    let mut parameters: Value = serde_json::from_slice(&body).unwrap_or_default();
    let malformed = match protocol {
        Protocol::Chat if quirks.has_schema => protocol.conforms(&parameters),
        Protocol::Chat => Ok(()),
        _ => protocol.check(&headers, &parameters),
    };
    let malformed = malformed.err().map(|why| format!("{why:#}")).or_else(|| {
        strict::check(&headers, &parameters, quirks.extras)
            .err()
            .filter(|_| protocol == Protocol::Chat)
    });
    let is_let_in = match protocol {
        _ if path.starts_with("/v2/") => {
            aicore::is_signed_in(&shared, &headers)
                && (protocol == Protocol::Converse
                    || uri.query().is_some_and(|it| it.contains("api-version=")))
        }
        Protocol::Messages => header(&headers, "x-api-key") == KEY,
        Protocol::Converse => {
            sigv4::is_signed("POST", path, &headers, &body) || has_key(quirks, &headers)
        }
        Protocol::Chat | Protocol::Responses => has_key(quirks, &headers),
    };
    if protocol == Protocol::Converse {
        parameters["model"] =
            segments.next().map(|it| it.replace("%3A", ":").replace("%2F", "/")).into();
    }
    let messages = parameters.as_object_mut().and_then(|body| body.remove(protocol.messages()));
    let messages = messages.unwrap_or_default();
    let (system, user, results) = protocol.texts(&parameters, &messages);
    let call = Call {
        stage: header(&headers, "x-nitless-stage").to_owned(),
        streams: parameters["stream"] == true || path.ends_with("-stream"),
        system,
        user,
        results,
        headers,
        parameters,
        messages,
        protocol,
    };

    let _in_flight = InFlight::begin(&shared, &call);
    let reply = if let Some(why) = malformed {
        shared.state().malformed.push(why.clone());
        protocol.refusal(&why)
    } else if let Err(why) = families::check(&call) {
        shared.state().malformed.extend(families::is_named(&call).then(|| why.to_string()));
        protocol.refusal(&why.to_string())
    } else if is_let_in {
        refusal(quirks, &call).unwrap_or_else(|| scripted(&shared, &call))
    } else {
        let given = header(&call.headers, "authorization");
        protocol.error(401, "invalid_api_key", &format!("Wrong key: {given}."))
    };
    shared.arrived.send_modify(|arrived| *arrived += 1);
    reply.wait().await;
    reply.respond(&call, quirks)
}

/// The reply to a well-formed request that this server will not serve.
fn refusal(quirks: &Quirks, call: &Call) -> Option<Reply> {
    let body = &call.parameters;
    if quirks.workspace.is_some_and(|id| header(&call.headers, "anthropic-workspace-id") != id) {
        return Some(call.protocol.refusal(
            "This API key is not scoped to a workspace, so this request must include the \
             anthropic-workspace-id header",
        ));
    }
    if !quirks.models.iter().any(|model| body["model"] == *model) {
        return Some(Reply::error(404, "model_not_found", &format!("No model {}.", body["model"])));
    }
    if let Some(name) = quirks.refuses.iter().find(|name| body.get(name).is_some()) {
        let why = format!("Unsupported parameter: '{name}'.");
        return Some(Reply::error(400, "unsupported_parameter", &why));
    }
    let format = body["response_format"]["type"].as_str()?;
    let why = "This response_format type is not available.";
    (!quirks.formats.contains(&format)).then(|| Reply::error(400, "invalid_request_error", why))
}

fn scripted(shared: &Shared, call: &Call) -> Reply {
    let mut state = shared.state();
    let queued = state.queued.get_mut(&call.stage).and_then(std::collections::VecDeque::pop_front);
    let scripts = state.scripts.get(&call.stage).cloned();
    drop(state);
    queued.or_else(|| scripts.map(|script| script(call))).unwrap_or_else(|| {
        Reply::error(400, "unscripted", &format!("No reply is scripted for `{}`.", call.stage))
    })
}

pub(super) fn has_key(quirks: &Quirks, headers: &HeaderMap) -> bool {
    match quirks.key_header {
        None => true,
        Some("authorization") => header(headers, "authorization") == format!("Bearer {KEY}"),
        Some(name) => header(headers, name) == KEY,
    }
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> &'a str {
    headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}

/// Counts a call as in flight until its reply begins, or its client goes away.
struct InFlight<'a>(&'a Shared);

impl<'a> InFlight<'a> {
    fn begin(shared: &'a Shared, call: &Call) -> Self {
        let mut state = shared.state();
        state.calls.push(call.clone());
        state.in_flight += 1;
        state.most_in_flight = state.most_in_flight.max(state.in_flight);
        Self(shared)
    }
}

impl Drop for InFlight<'_> {
    fn drop(&mut self) {
        self.0.state().in_flight -= 1;
    }
}
