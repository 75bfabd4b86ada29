//! Calls Gitea's endpoints with one token.

use std::sync::Arc;

use nitless_settings::Secret;
use reqwest::Method;
use serde::Serialize;
use serde::de::DeserializeOwned;
use url::Url;

use super::Gitea;
use super::wire::User;
use crate::rest::{Effect, Reply, Request};
use crate::{ForgeError, Login, Pace, Result};

const MAX_PAGES: usize = 400;

#[derive(Clone)]
pub(super) struct Api {
    pub(super) gitea: Gitea,
    pub(super) token: Secret,
    pub(super) pace: Arc<dyn Pace>,
}

impl Api {
    /// The URL of a Gitea API endpoint. Each of `parts` is escaped and becomes one path segment.
    pub(super) fn url<'a>(&self, parts: impl IntoIterator<Item = &'a str>) -> Url {
        self.gitea.transport.root.join(parts)
    }

    pub(super) async fn send(&self, request: &Request) -> Result<Reply> {
        self.gitea.transport.send(request, Some(&self.token), &*self.pace).await
    }

    pub(super) async fn get<T: DeserializeOwned>(&self, url: Url) -> Result<T> {
        let request = Request::get(url);
        request.parse(&self.send(&request).await?)
    }

    /// Sends a request that creates something, and parses the result.
    pub(super) async fn create<T: DeserializeOwned>(
        &self,
        url: Url,
        body: impl Serialize,
    ) -> Result<T> {
        let request = Request::new(Method::POST, url, Effect::Post).json(&body);
        request.parse(&self.send(&request).await?)
    }

    /// Sends a write that is safe to repeat.
    pub(super) async fn edit(
        &self,
        method: Method,
        url: Url,
        body: impl Serialize,
    ) -> Result<Reply> {
        self.send(&Request::new(method, url, Effect::Edit).json(&body)).await
    }

    /// The login of the user that the token belongs to.
    pub(super) async fn login(&self) -> Result<Login> {
        Ok(self.get::<User>(self.url(["user"])).await?.login)
    }

    /// Fetches the items of every page of a list.
    pub(super) async fn list<T: DeserializeOwned>(&self, url: Url) -> Result<Vec<T>> {
        self.list_in(url, |page: Option<Vec<T>>| page).await
    }

    /// Fetches every page of a Gitea list. `items` extracts one page's items. It stops at an empty page, or at a
    /// repeated page, which an endpoint without paging sends. No other sign of the end is reliable: the server sets the
    /// page size, few lists link to the next page, and some give only the page's count as their total.
    pub(super) async fn list_in<P: DeserializeOwned, T>(
        &self,
        url: Url,
        items: impl Fn(P) -> Option<Vec<T>>,
    ) -> Result<Vec<T>> {
        let (mut all, mut last) = (Vec::new(), Vec::new());
        for page in 1..=MAX_PAGES {
            let mut url = url.clone();
            url.query_pairs_mut().extend_pairs([("limit", "1000"), ("page", &page.to_string())]);
            let request = Request::get(url);
            let reply = self.send(&request).await?;
            match items(request.parse(&reply)?) {
                Some(items) if !items.is_empty() && reply.body != last => all.extend(items),
                _ => return Ok(all),
            }
            last = reply.body;
        }
        Err(ForgeError::Unavailable(format!(
            "Gitea's list at {} is over {MAX_PAGES} pages",
            url.path()
        )))
    }
}
