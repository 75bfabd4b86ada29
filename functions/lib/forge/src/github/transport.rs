//! Sends one request to GitHub: paced, bounded, kept on its host, and repeated where that is safe.

use std::fmt;
use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use jiff::Timestamp;
use nitless_settings::{BaseUrl, Secret};
use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderMap, LINK, LOCATION};
use reqwest::{Client, Method, Response, StatusCode, redirect};
use serde::Serialize;
use serde::de::DeserializeOwned;
use url::Url;

use super::{GitHubSettings, failure};
use crate::{ForgeError, Pace, Refusal, Result};

const API_VERSION: &str = "2022-11-28";
const MAX_JSON_BYTES: usize = 64 << 20;
const MAX_ERROR_BYTES: usize = 64 << 10;
const MAX_REDIRECTS: usize = 5;

/// A longer pause is the caller's to arrange, since on Lambda waiting is billed.
const LONGEST_WAIT: Duration = Duration::from_secs(5);

const RETRIES: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(200))
    .with_factor(3.0)
    .with_max_times(2)
    .with_jitter();

/// What sending a request does, which decides whether it is paced and whether it may be repeated.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Effect {
    /// Nothing that anybody sees.
    Invisible,
    /// The same, however often it is sent.
    Edit,
    /// Something new each time.
    Create,
}

#[derive(Debug)]
pub(super) struct Request {
    method: Method,
    url: Url,
    effect: Effect,
    body: Option<Vec<u8>>,
    accept: &'static str,
    /// Reading stops after this many bytes of the answer.
    limit: usize,
}

impl Request {
    pub(super) fn new(method: Method, url: Url, effect: Effect) -> Self {
        let accept = "application/vnd.github+json";
        Self { method, url, effect, body: None, accept, limit: MAX_JSON_BYTES }
    }

    pub(super) fn get(url: Url) -> Self {
        Self::new(Method::GET, url, Effect::Invisible)
    }

    /// Asks for the first `limit` bytes of a file as they are stored.
    pub(super) fn raw(url: Url, limit: usize) -> Self {
        Self { accept: "application/vnd.github.raw+json", limit, ..Self::get(url) }
    }

    pub(super) fn json(self, body: &impl Serialize) -> Self {
        Self { body: Some(serde_json::to_vec(body).expect("a request is plain data")), ..self }
    }

    /// The error for a request that GitHub may have acted on without telling us.
    pub(super) fn unanswered(&self, message: String) -> ForgeError {
        match self.effect {
            Effect::Create => ForgeError::MaybeApplied(message),
            Effect::Invisible | Effect::Edit => ForgeError::Unavailable(message),
        }
    }

    fn broken(&self, error: &reqwest::Error) -> ForgeError {
        if error.is_builder() {
            let why = "the GitHub token holds a character that no token has, such as a line break";
            return ForgeError::Unauthorized(why.into());
        }
        let mut cause: &dyn std::error::Error = error;
        while let Some(deeper) = cause.source() {
            cause = deeper;
        }
        if error.is_connect() {
            let host = self.url.authority();
            ForgeError::Unavailable(format!("cannot connect to GitHub at {host}: {cause}"))
        } else {
            self.unanswered(format!("GitHub did not answer {self}: {cause}"))
        }
    }

    /// Reads the answer to this request.
    pub(super) fn parse<T: DeserializeOwned>(&self, reply: &Reply) -> Result<T> {
        serde_json::from_slice(&reply.body).map_err(|error| {
            self.unanswered(if reply.body.len() < self.limit {
                format!("GitHub's answer to {self} cannot be read: {error}")
            } else {
                format!("GitHub's answer to {self} is over {} MiB", self.limit >> 20)
            })
        })
    }
}

impl fmt::Display for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.method, self.url.path())
    }
}

pub(super) struct Reply {
    pub(super) status: StatusCode,
    pub(super) headers: HeaderMap,
    pub(super) body: Vec<u8>,
}

