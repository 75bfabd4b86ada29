//! The page that shows what happened to findings, and lists the suppressions that writers have added.

use std::cmp::Reverse;

use askama::Template;
use axum::extract::{Path, Query};
use axum::response::{IntoResponse, Redirect, Response};
use nitless_bot::history::{FindingCounts, StoredSuppression};
use nitless_engine::{Confidence, Risk};
use nitless_forge::InstalledRepo;

use super::confirm::{Action, Confirmation};
use super::scope::{Filter, Scope};
use crate::display;
use crate::error::{PageError, Result};
use crate::layout::{self, Layout};
use crate::viewer::{Submission, Viewer};

/// The most suppressions that the page lists, which is as many as one repository can have in force.
const MAX_SUPPRESSIONS: usize = 1000;
const ID_LENGTH: usize = 8;

type SuppressionPath = Path<(String, String, String)>;

#[derive(Template)]
#[template(path = "findings.html")]
struct Page<'a> {
    layout: Layout,
    scope: &'a Scope<'a>,
    all: FindingCounts,
    by_risk: [(String, FindingCounts); 4],
    by_confidence: [(String, FindingCounts); 3],
    /// Each suppression with its repository, and whether the viewer can remove it.
    suppressions: Vec<(&'a InstalledRepo, StoredSuppression, bool)>,
    suppression_count: usize,
}

pub(crate) async fn show(viewer: Viewer, Query(filter): Query<Filter>) -> Result<Response> {
    let scope = Scope::new(&viewer, filter).await?;
    let totals = scope.period_totals().await?.all();
    let mut suppressions = Vec::new();
    for (repo, own) in viewer.history().suppressions(&scope.repos).await? {
        let can_write = viewer.can_write(repo);
        suppressions.extend(own.into_iter().map(|suppression| (repo, suppression, can_write)));
    }
    suppressions.sort_by_key(|(_, suppression, _)| Reverse(suppression.at));
    let suppression_count = suppressions.len();
    suppressions.truncate(MAX_SUPPRESSIONS);
    Ok(layout::render(&Page {
        layout: Layout::new(&viewer, "/findings", "Findings"),
        scope: &scope,
        all: totals.count_findings(|_, _| true),
        by_risk: [Risk::Critical, Risk::High, Risk::Medium, Risk::Low]
            .map(|risk| (display::label(risk), totals.count_findings(|it, _| it == risk))),
        by_confidence: [Confidence::High, Confidence::Medium, Confidence::Low].map(|confidence| {
            (display::label(confidence), totals.count_findings(|_, it| it == confidence))
        }),
        suppressions,
        suppression_count,
    }))
}

/// The path of the list of a repository's suppressions.
fn list_path(repo: &InstalledRepo) -> String {
    format!("/findings?repository={}#suppressions", repo.name)
}

pub(crate) async fn confirm_removal(
    mut viewer: Viewer,
    Path((owner, name, id)): SuppressionPath,
) -> Result<Response> {
    let repo = &viewer.readable(&owner, &name).await?;
    viewer.require_write_access(repo)?;
    let all = viewer.history().suppressions(&[repo]).await?;
    let Some(suppression) = all.into_iter().flat_map(|(_, own)| own).find(|it| it.rule.id == id)
    else {
        return Ok(Redirect::to(&list_path(repo)).into_response());
    };
    let question = format!("Remove this suppression from {}?", repo.name);
    Ok(layout::render(&Confirmation {
        layout: Layout::new(&viewer, "/findings", question),
        action: Action::RemoveSuppression(Box::new(suppression)),
        target: format!("/findings/{}/{id}", repo.name),
        fields: &[],
        back: list_path(repo),
    }))
}

pub(crate) async fn remove(
    Path((owner, name, id)): SuppressionPath,
    submission: Submission,
) -> Result<Redirect> {
    let repo = submission.writable(&owner, &name)?;
    if id.len() != ID_LENGTH {
        return Err(PageError::NotFound);
    }
    submission.viewer.history().forget(repo, &id, submission.viewer.login()).await?;
    Ok(Redirect::to(&list_path(repo)))
}
