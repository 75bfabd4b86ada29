//! HTTP to a model's server, with limits on idle time, total time and size.

mod events;

use std::error::Error;
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use nitless_settings::explain_certificate_error;
use reqwest::header::{CONTENT_TYPE, LOCATION, RETRY_AFTER};
use reqwest::{Client, Method, RequestBuilder, Response, StatusCode, redirect};
use serde::de::DeserializeOwned;
use tokio::time::{Instant, timeout_at};
use url::Url;

pub(crate) use self::events::Events;
use self::events::Framing;
use crate::failure::{self, Billed, Failure, Retry};
use crate::headers::Headers;
use crate::{ModelSettings, endpoint};

const MIB: usize = 1 << 20;
/// The most bytes held in memory for a model's unstreamed reply, one streamed event, or an answer's text.
const MAX_REPLY_BYTES: usize = 8 * MIB;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);
/// A whole reply may take this many times the idle timeout, `AI_TIMEOUT`. By default that is six hours, in which a
/// model that writes one token in two seconds still finishes.
const REPLY_TIMEOUT_FACTOR: u32 = 72;
/// A model may think without output for this many times the idle timeout. By default that is half an hour, in which a
/// model that writes 20 tokens a second fills an output limit of 32,000.
const THINKING_TIMEOUT_FACTOR: u32 = 6;
/// The timeout of a model call when `AI_TIMEOUT` is 0, which means no limit.
const NEVER: Duration = Duration::from_hours(24 * 365);

/// The HTTP client for one model server, with its connection pool, idle timeout and extra headers.
pub(crate) struct Transport {
    client: Client,
    origin: String,
    idle_timeout: Duration,
    headers: Option<Headers>,
}

impl Transport {
    pub(crate) fn new(url: &Url, settings: &ModelSettings) -> Result<Self, Failure> {
        let ModelSettings { idle_timeout, ref headers, .. } = *settings;
        let mut client = Client::builder()
            .user_agent(concat!("nitless/", env!("CARGO_PKG_VERSION")))
            .connect_timeout(CONNECT_TIMEOUT)
            // A redirect would send the code, and perhaps the key, to a host that the operator never named.
            .redirect(redirect::Policy::none());
        if endpoint::is_loopback(url) {
            client = client.no_proxy();
        }
        if url.scheme() != "https" {
            // Loading the system's certificates takes longer than the rest of the start.
            client = client.tls_certs_only([]);
        }
        let client = client.build().map_err(|error| {
            let cause = root_cause(&error);
            let cause = explain_certificate_error(&cause).unwrap_or(cause);
            Failure::rejected(format!("cannot set up HTTPS: {cause}"))
        })?;
        let idle_timeout = if idle_timeout.is_zero() { NEVER } else { idle_timeout.min(NEVER) };
        let origin = url.origin().ascii_serialization();
        Ok(Self { client, origin, idle_timeout, headers: headers.clone() })
    }

    pub(crate) fn request(&self, method: Method, url: Url) -> RequestBuilder {
        self.client.request(method, url)
    }

    /// Sends a request that is not a model call, and so costs nothing, and parses its JSON reply.
    pub(crate) async fn fetch<T: DeserializeOwned>(
        &self,
        request: RequestBuilder,
    ) -> Result<T, Failure> {
        let answer = async {
            let reply = self.send(request, false).await?;
            if !reply.status().is_success() {
                return Err(failure::from_reply(reply).await);
            }
            failure::parse(&reply.body().await?)
        };
        answer.await.map_err(|failure| Failure { billed: Billed::Nothing, ..failure })
    }

    /// Sends a request, adding the `AI_HEADERS` for its URL's host, which may not be the model server's host. A header
    /// that the request already has is kept.
    async fn execute(&self, request: RequestBuilder) -> reqwest::Result<Response> {
        let mut request = request.build()?;
        let more = self.headers.as_ref().map(|all| all.for_url(request.url())).unwrap_or_default();
        for (name, value) in &more {
            request.headers_mut().entry(name).or_insert_with(|| value.clone());
        }
        self.client.execute(request).await
    }

    /// Sends a request to a model's server, and waits for the reply's headers until the idle timeout. With
    /// `may_think_first`, it waits [`THINKING_TIMEOUT_FACTOR`] times as long, as the model may think before they come.
    pub(crate) async fn send(
        &self,
        request: RequestBuilder,
        may_think_first: bool,
    ) -> Result<Reply, Failure> {
        let Self { origin, idle_timeout, .. } = self;
        let wait =
            if may_think_first { *idle_timeout * THINKING_TIMEOUT_FACTOR } else { *idle_timeout };
        let on_timeout = if may_think_first { thought_too_long } else { idle_too_long };
        let response = timeout_at(Instant::now() + wait, self.execute(request))
            .await
            .map_err(|_| on_timeout(*idle_timeout))?
            .map_err(|error| {
                let cause = root_cause(&error);
                let unreachable =
                    |why| format!("cannot reach the model's server at {origin}: {why}");
                match explain_certificate_error(&cause) {
                    Some(explained) => Failure::rejected(unreachable(explained)),
                    None => Failure::transient(unreachable(cause)),
                }
            })?;
        let reply = Reply { response, idle_timeout: *idle_timeout, began_at: Instant::now() };
        if reply.status().is_redirection() {
            let target = reply.header(LOCATION.as_str()).unwrap_or("another address");
            return Err(Failure::rejected(format!(
                "the model's server redirects to {target}, and redirects are not followed; \
                 set AI_BASE_URL to the API's own address"
            )));
        }
        Ok(reply)
    }
}

