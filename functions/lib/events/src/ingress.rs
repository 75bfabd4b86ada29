//! Answers a webhook delivery: check the signature, reduce the payload, enqueue.

use std::sync::Arc;

use http::header::{CONTENT_TYPE, HeaderValue};
use http::{HeaderMap, Response, StatusCode};
use nitless_settings::{Group, Problems, Secret, Sources, declare};
use tracing::field::Empty;
use tracing::{Instrument, error, info, info_span, warn};

use crate::payload::{self, PayloadError};
use crate::{About, Event, PullRef, Queue, QueueError, signature};

/// The largest body that is read. GitHub sends nothing over 25 MB.
pub const MAX_WEBHOOK_BYTES: usize = 25 * 1024 * 1024;

/// A delivery id is a GUID. The signature does not cover it, and it reaches the logs and the store.
const MAX_DELIVERY_ID_BYTES: usize = 128;

declare! {
    /// What it takes to receive webhooks.
    pub struct WebhookSettings: "Webhooks" {
        /// The secret that the GitHub App signs its webhooks with. Required to receive them.
        pub secret: Option<Secret> = "GITHUB_WEBHOOK_SECRET";
    }
}

impl WebhookSettings {
    /// Reads the secret, and records its absence: unsigned webhooks are never accepted.
    pub fn required_secret(sources: &Sources, problems: &mut Problems) -> Option<Secret> {
        let settings = Self::read(sources, problems);
        problems.require("GITHUB_WEBHOOK_SECRET", settings.secret)
    }
}

/// The webhook endpoint, apart from any HTTP framework.
pub struct Ingress {
    secret: Secret,
    queue: Arc<dyn Queue>,
}

/// Why a delivery failed. The text is the reply, which GitHub shows among the App's deliveries.
#[derive(Debug, thiserror::Error)]
enum Failure {
    #[error("the body is larger than {MAX_WEBHOOK_BYTES} bytes")]
    TooLarge,
    #[error("X-Hub-Signature-256 is missing: give the GitHub App a webhook secret")]
    Unsigned,
    #[error("X-Hub-Signature-256 does not match: the App's webhook secret is not ours")]
    WronglySigned,
    #[error("{0} is missing or malformed")]
    Header(&'static str),
    #[error(transparent)]
    Payload(#[from] PayloadError),
    #[error("the event could not be queued: deliver it again")]
    Queue(#[from] QueueError),
}

impl Failure {
    fn status(&self) -> StatusCode {
        match self {
            Self::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            Self::Unsigned | Self::WronglySigned => StatusCode::UNAUTHORIZED,
            Self::Header(_) | Self::Payload(_) => StatusCode::BAD_REQUEST,
            Self::Queue(_) => StatusCode::SERVICE_UNAVAILABLE,
        }
    }
}

impl Ingress {
    /// An endpoint that trusts what `secret` signed, and sends it to `queue`.
    pub fn new(secret: Secret, queue: Arc<dyn Queue>) -> Self {
        Self { secret, queue }
    }

    /// Answers one delivery, given its body exactly as it was sent. GitHub does not retry, so an
    /// event that matters gets a 2xx only once the queue has it.
    pub async fn receive(&self, headers: &HeaderMap, body: &[u8]) -> Response<String> {
        let delivery = header(headers, "X-GitHub-Delivery")
            .filter(|id| (1..=MAX_DELIVERY_ID_BYTES).contains(&id.len()));
        let span = info_span!("webhook", delivery, repository = Empty, pull_request = Empty);
        let outcome = self.enqueue(delivery, headers, body).instrument(span.clone()).await;
        let _entered = span.enter();
        match outcome {
            Ok(Some(event)) => {
                if let About::Pull { pull, .. } = &event.about {
                    span.record("repository", pull.repository())
                        .record("pull_request", pull.number);
                }
                info!("queued");
                reply(StatusCode::ACCEPTED, "queued")
            }
            Ok(None) => reply(StatusCode::OK, "ignored"),
            Err(failure) => {
                let response = reply(failure.status(), &failure.to_string());
                match failure {
                    Failure::Queue(cause) => error!("{:#}", anyhow::Error::new(cause)),
                    refusal => warn!("{refusal}"),
                }
                response
            }
        }
    }

    async fn enqueue(
        &self,
        delivery: Option<&str>,
        headers: &HeaderMap,
        body: &[u8],
    ) -> Result<Option<Event>, Failure> {
        if body.len() > MAX_WEBHOOK_BYTES {
            return Err(Failure::TooLarge);
        }
        let signature = header(headers, "X-Hub-Signature-256").ok_or(Failure::Unsigned)?;
        if !signature::is_signed(&self.secret, body, signature) {
            return Err(Failure::WronglySigned);
        }
        let name = header(headers, "X-GitHub-Event").ok_or(Failure::Header("X-GitHub-Event"))?;
        let Some(about) = payload::reduce(name, body)? else {
            return Ok(None);
        };
        let id = delivery.ok_or(Failure::Header("X-GitHub-Delivery"))?.to_owned();
        let event = Event { id, about };
        self.queue.send_event(&event).await?;
        Ok(Some(event))
    }
}

/// A webhook that Nitless sends to itself.
pub struct OwnDelivery {
    /// Its headers, the signature among them.
    pub headers: [(&'static str, String); 4],
    /// What is signed.
    pub body: String,
}

impl OwnDelivery {
    /// Asks for a pull request to be reviewed again.
    pub fn rerun(secret: &Secret, id: &str, pull: &PullRef) -> Self {
        Self::signed(secret, "pull_request", id, payload::rerun(pull))
    }

    /// Asks for nothing, and is answered with 200 if the secret is right.
    pub fn ping(secret: &Secret, id: &str) -> Self {
        Self::signed(secret, "ping", id, "{}".into())
    }

    fn signed(secret: &Secret, event: &str, id: &str, body: String) -> Self {
        let headers = [
            ("Content-Type", "application/json".to_owned()),
            ("X-GitHub-Event", event.to_owned()),
            ("X-GitHub-Delivery", id.to_owned()),
            ("X-Hub-Signature-256", signature::sign(secret, body.as_bytes())),
        ];
        Self { headers, body }
    }
}

/// The answer to every delivery while there is no secret to check it with. GitHub lists it as
/// failed, so it is sent again once there is one.
pub fn unavailable(why: &str) -> Response<String> {
    warn!("{why}");
    reply(StatusCode::SERVICE_UNAVAILABLE, why)
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

fn reply(status: StatusCode, text: &str) -> Response<String> {
    let mut response = Response::new(format!("{text}\n"));
    *response.status_mut() = status;
    let plain = HeaderValue::from_static("text/plain; charset=utf-8");
    response.headers_mut().insert(CONTENT_TYPE, plain);
    response
}
