//! Signed deliveries, which a test hands to Nitless itself: late, twice or never.

use hmac::{Hmac, KeyInit, Mac};
use serde_json::{Value, json};
use sha2::Sha256;

use super::shapes::merge;
use super::world::Scene;
use super::{INSTALLATION_ID, WEBHOOK_SECRET};

/// One delivery.
#[derive(Debug, Clone)]
pub struct Webhook {
    /// The event's name, such as `pull_request`.
    pub event: &'static str,
    /// Its GUID, which a redelivery keeps.
    pub delivery: String,
    /// The payload.
    pub body: String,
    /// `sha256=` and the payload's HMAC under [`WEBHOOK_SECRET`].
    pub signature: String,
}

impl Webhook {
    /// The headers that GitHub sends it with.
    pub fn headers(&self) -> [(&'static str, &str); 4] {
        [
            ("content-type", "application/json"),
            ("x-github-event", self.event),
            ("x-github-delivery", &self.delivery),
            ("x-hub-signature-256", &self.signature),
        ]
    }

    /// Posts it, and gives the status of the answer.
    pub async fn post(&self, url: &str) -> u16 {
        let client = reqwest::Client::builder().no_proxy().build().expect("an HTTP client");
        let request = client.post(url).body(self.body.clone());
        let request = self.headers().into_iter().fold(request, |all, (k, v)| all.header(k, v));
        request.send().await.expect("the webhook is answered").status().as_u16()
    }
}

impl Scene<'_> {
    pub(super) fn webhook(&mut self, event: &'static str, sender: &str, fields: Value) -> Webhook {
        let context = json!({
            "repository": self.repository(),
            "installation": {"id": INSTALLATION_ID, "node_id": ""},
            "sender": self.site.user(sender),
        });
        let body = merge(fields, context).to_string();
        let mac = Hmac::<Sha256>::new_from_slice(WEBHOOK_SECRET.as_bytes()).expect("any length");
        let signature = hex::encode(mac.chain_update(&body).finalize().into_bytes());
        Webhook {
            event,
            delivery: format!("00000000-0000-4000-8000-{:012x}", self.ids.next()),
            body,
            signature: format!("sha256={signature}"),
        }
    }
}
