//! Decides when a pull request needs a new generation, and starts it.

use std::time::Duration;

use jiff::Timestamp;
use nitless_core::journal::Key;
use nitless_engine::Standing;
use nitless_events::Action;
use nitless_forge::{PullRequest, PullState, Pushers};

use super::observe::LONGEST_WAIT;
use super::{Observed, drafts, triggers};
use crate::clock::between;
use crate::settings::ControlSettings;
use crate::state::{
    Attempt, CiWait, Generation, PendingWork, Phase, Publication, RETENTION, Retry, ReviewRequest,
    Skip, State, Step, Subject,
};
use crate::verdict::Facts;

/// How long a review waits for CI workflows to start on a new head commit, before it assumes that none will.
const WORKFLOW_GRACE: Duration = Duration::from_mins(1);
/// How often an edited description is checked again for one review. Any author can edit, and each check costs a call.
const MAX_RECHECKS: usize = 5;

/// The values that a new generation starts with: its start time, and any request, reason to skip or earlier retries.
#[derive(Default)]
struct Start {
    request: Option<ReviewRequest>,
    /// Why the generation gets no review. A person's request for a review overrules this.
    skip: Option<Skip>,
    at: Timestamp,
    retries: usize,
    rechecks: usize,
    tokens_used: usize,
}

/// Everything that decides whether a new generation starts, when nobody has asked for a review.
struct Situation<'a> {
    state: &'a State,
    observed: &'a Observed,
    settings: &'a ControlSettings,
    now: Timestamp,
    is_paused: bool,
    /// Why the filters on author, labels, base branch and so on skip the pull request, if they do.
    filter: Option<Skip>,
}

/// Starts a new generation if the current one is not what the pull request needs. If the pull request is closed or
/// merged, ends the current generation instead.
pub(super) fn start_if_needed(
    state: &mut State,
    observed: &Observed,
    settings: &ControlSettings,
    now: Timestamp,
) {
    let pull = &observed.pull;
    if pull.state != PullState::Open {
        state.close();
        state.requests.request = None;
        state.merge_groups.clear();
        return;
    }
    triggers::consume_label(state, observed, settings);
    let subject = Subject {
        head: pull.head.clone(),
        base_ref: pull.base_ref.clone(),
        base_rewrites: state.base.rewrites,
    };
    let before = state.subject();
    let has_moved = before.is_some_and(|before| *before != subject);
    state.base.was_retargeted |= before.is_some_and(|before| before.base_ref != pull.base_ref);
    state.requests.is_unannounced &= !has_moved && state.requests.request.is_none();

    // A request waits until the pause ends, even if its review had begun.
    let is_paused = triggers::active_pause(state, &settings.triggers).is_some();
    if is_paused
        && let Some(Generation { phase: Phase::Running(_), request: request @ Some(_), .. }) =
            &state.current
    {
        state.requests.request.clone_from(request);
    }
    let request = if is_paused { None } else { state.requests.request.take() };

    let pushers = known_pushers(state, has_moved);
    let titles = state.policy.as_ref().map_or(&[][..], |it| &it.triggers.ignored_titles);
    let filter = triggers::filter(pull, pushers.as_ref(), &settings.triggers, titles);
    let situation = Situation { state, observed, settings, now, is_paused, filter };
    let start = match &state.current {
        _ if request.is_some() => Some(Start { request, at: now, ..Start::default() }),
        Some(current) if !has_moved => situation.on_same_head(current),
        None | Some(Generation { phase: Phase::Skipped(_), .. }) => Some(situation.usual()),
        Some(current) => Some(situation.after_push(current)),
    };
    if let Some(start) = start {
        begin(state, start, subject, observed, now);
    }
}

