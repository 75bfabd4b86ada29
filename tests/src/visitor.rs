//! Someone who uses the dashboard's routes in this process, with cookies and no scripts.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};

use axum::Router;
use axum::body::{Body, to_bytes};
use axum::http::{HeaderMap, Request};
use nitless_web::Dashboard;
use regex::Regex;
use reqwest::redirect::Policy;
use tower::ServiceExt;
use url::{Position, Url};

use crate::github::FakeGitHub;

/// An address for a dashboard that is never reached over a socket.
pub const ADDRESS: &str = "https://nitless.example";

pub struct Visitor {
    routes: Router,
    cookies: Mutex<HashMap<String, String>>,
}

/// A response of the dashboard.
#[derive(Debug)]
pub struct Page {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: String,
}

impl Page {
    /// The page's visible text, on one line.
    pub fn text(&self) -> String {
        let main = self.body.split_once("<main").map_or(self.body.as_str(), |(_, main)| main);
        let text = Regex::new("^[^>]*>|<[^>]*>").expect("a pattern").replace_all(main, " ");
        let entities =
            [("&#60;", "<"), ("&#62;", ">"), ("&#39;", "'"), ("&#34;", "\""), ("&#38;", "&")];
        let text =
            entities.into_iter().fold(text.into_owned(), |text, (from, to)| text.replace(from, to));
        text.split_whitespace().collect::<Vec<_>>().join(" ")
    }

    /// The first group of each match of a pattern in the page's HTML.
    pub fn find(&self, pattern: &str) -> Vec<String> {
        let pattern = Regex::new(pattern).expect("a pattern");
        pattern
            .captures_iter(&self.body)
            .map(|found| found[1].replace("&amp;", "&").replace("&#38;", "&"))
            .collect()
    }

    /// The paths of the reviews that the page lists.
    pub fn reviews(&self) -> Vec<String> {
        self.find(r#"class="subject">\s*<a href="([^"]+)""#)
    }

    /// The target of the redirect, or an empty string.
    pub fn location(&self) -> &str {
        self.headers.get("location").and_then(|it| it.to_str().ok()).unwrap_or_default()
    }
}

impl Visitor {
    /// A visitor who is signed out.
    pub fn new(dashboard: &Dashboard) -> Self {
        Self { routes: dashboard.routes(), cookies: Mutex::default() }
    }

    /// This visitor, with their cookies, at another process's dashboard.
    #[must_use]
    pub fn at(self, dashboard: &Dashboard) -> Self {
        Self { routes: dashboard.routes(), ..self }
    }

    /// A visitor who has signed in through GitHub.
    pub async fn signed_in(dashboard: &Dashboard, github: &FakeGitHub, login: &str) -> Self {
        let visitor = Self::new(dashboard);
        let page = visitor.get(&visitor.go_to_github(github, Some(login)).await).await;
        assert_eq!((page.status, page.location()), (303, "/help"), "{}", page.text());
        visitor
    }

    /// Begins to sign in, and gives the path that GitHub sends them back to.
    pub async fn go_to_github(&self, github: &FakeGitHub, login: Option<&str>) -> String {
        github.browse_as(login);
        let client = reqwest::Client::builder().no_proxy().redirect(Policy::none()).build();
        let departure = self.get("/auth/github?next=/help").await;
        let answer = client.expect("an HTTP client").get(departure.location()).send().await;
        let back = answer.expect("GitHub answers").headers()["location"].to_str().map(Url::parse);
        back.expect("text").expect("a URL")[Position::BeforePath..].to_owned()
    }

    pub async fn get(&self, path: &str) -> Page {
        self.send(Request::get(path), String::new()).await
    }

    /// Sends the hidden fields of a page's forms, and these, to a path.
    pub async fn submit(&self, from: &Page, path: &str, fields: &[(&str, &str)]) -> Page {
        let names = from.find(r#"type="hidden" name="(\w+)""#);
        let hidden =
            names.into_iter().zip(from.find(r#"type="hidden" name="\w+" value="([^"]*)""#));
        let mut form = url::form_urlencoded::Serializer::new(String::new());
        let body = form.extend_pairs(hidden).extend_pairs(fields).finish();
        self.send(
            Request::post(path).header("content-type", "application/x-www-form-urlencoded"),
            body,
        )
        .await
    }

    /// Opens a page, and sends its form to the same path.
    pub async fn post(&self, path: &str, fields: &[(&str, &str)]) -> Page {
        self.submit(&self.get(path).await, path, fields).await
    }

    async fn send(&self, request: axum::http::request::Builder, body: String) -> Page {
        let cookies = || self.cookies.lock().unwrap_or_else(PoisonError::into_inner);
        let line: Vec<_> =
            cookies().iter().map(|(name, value)| format!("{name}={value}")).collect();
        let request =
            request.header("cookie", line.join("; ")).body(Body::from(body)).expect("a request");
        let Ok(answer) = self.routes.clone().oneshot(request).await;
        let (parts, body) = answer.into_parts();
        for cookie in parts.headers.get_all("set-cookie") {
            let pair = cookie.to_str().ok().and_then(|it| it.split(';').next()?.split_once('='));
            cookies().extend(pair.map(|(name, value)| (name.to_owned(), value.to_owned())));
        }
        let body = to_bytes(body, usize::MAX).await.expect("a body");
        Page {
            status: parts.status.as_u16(),
            headers: parts.headers,
            body: String::from_utf8_lossy(&body).into(),
        }
    }
}
