//! The page of one pull request: whether its head was reviewed, why not, and a form to start a draft.

use askama::Template;
use axum::extract::Path;
use axum::response::{IntoResponse, Redirect, Response};
use nitless_bot::dashboard::{Activity, PullStatus};
use nitless_bot::history::{Kind, Post, Review};
use nitless_forge::{ForgeError, InstalledRepo, PullNumber, PullRequest, PullState};

use super::confirm::{Action, Confirmation};
use super::draft::OpenDraft;
use super::reviews::Row;
use crate::error::{PageError, Result};
use crate::layout::{self, Layout};
use crate::session::hash;
use crate::viewer::{Submission, Viewer};
use crate::{display, markup};

const MAX_REVIEWS: usize = 50;

type PullPath = Path<(String, String, u64)>;

#[derive(Template)]
#[template(path = "pull.html")]
struct Page<'a> {
    layout: Layout,
    repo: &'a InstalledRepo,
    pull: PullRequest,
    pull_status: PullStatus,
    rows: Vec<Row<'a>>,
    /// The review of the pull request's head commit, if the history has one.
    of_head: Option<Review>,
    /// Why the review of the head commit is partial, failed or did not run.
    cause: Option<String>,
    can_write: bool,
}

impl Page<'_> {
    fn is_open(&self) -> bool {
        self.pull.state == PullState::Open
    }

    fn has_missed_a_push(&self) -> bool {
        self.pull_status.current.as_ref().is_some_and(|(_, head)| *head != self.pull.head)
    }

    fn may_start_draft(&self) -> bool {
        let is_requested =
            self.pull_status.is_in_progress() || self.pull_status.has_deferred_request;
        self.can_write && self.is_open() && !is_requested
    }

    /// The ID of the pull request's current review, or an empty text if it has none.
    fn current_id(&self) -> String {
        self.pull_status.current.as_ref().map(|(id, _)| id.to_string()).unwrap_or_default()
    }
}

/// The path of a pull request's page on the dashboard.
pub(super) fn path(repo: &InstalledRepo, number: u64) -> String {
    format!("/pulls/{}/{number}", repo.name)
}

async fn read_pull(viewer: &Viewer, repo: &InstalledRepo, number: u64) -> Result<PullRequest> {
    viewer.forge(repo).pull_request(PullNumber(number)).await.map_err(|error| match error {
        ForgeError::NotFound(_) => PageError::NotFound,
        other => other.into(),
    })
}

/// The review that says what happened to a pull request's head commit, among `reviews`, which are newest first. For a
/// closed pull request, a review that ended is preferred to one that was cut short.
fn review_of_head<'a>(
    reviews: &'a [Review],
    pull: &PullRequest,
    status: &PullStatus,
) -> Option<&'a Review> {
    let mut of_head = reviews.iter().filter(|review| review.head == pull.head);
    if pull.state == PullState::Open {
        let (id, _) = status.current.as_ref()?;
        return of_head.find(|review| review.id == *id);
    }
    of_head.min_by_key(|review| matches!(review.kind, Kind::Closed | Kind::Superseded))
}

pub(crate) async fn show(
    mut viewer: Viewer,
    Path((owner, name, number)): PullPath,
) -> Result<Response> {
    let repo = &viewer.readable(&owner, &name).await?;
    let pull = read_pull(&viewer, repo, number).await?;
    let pull_status = viewer.actions(repo, number).pull_status().await?;
    let reviews = viewer.history().of_pull(repo, number, MAX_REVIEWS).await?;
    let of_head = review_of_head(&reviews, &pull, &pull_status).cloned();
    let mut cause = None;
    if let Some(review) = &of_head
        && matches!(review.kind, Kind::Partial | Kind::Failed | Kind::Declined)
    {
        let report =
            viewer.history().detail(repo, review.id).await?.and_then(|detail| detail.report);
        cause = report.and_then(|report| report.cause).or(review.cause.clone());
    }
    Ok(layout::render(&Page {
        layout: Layout::new(&viewer, "/reviews", format!("{}#{number}", repo.name))
            .live(pull_status.is_live()),
        repo,
        pull,
        pull_status,
        rows: reviews.into_iter().map(|review| Row::new(&viewer, repo, review)).collect(),
        of_head,
        cause,
        can_write: viewer.can_write(repo),
    }))
}

/// Asks for a draft. If another draft waits, the person first has to confirm that it is replaced.
pub(crate) async fn start_draft(
    Path((owner, name, number)): PullPath,
    submission: Submission,
) -> Result<Response> {
    let Submission { viewer, form } = &submission;
    let repo = submission.writable(&owner, &name)?;
    let pull_page = path(repo, number);
    if read_pull(viewer, repo, number).await?.state != PullState::Open {
        let why = "This pull request is closed, so it cannot get a draft.".into();
        return Err(PageError::Conflict { why, pull_page });
    }
    let [focus, current, replaces] =
        ["focus", "current", "replaces"].map(|name| form.get(name).unwrap_or_default());
    // The same form always gives the same salt, so a double click asks only once. Each review gives a new one.
    let salt = hash(&format!("{} {current} {focus}", form.session_id.csrf()));
    let actions = viewer.actions(repo, number);
    let status = actions.pull_status().await?;
    if let Some(waiting) = status.waiting_draft
        && waiting.to_string() != replaces
        && !status.has_received(&salt)
    {
        let open = OpenDraft::load(viewer, repo, waiting).await?;
        let question = format!("Replace the draft for {}?", open.pull_name());
        return Ok(layout::render(&Confirmation {
            layout: Layout::new(viewer, "/reviews", question),
            action: Action::ReplaceDraft { is_edited: open.draft.edits().has_changes() },
            target: pull_page,
            fields: &[("focus", focus), ("current", current), ("replaces", &waiting.to_string())],
            back: format!("{}/draft", open.page()),
        }));
    }
    match actions.request(focus, &salt).await {
        Ok(()) => Ok(Redirect::to(&pull_page).into_response()),
        Err(refusal) => Err(PageError::refused(refusal, pull_page)),
    }
}
