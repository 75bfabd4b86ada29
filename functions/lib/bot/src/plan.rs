//! The state machine. It is pure: control does what it says and [`fold`]s the result back in.
//!
//! No rule depends on which event woke control. [`follow`] brings the state up to date with the
//! forge and the worker, and then the first rule that finds something amiss names one action.

mod drafts;
mod errands;
mod fold;
mod follow;
mod lag;
#[cfg(test)]
mod tests;
mod triggers;

use std::time::Duration;

use jiff::Timestamp;
use nitless_events::MAX_DELAY;
use nitless_forge::{CheckId, CommentId, PullRequest, ReviewEvent, Sha};

pub(crate) use self::fold::{Done, Failure, Tally, fold, fold_failed_read};
pub(crate) use self::lag::note_lag;
pub(crate) use self::triggers::{
    filter, hear, hear_of_merge_group, hear_of_push, label_among, unasked,
};
use crate::clock::between;
use crate::errand::{Errand, Label, Stage};
use crate::run::{Run, RunStatus};
use crate::state::{
    Again, Attempt, Chore, Create, Doubt, Face, Keeping, Open, Phase, Publication, Skip, State,
    Step, Vigil,
};
use crate::{ControlSettings, Mode, VerdictSettings};

/// The least wait before control checks on work that no worker has taken.
const SHORTEST_POLL: Duration = Duration::from_mins(1);
/// Work that has waited this long is sent again, with a fresh token, in case it was lost.
const RESEND_AFTER: Duration = Duration::from_mins(30);
/// How often a pull request looks whether the operator has lifted a pause, or changed a limit.
const PAUSED_POLL: Duration = Duration::from_mins(15);
const LIMITS_POLL: Duration = Duration::from_hours(1);
/// How long after a push to its base a pull request is read again. The forge renews its diff in its own time.
const BASE_LOOKS: [Duration; 2] = [Duration::from_secs(10), Duration::from_mins(2)];

/// What control found when it looked.
#[derive(Debug, Clone)]
pub(crate) struct Observed {
    pub pull: PullRequest,
    /// The worker's record of the attempt that was current.
    pub run: Option<Run>,
    /// The same for the comment that was being read.
    pub asked: Option<(CommentId, Run)>,
    /// The id of the event that woke control.
    pub delivery: String,
    /// What a webhook that control had not seen before says has happened.
    pub news: Option<nitless_events::Action>,
}

/// What control does once it has saved the planned state.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Next {
    Act(Action),
    WakeAt(Timestamp),
    /// Nothing is outstanding.
    Rest,
}

impl Next {
    /// Wakes at the end of the first of some waits, all counted from `since`, that has not ended yet.
    fn wake_after(since: Timestamp, waits: &[Duration], now: Timestamp) -> Self {
        let mut ends = waits.iter().map(|wait| since + *wait);
        ends.find(|at| *at > now).map_or(Self::Rest, Self::WakeAt)
    }

    /// The first of two plans to call for anything.
    fn or(self, other: impl FnOnce() -> Self) -> Self {
        match self {
            Self::Act(_) => self,
            Self::Rest => other(),
            Self::WakeAt(at) => match other() {
                Self::WakeAt(other) => Self::WakeAt(at.min(other)),
                Self::Rest => self,
                act @ Self::Act(_) => act,
            },
        }
    }
}

/// One effect. Each is safe to repeat, or leaves a [`Doubt`] until its result is known.
#[derive(Debug, Clone, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Action {
    LookFor(Create),
    WithdrawApproval,
    CreateCheck(Face),
    UpdateCheck(CheckId, Face),
    Dispatch {
        attempt: u32,
        delay: Duration,
    },
    LookForEvidence,
    ReadCi,
    ReadPermission,
    /// Finds out whether an earlier override covers all that this review left unread.
    CompareUnreadFiles,
    PostReview,
    PostSummary,
    PostDelta,
    /// Gives a merge queue's commit the conclusion of the pull request's own check.
    CheckGroup(Sha),
    Tally,
    Tidy,
    Archive,
    ReadThreads,
    RemoveLabel,
    AddLabels,
    PickComment,
    Obey,
    /// Has a worker read the comment.
    Ask {
        attempt: u32,
        delay: Duration,
    },
    PostReply,
    Deliver,
    Retire,
    CloseComment,
}

/// Decides what to do next. The state that comes back records the intent to do it.
pub(crate) fn plan(
    mut state: State,
    observed: &Observed,
    settings: &ControlSettings,
    now: Timestamp,
) -> (State, Next) {
    follow::follow(&mut state, observed, settings, now);
    errands::follow(&mut state, observed, now);
    let next = next(&state, observed, settings, now);
    if let Next::Act(action) = &next {
        intend(&mut state, action, &settings.verdicts);
    }
    (state, next)
}

