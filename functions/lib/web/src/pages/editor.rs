//! The page to edit a draft review. A form that cannot be saved comes back with all that was typed in it.

use askama::Template;
use axum::extract::Path;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect, Response};
use nitless_bot::dashboard::{Draft, DraftStatus, Edit, Edits, Refusal};
use nitless_bot::history::Carried;
use nitless_engine::{Finding, Report};
use nitless_forge::Login;

use super::draft::{OpenDraft, posted_as_plain_text};
use super::review::ReviewPath;
use crate::error::Result;
use crate::layout::{self, Layout};
use crate::viewer::{Form, Submission, Viewer};

#[derive(Template)]
#[template(path = "editor.html")]
struct Page<'a> {
    layout: Layout,
    open: &'a OpenDraft<'a>,
    /// Why the draft cannot be published, if it cannot.
    obstacle: Option<String>,
    /// Why the edits in the form are not saved, and what to do. `None` if they are saved.
    unsaved: Option<&'a str>,
    carried: Option<&'a Carried>,
    plain_text: String,
    /// The draft's report, with the edits to its summary applied.
    report: Report,
    fields: Vec<EditableFinding<'a>>,
}

/// A finding in the editor of a draft review, with a writer's edits applied. It keeps its suggested fix, even if the
/// writer chose not to publish that.
struct EditableFinding<'a> {
    finding: Finding,
    /// The finding as the model wrote it.
    original: &'a Finding,
    edit: Edit,
    has_fixed_title: bool,
    /// The finding's title in the previous draft, if its edit was copied from there.
    earlier_title: Option<&'a String>,
}

/// Renders the editor of a draft with `edits` in its fields.
fn render(
    open: &OpenDraft<'_>,
    edits: &Edits,
    carried: Option<&Carried>,
    unsaved: Option<&str>,
) -> Response {
    let draft = &open.draft;
    let fields = draft.new_findings().map(|original| {
        let mut finding = original.clone();
        let edit = edits.findings.get(&finding.id).cloned().unwrap_or_default();
        Edit { drops_suggestion: false, ..edit.clone() }.apply_to(&mut finding);
        EditableFinding {
            has_fixed_title: draft.has_fixed_title(&finding.id),
            earlier_title: carried.and_then(|it| it.earlier_titles.get(&finding.id)),
            finding,
            original,
            edit,
        }
    });
    let mut report = draft.report().clone();
    edits.apply_to(&mut report);
    report.mismatch = report.mismatch.or(draft.report().mismatch.as_ref().map(|_| String::new()));
    layout::render(&Page {
        layout: Layout::new(open.viewer, "/reviews", format!("Draft for {}", open.pull_name())),
        open,
        obstacle: open.obstacle(),
        unsaved,
        carried,
        plain_text: posted_as_plain_text(edits),
        fields: fields.collect(),
        report,
    })
}

pub(crate) async fn show(mut viewer: Viewer, path: Path<ReviewPath>) -> Result<Response> {
    let repo = viewer.readable(&path.owner, &path.name).await?;
    let open = OpenDraft::at(&viewer, &repo, &path).await?;
    if open.is_decided() {
        return Ok(Redirect::to(&open.page()).into_response());
    }
    Ok(render(&open, open.draft.edits(), open.draft.carried(), None))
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
        let former = draft.edits().findings.get(id).and_then(|edit| edit.discarded_by.as_ref());
        let edit = Edit {
            title: changed(&format!("title-{id}"), title),
            body: changed(&format!("body-{id}"), body),
            drops_suggestion: suggestion.is_some() && is_ticked("unsuggest"),
            discarded_by: is_ticked("discard").then(|| former.unwrap_or(by).clone()),
        };
        (edit != Edit::default()).then(|| (id.clone(), edit))
    };
    let Report { summary, mismatch, .. } = draft.report();
    let mismatch = mismatch.as_ref().and_then(|mismatch| changed("mismatch", mismatch));
    let findings = draft.new_findings().filter_map(edit).collect();
    Edits { summary: changed("summary", summary), mismatch, findings, ..Edits::default() }
}

pub(crate) async fn save(path: Path<ReviewPath>, submission: Submission) -> Result<Response> {
    let Submission { viewer, form } = &submission;
    let repo = submission.writable(&path.owner, &path.name)?;
    let open = OpenDraft::at(viewer, repo, &path).await?;
    let edits = edits_from_form(form, &open.draft, viewer.login());
    match open.draft.save(form.get("revision").unwrap_or_default(), edits.clone()).await {
        Ok(()) => Ok(Redirect::to(&page_after_saving(&open).await?).into_response()),
        Err(failed @ Refusal::Failed(_)) => Err(open.refused(failed)),
        // The draft is loaded again, so that the form gets the newest version tag.
        Err(refusal) => {
            show_unsaved(&OpenDraft::at(viewer, repo, &path).await?, &edits, refusal).await
        }
    }
}

/// The path to go to after a draft's edits are saved: its preview, or else the draft that has replaced it.
async fn page_after_saving(open: &OpenDraft<'_>) -> Result<String> {
    if open.draft.status == DraftStatus::Waiting {
        return Ok(format!("{}/preview", open.page()));
    }
    let successor = open.successor().await?;
    Ok(format!("{}/draft", successor.as_ref().unwrap_or(open).page()))
}

/// Shows `edits` that were refused. If somebody has already edited the draft that replaced this one, they are shown in
/// that draft, where they can be saved.
async fn show_unsaved(open: &OpenDraft<'_>, edits: &Edits, refusal: Refusal) -> Result<Response> {
    if !open.draft.accepts_edits
        && let Some(next) = open.successor().await?
    {
        let (merged, carried) = next.draft.with_edits_from(&open.draft, edits);
        let why = "A newer draft has replaced the one that you edited, and somebody has edited it too. \
                   This form has both their edits and yours. Check it, then save.";
        let page = render(&next, &merged, Some(&carried), Some(why));
        return Ok((StatusCode::CONFLICT, page).into_response());
    }
    let (status, why) = match refusal {
        Refusal::Invalid(why) => (StatusCode::BAD_REQUEST, why),
        _ if open.draft.accepts_edits => (
            StatusCode::CONFLICT,
            format!("{refusal} If you save again, your edits replace theirs."),
        ),
        _ => (StatusCode::CONFLICT, "Your text is still below, so that you can copy it.".into()),
    };
    Ok((status, render(open, edits, None, Some(&why))).into_response())
}
