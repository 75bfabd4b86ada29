//! Brings the state up to date with the pull request and with the worker.

use std::time::Duration;

use jiff::Timestamp;
use nitless_engine::Outcome;

use super::{Observed, drafts, generations, triggers};
use crate::clock::between;
use crate::settings::{ControlSettings, Mode};
use crate::state::run::{RetryReason, Run, RunStatus};
use crate::state::{
    Attempt, Generation, Phase, Publication, Retry, RunResult, State, Step, SupersededAttempt,
};
use crate::verdict::Facts;

/// Control gives up on a review, a task or a reply when this many of its attempts have failed or died.
const MAX_FAILURES: u32 = 4;
/// How many times a review or a task may run out of time or meet the forge's rate limit, and pass to a new attempt.
/// This replaces Lambda's protection against endless recursion, which is off. An attempt that runs out of time has
/// added to the journal, so the limit still gives a review more than a day of the model's time.
const MAX_HAND_OFFS: u32 = 200;
/// After a worker's attempt fails, the next one waits this long for each earlier failure.
const FAILURE_PAUSE: Duration = Duration::from_secs(15);
/// Control gives up on a queued attempt if no worker has started it after this long.
pub(super) const LONGEST_WAIT: Duration = Duration::from_hours(24);
/// For this long after a generation ends, a newer generation checks whether the old one's model calls are still
/// running.
const SUPERSEDED_FOR: Duration = Duration::from_mins(15);
/// The most attempts that the state remembers from those that were still running when their generation ended.
const MAX_SUPERSEDED: usize = 4;
/// The minutes to wait before each retry of a review that an outage left incomplete: about six hours in all.
const OUTAGE_PAUSES: [u64; 7] = [2, 5, 15, 30, 60, 120, 120];

/// Publishes or discards a waiting review as a person has decided, starts a new generation if one is needed, and
/// records the worker's progress.
pub(super) fn observe(
    state: &mut State,
    observed: &Observed,
    settings: &ControlSettings,
    now: Timestamp,
) {
    state.failed_reads = 0;
    triggers::ignore_discussion_in_shadow_mode(state, settings);
    state.paused_until.take_if(|until| *until <= now);
    let generation = state.generation;
    let running = current_run(state, observed);
    // A draft is published before the head is compared, so that a push replaces it like any other review. A discard
    // comes after, because it has to be saved before another generation follows it.
    if let Some(publish) = state.requests.decision.take_if(|decision| decision.publishes) {
        drafts::decide(state, publish, &settings.verdicts, now);
    }
    generations::start_if_needed(state, observed, settings, now);
    if let Some(discard) = state.requests.decision.take() {
        drafts::decide(state, discard, &settings.verdicts, now);
    }
    state.superseded.retain(|it| it.at + SUPERSEDED_FOR > now);
    if let Some(&Run { attempt, status: RunStatus::Leased { .. }, .. }) = running
        && state.generation != generation
    {
        state.superseded.insert(0, SupersededAttempt { generation, attempt, at: now });
        state.superseded.truncate(MAX_SUPERSEDED);
    }

    let run = current_run(state, observed);
    let Some(current) = &mut state.current else { return };
    if let Phase::Running(attempt) = current.phase {
        current.phase = match follow_run(attempt, run, now) {
            Progress::Running(attempt) => Phase::Running(attempt),
            Progress::Ended(result, facts, retry_reason) => {
                let used =
                    current.tokens_used.saturating_add(run.map_or(0, |run| run.totals.tokens()));
                let retry = retry_reason.and_then(|retry_reason| match retry_reason {
                    RetryReason::Outage => after_outage(current.retries, used, now),
                    RetryReason::Budget(at) => Some(Retry {
                        at,
                        limits: Some(settings.limits.fingerprint()),
                        tokens_used: used,
                    }),
                });
                reviewed(result, facts, retry, now)
            }
        };
        state.has_abandoned_draft |= drafts::hold(current, &settings.verdicts);
    }
    let Generation { subject, phase, .. } = current;
    if let Phase::Reviewed(Publication { facts, retry, step, ended_at, .. }) = *phase {
        state.incomplete_head =
            (facts.is_incomplete() && !facts.is_overridden).then(|| subject.head.clone());
        if facts.outcome != Outcome::Failed {
            state.reviewed_at = Some(ended_at);
            state.reviewed_head = Some(subject.head.clone());
            // The draft's findings count only once they are in the ledger.
            state.has_abandoned_draft &= step == Step::Ledger;
        }
        if settings.verdicts.mode == Mode::Shadow && step != Step::Ledger {
            *phase = Phase::Recorded(facts, retry);
        }
    }
}

