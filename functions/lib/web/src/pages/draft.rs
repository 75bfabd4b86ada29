//! The pages to edit a draft review, preview it, and publish or discard it.

use askama::Template;
use axum::extract::Path;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect, Response};
use nitless_bot::dashboard::{Draft, Edit, Edits, Preview, Refusal};
use nitless_bot::history::Id;
use nitless_engine::{Finding, Report};
use nitless_forge::{InstalledRepo, Login};

use super::review::ReviewPath;
use crate::error::{PageError, Result};
use crate::layout::{self, Layout};
use crate::markup;
use crate::viewer::{Form, Submission, Viewer};

#[derive(Template)]
#[template(path = "draft.html")]
struct EditPage<'a> {
    layout: Layout<'a>,
    /// The URL path of the dashboard page that shows the review which is being edited.
    page: String,
    revision: &'a str,
    /// Why the edits in the form were not saved.
    refusal: Option<String>,
    report: Report,
    fields: Vec<EditableFinding>,
}

/// A finding in the editor of a draft review, with a writer's edits applied. It keeps its suggested fix, even if the
/// writer chose not to publish that.
struct EditableFinding {
    finding: Finding,
    edit: Edit,
    has_fixed_title: bool,
}

#[derive(Template)]
#[template(path = "preview.html")]
struct PreviewPage<'a> {
    layout: Layout<'a>,
    page: String,
    revision: &'a str,
    preview: Preview,
}

fn render_editor(
    viewer: &Viewer,
    repo: &InstalledRepo,
    id: Id,
    draft: &Draft<'_>,
    edits: &Edits,
    refusal: Option<String>,
) -> Response {
    let field = |finding: &Finding| {
        let mut finding = finding.clone();
        let edit = edits.findings.get(&finding.id).cloned().unwrap_or_default();
        Edit { drops_suggestion: false, ..edit.clone() }.apply_to(&mut finding);
        EditableFinding { has_fixed_title: draft.has_fixed_title(&finding.id), finding, edit }
    };
    let mut report = draft.report.clone();
    edits.apply_to(&mut report);
    report.mismatch = report.mismatch.or(draft.report.mismatch.as_ref().map(|_| String::new()));
    layout::render(&EditPage {
        layout: Layout::new(viewer, "/reviews", format!("Draft for {}#{}", repo.name, id.number)),
        page: id.page(&repo.name),
        revision: draft.revision(),
        refusal,
        fields: draft.new_findings().map(field).collect(),
        report,
    })
}

pub(crate) async fn edit(mut viewer: Viewer, path: Path<ReviewPath>) -> Result<Response> {
    let repo = viewer.readable(&path.owner, &path.name).await?;
    let id = path.id()?;
    viewer.require_write_access(&repo)?;
    let actions = viewer.actions(&repo, id.number);
    let draft = actions.draft(id).await?;
    Ok(render_editor(&viewer, &repo, id, &draft, &draft.edits, None))
}

/// Reads what the writer `by` changed in the draft editor's form, compared with the review that the model wrote.
fn edits_from_form(form: &Form, draft: &Draft<'_>, by: &Login) -> Edits {
    // A browser sends each line break as CRLF, and drops those in a field of one line.
    let changed = |name: &str, original: &str| {
        let text = form.get(name)?.replace("\r\n", "\n").trim().to_owned();
        (text != original.replace("\r\n", "\n").trim()).then_some(text)
    };
    let edit = |finding: &Finding| {
        let Finding { id, title, body, suggestion, .. } = finding;
        let is_ticked = |name| form.get(&format!("{name}-{id}")).is_some();
        let former = draft.edits.findings.get(id).and_then(|edit| edit.discarded_by.as_ref());
        let edit = Edit {
            title: changed(&format!("title-{id}"), title),
            body: changed(&format!("body-{id}"), body),
            drops_suggestion: suggestion.is_some() && is_ticked("unsuggest"),
            discarded_by: is_ticked("discard").then(|| former.unwrap_or(by).clone()),
        };
        (edit != Edit::default()).then(|| (id.clone(), edit))
    };
    let Report { summary, mismatch, .. } = &draft.report;
    let mismatch = mismatch.as_ref().and_then(|mismatch| changed("mismatch", mismatch));
    let findings = draft.new_findings().filter_map(edit).collect();
    Edits { summary: changed("summary", summary), mismatch, findings, is_final: false }
}

pub(crate) async fn save(path: Path<ReviewPath>, submission: Submission) -> Result<Response> {
    let Submission { viewer, form } = &submission;
    let repo = submission.writable(&path.owner, &path.name)?;
    let id = path.id()?;
    let actions = viewer.actions(repo, id.number);
    let draft = actions.draft(id).await?;
    let edits = edits_from_form(form, &draft, viewer.login());
    let revision = form.get("revision").unwrap_or_default();
    let (status, refusal) = match draft.save(revision, edits.clone()).await {
        Ok(()) => {
            return Ok(Redirect::to(&format!("{}/preview", id.page(&repo.name))).into_response());
        }
        Err(Refusal::Invalid(why)) => (StatusCode::BAD_REQUEST, why),
        Err(changed @ Refusal::Changed) => {
            (StatusCode::CONFLICT, format!("{changed} Saving again puts yours in place of theirs."))
        }
        Err(other) => return Err(other.into()),
    };
    // The form comes back with all that was typed in it.
    Ok((status, render_editor(viewer, repo, id, &actions.draft(id).await?, &edits, Some(refusal)))
        .into_response())
}

pub(crate) async fn preview(mut viewer: Viewer, path: Path<ReviewPath>) -> Result<Response> {
    let repo = viewer.readable(&path.owner, &path.name).await?;
    let id = path.id()?;
    viewer.require_write_access(&repo)?;
    let actions = viewer.actions(&repo, id.number);
    let draft = actions.draft(id).await?;
    let title = format!("Preview for {}#{}", repo.name, id.number);
    Ok(layout::render(&PreviewPage {
        layout: Layout::new(&viewer, "/reviews", title),
        page: id.page(&repo.name),
        revision: draft.revision(),
        preview: draft.preview(viewer.login(), &viewer.pull_page(&repo, id.number)).await?,
    }))
}

pub(crate) async fn decide(path: Path<ReviewPath>, submission: Submission) -> Result<Redirect> {
    let Submission { viewer, form } = &submission;
    let repo = submission.writable(&path.owner, &path.name)?;
    let id = path.id()?;
    let publishes = match form.get("decision") {
        Some("publish") => true,
        Some("discard") => false,
        _ => return Err(PageError::Invalid("The form says neither publish nor discard.".into())),
    };
    let actions = viewer.actions(repo, id.number);
    let revision = form.get("revision").unwrap_or_default();
    actions.draft(id).await?.decide(revision, viewer.login(), publishes).await?;
    Ok(Redirect::to(&id.page(&repo.name)))
}
