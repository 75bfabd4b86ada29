//! The page that lists reviews.

use askama::Template;
use axum::extract::Query;
use axum::response::Response;
use nitless_bot::history::{Id, Kind, Review, Selection};
use nitless_engine::Risk;
use nitless_forge::InstalledRepo;
use serde::Deserialize;
use strum::VariantArray;

use super::scope::{Filter, Scope};
use crate::display;
use crate::error::{PageError, Result};
use crate::layout::{self, Layout};
use crate::viewer::Viewer;

const PAGE_SIZE: usize = 25;

/// The URL query of the list of reviews: the kind of review to show, and the id at which the page starts.
#[derive(Deserialize)]
pub(crate) struct ListQuery {
    #[serde(default)]
    kind: String,
    #[serde(default)]
    from: String,
}

/// One row of a table of reviews on the dashboard.
pub(super) struct Row<'a> {
    pub(super) repo: &'a InstalledRepo,
    pub(super) review: Review,
}

impl<'a> Row<'a> {
    /// Builds a row of the table of reviews. Only people who can push see how many findings a review has while it is
    /// running or is an unpublished draft.
    pub(super) fn new(viewer: &Viewer, repo: &'a InstalledRepo, mut review: Review) -> Self {
        let may_have_draft = review.is_private() || review.ended_at.is_none();
        if may_have_draft && !viewer.can_write(repo) {
            review.findings.clear();
        }
        Self { repo, review }
    }

    pub(super) fn time(&self) -> String {
        let time = self.review.ended_at.map(|end| display::between(self.review.since, end));
        time.map_or(display::NO_VALUE.into(), display::duration)
    }

    /// How many findings the review has of each risk, the most serious first.
    pub(super) fn findings(&self) -> Vec<(Risk, usize)> {
        self.review.findings.iter().rev().map(|(risk, count)| (*risk, *count)).collect()
    }
}

#[derive(Template)]
#[template(path = "reviews.html")]
struct Page<'a> {
    layout: Layout,
    scope: &'a Scope<'a>,
    query: &'a ListQuery,
    /// Whether the list is limited to the scope's period. Otherwise it has the whole history.
    has_period: bool,
    kinds: &'static [Kind],
    rows: Vec<Row<'a>>,
    next: Option<Id>,
}

impl Page<'_> {
    /// The path of the list's first page, with the same filters.
    fn first_page(&self) -> String {
        let days = if self.has_period { self.scope.days.len().to_string() } else { String::new() };
        let filters =
            [("repository", &self.scope.chosen), ("days", &days), ("kind", &self.query.kind)];
        format!(
            "/reviews?{}",
            form_urlencoded::Serializer::new(String::new()).extend_pairs(filters).finish()
        )
    }
}

fn parse_optional<T: std::str::FromStr>(text: &str, name: &str) -> Result<Option<T>> {
    let parsed = (!text.is_empty()).then(|| text.parse()).transpose();
    parsed.map_err(|_| PageError::Invalid(format!("The {name} in this address is not valid.")))
}

pub(crate) async fn show(
    viewer: Viewer,
    Query(filter): Query<Filter>,
    Query(query): Query<ListQuery>,
) -> Result<Response> {
    let kind = parse_optional(&query.kind, "outcome")?;
    let from = parse_optional(&query.from, "page")?;
    let has_period = filter.has_period();
    let scope = Scope::new(&viewer, filter).await?;
    let since = if has_period { scope.start() } else { None };
    let page =
        viewer.history().page(&scope.repos, Selection { kind, since, from }, PAGE_SIZE).await?;
    let rows = page.reviews.into_iter().map(|(repo, review)| Row::new(&viewer, repo, review));
    Ok(layout::render(&Page {
        layout: Layout::new(&viewer, "/reviews", "Reviews"),
        scope: &scope,
        query: &query,
        has_period,
        kinds: Kind::VARIANTS,
        rows: rows.collect(),
        next: page.next,
    }))
}
