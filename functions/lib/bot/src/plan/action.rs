//! The effects that the plan can ask of control, and the result of each.
//!
//! Every match on [`Action`] and [`Done`] is exhaustive, so the compiler names each place that a new action needs.

use std::time::Duration;

use nitless_engine::Standing;
use nitless_forge::{CheckId, CommentId, CommentRef, Sha};
use url::Url;

use crate::state::{
    CheckState, CommentOutcome, CommentStage, Create, Delta, PauseCommand, PendingWork,
    PublishWarning, ReplyFix, RoundRef,
};
use crate::verdict::CiState;

/// How many times control tries most actions before it goes on without them. The tries take about an hour and a half.
pub(super) const TRIES: u32 = 10;
/// How many times control tries a request whose failure no later step repairs: updating a check run, or a read of the
/// pull request that the forge denies. The tries take about a day.
pub(super) const MANY_TRIES: u32 = 32;
/// How many times control tries a minor action, such as adding labels, which must not delay a verdict for long.
const FEW_TRIES: u32 = 4;

/// One thing that control does on the forge, in the store or on a queue. Each is safe to repeat, or is noted in the
/// state as unconfirmed until its result is known.
#[derive(Debug, Clone, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Action {
    /// Searches the forge for a post or a check that we asked it to create, after that request got no answer.
    LookFor(Create),
    WithdrawApproval,
    CreateCheck(CheckState),
    UpdateCheck(CheckId, CheckState),
    /// Sends an attempt at the review to the work queue, for a worker to start after `delay`.
    Dispatch {
        attempt: u32,
        delay: Duration,
    },
    /// Checks whether CI has produced the artifacts and checks that the review waits for before it starts.
    LookForEvidence,
    ReadCi,
    ReadPermission,
    /// Finds out whether an earlier `/override` covers all the files that this review left unread.
    CompareUnreadFiles,
    PostReview,
    /// Replies to the finding with this ID that the newest push has not fixed it.
    PostFailedFix(String),
    PostSummary,
    PostDelta,
    /// Creates a check run on this commit of the forge's merge queue, with the same conclusion as the pull request's
    /// own check run.
    CheckGroup(Sha),
    /// Adds the findings of a new round, if there is one, to the ledger, and counts the open findings.
    UpdateLedger,
    /// Edits our earlier posts to show the current status of their findings.
    RefreshComments,
    /// Sets the stored findings to expire when the pull request closes, and cancels that when it reopens.
    Archive,
    ReadThreads,
    RemoveLabel,
    AddLabels,
    /// Adds the texts of people's new reviews to the comments that wait to be handled.
    ReadReviews,
    /// Looks for a `/pause` among the comments that wait behind a running task or question.
    LookForPause,
    PickComment,
    HandleComment(CommentRef),
    /// Sends a worker the job that a comment needs: a question for the model, or a task such as `/describe`.
    DispatchComment {
        comment: CommentId,
        attempt: u32,
        delay: Duration,
    },
    PostReply {
        to: CommentId,
        thread: Option<CommentId>,
        body: String,
    },
    /// Posts the fix that the reply to the comment `to` offered, as a suggestion on its lines.
    PostReplyFix {
        to: CommentId,
        fix: Box<ReplyFix>,
    },
    /// Posts the result of a task such as `/describe`. `to` is the comment that asked for the task, and `attempt` is
    /// the number of the worker's attempt that stored the result.
    PostTaskResult {
        to: CommentId,
        attempt: u32,
    },
    HideOldResults,
    CloseComment(CommentRef),
}

/// The final result of an [`Action`], after it has worked or control has given up. Each action has its own variant.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Done {
    LookFor(Create, Search),
    WithdrawApproval {
        is_withdrawn: bool,
    },
    /// Control tried to create a check run that shows this `CheckState`. The ID is `None` if the forge refused, or if
    /// every try failed.
    CreateCheck(CheckState, Option<CheckId>),
    UpdateCheck(CheckState),
    /// Control gave up changing the check run to this state. The text is the forge's last error.
    AbandonCheckUpdate(CheckState, String),
    Dispatch(Result<(), String>),
    LookForEvidence(EvidenceStatus),
    ReadCi(CiState),
    ReadPermission {
        can_push: bool,
    },
    CompareUnreadFiles {
        is_covered: bool,
    },
    PostReview(Vec<PublishWarning>),
    PostFailedFix,
    /// The summary comment's URL, `None` if the review needed no summary, or the reason why posting failed.
    PostSummary(Result<Option<Url>, String>),
    PostDelta,
    CheckGroup(Sha),
    UpdateLedger(LedgerSummary),
    RefreshComments,
    Archive,
    ReadThreads,
    RemoveLabel {
        is_removed: bool,
    },
    AddLabels,
    ReadReviews,
    /// The `/pause` command that was found, unless a `/resume` follows it.
    LookForPause(Option<PauseCommand>),
    /// The next comment that waits to be handled. `None` if there is none, or if control gave up on finding it.
    PickComment(Option<CommentRef>),
    HandleComment(CommentOutcome),
    DispatchComment(Result<(), String>),
    PostReply,
    PostReplyFix,
    PostTaskResult(Result<(), String>),
    HideOldResults,
    CloseComment,
}

