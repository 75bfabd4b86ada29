//! Takes the result of an action into the state.

use std::time::Duration;

use jiff::Timestamp;
use nitless_engine::report::Standing;
use nitless_forge::{CheckId, CommentRef};
use url::Url;

use super::follow::undispatched;
use super::{Action, errands};
use crate::clock::between;
use crate::errand::{Label, Obeyed};
use crate::render::Delta;
use crate::state::{
    Chore, Create, Doubt, Keeping, Mishap, Open, OwnCheck, Phase, RoundRef, State, Step, Vigil,
};
use crate::verdict::CiState;
use crate::{CiGating, Mode, VerdictSettings};

/// How often an action is tried before control goes on without it: for about an hour and a half.
const TRIES: u32 = 10;
/// The same where nothing could make up for giving up: for about a day.
const LAST_RESORT_TRIES: u32 = 32;
/// The same for what is not worth holding up a verdict for.
const FEW_TRIES: u32 = 4;
const SHORTEST_PAUSE: Duration = Duration::from_secs(10);
const LONGEST_PAUSE: Duration = Duration::from_hours(1);
/// How long a create that got no answer has to turn up.
const LATE_ARRIVAL: Duration = Duration::from_mins(1);
/// How long CI has to report on a new head, before we take it that there is none.
const CI_GRACE: Duration = Duration::from_secs(10);
const SHORTEST_CI_POLL: Duration = Duration::from_secs(30);
const EVIDENCE_POLL: Duration = Duration::from_mins(1);
/// How long CI is polled for a held verdict.
const LONGEST_HOLD: Duration = Duration::from_hours(24);

/// What an action came to.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Done {
    /// It took effect, or what it looked for is there.
    Applied,
    /// What it looked for is not there.
    Missing,
    /// What it looked for is not there, and is on its way.
    Coming,
    /// It created or found this check run.
    Check(CheckId),
    Ci(CiState),
    CanPush(bool),
    Review(Vec<Mishap>),
    Summary(Option<Url>),
    Tally(Tally),
    /// This comment is the next to see to.
    Comment(CommentRef),
    Obeyed(Obeyed),
}

/// What the ledger adds up to.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Tally {
    pub baseline: Option<RoundRef>,
    /// That of the current generation, if its review has ended.
    pub standing: Option<Standing>,
    pub digest: Option<u64>,
    pub is_blocked: bool,
    pub is_self_cleared: bool,
    pub delta: Option<Delta>,
    /// The chores that the newly added round calls for.
    pub chores: Vec<Chore>,
}

/// Why the forge did not do what an action needs. The text is redacted.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Failure {
    /// It wants this long a pause.
    RateLimited(Duration),
    /// It was not asked, since something else has to happen first. Waiting uses up no tries.
    Postponed(Duration),
    /// A create may or may not have been stored.
    Ambiguous(String),
    /// Another try may work.
    Passing(String),
    /// No other try will.
    Final(String),
}

/// Takes in the result of the action that the state's last plan named.
pub(crate) fn fold(
    state: &mut State,
    action: &Action,
    result: Result<Done, Failure>,
    settings: &VerdictSettings,
    now: Timestamp,
) {
    let looking = matches!(action, Action::LookFor(_));
    if !looking && !matches!(result, Err(Failure::Ambiguous(_))) {
        state.doubt = None;
    }
    let tries = match action {
        Action::UpdateCheck(..) => LAST_RESORT_TRIES,
        Action::Tidy
        | Action::PostDelta
        | Action::Retire
        | Action::RemoveLabel
        | Action::AddLabels
        | Action::CompareUnreadFiles
        | Action::LookForEvidence => FEW_TRIES,
        _ => TRIES,
    };
    let result = match result {
        Err(Failure::Postponed(wait)) => return state.paused_until = Some(now + wait),
        // A review with many comments can trip the limit every time, and something else can stand in.
        Err(Failure::RateLimited(_))
            if matches!(action, Action::PostReview | Action::Deliver) && state.limited >= TRIES =>
        {
            Err("its rate limit did not lift".into())
        }
        Err(Failure::RateLimited(wait)) => {
            state.limited += 1;
            return state.paused_until = Some(now + wait.max(pause(state.limited)));
        }
        // CI has a timer of its own, and the verdict says that it could not be read.
        Err(_) if *action == Action::ReadCi => Ok(Done::Ci(CiState::Unreadable)),
        Err(Failure::Ambiguous(_) | Failure::Passing(_)) if state.failed_actions + 1 < tries => {
            state.failed_actions += 1;
            if looking || state.doubt.is_none() {
                state.paused_until = Some(now + pause(state.failed_actions));
            }
            return;
        }
        Err(Failure::Ambiguous(why) | Failure::Passing(why) | Failure::Final(why)) => Err(why),
        Ok(done) => Ok(done),
    };
    // A look is part of the create's try. If it reset the count, the tries would never run out.
    if !looking {
        (state.failed_actions, state.limited) = (0, 0);
    }
    settle(state, action, result, settings, now);
}

