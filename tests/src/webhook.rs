//! Webhook deliveries, signed as GitHub signs them.

use axum::http::{HeaderMap, HeaderValue};
use base64::prelude::{BASE64_STANDARD, Engine};
use hmac::{Hmac, KeyInit, Mac};
use serde_json::{Value, json};
use sha2::Sha256;

/// The secret that deliveries are signed with.
pub const SECRET: &str = concat!("webhook", "-", "secret-for-tests");

/// One request from GitHub. A test may change its headers and its body.
#[derive(Debug, Clone)]
pub struct Delivery {
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

impl Delivery {
    /// A delivery of exactly these bytes.
    pub fn signed(event: &str, id: &str, body: impl Into<Vec<u8>>) -> Self {
        let mut headers = HeaderMap::new();
        for (name, value) in [
            ("content-type", "application/json"),
            ("x-github-event", event),
            ("x-github-delivery", id),
        ] {
            headers.insert(name, HeaderValue::from_str(value).expect("a valid header"));
        }
        Self { headers, body: body.into() }.signed_with(SECRET)
    }

    /// Signs the delivery again, with another secret.
    #[must_use]
    pub fn signed_with(mut self, secret: &str) -> Self {
        let mac = Hmac::<Sha256>::new_from_slice(secret.as_bytes()).expect("any key will do");
        let digest = hex::encode(mac.chain_update(&self.body).finalize().into_bytes());
        let signature = format!("sha256={digest}").parse().expect("a valid header");
        self.headers.insert("x-hub-signature-256", signature);
        self
    }

    /// A delivery from a hook whose content type is `form`.
    pub fn form(event: &str, id: &str, payload: &Value) -> Self {
        let mut form = url::form_urlencoded::Serializer::new(String::new());
        let body = form.append_pair("payload", &payload.to_string()).finish();
        let mut delivery = Self::signed(event, id, body);
        let kind = HeaderValue::from_static("application/x-www-form-urlencoded");
        delivery.headers.insert("content-type", kind);
        delivery
    }

    /// The Lambda event that an HTTP API makes of this delivery, with the body in base64.
    pub fn gateway_event(&self) -> Value {
        let text = |value: &HeaderValue| value.to_str().expect("a header is text").to_owned();
        let headers = self.headers.iter().map(|(name, value)| (name.as_str(), text(value)));
        json!({
            "version": "2.0",
            "routeKey": "POST /webhook",
            "rawPath": "/webhook",
            "rawQueryString": "",
            "headers": headers.collect::<Value>(),
            "requestContext": {
                "stage": "$default",
                "timeEpoch": 0,
                "http": {"method": "POST", "path": "/webhook", "protocol": "HTTP/1.1"},
            },
            "body": BASE64_STANDARD.encode(&self.body),
            "isBase64Encoded": true,
        })
    }

    /// Posts the delivery, and returns the status of the answer.
    pub async fn post(&self, url: &str) -> u16 {
        let client = reqwest::Client::builder().no_proxy().build().expect("an HTTP client");
        self.post_with(&client, url).await
    }

    /// Posts the delivery through the test's own client, and returns the status of the answer.
    pub async fn post_with(&self, client: &reqwest::Client, url: &str) -> u16 {
        let request = client.post(url).headers(self.headers.clone()).body(self.body.clone());
        request.send().await.expect("the endpoint answers").status().as_u16()
    }
}

/// The smallest valid `pull_request` payload, with ids that do not fit 32 bits.
pub fn bare_payload(action: &str) -> Value {
    json!({
        "action": action,
        "installation": {"id": 6_000_000_000_u64},
        "repository": {"id": 5_000_000_000_u64, "name": "shop", "owner": {"login": "acme"}},
        "pull_request": {"number": 7, "title": "Café + 100% & more", "user": null},
    })
}
