//! Decides whether a pull request is reviewed without a request, and records what an event asks for.

use jiff::Timestamp;
use nitless_engine::config::policy::{Branches, Trigger};
use nitless_events::{Action, Cause, OldHead, Push};
use nitless_forge::{PullRequest, Pushers, Sha};

use crate::settings::{ControlSettings, Mode, TriggerSettings};
use crate::state::{Label, PendingWork, Request, Skip, State};

/// How many of a merge queue's commits may wait for their checks.
const MAX_MERGE_GROUPS: usize = 8;

/// Records what a new event asks for. This runs before the pull request is read, because that read may fail.
pub(crate) fn record_event(
    state: &mut State,
    cause: Cause,
    id: &str,
    settings: &ControlSettings,
    now: Timestamp,
) {
    let is_talk = matches!(cause, Cause::Comment { .. } | Cause::Thread);
    if state.generation == 0 {
        // A state can be younger than its pull request, as after a reinstall.
        state.has_unknown_past |= cause != Cause::Webhook(Action::Opened);
    }
    // A stranger's comment must not start a review.
    state.requests.is_unannounced =
        is_talk && (state.requests.is_unannounced || state.is_unheard_of());
    let chore = match cause {
        Cause::Comment { .. } => Some(PendingWork::Comments),
        Cause::Thread => Some(PendingWork::Threads),
        _ => None,
    };
    state.pending.extend(chore.filter(|_| settings.verdicts.mode != Mode::Shadow));
    if cause == Cause::Button {
        state.requests.request = Some(Request::afresh(id));
    }
    if let Cause::Base { is_forced } = cause {
        // A review may have read the diff between two force-pushes, so each counts.
        state.base.rewrites += u32::from(is_forced);
        state.base.pushed_at = Some(now);
    }
    state.base.was_retargeted |= cause == Cause::Webhook(Action::Retargeted);
    let verdicts = state.verdicts(&settings.verdicts);
    if let Some(publication) = state.publication_mut()
        && publication.is_held(&verdicts)
        && !is_talk
    {
        publication.reread_ci_at = Some(now);
    }
}

/// Records who pushed, according to a webhook. If an earlier webhook was lost, the list stays marked as incomplete.
pub(crate) fn record_push(pushers: &mut Pushers, Push { by, before, after }: &Push) {
    pushers.add(Some(by.into()));
    let is_next = match (before, &pushers.known_up_to) {
        (OldHead::None, None) => true,
        (OldHead::Known(before), Some(known)) => before == known.as_str(),
        _ => false,
    };
    if is_next {
        pushers.known_up_to = after.parse().ok();
    }
}

/// Records a commit that a merge queue wants checked.
pub(crate) fn record_merge_group(state: &mut State, commit: Sha) {
    state.requests.is_unannounced = false;
    state.merge_groups.insert(0, commit);
    state.merge_groups.truncate(MAX_MERGE_GROUPS);
}

/// Turns the label that asks for a review into one request, however long the label stays on.
pub(super) fn consume_label(
    state: &mut State,
    pull: &PullRequest,
    id: &str,
    settings: &ControlSettings,
) {
    let requests = &mut state.requests;
    if label_among(pull, std::slice::from_ref(&settings.triggers.request_label)).is_none() {
        requests.label = Label::Absent;
    } else if requests.label == Label::Absent {
        requests.request = Some(Request::afresh(id));
        requests.label =
            if settings.verdicts.mode == Mode::Shadow { Label::Stuck } else { Label::Consumed };
    }
}

/// The pause that stops every review, even a requested one, if there is such a pause.
pub(super) fn halt(state: &State, triggers: &TriggerSettings) -> Option<Skip> {
    let here = state.requests.is_paused().then_some(Skip::PausedHere);
    triggers.paused.then_some(Skip::Paused).or(here)
}

/// Why a new generation gets no review without a request. `filter` is the result of [`filter`].
pub(super) fn skip(
    state: &State,
    filter: Option<Skip>,
    triggers: &TriggerSettings,
) -> Option<Skip> {
    if state.requests.is_unannounced {
        return Some(Skip::Unannounced);
    }
    let unwanted = filter.or(unasked(state.reviewed_at.is_some(), triggers));
    match halt(state, triggers) {
        // `/pause` is not the reason if the head would have been skipped anyway.
        Some(Skip::PausedHere) if unwanted.is_some() && state.requests.request.is_none() => {
            unwanted
        }
        halt => halt.or(unwanted),
    }
}

/// Why the filters skip a pull request, if they do. An ignored author's pull request is skipped only if ignored
/// accounts are known to have made all its pushes. `pushers` is `None` if others' commits may be in the diff.
pub(crate) fn filter(
    pull: &PullRequest,
    pushers: Option<&Pushers>,
    triggers: &TriggerSettings,
) -> Option<Skip> {
    let is_all_ignored =
        pushers.is_some_and(|it| it.are_all(&pull.head, |login| triggers.ignores(login)));
    let ignored_author = pull.author.clone().filter(|it| is_all_ignored && triggers.ignores(it));
    let lists_base = |list: &[Branches]| list.iter().any(|it| it.include(&pull.base_ref));
    let required = &triggers.required_labels;
    let reasons = [
        ignored_author.map(Skip::IgnoredAuthor),
        (pull.draft && triggers.skip_drafts).then_some(Skip::Draft),
        label_among(pull, &triggers.excluded_labels)
            .map(|label| Skip::ExcludedLabel(label.to_owned())),
        (!required.is_empty() && label_among(pull, required).is_none())
            .then_some(Skip::MissingLabel),
        lists_base(&triggers.ignored_base_branches).then_some(Skip::IgnoredBase),
        (!triggers.base_branches.is_empty() && !lists_base(&triggers.base_branches))
            .then_some(Skip::UnlistedBase),
        (pull.fork && triggers.skip_forks).then_some(Skip::Fork),
    ];
    reasons.into_iter().flatten().next()
}

/// Skips a head that `REVIEW_TRIGGER` reviews only on request.
pub(crate) fn unasked(has_been_reviewed: bool, triggers: &TriggerSettings) -> Option<Skip> {
    match triggers.trigger {
        Trigger::Request => Some(Skip::NotRequested),
        Trigger::Open if has_been_reviewed => Some(Skip::NotRequested),
        Trigger::Open | Trigger::Push => None,
    }
}

/// The first of a pull request's labels that is in `labels`, ignoring case, as the pull request spells it.
pub(crate) fn label_among<'a>(pull: &'a PullRequest, labels: &[String]) -> Option<&'a str> {
    let is_listed = |own: &&String| labels.iter().any(|it| it.to_lowercase() == own.to_lowercase());
    pull.labels.iter().find(is_listed).map(String::as_str)
}