fn next(state: &State, observed: &Observed, settings: &ControlSettings, now: Timestamp) -> Next {
    if let Some(until) = state.paused_until {
        return Next::WakeAt(until);
    }
    // A create in doubt comes first even if its generation has passed: an approval or a spinning
    // check that arrives late must be seen by the rules below.
    if let Some(Doubt { create, look_again_at }) = &state.doubt {
        return match *look_again_at {
            Some(at) if at > now => Next::WakeAt(at),
            _ => Next::Act(Action::LookFor(create.clone())),
        };
    }
    if let Some(open) = &state.open
        && (state.has_unknown_past || state.approved.as_ref().is_some_and(|it| *it != open.subject))
    {
        return Next::Act(Action::WithdrawApproval);
    }
    let step = state.publication().map(|publication| publication.step);
    if state.chores.contains(&Chore::Tally) || step == Some(Step::Ledger) {
        return Next::Act(Action::Tally);
    }
    if let Some(action) = mend_check(state, &settings.verdicts, now).or_else(|| chore(state, step))
    {
        return Next::Act(action);
    }
    let vigil = state.open.as_ref().and_then(|open| open.vigil);
    let round = match state.open.as_ref().map(|open| &open.phase) {
        Some(Phase::Running(_)) if let Some(Vigil { look_at, .. }) = vigil => {
            if look_at > now {
                Next::WakeAt(look_at)
            } else {
                Next::Act(Action::LookForEvidence)
            }
        }
        Some(Phase::Running(attempt)) => {
            let dispatch = |attempt, delay| Action::Dispatch { attempt, delay };
            run(*attempt, follow::current_run(state, observed), dispatch, now)
        }
        Some(Phase::Reviewed(publication)) if may_keep_override(state, publication) => {
            Next::Act(Action::CompareUnreadFiles)
        }
        Some(Phase::Reviewed(publication)) => publish(publication, settings, now),
        Some(Phase::Skipped(Skip::Paused)) => Next::WakeAt(now + PAUSED_POLL),
        Some(Phase::Recorded(_, Some(it))) => again(*it, settings, now),
        Some(Phase::Skipped(_) | Phase::Drafted { .. } | Phase::Recorded(_, None)) | None => {
            Next::Rest
        }
    };
    round
        .or(|| errands::next(state, observed, settings, now))
        .or(|| look_at_base(state, now))
        .or(|| lag::next_read(state, now))
}

/// Whether a review that is about to be posted fell short, as one did that a writer has passed.
fn may_keep_override(state: &State, publication: &Publication) -> bool {
    state.last_override.is_some()
        && publication.step == Step::Review
        && publication.facts.fell_short()
        && !publication.facts.is_overridden
        && !publication.has_compared_unread_files
}

fn look_at_base(state: &State, now: Timestamp) -> Next {
    let (Some(pushed_at), Some(_)) = (state.base.pushed_at, &state.open) else { return Next::Rest };
    Next::wake_after(pushed_at, &BASE_LOOKS, now)
}

/// The first thing that is owed apart from the round.
fn chore(state: &State, step: Option<Step>) -> Option<Action> {
    let is_open = state.open.is_some();
    let has_concluded = state
        .check
        .as_ref()
        .is_some_and(|check| check.generation == state.generation && !check.face.is_spinning());
    let misfiled = if is_open { Keeping::Archived } else { Keeping::Live };
    let owed = [
        (state.ledger == misfiled).then_some(Action::Archive),
        (is_open && state.chores.contains(&Chore::Threads)).then_some(Action::ReadThreads),
        (state.wishes.label == Label::Heeded).then_some(Action::RemoveLabel),
        (state.chores.contains(&Chore::Labels) && step.is_none_or(|it| it == Step::Done))
            .then_some(Action::AddLabels),
        // A review has first to dismiss those that it overturns.
        (state.chores.contains(&Chore::Tidy) && step != Some(Step::Review)).then_some(Action::Tidy),
        state.merge_groups.last().filter(|_| has_concluded).cloned().map(Action::CheckGroup),
    ];
    owed.into_iter().flatten().next()
}

/// Ends a check that was left behind, or makes the current generation's show what it should.
fn mend_check(state: &State, settings: &VerdictSettings, now: Timestamp) -> Option<Action> {
    let shadow = settings.mode == Mode::Shadow;
    let current = |generation| generation == state.generation && !shadow;
    if let Some(check) = &state.check
        && let Some(id) = check.id
        && (check.face.is_spinning() || check.face == Face::Drafted)
        && !current(check.generation)
    {
        let face = if state.open.is_some() { Face::Superseded } else { Face::Closed };
        return Some(Action::UpdateCheck(id, face));
    }
    let face = face(state, state.open.as_ref().filter(|_| !shadow)?, settings, now)?;
    match state.check.as_ref().filter(|check| current(check.generation)) {
        None => Some(Action::CreateCheck(face)),
        Some(check) if check.face != face => Some(Action::UpdateCheck(check.id?, face)),
        Some(_) => None,
    }
}

