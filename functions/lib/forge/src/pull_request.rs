//! What a forge says about a pull request.

use url::Url;

use crate::{Login, RepoId, Sha};

/// A pull request at the moment it was read.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PullRequest {
    /// Its newest commit.
    pub head: Sha,
    /// The branch that it would be merged into.
    pub base_ref: String,
    /// Whether it is still open.
    pub state: PullState,
    /// Whether its author calls it a draft.
    pub draft: bool,
    /// The author's title.
    pub title: String,
    /// The author's description, or nothing.
    pub body: String,
    /// Who opened it, unless the account is gone.
    pub author: Option<Login>,
    /// The names of its labels.
    pub labels: Vec<String>,
    /// Whether it comes from another repository, which may since have been deleted.
    pub fork: bool,
    /// The repository that it would be merged into.
    pub repo_id: RepoId,
    /// Whether anybody may read that repository.
    pub is_public: bool,
    /// That repository's default branch.
    pub default_branch: String,
    /// Its page.
    pub url: Url,
    /// The address that, with a commit's hash and a path after it, is the page of a file.
    pub files_url: Url,
    /// Its size.
    pub totals: Totals,
}

/// An address with more segments.
pub(crate) fn below(page: &Url, segments: &[&str]) -> Url {
    let mut url = page.clone();
    if let Ok(mut path) = url.path_segments_mut() {
        path.pop_if_empty().extend(segments);
    }
    url
}

impl PullRequest {
    /// The address of its head's files.
    pub fn head_files(&self) -> Url {
        below(&self.files_url, &[self.head.as_str()])
    }
}

/// Whether a pull request is open, or how it ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PullState {
    /// It is open.
    Open,
    /// It was closed without being merged.
    Closed,
    /// It was merged.
    Merged,
}

/// The size of a pull request, by the forge's count.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Totals {
    /// Changed files.
    pub files: usize,
    /// Added lines.
    pub additions: usize,
    /// Deleted lines.
    pub deletions: usize,
}
