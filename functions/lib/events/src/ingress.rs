//! Answers a webhook delivery: checks the signature, parses the payload, and queues the event.

use std::sync::Arc;

use http::header::{CONTENT_TYPE, HeaderValue};
use http::{HeaderMap, Response, StatusCode};
use nitless_settings::{Group, Problems, Secret, Sources, declare};
use tracing::field::Empty;
use tracing::{Instrument, error, info, info_span, warn};

use crate::payload::{self, Parsed, PayloadError};
use crate::{About, Event, ForgeKind, PullRef, Queue, QueueError, gitea, github, signature};

/// The largest webhook body that is accepted. GitHub sends nothing over 25 MB.
pub const MAX_WEBHOOK_BYTES: usize = 25 * 1024 * 1024;

/// The most bytes in a webhook's delivery id. A real id is a GUID, but the signature does not cover it, and it reaches
/// the logs and the store.
const MAX_DELIVERY_ID_BYTES: usize = 128;

declare! {
    /// The secrets with which Nitless checks that a webhook comes from the forge.
    pub struct WebhookSettings: "Webhooks" {
        /// The secret that the GitHub App signs its webhooks with. Required to receive them.
        pub secret: Option<Secret> = "GITHUB_WEBHOOK_SECRET";
        /// The secret that Gitea or Forgejo signs its webhooks with. Set it in place of `GITHUB_WEBHOOK_SECRET`.
        pub gitea_secret: Option<Secret> = "GITEA_WEBHOOK_SECRET";
    }
}

impl WebhookSettings {
    /// Reads `GITHUB_WEBHOOK_SECRET`. Records a problem if it is unset, because unsigned webhooks are refused.
    pub fn required_secret(sources: &Sources, problems: &mut Problems) -> Option<Secret> {
        let settings = Self::read(sources, problems);
        problems.require("GITHUB_WEBHOOK_SECRET", settings.secret)
    }

    /// The forge whose webhook secret is set, with that secret. `None` if no secret is set. It is for the Lambda that
    /// receives webhooks, which has no other settings of the forge.
    pub fn sender(sources: &Sources, problems: &mut Problems) -> Option<Sender> {
        let settings = Self::read(sources, problems);
        let mut senders = ForgeKind::all()
            .filter_map(|kind| Some(Sender { kind, secret: settings.secret_of(kind)? }));
        let first = senders.next()?;
        for other in senders {
            let name = other.kind.webhook_format().secret_setting;
            let first_name = first.kind.webhook_format().secret_setting;
            problems
                .add(name, format!("cannot go with {first_name}: a deployment serves one forge"));
        }
        Some(first)
    }

    /// The forge that the settings select, with its webhook secret. Records a problem if the secret is unset.
    pub fn required_sender(sources: &Sources, problems: &mut Problems) -> Option<Sender> {
        let kind = ForgeKind::from_settings(sources);
        let sender = Self::sender(sources, problems).filter(|sender| sender.kind == kind);
        problems.require(kind.webhook_format().secret_setting, sender)
    }

    fn secret_of(&self, kind: ForgeKind) -> Option<Secret> {
        match kind {
            ForgeKind::GitHub => self.secret.clone(),
            ForgeKind::Gitea => self.gitea_secret.clone(),
        }
    }
}

/// The forge that sends webhooks, with the secret that it signs them with.
#[derive(Debug, Clone)]
pub struct Sender {
    kind: ForgeKind,
    secret: Secret,
}

impl Sender {
    /// Describes GitHub as the forge whose webhooks are received. GitHub signs them with `secret`.
    pub fn github(secret: Secret) -> Self {
        Self { kind: ForgeKind::GitHub, secret }
    }

    /// The path that the forge sends its webhooks to.
    pub fn route(&self) -> &'static str {
        self.kind.webhook_route()
    }
}

/// The URL path, headers and payload parser for the webhooks of one kind of forge.
struct WebhookFormat {
    /// The URL path that receives this forge's webhooks. Gitea also sends GitHub's headers, so only the path tells the
    /// two forges apart.
    route: &'static str,
    secret_setting: &'static str,
    delivery_header: &'static str,
    event_header: &'static str,
    signature_header: &'static str,
    signature_prefix: &'static str,
    /// Where the webhook secret is set on the forge, in the words of error messages, such as "the GitHub App".
    secret_owner: &'static str,
    /// Parses a webhook's payload, given the name of the webhook's event and the payload's bytes.
    parse: fn(&str, &[u8]) -> Parsed,
}

impl ForgeKind {
    /// The path that this kind of forge sends its webhooks to.
    pub fn webhook_route(self) -> &'static str {
        self.webhook_format().route
    }

    fn webhook_format(self) -> WebhookFormat {
        match self {
            Self::GitHub => WebhookFormat {
                route: "/webhook",
                secret_setting: "GITHUB_WEBHOOK_SECRET",
                delivery_header: "X-GitHub-Delivery",
                event_header: "X-GitHub-Event",
                signature_header: "X-Hub-Signature-256",
                signature_prefix: "sha256=",
                secret_owner: "the GitHub App",
                parse: github::parse,
            },
            Self::Gitea => WebhookFormat {
                route: "/webhook/gitea",
                secret_setting: "GITEA_WEBHOOK_SECRET",
                delivery_header: "X-Gitea-Delivery",
                event_header: "X-Gitea-Event-Type",
                signature_header: "X-Gitea-Signature",
                signature_prefix: "",
                secret_owner: "the hook",
                parse: gitea::parse,
            },
        }
    }
}

