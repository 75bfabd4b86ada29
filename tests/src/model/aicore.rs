//! The endpoints that SAP AI Core needs before a model call: a token, and the list of deployments.

use std::collections::HashMap;
use std::sync::Arc;

use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::{Form, Json};
use serde_json::{Value, json};

use super::{KEY, Shared};

pub(super) async fn token(
    State(shared): State<Arc<Shared>>,
    Form(form): Form<HashMap<String, String>>,
) -> Result<Json<Value>, StatusCode> {
    let wanted =
        [("grant_type", "client_credentials"), ("client_id", "sb-1!b2|x"), ("client_secret", KEY)];
    if wanted.iter().any(|(name, value)| form.get(*name).is_none_or(|it| it != value)) {
        return Err(StatusCode::UNAUTHORIZED);
    }
    let mut state = shared.state();
    state.tokens += 1;
    Ok(Json(json!({"access_token": format!("token-{}", state.tokens), "expires_in": 43_199})))
}

pub(super) fn is_signed_in(shared: &Shared, headers: &HeaderMap) -> bool {
    let has = |name, value: &str| headers.get(name).is_some_and(|it| it == value);
    has("authorization", &format!("Bearer token-{}", shared.state().tokens))
        && has("ai-resource-group", "default")
}

/// Lists two deployments for each model: a stopped one and a running one.
pub(super) async fn deployments(
    State(shared): State<Arc<Shared>>,
    headers: HeaderMap,
) -> Result<Json<Value>, StatusCode> {
    if !is_signed_in(&shared, &headers) {
        return Err(StatusCode::UNAUTHORIZED);
    }
    let host = headers["host"].to_str().expect("a host");
    let deployment = |model: &str, status, id: &str| {
        json!({
            "status": status,
            "deploymentUrl": format!("http://{host}/v2/inference/deployments/{id}"),
            "details": {"resources": {"backend_details": {"model": {"name": model}}}},
        })
    };
    let both =
        |model: &&str| [deployment(model, "STOPPED", "gone"), deployment(model, "RUNNING", model)];
    Ok(Json(json!({"resources": shared.quirks.models.iter().flat_map(both).collect::<Value>()})))
}
