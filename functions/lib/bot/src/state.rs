//! What control remembers about a pull request. Its size does not depend on the pull request's.

use std::collections::BTreeSet;
use std::time::Duration;

use jiff::Timestamp;
use nitless_engine::config::policy::Policy;
use nitless_events::PullRef;
use nitless_forge::{CheckId, CheckStatus, CommentId, Conclusion, Login, Pushers, Sha};
use serde::{Deserialize, Serialize};
use url::Url;

use crate::errand::{Errand, Request, Stage, Wishes};
use crate::history::Id;
use crate::render::{self, Delta};
use crate::verdict::Facts;
use crate::{Mode, VerdictSettings};

/// One pull request. Only control writes it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct State {
    pub pull: PullRef,
    /// Advances whenever work for the pull request as it was stops being wanted.
    pub generation: u64,
    /// The current generation, unless the pull request is closed.
    pub open: Option<Open>,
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
    pub overtaken: Vec<Overtaken>,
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
    pub ledger: Keeping,
    /// The last round that the ledger has taken in. The next reads what differs from it.
    pub baseline: Option<RoundRef>,
    /// When a review last ended without failing.
    pub reviewed_at: Option<Timestamp>,
    pub wishes: Wishes,
    pub chores: BTreeSet<Chore>,
    pub errand: Option<Errand>,
    /// The commits of a merge queue that are yet to get our check.
    pub merge_groups: Vec<Sha>,
    /// A create that was sent, and is not known to have arrived or failed.
    pub doubt: Option<Doubt>,
    /// No action is taken before this time.
    pub paused_until: Option<Timestamp>,
    /// How often in a row the next action has failed.
    pub failed_actions: u32,
    /// How often in a row the next action has met the forge's rate limit.
    pub limited: u32,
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

/// A writer's `/override`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Override {
    pub by: Login,
    pub reason: String,
}

/// The override of a review, with what it takes to find the files that were left unread.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct ReviewOverride {
    pub given: Override,
    /// The review, and the attempt that stored its report.
    pub review: Id,
    pub attempt: u32,
    pub head: Sha,
    pub base_commit: Sha,
}

/// How the pull request's findings are kept.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Keeping {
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
pub(crate) enum Chore {
    /// Comments are waiting.
    Comments,
    /// A thread may have been resolved, or opened again.
    Threads,
    /// The ledger may have changed.
    Tally,
    /// Our earlier posts may not show what has become of their findings.
    Tidy,
    /// The first round has picked labels.
    Labels,
}

/// An attempt that may still have calls in flight, whose answers are worth waiting for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Overtaken {
    pub generation: u64,
    pub attempt: u32,
    pub at: Timestamp,
}

/// A generation of an open pull request.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Open {
    pub subject: Subject,
    /// When the generation began.
    pub since: Timestamp,
    /// The id of the event that began it.
    pub delivery: String,
    /// How many generations before it, in a row, fell short for an outage.
    pub retries: usize,
    /// What the generations that it follows by itself have used of the ceiling on tokens.
    pub tokens_used: usize,
    pub author: Option<Login>,
    /// What it was asked for by, if it was.
    pub request: Option<Request>,
    /// Who has published its draft, if it had one.
    pub editor: Option<Login>,
    /// Set while its review waits for evidence from CI.
    #[serde(default)]
    pub vigil: Option<Vigil>,
    /// The override of a head that `/pause` has left unread.
    #[serde(default)]
    pub pause_override: Option<Override>,
    pub phase: Phase,
}

/// A wait for the artifacts and checks that a repository names.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Vigil {
    pub look_at: Timestamp,
    /// Until when workflows may yet start. After that, none that is not running will upload anything.
    pub grace_ends: Timestamp,
    /// When the review starts without them.
    pub until: Timestamp,
}

/// What a review is of. New commits on the base branch do not change it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Subject {
    pub head: Sha,
    pub base_ref: String,
    /// The count in [`Base::rewrites`].
    #[serde(default)]
    pub base_rewrites: u32,
}

