//! Brings the state up to date with the pull request and with the worker.

use std::time::Duration;

use jiff::Timestamp;
use nitless_engine::report::{Outcome, Standing};
use nitless_events::Action;
use nitless_forge::{PullState, Pushers};

use super::{Observed, drafts, triggers};
use crate::clock::between;
use crate::errand::Request;
use crate::records::RETENTION;
use crate::run::{Run, RunStatus, Setback};
use crate::state::{
    Again, Attempt, Chore, Ending, Open, Overtaken, Phase, Publication, Skip, State, Step, Subject,
    Vigil,
};
use crate::verdict::Facts;
use crate::{ControlSettings, Mode};

/// How many attempts may fail or die.
const MAX_FAILURES: u32 = 4;
/// Lambda's own guard against endless chains is off, and this stands in for it. Each hand-off adds
/// to the journal, so it leaves a review more than a day of the model's time.
const MAX_HAND_OFFS: u32 = 200;
/// Each failure after the first adds this to the wait before the next attempt.
const FAILURE_PAUSE: Duration = Duration::from_secs(15);
/// How long the workflows of a new head have to start.
const WORKFLOW_GRACE: Duration = Duration::from_mins(1);
/// How long work may wait for a worker.
const LONGEST_WAIT: Duration = Duration::from_hours(24);
/// How long a call that was in flight at a push may go on, and for how many pushes that is minded.
const OVERTAKEN_FOR: Duration = Duration::from_mins(15);
const MAX_OVERTAKEN: usize = 4;
/// The minutes before each further review of a head that met an outage: about six hours in all.
const OUTAGE_PAUSES: [u64; 7] = [2, 5, 15, 30, 60, 120, 120];

pub(super) fn follow(
    state: &mut State,
    observed: &Observed,
    settings: &ControlSettings,
    now: Timestamp,
) {
    state.failed_reads = 0;
    state.paused_until.take_if(|until| *until <= now);
    let (generation, running) = (state.generation, current_run(state, observed));
    // A draft that is to be published meets the head as it is now, like any other review. One that is
    // discarded has to be saved as that, before any generation follows it.
    if let Some(publish) = state.wishes.decision.take_if(|decision| decision.publishes) {
        drafts::decide(state, publish, &settings.verdicts, now);
    }
    follow_pull(state, observed, settings, now);
    if let Some(discard) = state.wishes.decision.take() {
        drafts::decide(state, discard, &settings.verdicts, now);
    }
    state.overtaken.retain(|it| it.at + OVERTAKEN_FOR > now);
    if let Some(&Run { attempt, status: RunStatus::Leased { .. }, .. }) = running
        && state.generation != generation
    {
        state.overtaken.insert(0, Overtaken { generation, attempt, at: now });
        state.overtaken.truncate(MAX_OVERTAKEN);
    }

    let run = current_run(state, observed);
    let Some(open) = &mut state.open else { return };
    if let Phase::Running(attempt) = open.phase {
        open.phase = match follow_run(attempt, run, now) {
            Progress::Running(attempt) => Phase::Running(attempt),
            Progress::Ended(ending, facts, setback) => {
                let used =
                    open.tokens_used.saturating_add(run.map_or(0, |run| run.totals.tokens()));
                let again = setback.and_then(|setback| match setback {
                    Setback::Outage => after_outage(open.retries, used, now),
                    Setback::Allowance(at) => Some(Again {
                        at,
                        limits: Some(settings.limits.fingerprint()),
                        tokens_used: used,
                    }),
                });
                reviewed(ending, facts, again, now)
            }
        };
        state.has_left_a_draft |= drafts::hold(open, &settings.verdicts);
    }
    let Open { subject, phase, .. } = open;
    if let Phase::Reviewed(Publication { facts, again, step, ended_at, .. }) = *phase {
        state.fell_short =
            (facts.fell_short() && !facts.is_overridden).then(|| subject.head.clone());
        if facts.outcome != Outcome::Failed {
            (state.reviewed_at, state.reviewed_head) = (Some(ended_at), Some(subject.head.clone()));
            // Until its tally, the ledger does not have what the draft found.
            state.has_left_a_draft &= step == Step::Ledger;
        }
        if settings.verdicts.mode == Mode::Shadow && step != Step::Ledger {
            *phase = Phase::Recorded(facts, again);
        }
    }
}

