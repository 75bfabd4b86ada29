//! The timeline of a review's stages and model calls.

use jiff::Timestamp;
use nitless_bot::history::{Call, Kind, Review, Usage};

use crate::display::{self, between};

/// One stage of a review, or one model call, in the review's timeline.
pub(super) struct Step {
    pub(super) name: String,
    /// A note beside a timeline step: a model call's model, error or progress, or who decided on a draft.
    pub(super) note: String,
    /// The CSS class of this step in the review's timeline.
    pub(super) class: &'static str,
    pub(super) time: String,
    pub(super) usage: Option<Usage>,
    /// The start and the length of the step's bar, in percent of the timeline. `None` if the step has no bar, as when
    /// it ends after the timeline.
    pub(super) bar: Option<(f64, f64)>,
}

/// The steps of a review's timeline, in order. `now` is the current time if the review is still running, else `None`.
pub(super) fn steps(review: &Review, calls: &[Call], now: Option<Timestamp>) -> Vec<Step> {
    let Review { since, started_at, ended_at, published_at, decided, was_draft, .. } = review;
    let call_ends =
        calls.iter().filter_map(|call| Some(call.started_at + call.end.as_ref()?.duration));
    // A draft can wait for days. With that wait in the timeline, the other bars would be too short to see.
    let last = if *was_draft { *ended_at } else { *published_at };
    let last = last.or(now).or(*ended_at).or(call_ends.max()).unwrap_or(*since);
    let total_seconds = between(*since, last).as_secs_f64().max(0.001);
    let step = |name: &str, class, from: Timestamp, to: Option<Timestamp>| {
        let end = to.or(now);
        let percent_at = |at| 100.0 * between(*since, at).as_secs_f64() / total_seconds;
        let bar = end
            .filter(|end| *end <= last)
            .map(|end| (percent_at(from).min(99.5), (percent_at(end) - percent_at(from)).max(0.5)));
        let time =
            end.map_or(display::NO_VALUE.into(), |end| display::duration(between(from, end)));
        let class = if to.is_none() && now.is_some() { "open" } else { class };
        Step { name: name.into(), note: String::new(), class, time, usage: None, bar }
    };

    let started_at = started_at.or(calls.first().map(|call| call.started_at));
    let mut steps = vec![step("Queued", "stage", *since, started_at.or(*ended_at))];
    if let Some(start) = started_at {
        let first_call =
            calls.first().map(|call| call.started_at).into_iter().chain(*ended_at).min();
        steps.push(step("Reading the change", "stage", start, first_call));
    }
    let is_after_review = |call: &&Call| ended_at.is_some_and(|end| call.started_at > end);
    let call_step = |call: &Call| {
        let end = call.end.as_ref();
        let class = if end.is_some_and(|end| end.error.is_none()) { "call" } else { "lost" };
        let note = match end {
            Some(end) => end.error.as_ref().map_or(end.model.clone(), display::label),
            None if now.is_some() => "Waiting for the answer".into(),
            None => "Interrupted, so its cost is unknown".into(),
        };
        let to = end.map(|end| call.started_at + end.duration);
        let name = format!("{} call", display::label(&call.stage));
        Step { note, usage: end.map(|end| end.usage), ..step(&name, class, call.started_at, to) }
    };
    steps.extend(calls.iter().filter(|call| !is_after_review(call)).map(call_step));

    let decided_at = decided.as_ref().map(|(_, at)| *at);
    if *was_draft && let Some(end) = *ended_at {
        let decision = if review.kind == Kind::Discarded { "Discarded" } else { "Published" };
        let note =
            decided.as_ref().map(|(by, _)| format!("{decision} by {by}")).unwrap_or_default();
        steps.push(Step { note, bar: None, ..step("Draft", "stage", end, decided_at) });
    }
    let is_published = published_at.is_some() || (now.is_some() && review.kind != Kind::Draft);
    let publishing_from = if *was_draft { decided_at } else { *ended_at };
    if is_published && let Some(start) = publishing_from {
        steps.push(step("Publishing", "stage", start, *published_at));
    }
    steps.extend(calls.iter().filter(is_after_review).map(call_step));
    steps
}