/// How far a generation has come.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Phase {
    /// It gets no review.
    Skipped(Skip),
    /// A worker has it, or soon will.
    Running(Attempt),
    /// Its review has ended, and waits for a person. The ledger knows nothing of it yet.
    Drafted { publication: Publication, is_advisory: bool },
    /// Its review has ended, and is published or being published.
    Reviewed(Publication),
    /// Its review has ended in shadow mode, and stays in the store.
    Recorded(Facts, Option<Again>),
}

/// Why a generation gets no review.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Skip {
    Paused,
    Draft,
    IgnoredAuthor(Login),
    /// A comment has paused this pull request.
    PausedHere,
    ExcludedLabel(String),
    MissingLabel,
    IgnoredBase,
    UnlistedBase,
    Fork,
    NotRequested,
    /// A writer has discarded its draft. As with an override, an author does not pass their own check.
    Discarded {
        by: Login,
        passes: bool,
    },
    /// Only talk has told us of it. It gets no check, as if we had not heard of it.
    Unannounced,
}

impl Skip {
    /// It, as it is put into words.
    pub(crate) fn reason(&self) -> render::Skip<'_> {
        match self {
            Self::Paused => render::Skip::Paused,
            Self::Draft => render::Skip::Draft,
            Self::IgnoredAuthor(login) => render::Skip::IgnoredAuthor(login.as_str()),
            Self::PausedHere => render::Skip::PausedHere,
            Self::ExcludedLabel(label) => render::Skip::ExcludedLabel(label),
            Self::MissingLabel => render::Skip::MissingLabel,
            Self::IgnoredBase => render::Skip::Base("WEBHOOK_IGNORED_BASE_BRANCHES"),
            Self::UnlistedBase => render::Skip::Base("WEBHOOK_BASE_BRANCHES"),
            Self::Discarded { by, .. } => render::Skip::Discarded(by.as_str()),
            Self::Fork => render::Skip::Fork,
            Self::NotRequested | Self::Unannounced => render::Skip::NotRequested,
        }
    }
}

/// The current try at a generation's review, or at reading a comment.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Attempt {
    /// Counts from 1, hand-offs included.
    pub number: u32,
    /// How many earlier attempts failed or died.
    pub failures: u32,
    /// How many others ran out of time or met the forge's rate limit.
    pub hand_offs: u32,
    /// Whether any has had to wait for the model.
    pub has_waited: bool,
    /// The earliest that a worker should take it up.
    pub start_at: Timestamp,
    /// When the queue last took it.
    pub sent_at: Option<Timestamp>,
}

impl Attempt {
    pub(crate) fn first(start_at: Timestamp) -> Self {
        Self { number: 1, failures: 0, hand_offs: 0, has_waited: false, start_at, sent_at: None }
    }
}

/// A review that has ended, on its way to the pull request.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Publication {
    pub ending: Ending,
    pub ended_at: Timestamp,
    pub facts: Facts,
    /// What is posted next. It goes back to the start when the facts change.
    pub step: Step,
    /// When CI is read again for a held verdict.
    pub reread_ci_at: Option<Timestamp>,
    /// When a review that fell short is made again.
    pub again: Option<Again>,
    pub mishaps: Vec<Mishap>,
    pub summary: Option<Url>,
    /// How often a decision has changed its findings. Each may call for another review.
    pub edition: u32,
    /// The comment of counts that is yet to be posted.
    pub delta: Option<Delta>,
    /// Who has passed its check, and why.
    pub waiver: Option<(Login, String)>,
    /// Whether its unread files have been compared with those of an earlier override.
    #[serde(default)]
    pub has_compared_unread_files: bool,
}

impl Publication {
    /// Passes its check, and has the summary say so.
    pub(crate) fn take_override(&mut self, Override { by, reason }: Override) {
        (self.waiver, self.again) = (Some((by, reason)), None);
        self.facts.is_overridden = true;
        self.step = self.step.min(Step::Summary);
    }

    /// Whether CI has been read, and holds the verdict.
    pub(crate) fn is_held(&self, settings: &VerdictSettings) -> bool {
        self.facts.ci.is_some() && self.facts.verdict(settings).hold.is_some()
    }
}