/// The webhook endpoint. It depends on no HTTP framework.
pub struct Ingress {
    sender: Sender,
    queue: Arc<dyn Queue>,
}

/// Why a webhook was not accepted. The text is the HTTP response, which the forge shows in its list of deliveries.
#[derive(Debug, thiserror::Error)]
enum DeliveryError {
    #[error("the body is larger than {MAX_WEBHOOK_BYTES} bytes")]
    TooLarge,
    #[error("{0} is missing: give {1} a webhook secret")]
    Unsigned(&'static str, &'static str),
    #[error("{0} does not match: the webhook secret of {1} is not ours")]
    WronglySigned(&'static str, &'static str),
    #[error("{0} is missing or malformed")]
    Header(&'static str),
    #[error(transparent)]
    Payload(#[from] PayloadError),
    #[error("the event could not be queued: deliver it again")]
    Queue(#[from] QueueError),
}

impl DeliveryError {
    fn status(&self) -> StatusCode {
        match self {
            Self::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            Self::Unsigned(..) | Self::WronglySigned(..) => StatusCode::UNAUTHORIZED,
            Self::Header(_) | Self::Payload(_) => StatusCode::BAD_REQUEST,
            Self::Queue(_) => StatusCode::SERVICE_UNAVAILABLE,
        }
    }
}

impl Ingress {
    /// Creates the webhook endpoint, which accepts only webhooks that `sender` signed, and sends their events to
    /// `queue`.
    pub fn new(sender: Sender, queue: Arc<dyn Queue>) -> Self {
        Self { sender, queue }
    }

    /// Answers a webhook request to the URL `path`, or returns 404 if that does not end in the forge's webhook path.
    pub async fn receive_at(
        &self,
        path: &str,
        headers: &HeaderMap,
        body: &[u8],
    ) -> Response<String> {
        let route = self.sender.route();
        if path.ends_with(route) {
            self.receive(headers, body).await
        } else {
            let why = format!("this deployment's forge sends its webhooks to {route}");
            reply(StatusCode::NOT_FOUND, &why)
        }
    }

    /// Answers one webhook request, given its body exactly as it was sent. GitHub does not retry, so a webhook that
    /// Nitless acts on gets a 2xx only once the queue has its event.
    pub async fn receive(&self, headers: &HeaderMap, body: &[u8]) -> Response<String> {
        let delivery = header(headers, self.sender.kind.webhook_format().delivery_header)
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
                    DeliveryError::Queue(cause) => error!("{:#}", anyhow::Error::new(cause)),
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
    ) -> Result<Option<Event>, DeliveryError> {
        if body.len() > MAX_WEBHOOK_BYTES {
            return Err(DeliveryError::TooLarge);
        }
        let format = self.sender.kind.webhook_format();
        let WebhookFormat { event_header, signature_header, secret_owner, .. } = format;
        let claimed = header(headers, signature_header).filter(|it| !it.is_empty());
        let claimed = claimed.ok_or(DeliveryError::Unsigned(signature_header, secret_owner))?;
        if !signature::is_signed(&self.sender.secret, body, claimed, format.signature_prefix) {
            return Err(DeliveryError::WronglySigned(signature_header, secret_owner));
        }
        let about =
            match header(headers, event_header).ok_or(DeliveryError::Header(event_header))? {
                payload::PROBE_EVENT => payload::probe(body)?,
                name => (format.parse)(name, body)?,
            };
        let Some(about) = about else { return Ok(None) };
        let id = delivery.ok_or(DeliveryError::Header(format.delivery_header))?.to_owned();
        let event = Event { id, push: payload::parse_push(&about, body), about };
        self.queue.send_event(&event).await?;
        Ok(Some(event))
    }
}

/// A signed webhook request that Nitless sends to its own endpoint, as for `nitless rerun`.
pub struct OwnDelivery {
    /// The request's headers, including the signature.
    pub headers: [(&'static str, String); 4],
    pub body: String,
}

impl OwnDelivery {
    /// Builds the signed webhook with which `nitless rerun` asks for another review of a pull request. `id` is the
    /// webhook's delivery id.
    pub fn rerun(sender: &Sender, id: &str, pull: &PullRef) -> Self {
        Self::signed(sender, "pull_request", id, payload::rerun(pull))
    }

    /// Builds a signed `ping` webhook with the delivery id `id`. Our webhook endpoint answers it with 200 if the secret
    /// is right.
    pub fn ping(sender: &Sender, id: &str) -> Self {
        Self::signed(sender, "ping", id, "{}".into())
    }

    /// Builds the signed webhook that starts the `nitless doctor` test with the id `probe`. The webhook endpoint
    /// answers with 202 once the test is queued.
    pub fn probe(sender: &Sender, probe: u64) -> Self {
        let body = serde_json::json!(payload::Probe { nitless_probe: probe }).to_string();
        Self::signed(sender, payload::PROBE_EVENT, &format!("probe {probe}"), body)
    }

    fn signed(sender: &Sender, event: &str, id: &str, body: String) -> Self {
        let format = sender.kind.webhook_format();
        let signature = signature::sign(&sender.secret, body.as_bytes(), format.signature_prefix);
        let headers = [
            ("Content-Type", "application/json".to_owned()),
            (format.event_header, event.to_owned()),
            (format.delivery_header, id.to_owned()),
            (format.signature_header, signature),
        ];
        Self { headers, body }
    }
}

/// The 503 response to every webhook while no secret is set to check its signature. GitHub lists the delivery as
/// failed, so control has it sent again once there is a secret.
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
