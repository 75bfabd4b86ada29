//! The help page: the commands, and how to install the App.

use askama::Template;
use axum::response::Response;
use nitless_bot::render;
use url::Url;

use crate::display;
use crate::layout::{self, Layout};
use crate::markup::{self, Markup};
use crate::viewer::Viewer;

#[derive(Template)]
#[template(path = "help.html")]
struct Page {
    layout: Layout,
    commands: Markup,
    install_url: Url,
    /// How many days the history of reviews is kept. 0 means that it is kept for ever.
    days: usize,
}

pub(crate) async fn show(viewer: Viewer) -> Response {
    let site = &viewer.site;
    let slug = viewer.slug();
    let mention = site.mention.as_deref().map_or(slug, |name| name.trim_start_matches('@'));
    layout::render(&Page {
        layout: Layout::new(&viewer, "/help", "Help"),
        commands: markup::post(&render::help(mention)),
        install_url: site.github.install_page(slug),
        days: site
            .platform
            .history
            .retention
            .as_secs()
            .div_ceil(24 * 3600)
            .try_into()
            .unwrap_or(usize::MAX),
    })
}
