//! Brings the state up to date with the pull request and with the worker.

use std::time::Duration;

use jiff::Timestamp;
use nitless_engine::report::Standing;
use nitless_events::Action;
use nitless_forge::{Login, PullRequest, PullState};

use super::Observed;
use crate::clock::between;
use crate::run::{Run, RunStatus, Setback};
use crate::state::{
    Again, Attempt, Ending, Open, Overtaken, Phase, Publication, Skip, State, Step, Subject,
};
use crate::verdict::{Facts, clears_blockers};
use crate::{ControlSettings, Mode, TriggerSettings};

/// How many attempts may fail or die.
const MAX_FAILURES: u32 = 4;
/// Lambda's own guard against endless chains is off, and this stands in for it. Each hand-off adds
/// to the journal, so it leaves a review more than a day of the model's time.
const MAX_HAND_OFFS: u32 = 200;
/// Each failure after the first adds this to the wait before the next attempt.
const FAILURE_PAUSE: Duration = Duration::from_secs(15);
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
    // A state can be younger than its pull request, as after a reinstall.
    state.has_unknown_past |=
        state.generation == 0 && observed.news.is_some_and(|it| it != Action::Opened);
    let (generation, running) = (state.generation, current_run(state, observed));
    follow_pull(state, observed, settings, now);
    state.overtaken.retain(|it| it.at + OVERTAKEN_FOR > now);
    if let Some(&Run { attempt, status: RunStatus::Leased { .. }, .. }) = running
        && state.generation != generation
    {
        state.overtaken.insert(0, Overtaken { generation, attempt, at: now });
        state.overtaken.truncate(MAX_OVERTAKEN);
    }

    let run = current_run(state, observed);
    let Some(Open { phase, retries, tokens_used, .. }) = &mut state.open else { return };
    if let Phase::Running(attempt) = *phase {
        *phase = match follow_run(attempt, run, now) {
            Progress::Running(attempt) => Phase::Running(attempt),
            Progress::Ended(ending, facts, setback) => {
                let used = tokens_used.saturating_add(run.map_or(0, |run| run.totals.tokens()));
                let again = setback.and_then(|setback| match setback {
                    Setback::Outage => after_outage(*retries, used, now),
                    Setback::Allowance(at) => Some(Again {
                        at,
                        limits: Some(settings.limits.fingerprint()),
                        tokens_used: used,
                    }),
                });
                reviewed(ending, facts, again, now)
            }
        };
    }
    if let Phase::Reviewed(Publication { facts, again, ref mut reread_ci_at, .. }) = *phase {
        let is_held = facts.ci.is_some() && facts.verdict(&settings.verdicts).hold.is_some();
        if is_held && observed.news.is_some() {
            *reread_ci_at = Some(now);
        }
        if settings.verdicts.mode == Mode::Shadow {
            *phase = Phase::Recorded(facts, again);
        } else {
            state.blocked = facts.standing == Standing::Blocked
                || (state.blocked && !clears_blockers(facts.standing));
        }
    }
}

/// Starts a new generation if the one that the state describes is not what the pull request needs.
fn follow_pull(state: &mut State, observed: &Observed, settings: &ControlSettings, now: Timestamp) {
    let pull = &observed.pull;
    if pull.state != PullState::Open {
        state.generation += u64::from(state.open.take().is_some());
        return;
    }
    let subject = Subject { head: pull.head.clone(), base_ref: pull.base_ref.clone() };
    let skip = skip(pull, &settings.triggers);
    let (mut start_at, mut retries, mut tokens_used) = (now, 0, 0);
    match &state.open {
        Some(open) if open.subject == subject => match open.phase {
            Phase::Skipped(ref was) if skip.as_ref() != Some(was) => {}
            Phase::Running(_) if skip == Some(Skip::Paused) => {}
            // Neither a draft nor a pause replaces a verdict with a skip.
            Phase::Reviewed(Publication { facts, again, step: Step::Done, .. })
            | Phase::Recorded(facts, again)
                if skip.is_none() =>
            {
                if !is_asked_for(facts, observed.news) {
                    let Some(again) = again.filter(|it| has_come(*it, settings, now)) else {
                        return;
                    };
                    retries = open.retries + usize::from(again.limits.is_none());
                    tokens_used = again.tokens_used;
                }
            }
            _ => return,
        },
        Some(open)
            if open.subject.head != pull.head && !matches!(open.phase, Phase::Skipped(_)) =>
        {
            start_at += settings.triggers.debounce;
        }
        _ => {}
    }
    let first = Attempt {
        number: 1,
        failures: 0,
        hand_offs: 0,
        has_waited: false,
        start_at,
        sent_at: None,
    };
    state.generation += 1;
    (state.paused_until, state.failed_actions) = (None, 0);
    state.open = Some(Open {
        subject,
        since: now,
        delivery: observed.delivery.clone(),
        retries,
        tokens_used,
        author: pull.author.clone(),
        phase: skip.map_or(Phase::Running(first), Phase::Skipped),
    });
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

fn skip(pull: &PullRequest, triggers: &TriggerSettings) -> Option<Skip> {
    let ignored =
        |author: &Login| triggers.ignored_authors.iter().any(|login| *author == login.into());
    let draft = (pull.draft && triggers.skip_drafts).then_some(Skip::Draft);
    let paused = triggers.paused.then_some(Skip::Paused);
    paused.or(pull.author.clone().filter(ignored).map(Skip::IgnoredAuthor)).or(draft)
}

/// The observed run, unless the state has moved past it.
pub(super) fn current_run<'a>(state: &State, observed: &'a Observed) -> Option<&'a Run> {
    let current = (state.generation, state.attempt()?.number);
    observed.run.as_ref().filter(|run| (run.generation, run.attempt) == current)
}

/// What has become of a review that was running.
enum Progress {
    Running(Attempt),
    Ended(Ending, Facts, Option<Setback>),
}

fn follow_run(attempt: Attempt, run: Option<&Run>, now: Timestamp) -> Progress {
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
        step: Step::Review,
        reread_ci_at: None,
        again,
        mishaps: Vec::new(),
        summary: None,
    })
}
