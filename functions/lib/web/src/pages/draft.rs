//! Editing a draft, looking at what it would post, and deciding on it.

use askama::Template;
use axum::extract::Path;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect, Response};
use nitless_bot::dashboard::{DashboardActions, Draft, Edit, Edits, Preview, Refusal};
use nitless_bot::history::Id;
use nitless_engine::Report;
use nitless_engine::report::Finding;
use nitless_forge::{InstalledRepo, Login};

use super::review::{Address, id as parse_id};
use crate::frame::{self, Frame};
use crate::markup;
use crate::problem::{Problem, Result};
use crate::viewer::{Form, Submission, Viewer};

#[derive(Template)]
#[template(path = "draft.html")]
struct Editor<'a> {
    frame: Frame<'a>,
    /// The path of the review's own page.
    page: String,
    revision: &'a str,
    /// Why what is shown has not been saved.
    refusal: Option<String>,
    report: Report,
    fields: Vec<Field>,
}

/// A finding in the editor's words, with its suggestion whether or not that is kept.
struct Field {
    finding: Finding,
    edit: Edit,
    has_fixed_title: bool,
}

#[derive(Template)]
#[template(path = "preview.html")]
struct Previewer<'a> {
    frame: Frame<'a>,
    page: String,
    revision: &'a str,
    preview: Preview,
}

fn editor(
    viewer: &Viewer,
    repo: &InstalledRepo,
    id: Id,
    draft: &Draft<'_>,
    edits: &Edits,
    refusal: Option<String>,
) -> Response {
    let field = |finding: &Finding| {
        let (mut finding, edit) =
            (finding.clone(), edits.findings.get(&finding.id).cloned().unwrap_or_default());
        Edit { drops_suggestion: false, ..edit.clone() }.reword(&mut finding);
        Field { has_fixed_title: draft.has_fixed_title(&finding.id), finding, edit }
    };
    let mut report = draft.report.clone();
    edits.reword(&mut report);
    report.mismatch = report.mismatch.or(draft.report.mismatch.as_ref().map(|_| String::new()));
    frame::show(&Editor {
        frame: Frame::new(viewer, "/reviews", format!("Draft for {}#{}", repo.name, id.number)),
        page: id.page(&repo.name),
        revision: draft.revision(),
        refusal,
        fields: draft.new_findings().map(field).collect(),
        report,
    })
}

pub(crate) async fn edit(mut viewer: Viewer, Path((owner, name, id)): Address) -> Result<Response> {
    let (repo, id) = (viewer.readable(&owner, &name).await?, parse_id(&id)?);
    let desk = DashboardActions::new(&viewer.site.platform, viewer.as_writer(&repo)?, id.number);
    let draft = desk.draft(id).await?;
    Ok(editor(&viewer, &repo, id, &draft, &draft.edits, None))
}

/// What a form changes of the model's words.
fn edits_in(form: &Form, draft: &Draft<'_>, by: &Login) -> Edits {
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
    Edits::new(
        changed("summary", summary),
        mismatch,
        draft.new_findings().filter_map(edit).collect(),
    )
}

pub(crate) async fn save(Path((owner, name, id)): Address, sent: Submission) -> Result<Response> {
    let (repo, id, Submission { viewer, form }) =
        (sent.writable(&owner, &name)?, parse_id(&id)?, &sent);
    let desk = DashboardActions::new(&viewer.site.platform, repo, id.number);
    let draft = desk.draft(id).await?;
    let edits = edits_in(form, &draft, viewer.login());
    let (status, refusal) = match draft
        .save(form.get("revision").unwrap_or_default(), edits.clone())
        .await
    {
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
    Ok((status, editor(viewer, repo, id, &desk.draft(id).await?, &edits, Some(refusal)))
        .into_response())
}

pub(crate) async fn preview(
    mut viewer: Viewer,
    Path((owner, name, id)): Address,
) -> Result<Response> {
    let (repo, id) = (viewer.readable(&owner, &name).await?, parse_id(&id)?);
    let desk = DashboardActions::new(&viewer.site.platform, viewer.as_writer(&repo)?, id.number);
    let draft = desk.draft(id).await?;
    Ok(frame::show(&Previewer {
        frame: Frame::new(&viewer, "/reviews", format!("Preview for {}#{}", repo.name, id.number)),
        page: id.page(&repo.name),
        revision: draft.revision(),
        preview: draft.preview(viewer.login(), &viewer.pull_page(&repo, id.number)).await?,
    }))
}

pub(crate) async fn decide(Path((owner, name, id)): Address, sent: Submission) -> Result<Redirect> {
    let (repo, id, Submission { viewer, form }) =
        (sent.writable(&owner, &name)?, parse_id(&id)?, &sent);
    let publishes = match form.get("decision") {
        Some("publish") => true,
        Some("discard") => false,
        _ => return Err(Problem::Invalid("The form says neither publish nor discard.".into())),
    };
    let desk = DashboardActions::new(&viewer.site.platform, repo, id.number);
    let revision = form.get("revision").unwrap_or_default();
    desk.draft(id).await?.decide(revision, viewer.login(), publishes).await?;
    Ok(Redirect::to(&id.page(&repo.name)))
}
