//! The settings and services that every question to the model needs.

use jiff::civil::Date;
use nitless_core::{Journal, Model, Source};

use crate::config::rules::Rules;
use crate::config::settings::ReviewSettings;

/// Everything that a review needs besides the change.
pub struct Engine<'a> {
    /// The operator's settings.
    pub settings: &'a ReviewSettings,
    /// The repository's rules, from its default branch.
    pub rules: &'a Rules,
    /// The revision under review, where there is one to read.
    pub head: Option<&'a dyn Source>,
    /// The model to ask.
    pub model: &'a dyn Model,
    /// The repository's journal.
    pub journal: &'a dyn Journal,
    /// Part of every journal key. A fresh one makes the review ask everything again.
    pub salt: &'a str,
    /// Names this run, for a review that may be taken up again. Unusable answers are then journalled
    /// too, and serve this run alone.
    pub run: Option<&'a str>,
    /// The tokens that earlier parts of the run used, which count against the ceiling.
    pub tokens_used: usize,
    /// The date that the model is told.
    pub today: Date,
    /// Told whenever a step ends.
    pub progress: &'a (dyn Fn(Progress) + Sync),
}

/// How far a review has come.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Progress {
    /// Steps ended: a batch's review, its verification, the summary.
    pub done: usize,
    /// Steps planned.
    pub total: usize,
}

impl Engine<'_> {
    /// A prompt's instructions as they are sent.
    pub(crate) fn dated(&self, system: &str) -> String {
        format!("{system}\n\nToday is {}.", self.today)
    }
}
