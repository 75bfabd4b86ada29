//! Reconciles one pull request: load the state, read the forge, then plan, save and act until it can only wait.

use std::time::Duration;

use nitless_events::{Cause, Event, PullRef};
use nitless_forge::{
    CommentId, CommentKind, CommentRef, Forge, ForgeError, InstalledRepo, PullNumber, PullRequest,
    PullState,
};
use tracing::Span;

use super::act::{ActionError, Executor};
use super::pace::Urgency;
use super::saved::SavedState;
use super::{Control, base, check, removal};
use crate::error::{Error, redacted_message};
use crate::plan::{
    Action, Done, Failure, Next, Observed, apply_failed_read, apply_result, note_lag, plan,
    record_event, record_merge_group, record_push,
};
use crate::publish::{OwnPosts, is_permanent};
use crate::records::{self, RETENTION, keys};
use crate::settings::ControlSettings;
use crate::state::{PendingWork, State, installed_repo};

/// If control dies during an action, the pull request's timer starts it again after this long.
const ACTION_TIMEOUT: Duration = Duration::from_mins(1);

/// Why control was woken for a pull request.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum WakeReason<'a> {
    Cause(Cause),
    /// A merge queue wants this commit checked.
    MergeGroup(&'a str),
}

/// Brings one pull request and its stored state up to date after one event.
struct Reconciler<'a> {
    control: &'a Control,
    repo: InstalledRepo,
    number: PullNumber,
}

/// Handles one event about a pull request.
pub(super) async fn reconcile(
    control: &Control,
    event: &Event,
    pull: &PullRef,
    reason: WakeReason<'_>,
) -> Result<(), Error> {
    Span::current().record("repository", pull.repository()).record("pull_request", pull.number);
    let platform = &control.platform;
    let reconciler =
        Reconciler { control, repo: installed_repo(pull)?, number: PullNumber(pull.number) };

    // The state is read before the forge, so a save that succeeds is based on a newer read of the forge than the last
    // save was.
    let (mut state, mut saved) = SavedState::load(platform, pull).await?;
    let is_timer = reason == WakeReason::Cause(Cause::Timer);
    if is_timer && !saved.is_due() {
        return Ok(());
    }
    let webhook_action = reconciler.record_event(event, reason, &mut state, &mut saved).await?;
    let (forge, _) = control.forge(&reconciler.repo, Urgency::Ordinary);
    let read = forge.pull_request(reconciler.number).await;
    if let Some(action) = webhook_action {
        note_lag(&mut state, action, event.push.as_ref(), read.as_ref().ok(), platform.now());
    }
    let latest = match read {
        Ok(latest) if latest.repo_id == reconciler.repo.id => latest,
        // Any token can read a public repository, and one may have taken over this one's name.
        Ok(_) if is_timer || reason == WakeReason::Cause(Cause::Dashboard) => {
            let error = ForgeError::NotFound("its name now belongs to another repository".into());
            return reconciler.retry_read(&error, state, saved).await;
        }
        Ok(_) => {
            tracing::warn!("the event's repository has another name");
            return Ok(());
        }
        Err(error) => return reconciler.retry_read(&error, state, saved).await,
    };
    saved.title.clone_from(&latest.title);
    // Only an event that may start a review is worth the requests for the policy.
    let is_known = state.policy.is_some() && state.has_head(&latest.head);
    let is_routine = matches!(reason, WakeReason::Cause(cause) if is_routine(cause));
    // A comment on a closed pull request can get a reply, unless the policy sets shadow mode.
    let may_post = latest.state == PullState::Open
        || (state.policy.is_none() && state.pending.contains(&PendingWork::Comments));
    if may_post && !(is_known && is_routine) {
        match control.policy(&*forge, &reconciler.repo, pull, &latest).await? {
            Ok(policy) => state.policy = Some(policy),
            Err(error) if state.policy.is_none() => {
                return reconciler.retry_read(&error, state, saved).await;
            }
            Err(_) => {}
        }
    }
    let settings = &match &state.policy {
        Some(policy) => control.settings.with_policy(policy),
        None => control.settings.clone(),
    };
    if latest.state == PullState::Open
        && let Err(error) = reconciler.read_history(&*forge, &latest, &mut state, settings).await
    {
        return reconciler.retry_read(&error, state, saved).await;
    }
    let mut observed = Observed {
        pull: latest,
        run: None,
        comment_run: None,
        delivery: event.id.clone(),
        webhook_action,
    };
    if let Some(attempt) = state.attempt() {
        let key = keys::run(pull, state.generation, attempt.number);
        observed.run = records::get(&*platform.store, &key).await?;
    }
    if let Some((comment, attempt)) = state.comment_attempt() {
        let key = keys::comment_run(pull, comment, attempt.number);
        observed.comment_run =
            records::get(&*platform.store, &key).await?.map(|run| (comment, run));
    }
    reconciler.plan_and_act(state, saved, observed, settings).await
}

