//! Sends a running service a webhook of our own.

use std::time::Duration;

use nitless_events::{OwnDelivery, PullRef, Sender};
use reqwest::{Client, StatusCode, redirect};
use url::Url;
use uuid::Uuid;

const TIMEOUT: Duration = Duration::from_secs(30);

pub(crate) struct Endpoint {
    client: Client,
    url: Url,
    sender: Sender,
}

impl Endpoint {
    pub(crate) fn new(url: Url, sender: Sender) -> reqwest::Result<Self> {
        let client = Client::builder()
            .user_agent("nitless")
            .timeout(TIMEOUT)
            .redirect(redirect::Policy::none())
            .build()?;
        Ok(Self { client, url, sender })
    }

    /// The webhook URL of the Nitless service at the URL `service`, which may already end in `/webhook`.
    pub(crate) fn url_for(mut service: Url) -> Url {
        let root = service.path().trim_end_matches('/').trim_end_matches("/webhook").to_owned();
        service.set_path(&format!("{root}/webhook"));
        service
    }

    pub(crate) async fn rerun(&self, pull: &PullRef) -> reqwest::Result<StatusCode> {
        self.send(OwnDelivery::rerun(&self.sender, &Uuid::new_v4().to_string(), pull)).await
    }

    pub(crate) async fn ping(&self) -> reqwest::Result<StatusCode> {
        self.send(OwnDelivery::ping(&self.sender, &Uuid::new_v4().to_string())).await
    }

    pub(crate) async fn probe(&self, id: u64) -> reqwest::Result<StatusCode> {
        self.send(OwnDelivery::probe(&self.sender, id)).await
    }

    async fn send(
        &self,
        OwnDelivery { headers, body }: OwnDelivery,
    ) -> reqwest::Result<StatusCode> {
        let request = self.client.post(self.url.clone()).body(body);
        let request =
            headers.into_iter().fold(request, |all, (name, value)| all.header(name, value));
        Ok(request.send().await?.status())
    }
}
