//! The browser's part in making an App: it carries the manifest to GitHub, and a code back.

use std::collections::HashMap;
use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use anyhow::Context;
use askama::Template;
use axum::Router;
use axum::extract::Query;
use axum::http::StatusCode;
use axum::response::{Html, IntoResponse, Redirect, Response};
use axum::routing::get;
use tokio::net::TcpListener;
use tokio::sync::{mpsc, oneshot};
use tokio::time::timeout;
use url::Url;
use uuid::Uuid;

/// How long to wait for the user to create the GitHub App in the browser. GitHub allows the same time.
const FLOW_TIMEOUT: Duration = Duration::from_hours(1);
/// After the GitHub App is created, how long setup's local server may take to send its last response.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(3);

#[derive(Template)]
#[template(path = "setup.html")]
struct Page<'a> {
    action: &'a Url,
    manifest: String,
}

/// A local HTTP server that sends the user's browser to GitHub to create an App, and waits for it to return.
pub(super) struct BrowserFlow {
    listener: TcpListener,
    address: SocketAddr,
    /// A random token that GitHub returns with the new App's one-time code. It is checked so that no other site can
    /// send the browser to setup's local server with the code of its own App.
    pub(super) state: String,
}

impl BrowserFlow {
    pub(super) async fn listen(port: u16) -> anyhow::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await;
        let listener = listener.with_context(|| format!("cannot listen on port {port}"))?;
        let state = Uuid::new_v4().simple().to_string();
        Ok(Self { address: listener.local_addr()?, listener, state })
    }

    /// The URL of the local page that the user opens to start creating the GitHub App.
    pub(super) fn page(&self) -> Url {
        self.url(&self.state)
    }

    /// The local URL that GitHub redirects the browser to after it has created the App.
    pub(super) fn redirect(&self) -> Url {
        self.url("created")
    }

    fn url(&self, path: &str) -> Url {
        format!("http://{}/{path}", self.address).parse().expect("an address and a word are a URL")
    }

    /// Serves a form that posts the App's `manifest` to the GitHub URL `action`, until the browser returns with a
    /// one-time code. `finish` takes that code, and returns the URL to send the browser to.
    pub(super) async fn serve(
        self,
        action: &Url,
        manifest: String,
        finish: impl AsyncFnOnce(String) -> anyhow::Result<String>,
    ) -> anyhow::Result<()> {
        let page = Html(Page { action, manifest }.render()?);
        let (codes, mut arrived) = mpsc::channel(1);
        let routes = Router::new().route(self.page().path(), get(page)).route(
            self.redirect().path(),
            get(async move |Query(query)| callback(query, &self.state, &codes).await),
        );
        let (stop, stopped) = oneshot::channel::<()>();
        let server = axum::serve(self.listener, routes)
            .with_graceful_shutdown(async { stopped.await.unwrap_or_default() });
        let server = tokio::spawn(server.into_future());

        let code = timeout(FLOW_TIMEOUT, arrived.recv()).await.ok().flatten();
        let (code, reply) = code
            .context("the App was not confirmed in the browser within an hour; run setup again")?;
        let outcome = finish(code).await;
        // The App is stored even if the browser has gone.
        let _ = reply.send(match &outcome {
            Ok(next) => Redirect::to(next).into_response(),
            Err(_) => {
                refusal(StatusCode::BAD_GATEWAY, "Setup failed. See the error in your terminal.")
            }
        });
        drop((stop, arrived));
        let _ = timeout(SHUTDOWN_TIMEOUT, server).await;
        outcome.map(drop)
    }
}

async fn callback(
    mut query: HashMap<String, String>,
    state: &str,
    codes: &mpsc::Sender<(String, oneshot::Sender<Response>)>,
) -> Response {
    let is_ours = query.get("state").is_some_and(|it| it == state);
    let code = if is_ours { query.remove("code") } else { None };
    let Some(code) = code else {
        return refusal(
            StatusCode::FORBIDDEN,
            "This page is from a different run of `nitless setup`. Open the link that your terminal shows.",
        );
    };
    let (reply, replied) = oneshot::channel();
    let _ = codes.send((code, reply)).await;
    replied.await.unwrap_or_else(|_| {
        refusal(StatusCode::GONE, "This run of `nitless setup` has ended. See your terminal.")
    })
}

fn refusal(status: StatusCode, why: &'static str) -> Response {
    (status, why).into_response()
}
