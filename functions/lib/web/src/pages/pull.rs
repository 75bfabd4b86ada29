//! The page of one pull request: whether its head was reviewed, why not, and a form to start a draft.

use askama::Template;
use axum::extract::{Path, Query};
use axum::response::{Redirect, Response};
use nitless_bot::dashboard::{Activity, PullStatus};
use nitless_bot::history::Kind;
use nitless_forge::{ForgeError, InstalledRepo, PullNumber, PullRequest, PullState, RepoName};
use serde::Deserialize;

use super::reviews::Row;
use crate::error::{PageError, Result};
use crate::layout::{self, Layout};
use crate::session::random;
use crate::viewer::{Submission, Viewer};
use crate::{display, markup};

const MAX_REVIEWS: usize = 50;

type PullPath = Path<(String, String, u64)>;

#[derive(Deserialize)]
pub(crate) struct LookupQuery {
    #[serde(default)]
    url: String,
}

#[derive(Template)]
#[template(path = "pull.html")]
struct Page<'a> {
    layout: Layout<'a>,
    repo: &'a InstalledRepo,
    pull: PullRequest,
    pull_status: PullStatus,
    rows: Vec<Row<'a>>,
    /// Why the pull request's newest review is partial, failed or declined, if it is.
    cause: Option<String>,
    can_write: bool,
}

impl Page<'_> {
    /// The row of the review of the pull request's present head commit, if there is such a review.
    fn current(&self) -> Option<&Row<'_>> {
        let (id, _) =
            self.pull_status.current.as_ref().filter(|(_, head)| *head == self.pull.head)?;
        self.rows.iter().find(|row| row.review.id == *id)
    }

    fn has_missed_a_push(&self) -> bool {
        self.pull_status.current.as_ref().is_some_and(|(_, head)| *head != self.pull.head)
    }
}

/// Redirects to the page of a pull request, given its URL or `owner/name#7`.
pub(crate) async fn find(
    viewer: Viewer,
    Query(LookupQuery { url }): Query<LookupQuery>,
) -> Result<Redirect> {
    let parse_short = |(repo, number): (&str, &str)| {
        Some((repo.parse::<RepoName>().ok()?, PullNumber(number.parse().ok()?)))
    };
    let (repo, number) = match url.trim().split_once('#').and_then(parse_short) {
        Some(named) => named,
        None => viewer
            .site
            .github
            .parse_pull_url(url.trim())
            .map_err(|why| PageError::Invalid(format!("{}.", display::label(why))))?,
    };
    Ok(Redirect::to(&format!("/pulls/{repo}/{number}")))
}

async fn read_pull(viewer: &Viewer, repo: &InstalledRepo, number: u64) -> Result<PullRequest> {
    viewer.forge(repo).pull_request(PullNumber(number)).await.map_err(|error| match error {
        ForgeError::NotFound(_) => PageError::NotFound,
        other => other.into(),
    })
}

pub(crate) async fn show(
    mut viewer: Viewer,
    Path((owner, name, number)): PullPath,
) -> Result<Response> {
    let repo = &viewer.readable(&owner, &name).await?;
    let pull = read_pull(&viewer, repo, number).await?;
    let pull_status = viewer.actions(repo, number).pull_status().await?;
    let reviews = viewer.history().of_pull(repo, number, MAX_REVIEWS).await?;
    let mut cause = None;
    if let Some(newest) = reviews
        .first()
        .filter(|it| matches!(it.kind, Kind::Partial | Kind::Failed | Kind::Declined))
    {
        let report =
            viewer.history().detail(repo, newest.id).await?.and_then(|detail| detail.report);
        cause = report.and_then(|report| report.cause).or(newest.cause.clone());
    }
    Ok(layout::render(&Page {
        layout: Layout::new(&viewer, "/reviews", format!("{}#{number}", repo.name))
            .live(pull_status.is_live()),
        repo,
        pull,
        pull_status,
        rows: reviews.into_iter().map(|review| Row::new(&viewer, repo, review)).collect(),
        cause,
        can_write: viewer.can_write(repo),
    }))
}

pub(crate) async fn start_draft(
    Path((owner, name, number)): PullPath,
    submission: Submission,
) -> Result<Redirect> {
    let Submission { viewer, form } = &submission;
    let repo = submission.writable(&owner, &name)?;
    if read_pull(viewer, repo, number).await?.state != PullState::Open {
        return Err(PageError::Conflict("This pull request is closed.".into()));
    }
    let actions = viewer.actions(repo, number);
    actions.request(form.get("focus").unwrap_or_default(), &random()).await?;
    Ok(Redirect::to(&format!("/pulls/{}/{number}", repo.name)))
}