impl Reply {
    async fn read(mut response: Response, limit: usize) -> reqwest::Result<Self> {
        let mut body = Vec::new();
        while body.len() < limit
            && let Some(chunk) = response.chunk().await?
        {
            body.extend_from_slice(&chunk);
        }
        body.truncate(limit);
        Ok(Self { status: response.status(), headers: response.headers().clone(), body })
    }

    pub(super) fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// The query that asks for the next page. The rest of the link is left unused, so that no
    /// answer can lead a token to another host.
    pub(super) fn next_page(&self) -> Option<&str> {
        let links = self.header(LINK.as_str())?;
        let next = links.split('<').find(|link| link.contains(r#"rel="next""#))?;
        Some(next.split_once('>')?.0.split_once('?')?.1)
    }
}

#[derive(Debug)]
pub(super) struct Transport {
    client: Client,
    root: BaseUrl,
}

impl Transport {
    pub(super) fn new(settings: &GitHubSettings) -> Result<Self, String> {
        if settings.api_url.url().host_str() == Some("github.com") {
            return Err("names GitHub's pages; its API is at https://api.github.com".into());
        }
        let mut client = Client::builder()
            .user_agent(concat!("nitless/", env!("CARGO_PKG_VERSION")))
            .redirect(redirect::Policy::none());
        if !settings.connect_timeout.is_zero() {
            client = client.connect_timeout(settings.connect_timeout);
        }
        if !settings.request_timeout.is_zero() {
            client = client.timeout(settings.request_timeout);
        }
        Ok(Self {
            client: client.build().map_err(|error| format!("cannot be called: {error:?}"))?,
            root: settings.api_url.clone(),
        })
    }

    pub(super) fn root(&self) -> &BaseUrl {
        &self.root
    }

    /// Sends a request until it succeeds, fails for good, or has been tried three times.
    pub(super) async fn send(
        &self,
        request: &Request,
        bearer: &Secret,
        pace: &dyn Pace,
    ) -> Result<Reply> {
        (|| self.attempt(request, bearer, pace))
            .retry(RETRIES)
            .when(|error| match error {
                ForgeError::RateLimited { wait } => *wait <= LONGEST_WAIT,
                error => matches!(error, ForgeError::Unavailable(_)),
            })
            .adjust(|error, delay| match error {
                ForgeError::RateLimited { wait } => delay.and(Some(*wait)),
                _ => delay,
            })
            .notify(|error, delay| tracing::debug!(%error, ?delay, "trying GitHub again"))
            .await
    }

    async fn attempt(&self, request: &Request, bearer: &Secret, pace: &dyn Pace) -> Result<Reply> {
        if request.effect != Effect::Invisible {
            pace.turn().await?;
        }
        let mut url = request.url.clone();
        for _ in 0..=MAX_REDIRECTS {
            let reply = self
                .exchange(request, url.clone(), bearer)
                .await
                .map_err(|e| request.broken(&e))?;
            if reply.status.is_success() {
                return Ok(reply);
            }
            if !matches!(reply.status.as_u16(), 301 | 302 | 307 | 308) {
                return Err(failure::classify(request, &reply, bearer, Timestamp::now()));
            }
            // Followed here, because an HTTP client would turn a redirected POST into a GET.
            let target = reply.header(LOCATION.as_str()).and_then(|to| url.join(to).ok());
            match target.filter(|target| target.origin() == url.origin()) {
                Some(target) => url = target,
                None => break,
            }
        }
        let message = format!("GitHub redirects {request} in a loop or away from {}", self.root);
        Err(ForgeError::Refused { why: Refusal::Other, message })
    }

    async fn exchange(
        &self,
        request: &Request,
        url: Url,
        bearer: &Secret,
    ) -> reqwest::Result<Reply> {
        let mut call = self
            .client
            .request(request.method.clone(), url)
            .bearer_auth(bearer.expose())
            .header(ACCEPT, request.accept)
            .header("x-github-api-version", API_VERSION);
        if let Some(body) = &request.body {
            call = call.header(CONTENT_TYPE, "application/json").body(body.clone());
        }
        let response = call.send().await?;
        let limit = if response.status().is_success() { request.limit } else { MAX_ERROR_BYTES };
        Reply::read(response, limit).await
    }
}