/// Starts a new generation if the one that the state describes is not what the pull request needs.
fn follow_pull(state: &mut State, observed: &Observed, settings: &ControlSettings, now: Timestamp) {
    let (pull, rules) = (&observed.pull, &settings.triggers);
    if pull.state != PullState::Open {
        state.generation += u64::from(state.open.take().is_some());
        (state.wishes.request, state.merge_groups) = (None, Vec::new());
        return;
    }
    triggers::heed_label(state, pull, &observed.delivery, settings);
    let subject = Subject {
        head: pull.head.clone(),
        base_ref: pull.base_ref.clone(),
        base_rewrites: state.base.rewrites,
    };
    state.base.was_retargeted |=
        state.open.as_ref().is_some_and(|open| open.subject.base_ref != pull.base_ref);
    let has_moved = state.open.as_ref().is_some_and(|open| open.subject != subject);
    state.wishes.is_unannounced &= !has_moved && state.wishes.request.is_none();

    let pushers = known_pushers(state, has_moved);
    let (halt, filter) =
        (triggers::halt(state, rules), triggers::filter(pull, pushers.as_ref(), rules));
    if let Some(Open { phase: Phase::Running(_), request: request @ Some(_), .. }) = &state.open
        && halt.is_some()
    {
        state.wishes.request.clone_from(request);
    }
    let mut request = state.wishes.request.take_if(|_| halt.is_none());
    let mut skip = triggers::skip(state, filter.clone(), rules);
    let is_ready = observed.news == Some(Action::ReadyForReview);
    let interval_ends = state.reviewed_at.filter(|_| !is_ready);
    let mut start_at = interval_ends.map_or(now, |at| now.max(at + rules.min_interval));
    let (mut retries, mut tokens_used) = (0, 0);
    match &state.open {
        _ if request.is_some() => start_at = now,
        Some(open) if !has_moved => match open.phase {
            Phase::Skipped(Skip::Discarded { .. })
                if !drafts::has_a_verdict_behind(state, &settings.verdicts) =>
            {
                return;
            }
            Phase::Skipped(ref was) if skip.as_ref() != Some(was) => {}
            Phase::Running(_) if halt.is_some() => {}
            // Leaving draft ends a wait for the interval.
            Phase::Running(Attempt { number: 1, start_at: waits_until, .. })
                if is_ready && open.request.is_none() && waits_until > now + rules.debounce => {}
            Phase::Reviewed(ref publication) if has_lost_its_report(publication, state, now) => {}
            // Neither a filter nor a pause replaces a verdict with a skip.
            Phase::Reviewed(Publication { facts, again, step: Step::Done, .. })
            | Phase::Recorded(facts, again)
                if halt.is_none() && (filter.is_none() || open.request.is_some()) =>
            {
                if !is_asked_for(facts, observed.news) {
                    let Some(again) = again.filter(|it| has_come(*it, settings, now)) else {
                        return;
                    };
                    retries = open.retries + usize::from(again.limits.is_none());
                    tokens_used = again.tokens_used;
                }
                (request, skip, start_at) = (open.request.clone(), None, now);
            }
            _ => return,
        },
        Some(open) if !matches!(open.phase, Phase::Skipped(_)) => {
            // A push does not undo a request that has yet to be met.
            let is_unmet = |request: &Request| match open.phase {
                Phase::Running(_) => true,
                Phase::Drafted { .. } => request.is_draft,
                _ => false,
            };
            request = open.request.clone().filter(|it| is_unmet(it) && halt.is_none());
            let debounce =
                if open.subject.head == pull.head { Duration::ZERO } else { rules.debounce };
            start_at = request.as_ref().map_or(start_at, |_| now).max(now + debounce);
        }
        _ => {}
    }
    state.generation += 1;
    (state.paused_until, state.failed_actions) = (None, 0);
    let skip = skip.filter(|_| request.is_none());
    let grace_ends = if has_moved || state.open.is_none() { now + WORKFLOW_GRACE } else { now };
    let wanted = state
        .policy
        .as_ref()
        .map(|policy| &policy.evidence)
        .filter(|it| skip.is_none() && !it.is_empty());
    let vigil = wanted.and_then(|it| it.wait).filter(|wait| !wait.is_zero()).map(|wait| Vigil {
        look_at: start_at,
        grace_ends,
        until: now + wait,
    });
    state.open = Some(Open {
        vigil,
        subject,
        since: now,
        delivery: observed.delivery.clone(),
        retries,
        tokens_used,
        author: pull.author.clone(),
        phase: skip.map_or(Phase::Running(Attempt::first(start_at)), Phase::Skipped),
        request,
        editor: None,
        pause_override: None,
    });
}

