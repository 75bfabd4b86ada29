//! One review: how it went, what it found, and what it left unread.

use askama::Template;
use axum::extract::Path;
use axum::response::Response;
use nitless_bot::dashboard::{Activity, DashboardActions};
use nitless_bot::history::{Id, Kind, MAX_CALLS, ReviewDetail};
use nitless_bot::render;
use nitless_engine::Report;
use nitless_engine::report::Finding;
use url::Url;

use super::reviews::Row;
use super::timeline::{self, Step};
use crate::frame::{self, Frame};
use crate::markup::{self, Markup};
use crate::problem::{Problem, Result};
use crate::viewer::Viewer;
use crate::words;

/// The path of a review's page: its repository's owner and name, and its id.
pub(super) type Address = Path<(String, String, String)>;

pub(super) fn id(text: &str) -> Result<Id> {
    text.parse().map_err(|()| Problem::NotFound)
}

/// A finding, as this viewer may see it.
struct Shown {
    finding: Finding,
    /// What has become of it.
    fate: Option<Markup>,
    /// What the model wrote, where a person has changed that.
    original: Option<Finding>,
}

#[derive(Template)]
#[template(path = "review.html")]
struct Page<'a> {
    frame: Frame<'a>,
    row: Row<'a>,
    pull_url: Url,
    /// What is going on, if this is the pull request's newest review.
    activity: Option<Activity>,
    /// Whether a decision on its draft is yet to be carried out.
    is_decided: bool,
    can_write: bool,
    steps: Vec<Step>,
    has_more_calls: bool,
    report: Option<Report>,
    findings: Vec<Shown>,
}

pub(crate) async fn show(mut viewer: Viewer, Path((owner, name, id)): Address) -> Result<Response> {
    let (repo, id) = (viewer.readable(&owner, &name).await?, self::id(&id)?);
    // In this order a review that ends in between still looks live, and its page asks again.
    let standing =
        DashboardActions::new(&viewer.site.platform, &repo, id.number).standing().await?;
    let mut dossier = viewer.history().dossier(&repo, id).await?.ok_or(Problem::NotFound)?;
    let is_current = standing.current.as_ref().is_some_and(|(current, _)| *current == id);
    let is_live = is_current && standing.is_live();
    let can_write = viewer.can_write(&repo);

    let mut report = dossier.report.take().filter(|_| can_write || !dossier.review.is_private());
    if let Some(report) = &mut report {
        dossier.edits.reword(report);
    }
    let findings = report.iter().flat_map(|report| &report.findings);
    let findings = findings.filter_map(|finding| shown(finding, &dossier, can_write)).collect();
    let ReviewDetail { review, calls, edits, .. } = dossier;
    Ok(frame::show(&Page {
        frame: Frame::new(&viewer, "/reviews", format!("{}#{}", repo.name, id.number))
            .live(is_live),
        pull_url: viewer.pull_page(&repo, id.number),
        activity: is_current.then_some(standing.activity),
        is_decided: edits.is_final(),
        can_write,
        steps: timeline::steps(&review, &calls, is_live.then(|| viewer.site.platform.clock.now())),
        has_more_calls: calls.len() == MAX_CALLS,
        row: Row::new(&viewer, &repo, review),
        report,
        findings,
    }))
}

/// What was discarded from a draft, or reworded in it, is for writers alone.
fn shown(original: &Finding, dossier: &ReviewDetail, can_write: bool) -> Option<Shown> {
    let (mut finding, edit) = (original.clone(), dossier.edits.findings.get(&original.id));
    if let Some(edit) = edit {
        edit.reword(&mut finding);
    }
    let fate = match edit.and_then(|edit| edit.discarded_by.as_ref()) {
        Some(_) if !can_write => return None,
        Some(by) => Some(markup::prose(&format!("Discarded from the draft by `{by}`."))),
        None => dossier
            .statuses
            .get(&finding.id)
            .map(render::fate)
            .filter(|it| !it.is_empty())
            .map(|it| markup::post(&it)),
    };
    let is_reworded = (&finding.title, &finding.body) != (&original.title, &original.body);
    Some(Shown { original: (can_write && is_reworded).then(|| original.clone()), finding, fate })
}
