//! The server's routes.

use std::sync::Arc;

use axum::Router;
use axum::body::Bytes;
use axum::extract::DefaultBodyLimit;
use axum::http::{HeaderMap, StatusCode};
use axum::routing::{get, post};
use nitless_events::{Ingress, MAX_WEBHOOK_BYTES};
use nitless_store::{Key, Store};
use tokio::net::TcpListener;
use tracing::error;

use super::shutdown::Stop;

pub(super) fn routes(ingress: Ingress, store: Arc<dyn Store>) -> Router {
    let ingress = Arc::new(ingress);
    let webhook = move |headers: HeaderMap, body: Bytes| async move {
        ingress.receive(&headers, &body).await
    };
    Router::new()
        .route("/webhook", post(webhook).layer(DefaultBodyLimit::max(MAX_WEBHOOK_BYTES)))
        .route("/health", get(move || health(store)))
}

/// Healthy means that the database answers. An outage of GitHub or the model is no reason for a
/// supervisor to restart the server.
async fn health(store: Arc<dyn Store>) -> (StatusCode, &'static str) {
    match store.get(&Key::new("health", "probe")).await {
        Ok(_) => (StatusCode::OK, "ok\n"),
        Err(cause) => {
            error!("{:#}", anyhow::Error::new(cause));
            (StatusCode::SERVICE_UNAVAILABLE, "the database does not answer\n")
        }
    }
}

/// Serves until a stop is requested, and then finishes the requests that have begun.
pub(super) async fn serve(listener: TcpListener, routes: Router, stop: Stop) {
    let stopped = async move { stop.requested().await };
    if let Err(cause) = axum::serve(listener, routes).with_graceful_shutdown(stopped).await {
        error!("the HTTP server failed: {cause}");
    }
}
