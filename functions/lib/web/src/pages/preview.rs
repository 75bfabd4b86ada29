//! The page that shows what a draft review would post, and the forms to publish or discard it.

use askama::Template;
use axum::extract::Path;
use axum::response::{IntoResponse, Redirect, Response};
use nitless_bot::dashboard::Preview;

use super::confirm::{Action, Confirmation};
use super::draft::{OpenDraft, posted_as_plain_text};
use super::review::ReviewPath;
use crate::error::{PageError, Result};
use crate::layout::{self, Layout};
use crate::markup;
use crate::viewer::{Submission, Viewer};

#[derive(Template)]
#[template(path = "preview.html")]
struct Page<'a> {
    layout: Layout,
    open: &'a OpenDraft<'a>,
    plain_text: String,
    preview: Preview,
}

pub(crate) async fn show(mut viewer: Viewer, path: Path<ReviewPath>) -> Result<Response> {
    let repo = viewer.readable(&path.owner, &path.name).await?;
    let open = &OpenDraft::at(&viewer, &repo, &path).await?;
    if open.is_decided() {
        return Ok(Redirect::to(&open.page()).into_response());
    }
    let pull_url = viewer.pull_page(&repo, open.number());
    let preview = open.draft.preview(viewer.login(), &pull_url).await;
    Ok(layout::render(&Page {
        layout: Layout::new(&viewer, "/reviews", format!("Preview for {}", open.pull_name())),
        open,
        plain_text: posted_as_plain_text(open.draft.edits()),
        preview: preview.map_err(|refusal| open.refused(refusal))?,
    }))
}

pub(crate) async fn confirm_discard(
    mut viewer: Viewer,
    path: Path<ReviewPath>,
) -> Result<Response> {
    let repo = viewer.readable(&path.owner, &path.name).await?;
    let open = OpenDraft::at(&viewer, &repo, &path).await?;
    open.draft.status.require_waiting().map_err(|refusal| open.refused(refusal))?;
    let question = format!("Discard the draft for {}?", open.pull_name());
    let preview = format!("{}/preview", open.page());
    Ok(layout::render(&Confirmation {
        layout: Layout::new(&viewer, "/reviews", question),
        action: Action::DiscardDraft,
        target: preview.clone(),
        fields: &[("revision", open.draft.revision()), ("decision", "discard")],
        back: preview,
    }))
}

pub(crate) async fn decide(path: Path<ReviewPath>, submission: Submission) -> Result<Redirect> {
    let Submission { viewer, form } = &submission;
    let repo = submission.writable(&path.owner, &path.name)?;
    let publishes = match form.get("decision") {
        Some("publish") => true,
        Some("discard") => false,
        _ => {
            return Err(PageError::Invalid(
                "The form did not say whether to publish or discard the draft.".into(),
            ));
        }
    };
    let open = OpenDraft::at(viewer, repo, &path).await?;
    let revision = form.get("revision").unwrap_or_default();
    let decided = open.draft.decide(revision, viewer.login(), publishes).await;
    decided.map_err(|refusal| open.refused(refusal))?;
    Ok(Redirect::to(&open.page()))
}