/// The plan to make a review again.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Again {
    pub at: Timestamp,
    /// The limits on spending, if one of them stopped it. It is made sooner if they change.
    pub limits: Option<[usize; 2]>,
    /// What has been used of the ceiling on tokens.
    pub tokens_used: usize,
}

/// Where a review's report is.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Ending {
    /// This attempt stored it, this long after the first one began.
    Reported { attempt: u32, elapsed: Duration },
    /// There is none: the attempts ran out, the last for this cause.
    GaveUp(String),
}

/// The steps of publishing, in order. The check run concludes once they are done.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Step {
    /// The round is taken into the ledger. From then on its findings outlast it.
    Ledger,
    Review,
    Summary,
    Delta,
    Done,
}

/// Something that the forge would not do in publishing, with its words.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Mishap {
    ApprovalStands(String),
    BlockStands(String),
    CommentsRefused(String),
    ReviewRefused(String),
    /// The pull request is our own, so the review could only comment.
    OwnPullRequest,
    /// The repository does not let a CI job approve, so the review could only comment.
    JobMayNotApprove,
}

impl Mishap {
    /// Whether the forge did not take the review's approval or request for changes.
    pub(crate) fn is_refused_verdict(&self) -> bool {
        matches!(self, Self::ReviewRefused(_) | Self::OwnPullRequest | Self::JobMayNotApprove)
    }
}

/// A check run of ours.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct OwnCheck {
    pub head: Sha,
    pub generation: u64,
    /// None if the forge would not create it.
    pub id: Option<CheckId>,
    pub face: Face,
}

/// What a check run shows.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Face {
    Queued,
    /// Queued, until CI has given its evidence.
    AwaitingCi,
    InProgress,
    /// In progress, and taking turns at the model with other reviews.
    Waiting,
    /// A draft is waiting for a person.
    Drafted,
    Superseded,
    Closed,
    Skipped(Skip),
    /// Not read, because of `/pause`.
    Paused,
    /// Not read because of `/pause`, and passed by another writer.
    PauseOverridden,
    /// Skipped, while a blocker from an earlier push is open.
    StillBlocked(Skip),
    /// Skipped, on a head whose review fell short.
    StillShort(Skip),
    /// Skipped, after a draft that would not have passed.
    StillDrafted(Skip),
    Verdict(Facts),
}

/// A create whose fate is unknown. The forge has no idempotency keys, so it is looked for twice
/// before it may be sent again.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Doubt {
    pub create: Create,
    /// When to look for the second time. None before the first look.
    pub look_again_at: Option<Timestamp>,
}

/// A write that would show twice if it were sent twice.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Create {
    Check { head: Sha, generation: u64, face: Face },
    Review { head: Sha, generation: u64, edition: u32 },
    Summary,
    Delta { generation: u64 },
    Reply { to: CommentId, thread: Option<CommentId> },
    Answer { task: nitless_core::model::Task, to: CommentId },
    GroupCheck(Sha),
}

/// A pull request's entry in the list of those that have, or had, a commit as their head.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Tenant {
    pub pull: PullRef,
    pub head: Sha,
    /// Its newest check on that commit.
    pub check: Option<CheckId>,
}

impl State {
    /// The state of a pull request that has not been seen before.
    pub(crate) fn new(pull: PullRef) -> Self {
        Self {
            pull,
            generation: 0,
            open: None,
            policy: None,
            base: Base::default(),
            pushers: Pushers::default(),
            lagged_at: None,
            last_override: None,
            check: None,
            approved: None,
            has_unknown_past: false,
            overtaken: Vec::new(),
            blocked: false,
            fell_short: None,
            has_left_a_draft: false,
            reviewed_head: None,
            digest: None,
            ledger: Keeping::Nothing,
            baseline: None,
            reviewed_at: None,
            wishes: Wishes::default(),
            chores: BTreeSet::new(),
            errand: None,
            merge_groups: Vec::new(),
            doubt: None,
            paused_until: None,
            failed_actions: 0,
            limited: 0,
            failed_reads: 0,
        }
    }

