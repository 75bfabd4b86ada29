//! One pull request: whether its head was reviewed, why not, and the way to a draft.

use askama::Template;
use axum::extract::{Path, Query};
use axum::response::{Redirect, Response};
use nitless_bot::dashboard::{Activity, DashboardActions, Standing};
use nitless_bot::history::Kind;
use nitless_forge::{ForgeError, InstalledRepo, PullNumber, PullRequest, PullState, RepoName};
use serde::Deserialize;

use super::reviews::Row;
use crate::frame::{self, Frame};
use crate::problem::{Problem, Result};
use crate::session::random;
use crate::viewer::{Submission, Viewer};
use crate::{markup, words};

const MAX_REVIEWS: usize = 50;

type Address = Path<(String, String, u64)>;

#[derive(Deserialize)]
pub(crate) struct Lookup {
    #[serde(default)]
    url: String,
}

#[derive(Template)]
#[template(path = "pull.html")]
struct Page<'a> {
    frame: Frame<'a>,
    repo: &'a InstalledRepo,
    pull: PullRequest,
    standing: Standing,
    rows: Vec<Row<'a>>,
    /// Why its newest review fell short, if it did.
    cause: Option<String>,
    can_write: bool,
}

impl Page<'_> {
    /// The review of the head that it has now.
    fn current(&self) -> Option<&Row<'_>> {
        let (id, _) = self.standing.current.as_ref().filter(|(_, head)| *head == self.pull.head)?;
        self.rows.iter().find(|row| row.review.id == *id)
    }

    fn has_missed_a_push(&self) -> bool {
        self.standing.current.as_ref().is_some_and(|(_, head)| *head != self.pull.head)
    }
}

/// Takes a pull request's address, or `owner/name#7`.
pub(crate) async fn find(viewer: Viewer, Query(Lookup { url }): Query<Lookup>) -> Result<Redirect> {
    let short = |(repo, number): (&str, &str)| {
        Some((repo.parse::<RepoName>().ok()?, PullNumber(number.parse().ok()?)))
    };
    let (repo, number) = match url.trim().split_once('#').and_then(short) {
        Some(named) => named,
        None => viewer
            .site
            .github
            .parse_pull_url(url.trim())
            .map_err(|why| Problem::Invalid(format!("{}.", words::label(why))))?,
    };
    Ok(Redirect::to(&format!("/pulls/{repo}/{number}")))
}

async fn read(viewer: &Viewer, repo: &InstalledRepo, number: u64) -> Result<PullRequest> {
    viewer.forge(repo).pull_request(PullNumber(number)).await.map_err(|error| match error {
        ForgeError::NotFound(_) => Problem::NotFound,
        other => other.into(),
    })
}

pub(crate) async fn show(
    mut viewer: Viewer,
    Path((owner, name, number)): Address,
) -> Result<Response> {
    let repo = &viewer.readable(&owner, &name).await?;
    let pull = read(&viewer, repo, number).await?;
    let standing = DashboardActions::new(&viewer.site.platform, repo, number).standing().await?;
    let reviews = viewer.history().of_pull(repo, number, MAX_REVIEWS).await?;
    let mut cause = None;
    if let Some(newest) = reviews
        .first()
        .filter(|it| matches!(it.kind, Kind::Partial | Kind::Failed | Kind::Declined))
    {
        let report =
            viewer.history().dossier(repo, newest.id).await?.and_then(|dossier| dossier.report);
        cause = report.and_then(|report| report.cause).or(newest.cause.clone());
    }
    Ok(frame::show(&Page {
        frame: Frame::new(&viewer, "/reviews", format!("{}#{number}", repo.name))
            .live(standing.is_live()),
        repo,
        pull,
        standing,
        rows: reviews.into_iter().map(|review| Row::new(&viewer, repo, review)).collect(),
        cause,
        can_write: viewer.can_write(repo),
    }))
}

pub(crate) async fn request(
    Path((owner, name, number)): Address,
    sent: Submission,
) -> Result<Redirect> {
    let (repo, Submission { viewer, form }) = (sent.writable(&owner, &name)?, &sent);
    if read(viewer, repo, number).await?.state != PullState::Open {
        return Err(Problem::Conflict("This pull request is closed.".into()));
    }
    let desk = DashboardActions::new(&viewer.site.platform, repo, number);
    desk.request(form.get("focus").unwrap_or_default(), &random()).await?;
    Ok(Redirect::to(&format!("/pulls/{}/{number}", repo.name)))
}
