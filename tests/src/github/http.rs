//! Requests and replies, apart from the server that carries them.

use std::collections::HashMap;

use axum::http::HeaderMap;
use serde_json::{Value, json};
use url::Url;

const DOCS: &str = "https://docs.github.com/rest";
const DEFAULT_PAGE_SIZE: usize = 30;
const MAX_PAGE_SIZE: usize = 100;

/// A request that the fake received.
#[derive(Debug, Clone)]
pub struct Call {
    pub method: String,
    pub url: Url,
    pub headers: HeaderMap,
    /// The JSON body, or null.
    pub body: Value,
}

impl Call {
    /// Whether the request has this method, and a path that ends in these segments. `*` stands for any method, or any
    /// one segment.
    pub fn matches(&self, method: &str, path: &str) -> bool {
        let fits = |pattern: &str, text: &str| pattern == "*" || pattern == text;
        let mut segments = self.url.path().rsplit('/');
        fits(method, &self.method)
            && (path.trim_start_matches('/').rsplit('/'))
                .all(|pattern| segments.next().is_some_and(|segment| fits(pattern, segment)))
    }

    /// Whether the request changes nothing.
    pub fn is_read(&self) -> bool {
        self.method == "GET" || self.text("query").trim_start().starts_with("query")
    }

    /// The request's token or JWT.
    pub fn bearer(&self) -> Option<&str> {
        self.header("authorization")?.strip_prefix("Bearer ")
    }

    pub(super) fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    pub(super) fn query(&self) -> HashMap<String, String> {
        self.url.query_pairs().into_owned().collect()
    }

    /// A text field of the body, or an empty string.
    pub(super) fn text(&self, field: &str) -> &str {
        self.body[field].as_str().unwrap_or_default()
    }

    /// Answers with the page of `items` that was asked for, inside whatever `wrap` puts around it.
    pub(super) fn page<T>(
        &self,
        items: &[T],
        shape: impl Fn(&T) -> Value,
        wrap: impl FnOnce(Value) -> Value,
    ) -> Reply {
        let query = self.query();
        let number = |name: &str| query.get(name)?.parse::<usize>().ok().filter(|n| *n > 0);
        let size = number("per_page").unwrap_or(DEFAULT_PAGE_SIZE).min(MAX_PAGE_SIZE);
        let (page, last) = (number("page").unwrap_or(1), items.len().div_ceil(size));
        let link = |(relation, page): (&str, usize)| {
            let mut url = self.url.clone();
            let others = self.url.query_pairs().filter(|(name, _)| name != "page");
            url.query_pairs_mut()
                .clear()
                .extend_pairs(others)
                .append_pair("page", &page.to_string());
            format!("<{url}>; rel=\"{relation}\"")
        };
        let before = [("prev", page - 1), ("first", 1)].into_iter().filter(|_| page > 1);
        let after = [("next", page + 1), ("last", last)].into_iter().filter(|_| page < last);
        let links: Vec<_> = before.chain(after).map(link).collect();
        let shown = items.iter().skip((page - 1) * size).take(size).map(shape).collect();
        let reply = Reply::json(200, wrap(shown));
        if links.is_empty() { reply } else { reply.with("link", links.join(", ")) }
    }
}

#[derive(Debug, Clone)]
pub(super) struct Reply {
    pub(super) status: u16,
    pub(super) headers: Vec<(&'static str, String)>,
    pub(super) body: Body,
}

#[derive(Debug, Clone)]
pub(super) enum Body {
    Json(Value),
    /// A file's bytes, or something that is not GitHub's own answer.
    Raw(Vec<u8>),
}

/// The result of an endpoint. Both sides are replies; the error side lets `?` return early.
pub(super) type Answer = Result<Reply, Reply>;

impl Reply {
    pub(super) fn json(status: u16, body: Value) -> Self {
        Self { status, headers: Vec::new(), body: Body::Json(body) }
    }

    pub(super) fn raw(status: u16, body: Vec<u8>) -> Self {
        Self { status, headers: Vec::new(), body: Body::Raw(body) }
    }

    pub(super) fn error(status: u16, message: &str) -> Self {
        Self::json(status, json!({"message": message, "documentation_url": DOCS}))
    }

    pub(super) fn not_found() -> Self {
        Self::error(404, "Not Found")
    }

    /// A 422, whose detail is a string on some endpoints and an object on others.
    pub(super) fn invalid(detail: impl Into<Value>) -> Self {
        let errors = [detail.into()];
        let message = "Validation Failed";
        Self::json(422, json!({"message": message, "errors": errors, "documentation_url": DOCS}))
    }

    pub(super) fn with(mut self, name: &'static str, value: String) -> Self {
        self.headers.retain(|(known, _)| *known != name);
        self.headers.push((name, value));
        self
    }
}
