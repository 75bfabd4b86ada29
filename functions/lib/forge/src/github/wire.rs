//! Pull requests, reviews and comments as GitHub writes them, and how they map to ours.

use nitless_core::{RepoPath, Side};
use serde::Deserialize;
use serde_json::{Value, json};
use url::Url;

use crate::{
    CommentId, Login, NewInlineComment, NewReview, PostedReview, PullRequest, PullState, RepoId,
    RepoName, ReviewEvent, ReviewId, ReviewState, Sha, Totals,
};

#[derive(Deserialize)]
pub(super) struct User {
    pub(super) login: Login,
}

/// A review or comment from GitHub's API, with its author. `user` is `None` for a deleted account.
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

/// One page of the list of an installation's repositories.
#[derive(Deserialize)]
pub(super) struct RepoPage {
    pub(super) total_count: usize,
    pub(super) repositories: Vec<ListedRepo>,
}

#[derive(Deserialize)]
pub(super) struct ListedRepo {
    pub(super) id: RepoId,
    pub(super) full_name: RepoName,
    pub(super) permissions: Option<Rights>,
}

#[derive(Deserialize)]
pub(super) struct Rights {
    pub(super) push: bool,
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
    /// The repository that has the head branch. `None` if it was a fork that has been deleted.
    pub(super) repo: Option<Repo>,
}

#[derive(Deserialize)]
pub(super) struct Base {
    /// The base branch's newest commit when GitHub last compared it with the head. It is not the merge base.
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

/// The body of the request that submits a review.
pub(super) fn new_review(NewReview { commit, event, body, comments }: &NewReview) -> Value {
    let event = match event {
        ReviewEvent::Approve => "APPROVE",
        ReviewEvent::RequestChanges => "REQUEST_CHANGES",
        ReviewEvent::Comment => "COMMENT",
    };
    let comments: Vec<_> = comments.iter().map(new_inline_comment).collect();
    json!({"commit_id": commit, "event": event, "body": body, "comments": comments})
}

fn new_inline_comment(comment: &NewInlineComment) -> Value {
    let NewInlineComment { path, side, start_line, line, body } = comment;
    let side = match side {
        Side::New => "RIGHT",
        Side::Old => "LEFT",
    };
    let mut fields = json!({"path": path, "body": body, "line": line, "side": side});
    // GitHub refuses a range whose start does not precede its end.
    if start_line != line {
        fields["start_line"] = json!(start_line);
        fields["start_side"] = json!(side);
    }
    fields
}
