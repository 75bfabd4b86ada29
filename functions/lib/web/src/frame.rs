//! What surrounds every page, and the assets that it names.

use std::sync::LazyLock;

use askama::Template;
use axum::extract::Path;
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE};
use axum::response::{Html, IntoResponse, Response};

use crate::problem::{Problem, Result};
use crate::session::hash;
use crate::viewer::Viewer;

const ASSETS: [(&str, &str, &str); 3] = [
    ("icon.svg", "image/svg+xml", include_str!("../assets/icon.svg")),
    ("live.js", "text/javascript; charset=utf-8", include_str!("../assets/live.js")),
    ("style.css", "text/css; charset=utf-8", include_str!("../assets/style.css")),
];

/// Part of each asset's address, so that a browser can keep it until it changes.
pub(crate) static VERSION: LazyLock<String> =
    LazyLock::new(|| hash(&ASSETS.map(|(.., text)| text).concat())[..8].to_owned());

/// The parts of the site, by path.
pub(crate) const SECTIONS: [(&str, &str); 4] =
    [("/", "Overview"), ("/reviews", "Reviews"), ("/findings", "Findings"), ("/help", "Help")];

pub(crate) struct Frame<'a> {
    pub(crate) title: String,
    section: &'static str,
    pub(crate) viewer: Option<&'a Viewer>,
    /// Whether the page keeps itself up to date.
    pub(crate) is_live: bool,
}

impl<'a> Frame<'a> {
    pub(crate) fn new(viewer: &'a Viewer, section: &'static str, title: impl Into<String>) -> Self {
        Self { title: title.into(), section, viewer: Some(viewer), is_live: false }
    }

    /// One for somebody who need not be signed in.
    pub(crate) fn bare(title: &str) -> Self {
        Self { title: title.into(), section: "", viewer: None, is_live: false }
    }

    #[must_use]
    pub(crate) fn live(self, is_live: bool) -> Self {
        Self { is_live, ..self }
    }

    pub(crate) fn is_in(&self, section: &str) -> bool {
        self.section == section
    }

    pub(crate) fn csrf(&self) -> String {
        self.viewer.map(Viewer::csrf).unwrap_or_default()
    }
}

pub(crate) fn show(page: &impl Template) -> Response {
    Html(page.render().expect("our templates print only what cannot fail")).into_response()
}

pub(crate) async fn asset(Path(name): Path<String>) -> Result<Response> {
    let (_, kind, text) =
        ASSETS.into_iter().find(|(own, ..)| *own == name).ok_or(Problem::NotFound)?;
    Ok(([(CONTENT_TYPE, kind), (CACHE_CONTROL, "public, max-age=31536000")], text).into_response())
}
