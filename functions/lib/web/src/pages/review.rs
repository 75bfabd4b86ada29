//! The page of one review: how it went, what it found, and what it left unread.

use askama::Template;
use axum::extract::Path;
use axum::response::Response;
use nitless_bot::dashboard::{Activity, Edits};
use nitless_bot::history::{Id, Kind, MAX_CALLS, Post, ReviewDetail};
use nitless_bot::render;
use nitless_engine::{Finding, Report};
use serde::Deserialize;
use url::Url;

use super::reviews::Row;
use super::timeline::{self, Step};
use crate::display;
use crate::error::{PageError, Result};
use crate::layout::{self, Layout};
use crate::markup::{self, Markup};
use crate::viewer::Viewer;

/// The parameters in the URL of a review's page.
#[derive(Deserialize)]
pub(crate) struct ReviewPath {
    pub(super) owner: String,
    pub(super) name: String,
    id: String,
}

impl ReviewPath {
    pub(super) fn id(&self) -> Result<Id> {
        self.id.parse().map_err(|()| PageError::NotFound)
    }
}

/// A finding on a review's page, without what the signed-in person may not see.
struct FindingView {
    finding: Finding,
    /// Why the finding is no longer open, such as that it was fixed or discarded.
    closing_reason: Option<Markup>,
    /// The finding as the model wrote it. `Some` only if its title or body was edited and the viewer can push.
    original: Option<Finding>,
    is_discarded: bool,
}

#[derive(Template)]
#[template(path = "review.html")]
struct Page<'a> {
    layout: Layout,
    row: Row<'a>,
    pull_url: Url,
    /// What the service is doing for the pull request now. `None` unless this page shows its current review.
    activity: Option<Activity>,
    /// What people have changed in this review while it was a draft, and whether they have decided on it.
    edits: Edits,
    can_write: bool,
    steps: Vec<Step>,
    has_more_calls: bool,
    report: Option<Report>,
    findings: Vec<FindingView>,
    /// The findings that people discarded from the draft. Empty for a viewer who cannot push.
    discarded: Vec<FindingView>,
}

pub(crate) async fn show(mut viewer: Viewer, path: Path<ReviewPath>) -> Result<Response> {
    let repo = viewer.readable(&path.owner, &path.name).await?;
    let id = path.id()?;
    // The state is read before the review. So a review that ends in between still looks live, and its page refreshes.
    let pull_status = viewer.actions(&repo, id.number).pull_status().await?;
    let mut detail = viewer.history().detail(&repo, id).await?.ok_or(PageError::NotFound)?;
    let is_current = pull_status.current.as_ref().is_some_and(|(current, _)| *current == id);
    let is_live = is_current && pull_status.is_live();
    let is_running = is_current && pull_status.is_in_progress();
    let can_write = viewer.can_write(&repo);

    let may_see_report = can_write || !detail.review.is_private();
    let mut report = if may_see_report { detail.report.take() } else { None };
    if let Some(report) = &mut report {
        detail.edits.apply_to(report);
    }
    let findings = report.iter().flat_map(|report| &report.findings);
    let (discarded, findings) = findings
        .filter_map(|finding| finding_view(finding, &detail, can_write))
        .partition(|view| view.is_discarded);
    let ReviewDetail { review, calls, edits, .. } = detail;
    Ok(layout::render(&Page {
        layout: Layout::new(&viewer, "/reviews", format!("{}#{}", repo.name, id.number))
            .live(is_live),
        pull_url: viewer.pull_page(&repo, id.number),
        activity: is_current.then_some(pull_status.activity),
        edits,
        can_write,
        steps: timeline::steps(
            &review,
            &calls,
            is_running.then(|| viewer.site.platform.clock.now()),
        ),
        has_more_calls: calls.len() == MAX_CALLS,
        row: Row::new(&viewer, &repo, review),
        report,
        findings,
        discarded,
    }))
}

/// A finding as a viewer may see it, or `None` if it is hidden from them. Only people who can push (`can_write`) see a
/// finding that was discarded from a draft review, or the text that it had before it was edited.
fn finding_view(original: &Finding, detail: &ReviewDetail, can_write: bool) -> Option<FindingView> {
    let mut finding = original.clone();
    let edit = detail.edits.findings.get(&original.id);
    if let Some(edit) = edit {
        edit.apply_to(&mut finding);
    }
    let discarded_by = edit.and_then(|edit| edit.discarded_by.as_ref());
    let closing_reason = match discarded_by {
        Some(_) if !can_write => return None,
        Some(by) => Some(markup::prose(&format!("Discarded from the draft by `{by}`."))),
        None => detail
            .statuses
            .get(&finding.id)
            .map(render::closing_reason)
            .filter(|it| !it.is_empty())
            .map(|it| markup::post(&it)),
    };
    let is_reworded = (&finding.title, &finding.body) != (&original.title, &original.body);
    Some(FindingView {
        original: (can_write && is_reworded).then(|| original.clone()),
        finding,
        closing_reason,
        is_discarded: discarded_by.is_some(),
    })
}
