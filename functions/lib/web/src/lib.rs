//! The dashboard: what each review did, cost and achieved, and drafts for a person to edit.
//!
//! It is one set of routes, which the Lambda and `nitless serve` both serve. Pages are rendered here, and
//! their assets are compiled in. It reads [`nitless_bot::history`], and changes a pull request only through
//! [`nitless_bot::dashboard`].

mod auth;
mod chart;
mod display;
mod error;
mod headers;
mod layout;
mod markup;
mod pages;
mod session;
mod settings;
mod viewer;

use std::sync::Arc;

use axum::Router;
use axum::middleware::{from_fn_with_state, map_response};
use axum::routing::{get, post};
use nitless_bot::Platform;
use nitless_forge::github::{App, GitHub, OAuth};
use nitless_store::StoreError;

use self::auth::SignInMethod;
use self::error::PageError;
use self::pages::{
    editor, findings, help, lookup, overview, preview, pull, review, reviews, usage,
};
pub use self::settings::{DashboardConfig, DashboardSettings};
use self::viewer::AccessCache;

/// The dashboard's HTTP routes, built from one set of settings.
pub struct Dashboard {
    site: Option<Arc<Site>>,
    routes: Router,
}

/// What the dashboard needs to let the operator sign in by a one-time link, if GitHub sign-in is not set up.
pub struct Operator {
    /// The GitHub App. The operator sees every repository that it is installed on.
    pub app: App,
    /// A callback that is given the URL path of a one-time sign-in link, and shows it to the operator.
    pub announce: Box<dyn Fn(&str) + Send + Sync>,
}

/// The store, GitHub client, settings and cache that all of the dashboard's request handlers share.
struct Site {
    platform: Platform,
    github: GitHub,
    sign_in: SignInMethod,
    /// The month's budget for the whole deployment, in US dollars.
    budget: Option<f64>,
    mention: Option<String>,
    access_cache: AccessCache,
}

type State = axum::extract::State<Arc<Site>>;

impl Dashboard {
    fn new(site: Option<Site>) -> Self {
        let site = site.map(Arc::new);
        let pages = match &site {
            Some(site) => pages()
                .layer(from_fn_with_state(Arc::clone(site), error::complete_error_page))
                .with_state(Arc::clone(site)),
            None => Router::new().fallback(async || PageError::Off),
        };
        let routes = pages
            .route("/assets/{name}", get(layout::asset))
            .layer(map_response(headers::add_security_headers));
        Self { site, routes }
    }

    /// Whether the dashboard is on, which it is if there is any way to sign in.
    pub fn is_on(&self) -> bool {
        self.site.is_some()
    }

    /// The dashboard's routes. Any other path gets a "not found" page. If the dashboard is off, every page says so.
    pub fn routes(&self) -> Router {
        self.routes.clone()
    }

    /// Shows the operator a new sign-in link, which replaces any earlier one. Does nothing unless sign-in is by a link.
    pub async fn announce_link(&self) -> Result<(), StoreError> {
        match &self.site {
            Some(site) => auth::replace_link(site, nitless_store::Condition::Any).await,
            None => Ok(()),
        }
    }
}

fn pages() -> Router<Arc<Site>> {
    Router::new()
        .route("/", get(overview::show))
        .route("/reviews", get(reviews::show))
        .route("/reviews/{owner}/{name}/{id}", get(review::show))
        .route("/reviews/{owner}/{name}/{id}/draft", get(editor::show).post(editor::save))
        .route("/reviews/{owner}/{name}/{id}/preview", get(preview::show).post(preview::decide))
        .route("/reviews/{owner}/{name}/{id}/discard", get(preview::confirm_discard))
        .route("/pulls", get(lookup::find))
        .route("/pulls/{owner}/{name}/{number}", get(pull::show).post(pull::start_draft))
        .route("/findings", get(findings::show))
        .route(
            "/findings/{owner}/{name}/{id}",
            get(findings::confirm_removal).post(findings::remove),
        )
        .route("/help", get(help::show))
        .route("/api/usage.json", get(usage::json))
        .route("/api/usage.csv", get(usage::csv))
        .route("/signin", get(auth::show))
        .route("/signout", post(auth::sign_out))
        .route("/auth/github", get(auth::start_github_sign_in))
        .route(&format!("/{}", OAuth::CALLBACK), get(auth::finish_github_sign_in))
        .route(auth::LINK_PATH, get(auth::follow_link))
        .fallback(async || PageError::NotFound)
}
