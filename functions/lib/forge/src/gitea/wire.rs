//! Pull requests, reviews and comments as Gitea writes them, and how they map to ours.

use jiff::Timestamp;
use nitless_core::RepoPath;
use serde::Deserialize;
use url::Url;

use crate::{
    CommentId, Login, PostedReview, PullRequest, PullState, RepoId, RepoName, ReviewId,
    ReviewState, Sha, Totals,
};

#[derive(Deserialize)]
pub(super) struct User {
    /// The user's id. It is below 1 for the placeholder users of a deleted account and of Gitea Actions.
    id: i64,
    pub(super) login: Login,
}

impl User {
    pub(super) fn real_login(self) -> Option<Login> {
        (self.id > 0).then_some(self.login)
    }
}

pub(super) fn is_by(user: Option<&User>, login: &Login) -> bool {
    user.is_some_and(|user| user.login == *login)
}

#[derive(Deserialize)]
pub(super) struct Repo {
    id: RepoId,
    pub(super) private: bool,
    pub(super) owner: Owner,
    pub(super) default_branch: String,
    html_url: Url,
}

#[derive(Deserialize)]
pub(super) struct ListedRepo {
    pub(super) id: RepoId,
    pub(super) full_name: RepoName,
    pub(super) permissions: Permissions,
}

#[derive(Deserialize)]
pub(super) struct Permissions {
    pub(super) admin: bool,
}

#[derive(Deserialize)]
pub(super) struct Owner {
    pub(super) login: Login,
    /// Who can see the owner: `public`, `limited` (signed-in users) or `private`.
    pub(super) visibility: String,
}

#[derive(Deserialize)]
pub(super) struct Pull {
    state: String,
    merged: bool,
    #[serde(default)]
    draft: bool,
    title: String,
    body: String,
    user: Option<User>,
    labels: Option<Vec<Label>>,
    head: Head,
    base: Base,
    /// The merge base's hash. Empty until Gitea has computed it.
    #[serde(default)]
    merge_base: String,
    html_url: Url,
    #[serde(default)]
    changed_files: usize,
    #[serde(default)]
    additions: usize,
    #[serde(default)]
    deletions: usize,
}

#[derive(Deserialize)]
pub(super) struct Label {
    pub(super) id: u64,
    pub(super) name: String,
}

#[derive(Deserialize)]
struct Head {
    sha: Sha,
    repo_id: i64,
}

#[derive(Deserialize)]
struct Base {
    #[serde(rename = "ref")]
    branch: String,
    repo: Repo,
}

impl From<Pull> for PullRequest {
    fn from(pull: Pull) -> Self {
        let Base { branch, repo } = pull.base;
        Self {
            head: pull.head.sha,
            base_ref: branch,
            base_commit: pull.merge_base.parse().ok(),
            state: match pull.state.as_str() {
                "open" => PullState::Open,
                _ if pull.merged => PullState::Merged,
                _ => PullState::Closed,
            },
            draft: pull.draft,
            title: pull.title,
            body: pull.body,
            author: pull.user.and_then(User::real_login),
            labels: pull.labels.into_iter().flatten().map(|label| label.name).collect(),
            fork: u64::try_from(pull.head.repo_id) != Ok(repo.id.0),
            repo_id: repo.id,
            is_public: !repo.private,
            default_branch: repo.default_branch,
            url: pull.html_url,
            files_url: crate::pull_request::with_segments(&repo.html_url, &["src", "commit"]),
            totals: Totals {
                files: pull.changed_files,
                additions: pull.additions,
                deletions: pull.deletions,
            },
        }
    }
}

/// A pull request's review, or a request for a review, as Gitea's API lists it.
#[derive(Deserialize)]
pub(super) struct Review {
    pub(super) id: ReviewId,
    pub(super) user: Option<User>,
    state: String,
    dismissed: bool,
    body: String,
    commit_id: String,
    pub(super) comments_count: usize,
    /// The review's page. Empty for a review that has not been submitted.
    html_url: String,
    pull_request_url: Url,
}

impl Review {
    /// The review's state. `None` for a review request.
    pub(super) fn state(&self) -> Option<ReviewState> {
        Some(match self.state.as_str() {
            "PENDING" => ReviewState::Pending,
            "COMMENT" => ReviewState::Commented,
            "APPROVED" | "REQUEST_CHANGES" if self.dismissed => ReviewState::Dismissed,
            "APPROVED" => ReviewState::Approved,
            "REQUEST_CHANGES" => ReviewState::ChangesRequested,
            _ => return None,
        })
    }

    /// The id of the comment in which Gitea shows the review's text. Only the review's URL has that id.
    pub(super) fn comment(&self) -> Option<CommentId> {
        self.html_url.rsplit_once("#issuecomment-")?.1.parse().ok().map(CommentId)
    }

    pub(super) fn posted(self) -> Option<PostedReview> {
        Some(PostedReview {
            id: self.id,
            handle: String::new(),
            state: self.state()?,
            commit: self.commit_id.parse().ok(),
            url: self.html_url.parse().unwrap_or(self.pull_request_url),
            body: self.body,
        })
    }
}

#[derive(Deserialize)]
pub(super) struct Comment {
    pub(super) id: CommentId,
    pub(super) user: Option<User>,
    pub(super) body: String,
    pub(super) created_at: Timestamp,
    pub(super) html_url: Url,
}

impl From<Comment> for crate::Comment {
    fn from(Comment { id, body, html_url, .. }: Comment) -> Self {
        Self { id, body, url: html_url }
    }
}

/// A comment on one line of a pull request's diff, as Gitea's API returns it.
#[derive(Deserialize)]
pub(super) struct LineComment {
    #[serde(flatten)]
    pub(super) comment: Comment,
    pub(super) pull_request_review_id: ReviewId,
    pub(super) path: RepoPath,
    /// The comment's line in the new version of the file, or 0 if the comment is on the old version.
    pub(super) position: u32,
    /// The comment's line in the old version of the file, or 0 if the comment is on the new version.
    pub(super) original_position: u32,
    pub(super) resolver: Option<User>,
}

#[derive(Deserialize)]
pub(super) struct Branch {
    pub(super) commit: Tip,
    #[serde(default)]
    pub(super) enable_status_check: bool,
    pub(super) status_check_contexts: Option<Vec<String>>,
}

#[derive(Deserialize)]
pub(super) struct Tip {
    pub(super) id: Sha,
}
