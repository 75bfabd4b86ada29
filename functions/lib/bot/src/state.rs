//! The stored state of a pull request. Its size does not depend on the size of the pull request.
//!
//! The serde names of these types are the stored format. To rename a field or a variant, keep its stored
//! name with `#[serde(rename)]`. The test in `records/tests.rs` opens the records of each released format.

mod check;
mod comment_job;
mod generation;
mod index;
mod publication;
mod requests;
mod review_id;
pub(crate) mod run;

use std::collections::BTreeSet;
use std::time::Duration;

use jiff::Timestamp;
use nitless_engine::Policy;
use nitless_events::PullRef;
use nitless_forge::{CommentId, Login, Pushers, Sha};
use serde::{Deserialize, Serialize};

pub(crate) use self::check::{CheckState, OwnCheck};
pub(crate) use self::comment_job::{
    CommentAnalysis, CommentEffect, CommentJob, CommentOutcome, CommentStage, ReplyFix, TaskResult,
};
pub(crate) use self::generation::{
    Attempt, CiWait, Generation, Phase, Skip, Subject, SupersededAttempt,
};
pub use self::index::pull_ref;
pub(crate) use self::index::{HeadIndexEntry, RepoIndexEntry, installed_repo};
pub(crate) use self::publication::{
    Delta, Override, Publication, PublishWarning, Retry, ReviewOverride, RunResult, Step,
};
pub(crate) use self::requests::{
    DashboardCommand, DashboardRequest, DraftDecision, MAX_ARGUMENT_CHARS, PauseCommand,
    RequestLabel, ReviewRequest, UserRequests,
};
pub use self::review_id::Id;
use crate::settings::VerdictSettings;

/// How long most of a pull request's stored records are kept: from when they are written, or, for its state and
/// findings, from when it closes. The dashboard's history has its own setting.
pub(crate) const RETENTION: Duration = Duration::from_hours(30 * 24);

/// The state of one pull request. Only control writes it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct State {
    pub pull: PullRef,
    /// The number of the current generation. It rises whenever earlier work is no longer wanted.
    pub generation: u64,
    /// The current generation, unless the pull request is closed.
    #[serde(rename = "open")]
    pub current: Option<Generation>,
    /// The repository's own settings for when it is reviewed, as control last read them. `None` before the first read.
    #[serde(default)]
    pub policy: Option<Policy>,
    #[serde(default)]
    pub base: Base,
    /// The accounts that are known to have pushed to the pull request.
    #[serde(default)]
    pub pushers: Pushers,
    /// When a webhook last reported a change that the forge's API did not show yet.
    #[serde(default)]
    pub lagged_at: Option<Timestamp>,
    /// The newest `/override` of an incomplete review that has a report. It also makes a later head's check pass, if it
    /// covers every file that the later review left unread.
    #[serde(default)]
    pub last_override: Option<ReviewOverride>,
    /// The bot's newest check run on the pull request.
    pub check: Option<OwnCheck>,
    /// The head and base for which the bot may have an approval on the forge. It is set before the approval is sent, so
    /// the approval may not exist.
    pub approved: Option<Subject>,
    /// Whether an approval by the bot may be older than this stored state, for example from before the App was
    /// reinstalled.
    #[serde(rename = "has_unknown_past")]
    pub may_have_old_approvals: bool,
    /// The last few attempts that were running when their generation ended.
    #[serde(rename = "overtaken")]
    pub superseded: Vec<SupersededAttempt>,
    /// Whether a blocking finding was open at the last update of the ledger.
    pub blocked: bool,
    /// The head commit whose last review was incomplete. `None` if it was complete, or an `/override` has passed its
    /// check.
    #[serde(rename = "fell_short")]
    pub incomplete_head: Option<Sha>,
    /// Whether a draft review that would have failed the check is unpublished. While this is set, a skipped review of a
    /// later push does not pass the check.
    #[serde(default, rename = "has_left_a_draft")]
    pub has_abandoned_draft: bool,
    /// The head commit of the last review that did not fail. A draft review counts only once it is published.
    pub reviewed_head: Option<Sha>,
    /// A hash of all findings' statuses at the ledger's last update, used to notice a change. `None` with no findings.
    pub digest: Option<u64>,
    pub ledger: Retention,
    /// The last round that was added to the ledger. The next round reads only the lines that differ from its baseline.
    pub baseline: Option<RoundRef>,
    /// When a review last ended without failing.
    pub reviewed_at: Option<Timestamp>,
    #[serde(rename = "wishes")]
    pub requests: UserRequests,
    #[serde(rename = "chores")]
    pub pending: BTreeSet<PendingWork>,
    /// The comment that is being handled, if any.
    #[serde(rename = "errand")]
    pub comment_job: Option<CommentJob>,
    /// The commits of a merge queue that still need our check.
    pub merge_groups: Vec<Sha>,
    /// A request to create a post or a check that was sent to the forge, and is not known to have worked or failed.
    #[serde(rename = "doubt")]
    pub unconfirmed: Option<UnconfirmedWrite>,
    /// Control takes no action on the pull request before this time, for example after a failure or a rate limit.
    pub paused_until: Option<Timestamp>,
    /// How many times in a row control's current action has failed.
    pub failed_actions: u32,
    /// How many times in a row control's current action has met the forge's rate limit.
    #[serde(rename = "limited")]
    pub rate_limited: u32,
    /// How many times in a row control has failed to read the pull request from the forge.
    pub failed_reads: u32,
}

