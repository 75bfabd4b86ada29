//! The settings and services that every question to the model needs.

use std::sync::atomic::{AtomicUsize, Ordering};

use jiff::civil::Date;
use nitless_core::{Journal, Model, Source};

use crate::config::{ReviewSettings, Rules};

/// Everything that a review needs besides the change.
pub struct Engine<'a> {
    /// The settings of whoever runs Nitless, as opposed to the repository's own rules.
    pub settings: &'a ReviewSettings,
    /// The repository's rules, from its default branch.
    pub rules: &'a Rules,
    /// The files of the revision under review. `None` if only the diff is available.
    pub head: Option<&'a dyn Source>,
    pub model: &'a dyn Model,
    pub journal: &'a dyn Journal,
    /// Text that is part of every journal key. With a new value, no stored answer of the model is reused.
    pub salt: &'a str,
    /// An id that all attempts of one resumable review share. If it is set, the model's unusable answers are stored in
    /// the journal too, and only attempts with this id reuse them.
    pub run: Option<&'a str>,
    /// The tokens that earlier attempts of the run used. They count against the token limit.
    pub tokens_used: usize,
    /// The date that the model is told.
    pub today: Date,
    /// Called with the review's progress at the start, and whenever a step ends, such as one batch's review.
    pub progress: &'a (dyn Fn(Progress) + Sync),
}

/// How far a review has come.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Progress {
    /// How many steps have ended. A step is a batch's review, its verification, or the summary.
    pub done: usize,
    /// How many steps the review plans: each batch's review and verification, and the summary.
    pub total: usize,
}

impl Engine<'_> {
    /// A system prompt with today's date added, as it is sent.
    pub(crate) fn dated(&self, system: &str) -> String {
        format!("{system}\n\nToday is {}.", self.today)
    }

    /// Reports that `total` steps are planned, and returns the function to call at the end of each.
    pub(crate) fn start_progress(&self, total: usize) -> impl Fn() + Sync {
        let (progress, done) = (self.progress, AtomicUsize::new(0));
        progress(Progress { done: 0, total });
        move || progress(Progress { done: done.fetch_add(1, Ordering::Relaxed) + 1, total })
    }
}
