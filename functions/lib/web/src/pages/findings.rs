//! What became of findings, and what Nitless has been told not to raise.

use std::cmp::Reverse;

use askama::Template;
use axum::extract::{Path, Query};
use axum::response::{Redirect, Response};
use nitless_bot::history::{Fates, Lesson};
use nitless_engine::report::{Confidence, Risk};
use nitless_forge::InstalledRepo;

use super::scope::{Filter, Scope};
use crate::frame::{self, Frame};
use crate::problem::{Problem, Result};
use crate::viewer::{Submission, Viewer};
use crate::words;

/// As many as one repository can have in force.
const MAX_LESSONS: usize = 1000;
const ID_LENGTH: usize = 8;

#[derive(Template)]
#[template(path = "findings.html")]
struct Page<'a> {
    frame: Frame<'a>,
    scope: &'a Scope<'a>,
    all: Fates,
    by_risk: [(String, Fates); 4],
    by_confidence: [(String, Fates); 3],
    /// Each with whether the viewer can remove it.
    lessons: Vec<(&'a InstalledRepo, Lesson, bool)>,
    lessons_in_all: usize,
}

pub(crate) async fn show(viewer: Viewer, Query(filter): Query<Filter>) -> Result<Response> {
    let scope = Scope::new(&viewer, filter).await?;
    let totals = scope.figures().await?.all();
    let mut lessons = Vec::new();
    for (repo, own) in viewer.history().lessons(&scope.repos).await? {
        let can_write = viewer.can_write(repo);
        lessons.extend(own.into_iter().map(|lesson| (repo, lesson, can_write)));
    }
    lessons.sort_by_key(|(_, lesson, _)| Reverse(lesson.at));
    let lessons_in_all = lessons.len();
    lessons.truncate(MAX_LESSONS);
    Ok(frame::show(&Page {
        frame: Frame::new(&viewer, "/findings", "Findings"),
        scope: &scope,
        all: totals.fates_of(|_, _| true),
        by_risk: [Risk::Critical, Risk::High, Risk::Medium, Risk::Low]
            .map(|risk| (words::label(risk), totals.fates_of(|it, _| it == risk))),
        by_confidence: [Confidence::High, Confidence::Medium, Confidence::Low].map(|confidence| {
            (words::label(confidence), totals.fates_of(|_, it| it == confidence))
        }),
        lessons,
        lessons_in_all,
    }))
}

pub(crate) async fn forget(
    Path((owner, name, id)): Path<(String, String, String)>,
    sent: Submission,
) -> Result<Redirect> {
    let repo = sent.writable(&owner, &name)?;
    if id.len() != ID_LENGTH {
        return Err(Problem::NotFound);
    }
    sent.viewer.history().forget(repo, &id, sent.viewer.login()).await?;
    Ok(Redirect::to(&format!("/findings?repository={}#memory", repo.name)))
}
