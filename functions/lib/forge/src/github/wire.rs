//! Pull requests, reviews and comments as GitHub writes them, and how they map to ours.

use nitless_core::RepoPath;
use nitless_core::change::Side;
use serde::{Deserialize, Serialize};
use url::Url;

use crate::{
    CommentId, Login, PostedReview, PullRequest, PullState, RepoId, RepoName, ReviewEvent,
    ReviewId, ReviewState, Sha, Totals,
};

#[derive(Deserialize)]
pub(super) struct User {
    pub(super) login: Login,
}

/// A review or comment with its author, whose account may have been deleted.
#[derive(Deserialize)]
pub(super) struct Authored<T> {
    pub(super) user: Option<User>,
    #[serde(flatten)]
    pub(super) post: T,
}

#[derive(Deserialize)]
pub(super) struct Object {
    pub(super) sha: Sha,
}

#[derive(Deserialize)]
pub(super) struct Repo {
    id: RepoId,
    pub(super) full_name: Option<RepoName>,
    pub(super) private: bool,
    pub(super) default_branch: String,
    html_url: Url,
}

#[derive(Deserialize)]
pub(super) struct Pull {
    state: OpenState,
    merged: bool,
    #[serde(default)]
    draft: bool,
    pub(super) title: String,
    pub(super) body: Option<String>,
    user: Option<User>,
    labels: Vec<Label>,
    pub(super) head: Head,
    pub(super) base: Base,
    html_url: Url,
    pub(super) changed_files: usize,
    additions: usize,
    deletions: usize,
}

#[derive(Deserialize)]
pub(super) struct Label {
    pub(super) name: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum OpenState {
    Open,
    Closed,
}

#[derive(Deserialize)]
pub(super) struct Head {
    pub(super) sha: Sha,
    #[serde(rename = "ref", default)]
    pub(super) branch: String,
    /// Null once a fork is deleted.
    pub(super) repo: Option<Repo>,
}

#[derive(Deserialize)]
pub(super) struct Base {
    /// The branch's tip when GitHub last compared it with the head. It is not the merge base.
    pub(super) sha: Sha,
    #[serde(rename = "ref")]
    pub(super) branch: String,
    repo: Repo,
}

impl From<Pull> for PullRequest {
    fn from(pull: Pull) -> Self {
        let Base { sha, branch, repo } = pull.base;
        Self {
            head: pull.head.sha,
            base_ref: branch,
            base_commit: Some(sha),
            state: match pull.state {
                OpenState::Open => PullState::Open,
                OpenState::Closed if pull.merged => PullState::Merged,
                OpenState::Closed => PullState::Closed,
            },
            draft: pull.draft,
            title: pull.title,
            body: pull.body.unwrap_or_default(),
            author: pull.user.map(|user| user.login),
            labels: pull.labels.into_iter().map(|label| label.name).collect(),
            fork: pull.head.repo.is_none_or(|head| head.id != repo.id),
            repo_id: repo.id,
            is_public: !repo.private,
            default_branch: repo.default_branch,
            url: pull.html_url,
            files_url: crate::pull_request::with_segments(&repo.html_url, &["blob"]),
            totals: Totals {
                files: pull.changed_files,
                additions: pull.additions,
                deletions: pull.deletions,
            },
        }
    }
}

#[derive(Deserialize)]
pub(super) struct Review {
    id: ReviewId,
    node_id: String,
    state: String,
    commit_id: Option<Sha>,
    body: Option<String>,
    html_url: Url,
}

impl From<Review> for PostedReview {
    fn from(review: Review) -> Self {
        Self {
            id: review.id,
            handle: review.node_id,
            state: match review.state.as_str() {
                "PENDING" => ReviewState::Pending,
                "APPROVED" => ReviewState::Approved,
                "CHANGES_REQUESTED" => ReviewState::ChangesRequested,
                "DISMISSED" => ReviewState::Dismissed,
                _ => ReviewState::Commented,
            },
            commit: review.commit_id,
            body: review.body.unwrap_or_default(),
            url: review.html_url,
        }
    }
}

#[derive(Deserialize)]
pub(super) struct InlineComment {
    id: CommentId,
    pull_request_review_id: Option<ReviewId>,
    path: RepoPath,
    line: Option<u32>,
    body: String,
    html_url: Url,
}

impl From<InlineComment> for crate::InlineComment {
    fn from(comment: InlineComment) -> Self {
        let InlineComment { id, pull_request_review_id, path, line, body, html_url } = comment;
        Self { id, review: pull_request_review_id, path, line, body, url: html_url }
    }
}

#[derive(Deserialize)]
pub(super) struct Comment {
    id: CommentId,
    body: Option<String>,
    html_url: Url,
}

impl From<Comment> for crate::Comment {
    fn from(Comment { id, body, html_url }: Comment) -> Self {
        Self { id, body: body.unwrap_or_default(), url: html_url }
    }
}

#[derive(Serialize)]
pub(super) struct Text<'a> {
    pub(super) body: &'a str,
}

#[derive(Serialize)]
pub(super) struct Dismissal<'a> {
    pub(super) message: &'a str,
}

#[derive(Serialize)]
pub(super) struct NewReview<'a> {
    commit_id: &'a Sha,
    event: &'static str,
    body: &'a str,
    comments: Vec<NewInlineComment<'a>>,
}

impl<'a> From<&'a crate::NewReview> for NewReview<'a> {
    fn from(review: &'a crate::NewReview) -> Self {
        Self {
            commit_id: &review.commit,
            event: match review.event {
                ReviewEvent::Approve => "APPROVE",
                ReviewEvent::RequestChanges => "REQUEST_CHANGES",
                ReviewEvent::Comment => "COMMENT",
            },
            body: &review.body,
            comments: review.comments.iter().map(Into::into).collect(),
        }
    }
}

#[derive(Serialize)]
struct NewInlineComment<'a> {
    path: &'a RepoPath,
    body: &'a str,
    line: u32,
    side: &'static str,
    /// GitHub refuses a range whose start does not precede its end.
    #[serde(flatten)]
    start: Option<RangeStart>,
}

#[derive(Serialize)]
struct RangeStart {
    start_line: u32,
    start_side: &'static str,
}

impl<'a> From<&'a crate::NewInlineComment> for NewInlineComment<'a> {
    fn from(comment: &'a crate::NewInlineComment) -> Self {
        let &crate::NewInlineComment { ref path, side, start_line, line, ref body } = comment;
        let side = match side {
            Side::New => "RIGHT",
            Side::Old => "LEFT",
        };
        let start = (start_line != line).then_some(RangeStart { start_line, start_side: side });
        Self { path, body, line, side, start }
    }
}
