//! The stored state of a pull request. Its size does not depend on the size of the pull request.
//!
//! The serde names of these types are the stored format. To rename a field or a variant, keep its stored
//! name with `#[serde(rename)]`. The test in `records/tests.rs` opens the records of each released format.

mod check;
mod comment_job;
mod generation;
mod index;
mod publication;
mod pull_ref;
mod requests;
mod review_id;
pub(crate) mod run;

use std::collections::BTreeSet;
use std::time::Duration;

use jiff::Timestamp;
use nitless_engine::config::policy::Policy;
use nitless_events::PullRef;
use nitless_forge::{CommentId, Pushers, Sha};
use serde::{Deserialize, Serialize};

pub(crate) use self::check::{CheckState, OwnCheck};
pub(crate) use self::comment_job::{
    CommentAnalysis, CommentEffect, CommentJob, CommentOutcome, Stage, TaskResult,
};
pub(crate) use self::generation::{
    Attempt, CiWait, Generation, Phase, Skip, Subject, SupersededAttempt,
};
pub(crate) use self::index::{HeadIndexEntry, RepoIndexEntry};
pub(crate) use self::publication::{
    Override, Publication, PublishWarning, Retry, ReviewOverride, RunResult, Step,
};
pub(crate) use self::pull_ref::installed_repo;
pub use self::pull_ref::pull_ref;
pub(crate) use self::requests::{
    Ask, Decision, Label, MAX_ARGUMENT_CHARS, Order, Request, UserRequests,
};
pub use self::review_id::Id;
use crate::settings::VerdictSettings;

/// How long the records of a review are kept after it has ended.
pub(crate) const RETENTION: Duration = Duration::from_hours(30 * 24);

/// One pull request. Only control writes it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct State {
    pub pull: PullRef,
    /// Advances whenever work for the pull request as it was stops being wanted.
    pub generation: u64,
    /// The current generation, unless the pull request is closed.
    #[serde(rename = "open")]
    pub current: Option<Generation>,
    /// What its repository had set for itself when that was last read.
    #[serde(default)]
    pub policy: Option<Policy>,
    /// What has become of its base branch.
    #[serde(default)]
    pub base: Base,
    /// Who is known to have pushed to it.
    #[serde(default)]
    pub pushers: Pushers,
    /// When a webhook last told of a change that the forge's API did not show.
    #[serde(default)]
    pub lagged_at: Option<Timestamp>,
    /// The newest override of a review that has a report. It may stand for later heads too.
    #[serde(default)]
    pub last_override: Option<ReviewOverride>,
    /// Our newest check run.
    pub check: Option<OwnCheck>,
    /// What an approval of ours may stand for. It is set before the approval is sent.
    pub approved: Option<Subject>,
    /// Whether there may be approvals of ours from before this state began.
    pub has_unknown_past: bool,
    /// The last few attempts that were running when their generation ended.
    #[serde(rename = "overtaken")]
    pub superseded: Vec<SupersededAttempt>,
    /// Whether a blocking finding was open when the ledger was last added up.
    pub blocked: bool,
    /// The head whose last review fell short, unless a writer has passed it.
    pub fell_short: Option<Sha>,
    /// Whether a draft that would not have passed has been left without a decision.
    #[serde(default)]
    pub has_left_a_draft: bool,
    /// The head that the last review which did not fail was of. A draft counts once it is published.
    pub reviewed_head: Option<Sha>,
    /// The ledger's digest when it was last added up.
    pub digest: Option<u64>,
    pub ledger: Retention,
    /// The last round that the ledger has taken in. The next reads what differs from it.
    pub baseline: Option<RoundRef>,
    /// When a review last ended without failing.
    pub reviewed_at: Option<Timestamp>,
    #[serde(rename = "wishes")]
    pub requests: UserRequests,
    #[serde(rename = "chores")]
    pub pending: BTreeSet<PendingWork>,
    #[serde(rename = "errand")]
    pub comment_job: Option<CommentJob>,
    /// The commits of a merge queue that are yet to get our check.
    pub merge_groups: Vec<Sha>,
    /// A create that was sent, and is not known to have arrived or failed.
    #[serde(rename = "doubt")]
    pub unconfirmed: Option<UnconfirmedWrite>,
    /// No action is taken before this time.
    pub paused_until: Option<Timestamp>,
    /// How often in a row the next action has failed.
    pub failed_actions: u32,
    /// How often in a row the next action has met the forge's rate limit.
    #[serde(rename = "limited")]
    pub rate_limited: u32,
    /// How often in a row the pull request could not be read.
    pub failed_reads: u32,
}