/// Who has pushed. None after a new base, which can bring anybody's commits into the diff.
fn known_pushers(state: &State, has_moved: bool) -> Option<Pushers> {
    let mut pushers = state.pushers.clone();
    // A webhook can tell of a push before the API shows it. The pushes up to the skipped head stay known.
    if let Some(Open { subject, phase: Phase::Skipped(Skip::IgnoredAuthor(_)), .. }) = &state.open
        && !has_moved
    {
        pushers.known_up_to = Some(subject.head.clone());
    }
    (!state.base.was_retargeted).then_some(pushers)
}

/// Whether a review has to be published again, and is so old that its report may have expired.
fn has_lost_its_report(publication: &Publication, state: &State, now: Timestamp) -> bool {
    (publication.step != Step::Done || state.chores.contains(&Chore::Tally))
        && between(publication.ended_at, now) + LONGEST_WAIT > RETENTION
}

/// Whether what has happened calls for another review of a head that has had one.
fn is_asked_for(facts: Facts, news: Option<Action>) -> bool {
    match news {
        Some(Action::Rerun) => facts.fell_short(),
        Some(_) => facts.standing == Standing::Failed,
        None => false,
    }
}

fn has_come(Again { at, limits, .. }: Again, settings: &ControlSettings, now: Timestamp) -> bool {
    at <= now || limits.is_some_and(|limits| limits != settings.limits.fingerprint())
}

/// The observed run, unless the state has moved past it.
pub(super) fn current_run<'a>(state: &State, observed: &'a Observed) -> Option<&'a Run> {
    let current = (state.generation, state.attempt()?.number);
    observed.run.as_ref().filter(|run| (run.generation, run.attempt) == current)
}

/// What has become of a review that was running.
pub(super) enum Progress {
    Running(Attempt),
    Ended(Ending, Facts, Option<Setback>),
}

pub(super) fn follow_run(attempt: Attempt, run: Option<&Run>, now: Timestamp) -> Progress {
    let give_up = |cause: &str, setback| {
        Progress::Ended(Ending::GaveUp(cause.into()), Facts::FAILED, setback)
    };
    let Some(run) = run else {
        if between(attempt.start_at, now) >= LONGEST_WAIT {
            return give_up("no worker took up the review for a day", None);
        }
        return Progress::Running(attempt);
    };
    let next = Attempt { number: attempt.number + 1, start_at: now, sent_at: None, ..attempt };
    let hand_off = |start_at, cause| match attempt.hand_offs + 1 {
        hand_offs if hand_offs > MAX_HAND_OFFS => give_up(cause, None),
        hand_offs => Progress::Running(Attempt { hand_offs, start_at, ..next }),
    };
    match &run.status {
        RunStatus::Leased { until } if *until > now => Progress::Running(attempt),
        RunStatus::Leased { .. } => {
            follow_run(attempt, Some(&Run { status: RunStatus::died(), ..run.clone() }), now)
        }
        RunStatus::Failed { cause, setback } => match attempt.failures + 1 {
            MAX_FAILURES.. => give_up(cause, *setback),
            failures => {
                let start_at = now + FAILURE_PAUSE * attempt.failures;
                Progress::Running(Attempt { failures, start_at, ..next })
            }
        },
        RunStatus::Answered(_) | RunStatus::Proposed => {
            give_up("the worker read a comment in place of the change", None)
        }
        RunStatus::HandedOff => hand_off(now, "the worker kept running out of time"),
        RunStatus::RateLimited { until } => hand_off(*until, "the forge's rate limit did not lift"),
        RunStatus::Deferred { until } => {
            Progress::Running(Attempt { has_waited: true, start_at: *until, ..next })
        }
        RunStatus::Finished { facts, at, setback } => {
            let elapsed = between(run.started_at, *at);
            Progress::Ended(Ending::Reported { attempt: attempt.number, elapsed }, *facts, *setback)
        }
    }
}

fn after_outage(retries: usize, tokens_used: usize, now: Timestamp) -> Option<Again> {
    let minutes = *OUTAGE_PAUSES.get(retries)?;
    Some(Again { at: now + Duration::from_mins(minutes), limits: None, tokens_used })
}

/// The end of a review for which the forge would give no token.
pub(super) fn undispatched(
    cause: String,
    retries: usize,
    tokens_used: usize,
    now: Timestamp,
) -> Phase {
    reviewed(Ending::GaveUp(cause), Facts::FAILED, after_outage(retries, tokens_used, now), now)
}

fn reviewed(ending: Ending, facts: Facts, again: Option<Again>, now: Timestamp) -> Phase {
    Phase::Reviewed(Publication {
        ending,
        ended_at: now,
        facts,
        step: Step::Ledger,
        reread_ci_at: None,
        again,
        mishaps: Vec::new(),
        summary: None,
        edition: 0,
        delta: None,
        waiver: None,
        has_compared_unread_files: false,
    })
}
