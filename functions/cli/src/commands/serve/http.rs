//! The server's routes.

use std::sync::Arc;

use axum::Router;
use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, Request, State};
use axum::http::{HeaderMap, Response, StatusCode, Uri};
use axum::response::IntoResponse;
use axum::routing::{get, post};
use nitless_events::MAX_WEBHOOK_BYTES;
use tokio::net::TcpListener;
use tower::ServiceExt;
use tracing::error;

use super::health::Probe;
use super::service::Latest;
use super::shutdown::Stop;

async fn webhook(
    State(latest): State<Latest>,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> Response<String> {
    let service = Arc::clone(&latest.borrow());
    service.ingress.receive_at(uri.path(), &headers, &body).await
}

/// Answers OK if the store can be written. An outage of the forge or the model is no reason for a supervisor to restart
/// the server.
async fn health(State(probe): State<Arc<Probe>>) -> (StatusCode, &'static str) {
    match probe.run().await {
        Ok(()) => (StatusCode::OK, "ok\n"),
        Err(cause) => {
            error!("{cause:#}");
            (StatusCode::SERVICE_UNAVAILABLE, "the store cannot be written\n")
        }
    }
}

async fn dashboard(State(latest): State<Latest>, request: Request) -> impl IntoResponse {
    let routes = latest.borrow().dashboard.routes();
    routes.oneshot(request).await
}

/// Serves until a stop is requested, and then finishes the requests that have begun.
pub(super) async fn serve(listener: TcpListener, latest: Latest, probe: Probe, stop: Stop) {
    let webhook = post(webhook).layer(DefaultBodyLimit::max(MAX_WEBHOOK_BYTES));
    let routes = Router::new()
        .route("/webhook", webhook.clone())
        .route("/webhook/gitea", webhook)
        .route("/health", get(health).with_state(Arc::new(probe)))
        .fallback(dashboard)
        .with_state(latest);
    let stopped = async move { stop.requested().await };
    if let Err(cause) = axum::serve(listener, routes).with_graceful_shutdown(stopped).await {
        error!("the HTTP server failed: {cause}");
    }
}