/// Moves past an action that either worked or never will.
fn settle(
    state: &mut State,
    action: &Action,
    result: Result<Done, String>,
    settings: &VerdictSettings,
    now: Timestamp,
) {
    let check_id = if let Ok(Done::Check(id)) = result { Some(id) } else { None };
    match action {
        Action::LookFor(create) => {
            let first = state.doubt.take().is_some_and(|doubt| doubt.look_again_at.is_none());
            if first && result == Ok(Done::Missing) {
                let look_again_at = Some(now + pause(state.failed_actions).max(LATE_ARRIVAL));
                state.doubt = Some(Doubt { create: create.clone(), look_again_at });
            }
            // Anything else that turned up is found again when its step is repeated.
            if let (Create::Check { head, generation, face }, id @ Some(_)) =
                (create.clone(), check_id)
            {
                state.check = Some(OwnCheck { head, generation, id, face });
                state.failed_actions = 0;
            }
        }
        // An approval that the forge keeps now stands for the new subject. The next review tries
        // again to withdraw it, and says so if it cannot.
        Action::WithdrawApproval => {
            let subject = state.open.as_ref().map(|open| open.subject.clone());
            state.has_unknown_past = false;
            state.approved = subject.filter(|_| result.is_err());
        }
        Action::CreateCheck(face) => {
            state.check = state.open.as_ref().map(|open| OwnCheck {
                head: open.subject.head.clone(),
                generation: state.generation,
                id: check_id,
                face: face.clone(),
            });
        }
        Action::UpdateCheck(_, face) => {
            if let Some(check) = &mut state.check {
                check.face = face.clone();
            }
        }
        Action::CheckGroup(commit) => state.merge_groups.retain(|waiting| waiting != commit),
        Action::Tally => {
            let Ok(Done::Tally(tally)) = result else {
                unreachable!("a tally asks the forge nothing")
            };
            take_tally(state, tally, settings);
        }
        Action::Tidy => drop(state.chores.remove(&Chore::Tidy)),
        Action::AddLabels => drop(state.chores.remove(&Chore::Labels)),
        Action::LookForEvidence => {
            if let Some(open) = &mut state.open {
                keep_vigil(open, &result, now);
            }
        }
        Action::CompareUnreadFiles => {
            let earlier = state.last_override.clone().filter(|_| result == Ok(Done::Applied));
            if let Some(publication) = state.publication_mut() {
                publication.has_compared_unread_files = true;
                if let Some(earlier) = earlier {
                    publication.take_override(earlier.given);
                }
            }
        }
        Action::Archive => {
            state.ledger = if state.open.is_some() { Keeping::Live } else { Keeping::Archived }
        }
        Action::ReadThreads => {
            state.chores.remove(&Chore::Threads);
            state.chores.insert(Chore::Tally);
        }
        Action::RemoveLabel => {
            state.wishes.label = if result.is_ok() { Label::Absent } else { Label::Stuck }
        }
        Action::PickComment
        | Action::Obey
        | Action::Ask { .. }
        | Action::PostReply
        | Action::Deliver
        | Action::Retire
        | Action::CloseComment => {
            errands::settle(state, action, result, now);
        }
        _ => {
            if let Some(open) = &mut state.open {
                state.paused_until = advance(open, action, result, settings, now);
            }
        }
    }
}

/// Ends the wait for evidence, unless there is reason and time to look again. The review says what it lacks.
fn keep_vigil(open: &mut Open, found: &Result<Done, String>, now: Timestamp) {
    let may_come = |it: &Vigil| {
        *found == Ok(Done::Coming) || *found == Ok(Done::Missing) && now < it.grace_ends
    };
    let vigil = open.vigil.filter(|it| may_come(it) && now < it.until);
    open.vigil = vigil.map(|it| Vigil { look_at: it.until.min(now + EVIDENCE_POLL), ..it });
    if let Phase::Running(attempt) = &mut open.phase {
        attempt.start_at = attempt.start_at.max(now);
    }
}

