//! The dashboard: what each review did, cost and achieved, and drafts for a person to edit.
//!
//! It is one set of routes, which the Lambda and `nitless serve` both serve. Pages are rendered here, and
//! their assets are compiled in. It reads [`nitless_bot::history`], and changes a pull request only through
//! [`nitless_bot::dashboard`].

mod chart;
mod door;
mod frame;
mod markup;
mod pages;
mod problem;
mod session;
mod settings;
mod shield;
mod viewer;
mod words;

use std::sync::Arc;

use axum::Router;
use axum::middleware::map_response;
use axum::routing::{get, post};
use nitless_bot::Platform;
use nitless_forge::github::{App, GitHub, OAuth};
use nitless_store::StoreError;

use self::door::Door;
use self::pages::{draft, findings, help, overview, pull, review, reviews, usage};
use self::problem::Problem;
pub use self::settings::{DashboardSettings, Plan};
use self::viewer::Remembered;

/// The routes, under one set of settings.
pub struct Dashboard {
    site: Option<Arc<Site>>,
    routes: Router,
}

/// What lets the operator in where GitHub's sign-in is not set up.
pub struct Operator {
    /// The App, whose repositories the operator sees.
    pub app: App,
    /// Shows the operator the path of a link that signs in once.
    pub announce: Box<dyn Fn(&str) + Send + Sync>,
}

/// All that a request is answered with.
struct Site {
    platform: Platform,
    github: GitHub,
    door: Door,
    /// The month's budget for the whole deployment, in US dollars.
    budget: Option<f64>,
    mention: Option<String>,
    remembered: Remembered,
}

type State = axum::extract::State<Arc<Site>>;

impl Dashboard {
    fn new(site: Option<Site>) -> Self {
        let site = site.map(Arc::new);
        let pages = match &site {
            Some(site) => pages().with_state(Arc::clone(site)),
            None => Router::new().fallback(async || Problem::Off),
        };
        let routes =
            pages.route("/assets/{name}", get(frame::asset)).layer(map_response(shield::harden));
        Self { site, routes }
    }

    /// Whether there is any way to sign in.
    pub fn is_on(&self) -> bool {
        self.site.is_some()
    }

    /// Every route. Any other path gets a page that says so.
    pub fn routes(&self) -> Router {
        self.routes.clone()
    }

    /// Announces a new link in place of any earlier one, if that is how people sign in.
    pub async fn invite(&self) -> Result<(), StoreError> {
        match &self.site {
            Some(site) => door::invite(site, nitless_store::Condition::Any).await,
            None => Ok(()),
        }
    }
}

fn pages() -> Router<Arc<Site>> {
    Router::new()
        .route("/", get(overview::show))
        .route("/reviews", get(reviews::show))
        .route("/reviews/{owner}/{name}/{id}", get(review::show))
        .route("/reviews/{owner}/{name}/{id}/draft", get(draft::edit).post(draft::save))
        .route("/reviews/{owner}/{name}/{id}/preview", get(draft::preview).post(draft::decide))
        .route("/pulls", get(pull::find))
        .route("/pulls/{owner}/{name}/{number}", get(pull::show).post(pull::request))
        .route("/findings", get(findings::show))
        .route("/findings/{owner}/{name}/{id}", post(findings::forget))
        .route("/help", get(help::show))
        .route("/api/usage.json", get(usage::json))
        .route("/api/usage.csv", get(usage::csv))
        .route("/signin", get(door::show))
        .route("/signout", post(door::leave))
        .route("/auth/github", get(door::depart))
        .route(&format!("/{}", OAuth::CALLBACK), get(door::arrive))
        .route(door::LINK_PATH, get(door::follow_link))
        .fallback(async || Problem::NotFound)
}