impl Situation<'_> {
    /// Whether the current webhook says that the pull request was marked ready for review. Its review then does not
    /// wait for `AUTO_REVIEW_MIN_INTERVAL`.
    fn is_ready(&self) -> bool {
        self.observed.webhook_action == Some(Action::ReadyForReview)
    }

    /// The default values for a new generation: it starts once `AUTO_REVIEW_MIN_INTERVAL` has passed since the last
    /// review, and is skipped if the trigger settings say so.
    fn usual(&self) -> Start {
        let triggers = &self.settings.triggers;
        let at = match self.state.reviewed_at {
            Some(last) if !self.is_ready() => self.now.max(last + triggers.min_interval),
            _ => self.now,
        };
        let skip = triggers::skip(self.state, self.filter.clone(), triggers);
        Start { skip, at, ..Start::default() }
    }

    /// The values for a new generation after a push or a change of base. After a push, it waits for `REVIEW_DEBOUNCE`.
    /// It keeps a person's unfinished request for a review, unless reviews are paused.
    fn after_push(&self, current: &Generation) -> Start {
        let is_unmet = |request: &ReviewRequest| match current.phase {
            Phase::Running(_) => true,
            Phase::Drafted { .. } => request.is_draft,
            _ => false,
        };
        let request = current.request.clone().filter(|it| is_unmet(it) && !self.is_paused);
        let has_new_head = current.subject.head != self.observed.pull.head;
        let earliest =
            if has_new_head { self.now + self.settings.triggers.debounce } else { self.now };
        let usual = self.usual();
        let at = if request.is_some() { earliest } else { usual.at.max(earliest) };
        Start { request, at, ..usual }
    }

    /// The values for a new generation that is needed although the head and base are unchanged, as when a pause ends.
    /// `None` if no new generation is needed.
    fn on_same_head(&self, current: &Generation) -> Option<Start> {
        let usual = self.usual();
        let is_needed = match current.phase {
            Phase::Skipped(Skip::Discarded { .. }) => {
                drafts::has_earlier_verdict(self.state, &self.settings.verdicts)
            }
            Phase::Skipped(ref skip) => usual.skip.as_ref() != Some(skip),
            Phase::Running(_) if self.is_paused => true,
            Phase::Running(Attempt { number, start_at, .. }) => {
                let waits_for_interval =
                    number == 1 && start_at > self.now + self.settings.triggers.debounce;
                waits_for_interval && self.is_ready() && current.request.is_none()
            }
            Phase::Reviewed(ref publication)
                if has_lost_its_report(publication, self.state, self.now) =>
            {
                true
            }
            Phase::Reviewed(Publication { facts, retry, step: Step::Done, .. })
            | Phase::Recorded(facts, retry) => {
                return self.repeat(current, facts, retry).or_else(|| self.recheck(current, facts));
            }
            Phase::Reviewed(_) | Phase::Drafted { .. } => false,
        };
        is_needed.then_some(usual)
    }

    /// The values for a generation that checks the description again, if it did not match the change and has been
    /// edited. With no request, its round reads no line again.
    fn recheck(&self, current: &Generation, facts: Facts) -> Option<Start> {
        let is_needed = facts.has_mismatch
            && !facts.is_incomplete()
            && current.description != Some(description_hash(&self.observed.pull));
        let at = self.usual().at.max(self.now + self.settings.triggers.debounce);
        (is_needed && !self.is_paused && current.rechecks < MAX_RECHECKS).then(|| Start {
            at,
            rechecks: current.rechecks + 1,
            ..Start::default()
        })
    }

    /// The values for a generation that reviews the same head again, if a webhook asks for that or `retry` is due.
    /// Always `None` during a pause, or if the trigger settings skip the pull request and nobody had asked for the
    /// review.
    fn repeat(&self, current: &Generation, facts: Facts, retry: Option<Retry>) -> Option<Start> {
        // Neither a filter nor a pause replaces a verdict with a skip.
        if self.is_paused || (self.filter.is_some() && current.request.is_none()) {
            return None;
        }
        let start = Start { request: current.request.clone(), at: self.now, ..Start::default() };
        if calls_for_repeat(facts, self.observed.webhook_action) {
            return Some(start);
        }
        let retry = retry.filter(|retry| is_retry_due(*retry, self.settings, self.now))?;
        let retries = current.retries + usize::from(retry.limits.is_none());
        Some(Start { retries, tokens_used: retry.tokens_used, ..start })
    }
}

/// Replaces the current generation with a new one.
fn begin(state: &mut State, start: Start, subject: Subject, observed: &Observed, now: Timestamp) {
    let Start { request, skip, at, retries, rechecks, tokens_used } = start;
    let phase = match skip {
        Some(skip) if request.is_none() => Phase::Skipped(skip),
        _ => Phase::Running(Attempt::first(at)),
    };
    let is_new_subject = state.subject() != Some(&subject);
    let grace_ends = if is_new_subject { now + WORKFLOW_GRACE } else { now };
    let evidence = state.policy.as_ref().map(|policy| &policy.evidence).filter(|it| !it.is_empty());
    let ci_wait = match (evidence.and_then(|it| it.wait), &phase) {
        (Some(wait), Phase::Running(_)) if !wait.is_zero() => {
            Some(CiWait { poll_at: at, grace_ends, until: now + wait })
        }
        _ => None,
    };
    state.generation += 1;
    (state.paused_until, state.failed_actions) = (None, 0);
    state.current = Some(Generation {
        ci_wait,
        subject,
        since: now,
        delivery: observed.delivery.clone(),
        retries,
        rechecks,
        tokens_used,
        author: observed.pull.author.clone(),
        phase,
        request,
        editor: None,
        pause_override: None,
        description: Some(description_hash(&observed.pull)),
    });
}

fn description_hash(pull: &PullRequest) -> u64 {
    Key::of([pull.title.as_str(), pull.body.as_str()]).number()
}

/// The accounts that have pushed to the pull request. `None` if it was ever given another base branch, which can bring
/// in anybody's commits. `has_moved` says that its head or base differs from the current generation's.
fn known_pushers(state: &State, has_moved: bool) -> Option<Pushers> {
    let mut pushers = state.pushers.clone();
    // A webhook can report a push before the API shows it. The pushes up to the skipped head stay known.
    if let Some(Generation { subject, phase: Phase::Skipped(Skip::IgnoredAuthor(_)), .. }) =
        &state.current
        && !has_moved
    {
        pushers.known_up_to = Some(subject.head.clone());
    }
    (!state.base.was_retargeted).then_some(pushers)
}

/// Whether a review still has something to publish, but is so old that its stored report may have expired.
fn has_lost_its_report(publication: &Publication, state: &State, now: Timestamp) -> bool {
    (publication.step != Step::Done || state.pending.contains(&PendingWork::Ledger))
        && between(publication.ended_at, now) + LONGEST_WAIT > RETENTION
}

/// Whether a webhook should start another review of the same head. A request to re-run the check does if the last
/// review was incomplete. Any other pull request webhook does if the last review failed.
fn calls_for_repeat(facts: Facts, webhook_action: Option<Action>) -> bool {
    match webhook_action {
        Some(Action::Rerun) => facts.is_incomplete(),
        Some(_) => facts.standing == Standing::Failed,
        None => false,
    }
}

/// Whether to retry an incomplete review now: its time has come, or the spending limits that stopped it have changed.
fn is_retry_due(retry: Retry, settings: &ControlSettings, now: Timestamp) -> bool {
    retry.at <= now || retry.limits.is_some_and(|limits| limits != settings.limits.fingerprint())
}