/// The result of searching the forge for a post or a check, after the request to create it got no answer.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Search {
    Found,
    FoundCheck(CheckId),
    NotFound,
    Failed,
}

/// Whether CI has produced the results that a review waits for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum EvidenceStatus {
    Complete,
    /// Some CI results are missing, and a workflow is running.
    Pending,
    /// Some CI results are missing, and no workflow is running.
    Missing,
    Unreadable,
}

/// The facts about the ledger that control copies into the pull request's state.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct LedgerSummary {
    pub baseline: Option<RoundRef>,
    /// The overall result of the current generation's review, such as blocked or clean. `None` unless the review is
    /// being published, or has been.
    pub standing: Option<Standing>,
    pub digest: Option<u64>,
    pub is_blocked: bool,
    pub is_self_cleared: bool,
    pub delta: Option<Delta>,
    /// The IDs of the findings that the round's push failed to fix.
    pub failed_fixes: Vec<String>,
    /// The follow-up work that a round needs once it is in the ledger, such as adding labels.
    pub pending: Vec<PendingWork>,
}

/// Why the forge did not do what an action needs. The text is redacted.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Failure {
    /// The forge's rate limit was reached, and it asks for a wait of this length.
    RateLimited(Duration),
    /// The action must wait this long, to limit the rate of writes to the forge, or for another pull request's check
    /// run on the same commit. This does not count as a failed try.
    Postponed(Duration),
    /// A request to create a post or a check run failed for this reason, but the forge may have created it.
    Ambiguous(String),
    /// The request to the forge failed for this reason, and may work if it is tried again.
    Transient(String),
    /// The request to the forge failed for this reason, and trying again cannot help.
    Permanent(String),
}

impl Action {
    /// How many tries the action gets, and the result to record if the last one fails with `cause`. `None` for
    /// `UpdateLedger`, which sends nothing to the forge and so cannot fail there.
    pub(super) fn on_failure(&self, cause: String) -> Option<(u32, Done)> {
        Some(match self.clone() {
            Self::LookFor(create) => (TRIES, Done::LookFor(create, Search::Failed)),
            Self::WithdrawApproval => (TRIES, Done::WithdrawApproval { is_withdrawn: false }),
            Self::CreateCheck(check) => (TRIES, Done::CreateCheck(check, None)),
            Self::UpdateCheck(_, check) => (MANY_TRIES, Done::AbandonCheckUpdate(check, cause)),
            Self::Dispatch { .. } => (TRIES, Done::Dispatch(Err(cause))),
            Self::LookForEvidence => (FEW_TRIES, Done::LookForEvidence(EvidenceStatus::Unreadable)),
            // CI has a timer of its own, and the verdict says that it could not be read.
            Self::ReadCi => (1, Done::ReadCi(CiState::Unreadable)),
            Self::ReadPermission => (TRIES, Done::ReadPermission { can_push: false }),
            Self::CompareUnreadFiles => (FEW_TRIES, Done::CompareUnreadFiles { is_covered: false }),
            Self::PostReview => {
                (TRIES, Done::PostReview(vec![PublishWarning::ReviewRefused(cause)]))
            }
            Self::PostFailedFix(_) => (FEW_TRIES, Done::PostFailedFix),
            Self::PostSummary => (TRIES, Done::PostSummary(Err(cause))),
            Self::PostDelta => (FEW_TRIES, Done::PostDelta),
            Self::CheckGroup(commit) => (TRIES, Done::CheckGroup(commit)),
            Self::UpdateLedger => return None,
            Self::RefreshComments => (FEW_TRIES, Done::RefreshComments),
            Self::Archive => (TRIES, Done::Archive),
            Self::ReadThreads => (TRIES, Done::ReadThreads),
            Self::RemoveLabel => (FEW_TRIES, Done::RemoveLabel { is_removed: false }),
            Self::AddLabels => (FEW_TRIES, Done::AddLabels),
            Self::ReadReviews => (FEW_TRIES, Done::ReadReviews),
            // The comment is still handled when its turn comes.
            Self::LookForPause => (1, Done::LookForPause(None)),
            Self::PickComment => (TRIES, Done::PickComment(None)),
            Self::HandleComment(_) => {
                let outcome = CommentOutcome {
                    stage: CommentStage::Close,
                    effect: None,
                    may_have_decided: true,
                };
                (TRIES, Done::HandleComment(outcome))
            }
            Self::DispatchComment { .. } => (TRIES, Done::DispatchComment(Err(cause))),
            Self::PostReply { .. } => (TRIES, Done::PostReply),
            Self::PostReplyFix { .. } => (FEW_TRIES, Done::PostReplyFix),
            Self::PostTaskResult { .. } => (TRIES, Done::PostTaskResult(Err(cause))),
            Self::HideOldResults => (FEW_TRIES, Done::HideOldResults),
            Self::CloseComment(_) => (TRIES, Done::CloseComment),
        })
    }
}