    /// The operator's settings for a verdict, as its repository has them.
    pub(crate) fn verdicts(&self, usual: &VerdictSettings) -> VerdictSettings {
        self.policy.as_ref().map_or_else(|| usual.clone(), |policy| usual.under(policy))
    }

    /// Its entry under its head, while it is open.
    pub(crate) fn tenant(&self) -> Option<Tenant> {
        let head = self.open.as_ref()?.subject.head.clone();
        let check = self.check.as_ref().filter(|check| check.head == head).and_then(|it| it.id);
        Some(Tenant { pull: self.pull.clone(), head, check })
    }

    /// The attempt that a worker should be making, if any.
    pub(crate) fn attempt(&self) -> Option<Attempt> {
        match self.open.as_ref()?.phase {
            Phase::Running(attempt) => Some(attempt),
            _ => None,
        }
    }

    /// The comment that a worker should be reading, with the attempt at that.
    pub(crate) fn asking(&self) -> Option<(CommentId, Attempt)> {
        let Errand { comment, stage: Stage::Asking(attempt), .. } = self.errand.as_ref()? else {
            return None;
        };
        Some((comment.id, *attempt))
    }

    /// What the history knows the current generation by.
    pub(crate) fn id(&self) -> Option<Id> {
        Some(Id::new(self.pull.number, self.open.as_ref()?.since, self.generation))
    }

    /// The current generation's review, while it waits for a person.
    pub(crate) fn draft(&self) -> Option<&Publication> {
        match &self.open.as_ref()?.phase {
            Phase::Drafted { publication, .. } => Some(publication),
            _ => None,
        }
    }

    /// Whether the current head was left unread because of `/pause`.
    pub(crate) fn is_skipped_for_pause(&self) -> bool {
        self.open.as_ref().is_some_and(|open| open.phase == Phase::Skipped(Skip::PausedHere))
    }

    /// Whether no event has come before this one.
    pub(crate) fn is_unheard_of(&self) -> bool {
        self.generation == 0 && self.failed_reads == 0
    }

    pub(crate) fn publication_mut(&mut self) -> Option<&mut Publication> {
        match &mut self.open.as_mut()?.phase {
            Phase::Reviewed(publication) => Some(publication),
            _ => None,
        }
    }

    /// The current generation's review, once it has ended.
    pub(crate) fn publication(&self) -> Option<&Publication> {
        match &self.open.as_ref()?.phase {
            Phase::Reviewed(publication) => Some(publication),
            _ => None,
        }
    }
}

impl Face {
    /// Whether a check that shows this has yet to conclude.
    pub(crate) fn is_spinning(&self) -> bool {
        matches!(self, Self::Queued | Self::AwaitingCi | Self::InProgress | Self::Waiting)
    }

    /// The status that goes with it.
    pub(crate) fn status(&self, settings: &VerdictSettings) -> CheckStatus {
        CheckStatus::Completed(match self {
            Self::Queued | Self::AwaitingCi => return CheckStatus::Queued,
            Self::InProgress | Self::Waiting => return CheckStatus::InProgress,
            Self::Superseded | Self::Closed => Conclusion::Cancelled,
            Self::Drafted | Self::Paused | Self::Skipped(Skip::Discarded { passes: false, .. }) => {
                if settings.mode == Mode::Verdict {
                    Conclusion::ActionRequired
                } else {
                    Conclusion::Neutral
                }
            }
            Self::PauseOverridden => Conclusion::Neutral,
            Self::Skipped(_) => Conclusion::Skipped,
            Self::StillBlocked(_) => Conclusion::Failure,
            Self::StillShort(_) | Self::StillDrafted(_) => Conclusion::ActionRequired,
            Self::Verdict(facts) => facts.verdict(settings).conclusion,
        })
    }
}

/// A repository's entry in the list of its installation's. It is due while it may have been lost.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Listing {
    pub installation_id: u64,
    pub repository_id: u64,
    /// Whether all of its data has been deleted once.
    pub emptied: bool,
}
