//! Stands between the functions and MiniStack, records each call that they make, and can deny one.

use std::net::Ipv4Addr;
use std::sync::{Arc, Mutex, PoisonError};

use axum::Router;
use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, State};
use axum::http::{HeaderMap, StatusCode};
use serde_json::Value;
use tokio::net::TcpListener;

/// A call that a function made to AWS.
#[derive(Debug, Clone)]
pub struct AwsCall {
    /// The function's name for itself, such as `control`.
    pub function: String,
    /// The operation, such as `SendMessage`.
    pub operation: String,
    /// The operation's parameters.
    pub request: Value,
    /// The size of the answer.
    pub answer_bytes: usize,
}

#[derive(Clone)]
pub(super) struct Tap {
    target: String,
    client: reqwest::Client,
    calls: Arc<Mutex<Vec<AwsCall>>>,
    /// A function, and an operation that it is denied.
    denied: Arc<Mutex<Option<(&'static str, &'static str)>>>,
}

impl Tap {
    /// Starts a tap in front of `target`, and returns it with its address.
    pub(super) async fn start(target: &str) -> (Self, String) {
        let client = reqwest::Client::builder().no_proxy().pool_max_idle_per_host(0).build();
        let tap = Self {
            target: target.into(),
            client: client.expect("an HTTP client"),
            calls: Arc::default(),
            denied: Arc::default(),
        };
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.expect("a free port");
        let url = format!("http://{}", listener.local_addr().expect("a bound address"));
        let routes = Router::new().fallback(relay).layer(DefaultBodyLimit::disable());
        tokio::spawn(axum::serve(listener, routes.with_state(tap.clone())).into_future());
        (tap, url)
    }

    pub(super) fn deny(&self, call: Option<(&'static str, &'static str)>) {
        *self.denied.lock().unwrap_or_else(PoisonError::into_inner) = call;
    }

    pub(super) fn calls(&self) -> Vec<AwsCall> {
        self.calls.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

async fn relay(
    State(tap): State<Tap>,
    headers: HeaderMap,
    body: Bytes,
) -> Result<(StatusCode, Bytes), StatusCode> {
    let after = |header: &str, mark: &str| {
        let text = headers.get(header)?.to_str().ok()?;
        Some(text.rsplit_once(mark)?.1.split(' ').next()?.to_owned())
    };
    let function = after("x-amz-user-agent", "app/").unwrap_or_default();
    let operation = after("x-amz-target", ".").unwrap_or_default();
    let request = serde_json::from_slice(&body).unwrap_or_default();
    if *tap.denied.lock().unwrap_or_else(PoisonError::into_inner) == Some((&function, &operation)) {
        let refusal = r#"{"__type": "com.amazon.coral.service#AccessDeniedException",
            "Message": "The role is not authorized to perform this action"}"#;
        return Ok((StatusCode::FORBIDDEN, refusal.into()));
    }

    let relayed = async {
        let answer =
            tap.client.post(&tap.target).headers(headers.clone()).body(body).send().await?;
        reqwest::Result::Ok((answer.status(), answer.bytes().await?))
    };
    let (status, answer) = relayed.await.map_err(|_| StatusCode::BAD_GATEWAY)?;
    let call = AwsCall { function, operation, request, answer_bytes: answer.len() };
    tap.calls.lock().unwrap_or_else(PoisonError::into_inner).push(call);
    Ok((status, answer))
}
