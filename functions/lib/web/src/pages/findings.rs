//! The page that shows what happened to findings, and lists the suppressions that writers have added.

use std::cmp::Reverse;

use askama::Template;
use axum::extract::{Path, Query};
use axum::response::{Redirect, Response};
use nitless_bot::history::{Fates, Lesson};
use nitless_engine::report::{Confidence, Risk};
use nitless_forge::InstalledRepo;

use super::scope::{Filter, Scope};
use crate::display;
use crate::error::{PageError, Result};
use crate::layout::{self, Layout};
use crate::viewer::{Submission, Viewer};

/// The most suppressions that the page lists, which is as many as one repository can have in force.
const MAX_LESSONS: usize = 1000;
const ID_LENGTH: usize = 8;

#[derive(Template)]
#[template(path = "findings.html")]
struct Page<'a> {
    layout: Layout<'a>,
    scope: &'a Scope<'a>,
    all: Fates,
    by_risk: [(String, Fates); 4],
    by_confidence: [(String, Fates); 3],
    /// Each suppression with its repository, and whether the viewer can remove it.
    lessons: Vec<(&'a InstalledRepo, Lesson, bool)>,
    lessons_in_all: usize,
}

pub(crate) async fn show(viewer: Viewer, Query(filter): Query<Filter>) -> Result<Response> {
    let scope = Scope::new(&viewer, filter).await?;
    let totals = scope.period_totals().await?.all();
    let mut lessons = Vec::new();
    for (repo, own) in viewer.history().lessons(&scope.repos).await? {
        let can_write = viewer.can_write(repo);
        lessons.extend(own.into_iter().map(|lesson| (repo, lesson, can_write)));
    }
    lessons.sort_by_key(|(_, lesson, _)| Reverse(lesson.at));
    let lessons_in_all = lessons.len();
    lessons.truncate(MAX_LESSONS);
    Ok(layout::render(&Page {
        layout: Layout::new(&viewer, "/findings", "Findings"),
        scope: &scope,
        all: totals.fates_of(|_, _| true),
        by_risk: [Risk::Critical, Risk::High, Risk::Medium, Risk::Low]
            .map(|risk| (display::label(risk), totals.fates_of(|it, _| it == risk))),
        by_confidence: [Confidence::High, Confidence::Medium, Confidence::Low].map(|confidence| {
            (display::label(confidence), totals.fates_of(|_, it| it == confidence))
        }),
        lessons,
        lessons_in_all,
    }))
}

pub(crate) async fn forget(
    Path((owner, name, id)): Path<(String, String, String)>,
    submission: Submission,
) -> Result<Redirect> {
    let repo = submission.writable(&owner, &name)?;
    if id.len() != ID_LENGTH {
        return Err(PageError::NotFound);
    }
    submission.viewer.history().forget(repo, &id, submission.viewer.login()).await?;
    Ok(Redirect::to(&format!("/findings?repository={}#memory", repo.name)))
}
