//! Finds the page of a pull request from the address that a person has pasted.

use askama::Template;
use axum::extract::Query;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect, Response};
use nitless_forge::github::GitHub;
use nitless_forge::{PullNumber, RepoName};
use serde::Deserialize;
use url::Url;

use super::pull;
use crate::error::{PageError, Result};
use crate::layout::{self, Layout};
use crate::viewer::Viewer;

#[derive(Deserialize)]
pub(crate) struct LookupQuery {
    #[serde(default)]
    url: String,
}

/// Why an address leads to no pull request.
enum Problem {
    /// The text is not a pull request's address on this GitHub. The value is an example of one.
    Malformed(Url),
    /// The repository does not exist, or the viewer may not see it.
    UnknownRepo(RepoName),
}

/// The form to look up a pull request, with the text that was refused still in it.
#[derive(Template)]
#[template(path = "lookup.html")]
struct Page<'a> {
    layout: Layout,
    typed: &'a str,
    problem: Problem,
}

/// Reads `owner/name#7`, or the URL of a pull request with or without its scheme.
fn parse(github: &GitHub, address: &str) -> Option<(RepoName, PullNumber)> {
    let short = address
        .split_once('#')
        .and_then(|(repo, number)| Some((repo.parse().ok()?, PullNumber(number.parse().ok()?))));
    short
        .or_else(|| github.parse_pull_url(address).ok())
        .or_else(|| github.parse_pull_url(&format!("https://{address}")).ok())
}

pub(crate) async fn find(mut viewer: Viewer, Query(query): Query<LookupQuery>) -> Result<Response> {
    let (status, problem) =
        if let Some((repo, number)) = parse(&viewer.site.github, query.url.trim()) {
            let (owner, name) = repo.parts();
            match viewer.readable(owner, name).await {
                Ok(found) => return Ok(Redirect::to(&pull::path(&found, number.0)).into_response()),
                Err(PageError::NotFound) => (StatusCode::NOT_FOUND, Problem::UnknownRepo(repo)),
                Err(other) => return Err(other),
            }
        } else {
            let example = viewer.site.github.page(["owner", "name", "pull", "7"]);
            (StatusCode::BAD_REQUEST, Problem::Malformed(example))
        };
    let layout = Layout::new(&viewer, "/reviews", "Look up a pull request");
    Ok((status, layout::render(&Page { layout, typed: &query.url, problem })).into_response())
}
