//! The server's routes.

use std::sync::Arc;

use axum::Router;
use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, Request, State};
use axum::http::{HeaderMap, Response, StatusCode, Uri};
use axum::response::IntoResponse;
use axum::routing::{get, post};
use nitless_events::{ForgeKind, MAX_WEBHOOK_BYTES};
use tokio::net::TcpListener;
use tower::ServiceExt;
use tracing::error;

use super::health::HealthCheck;
use super::service::LatestService;
use super::shutdown::Shutdown;

async fn webhook(
    State(latest): State<LatestService>,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> Response<String> {
    let service = Arc::clone(&latest.borrow());
    service.ingress.receive_at(uri.path(), &headers, &body).await
}

/// Answers OK if the store can be written. An outage of the forge or the model is no reason for a supervisor to restart
/// the server.
async fn health(State(health_check): State<Arc<HealthCheck>>) -> (StatusCode, &'static str) {
    match health_check.run().await {
        Ok(()) => (StatusCode::OK, "ok\n"),
        Err(cause) => {
            error!("{cause:#}");
            (StatusCode::SERVICE_UNAVAILABLE, "the store cannot be written\n")
        }
    }
}

async fn dashboard(State(latest): State<LatestService>, request: Request) -> impl IntoResponse {
    let routes = latest.borrow().dashboard.routes();
    routes.oneshot(request).await
}

/// Serves until a stop is requested, and then finishes the requests that have begun.
pub(super) async fn serve(
    listener: TcpListener,
    latest: LatestService,
    health_check: HealthCheck,
    shutdown: Shutdown,
) {
    let webhook = post(webhook).layer(DefaultBodyLimit::max(MAX_WEBHOOK_BYTES));
    let mut routes = Router::new();
    for forge in ForgeKind::all() {
        routes = routes.route(forge.webhook_route(), webhook.clone());
    }
    let routes = routes
        .route("/health", get(health).with_state(Arc::new(health_check)))
        .fallback(dashboard)
        .with_state(latest);
    let stopped = async move { shutdown.requested().await };
    if let Err(cause) = axum::serve(listener, routes).with_graceful_shutdown(stopped).await {
        error!("the HTTP server failed: {cause}");
    }
}
