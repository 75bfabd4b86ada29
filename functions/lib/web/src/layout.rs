//! The layout that surrounds every page, and the assets that it loads.

use std::sync::LazyLock;

use askama::Template;
use axum::extract::Path;
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE};
use axum::response::{Html, IntoResponse, Response};
use nitless_forge::Login;

use crate::error::{PageError, Result};
use crate::session::hash;
use crate::viewer::Viewer;

/// The name, content type and text of each static file that the dashboard serves.
const ASSETS: [(&str, &str, &str); 3] = [
    ("icon.svg", "image/svg+xml", include_str!("../assets/icon.svg")),
    ("live.js", "text/javascript; charset=utf-8", include_str!("../assets/live.js")),
    ("style.css", "text/css; charset=utf-8", include_str!("../assets/style.css")),
];

/// A hash of the dashboard's static files. It is part of each file's URL, so that a browser can cache the file until it
/// changes.
pub(crate) static VERSION: LazyLock<String> =
    LazyLock::new(|| hash(&ASSETS.map(|(.., text)| text).concat())[..8].to_owned());

/// The path and the name of each link in the navigation bar.
pub(crate) const SECTIONS: [(&str, &str); 4] =
    [("/", "Overview"), ("/reviews", "Reviews"), ("/findings", "Findings"), ("/help", "Help")];

/// The data for a page's title and navigation bar.
pub(crate) struct Layout {
    pub(crate) title: String,
    pub(crate) section: &'static str,
    pub(crate) account: Option<SignedIn>,
    /// Whether the dashboard page refreshes itself in the browser, to show work that is in progress.
    pub(crate) is_live: bool,
}

/// The signed-in person, as the navigation bar and the forms of a page need them.
pub(crate) struct SignedIn {
    pub(crate) login: Login,
    pub(crate) csrf: String,
}

impl Layout {
    pub(crate) fn new(viewer: &Viewer, section: &'static str, title: impl Into<String>) -> Self {
        Self { title: title.into(), section, account: Some(viewer.account()), is_live: false }
    }

    /// The layout for a page that needs no sign-in, and so has no navigation bar.
    pub(crate) fn anonymous(title: &str) -> Self {
        Self { title: title.into(), section: "", account: None, is_live: false }
    }

    #[must_use]
    pub(crate) fn live(self, is_live: bool) -> Self {
        Self { is_live, ..self }
    }

    pub(crate) fn is_in(&self, section: &str) -> bool {
        self.section == section
    }

    pub(crate) fn csrf(&self) -> &str {
        self.account.as_ref().map_or("", |account| &account.csrf)
    }
}

pub(crate) fn render(page: &impl Template) -> Response {
    Html(page.render().expect("our templates print only what cannot fail")).into_response()
}

pub(crate) async fn asset(Path(name): Path<String>) -> Result<Response> {
    let (_, kind, text) =
        ASSETS.into_iter().find(|(own, ..)| *own == name).ok_or(PageError::NotFound)?;
    Ok(([(CONTENT_TYPE, kind), (CACHE_CONTROL, "public, max-age=31536000")], text).into_response())
}
