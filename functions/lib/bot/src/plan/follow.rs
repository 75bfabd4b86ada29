//! Brings the state up to date with the pull request and with the worker.

use std::time::Duration;

use jiff::Timestamp;
use nitless_engine::report::Standing;
use nitless_forge::{Login, PullRequest, PullState};

use super::{Observed, Policy};
use crate::clock::between;
use crate::run::{Run, RunStatus};
use crate::state::{Attempt, Ending, Open, Phase, Publication, Skip, State, Step, Subject};
use crate::verdict::{Facts, clears_blockers};
use crate::{Mode, TriggerSettings};

/// How many attempts may fail or die.
const MAX_FAILURES: u32 = 4;
/// How many attempts there may be in all, hand-offs included.
const MAX_ATTEMPTS: u32 = 24;
/// Each failure after the first adds this to the wait before the next attempt.
const FAILURE_PAUSE: Duration = Duration::from_secs(15);
/// How long work may wait for a worker.
const LONGEST_WAIT: Duration = Duration::from_hours(24);

pub(super) fn follow(state: &mut State, observed: &Observed, policy: Policy<'_>, now: Timestamp) {
    state.failed_reads = 0;
    state.paused_until.take_if(|until| *until <= now);
    follow_pull(state, observed, policy.triggers, now);

    let run = current_run(state, observed);
    let Some(Open { phase, .. }) = &mut state.open else { return };
    if let Phase::Running(attempt) = *phase {
        *phase = follow_run(attempt, run, now);
    }
    if let Phase::Reviewed(Publication { facts, ref mut reread_ci_at, .. }) = *phase {
        if observed.news && facts.ci.is_some() && facts.verdict(policy.verdicts).hold.is_some() {
            *reread_ci_at = Some(now);
        }
        if policy.verdicts.mode == Mode::Shadow {
            *phase = Phase::Recorded;
        } else {
            state.blocked = facts.standing == Standing::Blocked
                || (state.blocked && !clears_blockers(facts.standing));
        }
    }
}

/// Starts a new generation if the pull request is not the one that the state describes.
fn follow_pull(state: &mut State, observed: &Observed, triggers: &TriggerSettings, now: Timestamp) {
    let pull = &observed.pull;
    if pull.state != PullState::Open {
        state.generation += u64::from(state.open.take().is_some());
        return;
    }
    let subject = Subject { head: pull.head.clone(), base_ref: pull.base_ref.clone() };
    let skip = skip(pull, triggers);
    let mut start_at = now;
    match &state.open {
        Some(open) if open.subject == subject => {
            let unreviewed = match &open.phase {
                Phase::Skipped(_) => true,
                Phase::Reviewed(Publication { facts, step: Step::Done, .. }) => {
                    facts.standing == Standing::Failed && observed.news
                }
                _ => false,
            };
            // Turning a reviewed head into a draft must not replace its verdict with a skip.
            if !unreviewed || skip.is_some() {
                return;
            }
        }
        Some(open)
            if open.subject.head != pull.head && !matches!(open.phase, Phase::Skipped(_)) =>
        {
            start_at += triggers.debounce;
        }
        _ => {}
    }
    let first = Attempt { number: 1, failures: 0, start_at, sent_at: None };
    state.generation += 1;
    (state.paused_until, state.failed_actions) = (None, 0);
    state.open = Some(Open {
        subject,
        since: now,
        phase: skip.map_or(Phase::Running(first), Phase::Skipped),
    });
}

fn skip(pull: &PullRequest, triggers: &TriggerSettings) -> Option<Skip> {
    let ignored =
        |author: &Login| triggers.ignored_authors.iter().any(|login| *author == login.into());
    let draft = (pull.draft && triggers.skip_drafts).then_some(Skip::Draft);
    pull.author.clone().filter(ignored).map(Skip::IgnoredAuthor).or(draft)
}

/// The observed run, unless the state has moved past it.
pub(super) fn current_run<'a>(state: &State, observed: &'a Observed) -> Option<&'a Run> {
    let current = (state.generation, state.attempt()?.number);
    observed.run.as_ref().filter(|run| (run.generation, run.attempt) == current)
}

fn follow_run(attempt: Attempt, run: Option<&Run>, now: Timestamp) -> Phase {
    let Some(run) = run else {
        if between(attempt.start_at, now) >= LONGEST_WAIT {
            return gave_up("no worker took up the review for a day", now);
        }
        return Phase::Running(attempt);
    };
    let retry = |failures, start_at, cause| {
        if failures >= MAX_FAILURES || attempt.number >= MAX_ATTEMPTS {
            return gave_up(cause, now);
        }
        Phase::Running(Attempt { number: attempt.number + 1, failures, start_at, sent_at: None })
    };
    let failed = |cause| retry(attempt.failures + 1, now + FAILURE_PAUSE * attempt.failures, cause);
    match &run.status {
        RunStatus::Leased { until } if *until > now => Phase::Running(attempt),
        RunStatus::Leased { .. } => failed("the worker died or ran out of memory"),
        RunStatus::Failed(cause) => failed(cause),
        RunStatus::OutOfTime => retry(attempt.failures, now, "the worker kept running out of time"),
        RunStatus::RateLimited { until } => {
            retry(attempt.failures, *until, "the forge's rate limit did not lift")
        }
        RunStatus::Finished { facts, at } => {
            let elapsed = between(run.started_at, *at);
            reviewed(Ending::Reported { attempt: attempt.number, elapsed }, *facts, now)
        }
    }
}

pub(super) fn gave_up(cause: &str, now: Timestamp) -> Phase {
    reviewed(Ending::GaveUp(cause.to_owned()), Facts::FAILED, now)
}

fn reviewed(ending: Ending, facts: Facts, now: Timestamp) -> Phase {
    Phase::Reviewed(Publication {
        ending,
        ended_at: now,
        facts,
        step: Step::Review,
        reread_ci_at: None,
        mishaps: Vec::new(),
        summary: None,
    })
}
