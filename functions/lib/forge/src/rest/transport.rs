//! Sends one request to a forge: paced, bounded, kept on its host, and repeated where that is safe.

use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use jiff::Timestamp;
use nitless_settings::{BaseUrl, Secret, explain_certificate_error};
use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderMap, LINK, LOCATION};
use reqwest::{Client, Method, RequestBuilder, Response, StatusCode, redirect};
use serde::Serialize;
use serde::de::DeserializeOwned;
use url::Url;

use super::error_reply;
use crate::github::GitHubSettings;
use crate::{ForgeError, Pace, Refusal, Result, WriteKind};

const API_VERSION: &str = "2022-11-28";
const MAX_JSON_BYTES: usize = 64 << 20;
const MAX_ERROR_BYTES: usize = 64 << 10;
const MAX_REDIRECTS: usize = 5;
const DOWNLOAD_TIMEOUT: Duration = Duration::from_mins(2);

/// The longest time that a request waits for a rate limit to end. If the forge asks for longer, the request fails,
/// because Lambda bills for waiting.
const LONGEST_WAIT: Duration = Duration::from_secs(5);

const RETRIES: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(200))
    .with_factor(3.0)
    .with_max_times(2)
    .with_jitter();

/// What a request does on the forge. That decides whether it waits for a [`Pace`], and whether it may be repeated.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Effect {
    /// The request only reads, or has no effect that people see (as when it makes a token). It may be repeated.
    Invisible,
    /// The request is a write that is safe to repeat, such as editing a comment.
    Edit,
    /// The request creates something new each time, such as a check run.
    Create,
    /// The request creates a new comment, reply or review each time.
    Post,
}

/// The hosts to which a forge's download link is allowed to lead.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Site {
    GitHub,
    /// A download link from the forge is allowed to lead to GitHub, or to the outside storage where GitHub keeps CI
    /// artifacts.
    Storage,
}

#[derive(Debug, derive_more::Display)]
#[display("{method} {}", url.path())]
pub(crate) struct Request {
    method: Method,
    url: Url,
    effect: Effect,
    body: Option<Vec<u8>>,
    accept: &'static str,
    /// The most bytes of the response's body that are read.
    limit: usize,
    /// Whether a 302 redirect counts as success, because the caller wants its link.
    wants_link: bool,
}

impl Request {
    pub(crate) fn new(method: Method, url: Url, effect: Effect) -> Self {
        let accept = "application/vnd.github+json";
        Self { method, url, effect, body: None, accept, limit: MAX_JSON_BYTES, wants_link: false }
    }

    pub(crate) fn get(url: Url) -> Self {
        Self::new(Method::GET, url, Effect::Invisible)
    }

    /// Asks for the first `limit` bytes of a file as they are stored.
    pub(crate) fn raw(url: Url, limit: usize) -> Self {
        Self { accept: "application/vnd.github.raw+json", limit, ..Self::get(url) }
    }

    /// Builds a POST to GitHub's website, not to its API. It asks for plain JSON, because the website accepts none of
    /// the API's media types.
    pub(crate) fn to_page(url: Url) -> Self {
        Self { accept: "application/json", ..Self::new(Method::POST, url, Effect::Invisible) }
    }

    /// A request to an endpoint that answers with a redirect to a download.
    pub(crate) fn redirect(url: Url) -> Self {
        Self { wants_link: true, limit: 0, ..Self::get(url) }
    }

    pub(crate) fn json(self, body: &impl Serialize) -> Self {
        Self { body: Some(serde_json::to_vec(body).expect("a request is plain data")), ..self }
    }

    /// The error for a request that got no usable answer, so that the forge may have acted on it. It is `MaybeApplied`
    /// if the request creates something, and otherwise `Unavailable`.
    pub(crate) fn unanswered(&self, message: String) -> ForgeError {
        match self.effect {
            Effect::Create | Effect::Post => ForgeError::MaybeApplied(message),
            Effect::Invisible | Effect::Edit => ForgeError::Unavailable(message),
        }
    }

    fn transport_error(&self, forge: &str, error: &reqwest::Error) -> ForgeError {
        if error.is_builder() {
            let why = format!(
                "the {forge} token contains an invalid character, such as a line break; set it again"
            );
            return ForgeError::Unauthorized(why);
        }
        let cause = root_cause(error);
        if error.is_connect() {
            connection_error(
                &format!("cannot connect to {forge} at {}", self.url.authority()),
                &cause,
            )
        } else {
            self.unanswered(format!("{forge} did not answer {self}: {cause}"))
        }
    }

