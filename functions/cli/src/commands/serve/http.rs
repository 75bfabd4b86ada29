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
use tokio_util::sync::CancellationToken;
use tower::ServiceExt;
use tracing::error;

use super::data::DataFolder;
use super::service::LatestService;

async fn webhook(
    State(latest): State<LatestService>,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> Response<String> {
    let service = Arc::clone(&latest.borrow());
    service.ingress.receive_at(uri.path(), &headers, &body).await
}

/// Handles `/health` for `nitless serve`: OK if the store can be written. The forge and the model are not checked,
/// since their outage is no reason to restart the server.
async fn health(State(folder): State<Arc<DataFolder>>) -> (StatusCode, &'static str) {
    match folder.check_health().await {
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

/// Runs the HTTP server of `nitless serve` until `shutdown`, and then finishes the requests in progress.
pub(super) async fn serve(
    listener: TcpListener,
    latest: LatestService,
    folder: Arc<DataFolder>,
    shutdown: CancellationToken,
) {
    let webhook = post(webhook).layer(DefaultBodyLimit::max(MAX_WEBHOOK_BYTES));
    let mut routes = Router::new();
    for forge in ForgeKind::all() {
        routes = routes.route(forge.webhook_route(), webhook.clone());
    }
    let routes = routes
        .route("/health", get(health).with_state(folder))
        .fallback(dashboard)
        .with_state(latest);
    let stopped = shutdown.cancelled_owned();
    if let Err(cause) = axum::serve(listener, routes).with_graceful_shutdown(stopped).await {
        error!("the HTTP server failed: {cause}");
    }
}