/// What control has seen of a pull request's base branch.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Base {
    /// The base commit that the forge last compared the head with.
    pub commit: Option<Sha>,
    /// The number of files in the pull request's diff at the last read. If it grows with no push, the base was
    /// rewritten.
    pub files: Option<usize>,
    /// How many times the base branch was force-pushed, or seemed to be because the diff changed with no new head.
    /// After that, the same head may have another diff.
    pub rewrites: u32,
    /// When a webhook last reported a push to the base.
    pub pushed_at: Option<Timestamp>,
    /// Whether the pull request has ever been given another base branch.
    pub was_retargeted: bool,
}

/// How long a pull request's findings are kept.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Retention {
    /// The pull request has had no round, so there are no findings.
    #[default]
    Nothing,
    /// The findings have no expiry, because the pull request is open.
    Live,
    /// The findings expire, because the pull request is closed.
    Archived,
}

/// Identifies a round by its generation and the number of the worker's attempt that finished it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct RoundRef {
    pub generation: u64,
    pub attempt: u32,
}

/// Work that control still has to do, even if a new generation starts.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum PendingWork {
    /// Comments are waiting to be handled.
    Comments,
    /// A comment has arrived that may be a `/pause`, which must not wait behind a running task.
    Pause,
    /// A finding's comment thread may have been resolved or reopened, so control has to read the threads.
    Threads,
    /// A finding's status may have changed, so control has to read the ledger again.
    #[serde(rename = "tally")]
    Ledger,
    /// Our earlier posts may not show the current status of their findings.
    #[serde(rename = "tidy")]
    RefreshComments,
    /// The first round has picked labels, which control still has to add to the pull request.
    Labels,
}

/// A create request that may or may not have worked. The forge has no idempotency keys, so control searches for the
/// result twice before it sends the request again.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct UnconfirmedWrite {
    pub create: Create,
    /// When control searches the forge a second time for the post or check. `None` before the first search.
    pub look_again_at: Option<Timestamp>,
}

/// Identifies a post or a check run to create. Sending the request twice would make the forge show it twice.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Create {
    Check {
        head: Sha,
        generation: u64,
        #[serde(rename = "face")]
        check_state: CheckState,
    },
    Review {
        head: Sha,
        generation: u64,
        edition: u32,
    },
    Summary,
    Delta {
        generation: u64,
    },
    Reply {
        to: CommentId,
        thread: Option<CommentId>,
    },
    Answer {
        task: nitless_core::model::Task,
        to: CommentId,
    },
    /// The inline comment with the fix that the bot offered in its reply to the comment `to`.
    ReplyFix {
        to: CommentId,
    },
    /// The reply that says that the commit `head` did not fix a finding.
    FailedFix {
        finding: String,
        head: Sha,
    },
    GroupCheck(Sha),
}

impl State {
    pub(crate) fn new(pull: PullRef) -> Self {
        Self { pull, ..Self::default() }
    }

    /// The verdict settings for this pull request: the operator's, overridden by the repository's own.
    pub(crate) fn verdicts(&self, defaults: &VerdictSettings) -> VerdictSettings {
        self.policy.as_ref().map_or_else(|| defaults.clone(), |policy| defaults.with_policy(policy))
    }

    /// The head and base of the current generation.
    pub(crate) fn subject(&self) -> Option<&Subject> {
        Some(&self.current.as_ref()?.subject)
    }

    /// Whether `head` is the commit that the current generation reviews.
    pub(crate) fn has_head(&self, head: &Sha) -> bool {
        self.subject().is_some_and(|subject| subject.head == *head)
    }

    /// Our check run, if it belongs to the current generation.
    pub(crate) fn current_check(&self) -> Option<&OwnCheck> {
        self.check.as_ref().filter(|check| check.generation == self.generation)
    }

    /// Who published the current generation's review, if it waited for a person to do so.
    pub(crate) fn editor(&self) -> Option<&Login> {
        self.current.as_ref()?.editor.as_ref()
    }

    /// Ends the current generation, if there is one, and starts no other.
    pub(crate) fn close(&mut self) {
        if self.current.take().is_some() {
            self.generation += 1;
        }
    }

    /// The record that lets the pull request be found by its head commit. `None` if it is closed.
    pub(crate) fn head_entry(&self) -> Option<HeadIndexEntry> {
        let head = self.subject()?.head.clone();
        let check = self.check.as_ref().filter(|check| check.head == head).and_then(|it| it.id);
        Some(HeadIndexEntry { pull: self.pull.clone(), head, check })
    }

    /// The attempt at the review that a worker should be running, if any.
    pub(crate) fn attempt(&self) -> Option<Attempt> {
        match self.current.as_ref()?.phase {
            Phase::Running(attempt) => Some(attempt),
            _ => None,
        }
    }

    /// The comment that a worker should be answering, and the attempt at it.
    pub(crate) fn comment_attempt(&self) -> Option<(CommentId, Attempt)> {
        let job = self.comment_job.as_ref()?;
        let CommentStage::Running(attempt) = job.stage else { return None };
        Some((job.comment.id, attempt))
    }

    /// The ID under which the dashboard shows the current generation's review.
    pub(crate) fn id(&self) -> Option<Id> {
        Some(Id::new(self.pull.number, self.current.as_ref()?.since, self.generation))
    }

    /// The current generation's review, if it waits for a person to publish or discard it.
    pub(crate) fn draft(&self) -> Option<&Publication> {
        match &self.current.as_ref()?.phase {
            Phase::Drafted { publication, .. } => Some(publication),
            _ => None,
        }
    }

    pub(crate) fn publication_mut(&mut self) -> Option<&mut Publication> {
        match &mut self.current.as_mut()?.phase {
            Phase::Reviewed(publication) => Some(publication),
            _ => None,
        }
    }

    /// The current generation's review, once it has ended and is being published or has been.
    pub(crate) fn publication(&self) -> Option<&Publication> {
        match &self.current.as_ref()?.phase {
            Phase::Reviewed(publication) => Some(publication),
            _ => None,
        }
    }
}
