//! What a forge says about a pull request.

use serde::{Deserialize, Serialize};
use url::Url;

use crate::{Login, RepoId, Sha};

/// A pull request at the moment it was read.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PullRequest {
    /// The pull request's newest commit.
    pub head: Sha,
    /// The branch that the pull request would be merged into.
    pub base_ref: String,
    /// The commit of the base branch that the forge compares the head with, if it has chosen one. The diff
    /// starts at the [merge base](crate::Forge::merge_base) of the two.
    pub base_commit: Option<Sha>,
    pub state: PullState,
    pub draft: bool,
    pub title: String,
    /// The pull request's description. It may be empty.
    pub body: String,
    /// Who opened the pull request. `None` if the account has been deleted, or if Gitea Actions opened it.
    pub author: Option<Login>,
    pub labels: Vec<String>,
    /// Whether the head is in another repository, which may since have been deleted.
    pub fork: bool,
    /// The id of the base repository.
    pub repo_id: RepoId,
    /// Whether the base repository is not marked as private. On Gitea, its owner's visibility may still hide it.
    pub is_public: bool,
    /// The base repository's default branch.
    pub default_branch: String,
    /// The pull request's page.
    pub url: Url,
    /// The URL prefix of the repository's file pages. Add a commit's hash and a path to link to a file.
    pub files_url: Url,
    pub totals: Totals,
}

pub(crate) fn with_segments(page: &Url, segments: &[&str]) -> Url {
    let mut url = page.clone();
    if let Ok(mut path) = url.path_segments_mut() {
        path.pop_if_empty().extend(segments);
    }
    url
}

impl PullRequest {
    /// The URL prefix of the web pages of the files at the head commit. Add a path to link to a file.
    pub fn head_files(&self) -> Url {
        with_segments(&self.files_url, &[self.head.as_str()])
    }
}

/// Who has pushed to a pull request's branch. A commit's author does not show that, because anybody can set it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pushers {
    pub logins: Vec<Login>,
    /// The head commit up to which every push is known. `None` if there is no such commit, as after a change of the
    /// base branch, which can bring anybody's commits into the diff.
    pub known_up_to: Option<Sha>,
}

impl Pushers {
    /// The most pushers that are recorded for a pull request. The limit keeps its stored state small.
    const MAX_LOGINS: usize = 64;

    /// Records an account that pushed, unless the list is full. A deleted account (`None`) is recorded as `ghost`.
    pub fn add(&mut self, login: Option<Login>) {
        let login = login.unwrap_or_else(|| "ghost".into());
        if !self.logins.contains(&login) && !self.is_full() {
            self.logins.push(login);
        }
    }

    /// Whether every push up to `head` is known, and was made by an account that `is_allowed` accepts. It is false if
    /// the list of pushers is full, because some may then be missing.
    pub fn are_all(&self, head: &Sha, is_allowed: impl Fn(&Login) -> bool) -> bool {
        self.known_up_to.as_ref() == Some(head)
            && !self.is_full()
            && self.logins.iter().all(is_allowed)
    }

    fn is_full(&self) -> bool {
        self.logins.len() >= Self::MAX_LOGINS
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PullState {
    Open,
    /// The pull request was closed without being merged.
    Closed,
    Merged,
}

/// The size of a pull request, by the forge's count.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Totals {
    /// The number of changed files.
    pub files: usize,
    pub additions: usize,
    pub deletions: usize,
}