/// What control has seen of a pull request's base branch.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Base {
    /// The commit that the forge last compared the head with.
    pub commit: Option<Sha>,
    /// How many files the diff had then.
    pub files: Option<usize>,
    /// How often it was rewritten, so that the same head may have another diff.
    pub rewrites: u32,
    /// When we last heard of a push to it.
    pub pushed_at: Option<Timestamp>,
    /// Whether the pull request has ever been given another base branch.
    pub was_retargeted: bool,
}

/// How the pull request's findings are kept.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Retention {
    /// It has had no round.
    Nothing,
    /// For as long as it is open.
    Live,
    /// They expire, since it has closed.
    Archived,
}

/// The attempt that finished a round.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct RoundRef {
    pub generation: u64,
    pub attempt: u32,
}

/// Something that is owed, whatever the generation.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum PendingWork {
    /// Comments are waiting.
    Comments,
    /// A thread may have been resolved, or opened again.
    Threads,
    /// The ledger may have changed.
    #[serde(rename = "tally")]
    Ledger,
    /// Our earlier posts may not show what has become of their findings.
    #[serde(rename = "tidy")]
    RefreshComments,
    /// The first round has picked labels.
    Labels,
}

/// A create whose fate is unknown. The forge has no idempotency keys, so it is looked for twice
/// before it may be sent again.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct UnconfirmedWrite {
    pub create: Create,
    /// When to look for the second time. None before the first look.
    pub look_again_at: Option<Timestamp>,
}

/// A write that would show twice if it were sent twice.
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
    GroupCheck(Sha),
}

impl State {
    /// The state of a pull request that has not been seen before.
    pub(crate) fn new(pull: PullRef) -> Self {
        Self {
            pull,
            generation: 0,
            current: None,
            policy: None,
            base: Base::default(),
            pushers: Pushers::default(),
            lagged_at: None,
            last_override: None,
            check: None,
            approved: None,
            has_unknown_past: false,
            superseded: Vec::new(),
            blocked: false,
            fell_short: None,
            has_left_a_draft: false,
            reviewed_head: None,
            digest: None,
            ledger: Retention::Nothing,
            baseline: None,
            reviewed_at: None,
            requests: UserRequests::default(),
            pending: BTreeSet::new(),
            comment_job: None,
            merge_groups: Vec::new(),
            unconfirmed: None,
            paused_until: None,
            failed_actions: 0,
            rate_limited: 0,
            failed_reads: 0,
        }
    }

    /// The operator's settings for a verdict, as its repository has them.
    pub(crate) fn verdicts(&self, usual: &VerdictSettings) -> VerdictSettings {
        self.policy.as_ref().map_or_else(|| usual.clone(), |policy| usual.under(policy))
    }

    /// Its entry under its head, while it is open.
    pub(crate) fn head_entry(&self) -> Option<HeadIndexEntry> {
        let head = self.current.as_ref()?.subject.head.clone();
        let check = self.check.as_ref().filter(|check| check.head == head).and_then(|it| it.id);
        Some(HeadIndexEntry { pull: self.pull.clone(), head, check })
    }

    /// The attempt that a worker should be making, if any.
    pub(crate) fn attempt(&self) -> Option<Attempt> {
        match self.current.as_ref()?.phase {
            Phase::Running(attempt) => Some(attempt),
            _ => None,
        }
    }

    /// The comment that a worker should be reading, with the attempt at that.
    pub(crate) fn asking(&self) -> Option<(CommentId, Attempt)> {
        let CommentJob { comment, stage: Stage::Asking(attempt), .. } =
            self.comment_job.as_ref()?
        else {
            return None;
        };
        Some((comment.id, *attempt))
    }

    /// What the history knows the current generation by.
    pub(crate) fn id(&self) -> Option<Id> {
        Some(Id::new(self.pull.number, self.current.as_ref()?.since, self.generation))
    }

    /// The current generation's review, while it waits for a person.
    pub(crate) fn draft(&self) -> Option<&Publication> {
        match &self.current.as_ref()?.phase {
            Phase::Drafted { publication, .. } => Some(publication),
            _ => None,
        }
    }

    /// Whether the current head was left unread because of `/pause`.
    pub(crate) fn is_skipped_for_pause(&self) -> bool {
        self.current
            .as_ref()
            .is_some_and(|current| current.phase == Phase::Skipped(Skip::PausedHere))
    }

    /// Whether no event has come before this one.
    pub(crate) fn is_unheard_of(&self) -> bool {
        self.generation == 0 && self.failed_reads == 0
    }

    pub(crate) fn publication_mut(&mut self) -> Option<&mut Publication> {
        match &mut self.current.as_mut()?.phase {
            Phase::Reviewed(publication) => Some(publication),
            _ => None,
        }
    }

    /// The current generation's review, once it has ended.
    pub(crate) fn publication(&self) -> Option<&Publication> {
        match &self.current.as_ref()?.phase {
            Phase::Reviewed(publication) => Some(publication),
            _ => None,
        }
    }
}
