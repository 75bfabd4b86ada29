//! A GitHub on loopback that keeps state, holds real git repositories, and refuses what GitHub does.
//!
//! ```text
//! let github = FakeGitHub::start();
//! let repo = github.repo("acme/shop", [("pay.rs", "old\n")]);
//! let pull = repo.open([("pay.rs", "new\n")]);
//! github.on("POST", "/reviews").store_then_fail(502);
//! // … run Nitless with `github.settings()`, and deliver `pull.webhook("opened")` …
//! assert_eq!(pull.reviews().len(), 1);
//! ```
//!
//! Each request and each reply is checked against GitHub's OpenAPI description or GraphQL schema. A
//! violation fails the test when the [`FakeGitHub`] is dropped.

mod actions;
mod app;
mod auth;
mod checks;
mod codeload;
mod diff;
mod faults;
mod graphql;
mod history;
mod http;
pub mod keys;
mod oauth;
pub mod openapi;
mod people;
mod posts;
mod pull;
mod reads;
mod registration;
mod repo;
mod server;
mod shapes;
mod talk;
mod webhook;
mod world;

use std::collections::BTreeMap;
use std::net::TcpListener;
use std::time::Duration;
use std::{mem, thread};

use nitless_forge::Login;
use nitless_settings::{Origin, Sources};
use tokio::sync::oneshot;

pub use self::auth::Level;
pub use self::faults::{FaultBuilder, HeldRequests};
pub use self::history::Files;
pub use self::http::Call;
pub use self::pull::{NewPull, Pull};
pub use self::registration::Registration;
pub use self::repo::Repo;
pub use self::world::{CheckRun, Comment, InlineComment, Review};
use self::world::{Shared, World};

/// The App's id. Like every id here, it does not fit in 32 bits.
pub const APP_ID: u64 = 4_300_000_001;
/// The App's one installation, which covers every repository.
pub const INSTALLATION_ID: u64 = 4_300_000_002;
/// The OAuth client with which the App signs people in.
pub const CLIENT_ID: &str = "Iv1.client";
pub const CLIENT_SECRET: &str = concat!("client", "-", "secret-for-tests");
/// The login that the App writes under.
pub const BOT: &str = "nitless[bot]";
/// The default author of pull requests, who may push to every repository.
pub const AUTHOR: &str = "author";

/// A running fake. It has a thread of its own, so a test may block while it is being called.
pub struct FakeGitHub {
    world: Shared,
    _stop: oneshot::Sender<()>,
}

impl FakeGitHub {
    /// A GitHub with the App installed and no repository yet.
    pub fn start() -> Self {
        Self::at("")
    }

    /// Like [`Self::start`], with the API under `/api/v3` as on Enterprise Server.
    pub fn enterprise() -> Self {
        Self::at("/api/v3")
    }

    fn at(prefix: &'static str) -> Self {
        // Loaded here, where no client's timeout is running yet.
        openapi::description();
        graphql::schema();
        let listener = TcpListener::bind("127.0.0.1:0").expect("a free port");
        let site = format!("http://{}", listener.local_addr().expect("a bound address"));
        let world = Shared::new(World::new(site, prefix));
        let (stop, stopped) = oneshot::channel();
        let served = world.clone();
        thread::spawn(move || server::run(listener, served, stopped));
        Self { world, _stop: stop }
    }

    /// The value for `GITHUB_API_URL`.
    pub fn api_url(&self) -> String {
        self.world.lock().site.api()
    }