    /// Parses the JSON of the reply to this request.
    pub(crate) fn parse<T: DeserializeOwned>(&self, reply: &Reply) -> Result<T> {
        let forge = reply.forge;
        serde_json::from_slice(&reply.body).map_err(|error| {
            self.unanswered(if reply.body.len() < self.limit {
                format!("{forge}'s answer to {self} cannot be read: {error}")
            } else {
                format!("{forge}'s answer to {self} is over {} MiB", self.limit >> 20)
            })
        })
    }
}

pub(crate) struct Reply {
    /// The name of the forge that replied.
    pub(crate) forge: &'static str,
    pub(crate) status: StatusCode,
    pub(crate) headers: HeaderMap,
    pub(crate) body: Vec<u8>,
}

impl Reply {
    pub(crate) async fn read(
        forge: &'static str,
        mut response: Response,
        limit: usize,
    ) -> reqwest::Result<Self> {
        let mut body = Vec::new();
        while body.len() < limit
            && let Some(chunk) = response.chunk().await?
        {
            body.extend_from_slice(&chunk);
        }
        body.truncate(limit);
        Ok(Self { forge, status: response.status(), headers: response.headers().clone(), body })
    }

    pub(crate) fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// The query string of the `next` link in the reply's `Link` header. The rest of the link is not used, so that no
    /// reply can make us send a token to another host.
    pub(crate) fn next_page(&self) -> Option<&str> {
        let links = self.header(LINK.as_str())?;
        let next = links.split('<').find(|link| link.contains(r#"rel="next""#))?;
        Some(next.split_once('>')?.0.split_once('?')?.1)
    }
}

#[derive(Debug)]
pub(crate) struct Transport {
    /// The forge's name in error messages.
    forge: &'static str,
    client: Client,
    pub(crate) root: BaseUrl,
}

impl Transport {
    pub(crate) fn new(
        forge: &'static str,
        root: BaseUrl,
        settings: &GitHubSettings,
    ) -> Result<Self, String> {
        let mut client = Client::builder()
            .user_agent(concat!("nitless/", env!("CARGO_PKG_VERSION")))
            .redirect(redirect::Policy::none());
        if !settings.connect_timeout.is_zero() {
            client = client.connect_timeout(settings.connect_timeout);
        }
        if !settings.request_timeout.is_zero() {
            client = client.timeout(settings.request_timeout);
        }
        let client = client.build().map_err(|error| {
            let cause = root_cause(&error);
            format!("cannot be called: {}", explain_certificate_error(&cause).unwrap_or(cause))
        })?;
        Ok(Self { forge, client, root })
    }

    /// Sends a request, with the token `bearer` if any. A write waits for `pace` first. It tries up to three times if
    /// the forge is unavailable or asks for a short wait, but never repeats a create that may have worked.
    pub(crate) async fn send(
        &self,
        request: &Request,
        bearer: Option<&Secret>,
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
            .notify(|error, delay| tracing::debug!(%error, ?delay, "trying the forge again"))
            .await
    }

    async fn attempt(
        &self,
        request: &Request,
        bearer: Option<&Secret>,
        pace: &dyn Pace,
    ) -> Result<Reply> {
        match request.effect {
            Effect::Invisible => {}
            Effect::Edit | Effect::Create => pace.turn(WriteKind::Other).await?,
            Effect::Post => pace.turn(WriteKind::Post).await?,
        }
        let forge = self.forge;
        let mut url = request.url.clone();
        for _ in 0..=MAX_REDIRECTS {
            let reply = self
                .exchange(request, url.clone(), bearer)
                .await
                .map_err(|e| request.transport_error(forge, &e))?;
            if reply.status.is_success() || request.wants_link && reply.status == StatusCode::FOUND
            {
                return Ok(reply);
            }
            if !matches!(reply.status.as_u16(), 301 | 302 | 307 | 308) {
                return Err(error_reply::classify(request, &reply, bearer, Timestamp::now()));
            }
            // Followed here, because an HTTP client would turn a redirected POST into a GET.
            let target = reply.header(LOCATION.as_str()).and_then(|to| url.join(to).ok());
            match target.filter(|target| target.origin() == url.origin()) {
                Some(target) => url = target,
                None => break,
            }
        }
        let message = format!(
            "{forge} redirects {request} in a loop, or to a server other than {}; check the URL in the settings",
            self.root
        );
        Err(ForgeError::Refused { why: Refusal::Other, message })
    }

    /// Starts the download that a reply redirects to, if `site` allows that host. The link has its own credential, so
    /// ours is not sent.
    pub(crate) async fn download(
        &self,
        request: &Request,
        reply: &Reply,
        site: Site,
    ) -> Result<Response> {
        let link = reply.header(LOCATION.as_str()).and_then(|to| request.url.join(to).ok());
        let Some(link) = link.filter(|link| {
            is_download_site(self.root.url(), link) || site == Site::Storage && is_storage(link)
        }) else {
            let message =
                format!("{} redirects {request} to an address that is not allowed", self.forge);
            return Err(ForgeError::Refused { why: Refusal::Other, message });
        };
        Self::start(link.authority(), self.client.get(link.clone())).await
    }

    /// Starts a download that the forge's API serves without a redirect, and so needs our token.
    pub(crate) async fn stream(&self, url: Url, bearer: &Secret) -> Result<Response> {
        Self::start(self.forge, self.client.get(url).bearer_auth(bearer.expose())).await
    }

    async fn start(host: &str, download: RequestBuilder) -> Result<Response> {
        let sent = download.timeout(DOWNLOAD_TIMEOUT).send().await;
        let response = sent.map_err(|error| {
            connection_error(&format!("{host} did not answer"), &root_cause(&error.without_url()))
        })?;
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        let message = format!("{host} answered the download with {status}");
        if status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS {
            return Err(ForgeError::Unavailable(message));
        }
        Err(ForgeError::NotFound(message))
    }

    async fn exchange(
        &self,
        request: &Request,
        url: Url,
        bearer: Option<&Secret>,
    ) -> reqwest::Result<Reply> {
        let mut call = self
            .client
            .request(request.method.clone(), url)
            .header(ACCEPT, request.accept)
            .header("x-github-api-version", API_VERSION);
        if let Some(bearer) = bearer {
            call = call.bearer_auth(bearer.expose());
        }
        if let Some(body) = &request.body {
            call = call.header(CONTENT_TYPE, "application/json").body(body.clone());
        }
        let response = call.send().await?;
        let limit = if response.status().is_success() { request.limit } else { MAX_ERROR_BYTES };
        Reply::read(self.forge, response, limit).await
    }
}

/// The error for a request to the forge that got no answer, and is safe to repeat. `what` starts the message, as in
/// "HOST did not answer", and `cause` is the network's error.
fn connection_error(what: &str, cause: &str) -> ForgeError {
    match explain_certificate_error(cause) {
        Some(explained) => ForgeError::UntrustedCertificate(format!("{what}: {explained}")),
        None => ForgeError::Unavailable(format!("{what}: {cause}")),
    }
}

/// The message of an error's innermost cause.
pub(crate) fn root_cause(mut error: &dyn std::error::Error) -> String {
    while let Some(deeper) = error.source() {
        error = deeper;
    }
    error.to_string()
}

/// Whether a link leads to the configured GitHub, or to its `codeload` host, which serves repository archives.
fn is_download_site(api: &Url, link: &Url) -> bool {
    let site = api.host_str().map(|host| host.strip_prefix("api.").unwrap_or(host));
    let is_codeload = link.host_str().and_then(|host| host.strip_prefix("codeload.")) == site;
    link.origin() == api.origin()
        || is_codeload && (link.scheme(), link.port()) == (api.scheme(), api.port())
}

/// Whether a link may be artifact storage: HTTPS, to a host with a name. No list of hosts is possible, because
/// a cloud's hosts change, and on Enterprise Server the owner chooses them.
fn is_storage(link: &Url) -> bool {
    link.scheme() == "https" && link.domain().is_some_and(|name| name.contains('.'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_download_comes_only_from_the_named_github() {
        for (api, link, is_allowed) in [
            ("https://api.github.com", "https://codeload.github.com/a", true),
            ("https://git.example/api/v3", "https://codeload.git.example/a", true),
            ("https://git.example/api/v3", "https://git.example/_codeload/a", true),
            ("https://git.example/api/v3", "https://codeload.github.com/a", false),
            ("https://api.github.com", "http://codeload.github.com/a", false),
            ("https://api.github.com", "https://codeload.github.com.example/a", false),
        ] {
            assert_eq!(
                is_download_site(&api.parse().unwrap(), &link.parse().unwrap()),
                is_allowed,
                "{link}"
            );
        }
    }

    #[test]
    fn an_artifact_comes_only_over_tls_from_a_named_host() {
        let links = [
            "https://a.blob.core.windows.net/b",
            "http://a.example/b",
            "https://192.0.2.1/b",
            "https://localhost/b",
        ];
        assert_eq!(
            links.map(|link| is_storage(&link.parse().unwrap())),
            [true, false, false, false]
        );
    }
}