/// Has all that shows the ledger written again, if it has changed.
fn take_tally(state: &mut State, tally: Tally, settings: &VerdictSettings) {
    let Tally { baseline, standing, digest, is_blocked, is_self_cleared, delta, chores } = tally;
    let has_changed = (digest, baseline) != (state.digest, state.baseline);
    state.chores.remove(&Chore::Tally);
    if has_changed && state.digest.is_some() && settings.mode != Mode::Shadow {
        state.chores.insert(Chore::Tidy);
    }
    state.chores.extend(chores);
    (state.baseline, state.digest, state.blocked) = (baseline, digest, is_blocked);
    let Some((publication, standing)) = state.publication_mut().zip(standing) else { return };
    if publication.step == Step::Ledger {
        publication.delta = delta;
    } else if !has_changed {
        return;
    } else {
        // CI may have moved on since it was read, and a finding that is back needs a review to carry it.
        (publication.facts.ci, publication.reread_ci_at) = (None, None);
        publication.edition += 1;
    }
    let facts = &mut publication.facts;
    (facts.standing, facts.is_self_cleared, facts.digest) = (standing, is_self_cleared, digest);
    publication.step = Step::Review;
}

/// Moves a generation on by one step, and says until when it must wait, if at all.
fn advance(
    open: &mut Open,
    action: &Action,
    result: Result<Done, String>,
    settings: &VerdictSettings,
    now: Timestamp,
) -> Option<Timestamp> {
    let grace_ends = open.since + CI_GRACE;
    match (&mut open.phase, action, result) {
        (Phase::Running(attempt), _, Ok(_)) => attempt.sent_at = Some(now),
        (Phase::Running(_), _, Err(why)) => {
            open.phase = undispatched(why, open.retries, open.tokens_used, now);
        }
        (_, _, Ok(Done::Ci(CiState::Silent)))
            if now < grace_ends && settings.ci_gating == CiGating::Strict =>
        {
            return Some(grace_ends);
        }
        (Phase::Reviewed(publication), _, Ok(Done::Ci(ci))) => {
            if publication.facts.ci.replace(ci) != Some(ci) {
                publication.step = Step::Review;
            }
            let held_for = between(publication.ended_at, now);
            let held = publication.facts.verdict(settings).hold.is_some();
            publication.reread_ci_at = (held && held_for < LONGEST_HOLD)
                .then(|| now + (held_for / 4).clamp(SHORTEST_CI_POLL, LONGEST_PAUSE));
        }
        (Phase::Reviewed(publication), Action::ReadPermission, result) => {
            publication.facts.author_can_push = Some(result == Ok(Done::CanPush(true)));
        }
        (Phase::Reviewed(publication), Action::PostReview, result) => {
            publication.step = Step::Summary;
            publication.mishaps = match result {
                Ok(Done::Review(mishaps)) => mishaps,
                other => other.err().map(Mishap::ReviewRefused).into_iter().collect(),
            };
        }
        (Phase::Reviewed(publication), Action::PostDelta, _) => {
            (publication.step, publication.delta) = (Step::Done, None);
        }
        // If the summary is refused, the check run still carries the same text.
        (Phase::Reviewed(publication), _, result) => {
            publication.step = if publication.delta.is_some() { Step::Delta } else { Step::Done };
            if let Ok(Done::Summary(url)) = result {
                publication.summary = url;
            }
        }
        (Phase::Skipped(_) | Phase::Drafted { .. } | Phase::Recorded(..), ..) => {}
    }
    None
}

/// Takes in a failure to read the pull request, and says when to read it again, if ever.
pub(crate) fn fold_failed_read(
    state: &mut State,
    failure: &Failure,
    now: Timestamp,
) -> Option<Timestamp> {
    if let Failure::RateLimited(wait) | Failure::Postponed(wait) = failure {
        return Some(now + *wait);
    }
    state.failed_reads += 1;
    let denied = matches!(failure, Failure::Final(_)) && state.failed_reads >= LAST_RESORT_TRIES;
    (!denied).then(|| now + pause(state.failed_reads))
}

/// The wait after so many failures in a row.
fn pause(failures: u32) -> Duration {
    SHORTEST_PAUSE
        .saturating_mul(2_u32.saturating_pow(failures.saturating_sub(1)))
        .min(LONGEST_PAUSE)
}
