//! The list of reviews.

use askama::Template;
use axum::extract::Query;
use axum::response::Response;
use nitless_bot::history::{Id, Kind, Review};
use nitless_engine::report::Risk;
use nitless_forge::InstalledRepo;
use serde::Deserialize;
use strum::VariantArray;

use super::scope::{Filter, Scope};
use crate::frame::{self, Frame};
use crate::problem::{Problem, Result};
use crate::viewer::Viewer;
use crate::words;

const PAGE_SIZE: usize = 25;

#[derive(Deserialize)]
pub(crate) struct Choice {
    #[serde(default)]
    kind: String,
    #[serde(default)]
    from: String,
}

/// A review in a table.
pub(super) struct Row<'a> {
    pub(super) repo: &'a InstalledRepo,
    pub(super) review: Review,
}

impl<'a> Row<'a> {
    /// Only writers are told what a draft has found.
    pub(super) fn new(viewer: &Viewer, repo: &'a InstalledRepo, mut review: Review) -> Self {
        let may_have_draft = review.is_private() || review.ended_at.is_none();
        if may_have_draft && !viewer.can_write(repo) {
            review.findings.clear();
        }
        Self { repo, review }
    }

    pub(super) fn time(&self) -> String {
        let time = self.review.ended_at.map(|end| words::between(self.review.since, end));
        time.map_or(words::NOTHING.into(), words::duration)
    }

    /// Its findings, the most serious first.
    pub(super) fn findings(&self) -> Vec<(Risk, usize)> {
        self.review.findings.iter().rev().map(|(risk, count)| (*risk, *count)).collect()
    }
}

#[derive(Template)]
#[template(path = "reviews.html")]
struct Page<'a> {
    frame: Frame<'a>,
    scope: &'a Scope<'a>,
    choice: &'a Choice,
    kinds: &'static [Kind],
    rows: Vec<Row<'a>>,
    next: Option<Id>,
}

fn parse<T: std::str::FromStr>(text: &str, name: &str) -> Result<Option<T>> {
    let parsed = Some(text).filter(|text| !text.is_empty()).map(str::parse).transpose();
    parsed.map_err(|_| Problem::Invalid(format!("The address names no {name} that there is.")))
}

pub(crate) async fn show(
    viewer: Viewer,
    Query(filter): Query<Filter>,
    Query(choice): Query<Choice>,
) -> Result<Response> {
    let (kind, from) = (parse(&choice.kind, "kind of review")?, parse(&choice.from, "page")?);
    let scope = Scope::new(&viewer, filter).await?;
    let page = viewer.history().page(&scope.repos, kind, from, PAGE_SIZE).await?;
    Ok(frame::show(&Page {
        frame: Frame::new(&viewer, "/reviews", "Reviews"),
        scope: &scope,
        choice: &choice,
        kinds: Kind::VARIANTS,
        rows: page
            .reviews
            .into_iter()
            .map(|(repo, review)| Row::new(&viewer, repo, review))
            .collect(),
        next: page.next,
    }))
}