/// What the current generation's check should show. None while it should stay as it is.
pub(crate) fn face(
    state: &State,
    open: &Open,
    settings: &VerdictSettings,
    now: Timestamp,
) -> Option<Face> {
    Some(match &open.phase {
        Phase::Skipped(Skip::Unannounced) => return None,
        Phase::Skipped(skip) if state.blocked && settings.mode == Mode::Verdict => {
            Face::StillBlocked(skip.clone())
        }
        Phase::Skipped(Skip::PausedHere) if open.pause_override.is_some() => Face::PauseOverridden,
        Phase::Skipped(Skip::PausedHere) => Face::Paused,
        Phase::Skipped(skip)
            if state.fell_short.as_ref() == Some(&open.subject.head)
                && settings.mode == Mode::Verdict =>
        {
            Face::StillShort(skip.clone())
        }
        Phase::Skipped(skip)
            if state.has_left_a_draft
                && settings.mode == Mode::Verdict
                && !matches!(skip, Skip::Discarded { .. }) =>
        {
            Face::StillDrafted(skip.clone())
        }
        Phase::Skipped(skip) => Face::Skipped(skip.clone()),
        Phase::Running(_) if open.vigil.is_some() => Face::AwaitingCi,
        Phase::Running(Attempt { number: 1, start_at, .. }) if *start_at > now => Face::Queued,
        Phase::Running(Attempt { has_waited: true, .. }) => Face::Waiting,
        Phase::Running(_) => Face::InProgress,
        Phase::Drafted { .. } => Face::Drafted,
        Phase::Reviewed(Publication { step: Step::Done, facts, .. }) => Face::Verdict(*facts),
        Phase::Reviewed(_) | Phase::Recorded(..) => return None,
    })
}

fn run(
    attempt: Attempt,
    run: Option<&Run>,
    send: fn(u32, Duration) -> Action,
    now: Timestamp,
) -> Next {
    if let Some(&Run { status: RunStatus::Leased { until }, .. }) = run {
        return Next::WakeAt(until);
    }
    let delay = between(now, attempt.start_at);
    let resend_at = attempt.sent_at.map_or(now, |sent| sent.max(attempt.start_at) + RESEND_AFTER);
    if resend_at <= now && delay <= MAX_DELAY {
        Next::Act(send(attempt.number, delay))
    } else if attempt.start_at > now {
        Next::WakeAt(attempt.start_at)
    } else {
        // Each look costs a request to the forge, so a long queue is polled less and less often.
        let poll = (between(attempt.start_at, now) / 2).max(SHORTEST_POLL);
        Next::WakeAt(resend_at.min(now + poll))
    }
}

fn publish(publication: &Publication, settings: &ControlSettings, now: Timestamp) -> Next {
    Next::Act(match (publication.step, publication.reread_ci_at) {
        (Step::Ledger, _) => Action::Tally,
        (Step::Review, _) if publication.facts.lacks_ci(&settings.verdicts) => Action::ReadCi,
        (Step::Review, _) if publication.facts.lacks_permission(&settings.verdicts) => {
            Action::ReadPermission
        }
        (Step::Review, _) => Action::PostReview,
        (Step::Summary, _) => Action::PostSummary,
        (Step::Delta, _) => Action::PostDelta,
        (Step::Done, Some(at)) if at <= now => Action::ReadCi,
        (Step::Done, Some(at)) => return Next::WakeAt(at),
        (Step::Done, None) => {
            return publication.again.map_or(Next::Rest, |it| again(it, settings, now));
        }
    })
}

fn again(Again { at, limits, .. }: Again, settings: &ControlSettings, now: Timestamp) -> Next {
    Next::WakeAt(match limits {
        // Only a pause or a filter keeps its time from starting a generation. An event tells of the end
        // of either, unless it is the operator's pause.
        _ if at <= now && settings.triggers.paused => now + PAUSED_POLL,
        _ if at <= now => return Next::Rest,
        Some(_) => at.min(now + LIMITS_POLL),
        None => at,
    })
}

/// Records what must be known if the process dies during an action.
fn intend(state: &mut State, action: &Action, settings: &VerdictSettings) {
    if let Some(Errand { comment, stage, task }) = &state.errand {
        let create = match (action, stage, *task) {
            (Action::PostReply, Stage::Reply { thread, .. }, _) => {
                Some(Create::Reply { to: comment.id, thread: *thread })
            }
            (Action::Deliver, _, Some(task)) => Some(Create::Answer { task, to: comment.id }),
            _ => None,
        };
        if let Some(create) = create {
            state.doubt = Some(Doubt { create, look_again_at: None });
        }
    }
    let Some(Open { subject, phase, .. }) = &state.open else { return };
    let (head, generation) = (subject.head.clone(), state.generation);
    let create = match (action, phase) {
        (Action::CreateCheck(face), _) => Create::Check { head, generation, face: face.clone() },
        (Action::PostReview, Phase::Reviewed(publication)) => {
            if publication.facts.verdict(settings).event == ReviewEvent::Approve {
                state.approved = Some(subject.clone());
            }
            Create::Review { head, generation, edition: publication.edition }
        }
        (Action::PostSummary, _) => Create::Summary,
        (Action::PostDelta, _) => Create::Delta { generation },
        (Action::CheckGroup(commit), _) => Create::GroupCheck(commit.clone()),
        (Action::Tally, Phase::Reviewed(_)) if state.ledger == Keeping::Nothing => {
            return state.ledger = Keeping::Live;
        }
        _ => return,
    };
    state.doubt = Some(Doubt { create, look_again_at: None });
}
