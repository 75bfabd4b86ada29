//! The whole state of the fake GitHub.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use nitless_forge::{Login, Sha};

use super::auth::{Grant, Permissions, TokenLag, app_permissions};
use super::faults::Fault;
use super::history::History;
use super::http::Call;
use super::oauth::SignIns;
use super::registration::Registration;
use super::shapes::Site;
use super::talk::PullDetails;

#[derive(Clone)]
pub(super) struct Shared(Arc<Mutex<World>>);

impl Shared {
    pub(super) fn new(world: World) -> Self {
        Self(Arc::new(Mutex::new(world)))
    }

    pub(super) fn lock(&self) -> MutexGuard<'_, World> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub(super) struct World {
    pub(super) site: Site,
    pub(super) ids: Ids,
    pub(super) repos: Vec<RepoState>,
    pub(super) is_installed: bool,
    pub(super) granted: Permissions,
    pub(super) is_suspended: bool,
    pub(super) app: Registration,
    pub(super) sign_ins: SignIns,
    pub(super) deliveries: Vec<serde_json::Value>,
    pub(super) tokens: HashMap<String, Grant>,
    pub(super) token_lifetime: Duration,
    pub(super) token_lag: Option<TokenLag>,
    pub(super) clock_skew: SignedDuration,
    pub(super) tree_limit: usize,
    pub(super) faults: Vec<Fault>,
    pub(super) calls: Vec<Call>,
    pub(super) violations: Vec<String>,
}

impl World {
    pub(super) fn new(origin: String, prefix: &'static str) -> Self {
        Self {
            site: Site { origin, prefix },
            ids: Ids(5_000_000_000),
            repos: Vec::new(),
            is_installed: true,
            granted: app_permissions(),
            is_suspended: false,
            app: Registration::default(),
            sign_ins: SignIns::default(),
            deliveries: Vec::new(),
            tokens: HashMap::new(),
            token_lifetime: Duration::from_hours(1),
            token_lag: None,
            clock_skew: SignedDuration::ZERO,
            tree_limit: 100_000,
            faults: Vec::new(),
            calls: Vec::new(),
            violations: Vec::new(),
        }
    }

    pub(super) fn now(&self) -> Timestamp {
        Timestamp::now() + self.clock_skew
    }

    pub(super) fn view(&mut self, repo: usize) -> RepoView<'_> {
        let Self { site, ids, repos, tree_limit, .. } = self;
        RepoView { site, ids, repo: &mut repos[repo], tree_limit: *tree_limit }
    }
}

/// One repository's state, with the parts of the [`World`] that all repositories share.
pub(super) struct RepoView<'a> {
    pub(super) site: &'a Site,
    pub(super) ids: &'a mut Ids,
    pub(super) repo: &'a mut RepoState,
    pub(super) tree_limit: usize,
}

pub(super) struct Ids(u64);

impl Ids {
    pub(super) fn next(&mut self) -> u64 {
        self.0 += 1;
        self.0
    }
}

pub(super) struct RepoState {
    pub(super) id: u64,
    pub(super) name: String,
    pub(super) is_public: bool,
    /// Whether a job's own token may approve. A new repository does not allow that.
    pub(super) lets_jobs_approve: bool,
    pub(super) former_names: Vec<String>,
    pub(super) history: History,
    pub(super) branches: HashMap<String, Sha>,
    pub(super) default_branch: String,
    pub(super) roles: HashMap<String, String>,
    /// The pull requests, in order of their numbers, which count from 1.
    pub(super) pulls: Vec<PullState>,
    pub(super) checks: Vec<CheckRun>,
    pub(super) statuses: Vec<Status>,
    pub(super) workflows: Vec<super::actions::WorkflowRun>,
    pub(super) labels: Vec<String>,
    /// The checks that a ruleset requires of every branch, each with the App that must report it.
    pub(super) required_by_rules: Vec<(String, Option<u64>)>,
    pub(super) required_by_protection: Vec<String>,
}

pub(super) struct PullState {
    pub(super) id: u64,
    pub(super) title: String,
    pub(super) body: Option<String>,
    pub(super) author: Option<Login>,
    pub(super) origin: Origin,
    pub(super) stage: Stage,
    pub(super) draft: bool,
    pub(super) base: String,
    /// The base's tip when the pull request last moved. Later commits to the base do not update it.
    pub(super) base_sha: Sha,
    /// The `base.sha` that the API gives in place of `base_sha`, if it lags behind the diff.
    pub(super) shown_base_sha: Option<Sha>,
    pub(super) head: Sha,
    /// The pushes to the head branch, oldest first. The first created the branch.
    pub(super) pushes: Vec<Push>,
    pub(super) previous_base: Option<(String, Sha)>,
    pub(super) reviews: Vec<Review>,
    pub(super) comments: Vec<Comment>,
    pub(super) details: PullDetails,
}

pub(super) struct Push {
    pub(super) by: Option<Login>,
    pub(super) before: Option<Sha>,
    pub(super) after: Sha,
    pub(super) is_forced: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Origin {
    Branch,
    Fork,
    DeletedFork,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Stage {
    Open,
    Closed,
    Merged,
}

/// A review that the fake holds.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Review {
    pub id: u64,
    pub author: Login,
    /// `PENDING`, `COMMENTED`, `APPROVED`, `CHANGES_REQUESTED` or `DISMISSED`.
    pub state: &'static str,
    pub commit: Sha,
    pub body: String,
    pub comments: Vec<InlineComment>,
    /// The reason given for dismissing the review.
    pub dismissal: Option<String>,
}

/// A comment on lines, as it was posted.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct InlineComment {
    pub id: u64,
    pub path: String,
    /// `LEFT` or `RIGHT`.
    pub side: String,
    /// The first line of a range.
    pub start_line: Option<u64>,
    /// The last line.
    pub line: u64,
    /// The text of the last line, according to git.
    pub code: String,
    pub body: String,
}

/// A comment in a conversation.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Comment {
    pub id: u64,
    /// The author, unless the account is deleted.
    pub author: Option<Login>,
    pub body: String,
    /// How often the comment was edited.
    pub edits: usize,
}

/// A check run.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct CheckRun {
    pub id: u64,
    /// The App that owns the run.
    pub app: u64,
    pub commit: Sha,
    pub name: String,
    /// The App's own key for the run.
    pub external_id: String,
    /// `queued`, `in_progress` or `completed`.
    pub status: String,
    /// How the run ended, such as `success` or `action_required`.
    pub conclusion: Option<String>,
    pub title: String,
    pub summary: String,
    pub details_url: String,
    pub(super) suite: u64,
    /// The messages of the run's annotations.
    pub(super) errors: Vec<String>,
}

pub(super) struct Status {
    pub(super) id: u64,
    pub(super) commit: Sha,
    pub(super) context: String,
    pub(super) state: String,
}