    /// The settings that make Nitless this GitHub's App, with no pause between writes and a long timeout.
    pub fn settings(&self) -> BTreeMap<&'static str, String> {
        BTreeMap::from([
            ("GITHUB_API_URL", self.api_url()),
            ("GITHUB_APP_ID", APP_ID.to_string()),
            ("GITHUB_PRIVATE_KEY", keys::app().pkcs1.clone()),
            ("GITHUB_WEBHOOK_SECRET", crate::webhook::SECRET.into()),
            ("GITHUB_WRITE_MIN_INTERVAL", "0".into()),
            ("HTTP_REQUEST_TIMEOUT", "2m".into()),
        ])
    }

    /// [`Self::settings`] as sources, with these values in front.
    pub fn sources(&self, overrides: &[(&str, &str)]) -> Sources {
        Sources::default()
            .then(Origin::Environment, overrides.iter().copied())
            .then(Origin::Environment, self.settings())
    }

    /// Creates a repository with these files on `main`, its default branch.
    pub fn repo(&self, name: &str, files: impl Into<Files>) -> Repo {
        Repo::create(self.world.clone(), name, &files.into())
    }

    /// A person's token, good for every repository.
    pub fn user_token(&self, login: &str) -> String {
        self.world.lock().issue_to(auth::Actor::User(Login::from(login)))
    }

    /// The token of a GitHub Actions job, which writes as `github-actions[bot]`.
    pub fn job_token(&self) -> String {
        self.world.lock().issue_to(auth::Actor::Job)
    }

    /// The token of a GitHub Actions job with only these permissions, by their names in the API.
    pub fn job_token_with(&self, permissions: BTreeMap<String, Level>) -> String {
        self.world.lock().issue_to_job(permissions)
    }

    /// Refuses the first requests of each of the App's tokens, as GitHub does while it replicates a token. 401 means
    /// that the token is unknown, and 403 that its permissions are.
    pub fn refuse_new_tokens(&self, status: u16, requests: usize) {
        self.world.lock().token_lag = Some(auth::TokenLag { status, requests });
    }

    /// Every token issued so far stops working.
    pub fn expire_tokens(&self) {
        self.world.lock().tokens.clear();
    }

    /// The installation no longer grants a permission, such as `checks`.
    pub fn revoke(&self, permission: &str) {
        let mut world = self.world.lock();
        world.granted.remove(permission).expect("the permission was granted");
        world.tokens.clear();
    }

    /// The installation grants Contents write, which the App does not ask for.
    pub fn grant_contents_write(&self) {
        let mut world = self.world.lock();
        world.granted.insert("contents".into(), Level::Write);
        world.tokens.clear();
    }

    /// Sets GitHub's clock this many seconds ahead of the machine's, or behind it.
    pub fn skew_clock(&self, seconds: i64) {
        self.world.lock().clock_skew = jiff::SignedDuration::from_secs(seconds);
    }

    /// Tokens issued from now on last this long, rather than an hour.
    pub fn token_lifetime(&self, lifetime: Duration) {
        self.world.lock().token_lifetime = lifetime;
    }

    /// Listings of a tree are cut at this many entries, rather than 100,000.
    pub fn tree_limit(&self, entries: usize) {
        self.world.lock().tree_limit = entries;
    }

    /// Begins a fault for requests whose path ends in these segments, where `*` stands for any one.
    pub fn on(&self, method: &str, path: &str) -> FaultBuilder {
        FaultBuilder::new(self.world.clone(), method, path)
    }

    /// Ends every fault.
    pub fn clear_faults(&self) {
        self.world.lock().faults.clear();
    }

    /// Every request so far, in order of arrival.
    pub fn requests(&self) -> Vec<Call> {
        self.world.lock().calls.clone()
    }

    /// How many requests matched, by the rule of [`Self::on`].
    pub fn count(&self, method: &str, path: &str) -> usize {
        self.world.lock().calls.iter().filter(|call| call.matches(method, path)).count()
    }

    /// Takes the violations of the description or the schema so far. They then no longer fail the test.
    pub fn take_violations(&self) -> Vec<String> {
        mem::take(&mut self.world.lock().violations)
    }
}

impl Drop for FakeGitHub {
    fn drop(&mut self) {
        let violations = self.take_violations().join("\n");
        let mut world = self.world.lock();
        // The server's thread may outlive the process's last test, and would leave folders behind.
        world.repos.clear();
        world.faults.clear();
        if thread::panicking() {
            eprintln!("{violations}");
        } else {
            assert!(
                violations.is_empty(),
                "GitHub's description of its API forbids:\n{violations}"
            );
        }
    }
}