/// The worker's record of its attempt at the review, unless that is no longer the current attempt.
pub(super) fn current_run<'a>(state: &State, observed: &'a Observed) -> Option<&'a Run> {
    let current = (state.generation, state.attempt()?.number);
    observed.run.as_ref().filter(|run| (run.generation, run.attempt) == current)
}

/// Whether a worker's review, task or reply is still running, or how it ended.
pub(super) enum Progress {
    Running(Attempt),
    Ended(RunResult, Facts, Option<RetryReason>),
}

/// Reads the worker's record of an attempt, and decides whether to wait, try again or end.
pub(super) fn follow_run(attempt: Attempt, run: Option<&Run>, now: Timestamp) -> Progress {
    let give_up = |cause: &str, retry_reason| {
        Progress::Ended(RunResult::GaveUp(cause.into()), Facts::FAILED, retry_reason)
    };
    let Some(run) = run else {
        if between(attempt.start_at, now) >= LONGEST_WAIT {
            return give_up("no worker started the review within a day", None);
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
        RunStatus::Failed { cause, retry_reason } => match attempt.failures + 1 {
            MAX_FAILURES.. => give_up(cause, *retry_reason),
            failures => {
                let start_at = now + FAILURE_PAUSE * attempt.failures;
                Progress::Running(Attempt { failures, start_at, ..next })
            }
        },
        RunStatus::Answered(_) | RunStatus::Proposed => {
            give_up("the worker read a comment in place of the change", None)
        }
        RunStatus::HandedOff => hand_off(now, "the worker kept running out of time"),
        RunStatus::RateLimited { until } => {
            hand_off(*until, "the code host's rate limit did not end in time")
        }
        RunStatus::Deferred { until } => {
            Progress::Running(Attempt { has_waited: true, start_at: *until, ..next })
        }
        RunStatus::Finished { facts, at, retry_reason } => {
            let elapsed = between(run.started_at, *at);
            let result = RunResult::Reported { attempt: attempt.number, elapsed };
            Progress::Ended(result, *facts, *retry_reason)
        }
    }
}

/// Schedules another review after an outage. `None` if `retries`, the number so far, has reached the limit.
fn after_outage(retries: usize, tokens_used: usize, now: Timestamp) -> Option<Retry> {
    let minutes = *OUTAGE_PAUSES.get(retries)?;
    Some(Retry { at: now + Duration::from_mins(minutes), limits: None, tokens_used })
}

/// The phase for a review that could not be sent to a worker, because the forge gave no access token. The review counts
/// as failed, and a retry is scheduled unless all retries are used up.
pub(super) fn undispatched(cause: String, current: &Generation, now: Timestamp) -> Phase {
    let retry = after_outage(current.retries, current.tokens_used, now);
    reviewed(RunResult::GaveUp(cause), Facts::FAILED, retry, now)
}

fn reviewed(result: RunResult, facts: Facts, retry: Option<Retry>, now: Timestamp) -> Phase {
    Phase::Reviewed(Publication {
        result,
        ended_at: now,
        facts,
        step: Step::Ledger,
        reread_ci_at: None,
        retry,
        warnings: Vec::new(),
        summary: None,
        summary_error: None,
        check_error: None,
        edition: 0,
        delta: None,
        failed_fixes: Vec::new(),
        overridden_by: None,
        has_compared_unread_files: false,
    })
}
