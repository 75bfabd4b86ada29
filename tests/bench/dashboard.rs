//! What each page of the dashboard reads, and how long it takes, as the history grows a hundredfold.

use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;
use jiff::Timestamp;
use nitless_sqlite::Database;
use nitless_store::{Action, Item, Key, Revision, Store, StoreError};
use nitless_tests::cli::Nitless;
use nitless_tests::scenario::Scenario;
use nitless_tests::serve::Server;
use nitless_tests::visitor::{ADDRESS, Page, Visitor};
use nitless_tests::wait::until;
use reqwest::redirect::Policy;

use crate::past;
use crate::scores::{Scores, figure};

const SIZES: [usize; 2] = [1_000, 100_000];
const REQUESTS: usize = 21;
pub(crate) const MAX_PAGE_MILLIS: f64 = 100.0;

/// A store that counts the reads asked of it.
struct Counted {
    inner: Database,
    reads: AtomicUsize,
}

impl Counted {
    fn read(&self) -> &Database {
        self.reads.fetch_add(1, Ordering::Relaxed);
        &self.inner
    }
}

#[async_trait]
impl Store for Counted {
    async fn get(&self, key: &Key) -> Result<Option<Item>, StoreError> {
        self.read().get(key).await
    }

    async fn write(&self, actions: Vec<Action>) -> Result<Revision, StoreError> {
        self.inner.write(actions).await
    }

    async fn range(
        &self,
        partition: &str,
        prefix: &str,
        from: &str,
        limit: usize,
    ) -> Result<Vec<Item>, StoreError> {
        self.read().range(partition, prefix, from, limit).await
    }

    async fn due(&self, now: Timestamp, limit: usize) -> Result<Vec<Item>, StoreError> {
        self.read().due(now, limit).await
    }
}

pub(crate) async fn with_a_long_history(nitless: &Path, scores: &mut Scores) -> Result<()> {
    let mut counts = Vec::new();
    for size in SIZES {
        let user = Nitless::default().program(nitless);
        fs::create_dir_all(Server::data(&user))?;
        let inner = Database::open(&Server::data(&user).join("nitless.db"))?;
        let store = Arc::new(Counted { inner, reads: AtomicUsize::new(0) });
        let bot = Scenario::start_on(store.clone(), &[]).await;
        let pages = past::store(&bot, size).await?;

        let visitor = Visitor::signed_in(&bot.dashboard(ADDRESS, &[]), &bot.github, "author").await;
        let mut reads = Vec::new();
        for (name, path) in &pages {
            store.reads.store(0, Ordering::Relaxed);
            ensure!(visitor.get(path).await.status == 200, "{name} was refused");
            reads.push(store.reads.load(Ordering::Relaxed));
        }
        counts.push(reads);

        if let [few, many] = counts.as_slice() {
            let user = user.envs(bot.github.settings()).envs(bot.model.env());
            scores.heading("the dashboard, with 100,000 reviews and with 1,000");
            let server = Server::start(&user).await;
            let visitor = SignedIn::at(&server, &user).await?;
            for (at, (name, path)) in pages.iter().enumerate() {
                let millis = visitor.median_millis(path).await?;
                scores.check(&format!("  {name}"), millis, MAX_PAGE_MILLIS, "ms");
                scores.note("    store reads", figure(many[at]), "");
                scores.check(
                    "    difference from 1,000",
                    figure(many[at].abs_diff(few[at])),
                    1.0,
                    "",
                );
            }
        }
    }
    Ok(())
}

/// A browser that has signed in to the dashboard of a running `nitless serve`.
pub(crate) struct SignedIn<'s> {
    server: &'s Server,
    client: reqwest::Client,
    cookie: String,
}

impl<'s> SignedIn<'s> {
    /// Signs in with the link that `user`'s `server` has printed.
    pub(crate) async fn at(server: &'s Server, user: &Nitless) -> Result<Self> {
        let client = reqwest::Client::builder().no_proxy().redirect(Policy::none()).build()?;
        let link = until("the link is printed", || Server::links(user).pop()).await;
        let welcome = client.get(link).send().await?;
        let cookie = welcome.headers().get("set-cookie").context("the link signs in")?.to_str()?;
        Ok(Self { server, client, cookie: cookie.split(';').next().unwrap_or_default().into() })
    }

    pub(crate) async fn get(&self, path: &str) -> Result<Page> {
        let request = self.client.get(self.server.url(path)).header("cookie", &self.cookie);
        let answer = request.send().await?;
        ensure!(answer.status() == 200, "{path} was answered with {}", answer.status());
        Ok(Page { status: 200, headers: answer.headers().clone(), body: answer.text().await? })
    }

    /// The median time that a page takes.
    pub(crate) async fn median_millis(&self, path: &str) -> Result<f64> {
        let mut times = Vec::new();
        for _ in 0..REQUESTS {
            let start = Instant::now();
            self.get(path).await?;
            times.push(start.elapsed());
        }
        times.sort();
        Ok(times[REQUESTS / 2].as_secs_f64() * 1000.0)
    }
}