/// An HTTP response from a model's server, whose headers have arrived and whose body is still to be read.
pub(crate) struct Reply {
    response: Response,
    idle_timeout: Duration,
    began_at: Instant,
}

impl Reply {
    pub(crate) fn status(&self) -> StatusCode {
        self.response.status()
    }

    /// How long the server asks us to wait before trying again.
    pub(crate) fn retry_after(&self) -> Option<Duration> {
        let count = |text: &str, per_second: f64| {
            Duration::try_from_secs_f64(text.parse::<f64>().ok()? / per_second).ok()
        };
        let date =
            |text| httpdate::parse_http_date(text).ok()?.duration_since(SystemTime::now()).ok();
        self.header("retry-after-ms").and_then(|text| count(text, 1000.0)).or_else(|| {
            let text = self.header(RETRY_AFTER.as_str())?;
            count(text, 1.0).or_else(|| date(text))
        })
    }

    pub(crate) async fn body(mut self) -> Result<Vec<u8>, Failure> {
        let mut body = Vec::new();
        let mut deadline = self.deadline();
        while let Some(chunk) = self.chunk(deadline, idle_too_long).await? {
            body.extend_from_slice(&chunk);
            check_size(body.len())?;
            // Some gateways send blank lines to keep the connection open.
            if !chunk.trim_ascii().is_empty() {
                deadline = self.deadline();
            }
        }
        Ok(body)
    }

    /// Turns the reply into a stream of events, or gives it back if it is not a stream.
    pub(crate) fn into_events(self) -> Result<Events, Self> {
        match Framing::of(self.header(CONTENT_TYPE.as_str()).unwrap_or_default()) {
            Some(framing) => Ok(Events::new(self, framing)),
            None => Err(self),
        }
    }

    pub(crate) fn header(&self, name: &str) -> Option<&str> {
        self.response.headers().get(name)?.to_str().ok()
    }

    fn deadline(&self) -> Instant {
        Instant::now() + self.idle_timeout
    }

    /// The next chunk of the reply's body, or `None` at its end. If `deadline` passes, it fails with the result of
    /// `on_timeout`, which is given the idle timeout.
    async fn chunk(
        &mut self,
        deadline: Instant,
        on_timeout: fn(Duration) -> Failure,
    ) -> Result<Option<Bytes>, Failure> {
        let longest = self.idle_timeout * REPLY_TIMEOUT_FACTOR;
        if self.began_at.elapsed() > longest {
            let message = format!(
                "the model's reply had not ended after {longest:?}, which is \
                 {REPLY_TIMEOUT_FACTOR} times AI_TIMEOUT"
            );
            return Err(Failure { billed: Billed::OutputLimit, ..Failure::rejected(message) });
        }
        // `timeout_at` does not stop a read that is ready at once, and in a flood of keep-alives every read is.
        if Instant::now() > deadline {
            return Err(on_timeout(self.idle_timeout));
        }
        let chunk = timeout_at(deadline, self.response.chunk()).await;
        chunk.map_err(|_| on_timeout(self.idle_timeout))?.map_err(|error| {
            Failure::interrupted(format!(
                "the connection was lost during the model's reply: {}",
                root_cause(&error)
            ))
        })
    }
}

/// Fails if a model's reply of this many bytes is too large to hold in memory.
pub(crate) fn check_size(bytes: usize) -> Result<(), Failure> {
    check_size_within(bytes, MAX_REPLY_BYTES)
}

fn check_size_within(bytes: usize, limit: usize) -> Result<(), Failure> {
    if bytes > limit {
        let limit = limit / MIB;
        return Err(Failure::rejected(format!("the model's reply is larger than {limit} MiB")));
    }
    Ok(())
}

fn idle_too_long(idle_timeout: Duration) -> Failure {
    Failure::interrupted(format!(
        "the model's server sent nothing for {idle_timeout:?} (AI_TIMEOUT)"
    ))
}

/// The failure for a model that thought for too long. The call is not retried, because each try could take as long and
/// cost its whole output limit.
fn thought_too_long(idle_timeout: Duration) -> Failure {
    let message = format!(
        "the model wrote nothing for {:?}, which is {THINKING_TIMEOUT_FACTOR} times AI_TIMEOUT; raise \
         that, or lower AI_REASONING_EFFORT",
        idle_timeout * THINKING_TIMEOUT_FACTOR
    );
    Failure { retry: Retry::Never, billed: Billed::OutputLimit, ..Failure::transient(message) }
}

/// The innermost cause of an error. It says what happened, and leaves out the URL with its query.
fn root_cause(error: &reqwest::Error) -> String {
    let causes = std::iter::successors(error.source(), |&cause| cause.source());
    causes.last().map_or("the request failed".to_owned(), ToString::to_string)
}
