//! Decides whether a pull request is reviewed without a request, and records what an event asks for.

use jiff::Timestamp;
use nitless_engine::{Branches, TitlePhrase, Trigger};
use nitless_events::{Action, Cause, OldHead, Push};
use nitless_forge::{PullRequest, Pushers, Sha};

use super::Observed;
use crate::settings::{ControlSettings, Mode, TriggerSettings};
use crate::state::{PendingWork, RequestLabel, ReviewRequest, Skip, State};

/// The most commits from the forge's merge queue that one pull request remembers as still needing a check run.
const MAX_MERGE_GROUPS: usize = 8;
/// The most reviews by people that one pull request remembers as still to be searched for commands.
const MAX_UNREAD_REVIEWS: usize = 50;

/// Records in the pull request's state what the new event with the ID `id` asks for. This runs before the pull request
/// is read from the forge, because that read may fail.
pub(crate) fn record_event(
    state: &mut State,
    cause: Cause,
    id: &str,
    settings: &ControlSettings,
    now: Timestamp,
) {
    let discussion_work: &[_] = match cause {
        Cause::Comment { .. } | Cause::Review(_) => &[PendingWork::Comments, PendingWork::Pause],
        Cause::Thread => &[PendingWork::Threads],
        _ => &[],
    };
    let is_discussion = !discussion_work.is_empty();
    let is_first_read = state.generation == 0 && state.failed_reads == 0;
    if state.generation == 0 {
        // A state can be younger than its pull request, as after a reinstall.
        state.may_have_old_approvals |= cause != Cause::Webhook(Action::Opened);
    }
    // A stranger's comment must not start a review.
    state.requests.is_unannounced =
        is_discussion && (state.requests.is_unannounced || is_first_read);
    state.pending.extend(discussion_work);
    if let Cause::Review(review) = cause {
        state.requests.reviews.insert(0, review);
        state.requests.reviews.truncate(MAX_UNREAD_REVIEWS);
    }
    if cause == Cause::Button {
        state.requests.request = Some(ReviewRequest::full(id));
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
        && !is_discussion
    {
        publication.reread_ci_at = Some(now);
    }
}

/// In shadow mode, cancels the handling of comments and threads, because nothing may be posted. [`record_event`] cannot
/// do this: it runs before the repository's own `review.event` is read.
pub(super) fn ignore_discussion_in_shadow_mode(state: &mut State, settings: &ControlSettings) {
    if settings.verdicts.mode == Mode::Shadow {
        state.pending.remove(&PendingWork::Comments);
        state.pending.remove(&PendingWork::Threads);
        state.requests.reviews.clear();
    }
}

/// Adds the account that made a push to `pushers`. Marks that list as complete up to the new head only if it is known
/// to be complete up to the old one, which is not so after a lost webhook, for example.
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

/// Remembers a commit of the forge's merge queue, so that control later creates a check run on it.
pub(crate) fn record_merge_group(state: &mut State, commit: Sha) {
    state.requests.is_unannounced = false;
    state.merge_groups.insert(0, commit);
    state.merge_groups.truncate(MAX_MERGE_GROUPS);
}

/// Records a review request when `REVIEW_REQUEST_LABEL` is added to the pull request, once for each time it is added.
pub(super) fn consume_label(state: &mut State, observed: &Observed, settings: &ControlSettings) {
    let requests = &mut state.requests;
    if request_label_on(&observed.pull, &settings.triggers).is_none() {
        requests.label = RequestLabel::Absent;
    } else if requests.label == RequestLabel::Absent {
        requests.request = Some(ReviewRequest::full(&observed.delivery));
        let is_shadow = settings.verdicts.mode == Mode::Shadow;
        requests.label = if is_shadow { RequestLabel::Stuck } else { RequestLabel::Consumed };
    }
}

/// The reason to skip even a requested review: `REVIEW_PAUSED` or a `/pause` comment. `None` if neither applies.
pub(super) fn active_pause(state: &State, triggers: &TriggerSettings) -> Option<Skip> {
    if triggers.paused {
        return Some(Skip::Paused);
    }
    state.requests.is_paused().then_some(Skip::PausedHere)
}

/// Why a new generation gets no automatic review, or `None` if it gets one. `filter` is the reason to skip that
/// [`filter`] found in the settings on authors, labels and so on.
pub(super) fn skip(
    state: &State,
    filter: Option<Skip>,
    triggers: &TriggerSettings,
) -> Option<Skip> {
    if state.requests.is_unannounced {
        return Some(Skip::Unannounced);
    }
    let unwanted = filter.or(skip_unless_requested(state.reviewed_at.is_some(), triggers));
    match active_pause(state, triggers) {
        // `/pause` is not the reason if the head would have been skipped anyway.
        Some(Skip::PausedHere) if unwanted.is_some() && state.requests.request.is_none() => {
            unwanted
        }
        pause => pause.or(unwanted),
    }
}

/// Why the settings on authors, labels, drafts, forks, base branches or titles skip a pull request, if they do. An
/// ignored author is a reason only if ignored accounts made all pushes. `pushers` is `None` if they are not known.
pub(crate) fn filter(
    pull: &PullRequest,
    pushers: Option<&Pushers>,
    triggers: &TriggerSettings,
    ignored_titles: &[TitlePhrase],
) -> Option<Skip> {
    let is_all_ignored =
        pushers.is_some_and(|it| it.are_all(&pull.head, |login| triggers.ignores(login)));
    let ignored_author = pull.author.clone().filter(|it| is_all_ignored && triggers.ignores(it));
    let lists_base = |list: &[Branches]| list.iter().any(|it| it.include(&pull.base_ref));
    let required = &triggers.required_labels;
    let phrase = ignored_titles.iter().find(|phrase| phrase.is_in(&pull.title));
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
        phrase.map(|phrase| Skip::IgnoredTitle(phrase.as_str().to_owned())),
    ];
    reasons.into_iter().flatten().next()
}

/// Returns `Skip::NotRequested` if `REVIEW_TRIGGER` allows no automatic review now. `has_been_reviewed` is about any
/// commit of the pull request.
pub(crate) fn skip_unless_requested(
    has_been_reviewed: bool,
    triggers: &TriggerSettings,
) -> Option<Skip> {
    match triggers.trigger {
        Trigger::Request => Some(Skip::NotRequested),
        Trigger::Open if has_been_reviewed => Some(Skip::NotRequested),
        Trigger::Open | Trigger::Push => None,
    }
}

/// The pull request's label that matches `REVIEW_REQUEST_LABEL`, ignoring case, if it has one.
pub(crate) fn request_label_on<'a>(
    pull: &'a PullRequest,
    triggers: &TriggerSettings,
) -> Option<&'a str> {
    label_among(pull, std::slice::from_ref(&triggers.request_label))
}

/// The first of a pull request's labels that is in `labels`, ignoring case, as the pull request spells it.
fn label_among<'a>(pull: &'a PullRequest, labels: &[String]) -> Option<&'a str> {
    let is_listed = |own: &&String| labels.iter().any(|it| it.to_lowercase() == own.to_lowercase());
    pull.labels.iter().find(is_listed).map(String::as_str)
}
