//! An HTTP proxy that leads the host names of MiniStack's APIs to it, and refuses every other.
//!
//! Those names end in `.localhost`, which not every resolver knows.

use std::net::Ipv4Addr;

use axum::Router;
use axum::body::Bytes;
use axum::extract::State;
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use reqwest::redirect::Policy;
use tokio::net::TcpListener;

/// Starts a proxy in front of `target`, and returns the proxy's address.
pub(super) async fn start(target: &str) -> String {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.expect("a free port");
    let url = format!("http://{}", listener.local_addr().expect("a bound address"));
    let routes = Router::new().fallback(relay).with_state(target.to_owned());
    tokio::spawn(axum::serve(listener, routes).into_future());
    url
}

async fn relay(
    State(target): State<String>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> Result<(StatusCode, HeaderMap, Bytes), StatusCode> {
    let is_ours = uri.host().is_some_and(|host| host.ends_with(".execute-api.localhost"));
    let path = uri.path_and_query().filter(|_| is_ours).ok_or(StatusCode::FORBIDDEN)?;
    let relayed = async {
        let client = reqwest::Client::builder().no_proxy().redirect(Policy::none()).build()?;
        let request = client.request(method, format!("{target}{path}")).headers(headers);
        let answer = request.body(body).send().await?;
        reqwest::Result::Ok((answer.status(), answer.headers().clone(), answer.bytes().await?))
    };
    relayed.await.map_err(|_| StatusCode::BAD_GATEWAY)
}
