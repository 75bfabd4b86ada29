//! HTTP to a model's server, with bounds on silence and on size.

use std::error::Error;
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use reqwest::header::{CONTENT_TYPE, LOCATION, RETRY_AFTER};
use reqwest::{Client, Method, RequestBuilder, Response, StatusCode, redirect};
use tokio::time::{Instant, timeout_at};
use url::Url;

use crate::failure::Failure;
use crate::provider::Endpoint;

const MIB: usize = 1 << 20;
/// The most that is held in memory: a plain reply, one event, or the text of an answer.
const LARGEST_REPLY: usize = 8 * MIB;
/// The most that is read of a stream, which wraps each token in some 300 bytes.
const LARGEST_STREAM: usize = 256 * MIB;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);
/// Stands in for no timeout.
const NEVER: Duration = Duration::from_hours(24 * 365);

/// The connection pool for one server.
pub(crate) struct Transport {
    client: Client,
    origin: String,
    silence: Duration,
}

impl Transport {
    pub(crate) fn new(endpoint: &Endpoint, silence: Duration) -> Result<Self, Failure> {
        let mut client = Client::builder()
            .user_agent(concat!("nitless/", env!("CARGO_PKG_VERSION")))
            .connect_timeout(CONNECT_TIMEOUT)
            // A redirect would take the code, and perhaps the key, where the operator never said.
            .redirect(redirect::Policy::none());
        if endpoint.is_loopback() {
            client = client.no_proxy();
        }
        if !endpoint.is_encrypted() {
            // Loading the system's certificates takes longer than the rest of the start.
            client = client.tls_certs_only([]);
        }
        let client = client.build().map_err(|error| {
            Failure::rejected(format!("cannot set up HTTPS: {}", root_cause(&error)))
        })?;
        let silence = if silence.is_zero() { NEVER } else { silence };
        Ok(Self { client, origin: endpoint.origin(), silence })
    }

    pub(crate) fn request(&self, method: Method, url: Url) -> RequestBuilder {
        self.client.request(method, url)
    }

    /// Sends a request, and waits for the head of its reply.
    pub(crate) async fn send(&self, request: RequestBuilder) -> Result<Reply, Failure> {
        let Self { origin, silence, .. } = self;
        let response = timeout_at(Instant::now() + *silence, request.send())
            .await
            .map_err(|_| silent(*silence))?
            .map_err(|error| {
                let cause = root_cause(&error);
                Failure::transient(format!("cannot reach the model's server at {origin}: {cause}"))
            })?;
        let reply = Reply { response, silence: *silence };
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

/// A reply whose body is still to be read.
pub(crate) struct Reply {
    response: Response,
    silence: Duration,
}

impl Reply {
    pub(crate) fn status(&self) -> StatusCode {
        self.response.status()
    }

    pub(crate) fn is_event_stream(&self) -> bool {
        self.header(CONTENT_TYPE.as_str())
            .is_some_and(|value| value.to_lowercase().starts_with("text/event-stream"))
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

    /// Reads the whole body.
    pub(crate) async fn body(mut self) -> Result<Vec<u8>, Failure> {
        let mut body = Vec::new();
        let mut deadline = self.deadline();
        while let Some(chunk) = self.chunk(deadline).await? {
            body.extend_from_slice(&chunk);
            check_size(body.len())?;
            // Some gateways send blank lines to keep the connection open.
            if !chunk.trim_ascii().is_empty() {
                deadline = self.deadline();
            }
        }
        Ok(body)
    }

    /// Reads the body as server-sent events.
    pub(crate) fn events(self) -> Events {
        Events { reply: self, unread: Bytes::new(), received: 0 }
    }

    fn header(&self, name: &str) -> Option<&str> {
        self.response.headers().get(name)?.to_str().ok()
    }

    fn deadline(&self) -> Instant {
        Instant::now() + self.silence
    }

    async fn chunk(&mut self, deadline: Instant) -> Result<Option<Bytes>, Failure> {
        let chunk = timeout_at(deadline, self.response.chunk()).await;
        chunk.map_err(|_| silent(self.silence))?.map_err(|error| {
            Failure::transient(format!("the model's reply broke off: {}", root_cause(&error)))
        })
    }
}

/// The data of server-sent events.
///
/// This is not `eventsource-stream`, which takes quadratic time on a long line or a burst of short
/// ones, and panics on a byte order mark.
pub(crate) struct Events {
    reply: Reply,
    unread: Bytes,
    received: usize,
}

impl Events {
    /// The next event's data. Comments only keep a connection open, so they count as silence.
    pub(crate) async fn next(&mut self) -> Result<Option<Vec<u8>>, Failure> {
        let deadline = self.reply.deadline();
        let mut data = Vec::new();
        while let Some(line) = self.line(deadline).await? {
            let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line).trim_ascii();
            if let Some(value) = line.strip_prefix(b"data:") {
                data.extend_from_slice(value.trim_ascii_start());
                check_size(data.len())?;
            } else if line.is_empty() && !data.is_empty() {
                break;
            }
        }
        Ok(Some(data).filter(|data| !data.is_empty()))
    }

    async fn line(&mut self, deadline: Instant) -> Result<Option<Vec<u8>>, Failure> {
        let mut line = Vec::new();
        loop {
            let end = self.unread.iter().position(|&byte| byte == b'\n');
            line.extend_from_slice(&self.unread.split_to(end.map_or(self.unread.len(), |n| n + 1)));
            check_size(line.len())?;
            if end.is_some() {
                return Ok(Some(line));
            }
            let Some(chunk) = self.reply.chunk(deadline).await? else {
                return Ok(Some(line).filter(|line| !line.is_empty()));
            };
            self.received += chunk.len();
            check(self.received, LARGEST_STREAM)?;
            self.unread = chunk;
        }
    }
}

/// Refuses a reply that has outgrown what we hold in memory.
pub(crate) fn check_size(bytes: usize) -> Result<(), Failure> {
    check(bytes, LARGEST_REPLY)
}

fn check(bytes: usize, limit: usize) -> Result<(), Failure> {
    if bytes > limit {
        let limit = limit / MIB;
        return Err(Failure::rejected(format!("the model's reply is larger than {limit} MiB")));
    }
    Ok(())
}

fn silent(silence: Duration) -> Failure {
    Failure::transient(format!("the model's server stayed silent for {silence:?} (AI_TIMEOUT)"))
}

/// The innermost error says what happened, and leaves out the URL with its query.
fn root_cause(error: &reqwest::Error) -> String {
    let causes = std::iter::successors(error.source(), |&cause| cause.source());
    causes.last().map_or("the request failed".to_owned(), ToString::to_string)
}