impl Reconciler<'_> {
    /// Control's loop for one pull request: plans an action, saves the state and carries out the action, until nothing
    /// more can be done now.
    async fn plan_and_act(
        &self,
        mut state: State,
        mut saved: SavedState<'_>,
        mut observed: Observed,
        settings: &ControlSettings,
    ) -> Result<(), Error> {
        let platform = &self.control.platform;
        let mut is_first_plan = true;
        loop {
            let now = platform.now();
            let next;
            (state, next) = plan(state, &observed, settings, now);
            observed.webhook_action = None;
            if is_first_plan {
                is_first_plan = false;
                Span::current().record("run", state.generation);
            }
            let action = match next {
                Next::Act(action) => action,
                Next::WakeAt(at) => return saved.save(&state, Some(at)).await,
                Next::Idle => return saved.save(&state, None).await,
            };
            saved.save(&state, Some(now + ACTION_TIMEOUT)).await?;
            let result = self.execute(&action, &state, &observed, settings).await?;
            if action == Action::RemoveLabel && result.is_ok() {
                let label = settings.triggers.request_label.to_lowercase();
                observed.pull.labels.retain(|own| own.to_lowercase() != label);
            }
            apply_result(&mut state, &action, result, &settings.verdicts, platform.now());
        }
    }

    /// Records an event in the pull request's state, unless it is a repeat or comes from a timer or a worker. If it is
    /// a pull request webhook and not a repeat, returns the webhook's `action`, such as `opened`.
    async fn record_event(
        &self,
        event: &Event,
        reason: WakeReason<'_>,
        state: &mut State,
        saved: &mut SavedState<'_>,
    ) -> Result<Option<nitless_events::Action>, Error> {
        let Control { settings, platform, .. } = self.control;
        let is_new = match reason {
            WakeReason::Cause(Cause::Timer | Cause::Worker) => false,
            WakeReason::Cause(Cause::Comment { id, is_on_lines }) => {
                let kind = if is_on_lines { CommentKind::Lines } else { CommentKind::Conversation };
                saved.note_comment(CommentRef { id: CommentId(id), kind }).await?
            }
            WakeReason::Cause(Cause::Dashboard) => saved.take_request(&mut state.requests).await?,
            _ => saved.note_delivery(event, settings.triggers.dedup_ttl).await?,
        };
        match reason {
            _ if !is_new => return Ok(None),
            WakeReason::Cause(cause) => {
                record_event(state, cause, &event.id, settings, platform.now());
            }
            WakeReason::MergeGroup(commit) => record_merge_group(state, commit.parse()?),
        }
        if let Some(push) = &event.push {
            record_push(&mut state.pushers, push);
        }
        Ok(if let WakeReason::Cause(Cause::Webhook(action)) = reason { Some(action) } else { None })
    }

    /// Records in `state` whether the base branch was force-pushed. Also records who has pushed to the pull request, if
    /// needed: to decide whether to skip the review, or for a waiting request to publish or discard a draft.
    async fn read_history(
        &self,
        forge: &dyn Forge,
        pull: &PullRequest,
        state: &mut State,
        settings: &ControlSettings,
    ) -> Result<(), ForgeError> {
        base::detect_rewrite(forge, pull, state).await?;
        let is_ignored = |login| settings.triggers.ignores(login);
        let may_be_skipped =
            pull.author.iter().any(is_ignored) && state.pushers.logins.iter().all(is_ignored);
        let is_known =
            state.has_head(&pull.head) && state.pushers.known_up_to.as_ref() == Some(&pull.head);
        if (may_be_skipped && !is_known) || state.requests.decision.is_some() {
            let recorded = forge.pushers(self.number).await?;
            // The forge's record can lag behind its webhooks.
            if recorded.known_up_to.as_ref() == Some(&pull.head) {
                state.pushers.known_up_to = recorded.known_up_to;
            }
            for login in recorded.logins {
                state.pushers.add(Some(login));
            }
        }
        Ok(())
    }

    /// Carries out one action. The inner error goes to the planner, which may try again. The outer error makes the
    /// queue deliver the event again.
    async fn execute(
        &self,
        action: &Action,
        state: &State,
        observed: &Observed,
        settings: &ControlSettings,
    ) -> Result<Result<Done, Failure>, Error> {
        let name: &str = action.into();
        tracing::info!(action = name, "acting");
        let urgency =
            if *action == Action::WithdrawApproval { Urgency::Urgent } else { Urgency::Ordinary };
        let (forge, pacer) = self.control.forge(&self.repo, urgency);
        let posts = OwnPosts { forge: &*forge, number: self.number, name: None };
        let Self { control, repo, .. } = self;
        let executor = Executor { control, settings, repo, posts, pull: &observed.pull, state };
        Ok(match executor.act(action.clone()).await {
            Ok(done) => Ok(done),
            Err(ActionError::Forge(error)) => {
                if let ForgeError::RateLimited { wait } = error {
                    pacer.back_off(wait).await;
                }
                Err(failure(name, &error))
            }
            Err(ActionError::Postponed(wait)) => Err(Failure::Postponed(wait)),
            Err(ActionError::Own(error)) => return Err(error),
        })
    }

    /// Schedules another read of a pull request that the forge failed to return, or gives up if no retry is left.
    async fn retry_read(
        &self,
        error: &ForgeError,
        mut state: State,
        mut saved: SavedState<'_>,
    ) -> Result<(), Error> {
        let platform = &self.control.platform;
        let failure = failure("read_pull_request", error);
        let due_at = apply_failed_read(&mut state, &failure, platform.now());
        if due_at.is_none() {
            let (forge, _) = self.control.forge(&self.repo, Urgency::Urgent);
            check::abandon(&*forge, &mut state).await;
        }
        saved.save(&state, due_at).await?;
        // The webhook that reports an uninstall may never have come.
        if matches!(failure, Failure::Permanent(_)) {
            removal::schedule_check(platform, self.repo.installation.0, &[self.repo.id.0]).await?;
        }
        Ok(())
    }
}

/// Whether an event is of a kind that needs no new read of the repository's own settings.
fn is_routine(cause: Cause) -> bool {
    matches!(cause, Cause::Timer | Cause::Worker | Cause::Ci | Cause::Thread | Cause::Base { .. })
}

/// Logs a forge error of the named `action`, and converts it to the [`Failure`] by which the plan decides on a retry.
fn failure(action: &str, error: &ForgeError) -> Failure {
    if let ForgeError::Postponed { wait } = error {
        tracing::info!(action, seconds = wait.as_secs(), "waiting for a turn to write");
        return Failure::Postponed(*wait);
    }
    let why = redacted_message(error);
    tracing::warn!(action, error = why, "the forge failed");
    match error {
        ForgeError::RateLimited { wait } => Failure::RateLimited((*wait).min(RETENTION)),
        ForgeError::MaybeApplied(_) => Failure::Ambiguous(why),
        _ if is_permanent(error) => Failure::Permanent(why),
        _ => Failure::Transient(why),
    }
}
